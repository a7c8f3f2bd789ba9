//! Tells the calls that may have changed what the tests see from those that only look.

use hookcage_sdk::{Action, Event};

/// The programs that write nothing, whatever their arguments.
const LOOKING: &str =
    "sleep wait true : cd pwd ls cat head tail wc grep rg echo printf date stat du df diff which ps";
const LOOKING_IN_GIT: &str = "status diff log show blame ls-files rev-parse";

pub fn may_write(event: &Event) -> bool {
    event.actions.iter().any(|action| match action {
        Action::Read { .. } | Action::Fetch { .. } | Action::Todo { .. } => false,
        Action::Write { .. } | Action::Edit { .. } | Action::Delete { .. } => !event.failed,
        Action::Shell { command, .. } => !only_looks(command),
        _ => true,
    })
}

/// Any syntax beyond lists and pipes counts as writing.
fn only_looks(command: &str) -> bool {
    let command = command.replace("2>&1", "").replace("2>/dev/null", "");
    let is_among = |word: &str, list: &str| list.split(' ').any(|listed| listed == word);
    let looks = |part: &str| {
        let mut words = part.split_whitespace();
        match words.next() {
            Some("git") => words.next().is_some_and(|word| is_among(word, LOOKING_IN_GIT)),
            program => program.is_none_or(|program| is_among(program, LOOKING)),
        }
    };
    !command.contains(['>', '(', '`'])
        && !command.contains("--output")
        && command.split([';', '&', '|', '\n']).all(looks)
}
