//! Only the user's own config gives the grant, and every listing shows it as dangerous.

use super::*;
use crate::decisions::hooks::at_terminal;

const ONLY_OWN: &str = "counts only in your own config";

#[test]
fn a_trusted_project_s_entry_permits_nothing_and_its_guards_still_run() {
    let guard = Kind::Wasm.hook("guard", PRE, "answer = 'deny', when = 'forbidden'");
    for hook in [permitting(PRE), allowing_script(PRE) + "grant.permit = true\n"] {
        let fixture = machine("");
        fixture.write("hookcage.toml", hook + &guard);
        assert_has(fixture.run(&["lint"]).expect(2).stderr, ONLY_OWN);
        assert_has(at_terminal(&fixture, "y", &["trust"]).expect(0).stdout, ONLY_OWN);
        let answer = fire(&fixture, "claude/PreToolUse-shell");
        assert!(!says_allow(&answer));
        assert_has(&answer["systemMessage"], ONLY_OWN);
        assert_eq!(column(&fixture.audit(), "answer"), json!(["allow", "allow"]));
        assert_eq!(fixture.call(PRE, shell_event("echo forbidden"))["outcome"], "deny");
    }
}

#[test]
fn an_untrusted_config_with_the_grant_still_guards() {
    let fixture = machine("");
    fixture.write("hookcage.toml", permitting(PRE) + "[[hook]]\nuse = 'builtin:protect-paths'");
    assert!(!is_permitted(&fixture, PRE));
    assert_eq!(fixture.call(PRE, shell_event("cat .env"))["outcome"], "escalate");
}

#[test]
fn add_and_grant_give_it_only_in_the_user_s_config() {
    let fixture = machine("");
    let add = |flags: &[&str]| fixture.run(&[&["add", "probe.wasm", "--yes"], flags].concat());
    assert_has(add(&["--grant", "permit"]).expect(2).stderr, ONLY_OWN);
    assert!(!fixture.project.join("hookcage.toml").exists());
    assert_has(add(&[]).expect(0).stdout, ONLY_OWN);
    assert_has(at_terminal(&fixture, "", &["grant", "probe", "permit"]).expect(2).stdout, ONLY_OWN);
    assert_lacks(fixture.read("hookcage.toml"), "permit");
    assert_lacks(fixture.run(&["lint"]).expect(0).stderr + "\nlinted", "permit");
    assert_has(add(&["--user"]).expect(0).stdout, "`permit` is dangerous");
    assert_has(fixture.read(fixture.home.join("hookcage.toml")), "permit = true");
}

#[test]
fn granting_it_needs_a_terminal() {
    let fixture = machine(&allowing_script(PRE));
    assert_has(fixture.run(&["grant", "kind", "permit"]).expect(2).stderr, "only at a terminal");
    assert!(!is_permitted(&fixture, PRE));
    at_terminal(&fixture, "", &["grant", "kind", "permit"]).expect(0);
    assert!(is_permitted(&fixture, PRE));
}

#[test]
fn every_kind_of_hook_is_listed_with_it_as_dangerous() {
    let granted = |hook: String| hook + "grant.permit = true\n";
    for hook in [permitting(PRE), granted(allowing_script(PRE)), granted(Kind::Mcp.hook("kind", PRE, ""))] {
        let fixture = machine(&hook);
        let listed = fixture.run(&["list", "--json"]).expect(0).json();
        let permit =
            listed["hooks"][0]["grants"].as_array().unwrap().iter().find(|grant| grant["grant"] == "permit");
        assert_eq!(
            permit.map(|grant| json!([grant["granted"], grant["dangerous"]])),
            Some(json!([true, true]))
        );
        assert_has(fixture.run(&["list"]).expect(0).stdout, "`permit` is dangerous");
    }
}

#[test]
fn adopt_gives_no_hook_the_grant_and_says_so() {
    let fixture = machine("");
    let handlers = json!([{ "hooks": [{ "type": "command", "command": format!("echo '{ALLOW}'") }] }]);
    let settings = json!({ "hooks": { "PreToolUse": handlers } }).to_string();
    fixture.write("../.claude/settings.json", &settings);
    fixture.write(".claude/settings.local.json", settings.replace("echo", "printf"));
    let shown = at_terminal(&fixture, "yy", &["adopt"]).expect(0).stdout;
    assert_has(&shown, "until `hookcage grant` gives it `permit`");
    assert_has(&shown, ONLY_OWN);
    assert!(!says_allow(&fire(&fixture, "claude/PreToolUse-shell")));
    assert_eq!(column(&fixture.audit(), "answer"), json!(["allow", "allow"]));
}
