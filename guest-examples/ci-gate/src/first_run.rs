//! Whether a commit that has no runs is about to get one. GitHub lists a run some seconds after the push.

use hookcage_sdk::{Error, ErrorKind, Result, state, time, workspace};

use crate::git::{self, Head, Remote};

/// A push that has set off nothing in this time never will, because the workflows' filters leave it out.
const LONGEST_WAIT_SECS: u64 = 120;

/// The Unix time at which the wait for the commit's first run began, or `None` if there is none to wait for.
pub fn awaited_since(head: &Head, remote: &Remote) -> Result<Option<u64>> {
    let push = git::push_of(head, remote).map_err(|error| match error.kind() {
        ErrorKind::NotGranted => Error::new(format!(
            "CI was not checked: {error}; run `hookcage update ci-gate`, or set `grant.read = true`"
        )),
        _ => error,
    })?;
    let Some(push) = push else { return Ok(None) };
    if !has_triggered_workflow()? {
        return Ok(None);
    }
    // A time in the future, from a clock that was wrong, would make the wait last until then.
    let now = time::now().as_secs();
    if let Some(time) = push.time.filter(|time| *time <= now) {
        return Ok(Some(time));
    }
    match state::workspace().get::<(String, u64)>("awaited")? {
        Some((commit, since)) if commit == head.commit && since <= now => Ok(Some(since)),
        _ => state::workspace().set("awaited", &(&head.commit, now)).map(|()| Some(now)),
    }
}

/// The seconds to pause before the next look, or `None` once the wait is over. The pauses grow, since a
/// first run usually comes soon and GitHub limits requests.
pub fn pause(since: u64) -> Option<u64> {
    let waited = time::now().as_secs().saturating_sub(since);
    (waited < LONGEST_WAIT_SECS).then_some((waited / 2).max(2))
}

fn has_triggered_workflow() -> Result<bool> {
    for path in workspace::find(".github/workflows/*.{yml,yaml}")? {
        if may_follow_a_push(&workspace::read_text(&path)?.unwrap_or_default()) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Looks for the events of a push under the top-level key `on`, or in the whole file if it has another layout.
fn may_follow_a_push(workflow: &str) -> bool {
    let lines = || workflow.lines().map(|line| line.split('#').next().unwrap_or_default());
    let is_on = |line: &str| {
        line.split_once(':').is_some_and(|(key, _)| key.trim_end().trim_matches(['"', '\'']) == "on")
    };
    let is_next_key =
        |line: &str| line.starts_with(|c: char| c.is_alphabetic()) && line.contains(':') && !is_on(line);
    let names_push = |line: &str| {
        let mut words = line.split(|c: char| !c.is_alphanumeric() && c != '_');
        words.any(|word| matches!(word, "push" | "pull_request" | "pull_request_target"))
    };
    match lines().position(is_on) {
        Some(start) => lines().skip(start).take_while(|line| !is_next_key(line)).any(names_push),
        None => lines().any(names_push),
    }
}
