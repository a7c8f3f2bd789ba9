//! Crowds, broken machines and generated components.
//!
//! With `HOOKCAGE_TEST_ABUSE=full` they run at full size and with the default timeouts, which takes a
//! release build and a machine that does nothing else.

mod components;
mod machines;
mod sessions;

use std::fs;

fn is_full() -> bool {
    std::env::var("HOOKCAGE_TEST_ABUSE").is_ok_and(|size| size == "full")
}

/// What a process holds.
#[derive(Clone, Copy, Debug)]
struct Usage {
    kib: usize,
    threads: usize,
    descriptors: usize,
    mappings: usize,
}

impl Usage {
    /// `None` where there is no `/proc`.
    fn of(pid: u32) -> Option<Self> {
        let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
        let field = |name| status.split_once(name)?.1.split_whitespace().next()?.parse().ok();
        Some(Self {
            kib: field("RssAnon:")?,
            threads: field("Threads:")?,
            descriptors: fs::read_dir(format!("/proc/{pid}/fd")).ok()?.count(),
            mappings: fs::read_to_string(format!("/proc/{pid}/maps")).ok()?.lines().count(),
        })
    }
}

/// Holds the second half of a run to the most that the first half used, with a margin for noise.
#[track_caller]
fn assert_flat(samples: &[Usage]) {
    let (early, late) = samples.split_at(samples.len() / 2);
    let check = |what: &str, of: fn(&Usage) -> usize, margin: usize| {
        let [early, late] = [early, late].map(|half| half.iter().map(of).max().unwrap_or(0));
        println!("{what}: at most {early} in the first half, and {late} in the second");
        assert!(late <= early + margin, "{what} grew: {samples:?}");
    };
    check("KiB of memory", |usage| usage.kib, 12 << 10);
    check("threads", |usage| usage.threads, 4);
    check("descriptors", |usage| usage.descriptors, 8);
    check("mappings", |usage| usage.mappings, 200);
}
