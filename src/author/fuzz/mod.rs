//! Fuzzing a component, with no source: cases are made and mutated, guided by the branches that they take.

mod campaign;
mod feedback;
pub mod finding;
mod growth;
pub mod instrument;
mod mutation;
mod oddities;
mod plan;
mod seeds;
mod shrink;
mod slots;
pub mod words;

use std::time::{Duration, Instant};

use super::cases::{
    case::Case,
    runner::{Runner, Subject},
};
use crate::{
    config::{entry::HookEntry, source::Source},
    pipeline::host::Host,
    types::manifest::Manifest,
    wasm::file::HookFile,
};
use campaign::Campaign;
use finding::Finding;
use mutation::Parent;
use plan::Plan;
use seeds::Seeds;
use words::Words;

/// A tenth of a real call's. A run that needs more is played again with all of it.
const SCOUT_FUEL: u64 = 50_000_000;

pub struct Limits {
    pub seed: u64,
    pub runs: Option<u64>,
    pub time: Option<Duration>,
    pub threads: usize,
}

pub struct Fuzzer {
    host: Host,
    manifest: Manifest,
    real: Subject,
    scout: Subject,
    seeds: Seeds,
    words: Words,
    /// Why the component has no counters, if it has none.
    pub uncounted: Option<String>,
}

pub struct Progress<'a> {
    pub runs: u64,
    pub edges: usize,
    pub corpus: usize,
    pub findings: &'a [Finding],
}

impl Fuzzer {
    /// The hook's own `cases` are mutated too, and the strings in its `source` tried.
    pub async fn new(host: Host, file: HookFile, cases: Vec<Case>, source: &str) -> anyhow::Result<Self> {
        let (manifest, bytes) = (file.manifest.clone(), file.bytes()?.into_owned());
        let mut seeds = Seeds::of(&manifest);
        seeds.all.extend(cases.into_iter().map(without_expectations));
        let all: Vec<&Case> = seeds.all.iter().collect();
        let real = Subject::wasm(&host, file.clone(), &all, HookEntry::default()).await?;
        let scouting = || HookEntry { fuel: Some(SCOUT_FUEL), ..HookEntry::default() };
        let counted = async {
            let file = HookFile::from_bytes(
                &Source::File(manifest.name.to_string().into()),
                instrument::instrument(&bytes)?,
            )?;
            Subject::wasm(&host, file, &all, scouting()).await
        };
        let (scout, uncounted) = match counted.await {
            Ok(scout) => (scout, None),
            Err(why) => (Subject::wasm(&host, file, &all, scouting()).await?, Some(format!("{why:#}"))),
        };
        Ok(Self { words: Words::of(&bytes, source), host, manifest, real, scout, seeds, uncounted })
    }

    /// Blocks until a limit is reached. `report` is called after each batch, and ends the run with an error.
    pub fn run(
        &self,
        limits: &Limits,
        mut report: impl FnMut(Progress<'_>) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let runners =
            (0..limits.threads.max(1)).map(|_| Runner::new(&self.host, tokio::runtime::Handle::current()));
        let runners = runners.collect::<anyhow::Result<Vec<_>>>()?;
        let mut campaign = Campaign {
            plan: Plan::new(limits.seed, &self.manifest, &self.words, &self.seeds),
            real: &self.real,
            scout: &self.scout,
            // Their fuel is not known yet. Those that reach anything come in again with theirs.
            corpus: self
                .seeds
                .broad
                .iter()
                .map(|case| Parent { case: case.clone(), fuel: u64::MAX })
                .collect(),
            runs: 0,
            seen: Default::default(),
            findings: Vec::new(),
            known: Default::default(),
        };
        let (last, until) = (limits.runs.unwrap_or(u64::MAX), limits.time.map(|time| Instant::now() + time));
        while campaign.runs < last && until.is_none_or(|until| Instant::now() < until) && !campaign.is_full()
        {
            campaign.batch(&runners, last, until);
            let Campaign { runs, seen, corpus, findings, .. } = &campaign;
            report(Progress { runs: *runs, edges: seen.edges(), corpus: corpus.len(), findings })?;
        }
        Ok(())
    }
}

fn without_expectations(case: Case) -> Case {
    let Case { timeout, after, event, without, config, with, given, steps, .. } = case;
    let steps = steps.into_iter().map(without_expectations).collect();
    Case { timeout, after, event, without, config, with, given, steps, ..Case::default() }
}
