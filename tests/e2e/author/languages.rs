//! The author's loop in each language.
