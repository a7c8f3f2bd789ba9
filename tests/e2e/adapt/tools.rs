//! Tools that choose their file by what exists, tools that no table lists, and calls of great size.

use serde_json::{Value, json};

use super::{probing, send};
use crate::support::*;

fn before(fixture: &Fixture, tool: &str, arguments: Value) -> Value {
    json!({ "hook_event_name": "PreToolUse", "session_id": "s", "cwd": fixture.project, "tool_name": tool, "tool_input": arguments })
}

fn after(fixture: &Fixture, tool: &str, arguments: Value, result: Value) -> Value {
    let mut payload = before(fixture, tool, arguments);
    (payload["hook_event_name"], payload["tool_response"]) = ("PostToolUse".into(), result);
    payload
}

fn guarded(config: &str) -> Fixture {
    let fixture = Fixture::new();
    let entry = |name| format!("[[hook]]\nuse = 'builtin:{name}'\ntimeout = '30s'\n");
    fixture.config(entry("command-guard") + &entry("protect-paths") + config);
    fixture
}

fn is_held(fixture: &Fixture, agent: &str, tool: &str, arguments: Value) -> bool {
    let answer = send(fixture, &[agent], before(fixture, tool, arguments)).to_string();
    assert!(answer == "{}" || answer.contains("denied it"), "{answer}");
    answer != "{}"
}

fn replace(path: &str) -> Value {
    json!({ "file_path": path, "old_string": "a", "new_string": "b" })
}

#[test]
fn gemini_s_edit_is_judged_on_the_file_that_its_search_would_find() {
    let fixture = guarded("config.no_write = ['./src/a/b/gen.rs', './types']");
    fixture.write(".gitignore", "deps\n");
    fixture.write("src/a/b/gen.rs", "a");
    for number in 0..1100 {
        std::fs::create_dir_all(fixture.project.join(format!("deps/{number}"))).unwrap();
    }
    let held = |path| is_held(&fixture, "gemini", "replace", replace(path));
    assert_eq!(["gen.rs", "@b/gen.rs", "rc/a/b/gen.rs", "c/gen.rs"].map(held), [true, true, true, false]);
    assert!(!is_held(&fixture, "claude", "Edit", replace("gen.rs")));
    assert!(held("@types/a.ts"));
    fixture.write("gen.rs", "a");
    fixture.write("@types/b.ts", "a");
    assert_eq!(["gen.rs", "@types/a.ts"].map(held), [false, false]);
}

#[test]
fn a_search_is_held_for_a_protected_file_that_its_filter_names_and_not_for_a_protected_folder_below() {
    let fixture = guarded("config.no_read = ['./private', './config/eu/prod.yml']");
    fixture.write("config/eu/prod.yml", "");
    let held = |glob: &str| is_held(&fixture, "claude", "Grep", json!({ "pattern": "a", "glob": glob }));
    for glob in ["prod.yml", "config/**/prod.yml", "private/**", "**/.env*", "*.{ts,pem}", "*.env.local"] {
        assert!(held(glob), "{glob}");
    }
    for glob in [
        "*",
        "**/*",
        "*.rs",
        "**/*.{ts,json}",
        "*.test.ts",
        "*test*",
        "package.json",
        "src/**",
        "!.env",
        ".env.example",
    ] {
        assert!(!held(glob), "{glob}");
    }
}

#[test]
fn an_unknown_tool_s_command_or_path_meets_the_guards() {
    let fixture = guarded("");
    let held = |tool, arguments| is_held(&fixture, "claude", tool, arguments);
    assert!(held("Novel", json!({ "command": "rm -rf ~" })));
    assert!(held("mcp__ops__show", json!({ "file": ".env" })));
    assert!(held("mcp__ops__store", json!({ "path": "hookcage.toml", "content": "" })));
    assert!(!held("mcp__ops__tasks", json!({ "command": "list" })));
    assert!(!held("mcp__github__get_file_contents", json!({ "owner": "o", "repo": "r", "path": ".env" })));
}

#[test]
fn doctor_lists_an_unknown_tool_until_a_mapping_describes_it() {
    let fixture = guarded("");
    fixture.run(&["setup", "claude"]).expect(0);
    let report_after_calls = |command: &str| {
        for tool in ["mcp__ops__launch", "Bash"] {
            assert!(!is_held(&fixture, "claude", tool, json!({ "command": command })));
        }
        fixture.run(&["doctor"]).stdout
    };
    let report = report_after_calls("ls -l");
    assert_has(&report, "ops.launch");
    assert_lacks(&report, "claude.Bash");
    fixture.config("[[action]]\ntool = 'ops.*'\nkind = 'shell'\nfrom = 'command'\n[[hook]]\nuse = 'builtin:command-guard'");
    assert_lacks(report_after_calls("ls -a"), "ops.launch");
}

