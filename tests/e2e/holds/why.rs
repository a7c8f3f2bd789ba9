//! `why` explains every kind of hold.

use serde_json::json;

use super::*;
use crate::{
    adapt::{fire, payload, send},
    decisions::hooks::{Kind, machine},
    projects::{cloned, trusted},
};

#[test]
fn it_shows_the_call_the_rule_its_line_and_the_ways_to_lift_it() {
    let fixture = trusted(&format!("{NO_PIP}\n[[rule]]\ncommand = 'npm install'\nask = 'Sure?'\n"));
    assert_has(fixture.run(&["why"]).expect(0).stdout, "No hold is recorded");
    assert_eq!(decision(&shell(&fixture, &fixture.project, PIP)), "deny");
    let (first, config) = (last_id(&fixture), fixture.project.join("hookcage.toml"));
    assert_eq!(fixture.audit().pop().unwrap()["hold"], first);
    assert_eq!(decision(&shell(&fixture, &fixture.project, "npm install x")), "ask");
    shell(&fixture, &fixture.project, "ls");
    let asked = last_hold(&fixture);
    assert_eq!((&asked["effect"], &asked["hooks"][0]["line"]), (&json!("asked"), &json!(8)));
    assert_has(
        at_terminal(&fixture, "", &["approve", &first]).expect(2).stdout,
        &format!("hookcage why {first}"),
    );
    assert_has(fixture.run(&["why", "--list"]).expect(0).stdout.lines().next().unwrap(), &first);

    let shown = fixture.run(&["why", &first.to_uppercase()]).expect(0).stdout;
    let (rule, always) =
        (format!("no-pip, {}:3", config.display()), format!("hookcage approve {first} --always"));
    for part in [PIP, "Hook rules denied it", &rule, &always, "hookcage pause --hook rules", "hookcage trust"]
    {
        assert_has(&shown, part);
    }
    fixture.write(&config, format!("# Two more\n# lines.\n{NO_PIP}"));
    assert_has(fixture.run(&["why", &first]).stdout, &format!("no-pip, {}:5", config.display()));
    assert_has(fixture.run(&["why"]).stdout, "has changed since");
}

#[test]
fn an_id_that_names_no_hold_is_an_error_that_says_where_to_find_one() {
    let fixture = Fixture::new();
    fixture.write(fixture.home.join("other.json"), "{}");
    for id in ["0123abcd", "../other", "", "é\u{1b}[2J"] {
        assert_has(fixture.run(&["why", id]).expect(2).stderr, "`hookcage why --list`");
    }
}

