//! A client and an upstream of any two protocol versions work together, and meet the hooks.

use super::*;

const SUBSCRIPTION: &str = "io.modelcontextprotocol/subscriptionId";

fn question() -> Value {
    json!({ "method": "elicitation/create", "params": { "message": "Which one?", "requestedSchema": {} } })
}

#[test]
fn every_pair_of_versions_lists_calls_and_meets_the_hooks() {
    let fixture = redacting("[tools]\ndeny = ['versioned.drop']");
    for (client, upstream) in PAIRS {
        let tools = json!({ "work": format!("It is {SECRET}."), "drop": "dropped", "_Stop": "Theirs." });
        let (mut caller, server) = between(&fixture, client, upstream, tools);
        assert_eq!(caller.greeting["instructions"], "Use it.");
        let listed = caller.request("tools/list", json!({}))["result"].take();
        let names = column(listed["tools"].as_array().unwrap(), "name");
        assert_eq!(names, json!(["work", "drop", "_Stop", "_PostCompact"]));
        let is_stateless = client == Era::Stateless;
        for key in ["resultType", "ttlMs", "cacheScope", "_meta"] {
            assert_eq!(listed.get(key).is_some(), is_stateless, "{client:?} {upstream:?} {listed}");
        }
        if is_stateless {
            assert_eq!(caller.greeting["supportedVersions"][0], STATELESS);
            assert_eq!(caller.greeting["_meta"]["io.modelcontextprotocol/serverInfo"]["name"], "versioned");
        } else {
            assert_eq!(caller.greeting["protocolVersion"], "2025-11-25");
            assert_eq!(caller.greeting["serverInfo"]["name"], "versioned");
            assert_eq!(caller.request("ping", json!({}))["result"], json!({}));
        }
        assert_eq!(caller.call("work", json!({})), "It is [redacted:TOKEN].");
        assert_has(caller.call("drop", json!({})), "was not made");
        assert_has(caller.call("_Stop", json!({})), "Theirs.");
        assert_eq!(server.got("tools/call").len(), 2);
    }
}

#[test]
fn a_stateless_client_needs_no_greeting_and_is_told_of_a_version_that_is_unknown() {
    let fixture = probing(&["events = ['stop']\nconfig.text = 'Not yet.'"]);
    let server = Versioned::new(&fixture, Era::Handshake, json!({ "tools": { "work": "worked" } }));
    let args = [&["--"], &server.argv()[..]].concat();
    assert_eq!(Caller::silent(&fixture, &args, Era::Stateless, json!({})).call("work", json!({})), "worked");
    let mut alone = Caller::silent(&fixture, &["--deadline", "1m"], Era::Stateless, json!({}));
    assert_has(alone.call("_Stop", json!({})), "Not yet.");
    let mut alone = alone.greeted();
    alone.send(alone.message(1, "tools/list", json!({})).to_string().replace(STATELESS, "2099-01-01"));
    let error = alone.response()["error"].take();
    assert_eq!((&error["code"], &error["data"]["supported"][0]), (&json!(-32022), &json!(STATELESS)));
    alone.capabilities = Value::Null;
    assert_eq!(alone.request("tools/list", json!({}))["error"]["code"], -32602);
}

#[test]
fn an_older_upstream_that_exits_at_the_probe_is_started_again() {
    let fixture = Fixture::new();
    let server =
        Versioned::new(&fixture, Era::Handshake, json!({ "fragile": true, "tools": { "work": "worked" } }));
    assert_eq!(
        Caller::in_front_of(&fixture, &server, Era::Stateless, json!({})).call("work", json!({})),
        "worked"
    );
}

#[test]
fn an_older_upstream_that_asks_for_the_roots_as_it_starts_has_them_before_the_first_call() {
    let fixture = Fixture::new();
    let server =
        Versioned::new(&fixture, Era::Handshake, json!({ "roots": true, "tools": { "work": "worked" } }));
    let mut caller = Caller::in_front_of(&fixture, &server, Era::Stateless, json!({ "roots": {} }));
    caller.request("tools/list", json!({}));
    eventually("it is refused", || {
        server.messages().into_iter().find(|message| message["id"] == "first roots")
    });
    (0..2).for_each(|_| assert_eq!(caller.call("work", json!({})), "worked"));
    assert_eq!(column(&caller.asked, "method"), json!(["roots/list"]));
    let messages = server.messages();
    let [roots, _, _] = &messages[messages.len() - 3..] else { unreachable!() };
    assert_eq!(roots["result"], json!({ "roots": [{ "uri": "file:///project" }] }));
}

