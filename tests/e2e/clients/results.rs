//! The model never reads a result that a hook withheld or changed.

use serde_json::{Value, json};

use crate::support::*;

/// The start of every PNG file in Base64.
const PNG: &str = "iVBORw0KGgo";

fn wired(client: &str, config: &str) -> Fixture {
    let fixture = Fixture::new();
    fixture.probe();
    fixture.config(format!(
        "[[hook]]\nuse = 'probe.wasm'\ntimeout = '30s'\nevents = ['post_tool_call']\ngrant.modify = true\nconfig = {config}"
    ));
    fixture.run(&["setup", client]).expect(0);
    fixture.write("hunter.txt", "hunter\n");
    fixture.write("notes.txt", "hunter\n");
    fixture
}

fn tool(name: &str, input: Value) -> Value {
    json!({ "tool": name, "input": input })
}

fn claude_steps(fixture: &Fixture) -> Vec<Value> {
    let read = |name| tool("Read", json!({ "file_path": fixture.project.join(name) }));
    let cell = json!({ "cell_type": "code", "source": "hunter", "metadata": {}, "outputs": [] });
    fixture.write("a.ipynb", json!({ "cells": [cell], "metadata": {}, "nbformat": 4 }).to_string());
    let image = std::fs::read_to_string(peer("media.py"))
        .unwrap()
        .split('"')
        .find(|word| word.starts_with(PNG))
        .unwrap()
        .to_owned();
    Run::of(fixture.program("sh").args(["-c", "base64 -d > a.png; git init -q"]), image).expect(0);
    vec![
        json!({ "shell": "git -c user.name=a -c user.email=a@b.c commit --allow-empty -m x && cat notes.txt" }),
        json!({ "shell": "yes $(cat notes.txt) | head -20000" }),
        read("notes.txt"),
        read("a.png"),
        read("a.ipynb"),
        tool("Grep", json!({ "pattern": "h.nter", "output_mode": "content" })),
        tool("Glob", json!({ "pattern": "*.txt" })),
    ]
}

/// Returns the tool results in Claude's last request.
fn claude_results(requests: &[String]) -> Vec<String> {
    let last: Value = requests.last().unwrap().parse().unwrap();
    let blocks = last["messages"]
        .as_array()
        .unwrap()
        .iter()
        .filter_map(|message| message["content"].as_array())
        .flatten();
    blocks.filter(|block| block["type"] == "tool_result").map(Value::to_string).collect()
}

#[test]
#[ignore = "needs the clients"]
fn claude_takes_the_replacement_of_each_built_in_tool_s_result() {
    // The changed value has the shape of none of these results.
    for config in
        ["{ answer = 'deny', text = 'replaced' }", "{ answer = 'modify', value = { replaced = 1 } }"]
    {
        let fixture = wired("claude", config);
        let steps = claude_steps(&fixture);
        let results = claude_results(&fixture.drive("claude", &fixture.project, json!(steps), &[]).requests);
        assert_eq!(results.len(), steps.len());
        for result in results {
            assert_has(&result, "replaced");
            ["hunter", PNG].iter().for_each(|original| assert_lacks(&result, original));
        }
    }
}

#[test]
#[ignore = "needs the clients"]
fn claude_takes_the_replacement_for_a_payload_that_could_not_be_read() {
    let fixture = wired("claude", "{}");
    let path = "../.claude/settings.json";
    let mut settings: Value = fixture.read(path).parse().unwrap();
    let command = &mut settings["hooks"]["PostToolUse"][0]["hooks"][0]["command"];
    *command = format!("echo broken | {{ {}; }}", command.as_str().unwrap()).into();
    fixture.write(path, settings.to_string());
    let steps = claude_steps(&fixture);
    let results = claude_results(&fixture.drive("claude", &fixture.project, json!(steps), &[]).requests);
    assert_eq!(results.len(), steps.len());
    for result in results {
        assert_has(&result, "was withheld");
        ["hunter", PNG].iter().for_each(|original| assert_lacks(&result, original));
    }
}

#[test]
#[ignore = "needs the clients"]
fn claude_takes_a_redacted_result_even_if_it_saved_the_original_to_a_file() {
    let fixture = wired("claude", "{}");
    fixture.write("notes.txt", "hunter-in-the-woods\n");
    fixture.config(format!("secrets.files = [{}]", json!(fixture.project.join("notes.txt"))));
    fixture.run(&["add", "builtin:redact-secrets", "--user", "--yes"]).expect(0);
    let mut steps = claude_steps(&fixture);
    steps[1] = json!({ "shell": "cat notes.txt; seq 30000" });
    steps.truncate(3);
    let results = claude_results(&fixture.drive("claude", &fixture.project, json!(steps), &[]).requests);
    assert_eq!(results.len(), 3);
    for result in results {
        assert_has(result.to_lowercase(), "redacted");
        assert_lacks(result, "hunter");
    }
}

#[test]
#[ignore = "needs the clients"]
fn no_client_sends_any_part_of_a_withheld_mcp_result() {
    for client in CLIENTS {
        let fixture = wired(client, "{ answer = 'deny', text = 'off limits' }");
        let server = json!({ "command": "python3", "args": [peer("media.py")] });
        let servers = json!({ "mcpServers": { "media": server } });
        let (prefix, flag) = match client {
            "claude" => ("mcp__media__", format!("--arg=--mcp-config={servers}")),
            "copilot" => ("media-", format!("--arg=--additional-mcp-config={servers}")),
            "codex" => (
                "mcp__media.",
                format!(
                    "--arg=--config=mcp_servers.media={{command='python3',args={},required=true,default_tools_approval_mode='approve'}}",
                    server["args"]
                ),
            ),
            _ => {
                fixture.write(".gemini/settings.json", servers.to_string());
                ("mcp_media_", "--arg=--allowed-mcp-server-names=media".to_owned())
            }
        };
        let steps = ["image", "rows"].map(|name| tool(&format!("{prefix}{name}"), json!({})));
        let played = fixture.drive(client, &fixture.project, json!(steps), &[&flag]);
        let last = played.requests.last().unwrap().replace("hunter.txt", "");
        assert!(last.matches("off limits").count() >= 2, "{client}: {}", played.output);
        for original in ["hunter", "424242", PNG] {
            assert!(!last.contains(original), "{client} sent {original}");
        }
    }
}
