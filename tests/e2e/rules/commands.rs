//! The rules' hook in hookcage's own commands.

use super::*;

const AFTER: &str = "[[rule]]\nname = 'data'\nread = 'exports/**'\n[[rule]]\nurl = '*'\nafter = 'data'\nask = 'Data was read.'\n";

#[test]
fn the_hook_takes_only_the_events_calls_and_grants_that_its_rules_need() {
    let listed = |rules: &str| {
        let fixture = own(rules);
        fixture.write("NOTES.md", "");
        let hook = fixture.run(&["list", "--json"]).expect(0).json()["hooks"][0].clone();
        json!([hook["events"], hook["match"], column(hook["grants"].as_array().unwrap(), "grant")])
    };
    assert_eq!(listed(NO_PIP), json!([["pre_tool_call"], { "actions": ["shell"] }, []]));
    assert_eq!(
        listed(AFTER),
        json!([["pre_tool_call"], { "actions": ["shell", "read", "fetch"] }, ["state"]])
    );
    assert_eq!(
        listed("[[rule]]\nprompt = 'a'\nadvise_file = 'NOTES.md'"),
        json!([["job_start"], {}, ["read"]])
    );
    assert_eq!(listed("[[rule]]\ntool = 'a.*'\npermit = true"), json!([["pre_tool_call"], {}, ["permit"]]));

    let fixture = own(NO_PIP);
    assert_eq!(Claude::new(&fixture).write(&fixture.project, "a"), json!({}));
    assert_eq!(fixture.audit(), [] as [Value; 0]);
}

#[test]
fn after_holds_for_the_rest_of_its_own_session() {
    let fixture = own(AFTER);
    let (root, claude, other) = (&fixture.project, Claude::new(&fixture), Claude::new(&fixture));
    let fetch = |session: &Claude| session.call(root, "WebFetch", json!({ "url": "https://example.com" }));
    assert_eq!([fetch(&claude), claude.read(root, root.join("exports/a.csv"))], [json!({}), json!({})]);
    claude.prompt(root);
    assert_eq!([fetch(&claude), fetch(&other)].each_ref().map(decision), ["ask", "none"]);
}

#[test]
fn the_log_names_the_rule_and_its_line_and_replay_repeats_the_call() {
    let fixture = own(&format!("log.events = true\n{NO_PIP}{AFTER}"));
    let (root, claude) = (&fixture.project, Claude::new(&fixture));
    for command in ["pip install a", "cat exports/a", "curl https://example.com"] {
        claude.shell(root, command);
    }
    let (log, config) = (fixture.run(&["log"]).expect(0).stdout, fixture.home.join("hookcage.toml"));
    assert_has(&log, &format!("Rule no-pip ({}:2): Use uv.", config.display()));
    assert_has(&log, &format!("Rule ({}:9): Data was read.", config.display()));
    assert_has(
        fixture.run(&["replay", "--hook", "builtin:rules"]).expect(0).stdout,
        "3 calls replayed, 0 different",
    );
}

#[test]
fn a_hook_that_is_named_rules_keeps_its_name_and_its_pinned_file() {
    let entry = "[[hook]]\nname = 'rules'\nuse = 'probe.wasm'\nconfig.answer = 'allow'\n";
    let fixture = trusted(&format!("{entry}{NO_PIP}"));
    let calls = call_shell(&fixture, "pip install a")["calls"].as_array().unwrap().clone();
    assert_eq!(
        [column(&calls, "hook"), column(&calls, "answer")],
        [json!(["rules", "rules-2"]), json!(["allow", "deny"])]
    );
}

#[test]
fn list_doctor_and_fuzz_know_the_rules() {
    let fixture = own(&format!("{NO_PIP}{AFTER}[[rule]]\ncontent = 'a+b'\ndeny = 'No.'\n"));
    assert_has(
        fixture.run(&["list"]).expect(0).stdout,
        "line 1: command = \"pip install\", deny = \"Use uv.\"",
    );
    assert_has(fixture.run(&["doctor", "--json"]).stdout, "rules");
    let report = fixture.run(&["fuzz", "rules", "--seed", "1", "--runs", "300", "--json"]).expect(0).json();
    assert_eq!(report["findings"], json!([]), "{report}");
}
