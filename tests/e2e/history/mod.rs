//! Seeing afterwards what a hook did.

pub mod log;
mod replay;
mod rotation;
mod subjects;
