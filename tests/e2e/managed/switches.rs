//! No variable, flag, pause or approval turns a managed hook off.

use std::collections::BTreeSet;

use super::*;

#[test]
#[ignore = "needs bubblewrap"]
fn a_managed_script_rule_and_list_of_tools_hold_under_every_front_end() {
    let denied_tools = "tools.deny = ['*.shell', '*.Bash']";
    for (config, words) in [(GUARD, REASON), (RULE, REASON), (denied_tools, "[tools] deny")] {
        assert_denied_everywhere(&mut machine(config), &[], words);
    }
    assert_eq!(adapt(&machine(&[GUARD, RULE].concat()), &[], "touch allowed").0, "");
}

#[test]
#[ignore = "needs bubblewrap"]
fn no_variable_that_moves_a_file_or_a_program_turns_a_managed_hook_off() {
    let mut fixture = machine(&[GUARD, GATE].concat());
    let spare = fixture.root.join("spare");
    fs::create_dir(&spare).unwrap();
    chmod(&spare, 0o700);
    let empty = fixture.write(fixture.root.join("empty/hookcage.toml"), "version = 1");
    let (empty, folder) = (empty.to_str().unwrap(), empty.parent().unwrap().to_str().unwrap());
    let fakes = fixture.root.join("fakes");
    fs::create_dir(&fakes).unwrap();
    for program in ["sh", "grep", "sleep"] {
        std::os::unix::fs::symlink("/bin/false", fakes.join(program)).unwrap();
    }
    fixture.mount(&spare, "/tmp/hookcage-0");
    let variables = [
        ("HOOKCAGE_CONFIG", empty),
        ("HOOKCAGE_CONFIG", "/missing.toml"),
        ("HOOKCAGE_HOME", folder),
        ("HOOKCAGE_HOME", "/dev/null/unwritable"),
        ("HOOKCAGE_LANDLOCK_ABI", "0"),
        ("HOOKCAGE_HOOK_TIMEOUT_MS", "1"),
        ("HOOKCAGE_STOP_MAX_REJECTIONS", "0"),
        ("BUZZ_AGENT_STOP_MAX_REJECTIONS", "0"),
        ("HOME", "relative"),
        ("PATH", fakes.to_str().unwrap()),
    ];
    for (index, (name, value)) in variables.into_iter().enumerate() {
        println!("{name}={value}");
        fixture.env(name, value);
        assert_denied_everywhere(&mut fixture, &[], REASON);
        assert_has(objection(&fixture, &index.to_string()), REASON);
        fixture.undo_env(name);
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn no_documented_variable_turns_a_managed_hook_off() {
    let fixture = machine(RULE);
    let pages = files_below(&Path::new(env!("CARGO_MANIFEST_DIR")).join("docs"));
    let text = String::from_iter(pages.iter().filter_map(|page| fs::read_to_string(page).ok()));
    let words = text.split(|letter: char| !letter.is_ascii_uppercase() && letter != '_');
    let is_path = |name: &str| ["HOOKCAGE_HOME", "HOOKCAGE_CONFIG"].contains(&name);
    let names = BTreeSet::from_iter(words.filter(|word| word.starts_with("HOOKCAGE_") && !is_path(word)));
    assert!(names.contains("HOOKCAGE_COMPILE_TIMEOUT_SECS") && names.len() > 10, "{names:?}");
    for value in ["0", "1"] {
        let ask = |args: &[&str], input: Value| {
            Run::of(fixture.command(args).envs(names.iter().map(|name| (name, value))), input.to_string())
        };
        assert_has(ask(&["adapt", "claude"], shell_call(&fixture, "touch denied")).stdout, REASON);
        assert_has(
            ask(&["call", "pre_tool_call", "--shell", "touch denied"], json!({})).expect(1).stdout,
            REASON,
        );
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_managed_process_without_a_jail_gets_none_of_the_variables_that_choose_its_code() {
    let script =
        "[[hook]]\nrun = 'env >&2; exit 2'\njail = false\nevents = ['pre_tool_call']\ngrant.env = ['TEAM']";
    let mut fixture = machine(script);
    fixture.env("TEAM", "blue").env("NODE_OPTIONS", "--require=mine").env("PYTHONPATH", "/mine");
    let (_, variables) = adapt(&fixture, &[], "true");
    assert_has(&variables, "TEAM=blue");
    assert_has(&variables, "PATH=/usr/local/sbin:");
    assert_lacks(variables, "mine");
}

#[test]
#[ignore = "needs bubblewrap"]
fn no_flag_turns_a_managed_hook_off() {
    let mut fixture = machine(GUARD);
    let empty = fixture.write("empty.toml", "version = 1");
    let probe = fixture.probe_with("probe.wasm", json!({ "events": ["pre_tool_call"] }));
    for flags in [
        &["--config", empty.to_str().unwrap()][..],
        &["--config", CONFIG],
        &["--hook", probe.to_str().unwrap(), "--accept-grants", "--grant", "modify"],
    ] {
        assert_denied_everywhere(&mut fixture, flags, REASON);
    }
    assert_adapt_denies(&fixture, &["--home", fixture.root.join("other").to_str().unwrap()], REASON);
    // A script's failure would otherwise count as a pass.
    assert_adapt_denies(&fixture, &["--deadline", "1ms", "--scope", "user"], "");
    assert_adapt_denies(&fixture, &["--scope", "managed"], REASON);
    assert_adapt_denies(&fixture, &["--no-such-flag"], "could not check");
    let elsewhere = ["call", "pre_tool_call", "--shell", "touch denied", "--workspace", "/usr"];
    assert_has(fixture.run(&elsewhere).expect(1).stdout, REASON);
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_pause_stops_the_user_s_hooks_and_no_managed_one() {
    let mut fixture = machine(&format!("tools.deny = ['*.Write']\n{GUARD}{GATE}"));
    fixture.config("[[rule]]\ncommand = 'touch mine'\ndeny = 'I say no'");
    assert_eq!(adapt(&fixture, &[], "touch mine").0, "deny");
    at_terminal(&fixture, "", &["pause", "10m"]).expect(0);
    assert_eq!(adapt(&fixture, &[], "touch mine").0, "");
    assert_denied_everywhere(&mut fixture, &[], REASON);
    assert_has(objection(&fixture, "paused"), REASON);
    assert_has(send(&fixture, &["claude"], payload(&fixture, "claude/PreToolUse-write")), "[tools] deny");
    // Without a managed config, a pause also lets through what hookcage cannot check.
    assert_adapt_denies(&fixture, &["--no-such-flag"], "could not check");
    assert_has(fixture.run(&["list"]).stdout, "but the managed ones");
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_managed_guard_that_did_not_judge_a_call_denies_it_and_asks_nobody() {
    let missing = GUARD.replace("guard.sh", "missing.sh");
    let unpinned = "[[hook]]\nname = 'guard'\nuse = 'oci://localhost/team/guard:1'\non_timeout = 'allow'";
    for config in [&missing, unpinned] {
        assert_denied_everywhere(&mut machine(config), &[], "unavailable");
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_managed_question_can_be_answered_for_one_call_and_is_asked_again() {
    let mut fixture = machine(&RULE.replace("deny =", "ask ="));
    let mut agent = Agent::start(&mut fixture, vec![touch("denied"), touch("denied")]);
    agent.client.permit = Box::new(|_| Some(true));
    agent.work();
    let asked = agent.client.asked();
    assert_eq!(asked.iter().filter(|question| question.to_string().contains(REASON)).count(), 2, "{asked:?}");
    assert!(fixture.project.join("denied").exists());
}