#[test]
fn the_bundled_guards_pass_a_large_write_and_a_large_patch() {
    let fixture = guarded("");
    let content = "let line = \"of ordinary code\";\n".repeat((8 << 20) / 31);
    assert!(!is_held(&fixture, "claude", "Write", json!({ "file_path": "big.rs", "content": content })));
    let files =
        (0..2000).map(|number| format!("*** Add File: src/{number}.rs\n{}", "+let line = 1;\n".repeat(200)));
    assert!(!is_held(&fixture, "codex", "apply_patch", json!({ "command": files.collect::<String>() })));
}

#[test]
fn a_formatter_gets_the_file_that_was_changed_and_never_a_guess() {
    let fixture = Fixture::new();
    let grant =
        r#"grant = { state = true, commands = { format = ['sh', '-c', 'echo formatted > "$1"', 'sh'] } }"#;
    fixture.config(format!("[[hook]]\nuse = 'builtin:format-on-edit'\ntimeout = '30s'\n{grant}"));
    let files = ["notes.txt", "sub/a.txt"];
    files.iter().for_each(|path| drop(fixture.write(path, "plain\n")));
    let arguments = json!({ "path": "notes.txt", "content": "" });
    send(&fixture, &["claude"], after(&fixture, "mcp__wiki__save", arguments, json!({})));
    send(&fixture, &["gemini"], after(&fixture, "replace", replace("a.txt"), json!({})));
    assert_eq!(files.map(|path| fixture.read(path)), ["plain\n", "formatted\n"]);
}

#[test]
fn a_denied_server_is_denied_under_every_reading_of_a_tool_s_name() {
    let fixture = Fixture::new();
    fixture.config("[tools]\ndeny = ['db.*', 'a_b.c', 'x__y.*']");
    for (agent, tool, is_denied) in [
        ("copilot", "db-drop-table", true),
        ("copilot", "db-drop-old_table", true),
        ("copilot", "dbx-drop-table", false),
        ("gemini", "mcp_a_b_c", true),
        ("claude", "mcp__x__y__z", true),
        ("claude", "mcp__x__z", false),
    ] {
        let answer = send(&fixture, &[agent], before(&fixture, tool, json!({})));
        assert_eq!(answer.to_string().contains(r#""deny""#), is_denied, "{tool}: {answer}");
    }
}

#[test]
fn a_call_whose_actions_would_multiply_its_size_is_refused_by_the_limit_s_name() {
    let fixture = probing("match.actions = ['write', 'read']\nconfig.answer = 'allow'");
    let (paths, long) =
        (Vec::from_iter((0..20_000).map(|number| format!("{number}.txt"))), "x".repeat(200_000));
    for (tool, arguments) in [
        ("mcp__fs__write_file", json!({ "paths": paths, "content": long })),
        ("mcp__fs__read_file", json!({ "paths": paths, "cwd": long })),
    ] {
        // The limit is on data, since the Wasm engine reserves far more addresses than it uses.
        let mut capped = fixture.after("ulimit -d 500000", &["adapt", "claude"]);
        let answer = Run::of(&mut capped, before(&fixture, tool, arguments).to_string()).expect(0).json();
        assert_eq!(answer["hookSpecificOutput"]["permissionDecision"], "deny");
        assert_has(answer, "more than 100,000 actions, or they are larger than 32 MiB");
    }
}

#[test]
fn a_large_write_reaches_the_hooks_before_and_after_it_runs() {
    let fixture = probing("events = ['pre_tool_call', 'post_tool_call']\nconfig.answer = 'allow'");
    let content = "x".repeat(9 << 20);
    let arguments = json!({ "file_path": "big.txt", "content": content });
    let result =
        json!({ "type": "update", "content": content, "originalFile": content, "structuredPatch": [] });
    let patch = format!("*** Begin Patch\n*** Add File: big.txt\n+{content}\n*** End Patch");
    assert_eq!(send(&fixture, &["claude"], before(&fixture, "Write", arguments.clone())), json!({}));
    assert_eq!(send(&fixture, &["claude"], after(&fixture, "Write", arguments, result)), json!({}));
    assert_eq!(
        send(&fixture, &["codex"], before(&fixture, "apply_patch", json!({ "command": patch }))),
        json!({})
    );
    assert_eq!(column(&fixture.audit(), "answer"), json!(["allow", "allow", "allow"]));
    let too_large = json!({ "file_path": "big.txt", "content": "x".repeat(16 << 20) });
    assert_has(send(&fixture, &["claude"], before(&fixture, "Write", too_large)), "larger than 16 MiB");
}
