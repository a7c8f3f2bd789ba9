//! Objects to a stop while the test suite is red.
//!
//! The suite always runs in the background, and a stop polls it for as long as the call may take.
//! So one path serves a timeout of minutes and one of 2.5 s, and no run is lost to a deadline.

mod excerpt;

use std::time::Duration;

use hookcage_sdk::{
    Action, Decision, Error, Event, Hook, Result,
    commands::{self, Output, Progress},
    state, time, workspace,
};
use serde::{Deserialize, Serialize};

const POLL: Duration = Duration::from_millis(100);

/// The most that a tool call's hook is given. With this much, a stop can wait for the suite.
const LONG_TIMEOUT_MS: u64 = 30_000;

/// The longest that a command's result should wait for this hook, which only saves time by running then.
const BRIEF: Duration = Duration::from_secs(3);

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
        start_early(event).map(|()| Decision::Allow)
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

fn start_early(event: &Event) -> Result<()> {
    let early = match event.config["start_early"].as_str() {
        Some("always") => true,
        Some("never") => false,
        _ => event.timeout_ms < LONG_TIMEOUT_MS,
    };
    let is_edit = |action: &Action| {
        matches!(action, Action::Write { .. } | Action::Edit { .. } | Action::Delete { .. })
    };
    let edited = !event.failed && event.actions.iter().any(is_edit);
    let is_running = commands::poll("test")? == Progress::Running;
    // A stop that waits for the suite holds the store, so these paths do without it. The next stop sees
    // what has changed.
    if !early {
        return if is_running && edited { commands::start("test", &[]) } else { Ok(()) };
    }
    if is_running && !edited && Duration::from_millis(event.timeout_ms) > BRIEF {
        return Ok(());
    }
    if !edited && state::session().get("slow")? == Some(true) {
        return Ok(());
    }
    let (known, began) = (state::session().get::<Run>("run")?, time::elapsed());
    let adopted = known.is_none();
    let (mut run, progress, now) = look(known)?;
    // In a very large workspace, looking at every file after each command costs more than it saves.
    state::session().set("slow", &(time::elapsed() - began > BRIEF / 3))?;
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
