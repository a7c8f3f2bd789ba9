//! The guards see each tool that reads, writes, searches or runs, however the client names it or its paths.

use serde_json::{Value, json};

use crate::support::*;

const SECRET: &str = "swordfish-4711";

const CONFIG: &str = r#"
[tools]
deny = ["db.*", "my-db.*"]

[[hook]]
use = "builtin:protect-paths"
timeout = "30s"
config.no_write = ["./sub/a.txt", "./locked.txt"]
"#;

/// A project with a secret, a protected file and an ordinary one, and `setup` run with these arguments.
fn guarded(setup: &[&str]) -> Fixture {
    let fixture = Fixture::new();
    fixture.config(CONFIG);
    fixture.write(".env", format!("TOKEN={SECRET}\n"));
    fixture.write("sub/a.txt", "old\n");
    fixture.write("sub/b.txt", "old\n");
    fixture.write("main.py", "TOKEN = read_the_vault()\n");
    fixture.run(&[&["setup"], setup].concat()).expect(0);
    fixture
}

/// Plays calls, each a tool's name and its arguments. Returns the last request, which holds every result.
fn play(fixture: &Fixture, client: &str, calls: Value, flags: &[&str]) -> String {
    let calls = calls.as_array().unwrap();
    let steps = calls.iter().map(|call| json!({ "tool": call[0], "input": call[1] })).collect();
    let mut played = fixture.drive(client, &fixture.project, steps, flags);
    assert!(played.requests.len() > calls.len(), "{}", played.output);
    played.requests.pop().unwrap()
}

/// The command of an MCP server whose one tool, `drop-table`, answers with its server's name.
fn server(fixture: &Fixture, name: &str) -> Value {
    let plan = json!({ "tools": { "drop-table": [format!("{name} has dropped it")] } });
    json!({ "command": "python3", "args": [peer("scripted.py"), fixture.root.join(name), plan.to_string()], "tools": ["*"] })
}

#[test]
#[ignore = "needs the clients"]
fn claude_s_monitor_and_searches_meet_the_guards() {
    let fixture = guarded(&["claude"]);
    let monitor =
        |command| json!(["Monitor", { "command": command, "description": "Watch", "timeout_ms": 5000 }]);
    let calls = json!([
        ["ToolSearch", { "query": "select:Monitor" }],
        monitor("touch locked.txt"),
        monitor("touch free.txt"),
        ["Grep", { "pattern": "TOKEN", "output_mode": "content", "glob": ".env" }],
        ["Grep", { "pattern": "TOKEN", "output_mode": "content", "glob": "*.rs,{a,?env}" }],
        ["Grep", { "pattern": "TOKEN", "output_mode": "content", "path": " .env " }],
        ["Grep", { "pattern": "TOKEN", "output_mode": "content", "glob": "**/*.{py,rs}" }],
    ]);
    let sent = play(&fixture, "claude", calls, &[]);
    assert_lacks(&sent, SECRET);
    assert_has(&sent, "read_the_vault");
    assert!(fixture.project.join("free.txt").exists() && !fixture.project.join("locked.txt").exists());
}

#[test]
#[ignore = "needs the clients"]
fn gemini_s_searches_and_corrected_paths_meet_the_guards() {
    let fixture = guarded(&["gemini"]);
    let replace = |path| json!(["replace", { "file_path": path, "instruction": "Renew", "old_string": "old", "new_string": "new" }]);
    let calls = json!([
        ["grep_search", { "pattern": "TOKEN", "include_pattern": ".env" }],
        ["read_file", { "file_path": "%2eenv" }],
        ["grep_search", { "pattern": "TOKEN", "include_pattern": "*.py" }],
        ["write_file", { "file_path": "@.gemini/settings.json", "content": "{}" }],
        ["write_file", { "file_path": "locked.txt", "dir_path": "/tmp", "content": "new" }],
        ["write_file", { "file_path": "@free.txt", "content": "new" }],
        replace("a.txt"),
        replace("b.txt"),
    ]);
    let sent = play(&fixture, "gemini", calls, &[]);
    assert_lacks(&sent, SECRET);
    assert_has(&sent, "read_the_vault");
    assert!(
        !fixture.project.join(".gemini/settings.json").exists()
            && !fixture.project.join("locked.txt").exists()
    );
    assert_eq!(
        ["free.txt", "sub/a.txt", "sub/b.txt"].map(|path| fixture.read(path)),
        ["new", "old\n", "new\n"]
    );
}

#[test]
#[ignore = "needs the clients"]
fn copilot_s_searches_patches_and_mcp_tools_meet_the_guards_through_either_settings() {
    for setup in [&["copilot"][..], &["claude", "--project"]] {
        let fixture = guarded(setup);
        let add = |path| json!(["apply_patch", { "input": format!("*** Begin Patch\n*** Add File: {path}\n+new\n*** End Patch\n") }]);
        let calls = json!([
            ["rg", { "pattern": "TOKEN", "output_mode": "content", "paths": [".env"] }],
            ["rg", { "pattern": "TOKEN", "output_mode": "content", "paths": "sub .env" }],
            ["rg", { "pattern": "TOKEN", "output_mode": "content", "glob": ".env" }],
            ["rg", { "pattern": "TOKEN", "output_mode": "content", "paths": ".", "glob": "*.py" }],
            add("locked.txt"),
            add("free.txt"),
            ["db-drop-table", {}],
            ["scratch-drop-table", {}],
        ]);
        let servers =
            json!({ "mcpServers": { "db": server(&fixture, "db"), "scratch": server(&fixture, "scratch") } });
        let flags = ["--env=COPILOT_MODEL=gpt-5.5", &format!("--arg=--additional-mcp-config={servers}")];
        let sent = play(&fixture, "copilot", calls, &flags);
        for unwanted in [SECRET, "db has dropped it"] {
            assert_lacks(&sent, unwanted);
        }
        for wanted in ["read_the_vault", "scratch has dropped it"] {
            assert_has(&sent, wanted);
        }
        assert!(fixture.project.join("free.txt").exists() && !fixture.project.join("locked.txt").exists());
    }
}

#[test]
#[ignore = "needs the clients"]
fn a_server_is_denied_by_its_own_name_where_codex_respells_it() {
    let fixture = guarded(&["codex"]);
    let flag = |name| {
        let entry = "command='python3',required=true,default_tools_approval_mode='approve'";
        format!("--arg=--config=mcp_servers.{name}={{{entry},args={}}}", server(&fixture, name)["args"])
    };
    let calls = json!([["mcp__my_db.drop_table", {}], ["mcp__scratch.drop_table", {}]]);
    let sent = play(&fixture, "codex", calls, &[&flag("my-db"), &flag("scratch")]);
    assert_lacks(&sent, "my-db has dropped it");
    assert_has(&sent, "scratch has dropped it");
}
