//! Fuzzes a hook component without needing its source. Cases are generated and mutated, guided by branch
//! coverage.

mod campaign;
mod crash_place;
mod edge_cases;
mod feedback;
pub mod finding;
mod growth;
pub mod instrument;
mod mutation;
mod plan;
mod seeds;
mod shrink;
mod slots;
pub mod target;
mod target_events;
pub mod target_process;
mod target_tools;
pub mod words;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use super::{
    cases::{
        case::Case,
        runner::{HookUnderTest, Runner},
    },
    sections,
};
use crate::{
    config::{entry::HookEntry, source::Source},
    pipeline::host::Host,
    types::{fuel::FuelRule, manifest::Manifest},
    wasm::file::HookFile,
};
use campaign::Campaign;
use finding::Finding;
use mutation::CorpusEntry;
use plan::Plan;
use seeds::Seeds;
use target::{Code, Target};
use target_events::RealEvents;
use words::Dictionary;

/// An exploratory run gets this fraction of a real call's fuel. One that exhausts it is repeated with the full amount.
const EXPLORATION_DIVISOR: u64 = 10;

pub struct Limits {
    pub seed: u64,
    pub runs: Option<u64>,
    pub time: Option<Duration>,
    pub threads: usize,
}

pub struct Fuzzer {
    host: Host,
    manifest: Manifest,
    pub unmodified: Arc<HookUnderTest>,
    instrumented: Arc<HookUnderTest>,
    /// For a script or an MCP hook, the rule for which events count.
    real: Option<Arc<RealEvents>>,
    seeds: Seeds,
    words: Dictionary,
    /// The reason why the component could not be instrumented with branch counters, if it could not.
    pub instrument_error: Option<String>,
}

pub struct Progress<'a> {
    pub runs: u64,
    pub edges: usize,
    pub corpus: usize,
    pub findings: &'a [Finding],
}

impl Fuzzer {
    /// Prepares to fuzz a hook. Its own cases become extra seeds, and the string literals in its source
    /// are added to the dictionary.
    pub async fn new(host: Host, target: Target) -> anyhow::Result<Self> {
        let Target { manifest, code, source, cases } = target;
        let mut seeds = Seeds::of(&manifest);
        seeds.all.extend(cases.into_iter().map(without_expectations));
        let (file, entry) = match code {
            Code::Wasm { file, entry } => (*file, *entry),
            Code::Process(process) => {
                return Ok(Self {
                    words: Dictionary::of(&[], &source),
                    host,
                    manifest,
                    unmodified: process.confirming,
                    instrumented: process.exploring,
                    real: Some(process.real),
                    seeds,
                    instrument_error: None,
                });
            }
        };
        let bytes = file.bytes()?.into_owned();
        // The cases must not count towards the size up to which a hook is instrumented.
        let bytes = sections::without(&bytes, &[sections::CASES]).unwrap_or(bytes);
        let all: Vec<&Case> = seeds.all.iter().collect();
        let unmodified = HookUnderTest::wasm(&host, file.clone(), &all, entry.clone()).await?;
        let fuel = (FuelRule::new(entry.fuel, manifest.fuel, None).base / EXPLORATION_DIVISOR).max(1);
        let low_fuel = || HookEntry { fuel: Some(fuel), ..entry.clone() };
        let counted = async {
            let file = HookFile::from_bytes(
                &Source::File(manifest.name.to_string().into()),
                instrument::instrument(&bytes)?,
            )?;
            HookUnderTest::wasm(&host, file, &all, low_fuel()).await
        };
        let (instrumented, instrument_error) = match counted.await {
            Ok(instrumented) => (instrumented, None),
            Err(why) => (HookUnderTest::wasm(&host, file, &all, low_fuel()).await?, Some(format!("{why:#}"))),
        };
        Ok(Self {
            words: Dictionary::of(&bytes, &source),
            host,
            manifest,
            unmodified: Arc::new(unmodified),
            instrumented: Arc::new(instrumented),
            real: None,
            seeds,
            instrument_error,
        })
    }

    /// Fuzzes until a limit is reached, blocking the thread. `report` is called after each batch, and can
    /// stop the fuzzer by returning an error.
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
            unmodified: &self.unmodified,
            instrumented: &self.instrumented,
            real: self.real.as_deref(),
            // The seeds' fuel use is not known yet. A seed that reaches new coverage is added again with its
            // measured fuel.
            corpus: self
                .seeds
                .broad
                .iter()
                .map(|case| CorpusEntry { case: case.clone(), fuel: u64::MAX })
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
