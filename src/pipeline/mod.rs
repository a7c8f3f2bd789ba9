//! The one pipeline behind every front end: matching, order, limits, the stop budget, failures and audit.
//!
//! A [`Host`](host::Host) has sessions, a [`Session`](session::Session) has jobs, and a
//! [`Job`](job::Job) takes events. These handles call `dispatch`, which runs the hooks, and both
//! keep their data in `state`.

pub mod audit_trail;
pub mod dispatch;
pub mod holds;
pub mod hook_servers;
pub mod host;
pub mod job;
pub mod messages;
pub mod outcome;
mod paths;
pub mod person;
pub mod session;
pub mod state;
pub mod subject;
pub mod test_job;
