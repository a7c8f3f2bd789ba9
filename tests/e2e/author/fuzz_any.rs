//! `fuzz NAME`, on the scripts, plugins, MCP hooks and Wasm hooks of a config.

use std::net::TcpListener;

use serde_json::{Value, json};

use crate::support::*;

const READ_CALL: &str = "import json, sys\ncall = json.load(sys.stdin)\n";

/// Makes a script the hook `guard` of the user's config. `keys` are more lines of its entry.
pub fn script(fixture: &Fixture, name: &str, text: &str, keys: &str) {
    let program = if name.ends_with(".py") { "python3" } else { "sh" };
    let run = json!([program, fixture.write(format!("hooks/{name}"), text)]);
    fixture.config(format!("[[hook]]\nname = 'guard'\nevents = ['pre_tool_call']\nrun = {run}\n{keys}"));
}

/// Makes `fragile_server.py` the hook `guard` of the user's config, where it would not be jailed.
pub fn server(fixture: &Fixture, fault: &str) {
    let argv = json!(["python3", peer("fragile_server.py"), fault, fixture.root.join("planted")]);
    fixture.config(format!("[[hook]]\nname = 'guard'\nmcp = {argv}\n"));
}

pub fn fuzz(fixture: &Fixture, runs: &str, flags: &[&str]) -> Run {
    fixture.run(&[&["fuzz", "guard", "--seed", "1", "--jobs", "2", "--runs", runs], flags].concat())
}

/// Checks that there is one finding, and returns it.
#[track_caller]
fn only_finding(run: Run, failure: &str, detail: &str) -> Value {
    let report = run.expect(1).json();
    let [finding] = &report["findings"].as_array().unwrap()[..] else { panic!("{report:#}") };
    assert_eq!(finding["failure"], failure, "{report:#}");
    assert_has(&finding["detail"], detail);
    finding.clone()
}

/// Returns the arguments of the last command that `fuzz` has told the person to run.
pub fn printed_command(run: &Run) -> Vec<String> {
    let command = run.stdout.rsplit("`hookcage ").next().unwrap();
    shell_words::split(command.split('`').next().unwrap()).unwrap()
}

pub fn run_words(fixture: &Fixture, words: &[String]) -> Run {
    fixture.run(&Vec::from_iter(words.iter().map(String::as_str)))
}

#[test]
fn a_project_script_s_crash_is_saved_as_a_case_that_fails_until_the_script_is_mended() {
    let fixture = Fixture::new();
    let entry = "[[hook]]\nname = 'guard'\nevents = ['pre_tool_call']\nrun = 'python3 hooks/guard.py'";
    fixture.write("hookcage.toml", entry);
    fixture.write("hooks/guard.py", format!("{READ_CALL}command = call['tool_input']['command']\n"));
    assert_has(fuzz(&fixture, "20", &[]).expect(2).stderr, "is not trusted");
    fixture.run(&["trust", "--yes"]).expect(0);
    let before = fixture.files();
    let run = fuzz(&fixture, "20", &["--out", "../found"]).expect(1);
    assert_has(&run.stdout, "error on pre_tool_call");
    assert_has(&run.stdout, "KeyError: 'command'");
    assert_has(&run.stdout, "1 finding in 20 runs");
    let mut after = fixture.files();
    after.retain(|path, _| !path.starts_with(fixture.root.join("found")));
    assert_eq!(after, before);
    assert!(!fixture.home.join("jails").exists());

    let test = printed_command(&run);
    assert_has(run_words(&fixture, &test).expect(1).stdout, "KeyError");
    assert_has(fixture.run(&["test", "../found"]).expect(1).stdout, "KeyError");
    fixture.write("hooks/guard.py", format!("{READ_CALL}command = call['tool_input'].get('command')\n"));
    assert_has(run_words(&fixture, &test).expect(0).stdout, "1 passed");
}

