//! Prints output and asks for confirmation. A closed pipe is not an error, and text is sanitized so that it
//! cannot move the terminal's cursor.

use std::io::{IsTerminal, Write};

use serde::Serialize;

use crate::{
    pipeline::person::Person,
    platform::terminal,
    types::{json, text},
};

/// Prints a line of a command's result to standard output.
pub fn say(line: impl AsRef<str>) {
    let _ = writeln!(std::io::stdout(), "{}", text::printable(line.as_ref()));
}

/// Prints a diagnostic line to standard error.
pub fn note(line: impl AsRef<str>) {
    let _ = writeln!(std::io::stderr(), "{}", text::printable(line.as_ref()));
}

pub fn say_json(value: &impl Serialize) -> anyhow::Result<()> {
    let mut line = json::escape_controls(serde_json::to_vec(value)?);
    line.push(b'\n');
    match std::io::stdout().write_all(&line) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            anyhow::bail!("cannot write the result: {error}")
        }
        _ => Ok(()),
    }
}

/// Fails unless standard input is a terminal. This keeps an agent, whose shell has no terminal, from running
/// a command that only the user may run.
pub fn require_terminal(command: &str) -> anyhow::Result<()> {
    anyhow::ensure!(
        std::io::stdin().is_terminal(),
        "`hookcage {command}` works only at a terminal, so that an agent cannot run it; run it in one yourself"
    );
    Ok(())
}

/// Asks the user to confirm a change, unless `yes` is set. Returns `false` if there is no terminal to ask at.
pub async fn confirm_change(question: &str, yes: bool) -> bool {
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

/// A [`Person`] that prints the pipeline's notices to standard error.
pub struct Console;

impl Person for Console {
    fn tell(&self, notice: &str) {
        note(format!("hookcage: {notice}"));
    }
}
