//! Writing to the person. A closed pipe is no error, and no text can move the cursor.

use std::io::{IsTerminal, Write};

use serde::Serialize;

use crate::{
    pipeline::person::Person,
    platform::terminal,
    types::{json, text},
};

/// A line of a command's result, on standard output.
pub fn say(line: impl AsRef<str>) {
    let _ = writeln!(std::io::stdout(), "{}", text::printable(line.as_ref()));
}

/// A line beside the result, on standard error.
pub fn note(line: impl AsRef<str>) {
    let _ = writeln!(std::io::stderr(), "{}", text::printable(line.as_ref()));
}

pub fn say_json(value: &impl Serialize) -> anyhow::Result<()> {
    let mut line = json::inert(serde_json::to_vec(value)?);
    line.push(b'\n');
    match std::io::stdout().write_all(&line) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            anyhow::bail!("cannot write the result: {error}")
        }
        _ => Ok(()),
    }
}

/// Refuses what only a person may do. An agent's shell has no terminal.
pub fn require_terminal(command: &str) -> anyhow::Result<()> {
    anyhow::ensure!(
        std::io::stdin().is_terminal(),
        "`hookcage {command}` works only at a terminal, so that an agent cannot run it; run it in one yourself"
    );
    Ok(())
}

/// Asks before a change. With no terminal and no `--yes`, nothing changes.
pub async fn agrees(question: &str, yes: bool) -> bool {
    let answer = if yes { Some(true) } else { terminal::confirm(question).await };
    match answer {
        Some(true) => {}
        Some(false) => note("Nothing was changed."),
        None => {
            note("Nothing was changed: there is no terminal to ask at. --yes accepts without a question.")
        }
    }
    answer == Some(true)
}

/// Notices, on standard error.
pub struct Console;

impl Person for Console {
    fn tell(&self, notice: &str) {
        note(format!("hookcage: {notice}"));
    }
}