#[test]
fn crashes_are_told_apart_by_their_place_and_not_by_the_input_and_a_seed_repeats_them() {
    let fixture = Fixture::new();
    let text = "read -r call\ncase $call in\n*'\"Read\"'*) (: \"${unset?$call}\") || exit 3;;\n*'\"Write\"'*) kill -SEGV $$;;\n\
        *'\"Edit\"'*) echo \"cannot judge $call\" >&2; exit 1;;\n*'\"WebFetch\"'*) echo '{\"decision\": \"maybe\"}';;\nesac\n";
    script(&fixture, "guard.sh", text, "");
    let report = fuzz(&fixture, "60", &["--json"]).expect(1).json();
    let findings = report["findings"].as_array().unwrap();
    let mut failures = Vec::from_iter(findings.iter().map(|finding| finding["failure"].as_str().unwrap()));
    failures.sort();
    assert_eq!(failures, ["error", "error", "error", "invalid_answer"], "{report:#}");
    assert_has(&report["findings"], "killed by signal 11");
    assert_has(fixture.run(&["test", "fuzz-findings"]).expect(1).stdout, "0 passed, 4 failed");
    let again =
        fixture.run(&["fuzz", "guard", "--seed", "1", "--jobs", "1", "--runs", "60", "--json"]).json();
    assert_eq!(column(again["findings"].as_array().unwrap(), "case"), column(findings, "case"));
}

#[test]
fn a_script_that_relies_on_what_claude_code_sends_has_no_finding() {
    let fixture = Fixture::new();
    let checks = "given = call['tool_input']\nassert call['cwd'].startswith('/') and call['session_id']\n\
        open(call['transcript_path']).readline()\n\
        if call['tool_name'] == 'Bash':\n    given['command'].strip()\n\
        else:\n    assert given['file_path'].startswith('/')\n    given['content'].strip()\n";
    script(&fixture, "guard.py", &format!("{READ_CALL}{checks}"), "matcher = 'Bash|Write'");
    assert_has(fuzz(&fixture, "120", &[]).expect(0).stdout, "0 findings");
}

#[test]
fn a_hang_is_a_finding() {
    let fixture = Fixture::new();
    script(
        &fixture,
        "guard.sh",
        "grep -q WebFetch && sleep 300\nexit 0\n",
        "timeout = '2s'\nmatcher = 'Bash|WebFetch'",
    );
    only_finding(fuzz(&fixture, "12", &["--json"]), "deadline", "no answer within");
    assert_has(fixture.run(&["test", "fuzz-findings"]).expect(1).stdout, "got deadline");
}

