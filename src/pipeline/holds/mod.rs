//! Keeps what `hookcage why` explains, and the lasting exceptions that `hookcage approve --always` makes of it.

pub mod call_scope;
pub mod exceptions;
pub mod explanation;
pub mod in_force;
pub mod named_hook;
pub mod record;
