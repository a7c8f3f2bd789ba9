//! Transcripts that the real clients wrote, each with what the hooks held while it was written.

use std::{collections::BTreeSet, fs, path::Path};

use serde::{Deserialize, Serialize};

use super::*;

const SAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/clients/transcripts");

/// The home folder in the samples.
const HOME: &str = "/home/dev";

/// `echo` gives each event that it gets as its reason, so that equal reasons mean equal events.
const POLICY: &str = r#"
[tools]
deny = ["my-db.drop-table"]

[[hook]]
name = "echo"
use = "probe.wasm"
mode = "monitor"
timeout = "30s"
events = ["job_start", "pre_tool_call"]
config = { answer = "deny", steps = [["event"]] }

[[hook]]
name = "needles"
use = "probe.wasm"
mode = "monitor"
timeout = "30s"
events = ["post_tool_call"]
config = { answer = "deny", text = "Sharp.", when = "a needle" }

[[rule]]
command = "pip install"
deny = "Use uv."

[[rule]]
command = "git commit"
branch = "main"
deny = "Make a branch first."

[[rule]]
write = "gen/**"
deny = "Generated."

[[rule]]
content = "TODO"
ask = "Finish it."

[[rule]]
prompt = "^Deploy"
deny = "Not from here."

[[rule]]
name = "read-notes"
event = "post_tool_call"
read = "notes.txt"
advise = "These are private."

[[rule]]
command = "echo after"
after = "read-notes"
ask = "It may repeat the notes."
"#;

/// Makes the machine on which the sessions run.
pub fn machine() -> Fixture {
    let fixture = Fixture::new();
    fixture.probe_asking(fixture.home.join("probe.wasm"), json!({}));
    fixture.config(POLICY);
    fixture.write("notes.txt", "a needle\n");
    fixture.write("sub/empty.txt", "");
    fixture
}

/// One hold, as the audit log and a replay both describe it.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Hold {
    hook: String,
    session: String,
    event: String,
    tool: Option<String>,
    subject: Option<String>,
    answer: String,
    reason: String,
}

impl Hold {
    fn of(hook: &Value, hold: &Value) -> Self {
        let text = |key: &str| hold[key].as_str().unwrap().to_owned();
        let mut reason = text("reason");
        // A job gets a new id, the time left varies, and Codex does not record the id of a patch in a command.
        for key in ["job: ", "timeout_ms: "] {
            if let Some((before, rest)) = reason.split_once(key) {
                reason = format!("{before}{}", rest.split_once(", ").unwrap().1);
            }
        }
        let tool = hold["tool"].as_str().map(str::to_owned);
        if tool.as_deref() == Some("codex.apply_patch")
            && let Some((before, rest)) = reason.split_once("call_id: ")
        {
            reason = format!("{before}{}", rest.split_once(", ").unwrap().1);
        }
        // The audit log has no subject for a prompt.
        let subject = tool.as_ref().and(hold["subject"].as_str()).map(str::to_owned);
        let hook = hook.as_str().unwrap().to_owned();
        Self {
            hook,
            session: text("session"),
            event: text("event"),
            tool,
            subject,
            answer: text("answer"),
            reason,
        }
    }
}

/// The holds of a live run, with which a replay must agree.
#[derive(Serialize, Deserialize)]
pub struct Agreement(BTreeSet<Hold>);

impl Agreement {
    pub fn of_log(fixture: &Fixture) -> Self {
        let is_hold = |line: &Value| {
            ["deny", "escalate"].contains(&line["answer"].as_str().unwrap())
                && ["echo", "needles", "rules"].contains(&line["hook"].as_str().unwrap())
        };
        Self(fixture.audit().into_iter().filter(is_hold).map(|line| Hold::of(&line["hook"], &line)).collect())
    }

    pub fn check(&self, fixture: &Fixture, client: &str) {
        let report = report(fixture, &["--examples", "100"]);
        let hooks = ["echo", "needles", "rules"].map(|name| hook(&report, name));
        let of_hook = |hook: &Value| {
            Vec::from_iter(
                hook["examples"].as_array().unwrap().iter().map(|held| Hold::of(&hook["name"], held)),
            )
        };
        let replayed = BTreeSet::from_iter(hooks.into_iter().flat_map(of_hook));
        let (only_live, only_replayed) =
            (Vec::from_iter(self.0.difference(&replayed)), Vec::from_iter(replayed.difference(&self.0)));
        assert!(
            only_live.is_empty() && only_replayed.is_empty(),
            "live: {only_live:#?}\nreplay: {only_replayed:#?}"
        );
        let counted: u64 =
            hooks.iter().flat_map(|hook| [&hook["denied"], &hook["asked"]]).filter_map(Value::as_u64).sum();
        assert_eq!(counted, self.0.len() as u64, "{report}");

        let rules = hook(&report, "rules")["rules"].as_array().unwrap();
        let (denied, asked, needles) = match client {
            "claude" => (json!([1, 1, 1, 0, 1, 0]), json!([0, 0, 0, 1, 0, 3]), 2),
            _ => (json!([1, 1, 2, 0, 0, 0]), json!([0, 0, 0, 1, 0, 2]), 3),
        };
        assert_eq!((column(rules, "denied"), column(rules, "asked")), (denied, asked), "{report}");
        assert_eq!(
            (&hook(&report, "needles")["denied"], &hook(&report, "tools-deny")["denied"]),
            (&needles.into(), &1.into())
        );
        assert_eq!([&report["torn_lines"]["count"], &report["unknown_lines"]["count"]], [0, 0], "{report}");
        assert!(self.0.iter().any(|hold| hold.reason.contains("subagent: Some")));
    }
}

