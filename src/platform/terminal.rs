//! Asks the user a question at the terminal.

use std::io::{IsTerminal, Write};

/// Asks a yes-or-no question. Returns `None` if standard input is not a terminal.
pub async fn confirm(question: &str) -> Option<bool> {
    if !std::io::stdin().is_terminal() {
        return None;
    }
    let _ = write!(std::io::stderr(), "{question} [y/N] ");
    let read = tokio::task::spawn_blocking(|| std::io::stdin().lines().next()?.ok());
    let line = read.await.ok().flatten().unwrap_or_default();
    Some(matches!(line.trim().to_lowercase().as_str(), "y" | "yes"))
}
