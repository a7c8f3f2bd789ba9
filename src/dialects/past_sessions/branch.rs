//! Follows a session's branch through its commands. Codex records the branch only when a session begins, and Claude
//! Code notices a switch some calls late.

use crate::types::text::among;

#[derive(Default)]
pub struct Branch {
    /// The name that the transcript gave last.
    recorded: Option<String>,
    current: Option<String>,
}

impl Branch {
    pub fn current(&self) -> Option<String> {
        self.current.clone()
    }

    /// Takes the name in a record, unless that only repeats the earlier records.
    pub fn record(&mut self, name: Option<&str>) {
        let name = name.filter(|name| !matches!(*name, "" | "HEAD"));
        if self.recorded.as_deref() != name {
            self.recorded = name.map(str::to_owned);
            self.current = self.recorded.clone();
        }
    }

    /// Follows a command line that has run. What git printed counts, and otherwise what a line that succeeded asked for.
    pub fn follow(&mut self, line: &str, output: &str, has_succeeded: bool) {
        if !line.contains("checkout") && !line.contains("switch") {
            return;
        }
        for command in line.split(['\n', ';', '&', '|']) {
            let words = shell_words::split(command).unwrap_or_default();
            let words = Vec::from_iter(words.iter().map(String::as_str));
            let (is_switch, arguments) = match &words[..] {
                // What follows may run in another repository.
                ["cd" | "pushd", folder, ..] if folder.starts_with(['/', '~', '$']) => return,
                ["git", "switch", rest @ ..] => (true, rest),
                ["git", "checkout", rest @ ..] => (false, rest),
                ["gh", "pr", "checkout", ..] => (false, &[][..]),
                _ => continue,
            };
            if let Some(name) = output.lines().rev().find_map(announced) {
                self.current = name.map(str::to_owned);
            } else if let Some(name) = self.asked_for(is_switch, arguments).filter(|_| has_succeeded) {
                self.current = Some(name.to_owned());
            }
        }
    }

    fn asked_for<'a>(&self, is_switch: bool, arguments: &[&'a str]) -> Option<&'a str> {
        let mut words = arguments.iter().copied().filter(|word| !among(word, "-q --quiet -f --force"));
        let name = match words.next()? {
            flag if among(flag, "-b -B -qb -c -C -qc --create --force-create --orphan") => words.next()?,
            name if is_switch => name,
            // The argument of `checkout` may be a file.
            name if self.recorded.as_deref() == Some(name) && words.next().is_none() => name,
            _ => return None,
        };
        (!name.starts_with('-') && !name.contains(['$', '`'])).then_some(name)
    }
}

/// Returns the branch that a line of git's output announces, or `Some(None)` for a detached `HEAD`.
fn announced(line: &str) -> Option<Option<&str>> {
    if line.starts_with("HEAD is now at ") {
        return Some(None);
    }
    let (start, quoted) = line.trim_end().split_once(" '")?;
    let starts =
        ["Switched to branch", "Switched to a new branch", "Switched to and reset branch", "Already on"];
    starts.contains(&start).then(|| quoted.strip_suffix('\''))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_switch_that_happened_in_this_repository_changes_the_branch() {
        for (line, output, has_succeeded, expected) in [
            ("git checkout -q -b topic && make", "", true, Some("topic")),
            ("git switch -q topic", "", true, Some("topic")),
            ("git checkout topic && false", "Switched to branch 'topic'\n", false, Some("topic")),
            ("gh pr checkout 7", "Switched to a new branch 'fix'\n", true, Some("fix")),
            ("git checkout -qb topic; git checkout -q main", "", true, Some("main")),
            ("git checkout v1.0", "HEAD is now at 1a2b3c4 Release\n", true, None),
            ("git checkout -b topic", "fatal: it exists\n", false, Some("main")),
            ("git checkout README.md", "Updated 1 path\n", true, Some("main")),
            ("git switch -qc \"$NAME\"", "", true, Some("main")),
            ("cd /other && git switch topic", "Switched to branch 'topic'\n", true, Some("main")),
            ("cat checkout.log", "Switched to branch 'topic'\n", true, Some("main")),
        ] {
            let mut branch = Branch::default();
            branch.record(Some("main"));
            branch.follow(line, output, has_succeeded);
            branch.record(Some("main"));
            assert_eq!(branch.current().as_deref(), expected, "{line}");
        }
    }
}
