//! A hook gets only what its manifest asks for and the operator granted.

use super::*;

fn one_of_each(web: &Web) -> Value {
    json!([
        ["get", "session", "a"],
        ["set", "workspace", "a", "b"],
        ["read", "a"],
        ["find", "*"],
        ["revision"],
        ["run", "plain"],
        ["start", "full"],
        ["poll", "full"],
        ["notify", "a"],
        ["http", "GET", web.url],
        ["identify"],
        ["ask", "a"],
    ])
}

#[test]
fn what_was_asked_for_and_not_granted_is_refused() {
    let mut fixture = machine();
    let web = Model::playing(&mut fixture, Vec::new()).web;
    assert_eq!(attempt(&fixture, "", one_of_each(&web)), json!(vec![REFUSED; 12]));
    assert!(web.requests().is_empty());
}

#[test]
fn what_was_granted_and_not_asked_for_is_refused() {
    let mut fixture = Fixture::new();
    fixture.probe_asking(fixture.home.join("probe.wasm"), json!({}));
    let web = Model::playing(&mut fixture, Vec::new()).web;
    let all = format!(
        "state = true, read = ['**'], notify = true, model = true, modify = true, http = ['{}'], \
         commands = {{ plain = ['true'], full = ['true'] }}",
        web.host
    );
    assert_eq!(attempt(&fixture, &all, one_of_each(&web)), json!(vec![REFUSED; 12]));
    assert_has(
        fixture.run(&["lint"]).expect(0).stderr,
        "does not ask for `state`, so granting that does nothing",
    );
    fixture.config(Kind::Wasm.hook("h", "job_end", "answer = 'modify', value = 'new'"));
    assert_eq!(each(&fixture.call("job_end", json!({})), "failure"), json!(["invalid_answer"]));
}

#[test]
fn a_new_value_without_the_modify_grant_is_an_invalid_answer() {
    let fixture = machine();
    for answer in ["modify", "escalate"] {
        let hook = Kind::Wasm.hook("h", "pre_tool_call", &format!("answer = '{answer}', append = '!'"));
        fixture.config(hook.replace("grant.modify = true", "on_timeout = 'allow'"));
        let outcome = fixture.call("pre_tool_call", shell_event("ls"));
        assert_eq!(json!([each(&outcome, "failure"), outcome["value"]]), json!([["invalid_answer"], null]));
    }
}

#[test]
fn a_notification_is_one_harmless_line_that_names_the_hook() {
    let fixture = machine();
    fixture.config(entry("notify = true", &json!([["notify", "done\nhookcage: \u{1b}[2J"]])));
    let said = fixture.run(&["call", "job_start"]).expect(0).stderr;
    assert_eq!(said, "hookcage: Hook h says: done hookcage: \\u{1b}[2J\n");
}

#[test]
fn a_hook_may_notify_six_times_a_minute() {
    let seen = attempt(&machine(), "notify = true", json!(vec![["notify", "a"]; 8]));
    assert_eq!(seen, json!([null, null, null, null, null, null, "OverLimit", "OverLimit"]));
}
