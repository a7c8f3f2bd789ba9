//! Gives firmer and firmer advice when one command keeps failing.

use hookcage_sdk::{Decision, Event, Hook, Result, state};

const FREE_TRIES: usize = 2;
const HINTS: [&str; 3] = [
    "Read the whole error before you try again.",
    "Change something before the next try.",
    "Stop, and ask the user for help.",
];

struct RetryHints;

impl Hook for RetryHints {
    fn post_tool_call(event: &Event) -> Result<Decision> {
        let Some(command) = event.shell_commands().next() else {
            return Ok(Decision::Allow);
        };
        let command: String = command.trim().chars().take(200).collect();
        if !event.failed || command.is_empty() {
            state::session().delete("streak")?;
            return Ok(Decision::Allow);
        }
        let failures = match state::session().get::<(String, usize)>("streak")? {
            Some((last, count)) if last == command => count.saturating_add(1),
            _ => 1,
        };
        state::session().set("streak", &(&command, failures))?;
        if failures <= FREE_TRIES {
            return Ok(Decision::Allow);
        }
        let hint = HINTS[failures - FREE_TRIES - 1];
        Ok(Decision::advise(format!("`{command}` has failed {failures} times in a row. {hint}")))
    }
}

hookcage_sdk::export!(RetryHints);
