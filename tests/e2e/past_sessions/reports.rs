//! What the report counts, and what it leaves out.

use super::*;

const TWO_RULES: &str = "[[rule]]\nname = 'no-pip'\ncommand = 'pip install'\ndeny = 'Use uv.'\n\n\
                         [[rule]]\ncommand = 'git push'\nask = 'Sure?'\n\n\
                         [[rule]]\ncommand = 'make deploy'\ndeny = 'No.'\n";

#[test]
fn the_report_gives_each_hook_and_rule_with_examples() {
    let fixture = Fixture::new();
    fixture.config(format!(
        "{TWO_RULES}\n[[hook]]\nuse = 'builtin:command-guard'\ntimeout = '30s'\nmode = 'monitor'\n"
    ));
    let mut session = Transcript::new(&fixture, "s1");
    session.prompt("Go.").shell("ls").shell("pip install a").shell("pip install a").shell("git push");
    session.shell("pip install b; git push").shell("rm -rf ~").save(&fixture);
    let shown = replay(&fixture, &[]).expect(0).stdout;
    for line in [
        "Replayed 6 tool calls and 1 prompt of 1 session. The hooks would have held 5.\n",
        "hookcage.toml): denied 3 and asked about 1 of 6 events\n",
        "  Rule no-pip (line 1): denied 3\n    2024-05-01T10:00:00Z  claude  deny  pip install a\n",
        "  Rule (line 6): asked about 1\n    2024-05-01T10:00:00Z  claude  ask   git push\n",
        "  Rule (line 10): held none\n",
        "command-guard (monitor mode, ",
        "  ask   rm -rf ~\n    | `rm -rf ",
    ] {
        assert_has(&shown, line);
    }
    let all = report(&fixture, &[]);
    assert_eq!(
        subjects(&hook(&all, "rules")["rules"][0]),
        json!(["pip install a", "pip install b; git push"])
    );
    assert_eq!(subjects(hook(&report(&fixture, &["--examples", "1"]), "rules")), json!(["pip install a"]));
}

#[test]
fn config_replaces_the_hooks_and_a_broken_one_is_an_error() {
    let fixture = Fixture::new();
    fixture.config(NO_PIP);
    Transcript::new(&fixture, "s1").shell("pip install a").shell("git push").save(&fixture);
    fixture.write("new.toml", "[[rule]]\ncommand = 'git push'\ndeny = 'No.'\n");
    assert_eq!(subjects(hook(&report(&fixture, &["--config", "new.toml"]), "rules")), json!(["git push"]));
    fixture.run(&["list"]).expect(0);
    fixture.config("[[rule]]\ncomand = 'git push'\n");
    assert_has(replay(&fixture, &[]).expect(2).stderr, "comand");
    assert_has(replay(&fixture, &["--config", "gone.toml"]).expect(2).stderr, "gone.toml");
}

#[test]
fn each_session_meets_the_configs_of_its_own_project_and_here_keeps_to_this_one() {
    let fixture = Fixture::new();
    fixture.write(".git/HEAD", "");
    fixture.write("hookcage.toml", NO_PIP);
    fixture.write("web/hookcage.toml", "[[rule]]\nwrite = 'dist/**'\ndeny = 'Built.'\n");
    for folder in [".", "web"] {
        Run::of(fixture.command(&["trust", "--yes"]).current_dir(fixture.project.join(folder)), "").expect(0);
    }
    let mut own = Transcript::new(&fixture, "own");
    own.shell("pip install here").call("Write", json!({ "file_path": "web/dist/a.js", "content": "" }));
    own.cwd = fixture.root.join("scratch");
    own.shell("pip install after a cd").save(&fixture);
    let mut other = Transcript::new(&fixture, "other");
    other.cwd = fixture.write("../other/hookcage.toml", NO_PIP).parent().unwrap().canonicalize().unwrap();
    other.shell("pip install there").save(&fixture);

    let all = report(&fixture, &[]);
    let hooks = all["hooks"].as_array().unwrap();
    let mut counts =
        Vec::from_iter(hooks.iter().map(|hook| (hook["denied"].as_u64(), hook["asked"].as_u64())));
    counts.sort();
    assert_eq!(counts, [(Some(0), Some(1)), (Some(1), Some(0)), (Some(2), Some(0))], "{all}");
    assert_has(&all["notices"], "other/hookcage.toml is not trusted");
    let here = report(&fixture, &["--here"]);
    assert_eq!([&here["sessions"], &here["held"]], [1, 3]);
    assert_eq!(report(&fixture, &["--session", "other"])["calls"], 1);
}

