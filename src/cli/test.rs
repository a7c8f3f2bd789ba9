//! Implements `hookcage test`, which runs a hook's cases and prints the results and the coverage.

use std::path::{Path, PathBuf};

use anyhow::{anyhow, ensure};
use indexmap::IndexSet;
use serde::Serialize;
use serde_json::json;

use super::{build, console, install_flags::CheckFlags, progress::Step, status::Status, watch};
use crate::{
    author::{
        build::{MANIFEST_NAME, inputs::CASES_FOLDER},
        cases::{
            case::Case,
            coverage::{Branch, Coverage},
            embedded,
            expectation::differences,
            fuel_advice::{FuelAdvice, HEADROOM},
            runner::{Runner, StepResult},
            suite::{self, SubjectLoader},
        },
        watched::Subject,
    },
    config::source::Source,
    install::candidate,
    pipeline::host::{Host, Options},
    types::{
        fuel,
        text::{self, ShowPath},
    },
    wasm::file::HookFile,
};

/// Run a hook's cases, with stand-ins for its grants
#[derive(clap::Args)]
#[command(after_help = "Example:\n  hookcage test my-hook --coverage\n  hookcage test my-hook --watch\n  \
    hookcage test oci://ghcr.io/team/hook:1.0\n  \
    hookcage test policy --config policy/hookcage.toml")]
pub struct Args {
    /// A hook's or a plugin's folder, a folder of cases, or one case; or a .wasm file, an https:// address or an
    /// oci:// reference, whose embedded cases are run
    #[arg(value_name = "DIR", default_value = ".")]
    path: PathBuf,
    /// Test this .wasm file, address, plugin folder or builtin:NAME instead of the folder's own hook
    #[arg(long, value_name = "FILE", conflicts_with = "config")]
    hook: Option<String>,
    /// Test the hooks of this config, including scripts and MCP hooks
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// List each decision point with the branches that the cases reached
    #[arg(long)]
    coverage: bool,
    #[command(flatten)]
    checks: CheckFlags,
    #[command(flatten)]
    jail: build::JailFlag,
    /// Run again after each change to the hook or its cases, until Ctrl-C
    #[arg(long)]
    watch: bool,
    #[arg(long = watch::RUN_FLAG, hide = true)]
    is_watched_run: bool,
    /// Print one JSON object, and with --watch one for each run
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct FuelUse {
    fuel_limit: u64,
    fuel_share: f64,
}

#[derive(Serialize)]
struct CaseReport {
    case: PathBuf,
    hook: String,
    passed: bool,
    fuel: u64,
    /// The call that came nearest to its limit. A case with steps has several calls.
    #[serde(flatten)]
    nearest: Option<FuelUse>,
    differences: Vec<String>,
}

/// The cases, the source of the hook that they all test, and that hook's file if it is open already.
type Loaded = (Vec<(PathBuf, Case)>, Option<Source>, Option<HookFile>);

impl Args {
    pub async fn run(self) -> anyhow::Result<Status> {
        if self.watch && !self.is_watched_run {
            return self.run_after_each_change().await;
        }
        let owes_an_object = self.is_watched_run && self.json;
        let result = self.run_once().await;
        if owes_an_object && let Err(error) = &result {
            watch::say_error(&format!("{error:#}"))?;
        }
        result
    }

    async fn run_after_each_change(&self) -> anyhow::Result<Status> {
        ensure!(
            self.path.exists(),
            "{}: no such file or folder; --watch needs a hook or cases on this machine",
            self.path.shown()
        );
        let hook = self.hook.as_deref().map(candidate::source_of);
        watch::run(&Subject { path: &self.path, hook, config: self.config.as_deref() }, self.json).await
    }

    async fn run_once(self) -> anyhow::Result<Status> {
        let target = candidate::source_of(&self.path.to_string_lossy());
        let is_hook = match &target {
            Source::File(_) => suite::is_hook_file(&self.path),
            other => !other.is_plugin(),
        };
        let (cases, fixed, file) =
            if is_hook { self.embedded(target).await? } else { self.on_disk().await? };
        let options = Options { config: self.config.clone(), one_shot: true, ..Options::default() };
        let host = match &fixed {
            Some(source) => candidate::host_for(source, options)?,
            None => Host::new(options)?,
        };
        let all = cases.iter().map(|(_, case)| case).collect();
        let mut loader = SubjectLoader {
            host: &host,
            cases: all,
            fixed: fixed.clone(),
            dir: &self.path,
            files: Default::default(),
            configured: None,
            notices: Vec::new(),
        };
        if let Some((source, file)) = fixed.zip(file) {
            loader.fix(source, file).await?;
        }
        let mut subjects = Vec::new();
        for (path, case) in &cases {
            subjects.push(loader.subject(path, case).await?);
        }
        let scripts = subjects.iter().filter_map(|subject| subject.script.as_ref());
        let notes: IndexSet<_> =
            loader.notices.iter().cloned().chain(scripts.flat_map(|script| script.untested())).collect();
        notes.into_iter().for_each(console::note);
        let mut coverage = Coverage::default();
        for subject in loader.subjects() {
            coverage.add_hook(&subject.hook);
        }
        let runner = Runner::new(&host, tokio::runtime::Handle::current())?;
        let play_all = move || {
            let (mut reports, mut advice) = (Vec::new(), FuelAdvice::default());
            for ((path, case), subject) in cases.iter().zip(subjects) {
                let played = runner.play(&subject, case).map_err(|why| anyhow!("{}: {why}", path.shown()))?;
                let report = CaseReport::of(path, &subject.hook.name, case, &played);
                advice.add(&subject.hook, &played, report.passed);
                if report.passed {
                    for step in &played {
                        coverage.reach(&subject.hook, step);
                    }
                }
                if !self.json {
                    report.show();
                }
                reports.push(report);
            }
            self.show_totals(&reports, &coverage, &advice)
        };
        tokio::task::spawn_blocking(play_all).await?
    }