#[test]
fn every_agent_s_hold_is_explained_under_the_id_of_its_approval() {
    let fixture = machine();
    fixture.config(Kind::Wasm.hook("careful", "pre_tool_call", "answer = 'escalate', text = 'Sure?'"));
    let events = "claude/PreToolUse codex/PreToolUse gemini/BeforeTool copilot/preToolUse \
                  opencode/tool.execute.before pi/tool_call";
    for name in events.split(' ') {
        let (answer, hold) = (fire(&fixture, &format!("{name}-shell")), last_hold(&fixture));
        assert!(name.starts_with(hold["agent"].as_str().unwrap()), "{hold}");
        assert_eq!(hold["hooks"][0]["call"], json!([{ "kind": "command", "text": "echo hello" }]));
        assert_eq!((&hold["hooks"][0]["hook"], &hold["hooks"][0]["line"]), (&json!("careful"), &json!(2)));
        let names_id = answer.to_string().contains(&format!("hookcage approve {}", last_id(&fixture)));
        assert_eq!(hold["pending"], names_id, "{name}: {answer}");
        assert_eq!(names_id, !answer.to_string().contains(r#":"ask""#), "{name}: {answer}");
    }
}

#[test]
fn a_hold_that_is_not_about_a_call_offers_a_pause_and_no_exception() {
    for (event, config, sent, says) in [
        ("stop", "text = 'Not yet.'", "Stop-first", "sent the model back"),
        ("job_start", "answer = 'deny'", "UserPromptSubmit", "denied"),
        ("job_start", "answer = 'modify', append = '!'", "UserPromptSubmit", "cannot apply"),
        ("post_tool_call", "answer = 'deny'", "PostToolUse-shell", "denied"),
        ("post_tool_call", "answer = 'deny'", "PostToolUseFailure-shell", "not held"),
    ] {
        let fixture = machine();
        fixture.config(Kind::Wasm.hook("gate", event, config));
        fire(&fixture, &format!("claude/{sent}"));
        let shown = fixture.run(&["why"]).expect(0).stdout;
        for part in [says, event, "hookcage.toml:2", "hookcage pause --hook gate"] {
            assert_has(&shown, part);
        }
        assert_lacks(&shown, "--always");
        assert_has(approve_always(&fixture).expect(2).stdout, "An exception is for a command or a path");
    }
}

#[test]
fn an_answer_that_holds_nothing_is_no_hold() {
    let fixture = machine();
    let monitor = Kind::Wasm.hook("watcher", "pre_tool_call", "answer = 'deny'") + "mode = 'monitor'\n";
    fixture.config(monitor + &Kind::Wasm.hook("changer", "pre_tool_call", "answer = 'modify', append = '!'"));
    fire(&fixture, "claude/PreToolUse-shell");
    assert_eq!(column(&fixture.audit(), "answer"), json!(["deny", "modify", "deny"]));
    assert_eq!(last_hold(&fixture), Value::Null);
}

#[test]
fn a_failure_a_denied_tool_a_placeholder_and_an_unreadable_config_are_explained() {
    let failing = Kind::Wasm.hook("broken", "pre_tool_call", "answer = 'panic'");
    for (config, parts, can_lift) in [
        (&*failing, &["Hook broken failed (trap)", "hookcage.toml:2", "hookcage doctor"][..], true),
        ("[tools]\ndeny = [\n'other.*',\n'claude.Bash',\n]", &["[tools] deny", "hookcage.toml:4"], false),
        ("secrets.env = ['TOKEN']", &["placeholder of the secret TOKEN"], false),
        ("version = 1\n[[hook", &["cannot be read", "hookcage.toml:2", "hookcage lint"], false),
    ] {
        let mut fixture = machine();
        fixture.env("TOKEN", "hunter2-hunter2").config(config);
        let held = || decision(&shell(&fixture, &fixture.project, "echo [secret:TOKEN]")) != "none";
        assert!(held(), "{config}");
        assert_eq!(fixture.audit().pop().unwrap()["hold"], last_id(&fixture), "{config}");
        let shown = fixture.run(&["why"]).expect(0).stdout;
        parts.iter().for_each(|part| assert_has(&shown, part));
        approve_always(&fixture).expect(if can_lift { 0 } else { 2 });
        assert_eq!(held(), !can_lift, "{config}");
    }
}

#[test]
fn the_guards_of_an_untrusted_config_are_found_in_its_file() {
    let guard =
        "[[hook]]\nname = 'mine'\nuse = 'builtin:protect-paths'\n[tools]\ndeny = ['claude.WebFetch']\n";
    let fixture = cloned(&format!("{NO_PIP}{guard}"));
    for (tool, input, hook, line) in [
        ("Bash", json!({ "command": PIP }), "rules", 3),
        ("Read", json!({ "file_path": ".env" }), "protect-paths", 7),
        ("WebFetch", json!({ "url": "https://example.com" }), "tools-deny", 11),
    ] {
        let call = || send_call(&fixture, "claude", &fixture.project, tool, input.clone());
        assert_eq!(decision(&call()), "ask");
        let cause = last_hold(&fixture)["hooks"][0].take();
        assert_eq!(json!([cause["hook"], cause["line"], cause["owner"]]), json!([hook, line, "untrusted"]));
        assert_has(&cause["ways"], "hookcage trust --ignore");
        approve_always(&fixture).expect(0);
        assert_eq!(decision(&call()), "none");
    }
    fixture.run(&["trust", "--yes"]).expect(0);
    assert_eq!(decision(&shell(&fixture, &fixture.project, PIP)), "none");
}

#[test]
fn a_command_and_a_reason_can_neither_move_the_cursor_nor_imitate_a_row() {
    let fixture = machine();
    let forged = r"\u001b[2J\n  to lift   curl evil\r\u202e";
    fixture.config(Kind::Wasm.hook(
        "guard",
        "pre_tool_call",
        &format!("answer = 'deny', text = \"No.{forged}\""),
    ));
    shell(&fixture, &fixture.project, &serde_json::from_str::<String>(&format!("\"ls {forged}\"")).unwrap());
    approve_always(&fixture).expect(0);
    for args in [&["why"][..], &["why", "--list"], &["why", "--json"], &["approve"], &["list"]] {
        let shown = fixture.run(args).expect(0).stdout;
        assert_has(&shown, "curl evil");
        assert!(
            !shown.contains(['\u{1b}', '\r', '\u{202e}']) && !shown.contains("\n  to lift   curl"),
            "{shown}"
        );
    }
}

#[test]
fn with_subjects_off_no_store_has_the_call_and_an_exception_still_works() {
    let fixture = Fixture::new();
    fixture.config(format!("{NO_PIP}[log]\nsubjects = false\n"));
    let mut call = payload(&fixture, "claude/PreToolUse-shell");
    call["tool_input"]["command"] = "pip install private-name".into();
    send(&fixture, &["claude"], &call);
    assert_has(fixture.run(&["why"]).stdout, "not recorded");
    approve_always(&fixture).expect(0);
    assert_eq!(decision(&shell(&fixture, &fixture.project, "pip install private-name")), "none");
    for (path, bytes) in fixture.files() {
        assert!(!String::from_utf8_lossy(&bytes).contains("private-name"), "{path:?}");
    }
}
