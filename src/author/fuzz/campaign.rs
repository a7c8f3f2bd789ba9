//! The fuzzing loop.
//!
//! Runs go in batches. Within a batch every thread sees the same corpus, and the results are taken
//! in the order of the runs' numbers, so the outcome does not depend on the threads.

use std::{
    collections::HashSet,
    sync::atomic::{AtomicU64, Ordering},
    time::Instant,
};

use super::{
    feedback::{Novelty, Seen},
    finding::{Finding, Signature, first_fault},
    growth::{self, Family},
    mutation::Parent,
    plan::{Plan, Task},
    shrink::shrink,
    slots,
};
use crate::{
    author::cases::{
        case::Case,
        runner::{Played, Runner, Subject},
    },
    types::{answer::Failure, text::grouped},
};

const CORPUS_LIMIT: usize = 4096;
const FINDINGS_LIMIT: usize = 20;

/// A case with more text than this is slow: it goes straight to the real hook, and is no parent.
const LARGE: usize = 4 * 1024;

pub struct Campaign<'a> {
    pub plan: Plan<'a>,
    /// The hook as it is, which has the last word on every finding.
    pub real: &'a Subject,
    /// The hook with counters and less fuel, so that an endless loop costs little.
    pub scout: &'a Subject,
    pub runs: u64,
    pub corpus: Vec<Parent>,
    pub seen: Seen,
    pub findings: Vec<Finding>,
    /// Each with whether its input was large, which tells a slow hook from one that never ends.
    pub known: HashSet<(Signature, bool)>,
}

/// A run that needs a second look.
enum Lead {
    /// With the case and the keyword that made it new, if a keyword did.
    New(Parent, Novelty, Option<Box<(Case, String)>>),
    Failed(Case, Signature),
    Grows(Family),
}

fn is_large(case: &mut Case) -> bool {
    let lists = case.steps().iter().flat_map(|step| step.with.values()).filter_map(|value| value.as_array());
    lists.map(Vec::len).sum::<usize>() > 64
        || slots::texts(case).iter().map(|text| text.len()).sum::<usize>() > LARGE
}

fn fuel(played: &[Played]) -> u64 {
    played.iter().map(Played::fuel).sum()
}

