//! Fuzzes a hook without needing its source. Cases are generated and edited, guided by the code and the states that
//! they reach.

mod campaign;
pub mod corpus;
pub mod coverage;
mod crash_place;
mod edge_cases;
mod edits;
pub mod finding;
mod growth;
mod mutation;
mod opening;
mod plan;
mod seeds;
mod shrink;
mod slots;
mod stage;
mod subjects;
pub mod targets;
mod triage;
mod trial;
pub mod words;

use std::{
    collections::HashSet,
    time::{Duration, Instant},
};

use serde_json::Value;

use super::cases::runner::Runner;
use crate::{pipeline::host::Host, types::manifest::Manifest};
use campaign::Campaign;
use corpus::Corpus;
use coverage::{code_map::Region, feedback::Seen};
use finding::Finding;
use plan::Plan;
use seeds::Seeds;
pub use subjects::Subjects;
use targets::hook::{Code, Target};
use triage::Triage;
use words::{ComponentStrings, Dictionary, source::Literals};

pub struct Limits {
    pub seed: u64,
    pub runs: Option<u64>,
    pub time: Option<Duration>,
}

pub struct Fuzzer {
    manifest: Manifest,
    pub subjects: Subjects,
    seeds: Seeds,
    words: Dictionary,
}

pub struct Progress<'a> {
    pub runs: u64,
    pub edges: usize,
    pub corpus: usize,
    pub findings: &'a [Finding],
}

impl Fuzzer {
    /// Prepares to fuzz a hook. Its own cases become seeds, and its source and settings give words.
    pub async fn new(host: &Host, target: Target) -> anyhow::Result<Self> {
        let Target { manifest, code, source, cases } = target;
        let (seeds, mut literals) = (Seeds::of(&manifest, cases), Literals::in_source(&source));
        let (subjects, compiled) = match code {
            Code::Process(process) => (Subjects::of_process(process), ComponentStrings::default()),
            Code::Wasm { file, entry } => {
                Subjects::of_wasm(host, *file, *entry, &seeds.all, &mut literals).await?
            }
        };
        subjects.unmodified.schema.iter().for_each(|schema| literals.add_defaults(schema));
        literals.add_setting(&subjects.unmodified.hook.config);
        for config in seeds.own.iter().filter_map(|case| case.config.clone()) {
            literals.add_setting(&Value::Object(config));
        }
        Ok(Self { manifest, subjects, seeds, words: Dictionary::new(literals, compiled) })
    }

    /// Fuzzes until a limit is reached, blocking the thread, and returns the parts of the hook that no run reached.
    /// `report` is called after each batch, and can stop the fuzzer by returning an error.
    pub fn run(
        &self,
        runners: &[Runner],
        limits: &Limits,
        corpus: Option<&Corpus>,
        mut report: impl FnMut(Progress<'_>) -> anyhow::Result<()>,
    ) -> anyhow::Result<Vec<Region>> {
        let Self { manifest, subjects, seeds, words } = self;
        let kept = corpus.map_or(&[][..], |corpus| &corpus.cases);
        let mut campaign = Campaign {
            plan: Plan::new(limits.seed, subjects.engine, manifest, words, seeds, kept),
            subjects,
            runs: 0,
            seen: Seen::new(&subjects.map, &words.own),
            triage: Triage::new(subjects),
            sent: HashSet::new(),
        };
        let (last, until) = (limits.runs.unwrap_or(u64::MAX), limits.time.map(|time| Instant::now() + time));
        while campaign.runs < last
            && until.is_none_or(|until| Instant::now() < until)
            && !campaign.triage.is_full()
        {
            let before = campaign.plan.corpus.len();
            campaign.batch(runners, last, until);
            let Campaign { runs, seen, plan, triage, .. } = &campaign;
            if let Some(corpus) = corpus {
                plan.corpus[before..].iter().try_for_each(|entry| corpus.add(&entry.case))?;
            }
            let (edges, corpus) = (seen.reached.len(), plan.corpus.len());
            report(Progress { runs: *runs, edges, corpus, findings: &triage.findings })?;
        }
        Ok(self.unreached(&campaign))
    }

    fn unreached(&self, Campaign { seen, triage, .. }: &Campaign<'_>) -> Vec<Region> {
        let crashes = Vec::from_iter(triage.findings.iter().map(|finding| finding.detail.as_str()));
        let mut unreached = self.subjects.map.unreached(&seen.reached, &crashes);
        if !self.subjects.map.has_lines() {
            let decided = self.manifest.events.iter().filter(|kind| kind.is_enforced() || kind.is_stop());
            let silent = decided.filter(|kind| !seen.opinions.contains(kind));
            unreached.extend(silent.map(|event| Region::Opinion { event: *event }));
        }
        unreached
    }
}
