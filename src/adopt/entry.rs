//! Turns one of an agent's handlers into a `[[hook]]` entry.

use std::path::Path;

use serde_json::Value;
use toml::Table;

use crate::{
    config::script::Run,
    dialects::{agent::Agent, hook_sources::handler::NativeHandler},
    script::{
        command::{self, Places},
        event::ScriptEvent,
        handler::{Handler, parse_handler},
    },
    types::{failure_rule::LIFECYCLE_TIMEOUT_LIMIT, manifest::Name, quantity::Period},
};

/// An entry that has no name yet.
pub struct Draft {
    pub stem: Name,
    pub fields: Table,
    /// The ways in which the entry behaves differently from the handler.
    pub notes: Vec<String>,
}

impl Draft {
    /// Drafts the entry, or says why a script hook cannot stand in for the handler.
    pub fn of(agent: Agent, native: &NativeHandler, is_project: bool) -> Result<Self, String> {
        let matcher = native.group.get("matcher").unwrap_or(&Value::Null);
        let handler =
            parse_handler(&native.event, matcher, &native.fields)?.map_err(|skipped| skipped.why)?;
        if handler.event == ScriptEvent::PostCompact {
            return Err("hookcage does not get this event".to_owned());
        }
        if native.fields["asyncRewake"] == true {
            return Err("hookcage cannot wake the agent, as `asyncRewake` does".to_owned());
        }
        let run = if is_project { handler.run.clone() } else { from_workspace(&handler.run) };
        let cut = handler.cut_timeout().map(|limit| format!("Its timeout is cut to {}.", Period(limit)));
        let allow =
            (handler.event.kind().is_pending_call() && !handler.is_async).then_some(match is_project {
                true => "Its `allow` will skip no prompt: the `permit` grant counts only in your own config.",
                false => "Its `allow` will skip no prompt until `hookcage grant` gives it `permit`.",
            });
        let notes = cut.into_iter().chain(allow.map(str::to_owned));
        let fields = fields(agent, &handler, &run).map_err(|error| error.to_string())?;
        Ok(Self { stem: stem(&run), fields, notes: Vec::from_iter(notes) })
    }

    pub fn named(&self, name: &Name) -> Table {
        [("name".to_owned(), name.to_string().into())].into_iter().chain(self.fields.clone()).collect()
    }

    /// Checks whether an entry runs the same, whatever it has been named and granted since.
    pub fn is_like(&self, mut entry: Table) -> bool {
        entry.retain(|key, _| !["name", "grant"].contains(&key));
        entry == self.fields
    }
}

fn fields(agent: Agent, handler: &Handler, run: &Run) -> Result<Table, toml::ser::Error> {
    let (kind, matcher) = (handler.event.kind(), &handler.matcher);
    // An agent waits 10 minutes for a hook with no timeout, and a test suite at a stop may need them.
    let usual = (kind.is_lifecycle() && !handler.is_async).then_some(LIFECYCLE_TIMEOUT_LIMIT);
    let timeout = handler.cut_timeout().or(handler.timeout).or(usual);
    let agents = Table::from_iter([("agents".to_owned(), vec![agent.name()].into())]);
    let fields: [(&str, Option<toml::Value>); 8] = [
        ("run", Some(toml::Value::try_from(run)?)),
        ("events", Some(vec![kind.name()].into())),
        ("outcome", handler.event.outcome().map(|outcome| outcome.name().into())),
        ("matcher", (!matcher.as_str().is_empty()).then(|| matcher.as_str().into())),
        ("if", handler.condition.as_ref().map(|condition| condition.as_str().into())),
        ("async", handler.is_async.then(|| true.into())),
        ("timeout", timeout.map(|timeout| Period(timeout).to_string().into())),
        ("match", Some(agents.into())),
    ];
    Ok(fields.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect())
}

fn places(base: &str) -> Places<'_> {
    Places {
        base: Path::new(base),
        project: Path::new("/project"),
        home: Path::new("/home"),
        plugin_root: None,
    }
}

/// Makes a relative path to a script start at the workspace, as it did under the agent. In an entry it would start
/// at the config's folder.
fn from_workspace(run: &Run) -> Run {
    let [one, other] = ["/a", "/b"].map(|base| command::resolve(run, &places(base), &Path::to_owned).run);
    let enter = |line: &str| format!("cd \"$CLAUDE_PROJECT_DIR\" && {line}");
    match (run, one, other) {
        (Run::Argv(argv), Run::Argv(one), Run::Argv(other)) => {
            let word = |(index, word): (usize, &String)| match one[index] == other[index] {
                true => word.clone(),
                false if index > 0 && argv[index - 1] == "-c" => enter(word),
                false => format!("${{CLAUDE_PROJECT_DIR}}/{word}"),
            };
            Run::Argv(argv.iter().enumerate().map(word).collect())
        }
        (Run::Line(line), one, other) if one != other => Run::Line(enter(line)),
        _ => run.clone(),
    }
}

/// Names a command after its script, or else after its first program.
fn stem(run: &Run) -> Name {
    let found = command::resolve(run, &places("/"), &Path::to_owned);
    let program = || found.programs.first().map(Path::new);
    let file = found.scripts.first().map(|script| &**script).or_else(program).and_then(Path::file_stem);
    Name::lossy(&file.unwrap_or_default().to_string_lossy().chars().take(48).collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_relative_script_of_the_user_s_is_moved_to_the_workspace() {
        let line = |text: &str| Run::Line(text.to_owned());
        let argv = |words: &[&str]| Run::Argv(words.iter().map(|word| word.to_string()).collect());
        for (run, expected) in [
            (line("python3 a.py"), line("cd \"$CLAUDE_PROJECT_DIR\" && python3 a.py")),
            (line("python3 ~/a.py b.py"), line("python3 ~/a.py b.py")),
            (argv(&["node", "a.js", "b.js"]), argv(&["node", "${CLAUDE_PROJECT_DIR}/a.js", "b.js"])),
            (argv(&["bash", "-c", "./a"]), argv(&["bash", "-c", "cd \"$CLAUDE_PROJECT_DIR\" && ./a"])),
        ] {
            assert_eq!(from_workspace(&run), expected);
        }
    }
}
