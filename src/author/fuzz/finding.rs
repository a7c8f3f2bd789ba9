//! Describes the faults that the fuzzer finds, deduplicates them by signature, and saves them as case files.

use std::path::{Path, PathBuf};

use super::{crash_place, slots};
use crate::{
    author::cases::{
        case::{Case, Expected},
        runner::StepResult,
        saving::Label,
    },
    types::{
        answer::{Failure, Fault},
        event::EventKind,
        quantity::Period,
    },
};

/// A function that appears this many times in a backtrace is treated as recursive.
const RECURSION_THRESHOLD: usize = 5;

/// Identifies a bug: two runs that fail because of the same bug have the same signature.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Signature(pub Failure, String);

/// Returns the first failure that is a bug in the hook. An error that a Wasm hook reports itself does not count,
/// and neither does the hook being unavailable.
pub fn first_fault(played: &[StepResult]) -> Option<(EventKind, &Fault)> {
    played.iter().find_map(|step| {
        let bug = match &step.process {
            Some(process) => process.bug(),
            None => step.fault().filter(|fault| !matches!(fault.kind, Failure::Error | Failure::Unavailable)),
        };
        Some((step.kind, bug?))
    })
}

impl Signature {
    pub fn of(fault: &Fault) -> Self {
        let frames: Vec<&str> = fault.detail.lines().filter_map(|line| line.strip_prefix("  at ")).collect();
        let function = |frame: &&str| frame.split(" +0x").next().unwrap_or_default().to_owned();
        let functions: Vec<String> = frames.iter().map(function).collect();
        let recursing = functions
            .iter()
            .filter(|one| functions.iter().filter(|other| other == one).count() >= RECURSION_THRESHOLD)
            .min();
        let panic_place =
            fault.summary().split_once("panicked at ").and_then(|(_, rest)| rest.split(' ').next());
        let place = match (fault.kind, panic_place, recursing) {
            (Failure::InvalidAnswer, ..) => crash_place::broken_rule(fault.summary()).to_owned(),
            (Failure::Error, ..) => crash_place::of(&fault.detail),
            // The place where a limit runs out is arbitrary, so it does not identify the bug.
            (kind, ..) if kind != Failure::Trap => String::new(),
            (_, Some(place), _) => place.to_owned(),
            (_, _, Some(function)) => function.clone(),
            // A frame with a line number comes from the guest's language, and is enough to locate the bug.
            _ => frames
                .first()
                .filter(|frame| frame.ends_with(')'))
                .map_or_else(|| frames.join(" "), |frame| frame.to_string()),
        };
        Self(fault.kind, place)
    }
}

pub struct Finding {
    /// The failure's name, or `superlinear` if fuel use grows faster than the input but has not hit the
    /// limit.
    pub failure: &'static str,
    pub event: EventKind,
    pub detail: String,
    pub case: Case,
    pub signature: Signature,
}

impl Finding {
    pub fn superlinear_signature() -> Signature {
        Signature(Failure::OutOfFuel, "growth".to_owned())
    }

    /// Writes a case file that fails until the bug is fixed.
    pub fn save(&self, dir: &Path, label: &Label) -> anyhow::Result<PathBuf> {
        let mut case = self.case.clone();
        for step in slots::steps(&mut case) {
            step.expect = Some(if label.process.is_some() { Expected::NoFailure } else { Expected::Any });
        }
        if let Some(process) = label.process.as_ref().filter(|_| self.signature.0 == Failure::Deadline) {
            // The case then waits no longer than the fuzzer did.
            case.timeout =
                process.time_cap.filter(|cap| *cap < process.hook.time_limit(self.event, None)).map(Period);
        }
        let comment = format!("{}: {}", self.failure, self.detail.lines().next().unwrap_or_default());
        label.save(case, dir, &format!("fuzz-{}", self.failure.replace('_', "-")), &comment)
    }
}
