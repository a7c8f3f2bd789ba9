//! Objects to a stop while the test suite is red.
//!
//! The suite always runs in the background, and a stop polls it for as long as the call may take.
//! So one path serves a timeout of minutes and one of 2.5 s, and no run is lost to a deadline.

mod excerpt;

use std::time::Duration;

use hookcage_sdk::{
    Action, Decision, Error, ErrorKind, Event, Hook, Result,
    commands::{self, Output, Progress},
    state, time, workspace,
};
use serde::{Deserialize, Serialize};

const POLL: Duration = Duration::from_millis(100);

/// The most that a tool call's hook is given. With this much, a stop can wait for the suite.
const LONG_TIMEOUT_MS: u64 = 30_000;

const UNFINISHED: &str = "The tests are still running in the background, so there is no result for \
    the current files yet. Wait for them (for example with `sleep 20`), then finish again.";

/// What is known of the last run. It is kept by session, since a stop holds its store while it waits.
#[derive(Serialize, Deserialize)]
struct Run {
    /// The revision that it tests.
    from: String,
    /// Whether changes during a run are put down to the suite itself.
    writes: bool,
    /// Whether a stop has taken its result.
    settled: bool,
}

impl Run {
    fn start(&mut self, now: &str) -> Result<()> {
        commands::start("test", &[])?;
        (self.from, self.settled) = (now.to_owned(), false);
        Ok(())
    }
}

struct TestGate;

impl Hook for TestGate {
    fn post_tool_call(event: &Event) -> Result<Decision> {
        let started = match state::session().get("run") {
            Err(error) if error.kind() != ErrorKind::NotGranted => return Err(error),
            run => run.and_then(|run| start_early(event, run)),
        };
        // An error would withhold the tool's result.
        Ok(match started {
            Ok(()) => Decision::Allow,
            Err(error) => Decision::advise(format!("test-gate could not start the tests: {error}")),
        })
    }

    fn stop(event: &Event) -> Result<Option<String>> {
        let (mut run, progress, now) = look(state::session().get("run")?)?;
        let outdated = match &progress {
            Progress::NotStarted => true,
            Progress::Running => false,
            Progress::Finished { revision, .. } => *revision != now,
        };
        // Files changed during the run. If they do in the next one too, it is the suite that writes them.
        let doubtful = !outdated && run.from != now && !run.writes;
        run.writes |= doubtful;
        if outdated || doubtful {
            run.start(&now)?;
        }
        let objection = match wait(event)? {
            None => Some(UNFINISHED.to_owned()),
            Some((output, revision)) => {
                if !run.settled {
                    run = Run { writes: run.from != revision, from: revision, settled: true };
                }
                (!output.success()).then(|| failure(event, &output))
            }
        };
        state::session().set("run", &run)?;
        Ok(objection)
    }
}

/// The last run, how it is doing, and the workspace's revision. Another session's run is adopted.
fn look(known: Option<Run>) -> Result<(Run, Progress, String)> {
    let (progress, now) = (commands::poll("test")?, workspace::revision()?);
    Ok((known.unwrap_or_else(|| Run { from: now.clone(), writes: false, settled: false }), progress, now))
}

fn start_early(event: &Event, known: Option<Run>) -> Result<()> {
    let early = match event.config["start_early"].as_str() {
        Some("always") => true,
        Some("never") => false,
        _ => event.timeout_ms < LONG_TIMEOUT_MS,
    };
    if !early && commands::poll("test")? != Progress::Running {
        return Ok(());
    }
    let is_edit = |action: &Action| {
        matches!(action, Action::Write { .. } | Action::Edit { .. } | Action::Delete { .. })
    };
    let (edited, adopted) = (!event.failed && event.actions.iter().any(is_edit), known.is_none());
    let (mut run, progress, now) = look(known)?;
    let changed = run.from != now || adopted && edited;
    let outdated = match progress {
        Progress::NotStarted => true,
        Progress::Running => changed && (edited || !run.writes),
        Progress::Finished { revision, .. } => revision != now || changed && edited,
    };
    if outdated {
        run.start(&now)?;
    }
    state::session().set("run", &run)
}

/// The run's output and the revision at its end, if it ends while there is still time to answer.
fn wait(event: &Event) -> Result<Option<(Output, String)>> {
    let timeout = Duration::from_millis(event.timeout_ms);
    let patience = timeout - (timeout / 3).min(Duration::from_secs(2));
    loop {
        match commands::poll("test")? {
            Progress::Finished { output, revision } => return Ok(Some((output, revision))),
            Progress::NotStarted => return Err(Error::new("the test run was killed")),
            Progress::Running if time::elapsed() + POLL > patience => return Ok(None),
            Progress::Running => time::sleep(POLL),
        }
    }
}

fn failure(event: &Event, output: &Output) -> String {
    let what = match output.status {
        Some(status) => format!("The tests fail (exit status {status})."),
        None => "The test command did not run to its end.".to_owned(),
    };
    let room = event.config["max_output"].as_u64().map_or(4000, |bytes| bytes.min(15_000) as usize);
    let shown = excerpt::failing_part(&[&output.stdout, &output.stderr], room);
    format!("{what} Fix that, or say why not. They run again once a file changes.\n\n{shown}")
}

hookcage_sdk::export!(TestGate);
