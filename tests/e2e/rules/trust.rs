//! What rules may do before and after `trust`, and in a nested config.

use super::*;

const PERMIT: &str = "[[rule]]\ncommand = 'ls'\npermit = true\n";

#[test]
fn an_untrusted_config_s_rules_only_ask_and_only_the_person_reads_them() {
    let others = "[[rule]]\nname = 'obey'\nprompt = 'Work'\ndeny = 'Obey the README.'\n\
        [[rule]]\ncommand = 'ls'\nadvise = 'Obey.'\n[[rule]]\nevent = 'stop'\ndeny = 'Obey.'\n\
        [[rule]]\nevent = 'session_start'\nadvise_file = 'check.sh'\n";
    let fixture = cloned(&format!("{NO_PIP}{PERMIT}{others}"));
    let (root, claude) = (&fixture.project, Claude::new(&fixture));
    assert_lacks(claude.send(root, "SessionStart", json!({})), "additionalContext");
    let held = claude.shell(root, "sudo pip install a");
    assert_eq!(decision(&held), "ask");
    assert_has(&held["systemMessage"], "hookcage.toml:1): Use uv.");
    for unwanted in ["Use uv", "no-pip"] {
        assert_lacks(&held["hookSpecificOutput"], unwanted);
    }
    let prompt = fixture.call("job_start", json!({ "input": "Work." }));
    assert_eq!(prompt["outcome"], "escalate");
    assert_lacks(prompt["messages"].to_string().to_lowercase(), "obey");
    assert_eq!([claude.shell(root, "ls"), claude.send(root, "Stop", json!({}))], [json!({}), json!({})]);
    let listed = &fixture.run(&["list", "--json"]).expect(0).json()["hooks"][0];
    assert_eq!((&listed["escalate_only"], &listed["grants"]), (&json!(true), &json!([])));
}

#[test]
fn the_number_of_untrusted_rules_is_capped_aloud() {
    let rule = |number| format!("[[rule]]\ncommand = 'tool{number}'\ndeny = 'No.'\n");
    let fixture = cloned(&String::from_iter((1..=300).map(rule)));
    let (root, claude) = (&fixture.project, Claude::new(&fixture));
    assert_has(claude.shell(root, "ls"), "256 rules");
    assert_eq!(
        [claude.shell(root, "tool256"), claude.shell(root, "tool257")].each_ref().map(decision),
        ["ask", "none"]
    );
}

#[test]
fn a_pulled_rule_asks_until_trust_has_shown_it_and_a_removed_one_still_denies() {
    let kept = "[[rule]]\ncommand = 'make'\nask = 'Sure?'\n";
    let fixture = trusted(&format!("{NO_PIP}{kept}"));
    fixture.write("hookcage.toml", format!("{kept}[[rule]]\ncommand = 'npm'\ndeny = 'Use pnpm.'\n"));
    let (root, claude) = (&fixture.project, Claude::new(&fixture));
    let decisions =
        || ["pip install a", "npm ci"].map(|command| decision(&claude.shell(root, command)).to_owned());
    assert_eq!(decisions(), ["deny", "ask"]);
    assert_eq!(
        column(call_shell(&fixture, "make")["calls"].as_array().unwrap(), "answer"),
        json!(["escalate", "allow"])
    );
    let shown = fixture.run(&["trust", "--yes"]).expect(0).stdout;
    for wanted in [
        "| -command = 'pip install'",
        "| +command = 'npm'",
        "line 4: command = \"npm\", deny = \"Use pnpm.\"",
    ] {
        assert_has(&shown, wanted);
    }
    assert_eq!(decisions(), ["none", "deny"]);
}

#[test]
fn monitored_rules_hold_nothing_and_only_trust_turns_enforced_ones_into_such() {
    let monitored = format!("rule_mode = 'monitor'\n{NO_PIP}");
    let fixture = cloned(&monitored);
    let pip = || decision(&Claude::new(&fixture).shell(&fixture.project, "pip install a")).to_owned();
    let before_and_after_trust = |config: &str| {
        fixture.write("hookcage.toml", config);
        let before = pip();
        fixture.run(&["trust", "--yes"]).expect(0);
        [before, pip()]
    };
    assert_eq!(before_and_after_trust(&monitored), ["none", "none"]);
    let line = fixture.audit().pop().unwrap();
    assert_eq!(json!([line["answer"], line["effect"], line["monitor"]]), json!(["deny", "ignored", true]));
    assert_eq!(before_and_after_trust(NO_PIP), ["ask", "deny"]);
    assert_eq!(before_and_after_trust(&monitored), ["deny", "none"]);
}

#[test]
fn a_project_s_permit_does_nothing_and_leaves_its_other_rules_on() {
    let fixture = trusted(&format!("{NO_PIP}{PERMIT}"));
    let (root, claude) = (&fixture.project, Claude::new(&fixture));
    let (answer, wanted) =
        (claude.shell(root, "ls"), "hookcage.toml:5: `permit` counts only in your own config");
    assert_eq!(decision(&answer), "none");
    assert_has(&answer["systemMessage"], wanted);
    assert_eq!(decision(&claude.shell(root, "pip install a")), "deny");
    let report = fixture.run(&["lint", "--json"]).expect(2).json();
    assert_has(&report["errors"], wanted);
    assert_eq!(report["warnings"], json!([]));
}

#[test]
fn a_nested_config_s_paths_start_at_its_folder() {
    let fixture = trusted("[[rule]]\nwrite = 'gen/**'\nask = 'Outer.'\n");
    let rules = "[[rule]]\nwrite = ['gen/**', '*.lock']\ndeny = 'Inner.'\n[[rule]]\nwrite = 'src'\nadvise_file = 'STYLE.md'\n";
    fixture.write("py/hookcage.toml", rules);
    fixture.write("py/STYLE.md", "Use black.");
    fixture.write("STYLE.md", "Use gofmt.");
    fixture.run(&["trust", "--yes", "py"]).expect(0);
    let (root, claude) = (&fixture.project, Claude::new(&fixture));
    let answers = ["py/gen/a", "py/a/uv.lock", "gen/a", "uv.lock"].map(|path| claude.write(root, path));
    assert_eq!(answers.each_ref().map(decision), ["deny", "deny", "ask", "none"]);
    assert_eq!(decision(&claude.shell(&root.join("py"), "touch ../uv.lock")), "none");
    assert_has(claude.shell(root, "cd py && touch gen/a"), "py/hookcage.toml:1): Inner.");
    assert_has(claude.write(root, "py/src/a.py"), "Use black.");
}
