//! The one pipeline behind every front end: match, order, limits, budget, failure rules and audit.
//!
//! A [`Host`](host::Host) has sessions, a [`Session`](session::Session) has jobs, and a
//! [`Job`](job::Job) takes events. An event that hooks enforce goes down the `chain`; any other
//! goes to a `round`.

pub mod approvals;
pub mod audit;
pub mod chain;
pub mod gate;
pub mod host;
pub mod job;
pub mod messages;
pub mod moment;
pub mod outcome;
pub mod person;
pub mod recording;
mod round;
pub mod session;
pub mod test_job;
