//! Tells a gate whether a stop ends any work.
//!
//! A prompt leaves a record of the workspace in the session's store, and the stop compares the workspace with it.
//! Whatever goes wrong leaves no record, and without a record a stop is judged.

mod question;

use hookcage_sdk::{Event, Result, log, state};
pub use question::is_question;
use serde::{Deserialize, Serialize};

const KEY: &str = "job";

/// How hookcage begins an objection. Some agents send that back as a prompt, perhaps joined with other programs' own.
const OBJECTION: &str = r#"{"hook":"_Stop""#;

#[derive(Default, Serialize, Deserialize)]
struct Record {
    job: String,
    /// The gate's token for the workspace as it was when the work began.
    began_at: Option<String>,
    may_have_written: bool,
    /// Whether a stop was passed over, so that its work has yet to be judged.
    is_pending: bool,
}

fn load() -> Option<Record> {
    state::session().get(KEY).ok().flatten()
}

fn save(record: &Record) {
    if let Err(error) = state::session().set(KEY, record) {
        log::info(format!("the job is not recorded, so each stop is judged: {error}"));
    }
}

/// Whether the agent stops only to show a plan, or to wait for background work.
pub fn is_unfinished(event: &Event) -> bool {
    event.background || event.permission_mode == "plan"
}

/// Records a prompt. `token` says how the workspace is now, or gives nothing if this job must be judged in any case.
pub fn begin(event: &Event, token: impl FnOnce() -> Result<Option<String>>) {
    // The agent's own prompt continues the job, of which this hook may have missed the start.
    if event.source == "agent" {
        return;
    }
    // Without a store, the prompt need not wait for a token.
    let Ok(earlier) = state::session().get::<Record>(KEY) else { return };
    let (earlier, job) = (earlier.unwrap_or_default(), event.job.clone());
    if event.input.contains(OBJECTION) {
        return save(&Record { job, ..Record::default() });
    }
    let token = token().inspect_err(|error| log::info(format!("this job's stop will be judged: {error}")));
    let began_at = token.ok().flatten();
    save(&match earlier.is_pending {
        true => Record { job, began_at: began_at.and(earlier.began_at), ..earlier },
        false => Record { job, began_at, ..Record::default() },
    });
}

/// Records a call that may have changed something that the token does not cover.
pub fn note_write() {
    if let Some(record) = load() {
        save(&Record { may_have_written: true, ..record });
    }
}

/// Answers a stop. Unless the work is unfinished, `objection` decides, and is told whether the job has left
/// everything as it was. `token` is called at most once, and only if the answer depends on it.
pub fn judge(
    event: &Event,
    token: impl FnOnce() -> Result<String>,
    objection: impl FnOnce(bool) -> Result<Option<String>>,
) -> Result<Option<String>> {
    let fresh = || Record { job: event.job.clone(), ..Record::default() };
    let mut record = load().filter(|record| record.job == event.job).unwrap_or_else(fresh);
    let differs = |began_at: &String| token().as_ref() != Ok(began_at);
    if is_unfinished(event) {
        log::info("the agent is planning or waiting for background work, so a later stop is judged");
        record.is_pending =
            record.is_pending || event.background || record.began_at.as_ref().is_some_and(differs);
        save(&record);
        return Ok(None);
    }
    let is_untouched = !record.may_have_written && !record.began_at.as_ref().is_none_or(differs);
    if std::mem::take(&mut record.is_pending) {
        save(&record);
    }
    objection(is_untouched)
}
