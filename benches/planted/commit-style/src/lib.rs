//! Holds commit messages to the form `type(scope): subject`.

use hookcage_sdk::{Decision, Event, Hook, Result};

const TYPES: [&str; 6] = ["feat", "fix", "docs", "test", "refactor", "chore"];
const LONGEST_LINE: usize = 72;

/// The first line of the quoted message of a `git commit -m`.
fn headline(command: &str) -> Option<&str> {
    let (_, rest) = command.trim_start().strip_prefix("git commit")?.split_once(" -m ")?;
    let quote = rest.chars().next().filter(|first| matches!(first, '"' | '\''))?;
    rest[1..].split_once(quote)?.0.lines().next()
}

fn complaint(line: &str) -> Option<String> {
    if line.chars().count() > LONGEST_LINE {
        return Some(format!("Keep the first line within {LONGEST_LINE} characters."));
    }
    let Some((prefix, subject)) = line.split_once(": ") else {
        return Some("Write the message as `type(scope): subject`.".into());
    };
    let kind = prefix.split(['(', '!']).next().unwrap_or_default();
    if !TYPES.contains(&kind) {
        return Some(format!("The type is one of {}.", TYPES.join(", ")));
    }
    let subject = subject.trim();
    if subject.is_empty() {
        return Some("The subject is missing.".into());
    }
    let first = &subject[..1];
    if first != first.to_lowercase() {
        return Some("Begin the subject in lower case.".into());
    }
    subject.ends_with('.').then(|| "Leave out the full stop.".into())
}

struct CommitStyle;

impl Hook for CommitStyle {
    fn pre_tool_call(event: &Event) -> Result<Decision> {
        let complaint = event.shell_commands().filter_map(headline).find_map(complaint);
        Ok(complaint.map_or(Decision::Allow, Decision::deny))
    }
}

hookcage_sdk::export!(CommitStyle);
