//! A hook that can send data out gets placeholders, and no placeholder reaches a tool.

use super::*;

fn probe(grant: &str, config: &str) -> String {
    Kind::Wasm
        .hook("h", "pre_tool_call", config)
        .replace("grant.modify = true", &format!("grant = {{ {grant} }}"))
}

fn call_with_token(fixture: &Fixture) -> Value {
    fixture.call("pre_tool_call", shell_event(&format!("deploy {TOKEN}")))
}

#[test]
fn only_a_hook_with_a_way_out_and_without_the_grant_gets_placeholders() {
    for (grant, sees) in [
        ("state = true", true),
        ("notify = true, secrets = true", true),
        ("notify = true", false),
        ("model = true", false),
        ("http = ['example.com']", false),
    ] {
        let fixture = knowing(&probe(grant, &format!("when = '{}', answer = 'deny'", &TOKEN[10..17])));
        assert_eq!(call_with_token(&fixture)["outcome"], if sees { "deny" } else { "allow" }, "{grant}");
    }
    let fixture = knowing(
        &(Kind::Mcp.hook("h", "pre_tool_call", "record = 'seen'") + "uses_model.purpose = 'to judge'"),
    );
    call_with_token(&fixture);
    assert_has(&recorded(&fixture)[0], "deploy [secret:TOKEN]");
    assert_no_part("the event", &recorded(&fixture)[0].to_string(), TOKEN);
}

#[test]
fn the_host_s_replies_are_masked_too() {
    let web = Web::start(|_| Response::new(200, format!("it is {TOKEN}")).header("x-echo", TOKEN));
    let steps = json!([["read", "notes"], ["run", "plain"], ["http", "GET", web.url]]);
    let grant = format!("read = true, commands.plain = ['cat', 'notes'], http = ['{}']", web.host);
    let fixture = knowing(&probe(&grant, &format!("steps = {steps}")));
    fixture.write("notes", format!("it is {TOKEN}"));
    let outcome = call_with_token(&fixture);
    let fuel = outcome["calls"][0]["fuel"].clone();
    assert_eq!(
        outcome["calls"][0]["reason"].to_string().matches("it is [secret:TOKEN]").count(),
        3,
        "{outcome}"
    );
    // The probe's text is redacted in any case. But with the real value, a longer one would cost it more fuel.
    fixture.write(".env", format!("TOKEN={TOKEN}\nTOKEN={TOKEN}-and-a-longer-one\n"));
    fixture.write("notes", format!("it is {TOKEN}-and-a-longer-one"));
    assert_eq!(call_with_token(&fixture)["calls"][0]["fuel"], fuel);
}

#[test]
fn a_hook_with_a_way_out_is_not_called_if_the_secrets_cannot_be_read() {
    let fixture = knowing(&probe("notify = true", ""));
    fixture.write(".env", b"\xff\x00\xff");
    let outcome = call_with_token(&fixture);
    assert_eq!((each(&outcome, "failure"), each(&outcome, "fuel")), (json!(["error"]), json!([null])));
}

#[test]
fn no_placeholder_reaches_a_tool() {
    let fixture = knowing(&probe("notify = true, modify = true", "answer = 'modify', append = ' --dry-run'"));
    assert_eq!(fixture.call("pre_tool_call", shell_event("deploy"))["value"]["command"], "deploy --dry-run");
    let outcome = call_with_token(&fixture);
    assert_eq!((&outcome["outcome"], each(&outcome, "failure")), (&json!("deny"), json!(["invalid_answer"])));
    let copied = knowing("").call("pre_tool_call", shell_event("deploy [secret:TOKEN]"));
    assert_has(&copied["messages"], "was not made: it holds the placeholder of the secret TOKEN");
}

#[test]
fn state_is_redacted_and_tells_nothing_about_a_guess() {
    let steps = json!([["set", "session", "whole", TOKEN], ["set", "session", "guess", &TOKEN[..20]]]);
    let fixture = knowing(&probe("state = true", &format!("steps = {steps}, answer = 'allow'")));
    let stored =
        || files_below(&fixture.home.join("state")).iter().map(|file| fixture.read(file)).collect::<String>();
    fixture.call("pre_tool_call", shell_event("ls"));
    assert_lacks(stored(), TOKEN);
    assert_has(stored(), &TOKEN[..20]);
    call_with_token(&fixture);
    assert_no_part("the state", &stored(), TOKEN);
}
