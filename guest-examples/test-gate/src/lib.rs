//! Objects to a stop while the test suite is red, unless the job has changed nothing.
//!
//! The suite always runs in the background, and a stop polls it for as long as the call may take.
//! So one path serves a timeout of minutes and one of 2.5 s, and no run is lost to a deadline.

mod calls;
mod excerpt;

use std::{cell::LazyCell, time::Duration};

use hookcage_sdk::{
    Decision, Error, ErrorKind, Event, Hook, Result,
    commands::{self, Output, Progress},
    state, time, workspace,
};

const POLL: Duration = Duration::from_millis(100);

/// The most that a tool call's hook is given. With this much, a stop can wait for the suite.
const LONG_TIMEOUT_MS: u64 = 30_000;

/// The key that says whether no call of this session may have written since the last run began. It is kept by
/// session, since a stop holds its store while it waits.
const IS_CURRENT: &str = "is_current";

/// The key that says whether this session has left a run behind, which saves most prompts a poll.
const MAY_BE_RUNNING: &str = "may_be_running";

const UNFINISHED: &str = "The tests are still running in the background, so there is no result for \
    the current files yet. Wait for them (for example with `sleep 20`), then finish again.";

struct TestGate;

impl Hook for TestGate {
    fn job_start(event: &Event) -> Result<Decision> {
        job_record::begin(event, || {
            // The calls during a run are not recorded, so nothing could show that there were none.
            let is_running = state::session().get(MAY_BE_RUNNING)? == Some(true)
                && commands::poll("test")? == Progress::Running;
            (!is_running).then(workspace::revision).transpose()
        });
        Ok(Decision::Allow)
    }

    fn post_tool_call(event: &Event) -> Result<Decision> {
        let early = match event.config["start_early"].as_str() {
            Some("always") => true,
            Some("never") => false,
            _ => event.timeout_ms < LONG_TIMEOUT_MS,
        };
        if !calls::may_write(event) {
            return Ok(Decision::Allow);
        }
        // A stop may be waiting for a run, and holds the store meanwhile. It must not hold this call up.
        if commands::poll("test")? == Progress::Running {
            commands::start("test", &[])?;
            return Ok(Decision::Allow);
        }
        job_record::note_write();
        // Without a store, only a new run can void the last result.
        if !remember(MAY_BE_RUNNING, early)? || !remember(IS_CURRENT, early)? || early {
            commands::start("test", &[])?;
        }
        Ok(Decision::Allow)
    }

    fn stop(event: &Event) -> Result<Option<String>> {
        // A walk of the workspace is most of a stop's time, so there is at most one.
        let revision = LazyCell::new(workspace::revision);
        let revision = || (*revision).clone();
        job_record::judge(event, revision, |is_untouched| match is_untouched {
            true => Ok(None),
            false => objection(event, revision),
        })
    }
}

/// Sets a key of the session, and returns whether the hook has a store.
fn remember(key: &str, value: bool) -> Result<bool> {
    match state::session().set(key, &value) {
        Err(error) if error.kind() == ErrorKind::NotGranted => Ok(false),
        saved => saved.map(|()| true),
    }
}

fn objection(event: &Event, revision: impl Fn() -> Result<String>) -> Result<Option<String>> {
    let is_current = match state::session().get(IS_CURRENT) {
        // Each call that may write has then started a run.
        Err(error) if error.kind() == ErrorKind::NotGranted => Some(true),
        stored => stored?,
    };
    let mut ended = match commands::poll("test")? {
        // Since another session's failure, somebody may have mended something outside the workspace.
        Progress::Finished { output, revision: tested }
            if is_current.unwrap_or(output.success()) && !tested.is_empty() && tested == revision()? =>
        {
            Some((output, tested))
        }
        Progress::Running => wait(event)?,
        _ => commands::start("test", &[]).and_then(|()| wait(event))?,
    };
    // The host gives no revision if somebody else may have changed a file during the run.
    if ended.as_ref().is_some_and(|(_, revision)| revision.is_empty()) {
        commands::start("test", &[])?;
        ended = wait(event)?;
    }
    remember(IS_CURRENT, true)?;
    remember(MAY_BE_RUNNING, ended.is_none())?;
    Ok(match ended {
        None => Some(UNFINISHED.to_owned()),
        Some((output, _)) => (!output.success()).then(|| failure(event, &output)),
    })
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
