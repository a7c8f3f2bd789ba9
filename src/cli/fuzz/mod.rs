//! Implements `hookcage fuzz`, which runs the fuzzer on a hook.

mod bypasses;
mod choice;
mod report;

use std::{
    path::PathBuf,
    time::{Duration, Instant},
};

use tokio::runtime::Handle;

use super::{build, console, install_flags::CheckFlags, status::Status};
use crate::{
    author::{
        bypass,
        cases::runner::Runner,
        fuzz::{
            Fuzzer, Limits,
            corpus::Corpus,
            targets::{
                hook::Code,
                process::{self, Prepared},
            },
        },
    },
    types::text,
};
use choice::{Choice, Flags, Hook};
use report::Reporter;

const DEFAULT_SECONDS: f64 = 10.0;

/// In a run with a time limit, spellings are tried for as long again, or for this long if that is more.
const LEAST_SPELLING_TIME: Duration = Duration::from_secs(30);

/// Look for events on which a hook crashes, hangs or breaks the contract, and for ways round a guard. The hook's source is not needed
#[derive(clap::Args)]
#[command(after_help = "Each finding is shrunk and saved as a case that `hookcage test` runs.\n\n\
    Example:\n  hookcage fuzz my-hook/my-hook.wasm --seconds 60\n  hookcage fuzz no-pip --config policy/hookcage.toml")]
pub struct Args {
    /// A .wasm file, builtin:NAME, an https:// address, an oci:// reference, a hook's or a plugin's folder, or the name
    /// of a hook in the configs. Scripts and MCP hooks always run in the jail
    hook: String,
    /// Look for the name in this config
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Start from these cases [default: those in the hook's file, or in cases/ beside its source or its config]
    #[arg(long, value_name = "DIR")]
    cases: Option<PathBuf>,
    /// Keep the cases that reach something new in this folder, and start from those that are there
    #[arg(long, value_name = "DIR")]
    corpus: Option<PathBuf>,
    /// Stop after this many runs. With --seed, the outcome repeats exactly
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    runs: Option<u64>,
    /// Stop after this long [default: 10, unless --runs is given]
    #[arg(long, value_name = "S", value_parser = parse_seconds)]
    seconds: Option<Duration>,
    /// The seed of the random number generator [default: a random one]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Where findings are saved [default: the hook's cases/, or else ./fuzz-findings]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Exit with 1 if the hook lets another spelling of a call through that it denies in its cases
    #[arg(long)]
    fail_on_bypass: bool,
    /// The number of threads [default: one for each core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=256))]
    jobs: Option<u16>,
    #[command(flatten)]
    checks: CheckFlags,
    #[command(flatten)]
    jail: build::JailFlag,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

fn parse_seconds(text: &str) -> Result<Duration, String> {
    let seconds = text.parse().ok().filter(|seconds| (0.001..=1e7).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or_else(|| "give a number of seconds, like 60".to_owned())
}

impl Args {
    pub async fn run(self) -> anyhow::Result<Status> {
        let (config, cases, out) = (self.config.as_deref(), self.cases.as_deref(), self.out.as_deref());
        let flags = Flags { config, cases, out, checks: &self.checks, jail: self.jail };
        let choice = Choice::of(&self.hook, &flags).await?;
        tokio::task::spawn_blocking(move || self.fuzz(choice)).await?
    }

    fn fuzz(&self, Choice { host, hook, cases, destination }: Choice) -> anyhow::Result<Status> {
        let corpus = self.corpus.as_deref().map(Corpus::open).transpose()?;
        let limits = Limits {
            seed: self.seed.unwrap_or_else(|| fastrand::u32(..).into()),
            runs: self.runs,
            time: self.seconds.or(self.runs.is_none().then(|| Duration::from_secs_f64(DEFAULT_SECONDS))),
        };
        let threads = self
            .jobs
            .map_or_else(|| std::thread::available_parallelism().map_or(1, usize::from), usize::from);
        console::note(format!(
            "Fuzzing {} with seed {}, on {}. {}",
            hook.name(),
            limits.seed,
            text::count(threads, "thread"),
            match cases.len() {
                0 => "It has no cases to start from, so all events are generated.".to_owned(),
                count => format!("It starts from its {}.", text::count(count, "case")),
            }
        ));
        if let Some(corpus) = corpus.as_ref().filter(|corpus| !corpus.cases.is_empty()) {
            console::note(format!(
                "The corpus has {} from earlier runs.",
                text::count(corpus.cases.len(), "case")
            ));
        }
        let runners = (0..threads).map(|_| Runner::new(&host, Handle::current()));
        let runners = runners.collect::<anyhow::Result<Vec<_>>>()?;
        let (runner, mut report) = (&runners[0], Reporter::new(destination, self.json));
        let target = match hook {
            Hook::Wasm(target) => *target,
            Hook::Process(subject) => match process::prepare(runner, *subject, &cases)? {
                Prepared::Ready { target, notes } => {
                    notes.into_iter().for_each(console::note);
                    *target
                }
                Prepared::AlwaysFails { finding, runs, subject } => {
                    console::note(format!(
                        "Hook {} fails on every ordinary event, so nothing else was tried. Its workspace is empty; if \
                         it needs files there, give them in a case's `given.files`.",
                        subject.hook.name
                    ));
                    (report.runs, report.destination.label.process) = (runs, Some(subject));
                    report.save(&finding)?;
                    return report.finish(limits.seed, cases.len(), self.fail_on_bypass);
                }
            },
        };
        if let Code::Process(process) = &target.code {
            report.destination.label.process = Some(process.confirming.clone());
        }
        let fuzzer = runner.wait_for(Fuzzer::new(&host, target))?;
        if let Some(why) = &fuzzer.subjects.uncounted {
            console::note(format!(
                "Its branches are not counted, since {why}; fuel and answers guide the search."
            ));
        }
        let until = limits.time.map(|time| Instant::now() + time.max(LEAST_SPELLING_TIME));
        report.save_bypasses(bypass::search(&runners, &fuzzer.subjects.unmodified, &cases, until))?;
        report.start_clock();
        report.unreached =
            fuzzer.run(&runners, &limits, corpus.as_ref(), |progress| report.update(&progress))?;
        report.finish(limits.seed, cases.len(), self.fail_on_bypass)
    }
}