#[test]
fn after_holds_within_a_session_also_for_what_came_before_since() {
    let fixture = Fixture::new();
    fixture.config(
        "[[rule]]\nname = 'fetched'\ncommand = 'curl'\nadvise = 'Careful.'\n\
         [[rule]]\ncommand = 'git push'\nafter = 'fetched'\ndeny = 'No.'\n",
    );
    let mut first = Transcript::new(&fixture, "s1");
    first.shell("git push early").shell("curl example.com").shell("git push old");
    first.day = "2024-06-01";
    first.prompt("Go on.").shell("git push new").save(&fixture);
    let mut second = Transcript::new(&fixture, "s2");
    second.day = "2024-06-02";
    second.shell("git push elsewhere").save(&fixture);
    assert_eq!(subjects(hook(&report(&fixture, &[]), "rules")), json!(["git push old", "git push new"]));
    let recent = report(&fixture, &["--since", "2024-05-15"]);
    assert_eq!((subjects(hook(&recent, "rules")), &recent["calls"]), (json!(["git push new"]), &json!(2)));
    assert_eq!(report(&fixture, &["--since", "1h"])["sessions"], 0);
}

#[test]
fn a_failure_counts_as_the_hold_that_it_would_be_and_the_clock_is_that_of_the_call() {
    let fixture = Fixture::new();
    fixture.probe();
    let probe = |name: &str, more: &str| {
        format!(
            "[[hook]]\nname = '{name}'\nuse = 'probe.wasm'\nevents = ['pre_tool_call']\ntimeout = '30s'\n{more}\n"
        )
    };
    fixture.config(
        probe("lenient", "on_timeout = 'allow'\nconfig.answer = 'panic'")
            + &probe("clock", "config = { answer = 'escalate', steps = [['now']] }")
            + &probe("strict", "config.answer = 'panic'"),
    );
    Transcript::new(&fixture, "s1").shell("ls").save(&fixture);
    let report = report(&fixture, &[]);
    let counts = |name| ["failed", "denied"].map(|key| hook(&report, name)[key].as_u64().unwrap());
    assert_eq!([counts("lenient"), counts("strict")], [[1, 0], [1, 1]]);
    assert_has(&hook(&report, "clock")["examples"][0]["reason"], "17145576");
}

#[test]
fn the_report_says_when_an_answer_rests_on_today_s_files() {
    let fixture = Fixture::new();
    fixture.config("[[hook]]\nuse = 'builtin:command-guard'\ntimeout = '30s'\ngrant.status = true\n");
    Run::of(fixture.program("git").args(["init", "-q"]), "").expect(0);
    Transcript::new(&fixture, "s1").shell("ls").shell("rm -rf drafts").save(&fixture);
    assert_eq!(report(&fixture, &[])["held"], 0);
    fixture.write("drafts/unsaved.txt", "work");
    let shown = replay(&fixture, &[]).expect(0).stdout;
    assert_has(&shown, "would have held 1.");
    assert_has(&shown, "For 1 event it looked at today's files");
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "only Linux enforces `ulimit -d`")]
fn a_transcript_larger_than_the_memory_limit_is_read_whole() {
    const LIMIT: usize = 40 << 20;
    let fixture = Fixture::new();
    fixture.config("[tools]\ndeny = ['claude.Write']\n");
    let mut session = Transcript::new(&fixture, "s1");
    let content = "x".repeat(100_000);
    let calls = 2 * LIMIT / content.len();
    // No call has a result, so each would wait for one.
    for index in 0..calls {
        let input = json!({ "file_path": "/a.txt", "content": FILLER });
        session.record(
            "assistant",
            json!([{ "type": "tool_use", "id": index.to_string(), "name": "Write", "input": input }]),
        );
    }
    fixture.write("large.jsonl", filled(session.text(), &content));
    let args = ["replay", "--sessions", "large.jsonl", "--json"];
    let report =
        Run::of(&mut fixture.after(&format!("ulimit -d {}", LIMIT / 1024), &args), "").expect(0).json();
    assert_eq!(report["held"], calls);
}
