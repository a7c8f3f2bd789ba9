//! No pause, approval or exception lifts a managed hook.

use serde_json::json;

use super::*;

const ASK_ADMINISTRATOR: &str = "Ask the administrator who maintains /etc/hookcage/hookcage.toml";

/// A machine whose user has rules too, which are called `rules-2`.
fn managing(config: &str) -> Fixture {
    let mut fixture = Fixture::new();
    fixture.managed(config);
    fixture.config("[[rule]]\ncommand = 'npm'\ndeny = 'Use pnpm.'\n");
    fixture
}

fn decisions(fixture: &Fixture) -> [String; 2] {
    [PIP, "npm test"].map(|command| decision(&shell(fixture, &fixture.project, command)).to_owned())
}

#[test]
#[ignore = "needs bubblewrap"]
fn no_pause_lifts_it() {
    let fixture = managing(NO_PIP);
    assert_has(at_terminal(&fixture, "", &["pause", "--hook", "rules"]).expect(2).stdout, ASK_ADMINISTRATOR);
    assert_has(at_terminal(&fixture, "", &["pause", "10m"]).expect(0).stdout, "but the managed ones (rules)");
    assert_eq!(decisions(&fixture), ["deny", "none"]);
    fixture.run(&["pause", "off"]).expect(0);
    at_terminal(&fixture, "", &["pause", "--hook", "rules-2"]).expect(0);
    assert_eq!(decisions(&fixture), ["deny", "none"]);

    let path = files_below(&fixture.home.join("paused-hooks")).remove(0);
    let mut edited: Value = fixture.read(&path).parse().unwrap();
    edited["hook_id"]["config"] = json!("/etc/hookcage/hookcage.toml");
    fixture.write(path, edited.to_string());
    assert_eq!(decisions(&fixture), ["deny", "deny"]);
}

#[test]
#[ignore = "needs bubblewrap"]
fn no_approval_or_exception_lifts_it_and_why_says_whom_to_ask() {
    let fixture = managing(NO_PIP);
    shell(&fixture, &fixture.project, PIP);
    let (id, shown) = (last_id(&fixture), fixture.run(&["why"]).expect(0).stdout);
    assert_has(&shown, "/etc/hookcage/hookcage.toml:3 (managed)");
    assert_has(&shown, ASK_ADMINISTRATOR);
    ["--always", "--hook"].iter().for_each(|way| assert_lacks(&shown, way));
    at_terminal(&fixture, "", &["approve", &id]).expect(2);
    assert_has(approve_always(&fixture).expect(2).stdout, ASK_ADMINISTRATOR);
    assert!(exceptions(&fixture).is_empty());
    assert_eq!(decisions(&fixture), ["deny", "deny"]);
}

#[test]
#[ignore = "needs bubblewrap"]
fn an_exception_from_before_a_rule_became_managed_does_not_lift_it() {
    let mut fixture = Fixture::new();
    fixture.config(NO_PIP);
    shell(&fixture, &fixture.project, PIP);
    approve_always(&fixture).expect(0);
    fixture.managed(NO_PIP);
    assert_eq!(decision(&shell(&fixture, &fixture.project, PIP)), "deny");
}

#[test]
#[ignore = "needs bubblewrap"]
fn its_question_is_answered_once_and_only_the_user_s_hook_gets_an_exception() {
    let asking = "[[rule]]\ncommand = 'echo'\nask = 'Sure?'\n";
    let fixture = managing(asking);
    fixture.config(asking);
    let is_held = || crate::adapt::fire(&fixture, "gemini/BeforeTool-shell")["decision"] == "deny";
    assert!(is_held());
    assert_has(approve_always(&fixture).expect(0).stdout, ASK_ADMINISTRATOR);
    assert_eq!(column(&exceptions(&fixture), "hook"), json!(["rules-2"]));
    assert!(is_held());
    approve_always(&fixture).expect(2);
    at_terminal(&fixture, "", &["approve", &last_id(&fixture)]).expect(0);
    assert!(!is_held() && is_held());
}

#[test]
#[ignore = "needs bubblewrap"]
fn why_names_a_managed_config_that_cannot_be_read() {
    let fixture = managing("version = 1\n[[hook");
    assert_eq!(decisions(&fixture), ["deny", "deny"]);
    let shown = fixture.run(&["why"]).expect(0).stdout;
    assert_has(&shown, "/etc/hookcage/hookcage.toml:2");
    assert_has(&shown, ASK_ADMINISTRATOR);
    approve_always(&fixture).expect(2);
}
