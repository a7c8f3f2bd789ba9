//! Generates random ids for sessions, jobs and records.

/// Returns a new random id, such as `ses_0123456789abcdef`.
pub fn fresh_id(prefix: &str) -> String {
    format!("{prefix}_{:016x}", getrandom::u64().unwrap_or_else(|_| fastrand::u64(..)))
}
