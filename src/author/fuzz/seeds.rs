//! Builds the fuzzer's seed cases: well-formed events of each kind that the hook handles, with fixtures for
//! the grants that it asks for.

use serde_json::{Map, Value, json};

use super::{
    edits::{document::Format, sequence::History},
    slots,
};
use crate::{
    author::cases::case::{Case, Expected},
    pipeline::test_job::WORKSPACE,
    services::{
        fixtures::{CommandResult, Exchange, File, Fixtures, Model, OTHERS, Runs, Transcript},
        status::listed::{Repository, State, States},
    },
    types::{
        answer::Failure,
        event::EventKind,
        json::{self, fields},
        manifest::Manifest,
        pattern::NamePattern,
        schema::{ConfigSchema, Type},
    },
};

const FILE: &str = "/home/dev/project/src/main.rs";
const SECRET: &str = "hunter2-hunter2";
const NOTES: &str = "# Notes\n\n- [ ] One\n- [x] Two\n";
const NAMED_FILES_LIMIT: usize = 6;

/// How many of the hook's own steps are searched for something to borrow.
const OWN_STEPS_LIMIT: usize = 20;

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
fn calls(path: &str) -> [(&'static str, Value, Value); 8] {
    let (command, content, url) = ("cargo test --all", "fn main() {}\n", "https://example.com/a?b=c");
    let items = json!([{ "text": "Write the tests", "done": false }]);
    [
        ("claude.Bash", json!({ "command": command }), json!({ "kind": "shell", "command": command })),
        ("claude.Read", json!({ "file_path": path }), json!({ "kind": "read", "path": path })),
        (
            "dev.write_file",
            json!({ "path": path, "content": content }),
            json!({ "kind": "write", "path": path, "content": content }),
        ),
        (
            "dev.str_replace",
            json!({ "path": path, "new_str": content }),
            json!({ "kind": "edit", "path": path, "content": content, "old": "a" }),
        ),
        ("dev.delete_file", json!({ "path": path }), json!({ "kind": "delete", "path": path })),
        ("web.fetch", json!({ "url": url }), json!({ "kind": "fetch", "url": url })),
        ("dev.todo", json!({ "todos": items }), json!({ "kind": "todo", "items": items })),
        ("github.merge", json!({ "pull": 7, "labels": ["a"] }), json!({ "kind": "unknown" })),
    ]
}

#[derive(Default)]
pub struct Seeds {
    /// The hook's own cases.
    pub own: Vec<Case>,
    /// For each event, one case that has every field and every kind of action.
    pub broad: Vec<Case>,
    /// Every seed: the hook's own, one for each kind of tool call, the `broad` ones, and those with the optional
    /// fields.
    pub all: Vec<Case>,
}

impl Seeds {
    /// Makes the seeds. Generated events borrow the stand-ins, the settings and the path of the hook's own cases,
    /// which are known to get past its first checks.
    pub fn of(manifest: &Manifest, own: Vec<Case>) -> Self {
        let own = Vec::from_iter(own.into_iter().filter_map(without_expected_failures).map(prepared));
        let mut model =
            Case { given: fixtures(manifest), config: simplest_config(manifest), ..Case::default() };
        if let Some(first) = own.first() {
            let given = History::of(first).last_given();
            model.given.add(&Fixtures { broken: Vec::new(), ungranted: Vec::new(), ..given });
            model.config = first.config.clone().or(model.config);
        }
        let own_steps = || own.iter().flat_map(Case::steps).take(OWN_STEPS_LIMIT);
        let own_path = slots::absolute(own_steps().find_map(slots::path_in).unwrap_or(FILE));
        let (mut broad, mut all) = (Vec::new(), own.clone());
        for kind in manifest.events.iter().copied() {
            let case = |with: Value| Case { event: Some(kind), with: event(with, manifest), ..model.clone() };
            let is_other_call =
                |step: &&Case| step.event.is_some_and(|own| own.is_tool_call() && own != kind);
            if let Some(call) = own_steps().find(is_other_call).filter(|_| kind.is_tool_call()) {
                all.push(case(call.with.clone().into()));
            }
            let mut samples = fields_of(kind, manifest, &own_path).into_iter().map(case);
            let first = samples.next();
            all.extend(samples.chain(first.clone()).chain(first.clone().map(with_circumstances)));
            broad.extend(first);
        }
        Self { own, broad, all }
    }
}

/// Drops the steps that expect a crash or a spent limit. The author knows of those, so they are no findings.
fn without_expected_failures(mut case: Case) -> Option<Case> {
    let is_known =
        |step: &Case| matches!(step.expect, Some(Expected::Failure(failure)) if failure != Failure::Error);
    if case.steps().iter().all(is_known) {
        return None;
    }
    case.steps.retain(|step| !is_known(step));
    Some(case)
}

/// Drops what a case expects, and gives each response as text. TOML could not hold every mutant of its `json`.
pub fn prepared(case: Case) -> Case {
    let Case { timeout, after, clock, event, without, config, with, mut given, steps, .. } = case;
    for exchange in &mut given.http {
        let json = exchange.json.take();
        exchange.body = exchange.body.take().or(json.map(|json| json.to_string()));
    }
    let steps = steps.into_iter().map(prepared).collect();
    Case { timeout, after, clock, event, without, config, with, given, steps, ..Case::default() }
}

/// Adds the fields that only some agents give.
fn with_circumstances(mut case: Case) -> Case {
    case.with.extend(circumstances());
    case
}

fn circumstances() -> Map<String, Value> {
    fields(json!({
        "call_id": "call_1", "permission_mode": "plan", "subagent": { "id": "a1", "type": "Explore" },
        "background": true, "usage": 940, "branch": "main",
    }))
}

/// Returns values that a real event of this kind may have, and that a case usually leaves out. `words` are the
/// author's, which may be the names of tools or branches.
pub fn optional_fields(kind: EventKind, words: &[String]) -> Vec<(String, Value)> {
    let mut all = Vec::from_iter(circumstances());
    let mut add = |key: &str, values: Value| {
        all.extend(json::items(&values).iter().map(|value| (key.to_owned(), value.clone())));
    };
    add("agent", json!(["claude"]));
    add("cwd", json!([format!("{WORKSPACE}/a"), "/"]));
    add("branch", json!(["feature/a-1", ""]));
    add("branch", json!(words));
    match kind {
        EventKind::PostToolCall => {
            add("failed", json!([true, false]));
            add("result", json!(["a", { "stdout": "a", "stderr": "", "code": 1 }]));
        }
        EventKind::Stop | EventKind::SubagentStop => add("rejections", json!([1, 2, 3, 10])),
        EventKind::SessionStart => add("source", json!(["startup", "resume", "clear", "compact"])),
        EventKind::PreCompact => add("trigger", json!(["auto", "manual"])),
        EventKind::Notification => add("kind", json!(words)),
        _ => {}
    }
    if kind.is_tool_call() {
        let names = words.iter().filter(|word| word.contains('.') || word.starts_with(char::is_uppercase));
        let tool = |name: &String| if name.contains('.') { name.clone() } else { format!("claude.{name}") };
        add("tool", names.map(tool).collect());
    }
    all
}

/// Returns the fields of each sample event of this kind. The first sample is the most complete.
fn fields_of(kind: EventKind, manifest: &Manifest, path: &str) -> Vec<Value> {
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
            let [shell, _, write, ..] = calls(path);
            let arguments: Map<_, _> = fields(shell.1).into_iter().chain(fields(write.1)).collect();
            let broad =
                call(shell.0, arguments.into(), calls(path).into_iter().map(|(.., action)| action).collect());
            let mut all = vec![broad];
            all.extend(calls(path).map(|(tool, arguments, action)| call(tool, arguments, json!([action]))));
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

/// Adds the fields that the manifest's matcher and decisions call for.
fn event(mut with: Value, manifest: &Manifest) -> Map<String, Value> {
    if let Some(agent) = example(&manifest.matcher.agents) {
        with["agent"] = agent.into();
    }
    if manifest.decisions.is_some() {
        with["request"] = "Fix the failing test, please.".into();
        with["agent_model"] = json!({ "provider": "anthropic", "model": "agent" });
    }
    fields(with)
}

fn simplest_config(manifest: &Manifest) -> Option<Map<String, Value>> {
    Some(fields(simplest_value(manifest.config.as_ref()?))).filter(|config| !config.is_empty())
}

/// Returns a path that matches a glob, unless the glob has a class of characters.
fn example_path(glob: &str) -> String {
    let mut parts = glob.split('{');
    let first = parts.next().unwrap_or_default().to_owned();
    let chosen = parts.fold(first, |path, part| {
        let (choices, rest) = part.split_once('}').unwrap_or((part, ""));
        [&path, choices.split(',').next().unwrap_or_default(), rest].concat()
    });
    chosen.replace("**/", "").replace("**", "a").replace(['*', '?'], "a")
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
    if let Some(read) = &asks.read {
        let named = read.globs.iter().take(NAMED_FILES_LIMIT).map(|glob| example_path(glob.as_str()));
        for path in named.chain([OTHERS.to_owned()]) {
            let text = Format::of_file(&path).and_then(|format| format.write(&json!({ "name": "a" })));
            fixtures.files.insert(path, File::Text(text.unwrap_or_else(|| NOTES.to_owned())));
        }
    }
    if asks.status.is_some() {
        let listing = [
            (".git", State::Repository),
            (".env", State::Ignored),
            ("README.md", State::Committed),
            ("build/", State::Ignored),
            ("notes.txt", State::Untracked),
            ("src/lib.rs", State::Staged),
            ("src/main.rs", State::Unstaged),
        ];
        let listing = listing.map(|(path, state)| (path.to_owned(), States(vec![state])));
        fixtures.status = Some(Repository::Listed(listing.into()));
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
            body: Some(json!({ "ok": true, "items": ["a"] }).to_string()),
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
