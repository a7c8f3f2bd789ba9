//! Shows the progress of `hookcage fuzz`, and saves and prints what it finds.

use std::{
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use anyhow::Context;
use indicatif::ProgressBar;
use serde::Serialize;
use serde_json::json;

use super::{bypasses::Bypasses, choice::Destination};
use crate::{
    author::{
        bypass::Outcome,
        fuzz::{Progress, coverage::code_map::Region, finding::Finding},
    },
    cli::{console, status::Status},
    store::file,
    types::{
        event::EventKind,
        text::{self, ShowPath, grouped},
    },
};

#[derive(Serialize)]
struct SavedFinding {
    failure: &'static str,
    event: EventKind,
    case: PathBuf,
    detail: String,
}

pub struct Reporter {
    pub destination: Destination,
    json: bool,
    bar: ProgressBar,
    started: Instant,
    last_shown: Instant,
    saved: Vec<SavedFinding>,
    bypasses: Bypasses,
    pub runs: u64,
    edges: usize,
    pub unreached: Vec<Region>,
}

impl Reporter {
    pub fn new(destination: Destination, json: bool) -> Self {
        let (bar, now) = (ProgressBar::new_spinner(), Instant::now());
        Self {
            destination,
            json,
            bar,
            started: now,
            last_shown: now,
            saved: Vec::new(),
            bypasses: Bypasses::default(),
            runs: 0,
            edges: 0,
            unreached: Vec::new(),
        }
    }

    /// Leaves the time for compiling and starting the hook out of the rate of runs.
    pub fn start_clock(&mut self) {
        (self.started, self.last_shown) = (Instant::now(), Instant::now());
    }

    pub fn update(&mut self, progress: &Progress<'_>) -> anyhow::Result<()> {
        (self.runs, self.edges) = (progress.runs, progress.edges);
        for finding in &progress.findings[self.saved.len()..] {
            self.save(finding)?;
        }
        // Without a terminal, each update prints a new line, so updates are less frequent.
        let interval = Duration::from_millis(if self.bar.is_hidden() { 5000 } else { 100 });
        if self.last_shown.elapsed() > interval {
            self.last_shown = Instant::now();
            let line = format!("{}, {} in the corpus", self.summary(), progress.corpus);
            if self.bar.is_hidden() { console::note(line) } else { self.bar.set_message(line) }
        }
        Ok(())
    }

    fn summary(&self) -> String {
        let seconds = self.started.elapsed().as_secs_f64();
        let edges = if self.edges == 0 {
            String::new()
        } else {
            format!(", {} branches", grouped(self.edges as u64))
        };
        let (runs, rate) = (grouped(self.runs), grouped((self.runs as f64 / seconds) as u64));
        format!(
            "{} in {runs} runs ({seconds:.0} s, {rate} a second){edges}",
            text::count(self.saved.len(), "finding")
        )
    }

    /// Saves a downloaded hook in `dir`, for the cases there to name. A tag can move, and a case must never cause a
    /// download.
    fn keep_download(&mut self, dir: &Path) -> anyhow::Result<()> {
        let Some(file) = &self.destination.downloaded else { return Ok(()) };
        let name = format!("{}-{:.12}.wasm", file.manifest.name, file.digest.hex());
        std::fs::create_dir_all(dir).with_context(|| format!("cannot make {}", dir.shown()))?;
        file::write_shared(&dir.join(&name), &file.bytes()?)?;
        self.destination.label.source = Some(name);
        Ok(())
    }

    pub fn save(&mut self, finding: &Finding) -> anyhow::Result<()> {
        let out = self.destination.findings.clone();
        if self.saved.is_empty() {
            self.keep_download(&out)?;
        }
        let case = finding.save(&out, &self.destination.label)?;
        if !self.json {
            self.bar.suspend(|| {
                console::say(format!(
                    "\n{} on {}, saved as {}",
                    finding.failure,
                    finding.event,
                    case.shown()
                ));
                for line in finding.detail.lines().take(12) {
                    console::say(format!("  | {}", text::clip(line, 400)));
                }
            });
        }
        self.saved.push(SavedFinding {
            failure: finding.failure,
            event: finding.event,
            case,
            detail: finding.detail.clone(),
        });
        Ok(())
    }

    fn show_unreached(&self) {
        const SHOWN: usize = 12;
        if self.json || self.unreached.is_empty() {
            return;
        }
        console::say("\nNever reached, so not tested. A case that gets there would lead the fuzzer in:");
        self.unreached.iter().take(SHOWN).for_each(|region| console::say(format!("  {region}")));
        if self.unreached.len() > SHOWN {
            console::say(format!("  and {} more, which --json lists", self.unreached.len() - SHOWN));
        }
        // The other parts of the report begin with a blank line of their own.
        if self.saved.is_empty() && self.bypasses.saved.is_empty() {
            console::say("");
        }
    }

    pub fn save_bypasses(&mut self, outcome: Outcome) -> anyhow::Result<()> {
        let out = self.destination.bypasses.clone();
        if !outcome.bypasses.is_empty() {
            self.keep_download(&out)?;
        }
        self.bypasses = Bypasses::save(outcome, &out, &self.destination.label)?;
        Ok(())
    }

    pub fn finish(self, seed: u64, cases: usize, fails_on_bypass: bool) -> anyhow::Result<Status> {
        self.bar.finish_and_clear();
        self.show_unreached();
        if self.json {
            console::say_json(&json!({
                "runs": self.runs,
                "findings": self.saved,
                "bypasses": self.bypasses.saved,
                "spellings": self.bypasses.tried,
                "seed": seed,
                "edges": self.edges,
                "cases": cases,
                "unreached": self.unreached,
            }))?;
        } else {
            self.bypasses.show(&self.destination.test_command(&self.destination.bypasses));
            if self.saved.is_empty() {
                console::say(self.summary());
            } else {
                let test = self.destination.test_command(&self.destination.findings);
                console::say(format!("\n{}\n`{test}` fails until each is mended.", self.summary()));
            }
        }
        Ok(Status::passing(self.saved.is_empty() && (self.bypasses.saved.is_empty() || !fails_on_bypass)))
    }
}
