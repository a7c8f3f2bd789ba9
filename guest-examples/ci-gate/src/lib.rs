//! Objects to a stop while the GitHub Actions runs of the current commit are red or unfinished.

mod first_run;
mod git;
mod github;

use std::time::Duration;

use git::{Head, Remote};
use github::{Listing, Run};
use hookcage_sdk::{Decision, Error, Event, Hook, Result, log, state, time, workspace};
use serde::Deserialize;

/// How many runs one call reads before it stops looking, which keeps it within its fuel.
/// A look counts as at least `LOOK_COST`, which keeps it within its requests.
const READ_LIMIT: usize = 800;
const LOOK_COST: usize = 20;
const RUNS_SHOWN: usize = 20;

#[derive(Deserialize)]
struct Config {
    api_url: String,
    repository: String,
    require_runs: bool,
    poll_seconds: u64,
}

struct CiGate;

impl Hook for CiGate {
    fn job_start(event: &Event) -> Result<Decision> {
        // A job that was to mend CI and has done nothing must still be sent back.
        job_record::begin(event, || job_record::is_question(&event.input).then(token).transpose());
        Ok(Decision::Allow)
    }

    fn stop(event: &Event) -> Result<Option<String>> {
        job_record::judge(event, token, |is_question| if is_question { Ok(None) } else { objection(event) })
    }
}

/// Changes with a file, the commit, and the push of that commit.
fn token() -> Result<String> {
    let Some(head) = git::head()? else { return Ok(String::new()) };
    let is_pushed = git::push_of(&head, &git::remote(head.branch.as_deref())?)?.is_some();
    Ok(format!("{} {is_pushed} {}", head.commit, workspace::revision()?))
}

fn objection(event: &Event) -> Result<Option<String>> {
    let config: Config = event.config()?;
    let api = config.api_url.trim_end_matches('/');
    let Some(head) = git::head()? else {
        log::info("there is no commit, so there is no CI to wait for");
        return Ok(None);
    };
    let remote = git::remote(head.branch.as_deref())?;
    let repository = match config.repository.as_str() {
        "" => remote.url.as_ref().and_then(|url| github::repository(url, api)),
        named => Some(named.to_owned()),
    };
    let Some(repository) = repository else {
        log::info("there is no GitHub remote, so there is no CI to wait for");
        return Ok(None);
    };
    // Without the `state` grant a rate limit is not remembered, and all else works.
    let until = state::workspace().get::<u64>("limited until").ok().flatten().unwrap_or(0);
    if let Some(left @ 1..) = until.checked_sub(time::now().as_secs()) {
        return Err(Error::new(format!("CI was not checked: GitHub's rate limit lasts {left} s more")));
    }
    watch(event, &config, &format!("{api}/repos/{repository}"), &head, &remote)
}

/// Looks at the runs until they are settled, or the call's time is nearly up.
fn watch(
    event: &Event,
    config: &Config,
    repository_url: &str,
    head: &Head,
    remote: &Remote,
) -> Result<Option<String>> {
    let short: String = head.commit.chars().take(7).collect();
    let mut read = 0;
    loop {
        let began = time::elapsed();
        let listing = github::runs(repository_url, &head.commit)?;
        read += match &listing {
            Listing::Runs(runs) => runs.len().max(LOOK_COST),
            Listing::Limited { .. } => LOOK_COST,
        };
        let (objection, pause) = match listing {
            Listing::Limited { seconds } => {
                let until = time::now().as_secs().saturating_add(seconds);
                if let Err(error) = state::workspace().set("limited until", &until) {
                    log::warn(format!("the rate limit cannot be remembered: {error}"));
                }
                let text = format!(
                    "CI for commit {short} could not be checked: GitHub's rate limit lasts {seconds} s more. \
                     Say in your answer that its state is unknown."
                );
                (text, seconds)
            }
            Listing::Runs(runs) if runs.iter().any(Run::is_red) => {
                let red = list(runs.iter().filter(|run| run.is_red()));
                return Ok(Some(format!("CI is red for commit {short}. Fix that, or say why not:\n{red}")));
            }
            Listing::Runs(runs) if !runs.iter().all(Run::is_finished) => {
                let open = list(runs.iter().filter(|run| !run.is_finished()));
                let text =
                    format!("CI has not finished for commit {short}. Wait, then finish again:\n{open}");
                (text, config.poll_seconds)
            }
            Listing::Runs(runs) if runs.is_empty() && config.require_runs => {
                (format!("GitHub has no runs for commit {short}. Has it been pushed?"), config.poll_seconds)
            }
            Listing::Runs(runs) if runs.is_empty() => {
                let Some(pause) = first_run::awaited_since(head, remote)?.and_then(first_run::pause) else {
                    log::info(format!("commit {short} has no runs, and none is expected"));
                    return Ok(None);
                };
                let text = format!(
                    "CI has not started yet for commit {short}, which was just pushed. Wait, then finish again."
                );
                (text, pause.min(config.poll_seconds))
            }
            Listing::Runs(runs) => {
                log::info(format!("commit {short} has {} runs, and none is red", runs.len()));
                return Ok(None);
            }
        };
        // A call that runs past its deadline objects to nothing, so leave room for a slower look.
        let (pause, now) = (Duration::from_secs(pause), time::elapsed());
        let next_ends = pause.saturating_add(now + (now - began) * 2 + Duration::from_secs(1));
        if read >= READ_LIMIT || next_ends > Duration::from_millis(event.timeout_ms) {
            return Ok(Some(objection));
        }
        time::sleep(pause);
    }
}

fn list<'a>(mut runs: impl Iterator<Item = &'a Run>) -> String {
    let mut lines: Vec<String> = runs.by_ref().take(RUNS_SHOWN).map(|run| format!("- {run}")).collect();
    lines.extend(Some(runs.count()).filter(|more| *more > 0).map(|more| format!("and {more} more")));
    lines.join("\n")
}

hookcage_sdk::export!(CiGate);
