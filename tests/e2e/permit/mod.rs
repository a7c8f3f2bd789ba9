//! The `permit` grant, which skips the agent's own permission prompt for one call.

mod agents;
mod authoring;
mod clients;
mod places;
mod voiding;

use serde_json::{Value, json};

use crate::{
    adapt::{fire, payload, send},
    decisions::hooks::{Kind, each, shell_event},
    support::*,
};

const PRE: &str = "pre_tool_call";
const REQUEST: &str = "permission_request";

const ALLOW: &str = r#"{"hookSpecificOutput":{"permissionDecision":"allow"}}"#;

/// A machine whose user's config is `config`, with the probe beside it and in the project.
fn machine(config: &str) -> Fixture {
    let (fixture, why) = (Fixture::new(), json!({ "why": "to test" }));
    let manifest =
        json!({ "events": [PRE, REQUEST, "post_tool_call"], "grants": { "permit": why, "modify": why } });
    for folder in [&fixture.home, &fixture.project] {
        fixture.probe_with(folder.join("probe.wasm"), manifest.clone());
    }
    fixture.config(config);
    fixture
}

/// A Wasm hook that has the grant and asks for a permit. `config` holds its further settings.
fn permitting_with(event: &str, config: &str) -> String {
    Kind::Wasm.hook("kind", event, &format!("steps = [['permit']], {config}")) + "grant.permit = true\n"
}

fn permitting(event: &str) -> String {
    permitting_with(event, "answer = 'allow'")
}

/// A script hook that runs a shell line. More keys can follow it.
fn script(name: &str, event: &str, line: &str) -> String {
    format!("\n[[hook]]\nname = '{name}'\nrun = {}\nevents = ['{event}']\n", json!(line))
}

fn allowing_script(event: &str) -> String {
    script("kind", event, &format!("echo '{ALLOW}'"))
}

#[track_caller]
fn is_permitted(fixture: &Fixture, event: &str) -> bool {
    fixture.call(event, shell_event("ls"))["permit"] == true
}

