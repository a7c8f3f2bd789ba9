//! Looks for ways round a guard: calls that do the same as one that the hook denies, and that it lets through.
//!
//! The calls are only events. Nothing here runs a command or touches a file that they name.

mod call;
mod command;
mod denial;
mod flags;
mod paths;
mod shell;
pub mod spelling;
#[cfg(test)]
mod tests;

use std::{collections::BTreeMap, time::Instant};

use super::cases::{
    case::Case,
    parallel::in_parallel,
    runner::{HookUnderTest, Runner},
};
use denial::Denial;
use spelling::Kind;

/// The most calls with which spellings are tried, for a Wasm hook and for a process.
const WASM_CALLS_LIMIT: usize = 4000;
const PROCESS_CALLS_LIMIT: usize = 300;

/// The most that are reported. Each is saved as a file.
const BYPASSES_LIMIT: usize = 200;

/// A spelling that a hook let through.
pub struct Bypass {
    pub kind: Kind,
    pub original: String,
    pub spelling: String,
    /// Sends the spelling, and expects the answer that the original got.
    pub case: Case,
}

#[derive(Default)]
pub struct Outcome {
    /// The number of calls in the cases that the hook denies or escalates.
    pub denials: usize,
    /// The number of spellings of those, and how many of them were tried within the limits.
    pub spellings: usize,
    pub tried: usize,
    pub bypasses: Vec<Bypass>,
}

/// Tries other spellings of each call in `cases` that the hook holds. It blocks, and uses a thread for each runner.
/// Unless the time `until` cuts it short, its outcome is the same each time.
pub fn search(
    runners: &[Runner],
    subject: &HookUnderTest,
    cases: &[Case],
    until: Option<Instant>,
) -> Outcome {
    let limit = if subject.hook.backend.file().is_some() { WASM_CALLS_LIMIT } else { PROCESS_CALLS_LIMIT };
    // A hook with many cases that pass must not use up the limit before one that it should deny.
    let mut cases = Vec::from_iter(cases);
    cases.sort_by_key(|case| !case.steps().iter().any(Case::expects_a_hold));
    let cases = within(cases, limit / 2, |case| case.steps().len());
    let mut denials: Vec<Denial> = Vec::new();
    for denial in in_parallel(runners, &cases, until, |runner, case| denial::all_in(runner, subject, case))
        .into_iter()
        .flatten()
    {
        if !denials.iter().any(|known| known.is_like(&denial)) {
            denials.push(denial);
        }
    }
    // The first spelling of each kind comes before any second one, so that the limit leaves out no kind or denial.
    let mut all = Vec::new();
    for denial in &denials {
        let mut counts = BTreeMap::new();
        for (kind, call) in denial.spellings() {
            all.push((*counts.entry(kind).and_modify(|count| *count += 1).or_insert(0), denial, kind, call));
        }
    }
    all.sort_by_key(|(rank, ..)| *rank);
    let spellings = all.len();
    let all = within(all, limit, |(_, denial, ..)| denial.cost());
    let tried = in_parallel(runners, &all, until, |runner, (_, denial, kind, call)| {
        let case = denial.case_for(call);
        let is_passed = runner.play(subject, &case).is_ok_and(|played| denial.is_passed(&played));
        is_passed.then(|| Bypass {
            kind: *kind,
            original: denial.call.to_string(),
            spelling: call.to_string(),
            case,
        })
    });
    let mut outcome = Outcome { denials: denials.len(), spellings, tried: tried.len(), bypasses: Vec::new() };
    outcome.bypasses.extend(tried.into_iter().flatten().take(BYPASSES_LIMIT));
    outcome.bypasses.sort_by_key(|bypass| bypass.kind);
    outcome
}

/// Keeps the items, in order, for which the budget is enough.
fn within<T>(mut items: Vec<T>, mut budget: usize, cost: impl Fn(&T) -> usize) -> Vec<T> {
    items.retain(|item| budget.checked_sub(cost(item)).map(|left| budget = left).is_some());
    items
}
