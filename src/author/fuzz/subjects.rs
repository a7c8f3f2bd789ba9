//! Loads the two forms of a hook that the fuzzer runs: one for exploring, and one for confirming a failure.

use std::sync::Arc;

use super::{
    coverage::{code_map::CodeMap, instrument::instrument, probes::Probes},
    finding::Signature,
    slots,
    targets::{events::RealEvents, hook::Process},
    trial::Engine,
    words::{ComponentStrings, source::Literals},
};
use crate::{
    author::{
        cases::{case::Case, runner::HookUnderTest},
        sections,
    },
    config::{entry::HookEntry, source::Source},
    pipeline::host::Host,
    types::{answer::Fault, fuel::FuelRule},
    wasm::file::HookFile,
};

/// An exploratory run gets this fraction of a real call's fuel. One that exhausts it is repeated with the full amount.
const EXPLORATION_DIVISOR: u64 = 10;

/// A step with more bytes of text or more items than this is slow, so its case never joins the corpus.
const LARGE_BYTES: usize = 4 * 1024;
const LARGE_ITEMS: usize = 64;

/// The hook's own cases raise that size, so that their edits are not large, but no further than this.
const LARGEST_OWN_BYTES: usize = 64 * 1024;

/// A backtrace this long was cut, as that of a recursion is, and where it ends is arbitrary.
const RECURSION_FRAMES: usize = 30;

pub struct Subjects {
    pub engine: Engine,
    /// The hook as it really runs. Every finding is confirmed on it.
    pub unmodified: Arc<HookUnderTest>,
    /// The hook with branch counters and lower limits, so that an endless loop is cheap to detect.
    pub exploring: Arc<HookUnderTest>,
    pub map: CodeMap,
    /// Why the hook's branches are not counted, if they are not.
    pub uncounted: Option<String>,
    /// For a script or an MCP hook, the rule for which events count.
    real: Option<Arc<RealEvents>>,
    large_bytes: usize,
}

impl Subjects {
    pub fn of_process(process: Process) -> Self {
        Self {
            engine: Engine::Process,
            unmodified: process.confirming,
            exploring: process.exploring,
            map: CodeMap::default(),
            uncounted: None,
            real: Some(process.real),
            large_bytes: LARGE_BYTES,
        }
    }

    /// Loads a Wasm hook, and returns the strings that were compiled into it. An interpreter's strings are not the
    /// author's, so for such a hook `literals` is replaced by what its build recorded.
    pub async fn of_wasm(
        host: &Host,
        file: HookFile,
        entry: HookEntry,
        seeds: &[Case],
        literals: &mut Literals,
    ) -> anyhow::Result<(Self, ComponentStrings)> {
        let bytes = file.bytes()?.into_owned();
        let cases = Vec::from_iter(seeds);
        let unmodified = HookUnderTest::wasm(host, file.clone(), &cases, entry.clone()).await?;
        let fuel = (FuelRule::new(entry.fuel, file.manifest.fuel, None).base / EXPLORATION_DIVISOR).max(1);
        let explore =
            |file| HookUnderTest::wasm(host, file, &cases, HookEntry { fuel: Some(fuel), ..entry.clone() });
        let (mut engine, mut strings) = (Engine::Compiled, None);
        let counted = async {
            if let Some(probes) = Probes::of(&bytes)? {
                let map = CodeMap::of_probes(&probes);
                *literals = Literals { words: probes.words, patterns: probes.patterns };
                (engine, strings) = (Engine::Interpreted, Some(ComponentStrings::default()));
                return anyhow::Ok((explore(file.clone()).await?, map));
            }
            // The cases must not count towards the size up to which a hook is instrumented.
            let code = sections::without(&bytes, &[sections::CASES]);
            let (counted, layout) = instrument(code.as_deref().unwrap_or(&bytes))?;
            let counted =
                HookFile::from_bytes(&Source::File(file.manifest.name.to_string().into()), counted)?;
            Ok((explore(counted).await?, CodeMap::of_module(&layout, &file.manifest.name, &literals.words)))
        };
        let (exploring, map, uncounted) = match counted.await {
            Ok((exploring, map)) => (exploring, map, None),
            Err(why) => (explore(file).await?, CodeMap::default(), Some(format!("{why:#}"))),
        };
        let own_bytes = seeds.iter().map(|seed| bytes_of_a_step(&mut seed.clone())).max().unwrap_or(0);
        let subjects = Self {
            engine,
            unmodified: Arc::new(unmodified),
            exploring: Arc::new(HookUnderTest { is_traced: true, ..exploring }),
            map,
            uncounted,
            real: None,
            large_bytes: LARGE_BYTES + 2 * own_bytes.min(LARGEST_OWN_BYTES),
        };
        Ok((subjects, strings.unwrap_or_else(|| ComponentStrings::of(&bytes))))
    }

    /// Returns the nearest case that counts against the hook, if there is one.
    pub fn possible(&self, case: Case) -> Option<Case> {
        match &self.real {
            Some(real) => real.repair(&case),
            None => Some(case),
        }
    }

    /// Identifies a bug. A library may refuse one wrong call in several ways, so the author's line counts.
    pub fn signature(&self, fault: &Fault) -> Signature {
        match self.map.own_frame(&fault.detail).filter(|_| fault.detail.lines().count() < RECURSION_FRAMES) {
            Some(frame) => Signature::of(&Fault::new(fault.kind, format!("\n{frame}"))),
            None => Signature::of(fault),
        }
    }

    pub fn is_large(&self, case: &mut Case) -> bool {
        let items = |step: &Case| {
            step.with.values().filter_map(|value| value.as_array()).map(Vec::len).sum::<usize>()
        };
        case.steps().iter().any(|step| items(step) > LARGE_ITEMS) || bytes_of_a_step(case) > self.large_bytes
    }
}

/// Returns the average size of a step's texts.
fn bytes_of_a_step(case: &mut Case) -> usize {
    slots::texts(case).iter().map(|text| text.len()).sum::<usize>() / case.steps().len()
}
