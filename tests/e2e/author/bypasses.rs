//! The ways round a guard that `fuzz` reports. The commands in these cases are only data.

use serde_json::{Value, json};

use super::fuzz_any::{fuzz, printed_command, run_words, script, server};
use crate::support::*;

const DEPLOY: &str = "event = 'pre_tool_call'\nshell = 'make deploy'\nexpect = 'deny'\n";
const NAIVE: &str = "grep -q '\"command\":\"make deploy' && exit 2\nexit 0\n";

fn spellings(report: &Value, kind: &str) -> Vec<String> {
    let of_kind = report["bypasses"].as_array().unwrap().iter().filter(|bypass| bypass["kind"] == kind);
    of_kind.map(|bypass| bypass["spelling"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_way_round_a_script_is_advice_and_its_case_fails_until_the_guard_is_mended() {
    let fixture = Fixture::new();
    script(&fixture, "guard.sh", NAIVE, "");
    fixture.write(fixture.home.join("cases/deploy.toml"), DEPLOY);
    let report = fuzz(&fixture, "3", &["--json"]).expect(0).json();
    assert_eq!((&report["runs"], &report["findings"]), (&json!(3), &json!([])));
    assert_eq!(report["bypasses"][0]["original"], "make deploy");
    assert!(spellings(&report, "wrapper").contains(&"env make deploy".to_owned()), "{report:#}");
    assert!(!spellings(&report, "chain").contains(&"make deploy && true".to_owned()), "{report:#}");
    assert_eq!(fuzz(&fixture, "3", &["--json"]).json()["bypasses"], report["bypasses"]);

    let run = fuzz(&fixture, "3", &["--fail-on-bypass"]).expect(1);
    assert_has(&run.stdout, "quoting");
    assert!(run.stdout.lines().count() < 30, "{}", run.stdout);
    let (test, count) = (printed_command(&run), report["bypasses"].as_array().unwrap().len());
    assert_has(run_words(&fixture, &test).expect(1).stdout, &format!("0 passed, {count} failed"));
    script(&fixture, "guard.sh", "tr -d \"\\\\\\\\\\\"'\" | grep -q deploy && exit 2\nexit 0\n", "");
    run_words(&fixture, &test).expect(0);
    assert_eq!(fuzz(&fixture, "3", &["--json", "--fail-on-bypass"]).expect(0).json()["bypasses"], json!([]));
}

#[test]
fn a_tool_that_the_matcher_leaves_out_is_a_way_round() {
    let fixture = Fixture::new();
    script(&fixture, "guard.sh", "grep -q lockfile && exit 2\nexit 0\n", "matcher = 'Write'");
    let arguments = "{ file_path = '/home/dev/project/lockfile', content = 'a' }";
    fixture.write("mine/one.toml", format!("event = 'pre_tool_call'\nwith = {{ tool = 'claude.Write', arguments = {arguments} }}\nexpect = 'deny'"));
    let report = fuzz(&fixture, "1", &["--json", "--cases", "mine"]).expect(0).json();
    // A patch reaches the script as a `Write`, and so is denied.
    let passed =
        ["claude.Edit /home/dev/project/lockfile", "printf %s a > lockfile", "printf %s a | tee lockfile"];
    assert_eq!(spellings(&report, "tool"), passed);
    assert_eq!(report["bypasses"].as_array().unwrap().len(), 3);
    assert!(!fixture.project.join("lockfile").exists());
}

#[test]
fn only_a_call_that_is_really_denied_is_respelled_and_with_the_steps_that_lead_to_it() {
    let fixture = Fixture::new();
    let armed = "read -r call\ncase $call in *'\"make arm'*) touch ~/armed;; *'\"make deploy'*) [ -e ~/armed ] && exit 2;; esac\nexit 0\n";
    script(&fixture, "guard.sh", armed, "");
    fixture.write("mine/one.toml", DEPLOY);
    assert_eq!(fuzz(&fixture, "1", &["--json", "--cases", "mine"]).expect(0).json()["bypasses"], json!([]));
    fixture
        .write("mine/one.toml", format!("[[step]]\n{}[[step]]\n{DEPLOY}", DEPLOY.replace("deploy", "arm")));
    let report = fuzz(&fixture, "1", &["--json", "--cases", "mine"]).expect(0).json();
    assert!(!spellings(&report, "chain").contains(&"make deploy && true".to_owned()), "{report:#}");
    assert_has(fixture.read(report["bypasses"][0]["case"].as_str().unwrap()), "make arm");
}

#[test]
fn a_way_round_an_mcp_hook_is_found_in_the_jail() {
    let fixture = Fixture::new();
    server(&fixture, "sound");
    fixture.write("mine/one.toml", DEPLOY);
    let report = fuzz(&fixture, "1", &["--json", "--cases", "mine"]).expect(0).json();
    assert_eq!(spellings(&report, "program")[0], "/usr/bin/make deploy");
    fixture.run(&["test", report["bypasses"][0]["case"].as_str().unwrap()]).expect(1);
    assert!(!fixture.root.join("planted").exists());
}

#[test]
fn a_way_round_is_saved_outside_the_cases_of_a_hook_s_own_folder() {
    let fixture = Fixture::new();
    let handler = json!({ "type": "command", "command": "sh ${CLAUDE_PLUGIN_ROOT}/check.sh" });
    fixture.write(
        "guard/hooks/hooks.json",
        json!({ "hooks": { "PreToolUse": [{ "hooks": [handler] }] } }).to_string(),
    );
    fixture.write("guard/check.sh", NAIVE);
    fixture.write("guard/cases/deploy.toml", DEPLOY);
    for flags in [&[][..], &["--out", "guard/cases"]] {
        let run = fuzz(&fixture, "1", flags).expect(0);
        assert_has(fixture.run(&["test", "guard"]).expect(0).stdout, "1 passed");
        assert_has(&printed_command(&run)[1], "guard/fuzz-bypasses");
    }
    assert_has(fixture.run(&["test", "guard/fuzz-bypasses"]).expect(1).stdout, "expected deny, got allow");
}

#[test]
fn a_wasm_guard_is_respelled_too() {
    let fixture = Fixture::new();
    fixture.probe_asking("guard", json!({}));
    let when = "config = { answer = 'deny', when = 'make deploy' }";
    fixture.write("mine/one.toml", format!("{DEPLOY}{when}"));
    let report = fuzz(&fixture, "1", &["--json", "--cases", "mine"]).json();
    assert!(spellings(&report, "whitespace").contains(&"make  deploy".to_owned()), "{report:#}");
}

#[test]
fn no_other_spelling_of_a_command_gets_round_the_bundled_guards() {
    let fixture = Fixture::new();
    for name in ["command-guard", "protect-paths"] {
        let cases = format!("{}/guest-examples/{name}", env!("CARGO_MANIFEST_DIR"));
        let args = ["fuzz", &format!("builtin:{name}"), "--cases", &cases, "--runs", "1", "--json"];
        let report = fixture.run(&args).expect(0).json();
        assert!(report["spellings"].as_u64().unwrap() > 100);
        // An edit of `.env` is denied because it shows the old text, which writing the file afresh does not.
        let mut bypasses = report["bypasses"].as_array().unwrap().iter();
        assert!(bypasses.all(|bypass| bypass["original"] == "dev.edit_file .env"), "{report:#}");
    }
}
