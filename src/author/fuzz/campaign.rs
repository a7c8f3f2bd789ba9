//! Runs the fuzzing loop.
//!
//! Runs are done in batches. Within a batch every thread sees the same corpus, and results are processed in
//! order of run number, so the outcome does not depend on the number or timing of threads.

use std::{
    collections::HashSet,
    sync::atomic::{AtomicU64, Ordering},
    time::Instant,
};

use super::{
    feedback::{Novelty, Seen},
    finding::{Finding, Signature, first_fault},
    growth::{self, InputFamily},
    mutation::CorpusEntry,
    plan::{Plan, Task},
    shrink::shrink,
    slots,
    target_events::RealEvents,
};
use crate::{
    author::cases::{
        case::Case,
        runner::{HookUnderTest, Runner, StepResult},
    },
    types::{answer::Failure, text::grouped},
};

const CORPUS_LIMIT: usize = 4096;
const FINDINGS_LIMIT: usize = 20;

/// A case with more bytes of text than this is slow. It normally runs directly on the unmodified hook, and is
/// never added to the corpus.
const LARGE_CASE_BYTES: usize = 4 * 1024;

pub struct Campaign<'a> {
    pub plan: Plan<'a>,
    /// The unmodified hook, on which every finding is confirmed.
    pub unmodified: &'a HookUnderTest,
    /// The hook with branch counters and less fuel, so that an infinite loop is cheap to detect.
    pub instrumented: &'a HookUnderTest,
    pub real: Option<&'a RealEvents>,
    pub runs: u64,
    pub corpus: Vec<CorpusEntry>,
    pub seen: Seen,
    pub findings: Vec<Finding>,
    /// The signatures seen so far, each with whether its input was large. That flag distinguishes a slow hook
    /// from one that never finishes.
    pub known: HashSet<(Signature, bool)>,
}

/// A result of a run that must be processed once the batch has ended.
enum RunResult {
    /// The run reached new coverage. If a keyword caused that, the last field has the base case and the
    /// keyword.
    New(CorpusEntry, Novelty, Option<Box<(Case, String)>>),
    Failed(Case, Signature),
    Grows(InputFamily),
}

fn is_large(case: &mut Case) -> bool {
    let lists = case.steps().iter().flat_map(|step| step.with.values()).filter_map(|value| value.as_array());
    lists.map(Vec::len).sum::<usize>() > 64
        || slots::texts(case).iter().map(|text| text.len()).sum::<usize>() > LARGE_CASE_BYTES
}

fn fuel(played: &[StepResult]) -> u64 {
    played.iter().map(StepResult::fuel).sum()
}

