//! A replay of what the real clients wrote holds what the same hooks held live.
//!
//! With `SAVE_SAMPLES=1`, these tests renew the samples in `tests/clients/transcripts`. Do that after a
//! change to the policy in `samples`, or to the fields of the SDK's `Event`.

use super::{
    samples::{self, Agreement},
    *,
};

fn tool(name: &str, input: Value) -> Value {
    json!({ "tool": name, "input": input })
}

/// The steps that are the same under both clients.
fn shared_steps() -> Vec<Value> {
    let before =
        ["pip install flask", "git commit -m early", "echo after nothing", "cat notes.txt", "exit 3"];
    let mut steps = Vec::from(before.map(|command| json!({ "shell": command })));
    steps.push(json!({ "shell": "echo after reading" }));
    steps.push(json!({ "write": "gen/types.txt", "content": "generated\n" }));
    steps.push(json!({ "write": "free.txt", "content": "one\n" }));
    steps
}

fn steps_on_a_new_branch() -> [Value; 2] {
    ["git checkout -q -b topic", "git commit --allow-empty -qm late"]
        .map(|command| json!({ "shell": command }))
}

fn start(client: &str) -> Fixture {
    let fixture = samples::machine();
    let mut git = fixture.program("sh");
    let line = "git init -qb main && git config user.name Dev && git config user.email dev@example.com";
    Run::of(git.args(["-c", line]), "").expect(0);
    Run::of(fixture.program("git").args(["commit", "--allow-empty", "-qm", "Start"]), "").expect(0);
    fixture.run(&["setup", client, "--user"]).expect(0);
    fixture
}

fn server(fixture: &Fixture) -> Value {
    let plan =
        json!({ "tools": { "drop-table": ["dropped"], "query": ["a needle"], "lookup": ["a needle"] } });
    json!([peer("scripted.py"), fixture.root.join("server.log"), plan.to_string()])
}

fn finish(fixture: &Fixture, client: &str) {
    let live = Agreement::of_log(fixture);
    if std::env::var_os("SAVE_SAMPLES").is_some() {
        samples::save(fixture, client, &live);
    }
    live.check(fixture, client);
}

#[test]
#[ignore = "needs the clients"]
fn a_replay_of_claude_s_sessions_agrees_with_the_live_log() {
    let fixture = start("claude");
    let (project, mut steps) = (&fixture.project, shared_steps());
    steps.extend([
        json!({ "shell": "cd sub" }),
        tool("Read", json!({ "file_path": "../free.txt" })),
        tool("Edit", json!({ "file_path": project.join("free.txt"), "old_string": "one", "new_string": "TODO" })),
        tool("Bash", json!({ "cmd": "pip install malformed" })),
        tool("mcp__my-db__drop-table", json!({ "table": "users" })),
        tool("mcp__my-db__query", json!({})),
        tool("Agent", json!({ "description": "Help", "prompt": "Help.", "subagent_type": "general-purpose", "run_in_background": false })),
        json!({ "shell": "echo after in a subagent" }),
        json!({ "say": "Helped." }),
    ]);
    steps.extend(steps_on_a_new_branch());
    let servers = json!({ "mcpServers": { "my-db": { "command": "python3", "args": server(&fixture) } } });
    fixture.drive("claude", project, steps.into(), &[&format!("--arg=--mcp-config={servers}")]);
    let resumed = json!([{ "shell": "echo after resuming" }]);
    fixture.drive("claude", project, resumed, &["--prompt=Go on.", "--arg=--continue"]);
    let forked = json!([{ "shell": "echo after forking" }]);
    fixture.drive(
        "claude",
        project,
        forked,
        &["--prompt=Try again.", "--arg=--continue", "--arg=--fork-session"],
    );
    fixture.drive("claude", project, json!([]), &["--prompt=Deploy it."]);
    finish(&fixture, "claude");
}

#[test]
#[ignore = "needs the clients"]
fn a_replay_of_codex_s_sessions_agrees_with_the_live_log() {
    let fixture = start("codex");
    let (project, mut steps) = (&fixture.project, shared_steps());
    let script =
        "await tools.exec_command({cmd: 'echo in a script'}); await tools.mcp__my_db__lookup({n: 2});";
    // The agent and its subagent each take one such step, and neither goes on before the other has begun it.
    let meet = |name: &str| {
        let command = format!("touch {name}.met; until [ -e a.met -a -e b.met ]; do sleep .1; done");
        tool("exec_command", json!({ "cmd": command, "yield_time_ms": 30000 }))
    };
    steps.extend(steps_on_a_new_branch());
    steps.extend([
        tool("exec_command", json!({ "cmd": "touch ../gen/more.txt", "workdir": "sub" })),
        tool("apply_patch", "*** Begin Patch\n*** Update File: notes.txt\n@@\n-a needle\n+TODO\n*** End Patch\n".into()),
        json!({ "shell": "apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: other.txt\n+new\n*** End Patch\nEOF" }),
        tool("no_such_tool", json!({})),
        tool("mcp__my_db.drop_table", json!({ "table": "users" })),
        tool("mcp__my_db.query", json!({})),
        tool("exec", script.into()),
        tool("multi_agent_v1.spawn_agent", json!({ "message": "Help.", "fork_context": true })),
        meet("a"),
        meet("b"),
    ]);
    let entry = "command='python3',required=true,default_tools_approval_mode='approve'";
    let servers = format!("--arg=--config=mcp_servers.my-db={{{entry},args={}}}", server(&fixture));
    fixture.drive("codex", project, steps.into(), &[&servers, "--arg=--enable=code_mode"]);
    let session = format!("--arg={}", fixture.audit()[0]["session"].as_str().unwrap());
    for (verb, command) in [("resume", "echo after resuming"), ("fork", "echo after forking")] {
        let flags = ["--prompt=-", &format!("--arg={verb}"), &session, &format!("--arg=Now {verb}.")];
        fixture.drive("codex", project, json!([{ "shell": command }]), &flags);
    }
    finish(&fixture, "codex");
}
