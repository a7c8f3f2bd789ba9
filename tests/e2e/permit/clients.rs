//! The real agents run a call that needs a prompt only if it has a permit. Nobody is there to answer a prompt.

use super::*;

/// Each pair of steps makes one file that the hook permits, and one that it does not.
fn steps(client: &str) -> Value {
    let step = |kind: &str, name: &str| {
        let (file, touch) = (format!("{name}-{kind}"), format!("touch {name}-{kind}"));
        match (kind, client) {
            ("write", _) => json!({ "write": file, "content": "text\n" }),
            (_, "codex") => {
                let input = json!({ "cmd": touch, "sandbox_permissions": "require_escalated", "justification": "To write." });
                json!({ "tool": "exec_command", "input": input })
            }
            _ => json!({ "shell": touch }),
        }
    };
    ["shell", "write"].iter().flat_map(|kind| ["fine", "plain"].map(|name| step(kind, name))).collect()
}

/// Runs the client, and returns the files that it made.
fn made(client: &str, wired: &str, config: &str) -> Vec<&'static str> {
    let fixture = machine(config);
    fixture.write(fixture.root.join(".codex/config.toml"), "approval_policy = 'on-request'");
    fixture.run(&["setup", wired, if client == wired { "--user" } else { "--project" }]).expect(0);
    let played = fixture.drive(client, &fixture.project, steps(client), &["--no-approve"]);
    assert_eq!(played.requests.len(), 5, "{client}: {}", played.output);
    let files = ["fine-shell", "plain-shell", "fine-write", "plain-write"];
    files.into_iter().filter(|file| fixture.project.join(file).exists()).collect()
}

#[test]
#[ignore = "needs the clients"]
fn only_the_permitted_calls_run() {
    for (client, wired) in
        [("claude", "claude"), ("codex", "codex"), ("copilot", "copilot"), ("copilot", "claude")]
    {
        for event in [PRE, REQUEST] {
            let config = permitting_with(event, "answer = 'allow', when = 'fine-'");
            assert_eq!(
                made(client, wired, &config),
                ["fine-shell", "fine-write"],
                "{client} {wired} {event}"
            );
        }
    }
}

#[test]
#[ignore = "needs the clients"]
fn a_script_s_allow_runs_nothing_without_the_grant() {
    for client in ["claude", "codex", "copilot"] {
        assert_eq!(made(client, client, &allowing_script(PRE)), [""; 0], "{client}");
    }
}
