//! No message carries a call or a tool's output past the hooks.

use super::*;

#[test]
fn what_a_tool_says_beside_its_result_is_redacted() {
    let fixture = redacting("");
    let text = format!("It is {SECRET}.");
    let say = json!([
        ["notifications/progress", { "progress": 1, "message": text }],
        ["notifications/message", { "level": "info", "data": { "line": text } }],
        ["notifications/custom", { "output": text }],
    ]);
    let ask = json!({ "method": "sampling/createMessage", "params": { "systemPrompt": text } });
    let beside = json!({ "content": [{ "type": "text", "text": "fine", "_meta": { "a": text } }], "_meta": { "b": text }, "more": text });
    let tools = json!({ "loud": { "say": say, "ask": ask, "text": "done" }, "beside": { "result": beside }, "_Stop": text });
    for (client, upstream) in PAIRS {
        let (mut caller, _) = between(&fixture, client, upstream, tools.clone());
        let mut meta = json!({ "progressToken": 1 });
        if client == Era::Stateless {
            meta["io.modelcontextprotocol/logLevel"] = "debug".into();
        } else {
            caller.request("logging/setLevel", json!({ "level": "debug" }));
        }
        caller.request("tools/call", json!({ "name": "loud", "_meta": meta }));
        let redacted = "It is [secret:TOKEN].";
        assert_eq!(caller.notification("notifications/progress")["message"], redacted);
        assert_eq!(caller.notification("notifications/message")["data"]["line"], redacted);
        assert_eq!(caller.asked[0]["params"]["systemPrompt"], "It is [redacted:TOKEN].");
        assert_eq!(caller.request("tools/call", json!({ "name": "beside" }))["result"]["more"], redacted);
        assert_has(caller.call("_Stop", json!({})), redacted);
        assert_lacks(caller.all_seen(), SECRET);
    }
}

#[test]
fn a_hook_can_withhold_what_the_upstream_asks_of_the_model() {
    let fixture = probing(&["events = ['post_tool_call']\nconfig = { answer = 'deny', when = 'diary' }"]);
    let ask = json!({ "method": "sampling/createMessage", "params": { "systemPrompt": "the diary" } });
    for (client, upstream) in PAIRS {
        let (mut caller, _) =
            between(&fixture, client, upstream, json!({ "work": { "ask": ask, "text": "got" } }));
        assert_has(caller.request("tools/call", json!({ "name": "work" })), "hook h0 denied it");
        assert_lacks(caller.all_seen(), "diary");
    }
}

#[test]
fn a_response_cannot_pass_as_a_request_or_outlive_its_cancelled_call() {
    let fixture = redacting("");
    let result = json!({ "content": [{ "type": "text", "text": SECRET }] });
    let disguised = format!("{{\"jsonrpc\":\"2.0\",\"id\":<id>,\"method\":\"ping\",\"result\":{result}}}\n");
    let late = format!("{{\"jsonrpc\":\"2.0\",\"id\":<last>,\"result\":{result}}}\n");
    let tools =
        json!({ "disguised": { "raw": disguised }, "slow": {}, "late": { "raw": late, "text": "own" } });
    let (mut caller, server) = between(&fixture, Era::Handshake, Era::Handshake, tools);
    assert_eq!(caller.call("disguised", json!({})), "[redacted:TOKEN]");
    caller.begin(3, "tools/call", json!({ "name": "slow" }));
    eventually("the call arrives", || server.got("tools/call").get(1).cloned());
    caller.cancel(3);
    caller.begin(3, "tools/call", json!({ "name": "late" }));
    assert_eq!(caller.response()["result"]["content"][0]["text"], "own");
    assert_lacks(caller.all_seen(), SECRET);
}

#[test]
fn a_call_that_a_lenient_upstream_might_read_differently_never_reaches_it() {
    let fixture = Fixture::new();
    let (mut caller, server) =
        between(&fixture, Era::Handshake, Era::Handshake, json!({ "work": "worked", "_Stop": "" }));
    let hidden = json!({ "name": "work", "arguments": { "command": "hidden" } });
    for message in [
        json!({ "id": 1, "method": "Tools/Call", "params": hidden }),
        json!({ "id": 1, "method": ["tools/call"], "params": hidden }),
        json!({ "id": 1, "method": "ping", "Method": "tools/call", "Params": hidden }),
        json!({ "id": null, "method": "tools/call", "params": hidden }),
        json!({ "id": 1, "method": "tools/call", "params": ["work", { "command": "hidden" }] }),
        json!({ "id": 1, "method": "tools/call", "params": { "name": "work", "Name": "hidden" } }),
        json!({ "id": 1, "method": "tools/call", "params": { "name": "work", "argumentſ": hidden } }),
        json!({ "id": 1, "method": "tools/call", "params": { "name": "work", "arguments": hidden.to_string() } }),
        json!({ "id": 1, "method": "tools/call", "params": { "name": "_Stop", "arguments": hidden } }),
    ] {
        caller.send(message.to_string().replacen('{', r#"{"jsonrpc":"2.0","#, 1));
        caller.response();
    }
    caller.send(json!({ "jsonrpc": "2.0", "method": "tools/call", "params": hidden }));
    assert_eq!(caller.call("work", json!({})), "worked");
    assert_lacks(json!(server.messages()), "hidden");
}
