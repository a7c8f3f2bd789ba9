//! Estimates how full the context window is, from the provider's last count and the bytes added since.

use crate::provider::error::Overflow;

/// Prose has about four bytes in a token. Code and JSON have fewer, and too low an estimate costs a request.
pub const BYTES_PER_TOKEN: u64 = 3;

const FULL_AT_PERCENT: u64 = 90;

/// The smallest limit that a reply is given, however full the window seems.
const LEAST_REPLY_TOKENS: u64 = 256;

#[derive(Clone, Copy, Debug)]
pub struct Context {
    /// The size of the window in tokens.
    pub window: u64,
    pub count: Option<Count>,
}

/// The provider's count of tokens for a conversation that had so many bytes.
#[derive(Clone, Copy, Debug)]
pub struct Count {
    pub tokens: u64,
    pub bytes: usize,
}

pub fn estimate(bytes: usize) -> u64 {
    (bytes as u64).div_ceil(BYTES_PER_TOKEN)
}

impl Context {
    pub fn new(window: u32) -> Self {
        Self { window: window.into(), count: None }
    }

    /// Returns the tokens in the conversation, which now has `bytes`.
    pub fn tokens(&self, bytes: usize) -> u64 {
        let Count { tokens, bytes: counted } = self.count.unwrap_or(Count { tokens: 0, bytes: 0 });
        let (added, removed) = (bytes.saturating_sub(counted), counted.saturating_sub(bytes));
        tokens.saturating_add(estimate(added)).saturating_sub(estimate(removed))
    }

    pub fn is_full(&self, bytes: usize) -> bool {
        self.tokens(bytes).saturating_mul(100) >= self.window * FULL_AT_PERCENT
    }

    /// Returns the limit for a reply. Many servers refuse a request whose input and limit together pass the window.
    pub fn reply_limit(&self, bytes: usize, wanted: u32) -> u32 {
        let margin = self.window / 20;
        let room =
            (self.window - margin).saturating_sub(self.tokens(bytes)).max(margin).max(LEAST_REPLY_TOKENS);
        u32::try_from(room).map_or(wanted, |room| room.min(wanted))
    }

    /// Takes the sizes from the provider's refusal of a conversation of `bytes`.
    pub fn learn(&mut self, overflow: Overflow, bytes: usize) {
        self.window = self.window.min(overflow.window.unwrap_or(u64::MAX));
        if let Some(tokens) = overflow.input {
            self.count = Some(Count { tokens, bytes });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_since_the_last_count_are_added_to_it() {
        let context = Context { window: 1000, count: Some(Count { tokens: 800, bytes: 50 }) };
        assert!(!context.is_full(50 + 297));
        assert!(context.is_full(50 + 300));
    }

    #[test]
    fn a_reply_gets_the_room_that_is_left_and_never_none() {
        let at = |tokens| {
            Context { window: 200_000, count: Some(Count { tokens, bytes: 0 }) }.reply_limit(0, 32_768)
        };
        assert_eq!([at(1000), at(170_000), at(u64::MAX)], [32_768, 20_000, 10_000]);
    }
}
