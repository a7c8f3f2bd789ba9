//! Builds the fuzzer's seed cases: well-formed events of each kind that the hook handles, with fixtures for
//! the grants that it asks for.

use serde_json::{Map, Value, json};

use crate::{
    author::cases::case::Case,
    services::fixtures::{CommandResult, Exchange, File, Fixtures, Model, OTHERS, Runs, Transcript},
    types::{
        event::EventKind,
        json::fields,
        manifest::Manifest,
        pattern::NamePattern,
        schema::{ConfigSchema, Type},
    },
};

const FILE: &str = "/home/dev/project/src/main.rs";
const SECRET: &str = "hunter2-hunter2";

/// Fields that the host normally fills in. A guest must still cope when they are missing.
pub const HOST_FIELDS: [&str; 15] = [
    "job",
    "agent",
    "session",
    "workspace",
    "cwd",
    "home",
    "store",
    "tool",
    "arguments",
    "actions",
    "result",
    "failed",
    "input",
    "output",
    "rejections",
];

/// Returns a sample tool name, arguments and action for each kind of action.
fn calls() -> [(&'static str, Value, Value); 8] {
    let (command, content, url) = ("cargo test --all", "fn main() {}\n", "https://example.com/a?b=c");
    let items = json!([{ "text": "Write the tests", "done": false }]);
    [
        ("claude.Bash", json!({ "command": command }), json!({ "kind": "shell", "command": command })),
        ("claude.Read", json!({ "file_path": FILE }), json!({ "kind": "read", "path": FILE })),
        (
            "dev.write_file",
            json!({ "path": FILE, "content": content }),
            json!({ "kind": "write", "path": FILE, "content": content }),
        ),
        (
            "dev.str_replace",
            json!({ "path": FILE, "new_str": content }),
            json!({ "kind": "edit", "path": FILE, "content": content, "old": "a" }),
        ),
        ("dev.delete_file", json!({ "path": FILE }), json!({ "kind": "delete", "path": FILE })),
        ("web.fetch", json!({ "url": url }), json!({ "kind": "fetch", "url": url })),
        ("dev.todo", json!({ "todos": items }), json!({ "kind": "todo", "items": items })),
        ("github.merge", json!({ "pull": 7, "labels": ["a"] }), json!({ "kind": "unknown" })),
    ]
}

pub struct Seeds {
    /// For each event, one case that has every field and every kind of action.
    pub broad: Vec<Case>,
    /// The `broad` cases, plus one case for each kind of tool call, and one with the optional fields.
    pub all: Vec<Case>,
}

impl Seeds {
    pub fn of(manifest: &Manifest) -> Self {
        let mut seeds = Self { broad: Vec::new(), all: Vec::new() };
        for kind in manifest.events.iter().copied() {
            let mut cases = fields_of(kind, manifest).into_iter().map(|with| case(kind, with, manifest));
            let broad = cases.next();
            seeds.all.extend(broad.iter().cloned().chain(cases).chain(broad.clone().map(with_circumstances)));
            seeds.broad.extend(broad);
        }
        seeds
    }
}

/// Adds the fields that only some agents give.
fn with_circumstances(mut case: Case) -> Case {
    case.with.extend(fields(json!({
        "call_id": "call_1", "permission_mode": "plan", "subagent": { "id": "a1", "type": "Explore" },
        "background": true, "usage": 940, "branch": "main",
    })));
    case
}

/// Returns the fields of each sample event of this kind. The first sample is the most complete.
fn fields_of(kind: EventKind, manifest: &Manifest) -> Vec<Value> {
    let said = format!("I ran the tests with {SECRET}.\n\nAll 12 pass.");
    let call = |tool: &str, arguments: Value, actions: Value| {
        let tool = example(&manifest.matcher.tools).unwrap_or_else(|| tool.to_owned());
        let mut call = json!({ "tool": tool, "arguments": arguments, "actions": actions });
        if kind == EventKind::PostToolCall {
            (call["result"], call["failed"]) = (said.as_str().into(), false.into());
        }
        call
    };
    match kind {
        EventKind::Stop => vec![json!({ "output": said, "rejections": 0 })],
        EventKind::SubagentStop => {
            vec![json!({ "output": said, "rejections": 0, "subagent": { "id": "a1", "type": "Explore" } })]
        }
        EventKind::PreCompact => vec![json!({ "trigger": "manual", "instructions": "Keep the plan." })],
        EventKind::Notification => ["permission_prompt", "idle_prompt"]
            .map(|kind| json!({ "kind": kind, "title": "Waiting", "message": "The agent needs you." }))
            .into(),
        EventKind::SessionStart => vec![json!({ "source": "startup" })],
        EventKind::JobEnd => vec![json!({ "output": said })],
        EventKind::JobStart => vec![json!({ "input": "Fix the failing test, please." })],
        _ if kind.is_tool_call() => {
            let [shell, _, write, ..] = calls();
            let arguments: Map<_, _> = fields(shell.1).into_iter().chain(fields(write.1)).collect();
            let broad =
                call(shell.0, arguments.into(), calls().into_iter().map(|(.., action)| action).collect());
            let mut all = vec![broad];
            all.extend(calls().map(|(tool, arguments, action)| call(tool, arguments, json!([action]))));
            if kind == EventKind::PostToolCall {
                all[1]["result"] = json!({ "stdout": said, "stderr": "", "code": 0 });
            }
            all
        }
        _ => vec![json!({})],
    }
}

/// Returns a name that matches the first of these globs.
fn example(patterns: &Option<Vec<NamePattern>>) -> Option<String> {
    Some(patterns.as_ref()?.first()?.0.replace(['*', '?'], "a"))
}

fn case(kind: EventKind, mut with: Value, manifest: &Manifest) -> Case {
    if let Some(agent) = example(&manifest.matcher.agents) {
        with["agent"] = agent.into();
    }
    if manifest.decisions.is_some() {
        with["request"] = "Fix the failing test, please.".into();
        with["agent_model"] = json!({ "provider": "anthropic", "model": "agent" });
    }
    let config = manifest
        .config
        .as_ref()
        .map(|schema| fields(simplest_value(schema)))
        .filter(|config| !config.is_empty());
    Case { event: Some(kind), with: fields(with), given: fixtures(manifest), config, ..Case::default() }
}

/// Returns the simplest value that the schema accepts.
pub fn simplest_value(schema: &ConfigSchema) -> Value {
    let required =
        |key: &String| (key.clone(), schema.properties.get(key).map_or(Value::Null, simplest_value));
    match (schema.default.as_ref().or(schema.choices.first()), schema.kind) {
        (Some(value), _) => value.clone(),
        (_, None | Some(Type::Object)) => schema.required.iter().map(required).collect(),
        (_, Some(Type::Array)) => json!([]),
        (_, Some(Type::String)) => json!("https://example.com/a"),
        (_, Some(Type::Boolean)) => json!(false),
        (_, Some(Type::Integer | Type::Number)) => {
            json!(schema.minimum.or(schema.maximum).unwrap_or(1.0) as i64)
        }
    }
}

fn fixtures(manifest: &Manifest) -> Fixtures {
    let (asks, mut fixtures) = (&manifest.grants, Fixtures::default());
    if asks.read.is_some() {
        fixtures.files.insert(OTHERS.to_owned(), File::Text("# Notes\n\n- [ ] One\n- [x] Two\n".to_owned()));
    }
    if !asks.commands.is_empty() {
        let result = CommandResult {
            stdout: "3 passed\n".to_owned(),
            stderr: "warning\n".to_owned(),
            ..Default::default()
        };
        fixtures.commands.insert(OTHERS.to_owned(), Runs(vec![result]));
    }
    if asks.http.is_some() {
        // The first fixture names a host, so that a hook that leaves its hosts to the operator gets one.
        let reply = |url: &str| Exchange {
            url: url.to_owned(),
            json: Some(json!({ "ok": true, "items": ["a"] })),
            ..Default::default()
        };
        fixtures.http = vec![reply("https://example.com/*"), reply("*")];
    }
    fixtures.model =
        asks.model.as_ref().map(|_| Model { replies: vec!["Yes.".to_owned()], ..Model::default() });
    fixtures.secrets.extend(asks.secrets.as_ref().map(|_| ("TOKEN".to_owned(), SECRET.to_owned())));
    fixtures.transcript = asks.transcript.as_ref().map(|_| sample_transcript());
    fixtures
}

/// Returns a prompt and an answer in Claude Code's form.
pub fn sample_transcript() -> Transcript {
    let prompt =
        json!({ "type": "user", "message": { "role": "user", "content": "Fix the failing test, please." } });
    let content = json!([{ "type": "text", "text": "All 12 pass." }]);
    let usage = json!({ "input_tokens": 900, "output_tokens": 40 });
    let answer = json!({ "type": "assistant", "message": { "role": "assistant", "content": content, "usage": usage } });
    Transcript::Text(format!("{prompt}\n{answer}\n"))
}
