//! Cases can expect a permit, and `replay` compares it.

use super::*;

#[test]
fn a_case_can_expect_a_permit_or_none() {
    let fixture = machine("");
    let (asks, allows) = ("config = { steps = [['permit']], answer = 'allow' }", "expect = 'allow'");
    for (lines, status, said) in [
        (format!("{asks}\n{allows}\npermit = true"), 0, "1 passed"),
        (format!("{asks}\n{allows}\npermit = false"), 1, "expected no permit, got one"),
        (format!("config.answer = 'allow'\n{allows}\npermit = true"), 1, "expected a permit, got none"),
        (format!("{asks}\n{allows}\npermit = false\ngiven.ungranted = ['permit']"), 0, "1 passed"),
        (format!("{}\nexpect = 'deny'\npermit = false", asks.replace("allow", "deny")), 0, "1 passed"),
    ] {
        fixture.write(
            "case.toml",
            format!("use = 'probe.wasm'\nevent = '{PRE}'\nshell = 'ls'\ntimeout = '30s'\n{lines}"),
        );
        assert_has(fixture.run(&["test", "case.toml"]).expect(status).stdout, said);
    }
}

#[test]
fn a_replay_shows_a_permit_that_is_gone_and_a_saved_case_expects_it() {
    let fixture = machine(&(permitting(PRE) + "[log]\nevents = true"));
    assert!(is_permitted(&fixture, PRE));
    fixture.run(&["replay", "--hook", "probe.wasm"]).expect(0);
    fixture.probe_asking("other/probe.wasm", json!({}));
    assert_has(
        fixture.run(&["replay", "--hook", "other/probe.wasm"]).expect(1).stdout,
        "was allow with a permit",
    );
    fixture.run(&["replay", "--save", "cases"]).expect(0);
    assert_has(fixture.read(&files_below(&fixture.project.join("cases"))[0]), "permit = true");
}
