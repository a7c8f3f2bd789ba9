//! A fault that the fuzzer found, what tells it from its twins, and the case that it is saved as.

use std::path::{Path, PathBuf};

use super::slots;
use crate::{
    author::cases::{
        case::{Case, Expected},
        runner::Played,
    },
    store::file,
    types::{
        answer::{Failure, Fault},
        digest,
        event::EventKind,
        text,
    },
};

/// A frame that stands this often in a backtrace is a recursion.
const RECURSION: usize = 5;

/// The same for two runs that fail by the same bug.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Signature(pub Failure, String);

/// The first step that failed in a way that is the hook's fault. An error that it reports is not one.
pub fn first_fault(played: &[Played]) -> Option<(EventKind, &Fault)> {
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
            .filter(|one| functions.iter().filter(|other| other == one).count() >= RECURSION)
            .min();
        let panic_place =
            fault.summary().split_once("panicked at ").and_then(|(_, rest)| rest.split(' ').next());
        let place = match (fault.kind, panic_place, recursing) {
            (Failure::InvalidAnswer, ..) => fault.summary().split(':').next().unwrap_or_default().to_owned(),
            // Where a limit happens to run out says nothing about why.
            (kind, ..) if kind != Failure::Trap => String::new(),
            (_, Some(place), _) => place.to_owned(),
            (_, _, Some(function)) => function.clone(),
            // A frame with a line number is from the guest's own language, and is the place itself.
            _ => frames
                .first()
                .filter(|frame| frame.ends_with(')'))
                .map_or_else(|| frames.join(" "), |frame| frame.to_string()),
        };
        Self(fault.kind, place)
    }
}

pub struct Finding {
    /// A failure's name, or `superlinear` for fuel that outgrows the input and has not run out yet.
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

    /// Writes a case that fails until the fault is mended. `hook` is what the case will `use`.
    pub fn save(&self, dir: &Path, hook: Option<String>) -> anyhow::Result<PathBuf> {
        let mut case = Case { source: hook, ..self.case.clone() };
        slots::steps(&mut case).iter_mut().for_each(|step| step.expect = Some(Expected::Any));
        let said = text::one_line(&text::clip(self.detail.lines().next().unwrap_or_default(), 300));
        let text = format!("# Found by `hookcage fuzz`: {}: {said}\n{}", self.failure, case.to_toml()?);
        // Named for what it holds, so that no later finding replaces a case that differs.
        let mark = digest::key(&[self.case.to_toml()?.as_bytes()]);
        let path = dir.join(format!("fuzz-{}-{mark:.8}.toml", self.failure.replace('_', "-")));
        std::fs::create_dir_all(dir)
            .map_err(|error| anyhow::anyhow!("cannot make {}: {error}", dir.display()))?;
        file::write_shared(&path, text.as_bytes()).map(|()| path)
    }
}
