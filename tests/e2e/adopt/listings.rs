//! Scripts, plugins and jails in `list`, `inspect`, `lint`, `call`, `doctor`, `add` and `trust`.

use super::*;

const SCRIPT: &str = "[[hook]]\nname = 'guard'\nrun = 'sh ~/.claude/hooks/guard.sh'\nevents = ['pre_tool_call']\n\
                      matcher = 'Bash'\n";

fn write_plugin(fixture: &Fixture) {
    let guard =
        json!({ "type": "command", "command": "sh \"${CLAUDE_PLUGIN_ROOT}\"/guard.sh", "timeout": 90 });
    let hooks = json!({
        "PreToolUse": [{ "matcher": "Bash", "hooks": [guard] }],
        "Stop": [{ "hooks": [{ "type": "prompt", "prompt": "Done?\n  grants   none" }] }],
    });
    fixture.write("../kit/hooks/hooks.json", json!({ "hooks": hooks }).to_string());
    fixture.write("../kit/.claude-plugin/plugin.json", r#"{"name": "kit", "version": "1.2.3"}"#);
    fixture.write("../kit/guard.sh", GUARD);
}

fn doctor(fixture: &Fixture, level: &str) -> String {
    let findings = fixture.run(&["doctor", "--json"]).json()["findings"].take();
    let findings = findings.as_array().unwrap().iter();
    let about_hooks = findings.filter(|finding| finding["about"] == "hooks" && finding["level"] == level);
    about_hooks.map(Value::to_string).collect()
}

#[test]
fn every_summary_of_a_plugin_shows_its_handlers_the_skipped_ones_and_the_jail() {
    let fixture = machine();
    write_plugin(&fixture);
    for args in [&["inspect", "../kit"][..], &["add", "../kit", "--user", "--yes"], &["list"]] {
        let shown = fixture.run(args).expect(0).stdout;
        for words in [
            "kit 1.2.3",
            "on       PreToolUse [Bash], timeout 30s (cut from 1m 30s): sh \"${CLAUDE_PLUGIN_ROOT}\"/guard.sh",
            "skipped  the prompt handler `Done?   grants   none` on Stop is not run",
            "jail     reads system folders",
        ] {
            assert_has(&shown, words);
        }
    }
    let (inspected, listed) =
        (fixture.run(&["inspect", "../kit", "--json"]), fixture.run(&["list", "--json"]));
    for summary in [&inspected.json(), &listed.json()["hooks"][0]] {
        assert_eq!(
            json!([summary["kind"], summary["sandboxed"], summary["jail"]]),
            json!(["plugin", true, true])
        );
        assert_eq!(
            json!([summary["handlers"][0]["event"], summary["handlers"][0]["matcher"]]),
            json!(["PreToolUse", "Bash"])
        );
        assert_has(&summary["skipped"][0], "prompt");
    }
    let warnings = fixture.run(&["lint"]).expect(0).stderr;
    ["prompt handler", "cut to 30s"].iter().for_each(|words| assert_has(&warnings, words));
    assert_has(doctor(&fixture, "note"), "prompt handler");
}

#[test]
fn call_runs_a_plugin_s_folder() {
    let fixture = machine();
    write_plugin(&fixture);
    for (command, outcome) in [("echo forbidden", "deny"), ("echo fine", "allow")] {
        let run = fixture.run(&["call", "pre_tool_call", "--hook", "../kit", "--shell", command, "--json"]);
        assert_eq!(run.json()["outcome"], outcome, "{run:?}");
    }
}

#[test]
fn each_grant_is_shown_and_the_network_as_dangerous() {
    let fixture = machine();
    let grants = "grant = { read = ['.env'], write = ['logs'], home = ['.tool'], env = ['TOOL_MODE'], \
                  http = ['example.com'], network = true, modify = true }";
    fixture.write("hookcage.toml", format!("{SCRIPT}{grants}"));
    for args in [&["trust", "--yes"][..], &["list"]] {
        let shown = fixture.run(args).expect(0).stdout;
        let rows = String::from_iter(shown.lines().filter(|line| line.starts_with("  grant ")));
        for words in [".env", "logs", ".tool", "TOOL_MODE", "example.com", "DANGEROUS: `network`", "`modify`"]
        {
            assert_has(&rows, words);
        }
    }
    let grants = fixture.run(&["list", "--json"]).json()["hooks"][0]["grants"].take();
    let grants = grants.as_array().unwrap();
    assert_eq!(column(grants, "grant"), json!(["read", "write", "home", "env", "http", "network", "modify"]));
    assert_eq!(json!([grants[1]["dangerous"], grants[5]["dangerous"]]), json!([false, true]));
}

#[test]
fn a_granted_command_is_shown_with_what_widens_its_jail() {
    let fixture = machine();
    fixture.probe();
    fixture.config(
        "[[hook]]\nuse = 'probe.wasm'\ngrant.commands.plain = { run = ['true'], write = ['.git/lfs'], \
         home = ['.npmrc'], env = ['CI'], network = true }",
    );
    let shown = fixture.run(&["list"]).expect(0).stdout;
    let row = shown.lines().find(|line| line.contains("`commands.plain`")).unwrap();
    for words in ["DANGEROUS", "in a jail that", ".git/lfs", ".npmrc", "CI", "every host"] {
        assert_has(row, words);
    }
}

#[test]
fn every_listing_says_that_a_process_has_no_jail() {
    let server = format!("[[hook]]\nmcp = ['python3', '{}']\n", peer("policy.py"));
    let command = "[[hook]]\nuse = 'probe.wasm'\ngrant.commands.plain = { run = ['true'], jail = false }\n";
    for (entry, is_of_project) in [
        (format!("{SCRIPT}jail = false"), true),
        (format!("{server}jail = false"), true),
        (command.to_owned(), false),
        (server, false),
    ] {
        let fixture = machine();
        if is_of_project {
            fixture.write("hookcage.toml", &entry);
            assert_has(fixture.run(&["trust", "--yes"]).expect(0).stdout, "jail     none");
        } else {
            fixture.probe();
            fixture.config(&entry);
        }
        assert_has(fixture.run(&["list"]).expect(0).stdout, "`jail = false`");
        // The user's own server has no jail by default, which is no mistake in the config.
        assert_eq!(
            fixture.run(&["lint"]).expect(0).stderr.contains("no jail"),
            entry.contains("jail = false")
        );
        assert_has(doctor(&fixture, "note"), "no jail");
        let summary = fixture.run(&["list", "--json"]).json()["hooks"][0].take();
        if entry == command {
            assert_has(&summary["warnings"], "`jail = false`");
        } else {
            assert_eq!(json!([summary["sandboxed"], summary["jail"]]), json!([false, false]));
        }
    }
}

#[test]
#[cfg(target_os = "linux")]
fn doctor_speaks_of_the_jail_only_if_a_hook_needs_it() {
    let mut fixture = machine();
    fixture.config(SCRIPT);
    assert_has(doctor(&fixture, "ok"), "The jail is enforced by Landlock");
    fixture.env("HOOKCAGE_LANDLOCK_ABI", 0);
    assert_has(doctor(&fixture, "problem"), "No jail can be made for guard");
    fixture.config("[[hook]]\nuse = 'builtin:todo-gate'\ngrant.state = true");
    assert_eq!(doctor(&fixture, "problem"), "");
    assert_lacks(doctor(&fixture, "ok"), "jail");
}

#[test]
fn doctor_and_lint_find_a_missing_interpreter_or_script() {
    let fixture = machine();
    for (run, missing) in [("no-such-python x.py", "no-such-python"), ("sh gone.sh", "gone.sh")] {
        fixture.config(SCRIPT.replace(USER_GUARD, run));
        assert_has(doctor(&fixture, "problem"), missing);
        assert_has(fixture.run(&["lint"]).stderr, missing);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn doctor_lists_the_refusals_that_wait_for_grant() {
    let fixture = machine();
    fixture.write("logs/calls", "");
    fixture.config(SCRIPT.replace(USER_GUARD, "echo called >> logs/calls"));
    assert_eq!(doctor(&fixture, "note"), "");
    fixture.run(&["call", "pre_tool_call", "--shell", "ls"]).expect(1);
    let notes = doctor(&fixture, "note");
    ["logs", "hookcage grant guard"].iter().for_each(|words| assert_has(&notes, words));
}
