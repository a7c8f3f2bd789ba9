//! Shares the processor and the instance pool between the Wasm calls of a process.
//!
//! A call that has used up a time slice waits in the [`RunQueue`]. The hook that has had the fewest slices
//! recently goes first. So a hook that spins cannot starve a quick one, however many sessions run it.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use tokio::{
    runtime::Handle,
    sync::{Semaphore, oneshot},
};
use wasmtime::Engine;

use super::{engine::POOL_CALLS, ticker::Ticker};
use crate::types::{digest::Digest, mutex::locked};

/// The interval at which each hook's slice count is halved.
const HALF_LIFE: Duration = Duration::from_millis(2500);

pub struct Scheduler {
    pub run_queue: Arc<RunQueue>,
    pub ticker: Ticker,
    /// One permit for each call that the instance pool can hold.
    pub pool_permits: Semaphore,
}

impl Scheduler {
    pub fn new(engines: Vec<Engine>) -> Self {
        Self {
            run_queue: RunQueue::new(),
            ticker: Ticker::new(engines),
            pool_permits: Semaphore::new(POOL_CALLS as usize),
        }
    }
}

pub struct RunQueue(Mutex<Queue>);

struct Queue {
    /// The number of turns in use. At most one turn exists for each worker thread.
    taken: usize,
    waiting: Vec<(Digest, oneshot::Sender<Turn>)>,
    slices: HashMap<Digest, u64>,
    last_halved: Instant,
}

/// Permission for a call to resume. Dropping it passes it to the next waiting call.
pub struct Turn(Arc<RunQueue>);

impl RunQueue {
    pub fn new() -> Arc<Self> {
        let queue =
            Queue { taken: 0, waiting: Vec::new(), slices: HashMap::new(), last_halved: Instant::now() };
        Arc::new(Self(Mutex::new(queue)))
    }

    /// Counts the slice that a call has had, and queues it for another.
    pub fn join(self: &Arc<Self>, hook: Digest) -> oneshot::Receiver<Turn> {
        let (sender, turn) = oneshot::channel();
        let mut queue = locked(&self.0);
        queue.count(hook, Instant::now());
        if queue.taken < Handle::current().metrics().num_workers() {
            queue.taken += 1;
            drop(queue);
            drop(sender.send(Turn(self.clone())));
        } else {
            queue.waiting.push((hook, sender));
        }
        turn
    }
}

impl Queue {
    fn count(&mut self, hook: Digest, now: Instant) {
        let halvings = (now - self.last_halved).div_duration_f64(HALF_LIFE) as u32;
        if halvings > 0 {
            for slices in self.slices.values_mut() {
                *slices = slices.unbounded_shr(halvings);
            }
            self.slices.retain(|_, slices| *slices > 0);
            self.last_halved = now;
        }
        *self.slices.entry(hook).or_default() += 1;
    }

    /// Picks the waiting call that gets a freed turn. Releases the turn if no call is waiting.
    fn next(&mut self) -> Option<oneshot::Sender<Turn>> {
        self.waiting.retain(|(_, call)| !call.is_closed());
        let first = (0..self.waiting.len()).min_by_key(|at| self.slices.get(&self.waiting[*at].0));
        self.taken -= usize::from(first.is_none());
        first.map(|at| self.waiting.remove(at).1)
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let next = locked(&self.0.0).next();
        // If that call has just ended, the send fails and drops the new `Turn`, which locks the queue again.
        // So the lock must be released before the send.
        if let Some(call) = next {
            drop(call.send(Self(self.0.clone())));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOG: Digest = Digest([0; 32]);
    const MODEST: Digest = Digest([1; 32]);

    #[tokio::test]
    async fn the_hook_with_fewer_slices_goes_first_and_its_calls_keep_their_order() {
        let run_queue = RunQueue::new();
        let [held, mut hog, _other_hog, mut first, mut second] =
            [HOG, HOG, HOG, MODEST, MODEST].map(|hook| run_queue.join(hook));
        drop(held);
        let turn = first.try_recv().unwrap();
        assert!(second.try_recv().is_err() && hog.try_recv().is_err());
        drop(turn);
        second.try_recv().unwrap();
        hog.try_recv().unwrap();
    }

    #[tokio::test]
    async fn a_call_that_ends_while_it_waits_takes_no_turn_with_it() {
        let run_queue = RunQueue::new();
        let held = run_queue.join(HOG);
        for _ in 0..10_000 {
            drop(run_queue.join(HOG));
        }
        drop(held);
        run_queue.join(MODEST).try_recv().unwrap();
    }

    #[test]
    fn old_slices_count_for_less_and_are_forgotten_in_the_end() {
        let run_queue = RunQueue::new();
        let mut queue = locked(&run_queue.0);
        let start = queue.last_halved;
        for _ in 0..100 {
            queue.count(HOG, start);
        }
        queue.count(MODEST, start + HALF_LIFE * 2);
        assert_eq!(queue.slices[&HOG], 25);
        queue.count(MODEST, start + HALF_LIFE * 1000);
        assert_eq!(queue.slices, HashMap::from([(MODEST, 1)]));
    }
}