impl Campaign<'_> {
    pub fn is_full(&self) -> bool {
        self.findings.len() >= FINDINGS_LIMIT
    }

    /// Plays one batch, ending no later than run `last` or the time `until`.
    pub fn batch(&mut self, runners: &[Runner], last: u64, until: Option<Instant>) {
        // Small at first, while nearly every run finds something new.
        let end = last.min(self.runs + (16 + self.runs / 8).min(1024));
        let next = AtomicU64::new(self.runs);
        let in_time = || until.is_none_or(|until| Instant::now() < until);
        let work = |runner: &Runner| {
            let runs = std::iter::from_fn(|| {
                in_time().then(|| next.fetch_add(1, Ordering::Relaxed)).filter(|run| *run < end)
            });
            runs.filter_map(|run| Some((run, self.explore(runner, run)?))).collect::<Vec<_>>()
        };
        let mut leads =
            std::thread::scope(|scope| {
                let others: Vec<_> = runners[1..].iter().map(|runner| scope.spawn(|| work(runner))).collect();
                let mut leads = work(&runners[0]);
                leads.extend(others.into_iter().flat_map(|thread| {
                    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
                }));
                leads
            });
        leads.sort_by_key(|(run, _)| *run);
        self.runs = next.into_inner().min(end);
        for (_, lead) in leads {
            match lead {
                _ if self.is_full() => {}
                Lead::New(parent, novelty, keyword) => {
                    keyword.into_iter().for_each(|keyword| self.plan.follow(keyword.0, keyword.1, self.runs));
                    self.keep(parent, novelty);
                }
                Lead::Failed(case, signature) => self.pursue(&runners[0], case, signature),
                Lead::Grows(family) => self.measure(&runners[0], &family),
            }
        }
    }

    fn explore(&self, runner: &Runner, run: u64) -> Option<Lead> {
        let (mut case, word) = match self.plan.task(run, &self.corpus) {
            Task::Play(case) => (case, None),
            Task::Word(base, word) => (slots::filled(&base, &word), Some((base, word))),
            Task::Grow(family) => return self.probe(runner, family),
        };
        let large = is_large(&mut case);
        // The real hook would burn all of its fuel again on each.
        let subject = if large && !self.has_found(Failure::OutOfFuel) { self.real } else { self.scout };
        let played = runner.play(subject, &case).ok()?;
        if let Some((_, fault)) = first_fault(&played) {
            let signature = Signature::of(fault);
            return (!self.is_known(&signature, large)).then_some(Lead::Failed(case, signature));
        }
        let novelty = self.seen.novelty(&played);
        if large || novelty.is_empty() {
            return None;
        }
        // A word is a keyword if other letters in its place do not get as far.
        let is_keyword = |(base, word): &(Case, String)| {
            let other = word.replace(|c: char| c.is_ascii_alphanumeric(), "q");
            runner
                .play(self.scout, &slots::filled(base, &other))
                .is_ok_and(|other| novelty.has_edge_beyond(&self.seen, &other))
        };
        let keyword = word.filter(is_keyword).map(Box::new);
        Some(Lead::New(Parent { case, fuel: fuel(&played) }, novelty, keyword))
    }

    fn has_found(&self, failure: Failure) -> bool {
        self.findings.iter().any(|finding| finding.signature.0 == failure)
    }

    fn is_known(&self, signature: &Signature, large: bool) -> bool {
        let with = |large| self.known.contains(&(signature.clone(), large));
        with(false) || with(true) && (large || signature.0 != Failure::OutOfFuel)
    }

    fn probe(&self, runner: &Runner, family: Family) -> Option<Lead> {
        if self.has_found(Failure::OutOfFuel) {
            return None;
        }
        let mut fuels = Vec::new();
        for doublings in 0..3 {
            let case = family.at(growth::SMALLEST << doublings);
            let played = runner.play(self.real, &case).ok()?;
            match first_fault(&played) {
                // The larger inputs of a family may run out of fuel by growth alone.
                Some((_, fault)) if fault.kind == Failure::OutOfFuel && doublings > 0 => {
                    return Some(Lead::Grows(family));
                }
                Some((_, fault)) => return Some(Lead::Failed(case, Signature::of(fault))),
                None => fuels.push(fuel(&played)),
            }
        }
        (growth::ratio(&fuels) > growth::SUSPICIOUS).then_some(Lead::Grows(family))
    }

    fn keep(&mut self, parent: Parent, novelty: Novelty) {
        if self.seen.add(novelty) && self.corpus.len() < CORPUS_LIMIT {
            self.corpus.push(parent);
        }
    }

    /// Confirms a failure on the real hook, shrinks it, and keeps it unless it has a twin.
    fn pursue(&mut self, runner: &Runner, mut case: Case, scouted: Signature) {
        let large = is_large(&mut case);
        if self.is_known(&scouted, large) {
            return;
        }
        let fault_of = |case: &Case| {
            let played = runner.play(self.real, case).unwrap_or_default();
            // A deadline burns no fuel, and still takes time.
            let waits = played
                .iter()
                .filter(|step| step.fault().is_some_and(|fault| fault.kind == Failure::Deadline));
            let cost = fuel(&played) + waits.count() as u64 * 500_000_000;
            (first_fault(&played).map(|(event, fault)| (event, fault.clone())), cost)
        };
        let Some((_, fault)) = fault_of(&case).0 else { return };
        let signature = Signature::of(&fault);
        let is_twin = self.is_known(&signature, large);
        let mut case = match is_twin {
            true => case,
            false => shrink(case, |case| {
                let (fault, cost) = fault_of(case);
                (fault.is_some_and(|(_, fault)| Signature::of(&fault) == signature), cost)
            }),
        };
        let is_twin = is_twin || self.is_known(&signature, is_large(&mut case));
        let found = if is_twin { None } else { fault_of(&case).0 };
        self.known.extend([
            (scouted, large),
            (signature.clone(), large),
            (signature.clone(), is_large(&mut case)),
        ]);
        if let Some((event, fault)) = found {
            self.findings.push(Finding {
                failure: fault.kind.name(),
                event,
                detail: fault.detail,
                case,
                signature,
            });
        }
    }

    /// Doubles an input for as long as its fuel more than doubles.
    fn measure(&mut self, runner: &Runner, family: &Family) {
        let mut fuels = Vec::new();
        let mut bytes = growth::SMALLEST;
        while !self.has_found(Failure::OutOfFuel)
            && (fuels.len() < 3 || growth::ratio(&fuels) > growth::SUSPICIOUS)
        {
            let mut case = family.at(bytes);
            let Ok(played) = runner.play(self.real, &case) else { return };
            let counts: Vec<String> = fuels.iter().rev().take(3).rev().map(|fuel| grouped(*fuel)).collect();
            let growth =
                format!("its fuel grows faster than its input ({} as that doubles)", counts.join(", "));
            if let Some((_, fault)) = first_fault(&played) {
                let (before, grew) =
                    (self.findings.len(), fault.kind == Failure::OutOfFuel && fuels.len() > 1);
                self.pursue(runner, case, Signature::of(fault));
                self.findings[before..]
                    .iter_mut()
                    .filter(|_| grew)
                    .for_each(|new| new.detail.insert_str(0, &format!("{growth}, until ")));
                return;
            }
            fuels.push(fuel(&played));
            if bytes >= growth::LARGEST {
                if growth::ratio(&fuels) > growth::DAMNING
                    && growth::ratio(&fuels[..fuels.len() - 1]) > growth::DAMNING
                {
                    // A linear hook would burn twice what it did on half of this.
                    slots::steps(&mut case)
                        .iter_mut()
                        .for_each(|step| step.max_fuel = Some(fuels[fuels.len() - 2] * 2));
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
