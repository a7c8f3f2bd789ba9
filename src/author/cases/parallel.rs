//! Shares work among runners, each on a thread of its own.

use std::{
    collections::BTreeMap,
    sync::atomic::{AtomicUsize, Ordering},
    time::Instant,
};

use super::runner::Runner;

/// Returns the results in the order of the items. The last items are left out if they are not begun by `until`.
pub fn in_parallel<T: Sync, R: Send>(
    runners: &[Runner],
    items: &[T],
    until: Option<Instant>,
    work: impl Fn(&Runner, &T) -> R + Sync,
) -> Vec<R> {
    let next = AtomicUsize::new(0);
    let drain = |runner: &Runner| {
        let mut results = Vec::new();
        while until.is_none_or(|until| Instant::now() < until)
            && let index = next.fetch_add(1, Ordering::Relaxed)
            && let Some(item) = items.get(index)
        {
            results.push((index, work(runner, item)));
        }
        results
    };
    std::thread::scope(|scope| {
        let others: Vec<_> = runners[1..].iter().map(|runner| scope.spawn(|| drain(runner))).collect();
        let mut results = BTreeMap::from_iter(drain(&runners[0]));
        for thread in others {
            results.extend(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        results.into_values().collect()
    })
}
