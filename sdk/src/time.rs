//! Clocks. `std::time` panics on `wasm32-unknown-unknown`, so use these.

use std::time::Duration;

use crate::glue::wasi::clocks::{monotonic_clock, wall_clock};

/// The time since 1970 began, in UTC.
pub fn now() -> Duration {
    let now = wall_clock::now();
    Duration::new(now.seconds, now.nanoseconds)
}

/// The time since this call began. The call ends at [`Event::timeout_ms`](crate::Event).
pub fn elapsed() -> Duration {
    Duration::from_nanos(monotonic_clock::now())
}

/// Waits. This burns no fuel, but counts against the timeout.
pub fn sleep(duration: Duration) {
    monotonic_clock::subscribe_duration(duration.as_nanos().try_into().unwrap_or(u64::MAX)).block();
}
