//! The bundled gates under the real agents: their own task tools, questions, plans and background work.

use serde_json::{Value, json};

use crate::support::*;

const TODO_GATE: &str =
    "[[hook]]\nuse = 'builtin:todo-gate'\ntimeout = '30s'\ngrant = { read = true, state = true }";
const RED_TESTS: &str = "[[hook]]\nuse = 'builtin:test-gate'\n\
                         grant = { state = true, commands.test = ['sh', '-c', 'echo FAILED; exit 1'] }";

/// Plays the steps, and returns the gate's answer to each stop.
fn stops(client: &str, config: &str, steps: Value, flags: &[&str]) -> (Value, Played) {
    let fixture = Fixture::new();
    fixture.config(format!("stop.max_rejections = 1\n{config}"));
    fixture.run(&["setup", client]).expect(0);
    let played = fixture.drive(client, &fixture.project, steps, flags);
    let mut calls = fixture.audit();
    calls.retain(|call| call["event"] == "stop");
    (column(&calls, "answer"), played)
}

fn tool(name: &str, input: Value) -> Value {
    json!({ "tool": name, "input": input })
}

#[test]
#[ignore = "needs the clients"]
fn a_task_of_the_agent_s_own_tool_counts_until_it_is_closed() {
    let create = |subject| tool("TaskCreate", json!({ "subject": subject, "description": "A task" }));
    let update = |id, status| tool("TaskUpdate", json!({ "taskId": id, "status": status }));
    let sql = |query| tool("sql", json!({ "query": query, "description": "Tasks" }));
    let done = json!({ "say": "Done." });
    let claude =
        json!([create("Write"), create("Ship"), update("1", "deleted"), done, update("2", "completed")]);
    let copilot = json!([
        sql("INSERT INTO todos (id, title) VALUES ('1', 'Write'), ('2', 'Ship')"),
        sql("DELETE FROM todos WHERE id = '1'; UPDATE todos SET status = 'no such status'"),
        sql("SELECT 1"),
        done,
        sql("UPDATE todos SET status = 'done' WHERE description IS NULL"),
    ]);
    for (client, steps) in [("claude", claude), ("copilot", copilot)] {
        let (answers, played) = stops(client, TODO_GATE, steps, &[]);
        assert_eq!(answers, json!(["text", "allow"]), "{client}: {}", played.output);
        assert_has(&played.requests[4], "- Ship (id 2)");
        assert_lacks(&played.requests[4], "- Write (id 1)");
    }
}

#[test]
#[ignore = "needs the clients"]
fn tests_that_were_red_stop_neither_a_question_nor_a_plan() {
    let (looks, writes) = (json!([{ "shell": "ls" }]), json!([{ "shell": "python3 --version" }]));
    assert_eq!(stops("codex", RED_TESTS, looks, &[]).0, json!(["allow"]));
    for (client, flag) in [("claude", "--arg=--permission-mode=plan"), ("copilot", "--arg=--plan")] {
        // Without the prompt there is no record, so only the mode can let this stop through.
        let config = format!("{RED_TESTS}\nevents = ['stop']");
        assert_eq!(stops(client, &config, writes.clone(), &[flag]).0, json!(["allow"]), "{client}");
    }
}

#[test]
#[ignore = "needs the clients"]
fn the_stop_after_background_work_is_judged_for_the_edits_before_it() {
    // The command ends once the first stop is in the log.
    let command = "until grep -rqs '\"event\":\"stop\"' \"$HOOKCAGE_HOME\"; do sleep 0.2; done";
    let claude = tool("Bash", json!({ "command": command, "run_in_background": true }));
    let copilot = tool("bash", json!({ "command": command, "description": "Wait", "mode": "async" }));
    for (client, start) in [("claude", claude), ("copilot", copilot)] {
        let steps = json!([{ "write": "a.py", "content": "x" }, start]);
        let (answers, played) = stops(client, RED_TESTS, steps, &[]);
        assert_eq!(answers, json!(["allow", "text", "text"]), "{client}: {}", played.output);
    }
}
