//! Config entries for the two test hooks, which read the same `config`, and ways to run them.

use serde_json::{Value, json};

use crate::support::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Wasm,
    Mcp,
}

impl Kind {
    /// A `[[hook]]` for one event, which may modify. More keys can follow it.
    pub fn hook(self, name: &str, event: &str, config: &str) -> String {
        let runs = match self {
            Self::Wasm => "use = 'probe.wasm'\ngrant.modify = true".to_owned(),
            Self::Mcp => format!("mcp = ['python3', '{}']", peer("policy.py")),
        };
        format!(
            "\n[[hook]]\nname = '{name}'\n{runs}\nevents = ['{event}']\ntimeout = '30s'\nconfig = {{ {config} }}\n"
        )
    }
}

/// A machine with the probe beside the user's config.
pub fn machine() -> Fixture {
    let fixture = Fixture::new();
    fixture.probe();
    fixture
}

/// Shows a rule for both kinds of hook.
pub fn for_both(rule: impl Fn(Kind, Fixture)) {
    for kind in [Kind::Wasm, Kind::Mcp] {
        println!("with {kind:?} hooks");
        rule(kind, machine());
    }
}

/// The fields of a shell call. Nothing runs it.
pub fn shell_event(command: &str) -> Value {
    json!({ "tool": "dev.shell", "arguments": { "command": command } })
}

/// One field of each hook call in an outcome.
pub fn each(outcome: &Value, key: &str) -> Value {
    outcome["calls"].as_array().unwrap().iter().map(|call| call[key].clone()).collect()
}

/// What `policy.py` recorded in the file `seen` beside the user's config.
pub fn recorded(fixture: &Fixture) -> Vec<Value> {
    let text = std::fs::read_to_string(fixture.home.join("seen")).unwrap_or_default();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Runs the binary at a terminal, where each letter of `answers` answers one question.
pub fn at_terminal(fixture: &Fixture, answers: &str, args: &[&str]) -> Run {
    let mut command = fixture.program("python3");
    Run::of(command.args([&peer("terminal.py"), answers, binary()]).args(args), "")
}

/// The model's call that makes a file, by which a test sees that it was made.
pub fn touch(file: &str) -> Value {
    call("dev__shell", json!({ "command": format!("touch {file}") }))
}

/// The agent with one session, whose tools are those of `tools.py`.
pub struct Agent {
    pub model: Model,
    pub client: Client,
    pub session: String,
}

impl Agent {
    pub fn start(fixture: &mut Fixture, replies: Vec<Value>) -> Self {
        Self::under("test", fixture, replies)
    }

    pub fn under(client: &str, fixture: &mut Fixture, replies: Vec<Value>) -> Self {
        let model = Model::playing(fixture, replies);
        let mut client = Client::named(client, fixture, &[]);
        let session = client.session(&[("dev", &["python3", &peer("tools.py")])]);
        Self { model, client, session }
    }

    pub fn prompt(&mut self, text: &str) -> Value {
        self.client.prompt(&self.session, text)
    }

    /// Does a job, and gives the last tool result that the model read.
    pub fn work(&mut self) -> String {
        assert_eq!(self.prompt("Go.")["result"]["stopReason"], "end_turn");
        self.model.tool_results().pop().unwrap()
    }
}
