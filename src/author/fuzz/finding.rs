//! Describes the faults that the fuzzer finds, deduplicates them by signature, and saves them as case files.

use std::path::{Path, PathBuf};

use super::slots;
use crate::{
    author::cases::{
        case::{Case, Expected},
        runner::StepResult,
    },
    store::file,
    types::{
        answer::{Failure, Fault},
        digest,
        event::EventKind,
        text::{self, ShowPath},
    },
};

/// A function that appears this many times in a backtrace is treated as recursive.
const RECURSION_THRESHOLD: usize = 5;

/// Identifies a bug: two runs that fail because of the same bug have the same signature.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Signature(pub Failure, String);

/// Returns the first failure that is a bug in the hook. An error that the hook reports itself does not count,
/// and neither does the hook being unavailable.
pub fn first_fault(played: &[StepResult]) -> Option<(EventKind, &Fault)> {
    let mut faults = played.iter().filter_map(|step| Some((step.kind, step.fault()?)));
    faults.find(|(_, fault)| !matches!(fault.kind, Failure::Error | Failure::Unavailable))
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
            (Failure::InvalidAnswer, ..) => fault.summary().split(':').next().unwrap_or_default().to_owned(),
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

    /// Writes a case file that fails until the bug is fixed. `hook` becomes the case's `use` key.
    pub fn save(&self, dir: &Path, hook: Option<String>) -> anyhow::Result<PathBuf> {
        let mut case = Case { source: hook, ..self.case.clone() };
        for step in slots::steps(&mut case) {
            step.expect = Some(Expected::Any);
        }
        let said = text::one_line(&text::clip(self.detail.lines().next().unwrap_or_default(), 300));
        let text = format!("# Found by `hookcage fuzz`: {}: {said}\n{}", self.failure, case.to_toml()?);
        // The name has a hash of the case, so that a later finding never overwrites a different case.
        let mark = digest::key(&[self.case.to_toml()?.as_bytes()]);
        let path = dir.join(format!("fuzz-{}-{mark:.8}.toml", self.failure.replace('_', "-")));
        std::fs::create_dir_all(dir)
            .map_err(|error| anyhow::anyhow!("cannot make {}: {error}", dir.shown()))?;
        file::write_shared(&path, text.as_bytes()).map(|()| path)
    }
}