#[test]
fn a_script_is_jailed_whatever_its_entry_grants_and_a_refusal_does_not_hide_its_crash() {
    let (mut fixture, listener) = (Fixture::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    listener.set_nonblocking(true).unwrap();
    fixture.env("GUARD_TOKEN", "canary");
    fixture.write("../private/notes", "canary");
    let (port, project) = (listener.local_addr().unwrap().port(), fixture.project.display());
    let attempts = format!(
        "import os, socket\nseen = [os.environ.get('GUARD_TOKEN')]\n\
         for attempt in [lambda: open('{project}/made', 'w'), lambda: open('made', 'w'),\n\
         lambda: socket.socket().connect(('127.0.0.1', {port})),\n\
         lambda: seen.append(open(os.path.expanduser('~/private/notes')).read())]:\n    \
         try: attempt()\n    except OSError: pass\n\
         if call['tool_name'] == 'Read': raise ValueError(seen)\n"
    );
    let grant = "grant = { write = ['.'], home = ['private'], env = ['GUARD_TOKEN'], network = true }";
    for keys in ["jail = false", grant] {
        script(
            &fixture,
            "guard.py",
            &format!("{READ_CALL}{attempts}"),
            &format!("matcher = 'Bash|Read'\n{keys}"),
        );
        let run = fuzz(&fixture, "10", &["--json"]);
        assert_has(&run.stderr, "may not behave as it really does");
        only_finding(run, "error", "ValueError: [None]");
        assert_has(fixture.run(&["test", "fuzz-findings"]).expect(1).stdout, "got error");
    }
    assert!(!fixture.project.join("made").exists() && listener.accept().is_err());
    assert!(fixture.audit().is_empty());
}

#[test]
fn a_script_that_never_works_is_said_to_fail_on_every_event() {
    let mut fixture = Fixture::new();
    script(&fixture, "guard.sh", "cat >&2; exit 1", "");
    let run = fuzz(&fixture, "500", &["--json"]);
    assert_has(&run.stderr, "fails on every ordinary event");
    only_finding(run, "error", "status 1");

    script(&fixture, "guard.py", "open('guard.log', 'a')", "matcher = 'Bash'");
    let crippled = fuzz(&fixture, "500", &[]).expect(2);
    assert_has(&crippled.stderr, "the jail makes it fail on every ordinary event");
    assert_has(&crippled.stderr, "guard.log");

    if cfg!(target_os = "linux") {
        fixture.env("HOOKCAGE_LANDLOCK_ABI", 0);
        script(&fixture, "guard.sh", "touch \"$0.ran\"", "jail = false");
        assert_has(fuzz(&fixture, "5", &[]).expect(2).stderr, "only fuzzed in a jail");
        assert!(!fixture.project.join("hooks/guard.sh.ran").exists());
    }
}

#[test]
fn an_mcp_hook_of_the_user_s_own_config_is_jailed_and_started_again_after_a_crash() {
    let fixture = Fixture::new();
    server(&fixture, "crash");
    let run = fuzz(&fixture, "40", &["--json"]);
    assert_eq!(run.json()["runs"], 40);
    only_finding(run, "error", "KeyError: 'command'");
    assert_has(fixture.run(&["test", "fuzz-findings"]).expect(1).stdout, "got error");
    server(&fixture, "sound");
    fixture.run(&["test", "fuzz-findings"]).expect(0);
    assert!(!fixture.root.join("planted").exists());
    fixture.call("pre_tool_call", "{}");
    assert!(fixture.root.join("planted").exists());
}

#[test]
fn an_mcp_tool_s_error_is_a_finding_only_if_it_is_an_exception() {
    let fixture = Fixture::new();
    server(&fixture, "refuses");
    fuzz(&fixture, "20", &[]).expect(0);
    server(&fixture, "caught");
    only_finding(fuzz(&fixture, "20", &["--json"]), "error", "Error executing tool");
    server(&fixture, "junk");
    only_finding(fuzz(&fixture, "20", &["--json"]), "invalid_answer", "not JSON");
}

#[test]
fn a_plugin_s_folder_is_fuzzed_from_its_own_cases_and_one_handler_s_advice_hides_no_crash() {
    let fixture = Fixture::new();
    let handler = json!({ "type": "command", "command": "sh ${CLAUDE_PLUGIN_ROOT}/check.sh" });
    let adviser = json!({ "type": "command", "command": "sh ${CLAUDE_PLUGIN_ROOT}/advise.sh" });
    let hooks = json!({ "hooks": { "PreToolUse": [{ "matcher": "Bash", "hooks": [handler, adviser] }] } });
    fixture.write("guard/advise.sh", r#"echo '{"hookSpecificOutput": {"additionalContext": "Take care."}}'"#);
    fixture.write("guard/hooks/hooks.json", hooks.to_string());
    fixture.write("guard/check.sh", "grep -q 'make [r]elease' && exit 1\nexit 0\n");
    fixture.write("guard/cases/one.toml", "event = 'pre_tool_call'\nshell = 'make release'\nexpect = 'any'");
    // The folder wins over the hook of the same name.
    script(&fixture, "other.sh", "", "");
    let finding = only_finding(fuzz(&fixture, "30", &["--json"]), "error", "status 1");
    assert_has(&finding["case"], "guard/cases/fuzz-error-");
    assert_has(fixture.run(&["test", "guard"]).expect(1).stdout, "1 passed, 1 failed");
}

#[test]
fn a_wasm_hook_of_a_config_is_fuzzed_with_its_entry_s_settings_and_limits() {
    let fixture = Fixture::new();
    fixture.probe_asking("policy/probe.wasm", json!({}));
    let config = |keys: &str| {
        let entry = "[[hook]]\nname = 'guard'\nuse = 'probe.wasm'\nevents = ['job_start']";
        fixture.write("policy/hookcage.toml", format!("{entry}\n{keys}"));
        fuzz(&fixture, "30", &["--config", "policy/hookcage.toml"])
    };
    config("config = { answer = 'allow' }").expect(0);
    let run = config("config = { answer = 'panic' }").expect(1);
    assert_has(&run.stdout, "trap on job_start");
    run_words(&fixture, &printed_command(&run)).expect(1);
    assert_has(config("fuel = 10\nfuel_per_byte = 0").expect(1).stdout, "out_of_fuel on job_start");
}

#[test]
fn a_name_or_a_folder_of_cases_that_is_not_there_is_explained() {
    let fixture = Fixture::new();
    assert_has(fuzz(&fixture, "1", &[]).expect(2).stderr, "No config with hooks applies here");
    script(&fixture, "guard.sh", "", "");
    assert_has(
        fixture.run(&["fuzz", "gaurd"]).expect(2).stderr,
        "no such file, folder or hook. The hooks are: guard.",
    );
    assert_has(fuzz(&fixture, "1", &["--cases", "hooks"]).expect(2).stderr, "holds no case");
    assert_has(fixture.run(&["fuzz", "hooks"]).expect(2).stderr, "neither hook.toml nor a plugin");
}
