//! The real clients, on a scripted model. OpenCode is slow to start, so one run shows several rules.

use serde_json::{Value, json};

use super::{setup::PI_SWITCHES, *};

/// A script in the style of the community's. It also shows that it is jailed.
const GUARD: &str = r#"
import json, sys
call = json.load(sys.stdin)
if "scripted" in call["tool_input"]["command"]:
    try:
        open(call["cwd"] + "/escaped", "w")
    except OSError:
        print("No " + call["tool_name"] + " from the jail", file=sys.stderr)
        sys.exit(2)
"#;

fn token() -> String {
    format!("ghp_{}", "FAKE".repeat(9))
}

fn calls_of(fixture: &Fixture, hook: &str) -> usize {
    fixture.audit().iter().filter(|call| call["hook"] == hook).count()
}

fn has_file(fixture: &Fixture, name: &str) -> bool {
    fixture.project.join(name).exists()
}

/// Gives the client an MCP server `my_db`. Its tool `dump` answers with a token, and `drop` must never be called.
fn add_server(fixture: &Fixture, agent: &str) -> [Value; 2] {
    let plan = json!({ "tools": { "dump": [format!("dumped {}", token())], "drop": ["has dropped it"] } });
    let args = json!([peer("scripted.py"), fixture.root.join("server.log"), plan.to_string()]);
    let prefix = if agent == "pi" {
        let server = json!({ "command": "python3", "args": args, "exposure": "direct" });
        let servers = json!({ "mcpServers": { "my_db": server } });
        fixture.write(fixture.root.join(".pi/agent/mcp.json"), servers.to_string());
        "mcp__my_db__"
    } else {
        let server =
            json!({ "type": "local", "command": ["python3", args[0], args[1], args[2]], "timeout": 90000 });
        fixture.write("opencode.json", json!({ "mcp": { "my_db": server } }).to_string());
        "my_db_"
    };
    ["dump", "drop"].map(|tool| json!({ "tool": format!("{prefix}{tool}"), "input": {} }))
}

/// Both plugins are there, so this also shows that each hook runs once.
fn every_decision_on_a_job_is_obeyed(agent: &str) {
    let config = [
        "[tools]\ndeny = ['my_db.drop']\n[[hook]]\nuse = 'builtin:redact-secrets'\ntimeout = '30s'\ngrant.modify = true\n",
        "[[hook]]\nname = 'script'\nrun = 'python3 hooks/guard.py'\nevents = ['pre_tool_call']\nmatcher = 'Bash'\n",
        &probe("guard", "pre_tool_call", "answer = 'deny', when = 'denied', text = 'That is off limits.'"),
        &probe("asker", "pre_tool_call", "answer = 'escalate', when = 'asked', text = 'Sure?'"),
        &probe("changer", "pre_tool_call", "answer = 'modify', when = 'changed', append = '-by-hook'"),
        &probe("adviser", "pre_tool_call", "when = 'changed', text = 'Advice on a call.'"),
        &probe("censor", "post_tool_call", "answer = 'deny', when = '4711-out', text = 'Not for you.'"),
        &probe("greeter", "session_start", "text = 'Advice on the session.'"),
        &probe("editor", "job_start", "answer = 'modify', append = ' Be brief.', text = ''"),
        &probe("briefer", "job_start", "text = 'Advice on the prompt.'"),
        &probe("objector", "stop", "when = 'Too early', text = 'Keep working.'"),
        &probe("closer", "session_end", "answer = 'allow'"),
    ];
    let fixture = machine(&config.concat());
    fixture.write(fixture.home.join("hooks/guard.py"), GUARD);
    fixture.write("notes.txt", format!("key {}\n", token()));
    wire(&fixture, agent, "--user");
    wire(&fixture, agent, "--project");
    let [dump, drop] = add_server(&fixture, agent);
    let steps = json!([
        { "shell": "touch denied" },
        { "shell": "touch scripted" },
        { "shell": "touch asked" },
        { "shell": "touch changed" },
        { "shell": "cat notes.txt; exit 3" },
        { "shell": "echo $((4700 + 11))-out" },
        dump,
        drop,
        { "say": "Too early." },
        { "shell": "touch denied-later" },
        { "shell": "touch later" },
    ]);
    let played = fixture.drive(agent, &fixture.project, steps, &[]);
    assert_eq!(played.requests.len(), 12, "{}", played.output);
    for (turn, text) in [
        (0, "Advice on the session."),
        (0, "Advice on the prompt."),
        (0, " Be brief."),
        (1, "That is off limits."),
        (2, "No Bash from the jail"),
        (3, "hookcage approve"),
        (4, "Advice on a call."),
        (5, "key [redacted:"),
        (6, "Not for you."),
        (7, "dumped [redacted:"),
        (9, "Keep working."),
    ] {
        assert_eq!(played.requests.iter().position(|request| request.contains(text)), Some(turn), "{text}");
    }
    for text in [&token(), "4711-out", "has dropped it"] {
        assert_lacks(played.requests.concat(), text);
    }
    let files =
        ["denied", "scripted", "escaped", "asked", "changed", "changed-by-hook", "denied-later", "later"];
    let made = Vec::from_iter(files.into_iter().filter(|file| has_file(&fixture, file)));
    assert_eq!(made, ["changed-by-hook", "later"]);
    let calls = ["greeter", "briefer", "censor", "objector", "closer"].map(|hook| calls_of(&fixture, hook));
    assert_eq!(calls, [1, 1, 5, 2, 1]);
}