/// Checks whether an answer of `adapt`, in any dialect, tells the agent to skip its prompt.
fn says_allow(answer: &Value) -> bool {
    answer.to_string().contains(r#":"allow""#)
}

/// The `permit` of each audit line that has one.
fn logged(fixture: &Fixture) -> Value {
    fixture.audit().into_iter().map(|mut line| line["permit"].take()).filter(Value::is_string).collect()
}

/// An agent's payloads for one call: the one before it, and its permission request.
fn call_and_request(fixture: &Fixture, agent: &str) -> [Value; 2] {
    let (names, keys) = match agent {
        "claude" => (["PreToolUse-shell", "PermissionRequest-shell"], ["tool_input"; 2]),
        "codex" => (["PreToolUse-mcp", "PermissionRequest-mcp"], ["tool_input"; 2]),
        _ => (["preToolUse-shell", "permissionRequest-shell"], ["toolArgs", "toolInput"]),
    };
    let [call, mut request] = names.map(|name| payload(fixture, &format!("{agent}/{name}")));
    request[keys[1]] = call[keys[0]].clone();
    if let Some(session) = call.get("session_id") {
        request["session_id"] = session.clone();
    }
    [call, request]
}

#[test]
fn each_kind_of_hook_permits_with_the_grant_and_has_no_opinion_without_it() {
    for event in [PRE, REQUEST] {
        let server =
            |raw: &str| Kind::Mcp.hook("kind", event, &format!("raw = '{raw}'")) + "call = 'check'\n";
        for hook in [
            Kind::Wasm.hook("kind", event, "steps = [['permit']], answer = 'allow'"),
            Kind::Wasm.hook("kind", event, "steps = [['permit']], answer = 'advise'"),
            server(r#"{"decision": "allow", "permit": true}"#),
            server(r#"{"permit": true}"#),
            allowing_script(event),
            script("kind", event, r#"echo '{"hookSpecificOutput":{"decision":{"behavior":"allow"}}}'"#),
        ] {
            let fixture = machine(&hook);
            let outcome = fixture.call(event, shell_event("ls"));
            assert_eq!(json!([outcome["outcome"], outcome["permit"]]), json!(["allow", null]), "{hook}");
            fixture.config(hook.clone() + "grant.permit = true");
            let outcome = fixture.call(event, shell_event("ls"));
            assert_eq!(
                json!([outcome["permit"], each(&outcome, "permit")]),
                json!([true, ["used"]]),
                "{hook}"
            );
            assert_eq!(logged(&fixture), json!(["used"]), "{hook}");
        }
    }
}

#[test]
fn the_grant_alone_permits_nothing() {
    for hook in [
        Kind::Wasm.hook("kind", PRE, "answer = 'allow'"),
        Kind::Mcp.hook("kind", PRE, "answer = 'allow'"),
        Kind::Mcp.hook("kind", PRE, r#"raw = '{"decision": "allow", "permit": "no"}'"#),
        script("kind", PRE, "true"),
        script("kind", PRE, &format!("echo '{ALLOW}'; exit 1")),
    ] {
        assert!(!is_permitted(&machine(&format!("{hook}grant.permit = true")), PRE), "{hook}");
    }
}

#[test]
fn a_wasm_hook_is_told_why_its_request_is_refused() {
    let reply = |hook: &str, event| each(&machine(hook).call(event, shell_event("ls")), "reason");
    assert_has(reply(&Kind::Wasm.hook("kind", PRE, "steps = [['permit']]"), PRE), "not granted: permit");
    let late = permitting_with("post_tool_call", "answer = 'advise'");
    assert_has(reply(&late, "post_tool_call"), "only `pre_tool_call` and `permission_request`");
}

#[test]
fn a_plugin_permits_unless_another_of_its_handlers_objects_or_fails() {
    let fixture = machine("[[hook]]\nuse = './plugin'\ngrant.permit = true");
    fixture.write(fixture.home.join("plugin/.claude-plugin/plugin.json"), r#"{"name": "plugin"}"#);
    let advice =
        r#"echo '{"hookSpecificOutput":{"permissionDecision":"allow","additionalContext":"Fine."}}'"#;
    for (other, permits) in [("true", true), ("exit 1", false), ("exit 2", false)] {
        let handlers = [advice, other].map(|line| json!({ "type": "command", "command": line }));
        let hooks = json!({ "hooks": { "PreToolUse": [{ "hooks": handlers }] } });
        fixture.write(fixture.home.join("plugin/hooks/hooks.json"), hooks.to_string());
        assert_eq!(is_permitted(&fixture, PRE), permits, "{other}");
    }
}

#[test]
fn a_script_must_allow_every_part_of_a_call() {
    let fixture = machine("");
    let permits = |entry: &str, tool: &str, command: &str| {
        fixture.config(format!("{entry}\ngrant.permit = true"));
        fixture.call(PRE, json!({ "tool": tool, "arguments": { "command": command } }))["permit"] == true
    };
    let patch = |entry: &str, body| {
        permits(entry, "codex.apply_patch", &format!("*** Begin Patch\n{body}\n*** End Patch"))
    };
    let only_notes = script("kind", PRE, &format!("if grep -q notes; then echo '{ALLOW}'; fi"));
    assert!(patch(&only_notes, "*** Add File: notes-1\n+a\n*** Add File: notes-2\n+b"));
    assert!(patch(&only_notes, "*** Update File: notes-1\n*** Move to: notes-2\n-a\n+b"));
    assert!(!patch(&only_notes, "*** Add File: notes-1\n+a\n*** Add File: Makefile\n+b"));
    let only_edits = allowing_script(PRE) + "matcher = 'Edit'";
    assert!(patch(&only_edits, "*** Update File: a\n@@\n-a\n+b"));
    assert!(!patch(&only_edits, "*** Update File: a\n@@\n-a\n+b\n*** Delete File: b"));
    // The script sees this tool as `Bash` only because an argument looks like a command.
    assert!(!permits(&(allowing_script(PRE) + "matcher = 'Bash'"), "db.go", "ls -a"));
    assert!(permits(&(allowing_script(PRE) + "matcher = 'mcp__db__go'"), "db.go", "ls -a"));
}
