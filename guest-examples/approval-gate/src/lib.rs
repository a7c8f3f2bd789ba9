//! Asks a person to sign the work off, in two ways.
//!
//! At a stop it posts a request and waits for approval, which the stop budget can overrule.
//! At the end of a job it escalates, which holds, but only under hookcage's own agent.

use std::time::Duration;

use hookcage_sdk::{Decision, Error, ErrorKind, Event, Hook, Result, commands, log, state, time, workspace};
use serde::{Deserialize, Serialize};

const ADVISORY: &str = "This is a reminder from a stop hook, not a hold: once the stop budget is spent it \
    lets the turn end. Change nothing more, and do not say that the work is approved.";

/// The session's latest request.
#[derive(Serialize, Deserialize)]
struct Request {
    job: String,
    /// The revision that it asks about.
    #[serde(default)]
    revision: String,
    /// That revision, once it has been signed off.
    approved: Option<String>,
    /// Whether `check` has said yes since before this was posted, and so speaks of earlier work.
    stale: bool,
}

impl Request {
    /// A sign-off ends with its job, or when a file changes.
    fn covers(&self, event: &Event) -> Result<bool> {
        Ok(self.job == event.job && self.approved.is_some() && self.approved == Some(workspace::revision()?))
    }
}

struct ApprovalGate;

impl Hook for ApprovalGate {
    fn stop(event: &Event) -> Result<Option<String>> {
        if job_record::is_unfinished(event) {
            return Ok(None);
        }
        // `poll` runs nothing, and tells whether a command is granted.
        match [commands::poll("request"), commands::poll("check")] {
            [Err(error), Err(_)] if error.kind() == ErrorKind::NotGranted && can_hold(event) => {
                return Ok(None);
            }
            [Err(error), _] | [_, Err(error)] => return Err(error),
            _ => {}
        }
        let mut request = match state::session().get::<Request>("request")? {
            Some(request) if request.covers(event)? => return Ok(None),
            Some(request) if request.job == event.job && request.revision == workspace::revision()? => {
                request
            }
            earlier => {
                let stale = earlier.is_some() && run("check").is_ok();
                if let Err(error) = run("request") {
                    return Ok(Some(format!(
                        "The request for a sign-off was not posted: {error}\n{ADVISORY}"
                    )));
                }
                Request { job: event.job.clone(), revision: workspace::revision()?, approved: None, stale }
            }
        };
        let waited = wait(event, &mut request);
        state::session().set("request", &request)?;
        Ok(waited
            .err()
            .map(|why| format!("A person was asked to sign off, and has not yet: {why}\n{ADVISORY}")))
    }

    fn job_end(event: &Event) -> Result<Decision> {
        if !can_hold(event) {
            log::info("this agent's answer cannot be held, so only the stop hook asks");
            return Ok(Decision::Allow);
        }
        // Whatever cannot be read is no sign-off.
        let request = state::session().get::<Request>("request").ok().flatten();
        Ok(match request.is_some_and(|request| request.covers(event) == Ok(true)) {
            true => Decision::Allow,
            false => Decision::escalate(
                "Do you sign this work off? The answer is held until you do. Files that were changed stay changed.",
            ),
        })
    }
}

/// Other agents have already ended the turn when `job_end` fires.
fn can_hold(event: &Event) -> bool {
    matches!(event.agent.as_str(), "hookcage" | "call")
}

/// Checks for as long as the call may take, so that a fast model cannot spend the budget in seconds.
fn wait(event: &Event, request: &mut Request) -> Result<()> {
    let seconds = event.config["poll_seconds"].as_f64().unwrap_or(1.0);
    let pause = Duration::from_millis((seconds * 1000.0).clamp(100.0, 600_000.0) as u64);
    let timeout = Duration::from_millis(event.timeout_ms);
    // Past the deadline the call would object to nothing, and forget that it has posted.
    let patience = timeout - (timeout / 5).min(Duration::from_secs(2));
    let mut slowest = Duration::ZERO;
    loop {
        let began = time::elapsed();
        let why = match run("check") {
            Ok(()) if request.stale => Error::new("`check` still reports the approval of earlier work"),
            Ok(()) if workspace::revision()? != request.revision => {
                return Err(Error::new(
                    "files have changed since the request, so the next stop posts a new one",
                ));
            }
            Ok(()) => {
                request.approved = Some(request.revision.clone());
                return Ok(());
            }
            Err(why) => {
                request.stale = false;
                why
            }
        };
        slowest = slowest.max(time::elapsed() - began);
        let left = patience.saturating_sub(time::elapsed() + slowest * 2);
        if left < Duration::from_millis(10) {
            return Err(why);
        }
        time::sleep(pause.min(left));
    }
}

/// Any exit status but 0 is an error that holds what the command said.
fn run(name: &str) -> Result<()> {
    let output = commands::run(name, &[])?;
    let ending = match output.status {
        Some(0) => return Ok(()),
        Some(status) => format!("exited with {status}"),
        None => "was ended".to_owned(),
    };
    let said = format!("`{name}` {ending}. {:.500} {:.500}", output.stdout.trim(), output.stderr.trim());
    Err(Error::new(said.trim_end()))
}

hookcage_sdk::export!(ApprovalGate);
