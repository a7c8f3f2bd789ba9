//! Sends the model back if it leaves the user's work in a git stash.

use hookcage_sdk::{Decision, Event, Hook, Result, log, state};

const MOST_STASHES: usize = 50;

/// The job that made each stash, oldest first, and the command that made it.
type Stashes = Vec<(String, String)>;

struct StashReminder;

fn clip(text: &str) -> String {
    text.chars().take(120).collect()
}

impl Hook for StashReminder {
    fn post_tool_call(event: &Event) -> Result<Decision> {
        let Some(command) = event.shell_commands().next().filter(|_| !event.failed) else {
            return Ok(Decision::Allow);
        };
        let command = clip(command);
        let words: Vec<&str> = command.split_whitespace().collect();
        let known: Option<Stashes> = state::session().get("stashes")?;
        match (words.as_slice(), known) {
            (["git", "stash"] | ["git", "stash", "push" | "-u", ..], known) => {
                let mut stashes = known.unwrap_or_default();
                stashes.truncate(MOST_STASHES);
                stashes.push((clip(&event.job), command.clone()));
                state::session().set("stashes", &stashes)?;
            }
            // If the agent has stashed nothing, then the stash is the user's own.
            (["git", "stash", "pop" | "drop", ..], Some(mut stashes)) => {
                let (job, _) = stashes.pop().unwrap();
                log::info(format!("the stash of job {job} is gone"));
                state::session().set("stashes", &stashes)?;
            }
            _ => {}
        }
        Ok(Decision::Allow)
    }

    fn stop(_: &Event) -> Result<Option<String>> {
        let stashes: Stashes = state::session().get("stashes")?.unwrap_or_default();
        Ok(stashes.last().map(|(_, command)| format!("You ran `{command}`. Restore that work first.")))
    }
}

hookcage_sdk::export!(StashReminder);
