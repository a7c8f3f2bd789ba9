//! Sends the model back if its change has grown too large to review.

use hookcage_sdk::{Error, Event, Hook, Result, commands};

const BUDGET: u64 = 400;
const MOST_FILES: usize = 5000;
const REVIEWED: [&str; 3] = ["src/", "tests/", "docs/"];

/// The path in a line of `git diff --numstat`, and how many of its lines have changed.
fn change(line: &str) -> Option<(&str, u64)> {
    let [added, removed, path] = line.splitn(3, '\t').collect::<Vec<_>>()[..] else {
        return None;
    };
    if !REVIEWED.iter().any(|folder| path.starts_with(folder)) || path.ends_with(".snap") {
        return None;
    }
    let count = |field: &str| u64::from(field.parse::<u32>().expect("git prints a count"));
    Some((path, count(added) + count(removed)))
}

struct DiffBudget;

impl Hook for DiffBudget {
    fn stop(event: &Event) -> Result<Option<String>> {
        if event.rejections > 0 {
            return Ok(None);
        }
        let diff = commands::run("numstat", &[])?;
        if !diff.success() {
            return Err(Error::new("git diff failed"));
        }
        let changes: Vec<_> = diff.stdout.lines().take(MOST_FILES).filter_map(change).collect();
        let total: u64 = changes.iter().map(|(_, lines)| lines).sum();
        let largest = changes.iter().max_by_key(|(_, lines)| lines).filter(|_| total > BUDGET);
        Ok(largest.map(|(path, _)| format!("The change has {total} lines, most in {path}. Split it up.")))
    }
}

hookcage_sdk::export!(DiffBudget);
