//! A hook with the classic bug: a loop that never ends. Fuel ends it.

use hookcage_sdk::{Event, Hook, Result};

struct Runaway;

impl Hook for Runaway {
    fn stop(_: &Event) -> Result<Option<String>> {
        let mut tries = 0_u64;
        loop {
            tries = std::hint::black_box(tries.wrapping_mul(31).wrapping_add(7));
        }
    }
}

hookcage_sdk::export!(Runaway);
