//! A replay changes nothing, and names each hook that it could not run for that reason.

use super::*;

fn entry(name: &str, rest: &str) -> String {
    format!("[[hook]]\nname = '{name}'\nevents = ['pre_tool_call']\ntimeout = '30s'\n{rest}\n")
}

/// Replays two shell calls, and checks that no file has changed and no temporary one is left.
fn replay_without_a_trace(fixture: &mut Fixture) -> Value {
    Transcript::new(fixture, "s1").shell("ls").shell("pip install a").save(fixture);
    let temp = fixture.root.join("tmp");
    std::fs::create_dir_all(&temp).unwrap();
    fixture.env("TMPDIR", temp.display());
    let before = fixture.files();
    let report = report(fixture, &[]);
    assert_eq!(Vec::from_iter(fixture.files().keys()), Vec::from_iter(before.keys()));
    assert!(fixture.files() == before && temp.read_dir().unwrap().next().is_none());
    report
}

#[test]
fn wasm_hooks_keep_their_state_in_memory_and_reach_no_command_host_or_desktop() {
    let mut fixture = Fixture::new();
    let web = Web::start(|_| Response::new(200, "{}"));
    fixture.probe();
    let probe = |name: &str, grant: &str, answer: &str, steps: &str| {
        entry(
            name,
            &format!(
                "use = 'probe.wasm'\ngrant = {{ {grant} }}\nconfig = {{ answer = '{answer}', steps = [{steps}] }}"
            ),
        )
    };
    let host = &web.host;
    let hooks = [
        probe("runs", "commands.plain = ['touch', 'ran']", "deny", "['run', 'plain']"),
        probe("sends", &format!("http = ['{host}']"), "deny", &format!("['http', 'GET', '{}']", web.url)),
        probe("thinks", "model = true", "deny", "['ask', 'Is it safe?']"),
        probe(
            "counts",
            "state = true, notify = true",
            "escalate",
            "['count', 'workspace', 'n'], ['notify', 'Hi']",
        ),
        "[[hook]]\nuse = 'builtin:todo-gate'\nevents = ['stop']\n".to_owned(),
    ];
    fixture.config(format!("[log]\nevents = true\n[tools]\ndeny = ['db.*']\n{}{NO_PIP}", hooks.concat()));
    Transcript::new(&fixture, "s0").call("mcp__db__drop", json!({})).save(&fixture);
    let report = replay_without_a_trace(&mut fixture);
    for (name, why) in [
        ("runs", "it runs a granted command"),
        ("sends", "it uses the network"),
        ("thinks", "it asks a model"),
    ] {
        assert_eq!(
            (&hook(&report, name)["not_replayed"], &hook(&report, name)["denied"]),
            (&json!({ why: 2 }), &json!(0))
        );
    }
    assert_has(&hook(&report, "counts")["examples"][1]["reason"], r#"[{\"ok\":2},{\"ok\":null}]"#);
    assert_eq!(hook(&report, "rules")["denied"], 1);
    assert!(web.requests().is_empty() && !fixture.home.join("cache/notified").exists());
    let shown = replay(&fixture, &[]).stdout;
    assert_has(&shown, "Not replayed on 2 events: it asks a model.");
    assert_has(&shown, "hookcage.toml): not replayed\n  Not replayed on stop: ");
}

#[test]
fn scripts_and_servers_run_only_in_a_jail_with_scratch_folders() {
    let mut fixture = Fixture::new();
    let guard = "echo x >> $HOME/calls; grep -q pip || exit 0; wc -l < $HOME/calls >&2; exit 2";
    let server = format!(
        "mcp = ['python3', '{}']\nconfig = {{ answer = 'escalate', when = 'pip' }}",
        peer("policy.py")
    );
    let hooks = [
        entry("bare", "run = 'touch bare.txt; exit 2'\njail = false"),
        entry("online", "run = 'exit 2'\ngrant.network = true"),
        entry("logs", "run = 'echo x > logs/calls.txt'\ngrant.write = ['logs']"),
        entry("own-server", &server.replace("']", "', 'started.txt']")),
        entry("jailed-server", &format!("{server}\njail = true")),
        entry("guard", &format!("run = '{guard}'")),
    ];
    fixture.config(hooks.concat());
    fixture.write("logs/calls.txt", "");
    let report = replay_without_a_trace(&mut fixture);
    for (name, why) in [
        ("bare", "without a jail"),
        ("own-server", "without a jail"),
        ("online", "network"),
        ("logs", "scratch"),
    ] {
        assert_has(&hook(&report, name)["not_replayed"], why);
        assert_eq!(hook(&report, name)["judged"], 0, "{name}");
    }
    assert_eq!(subjects(hook(&report, "jailed-server")), json!(["pip install a"]), "{report}");
    assert_eq!(
        column(hook(&report, "guard")["examples"].as_array().unwrap(), "reason"),
        json!(["2"]),
        "{report}"
    );
}

#[test]
fn a_script_is_not_blamed_for_a_folder_that_is_gone() {
    let fixture = Fixture::new();
    fixture.config(entry("guard", "run = 'exit 0'") + NO_PIP);
    let mut session = Transcript::new(&fixture, "s1");
    session.cwd = fixture.root.join("deleted");
    session.shell("ls").shell("pip install a").save(&fixture);
    let report = report(&fixture, &[]);
    assert_eq!([&report["held"], &report["sessions_without_folder"]], [1, 1]);
    assert_has(&hook(&report, "guard")["not_replayed"], "no longer exists");
}

#[test]
fn a_pause_does_not_reach_into_the_past() {
    let mut fixture = Fixture::new();
    fixture.config(NO_PIP);
    for pause in [&["pause", "1h"][..], &["pause", "1h", "--hook", "rules"]] {
        let mut terminal = fixture.program("python3");
        Run::of(terminal.arg(peer("terminal.py")).args(["", binary()]).args(pause), "").expect(0);
    }
    assert_eq!(replay_without_a_trace(&mut fixture)["held"], 1);
}

#[test]
#[ignore = "needs bubblewrap"]
fn managed_hooks_count_beside_the_config_that_is_tried() {
    let mut fixture = Fixture::new();
    fixture.managed(NO_PIP);
    fixture.write("new.toml", "[[rule]]\ncommand = 'ls'\nask = 'Sure?'\n");
    Transcript::new(&fixture, "s1").shell("ls").shell("pip install a").save(&fixture);
    let report = report(&fixture, &["--config", "new.toml"]);
    let hooks = report["hooks"].as_array().unwrap();
    assert_eq!(
        ["managed", "denied", "asked"].map(|key| column(hooks, key)),
        [json!([true, false]), json!([1, 0]), json!([0, 1])]
    );
}
