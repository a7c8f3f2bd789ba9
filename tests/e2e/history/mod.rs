//! Seeing afterwards what a hook did.

mod log;
mod replay;
mod rotation;