#[test]
fn the_upstream_s_question_reaches_any_client_and_the_hooks_see_one_call() {
    for (client, upstream) in PAIRS {
        let fixture = probing(&["match.tools = ['versioned.work']\nconfig.answer = 'allow'"]);
        let (mut caller, _) =
            between(&fixture, client, upstream, json!({ "work": { "ask": question(), "text": "got" } }));
        assert_eq!(caller.call("work", json!({})), r#"got {"action": "accept"}"#, "{client:?} {upstream:?}");
        assert_eq!(caller.asked[0]["params"]["message"], "Which one?");
        assert_eq!(column(&fixture.audit(), "event"), json!(["pre_tool_call", "post_tool_call"]));
    }
}

#[test]
fn a_stateless_client_is_asked_about_a_call_and_a_result_and_the_tool_runs_once() {
    let fixture = probing(&[
        "events = ['pre_tool_call', 'post_tool_call']\nconfig = { answer = 'escalate', text = 'Sure?' }",
    ]);
    let (mut caller, server) = between(&fixture, Era::Stateless, Era::Stateless, json!({ "work": "worked" }));
    assert_eq!(caller.call("work", json!({})), "worked");
    assert_eq!((caller.asked.len(), server.got("tools/call").len()), (2, 1));
    assert_has(&caller.asked[0]["params"]["message"], "Hook h0 asks: Sure?");
    assert_lacks(&server.got("tools/call")[0], "inputResponses");
    caller.action = "decline";
    assert_has(caller.call("work", json!({})), "A person said no");
    caller.capabilities = json!({});
    assert_has(caller.call("work", json!({})), "hookcage approve");
    assert_eq!(server.got("tools/call").len(), 1);
}

#[test]
fn a_yes_covers_only_the_call_that_was_asked_about_and_only_once() {
    let fixture = probing(&["events = ['pre_tool_call']\nconfig.answer = 'escalate'"]);
    let (mut caller, server) = between(&fixture, Era::Stateless, Era::Stateless, json!({ "work": "worked" }));
    let call = |path: &str, state: &Value| {
        let yes = json!({ "hookcage": { "action": "accept" } });
        json!({ "name": "work", "arguments": { "path": path }, "requestState": state, "inputResponses": yes })
    };
    let mut asked = caller.request_once("tools/call", call("a", &json!("made up")));
    assert_eq!(asked["result"]["resultType"], "input_required");
    let state = asked["result"]["requestState"].take();
    assert_eq!(caller.request_once("tools/call", call("b", &state))["error"]["code"], -32602);
    assert_has(caller.request_once("tools/call", call("a", &state)), "worked");
    assert_eq!(caller.request_once("tools/call", call("a", &state))["error"]["code"], -32602);
    assert_eq!(server.got("tools/call").len(), 1);
}

#[test]
fn changes_progress_and_logs_reach_any_client_in_its_own_form() {
    let fixture = Fixture::new();
    for (client, upstream) in PAIRS {
        let say = json!([
            ["notifications/progress", { "progress": 1 }],
            ["notifications/message", { "level": "error", "data": "logged" }],
            ["notifications/resources/updated", { "uri": "db://a" }],
        ]);
        let tools = json!({ "work": { "say": say, "becomes": { "new": "" }, "text": "worked" } });
        let (mut caller, _) = between(&fixture, client, upstream, tools);
        let mut meta = json!({ "progressToken": "p" });
        if client == Era::Stateless {
            let wanted = json!({ "toolsListChanged": true, "resourceSubscriptions": ["db://a"] });
            caller.begin("listen", "subscriptions/listen", json!({ "notifications": wanted }));
            let acknowledged = caller.notification("notifications/subscriptions/acknowledged");
            assert_eq!(acknowledged, json!({ "notifications": wanted, "_meta": { SUBSCRIPTION: "listen" } }));
            meta["io.modelcontextprotocol/logLevel"] = "info".into();
        } else {
            assert_eq!(
                caller.request("resources/subscribe", json!({ "uri": "db://a" }))["result"],
                json!({})
            );
            assert_eq!(caller.request("logging/setLevel", json!({ "level": "info" }))["result"], json!({}));
        }
        caller.request("tools/call", json!({ "name": "work", "_meta": meta }));
        assert_eq!(caller.notification("notifications/progress")["progressToken"], "p");
        assert_eq!(caller.notification("notifications/message")["data"], "logged");
        let tag = if client == Era::Stateless { json!("listen") } else { Value::Null };
        for method in ["notifications/resources/updated", "notifications/tools/list_changed"] {
            assert_eq!(caller.notification(method)["_meta"][SUBSCRIPTION], tag, "{client:?} {upstream:?}");
        }
    }
}

#[test]
fn a_stateless_client_gets_no_notification_that_it_did_not_ask_for() {
    let say = json!([["notifications/message", { "level": "error", "data": "logged" }]]);
    let tools = json!({ "work": { "say": say, "becomes": {}, "text": "worked" } });
    let fixture = Fixture::new();
    let (mut caller, _) = between(&fixture, Era::Stateless, Era::Handshake, tools);
    assert_eq!(caller.call("work", json!({})), "worked");
    assert_lacks(caller.all_seen(), "notifications/");
}

#[test]
fn structured_content_that_is_no_object_reaches_an_older_client_as_text() {
    let result = json!({ "content": [], "structuredContent": [1, 2] });
    let tools = json!({ "rows": { "listed": { "outputSchema": { "type": "array" } }, "result": result } });
    let fixture = Fixture::new();
    let (mut caller, _) = between(&fixture, Era::Handshake, Era::Stateless, tools);
    assert_lacks(caller.request("tools/list", json!({})), "outputSchema");
    let result = caller.request("tools/call", json!({ "name": "rows" }))["result"].take();
    assert_eq!(result, json!({ "content": [{ "type": "text", "text": "[1,2]" }] }));
}