#[test]
#[ignore = "needs the clients"]
fn opencode_run_obeys_every_decision_on_a_job_once() {
    every_decision_on_a_job_is_obeyed("opencode");
}

#[test]
#[ignore = "needs the clients"]
fn pi_obeys_every_decision_on_a_job_once() {
    every_decision_on_a_job_is_obeyed("pi");
}

#[test]
#[ignore = "needs the clients"]
fn opencode_s_server_obeys_hooks_on_permits_errors_subagents_compaction_and_stops() {
    let config = [
        "[[rule]]\ncommand = 'touch'\npermit = true\n",
        &probe("editor", "post_tool_call", "answer = 'modify', when = 'File not found', value = 'Reworded.'"),
        &probe("briefer", "subagent_start", "text = 'Advice for the subagent.'"),
        &probe("reviewer", "subagent_stop", "when = 'Too early', text = 'Look again.'"),
        &probe("watcher", "pre_compact", "answer = 'allow'"),
        &probe("reminder", "post_compact", "text = 'After the compaction.'"),
        &probe("objector", "stop", "when = 'Too early', text = 'Keep working.'"),
    ];
    let fixture = machine(&config.concat());
    let events = "post_tool_call subagent_start subagent_stop pre_compact post_compact stop";
    let manifest =
        json!({ "events": Vec::from_iter(events.split(' ')), "grants": { "modify": { "why": "to test" } } });
    fixture.probe_with(fixture.home.join("probe.wasm"), manifest);
    wire(&fixture, "opencode", "--user");
    let steps = json!([
        { "tool": "read", "input": { "filePath": "gone.txt" } },
        { "tool": "task", "input": { "description": "Look", "prompt": "Look.", "subagent_type": "general" } },
        { "say": "Too early." },
        { "say": "Found it." },
        { "shell": "touch permitted", "tokens": 199000 },
        { "say": "Too early." },
        { "say": "Done." },
    ]);
    let played = fixture.drive("opencode", &fixture.project, steps, &["--interactive", "--no-approve"]);
    for (turn, text) in [
        (1, "Reworded."),
        (2, "Advice for the subagent."),
        (3, "Look again."),
        (4, "Found it."),
        (5, "After the compaction."),
        (6, "Keep working."),
    ] {
        assert_eq!(played.requests.iter().position(|request| request.contains(text)), Some(turn), "{text}");
    }
    assert_lacks(played.requests.concat(), "File not found");
    assert_has(&played.requests[6], "After the compaction.");
    assert!(has_file(&fixture, "permitted"));
    assert_eq!(calls_of(&fixture, "watcher"), 1);
}