    /// Opens a hook's file, and takes the cases that it carries.
    async fn embedded(&self, source: Source) -> anyhow::Result<Loaded> {
        ensure!(
            self.hook.is_none() && self.config.is_none(),
            "embedded cases test only the file that holds them; leave out --hook and --config, or give a folder of cases"
        );
        let file = candidate::open(&source, &self.checks.checks()?, Step::download).await?;
        let cases = embedded::load(&file)?;
        ensure!(
            !cases.is_empty(),
            "{source} has no embedded cases, and that is not a pass. `hookcage build` embeds those in a hook's \
             cases/ folder, and `hookcage test DIR --hook FILE` runs your own"
        );
        Ok((cases, Some(source), Some(file)))
    }

    /// Loads the cases at the path, and finds the hook that they all test, if there is one.
    async fn on_disk(&self) -> anyhow::Result<Loaded> {
        let cases = suite::load(&self.path)?;
        ensure!(
            !cases.is_empty(),
            "{} holds no case, and that is not a pass; add a .toml file with `event` and `expect`",
            self.path.join(CASES_FOLDER).shown()
        );
        let named = self.hook.as_deref().map(candidate::source_of);
        if let Some(source) =
            named.as_ref().filter(|source| !matches!(source, Source::File(dir) if suite::is_plugin(dir)))
        {
            let file = candidate::open(source, &self.checks.checks()?, Step::download).await?;
            return Ok((cases, named, Some(file)));
        }
        self.checks.refuse()?;
        let fixed = match (named, suite::hook_folder(&self.path).filter(|_| self.config.is_none())) {
            (Some(plugin), _) => Some(plugin),
            (None, Some(folder)) if !folder.join(MANIFEST_NAME).exists() => Some(Source::File(folder)),
            (None, Some(folder)) => Some(Source::File(build::if_stale(&folder, self.jail).await?)),
            (None, None) => None,
        };
        Ok((cases, fixed, None))
    }

    fn show_totals(
        &self,
        reports: &[CaseReport],
        coverage: &Coverage,
        advice: &FuelAdvice,
    ) -> anyhow::Result<Status> {
        let passed = reports.iter().filter(|report| report.passed).count();
        let failed = reports.len() - passed;
        if self.json {
            let coverage = self.coverage.then_some(coverage);
            console::say_json(&json!({
                "passed": passed,
                "failed": failed,
                "cases": reports,
                "coverage": coverage,
                "suggested_fuel": advice.by_hook(),
            }))?;
        } else {
            if self.coverage {
                show_coverage(coverage);
            }
            show_advice(advice);
            console::say(format!("\n{passed} passed, {failed} failed"));
        }
        Ok(Status::passing(failed == 0))
    }
}

impl CaseReport {
    fn of(path: &Path, hook: &str, case: &Case, played: &[StepResult]) -> Self {
        let steps = (1..).zip(case.steps().iter().zip(played));
        let differences: Vec<String> = steps
            .flat_map(|(number, (step, played))| {
                let place = if case.steps.is_empty() { String::new() } else { format!("step {number}: ") };
                differences(step, played).into_iter().map(move |difference| format!("{place}{difference}"))
            })
            .collect();
        let fuel = played.iter().map(StepResult::fuel).sum();
        let uses = played.iter().filter_map(|step| {
            let fuel_limit = step.result.as_ref()?.call.fuel_limit?;
            Some(FuelUse { fuel_limit, fuel_share: fuel::share(step.fuel(), fuel_limit) })
        });
        Self {
            case: path.to_owned(),
            hook: hook.to_owned(),
            passed: differences.is_empty(),
            fuel,
            nearest: uses.max_by(|one, other| one.fuel_share.total_cmp(&other.fuel_share)),
            differences,
        }
    }

    fn show(&self) {
        let fuel = match &self.nearest {
            Some(call) => format!(
                "  ({} fuel, {} of the limit)",
                text::grouped(self.fuel),
                fuel::percent(call.fuel_share)
            ),
            None => String::new(),
        };
        let path = self.case.strip_prefix(".").unwrap_or(&self.case).shown();
        console::say(format!("{}  {path}{fuel}", if self.passed { "ok  " } else { "FAIL" }));
        for line in self.differences.iter().flat_map(|difference| difference.lines()) {
            console::say(format!("      {line}"));
        }
    }
}

fn show_advice(advice: &FuelAdvice) {
    for (hook, suggestion) in advice.by_hook() {
        console::say(format!(
            "\nSuggested limit for {hook}: `fuel = {}`, which leaves room for {HEADROOM} times its costliest call ({} fuel).",
            text::grouped(suggestion.fuel).replace(',', "_"),
            text::grouped(suggestion.most_used),
        ));
    }
}

fn show_coverage(coverage: &Coverage) {
    let width = coverage.0.keys().map(String::len).max().unwrap_or(0) + 2;
    console::say("");
    for (name, point) in &coverage.0 {
        let mark = |branch: &Branch| {
            format!("[{}] {branch:<10}", if point.reached.contains(branch) { 'x' } else { ' ' })
        };
        let others = point.reached.iter().filter(|branch| !point.counted.contains(branch));
        let others: String = others.map(|branch| format!(" ({branch}, not counted)")).collect();
        console::say(
            format!("{name:width$}{}{others}", point.counted.iter().map(mark).collect::<String>()).trim_end(),
        );
    }
    let (reached, counted) = coverage.score();
    console::say(format!("{reached} of {counted} counted branches reached"));
}
