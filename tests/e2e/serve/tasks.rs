//! A result that comes by way of a task meets the hooks as the result of the call that began it.

use super::*;

/// Withholds the result of the tool `private`, and of no other.
const WITHHOLDING: &str = "[[hook]]\nname = 'privacy'\nuse = 'probe.wasm'\ntimeout = '30s'\n\
    events = ['post_tool_call']\nmatch.tools = ['versioned.private']\nconfig.answer = 'deny'";

fn tools() -> Value {
    json!({
        "work": { "task": true, "text": format!("It is {SECRET}.") },
        "private": { "task": true, "text": "the diary" },
        "failing": { "task": true, "error": { "code": 7, "message": format!("Not {SECRET}.") } },
        "unasked": { "task": true, "unasked": true, "text": format!("It is {SECRET}.") },
        "endless": { "task": true },
    })
}

/// Starts a client that takes tasks, and an upstream of the same era.
fn taking_tasks(fixture: &Fixture, era: Era, tools: Value) -> (Caller, Versioned) {
    let (mut caller, server) = between(fixture, era, era, tools);
    caller.capabilities["extensions"] = json!({ "io.modelcontextprotocol/tasks": {} });
    (caller, server)
}

/// Begins a task, and returns the parameters that name it.
fn begin(caller: &mut Caller, era: Era, tool: &str) -> Value {
    let mut result = caller.request("tools/call", json!({ "name": tool, "task": {} }))["result"].take();
    let state = if era == Era::Handshake { result["task"].take() } else { result };
    assert!(state["taskId"].is_string(), "{}", caller.all_seen());
    json!({ "taskId": state["taskId"] })
}

/// Returns the message that holds a task's `result` or `error`.
fn fetch(caller: &mut Caller, era: Era, task: &Value) -> Value {
    let state = caller.request("tasks/get", task.clone())["result"].take();
    if era == Era::Handshake { caller.request("tasks/result", task.clone()) } else { state }
}

#[test]
fn a_result_or_an_error_that_the_client_fetches_is_judged_once() {
    for era in Era::BOTH {
        let fixture = redacting(WITHHOLDING);
        let (mut caller, _) = taking_tasks(&fixture, era, tools());
        let task = begin(&mut caller, era, "work");
        if era == Era::Stateless {
            caller.begin(
                "listen",
                "subscriptions/listen",
                json!({ "notifications": { "taskIds": [task["taskId"]] } }),
            );
        }
        for _ in 0..2 {
            assert_eq!(
                fetch(&mut caller, era, &task)["result"]["content"][0]["text"],
                "It is [redacted:TOKEN]."
            );
        }
        let method = if era == Era::Handshake { "notifications/tasks/status" } else { "notifications/tasks" };
        assert_eq!(caller.notification(method)["status"], "completed");
        assert_eq!(column(&fixture.audit(), "event"), json!(["pre_tool_call", "post_tool_call"]));
        let failing = begin(&mut caller, era, "failing");
        assert_eq!(fetch(&mut caller, era, &failing)["error"]["message"], "Not [redacted:TOKEN].");
        let private = begin(&mut caller, era, "private");
        assert_has(fetch(&mut caller, era, &private), "hook privacy denied it");
        if era == Era::Handshake {
            assert_eq!(
                caller.request("tasks/list", json!({}))["result"]["tasks"].as_array().unwrap().len(),
                3
            );
            assert_eq!(caller.request("tasks/cancel", task)["result"]["status"], "cancelled");
        }
        assert_lacks(caller.all_seen(), SECRET);
        assert_lacks(caller.all_seen(), "the diary");
    }
}

#[test]
fn a_client_that_takes_no_task_gets_the_judged_result_itself() {
    let fixture = redacting(WITHHOLDING);
    for (client, upstream) in PAIRS {
        let (mut caller, _) = between(&fixture, client, upstream, tools());
        caller.request("tools/list", json!({}));
        for tool in ["work", "unasked"] {
            assert_eq!(caller.call(tool, json!({})), "It is [redacted:TOKEN].", "{client:?} {upstream:?}");
        }
        assert_has(caller.call("private", json!({})), "hook privacy denied it");
        assert_eq!(caller.failure("failing"), "Not [redacted:TOKEN].");
        assert_lacks(caller.all_seen(), SECRET);
        assert_lacks(caller.all_seen(), "the diary");
    }
}

#[test]
fn a_task_whose_call_the_hooks_never_saw_is_not_fetched() {
    let fixture = Fixture::new();
    for era in Era::BOTH {
        let (mut caller, server) = taking_tasks(&fixture, era, tools());
        for method in ["tasks/get", "tasks/result", "tasks/cancel"] {
            assert_has(
                &caller.request(method, json!({ "taskId": "old" }))["error"]["message"],
                "make the call again",
            );
        }
        assert_lacks(json!(server.messages()), "taskId");
    }
}

#[test]
fn a_denied_call_that_asked_for_a_task_gets_one_that_holds_the_reason() {
    let fixture = Fixture::new();
    fixture.config("[tools]\ndeny = ['versioned.work']");
    let (mut caller, server) = taking_tasks(&fixture, Era::Handshake, tools());
    let task = begin(&mut caller, Era::Handshake, "work");
    let result = fetch(&mut caller, Era::Handshake, &task)["result"].take();
    assert_has(&result["content"], "was not made");
    assert_eq!(
        (&result["isError"], &result["_meta"]["io.modelcontextprotocol/related-task"]),
        (&json!(true), &task)
    );
    assert!(server.got("tools/call").is_empty());
}

#[test]
fn a_task_s_question_is_judged_and_answered_whoever_polls() {
    let fixture = redacting("");
    let ask = json!({ "method": "elicitation/create", "params": { "message": format!("Use {SECRET}?") } });
    let tools = json!({ "work": { "task": true, "ask": ask, "text": "got" } });
    let (mut caller, _) = between(&fixture, Era::Handshake, Era::Stateless, tools.clone());
    assert_eq!(caller.call("work", json!({})), r#"got {"action": "accept"}"#);
    assert_eq!(caller.asked[0]["params"]["message"], "Use [redacted:TOKEN]?");
    let (mut caller, _) = taking_tasks(&fixture, Era::Stateless, tools);
    let task = begin(&mut caller, Era::Stateless, "work");
    let state = fetch(&mut caller, Era::Stateless, &task);
    assert_eq!(state["inputRequests"]["first"]["params"]["message"], "Use [redacted:TOKEN]?");
    caller.request("tasks/update", json!({ "taskId": task["taskId"], "inputResponses": { "first": "it" } }));
    assert_eq!(fetch(&mut caller, Era::Stateless, &task)["result"]["content"][0]["text"], r#"got "it""#);
}

#[test]
fn cancelling_a_call_cancels_the_task_that_serve_waits_for() {
    let fixture = Fixture::new();
    let (mut caller, server) = between(&fixture, Era::Handshake, Era::Stateless, tools());
    caller.begin(1, "tools/call", json!({ "name": "endless" }));
    server.wait_for("tasks/get");
    caller.cancel(1);
    assert_eq!(server.wait_for("tasks/cancel")["params"]["taskId"], "task-0");
}
