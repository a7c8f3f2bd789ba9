//! Keeps the client's messages in their order, though each is handled in a task of its own.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use tokio_util::sync::CancellationToken;

use crate::types::mutex::locked;

/// The tickets that are held, by their number. The token of the first is cancelled.
#[derive(Clone, Default)]
pub struct Order(Arc<Mutex<BTreeMap<u64, CancellationToken>>>);

/// A place in the order. Later tickets wait until it is dropped.
pub struct Ticket {
    order: Order,
    number: u64,
    turn: CancellationToken,
}

impl Order {
    pub fn ticket(&self) -> Ticket {
        let (mut held, turn) = (locked(&self.0), CancellationToken::new());
        let number = held.last_key_value().map_or(0, |(last, _)| last + 1);
        if held.is_empty() {
            turn.cancel();
        }
        held.insert(number, turn.clone());
        Ticket { order: self.clone(), number, turn }
    }
}

impl Ticket {
    /// Returns a token that is cancelled once every earlier ticket has been dropped.
    pub fn turn(&self) -> CancellationToken {
        self.turn.clone()
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        let mut held = locked(&self.order.0);
        held.remove(&self.number);
        if let Some((_, first)) = held.first_key_value() {
            first.cancel();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ticket_that_is_dropped_early_lets_nobody_overtake() {
        let order = Order::default();
        let [first, second, third] = [(); 3].map(|()| order.ticket());
        drop(second);
        assert!(first.turn().is_cancelled() && !third.turn().is_cancelled());
        drop(first);
        assert!(third.turn().is_cancelled());
    }
}
