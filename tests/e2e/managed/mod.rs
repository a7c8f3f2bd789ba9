//! The managed config and its policy.
