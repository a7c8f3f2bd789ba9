//! `serve` always answers, whatever the upstream or the client sends.

use super::*;

/// A line that answers the call with this text in place of the result.
fn line(result: &str) -> String {
    format!("{{\"jsonrpc\":\"2.0\",\"id\":<id>,\"result\":{result}}}\n")
}

fn text(text: &str) -> String {
    format!(r#"{{"content":[{{"type":"text","text":"{text}"}}]}}"#)
}

/// Starts an upstream whose tools write these lines, and which has a sound tool `work`.
fn writing(fixture: &Fixture, lines: &[(&str, String)]) -> Caller {
    let mut tools: Value = lines.iter().map(|(name, raw)| (*name, json!({ "raw": raw }))).collect();
    (tools["work"], tools["slow"]) = ("worked".into(), json!({}));
    between(fixture, Era::Handshake, Era::Handshake, tools).0
}

#[test]
fn a_result_that_can_be_read_at_all_arrives() {
    let lines = [
        ("half", line(&text(r"a\ud83d b\ude00 \ud83d\ude00"))),
        ("half after stray output", format!("working{}", line(&text(r"a\ud83d b\ude00 😀")))),
        ("batch", format!("[{}]\n", line(&text("a\u{fffd} b\u{fffd} 😀")).trim())),
        ("marked", format!("\u{feff}{}\r\n", line(&text("a\u{fffd} b\u{fffd} 😀")).trim())),
        ("id as text", line(&text("a\u{fffd} b\u{fffd} 😀")).replace("<id>", "\"<id>\"")),
    ];
    let fixture = Fixture::new();
    let mut caller = writing(&fixture, &lines);
    for (name, _) in lines {
        assert_eq!(caller.call(name, json!({})), "a\u{fffd} b\u{fffd} 😀", "{name}");
    }
}

#[test]
fn a_response_that_cannot_be_read_is_an_error_for_its_own_request_alone() {
    let id_last = |result: &str| format!("{{\"result\":{result},\"jsonrpc\":\"2.0\",\"id\":<id>}}\n");
    let cases = [
        ("big", line(&text("<big>")), "larger than the limit of 64 MiB"),
        ("big, id last", id_last(&text("<big>")), "larger than the limit of 64 MiB"),
        (
            "deep",
            line(&format!("{{\"a\":{}{}}}", "[".repeat(200), "]".repeat(200))),
            "deeper than the limit of 128",
        ),
        ("nan", id_last(r#"{"a":NaN}"#), "is not JSON"),
        ("huge number", line(r#"{"a":1e999}"#), "is not JSON"),
        ("raw tab", line(&text("a\tb")), "is not JSON"),
        ("cut", line("{\"content\":[").replace('}', ""), "is not JSON"),
        ("null", line("null"), "neither a result object nor an error"),
        ("nothing", "{\"jsonrpc\":\"2.0\",\"id\":<id>}\n".to_owned(), "neither a result object nor an error"),
        ("bare error", line("\"no cheese\"").replace("result", "error"), "no cheese"),
    ];
    let fixture = Fixture::new();
    let mut caller = writing(&fixture, &cases.clone().map(|(name, raw, _)| (name, raw)));
    caller.begin("bystander", "tools/call", json!({ "name": "slow" }));
    for (name, _, why) in cases {
        assert_has(caller.failure(name), why);
    }
    assert_eq!(caller.call("work", json!({})), "worked");
    assert_lacks(caller.all_seen(), "bystander");
}

#[test]
fn a_line_that_passes_the_limit_is_an_error_though_it_never_ends() {
    let fixture = Fixture::new();
    for raw in [r#"{"jsonrpc":"2.0","id":<id>,"result":{"a":"<big>"#, "<big>"] {
        assert_has(writing(&fixture, &[("big", raw.to_owned())]).failure("big"), "64 MiB");
    }
}

#[test]
fn a_response_that_names_no_request_fails_those_that_get_no_other() {
    let fixture = Fixture::new();
    let cases = [
        (
            r#"{"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"unreadable"}}"#.to_owned() + "\n",
            "unreadable",
        ),
        (line(&text("lost")).replace("<id>", "999"), "the id 999, which no request has"),
        ("{\n  \"jsonrpc\": \"2.0\",\n  \"id\": <id>,\n  \"result\": {}\n}\n".to_owned(), "is not JSON"),
    ];
    // The cases wait side by side.
    let callers = cases.map(|(raw, why)| {
        let tools = json!({ "lost": { "raw": raw }, "noisy": { "raw": raw, "text": "worked" } });
        let (mut caller, _) = between(&fixture, Era::Handshake, Era::Handshake, tools);
        assert_eq!(caller.call("noisy", json!({})), "worked");
        caller.begin(1, "tools/call", json!({ "name": "lost" }));
        (caller, why)
    });
    for (mut caller, why) in callers {
        assert_has(&caller.response()["error"]["message"], why);
    }
}

#[test]
fn an_upstream_that_is_silent_closes_its_output_or_asks_for_ever_gets_an_error() {
    let mut fixture = Fixture::new();
    let (mut caller, _) =
        between(&fixture, Era::Handshake, Era::Handshake, json!({ "mute": { "close": 1 } }));
    assert_has(caller.failure("mute"), "has ended");
    fixture.env("HOOKCAGE_TOOL_TIMEOUT_SECS", 1);
    let (mut caller, server) =
        between(&fixture, Era::Handshake, Era::Stateless, json!({ "again": { "again": 1000 }, "slow": {} }));
    caller.begin(1, "tools/call", json!({ "name": "again" }));
    caller.begin(2, "tools/call", json!({ "name": "slow" }));
    (0..2).for_each(|_| assert_has(&caller.response()["error"], "HOOKCAGE_TOOL_TIMEOUT_SECS"));
    server.wait_for("notifications/cancelled");
    fixture.env("HOOKCAGE_MCP_INIT_TIMEOUT_SECS", 1);
    for (argv, why) in [(["sleep", "300"], "did not start within 1s"), (["./absent", ""], "cannot start")] {
        let mut caller = Caller::silent(&fixture, &[&["--"], &argv[..]].concat(), Era::Stateless, json!({}));
        assert_has(&caller.request("server/discover", json!({}))["error"], why);
    }
}

#[test]
fn a_request_that_cannot_be_read_gets_an_error_with_its_id() {
    let fixture = Fixture::new();
    let (mut caller, server) = between(&fixture, Era::Handshake, Era::Handshake, json!({ "work": "worked" }));
    let request = caller.message(7, "tools/call", json!({ "name": "work", "arguments": { "a": FILLER } }));
    let with = |value: &str| request.to_string().replace(&format!("\"{FILLER}\""), value);
    for (value, why) in [
        ("[".repeat(130) + &"]".repeat(130), "128 levels"),
        ("NaN".to_owned(), "not JSON"),
        (format!("\"{}\"", "x".repeat(70_000_000)), "64 MiB"),
    ] {
        caller.send(with(&value));
        let response = caller.response();
        assert_eq!(response["id"], 7);
        assert_has(&response["error"]["message"], why);
    }
    caller.send(with(r#""\ud83d""#));
    assert_has(caller.response(), "worked");
    assert_eq!(server.got("tools/call")[0]["params"]["arguments"]["a"], "\u{fffd}");
}
