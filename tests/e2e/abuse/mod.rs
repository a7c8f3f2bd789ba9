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
    /// Reads the usage from `/proc`. It returns `None` only on systems other than Linux.
    fn of(pid: u32) -> Option<Self> {
        if !cfg!(target_os = "linux") {
            return None;
        }
        let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
        let field = |name| {
            let (_, rest) = status.split_once(name).unwrap_or_else(|| panic!("no {name} in:\n{status}"));
            rest.split_whitespace().next().unwrap().parse().unwrap()
        };
        Some(Self {
            kib: field("RssAnon:"),
            threads: field("Threads:"),
            descriptors: fs::read_dir(format!("/proc/{pid}/fd")).unwrap().count(),
            mappings: fs::read_to_string(format!("/proc/{pid}/maps")).unwrap().lines().count(),
        })
    }
}

/// Holds the second half of a run to the most that the first half used, with a margin for noise.
#[track_caller]
fn assert_flat(samples: &[Usage]) {
    if !cfg!(target_os = "linux") {
        println!("The leak check is skipped, because it needs /proc.");
        return;
    }
    assert!(samples.len() >= 4, "the leak check needs two samples in each half: {samples:?}");
    let (early, late) = samples.split_at(samples.len() / 2);
    let check = |what: &str, of: fn(&Usage) -> usize, margin: usize| {
        let [early, late] = [early, late].map(|half| half.iter().map(of).max().unwrap());
        println!("{what}: at most {early} in the first half, and {late} in the second");
        assert!(late <= early + margin, "{what} grew: {samples:?}");
    };
    check("KiB of memory", |usage| usage.kib, 12 << 10);
    check("threads", |usage| usage.threads, 4);
    check("descriptors", |usage| usage.descriptors, 8);
    check("mappings", |usage| usage.mappings, 200);
}
