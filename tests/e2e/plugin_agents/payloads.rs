//! `adapt`, on payloads that the plugins sent under the real clients.

use serde_json::{Value, json};

use super::*;
use crate::adapt::{fire, payload, send};

const CALLS: [&str; 2] = ["opencode/tool.execute.before", "pi/tool_call"];

/// Sends a call to a tool, and returns whether it is denied.
fn is_denied(fixture: &Fixture, agent: &str, tool: &str, input: Value, servers: &[&str]) -> bool {
    let mut call = payload(fixture, &format!("{}-shell", CALLS[usize::from(agent == "pi")]));
    (call["tool_name"], call["tool_input"]) = (tool.into(), input);
    if agent == "opencode" {
        call["mcp_servers"] = json!(servers);
    }
    send(fixture, &[agent], call)["deny"].is_string()
}

#[test]
fn a_rule_reads_the_command_the_path_and_the_text_of_each_tool() {
    let fixture = machine(
        "[[rule]]\ncommand = 'echo'\ndeny = 'A command.'\n[[rule]]\nread = 'gone.txt'\ndeny = 'A read.'\n\
         [[rule]]\nwrite = 'a.txt'\ncontent = '^one'\ndeny = 'A write.'\n\
         [[rule]]\nwrite = 'a.txt'\ncontent = '^two'\ndeny = 'An edit.'\n",
    );
    for call in CALLS {
        for (tool, reason) in
            [("shell", "A command."), ("read", "A read."), ("write", "A write."), ("edit", "An edit.")]
        {
            assert_has(&fire(&fixture, &format!("{call}-{tool}"))["deny"], reason);
        }
    }
}

#[test]
fn protect_paths_sees_a_path_however_the_client_lets_it_be_spelled() {
    let fixture =
        machine("[[hook]]\nuse = 'builtin:protect-paths'\ntimeout = '30s'\nconfig.no_write = ['./my file']");
    let patch = "*** Begin Patch\n*** Update File: a\n*** Move to: my file\n@@\n-a\n+b\n*** End Patch";
    let in_home = |path: &str| fixture.root.join(path);
    for (agent, tool, input) in [
        ("pi", "read", json!({ "path": "@.env" })),
        ("pi", "read", json!({ "path": format!("@file://{}/%2Eenv", fixture.project.display()) })),
        ("pi", "write", json!({ "path": "my\u{a0}file", "content": "" })),
        ("pi", "grep", json!({ "pattern": "KEY", "glob": ".env" })),
        // Under Codex, a tool of this name has no action.
        ("pi", "exec", json!({ "command": "cat .env" })),
        ("pi", "read", json!({ "path": "~/.pi/agent/mcp-auth.json" })),
        ("pi", "write", json!({ "path": "~/.pi/agent/extensions/hookcage.js", "content": "" })),
        ("pi", "write", json!({ "path": ".pi/settings.json", "content": "" })),
        ("opencode", "apply_patch", json!({ "patchText": patch })),
        ("opencode", "grep", json!({ "pattern": "KEY", "include": ".env" })),
        ("opencode", "bash", json!({ "command": "touch '../my file'", "workdir": "sub" })),
        ("opencode", "read", json!({ "filePath": in_home(".local/share/opencode/mcp-auth.json") })),
        ("opencode", "write", json!({ "filePath": ".opencode/plugins/a.js", "content": "" })),
        (
            "opencode",
            "write",
            json!({ "filePath": in_home(".config/opencode/opencode.json"), "content": "" }),
        ),
    ] {
        assert!(is_denied(&fixture, agent, tool, input.clone(), &[]), "{agent} {tool} {input}");
    }
    assert!(!is_denied(&fixture, "pi", "read", json!({ "path": "@main.py" }), &[]));
    assert!(!is_denied(&fixture, "opencode", "write", json!({ "filePath": "main.py", "content": "" }), &[]));
}

#[test]
fn opencode_s_name_for_an_mcp_tool_is_split_at_its_configured_server() {
    let fixture = machine("[tools]\ndeny = ['my_db.*', 'apply.*', 'opencode.own_tool']");
    for (tool, servers, expected) in [
        ("my_db_drop", &["my_db"][..], true),
        ("my_db_drop", &["my"], false),
        ("my_db_drop", &["my", "my_db"], true),
        ("my_db_drop", &[], true),
        ("apply_patch", &["apply"], false),
        ("own_tool", &[], true),
    ] {
        assert_eq!(is_denied(&fixture, "opencode", tool, json!({}), servers), expected, "{tool} {servers:?}");
    }
}

#[test]
fn an_escalation_is_a_question_only_where_the_person_can_be_asked() {
    let fixture = machine(&probe("asker", "pre_tool_call", "answer = 'escalate', text = 'Sure?'"));
    for call in CALLS {
        assert_has(&fire(&fixture, &format!("{call}-shell"))["deny"], "approve");
    }
    let mut call = payload(&fixture, "pi/tool_call-write");
    call["can_ask"] = true.into();
    assert_has(&send(&fixture, &["pi"], call)["ask"], "Sure?");
}

#[test]
fn a_prompt_of_the_agent_s_own_does_not_renew_the_stop_budget() {
    let fixture = machine(&probe("objector", "stop", "text = 'Go on.'"));
    let objects = || fire(&fixture, "pi/agent_before_settle")["deny"].is_string();
    let mut prompt = payload(&fixture, "pi/input");
    send(&fixture, &["pi"], &prompt);
    assert_eq!([objects(), objects(), objects(), objects()], [true, true, true, false]);
    for is_automatic in [true, false] {
        prompt["is_automatic"] = is_automatic.into();
        send(&fixture, &["pi"], &prompt);
        assert_eq!(objects(), !is_automatic);
    }
}