/// Stores a client's transcripts and the live holds, without this machine's paths and the client's own prose.
pub fn save(fixture: &Fixture, client: &str, live: &Agreement) {
    let (samples, root) = (Path::new(SAMPLES).join(client), fixture.root.to_str().unwrap());
    let folder = fixture.root.join(format!(".{client}"));
    let _ = fs::remove_dir_all(&samples);
    for path in files_below(&folder.join(if client == "claude" { "projects" } else { "sessions" })) {
        let (text, mut kinds) = (fs::read_to_string(&path).unwrap().replace(root, HOME), BTreeSet::new());
        let records = text.lines().filter_map(|line| without_prose(line.parse().unwrap(), &mut kinds));
        let name = path.strip_prefix(&folder).unwrap().to_str().unwrap();
        let name = name.replace(&root.replace(|c: char| !c.is_ascii_alphanumeric(), "-"), "-home-dev");
        fixture.write(samples.join(name), String::from_iter(records.map(|record| format!("{record}\n"))));
    }
    let holds = serde_json::to_string_pretty(live).unwrap().replace(root, HOME);
    fixture.write(samples.with_extension("live.json"), holds + "\n");
}

/// Shortens a record's long texts. Of each kind that holds no step, it keeps only the first record, and its kind.
fn without_prose(mut record: Value, kinds: &mut BTreeSet<String>) -> Option<Value> {
    fn shorten(value: &mut Value) {
        match value {
            Value::String(text) if text.len() > 240 && !text.contains("Original prompt") => {
                *text = "…".to_owned()
            }
            Value::Array(items) => items.iter_mut().for_each(shorten),
            Value::Object(fields) => {
                fields.retain(|key, _| {
                    !["usage", "metadata", "internal_chat_message_metadata_passthrough"].contains(&&**key)
                });
                fields.values_mut().for_each(shorten);
            }
            _ => {}
        }
    }
    let (kind, item) =
        (record["type"].as_str().unwrap_or_default(), record["payload"]["type"].as_str().unwrap_or_default());
    let has_steps = ["", "user", "assistant", "system", "session_meta", "turn_context"].contains(&kind)
        || ["task_started", "item_completed"].contains(&item)
        || item.contains("_call");
    if has_steps {
        shorten(&mut record);
        return Some(record);
    }
    let is_first = kinds.insert(format!("{kind} {item}"));
    record.as_object_mut()?.retain(|key, _| ["type", "timestamp", "sessionId", "payload"].contains(&&**key));
    if let Some(payload) = record.get_mut("payload").and_then(Value::as_object_mut) {
        payload.retain(|key, _| key == "type");
    }
    is_first.then_some(record)
}

/// Puts a client's samples into its folder on a machine, and returns the live holds.
fn install(fixture: &Fixture, client: &str, folder: &Path) -> Agreement {
    let samples = Path::new(SAMPLES).join(client);
    let read = |path: &Path| fs::read_to_string(path).unwrap().replace(HOME, fixture.root.to_str().unwrap());
    for path in files_below(&samples) {
        fixture.write(folder.join(path.strip_prefix(&samples).unwrap()), read(&path));
    }
    // The branch of today is not the branch of then.
    fixture.write(".git/HEAD", "ref: refs/heads/today\n");
    serde_json::from_str(&read(&samples.with_extension("live.json"))).unwrap()
}

#[test]
fn a_replay_makes_the_events_and_the_holds_of_the_live_sessions() {
    for client in ["claude", "codex"] {
        let fixture = machine();
        install(&fixture, client, &fixture.root.join(format!(".{client}"))).check(&fixture, client);
    }
}

#[test]
fn transcripts_are_found_where_the_agents_variables_move_them_and_where_they_are_named() {
    let mut fixture = machine();
    fixture.config(NO_PIP);
    let [claude, codex] = ["one", "two"].map(|name| fixture.root.join(name));
    install(&fixture, "claude", &claude);
    install(&fixture, "codex", &codex);
    assert_has(replay(&fixture, &[]).expect(0).stderr, ".codex/archived_sessions");
    let agents = |fixture: &Fixture, flags: &[&str]| report(fixture, flags)["held"].clone();
    assert_eq!(agents(&fixture, &["../one"]), 1);
    assert_eq!(agents(&fixture, &["../one", "../two", "../two/sessions"]), 2);
    fixture.env("CLAUDE_CONFIG_DIR", claude.display()).env("CODEX_HOME", codex.display());
    assert_eq!(agents(&fixture, &[]), 2);
}

#[test]
fn an_archived_and_compressed_session_is_read_and_a_copy_counts_once() {
    let fixture = machine();
    let codex = fixture.root.join(".codex");
    install(&fixture, "codex", &codex);
    let before = report(&fixture, &[]);
    for (index, path) in files_below(&codex.join("sessions")).iter().enumerate() {
        let packed = ruzstd::encoding::compress_to_vec(
            &fs::read(path).unwrap()[..],
            ruzstd::encoding::CompressionLevel::Fastest,
        );
        fixture.write(codex.join(format!("archived_sessions/rollout-{index}.jsonl.zst")), packed);
    }
    let twice = report(&fixture, &[]);
    fs::remove_dir_all(codex.join("sessions")).unwrap();
    let archived = report(&fixture, &[]);
    for key in ["calls", "prompts", "held"] {
        assert_eq!([&twice[key], &archived[key]], [&before[key]; 2], "{key}");
    }
    assert!(twice["repeated"].as_u64() >= before["calls"].as_u64() && before["calls"].as_u64() > Some(15));
}