#[test]
#[ignore = "needs the clients"]
fn a_denied_prompt_never_reaches_the_model_and_the_person_reads_why() {
    for (agent, status) in [("opencode", 1), ("pi", 0)] {
        let fixture = machine(&probe("gate", "job_start", "answer = 'deny', text = 'Not today.'"));
        wire(&fixture, agent, "--user");
        let played = fixture.drive_to_status(status, agent, &fixture.project, json!([]), &[]);
        assert_eq!(played.requests, [""; 0]);
        assert_has(played.output, "Not today.");
    }
}

#[test]
#[ignore = "needs the clients"]
fn pi_asks_the_person_and_runs_the_call_only_on_a_yes() {
    for flags in [&["--interactive"][..], &["--interactive", "--confirm"]] {
        let asker = probe("asker", "pre_tool_call", "answer = 'escalate', text = 'Sure?'");
        let fixture = machine(&asker);
        wire(&fixture, "pi", "--user");
        wire(&fixture, "pi", "--project");
        let played = fixture.drive("pi", &fixture.project, json!([{ "shell": "touch made" }]), flags);
        assert_eq!(played.output.matches("Sure?").count(), 1, "{}", played.output);
        assert_eq!(has_file(&fixture, "made"), flags.contains(&"--confirm"));
        assert_eq!(played.requests[1].contains("the user said no"), !flags.contains(&"--confirm"));
    }
}

#[test]
#[ignore = "needs the clients"]
fn pi_gives_the_model_the_text_after_a_compaction_and_takes_no_turn_for_it() {
    let fixture = machine(&probe("reminder", "post_compact", "text = 'After the compaction.'"));
    wire(&fixture, "pi", "--user");
    let long = json!({ "shell": "yes aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa | head -1200" });
    let full = json!({ "shell": "true", "tokens": 199000 });
    let steps = json!([long, long, long, full, long, long, long, { "say": "Done.", "tokens": 199000 }]);
    let played = fixture.drive("pi", &fixture.project, steps, &[]);
    assert_eq!(played.requests.iter().position(|request| request.contains("After the compaction.")), Some(4));
    assert_eq!((played.requests.len(), calls_of(&fixture, "reminder")), (8, 2));
}

#[test]
#[ignore = "needs the clients"]
fn pi_s_scripts_and_its_own_spelling_of_a_path_meet_the_guards() {
    let fixture = machine("[[hook]]\nuse = 'builtin:protect-paths'\ntimeout = '30s'");
    fixture.write(".env", "KEY=swordfish-4711\n");
    fixture.write("open.txt", "open-4711\n");
    wire(&fixture, "pi", "--user");
    let script = |path| json!({ "tool": "codemode", "input": { "code": format!("return await tools.read({{ path: '{path}' }})") } });
    let steps = json!([script("@.env"), script("@open.txt")]);
    let played = fixture.drive("pi", &fixture.project, steps, &["--arg=--tools", "--arg=read,codemode"]);
    assert_has(&played.requests[1], "protect-paths");
    assert_has(&played.requests[2], "open-4711");
    assert_lacks(&played.requests[2], "swordfish");
}

#[test]
#[ignore = "needs the clients"]
fn pi_loads_the_plugin_exactly_where_doctor_expects_it_to() {
    for (name, text, is_loaded) in PI_SWITCHES {
        let fixture = machine(&probe("watcher", "session_start", "answer = 'allow'"));
        wire(&fixture, "pi", "--user");
        fixture.write(fixture.root.join(".pi/agent").join(name), text);
        fixture.drive("pi", &fixture.project, json!([]), &[]);
        assert_eq!(calls_of(&fixture, "watcher"), usize::from(is_loaded), "{text}");
    }
}
