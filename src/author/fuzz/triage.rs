//! Turns a failed run into a finding: confirms it on the unmodified hook, shrinks it, and drops duplicates.

use std::collections::HashSet;

use super::{
    edits::sequence,
    finding::{Finding, Signature, first_fault},
    growth::{self, InputFamily},
    shrink::shrink,
    slots,
    subjects::Subjects,
    trial::Engine,
};
use crate::{
    author::cases::{
        case::Case,
        runner::{HookUnderTest, Runner, StepResult},
    },
    types::{answer::Failure, text::grouped},
};

const FINDINGS_LIMIT: usize = 20;

/// Waiting for a deadline takes time but no fuel, so it is charged as this many calls, and at least this much fuel.
const DEADLINE_CALLS: u64 = 20;
const DEADLINE_FUEL: u64 = 500_000_000;

pub struct Triage<'a> {
    subjects: &'a Subjects,
    pub findings: Vec<Finding>,
    /// The signatures seen so far, each with whether its input was large. That flag distinguishes a slow hook
    /// from one that never finishes.
    known: HashSet<(Signature, bool)>,
}

pub fn fuel(played: &[StepResult]) -> u64 {
    played.iter().map(StepResult::fuel).sum()
}

impl<'a> Triage<'a> {
    pub fn new(subjects: &'a Subjects) -> Self {
        Self { subjects, findings: Vec::new(), known: HashSet::new() }
    }

    pub fn is_full(&self) -> bool {
        self.findings.len() >= FINDINGS_LIMIT
    }

    pub fn has_found(&self, failure: Failure) -> bool {
        self.findings.iter().any(|finding| finding.signature.0 == failure)
    }

    pub fn is_known(&self, signature: &Signature, is_large: bool) -> bool {
        let with = |is_large| self.known.contains(&(signature.clone(), is_large));
        with(false) || with(true) && (is_large || signature.0 != Failure::OutOfFuel)
    }

    fn play(&self, runner: &Runner, subject: &HookUnderTest, case: &Case) -> Vec<StepResult> {
        self.subjects
            .possible(case.clone())
            .and_then(|case| runner.play(subject, &case).ok())
            .unwrap_or_default()
    }

    /// Returns the smallest case that fails as this one does. `played` is how it went.
    fn shrunk(&self, runner: &Runner, case: &Case, played: &[StepResult], signature: &Signature) -> Case {
        let Subjects { engine, exploring, unmodified, .. } = self.subjects;
        // A process differs only in how long it is waited for.
        let subject = if *engine == Engine::Process { exploring } else { unmodified };
        let failed = played.chunks(1).position(|step| first_fault(step).is_some()).unwrap_or(played.len());
        let small = shrink(sequence::prefix(case, failed + 1), |case| {
            let played = self.play(runner, subject, case);
            let late =
                played.chunks(1).filter_map(first_fault).filter(|(_, fault)| fault.kind == Failure::Deadline);
            let waiting = late.count() as u64 * DEADLINE_FUEL.max(DEADLINE_CALLS * engine.call_cost());
            let fails =
                first_fault(&played).is_some_and(|(_, fault)| self.subjects.signature(fault) == *signature);
            (fails, fuel(&played) + played.len() as u64 * engine.call_cost() + waiting)
        });
        self.subjects.possible(small).unwrap_or_else(|| case.clone())
    }

    /// Records a failure as a finding, unless the unmodified hook does not fail or the bug is known.
    pub fn confirm(&mut self, runner: &Runner, mut case: Case, first_signature: Signature) {
        let (unmodified, was_large) = (&self.subjects.unmodified, self.subjects.is_large(&mut case));
        if self.is_known(&first_signature, was_large) {
            return;
        }
        let played = self.play(runner, unmodified, &case);
        let Some((event, fault)) = first_fault(&played) else { return };
        let (signature, mut is_large) = (self.subjects.signature(fault), was_large);
        if !self.is_known(&signature, was_large) {
            let small = self.shrunk(runner, &case, &played, &signature);
            let again = self.play(runner, unmodified, &small);
            let (mut case, (event, fault)) =
                first_fault(&again).map_or((case, (event, fault)), |found| (small, found));
            is_large = self.subjects.is_large(&mut case);
            if !self.is_known(&signature, is_large) {
                let (failure, detail, signature) =
                    (fault.kind.name(), fault.detail.clone(), signature.clone());
                self.findings.push(Finding { failure, event, detail, case, signature });
            }
        }
        self.known.extend([
            (first_signature, was_large),
            (signature.clone(), was_large),
            (signature, is_large),
        ]);
    }

    /// Keeps doubling an input while its fuel use grows superlinearly, and records any finding that results.
    pub fn measure(&mut self, runner: &Runner, family: &InputFamily) {
        let mut fuels = Vec::new();
        let mut bytes = growth::MIN_BYTES;
        while !self.has_found(Failure::OutOfFuel)
            && (fuels.len() < 3 || growth::ratio(&fuels) > growth::SUSPICIOUS_RATIO)
        {
            let mut case = family.at(bytes);
            let Ok(played) = runner.play(&self.subjects.unmodified, &case) else { return };
            let counts: Vec<String> = fuels.iter().rev().take(3).rev().map(|fuel| grouped(*fuel)).collect();
            let growth =
                format!("its fuel grows faster than its input ({} as that doubles)", counts.join(", "));
            if let Some((_, fault)) = first_fault(&played) {
                let (before, grew) =
                    (self.findings.len(), fault.kind == Failure::OutOfFuel && fuels.len() > 1);
                self.confirm(runner, case, self.subjects.signature(fault));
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