impl Campaign<'_> {
    pub fn is_full(&self) -> bool {
        self.findings.len() >= FINDINGS_LIMIT
    }

    /// Runs one batch, stopping early at run number `last` or at the time `until`.
    pub fn batch(&mut self, runners: &[Runner], last: u64, until: Option<Instant>) {
        // Batches start small, because at first nearly every run adds to the corpus.
        let end = last.min(self.runs + (16 + self.runs / 8).min(1024));
        let next = AtomicU64::new(self.runs);
        let in_time = || until.is_none_or(|until| Instant::now() < until);
        let work = |runner: &Runner| {
            let runs = std::iter::from_fn(|| {
                in_time().then(|| next.fetch_add(1, Ordering::Relaxed)).filter(|run| *run < end)
            });
            runs.filter_map(|run| Some((run, self.explore(runner, run)?))).collect::<Vec<_>>()
        };
        let mut results =
            std::thread::scope(|scope| {
                let others: Vec<_> = runners[1..].iter().map(|runner| scope.spawn(|| work(runner))).collect();
                let mut results = work(&runners[0]);
                results.extend(others.into_iter().flat_map(|thread| {
                    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
                }));
                results
            });
        results.sort_by_key(|(run, _)| *run);
        self.runs = next.into_inner().min(end);
        for (_, result) in results {
            match result {
                _ if self.is_full() => {}
                RunResult::New(parent, novelty, keyword) => {
                    if let Some(keyword) = keyword {
                        let (base, word) = *keyword;
                        self.plan.schedule_sweep(base, word, self.runs);
                    }
                    self.keep(parent, novelty);
                }
                RunResult::Failed(case, signature) => self.confirm_failure(&runners[0], case, signature),
                RunResult::Grows(family) => self.measure(&runners[0], &family),
            }
        }
    }

    fn explore(&self, runner: &Runner, run: u64) -> Option<RunResult> {
        let (mut case, word) = match self.plan.task(run, &self.corpus) {
            Task::Play(case) => (case, None),
            Task::Word(base, word) => (slots::filled(&base, &word), Some((base, word))),
            Task::Grow(_) if self.real.is_some() => return None,
            Task::Grow(family) => return self.probe(runner, family),
        };
        case = self.possible(case)?;
        let large = is_large(&mut case);
        // After an out-of-fuel finding, large cases use the instrumented hook too. The unmodified one would
        // burn its full fuel on each of them.
        let subject =
            if large && !self.has_found(Failure::OutOfFuel) { self.unmodified } else { self.instrumented };
        let played = runner.play(subject, &case).ok()?;
        if let Some((_, fault)) = first_fault(&played) {
            let signature = Signature::of(fault);
            return (!self.is_known(&signature, large)).then_some(RunResult::Failed(case, signature));
        }
        let novelty = self.seen.novelty(&played);
        if large || novelty.is_empty() {
            return None;
        }
        // A word is a keyword if the same case with other letters in its place misses a new branch.
        let is_keyword = |(base, word): &(Case, String)| {
            let other = word.replace(|c: char| c.is_ascii_alphanumeric(), "q");
            runner
                .play(self.instrumented, &slots::filled(base, &other))
                .is_ok_and(|other| novelty.has_edge_beyond(&self.seen, &other))
        };
        let keyword = word.filter(is_keyword).map(Box::new);
        Some(RunResult::New(CorpusEntry { case, fuel: fuel(&played) }, novelty, keyword))
    }

    fn possible(&self, case: Case) -> Option<Case> {
        match self.real {
            Some(real) => real.repair(&case),
            None => Some(case),
        }
    }

    fn has_found(&self, failure: Failure) -> bool {
        self.findings.iter().any(|finding| finding.signature.0 == failure)
    }

    fn is_known(&self, signature: &Signature, large: bool) -> bool {
        let with = |large| self.known.contains(&(signature.clone(), large));
        with(false) || with(true) && (large || signature.0 != Failure::OutOfFuel)
    }

    fn probe(&self, runner: &Runner, family: InputFamily) -> Option<RunResult> {
        if self.has_found(Failure::OutOfFuel) {
            return None;
        }
        let mut fuels = Vec::new();
        for doublings in 0..3 {
            let case = family.at(growth::MIN_BYTES << doublings);
            let played = runner.play(self.unmodified, &case).ok()?;
            match first_fault(&played) {
                // If only a larger input runs out of fuel, the cause may be superlinear growth.
                Some((_, fault)) if fault.kind == Failure::OutOfFuel && doublings > 0 => {
                    return Some(RunResult::Grows(family));
                }
                Some((_, fault)) => return Some(RunResult::Failed(case, Signature::of(fault))),
                None => fuels.push(fuel(&played)),
            }
        }
        (growth::ratio(&fuels) > growth::SUSPICIOUS_RATIO).then_some(RunResult::Grows(family))
    }

    fn keep(&mut self, parent: CorpusEntry, novelty: Novelty) {
        if self.seen.add(novelty) && self.corpus.len() < CORPUS_LIMIT {
            self.corpus.push(parent);
        }
    }

    /// Confirms a failure on the unmodified hook, shrinks it, and records it unless it is a duplicate.
    fn confirm_failure(&mut self, runner: &Runner, mut case: Case, first_signature: Signature) {
        let large = is_large(&mut case);
        if self.is_known(&first_signature, large) {
            return;
        }
        let fault_of = |case: &Case| {
            let played =
                self.possible(case.clone()).and_then(|case| runner.play(self.unmodified, &case).ok());
            let played = played.unwrap_or_default();
            // Waiting for a deadline takes time but no fuel, so it is charged a fixed cost.
            let waits = played
                .iter()
                .filter(|step| step.fault().is_some_and(|fault| fault.kind == Failure::Deadline));
            let cost = fuel(&played) + waits.count() as u64 * 500_000_000;
            (first_fault(&played).map(|(event, fault)| (event, fault.clone())), cost)
        };
        let Some((_, fault)) = fault_of(&case).0 else { return };
        let signature = Signature::of(&fault);
        let is_duplicate = self.is_known(&signature, large);
        let mut case = if is_duplicate {
            case
        } else {
            shrink(case, |case| {
                let (fault, cost) = fault_of(case);
                (fault.is_some_and(|(_, fault)| Signature::of(&fault) == signature), cost)
            })
        };
        let is_duplicate = is_duplicate || self.is_known(&signature, is_large(&mut case));
        let found = if is_duplicate { None } else { fault_of(&case).0 };
        self.known.extend([
            (first_signature, large),
            (signature.clone(), large),
            (signature.clone(), is_large(&mut case)),
        ]);
        if let Some((event, fault)) = found {
            self.findings.push(Finding {
                failure: fault.kind.name(),
                event,
                detail: fault.detail,
                case: self.possible(case.clone()).unwrap_or(case),
                signature,
            });
        }
    }

    /// Keeps doubling an input while its fuel use grows superlinearly, and records any finding that results.
    fn measure(&mut self, runner: &Runner, family: &InputFamily) {
        let mut fuels = Vec::new();
        let mut bytes = growth::MIN_BYTES;
        while !self.has_found(Failure::OutOfFuel)
            && (fuels.len() < 3 || growth::ratio(&fuels) > growth::SUSPICIOUS_RATIO)
        {
            let mut case = family.at(bytes);
            let Ok(played) = runner.play(self.unmodified, &case) else { return };
            let counts: Vec<String> = fuels.iter().rev().take(3).rev().map(|fuel| grouped(*fuel)).collect();
            let growth =
                format!("its fuel grows faster than its input ({} as that doubles)", counts.join(", "));
            if let Some((_, fault)) = first_fault(&played) {
                let (before, grew) =
                    (self.findings.len(), fault.kind == Failure::OutOfFuel && fuels.len() > 1);
                self.confirm_failure(runner, case, Signature::of(fault));
                if grew {
                    for finding in &mut self.findings[before..] {
                        finding.detail.insert_str(0, &format!("{growth}, until "));
                    }
                }
                return;
            }
            fuels.push(fuel(&played));
            if bytes >= growth::MAX_BYTES {
                if growth::ratio(&fuels) > growth::SUPERLINEAR_RATIO
                    && growth::ratio(&fuels[..fuels.len() - 1]) > growth::SUPERLINEAR_RATIO
                {
                    // A linear hook would use at most twice the fuel that it used on half of this input.
                    for step in slots::steps(&mut case) {
                        step.max_fuel = Some(fuels[fuels.len() - 2] * 2);
                    }
                    let (event, signature) = (played[0].kind, Finding::superlinear_signature());
                    self.findings.push(Finding {
                        failure: "superlinear",
                        event,
                        detail: growth,
                        case,
                        signature,
                    });
                }
                return;
            }
            bytes *= 2;
        }
    }
}
