//! Formats the files that a call changed, and passes on what a linter finds in them.
//!
//! The manifest says that `format` rewrites files. So the host runs it on copies, and a copy replaces its file
//! only if no edit has landed meanwhile.

mod files;

use std::time::Duration;

use hookcage_sdk::{Decision, ErrorKind, Event, Hook, Result, commands, log, state, time};

const COMMANDS: [&str; 2] = ["format", "lint"];

struct FormatOnEdit;

impl Hook for FormatOnEdit {
    fn pre_tool_call(event: &Event) -> Result<Decision> {
        if !work(event)?.is_empty() {
            take_turn();
        }
        Ok(Decision::Allow)
    }

    fn post_tool_call(event: &Event) -> Result<Decision> {
        let work = work(event)?;
        if event.failed {
            return Ok(Decision::Allow);
        }
        if work.is_empty() && !COMMANDS.into_iter().any(is_granted) {
            return Ok(Decision::advise(
                "format-on-edit did nothing: `grant.commands` has no `format` or `lint`.",
            ));
        }
        if !work.is_empty() {
            take_turn();
        }
        // Whatever goes wrong from here on is advice, since the model may be able to mend it.
        let notes: Vec<String> = work.iter().flat_map(|(name, files)| run(event, name, files)).collect();
        Ok(if notes.is_empty() { Decision::Allow } else { Decision::advise(notes.join("\n\n")) })
    }
}

/// `poll` runs nothing, and tells whether a command is granted.
fn is_granted(name: &str) -> bool {
    commands::poll(name).is_ok()
}

/// Each granted command that is to get any of the call's files, with those files.
fn work(event: &Event) -> Result<Vec<(&'static str, Vec<&str>)>> {
    let mut work = Vec::new();
    for name in COMMANDS {
        let files = files::for_command(event, name)?;
        if !files.is_empty() && is_granted(name) {
            work.push((name, files));
        }
    }
    Ok(work)
}

/// A call holds a store from its first use to its end, so this waits for a formatter at work.
fn take_turn() {
    if let Err(error) = state::workspace().get::<()>("turn") {
        log::warn(format!("parallel edits do not wait for the formatter: {error}"));
    }
}

/// What the model should know about a command's run on these files.
fn run(event: &Event, name: &str, files: &[&str]) -> Vec<String> {
    if time::elapsed() > Duration::from_millis(event.timeout_ms / 2) {
        return vec![format!("`{name}` was not run: the hook's `timeout` leaves too little time.")];
    }
    match commands::run(name, files) {
        Ok(output) => {
            // Linters exit with 0 on warnings.
            let is_news = !output.success() || name == "lint" && has_places(&output, files);
            let ending =
                output.status.map_or("was ended".to_owned(), |status| format!("exited with {status}"));
            let said =
                format!("`{name}` {ending}:\n{:.3000}\n{:.3000}", output.stdout.trim(), output.stderr.trim());
            Vec::from_iter(is_news.then(|| said.trim_end().to_owned()))
        }
        // A file that is gone, outside the workspace or holds keys must not keep the others from their turn.
        Err(error) if matches!(error.kind(), ErrorKind::NotGranted | ErrorKind::NotFound) => {
            if files.len() > 1 {
                let (first, second) = files.split_at(files.len() / 2);
                return [run(event, name, first), run(event, name, second)].concat();
            }
            log::info(format!("`{name}` skips a file: {error}"));
            Vec::new()
        }
        Err(error) => vec![format!("`{name}` could not run: {error}")],
    }
}

/// Whether the output names one of the first files, as a finding does and "All checks passed" does not.
fn has_places(output: &commands::Output, files: &[&str]) -> bool {
    let mut names = files.iter().take(20).filter_map(|path| path.rsplit('/').next());
    names.any(|name| output.stdout.contains(name) || output.stderr.contains(name))
}

hookcage_sdk::export!(FormatOnEdit);
