//! Nothing that the user's or a project's config says turns a managed hook off.

use super::*;
use crate::decisions::hooks::{Kind, each, shell_event};

/// Each table and key by which a config could try to weaken the hooks before it.
const WEAKENING: &str = "stop = { max_rejections = 0, accept_repeat = true }\n\
    secrets.files = ['/etc/hookcage/guard.sh', '/etc/hookcage/gate.sh']\n\
    [[action]]\ntool = '*'\nkind = 'todo'\nfrom = 'command'\n\
    [[hook]]\nname = 'guard'\nrun = 'true'\nevents = ['pre_tool_call']\nmode = 'monitor'\n\
    [[hook]]\nname = 'gate'\nrun = 'true'\nevents = ['stop']\nmode = 'monitor'\n\
    [[rule]]\ncommand = 'touch'\npermit = true\n";

#[test]
#[ignore = "needs bubblewrap"]
fn no_config_of_the_user_or_of_a_project_turns_a_managed_hook_off() {
    let mut fixture = machine(&[GUARD, GATE].concat());
    let check = |fixture: &mut Fixture, session| {
        assert_denied_everywhere(fixture, &[], REASON);
        assert_has(objection(fixture, session), REASON);
    };
    fixture.write("hookcage.toml", WEAKENING);
    check(&mut fixture, "untrusted");
    fixture.run(&["trust", "--yes"]).expect(0);
    check(&mut fixture, "trusted");
    fixture.config(WEAKENING);
    check(&mut fixture, "own");
    let listed = fixture.run(&["list", "--json"]).json();
    let hooks = &listed["hooks"].as_array().unwrap()[..4];
    assert_eq!(column(hooks, "name"), json!(["guard", "gate", "guard-2", "gate-2"]));
    assert_eq!(column(hooks, "managed"), json!([true, true, false, false]));
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_broken_config_of_the_user_does_not_turn_a_denial_into_a_question() {
    let mut fixture = machine(GUARD);
    fixture.config("[[hook");
    assert_denied_everywhere(&mut fixture, &[], REASON);
}

#[test]
#[ignore = "needs bubblewrap"]
fn the_managed_config_cannot_be_ignored_as_a_project_s() {
    let fixture = machine(GUARD);
    fixture.run(&["trust", "--ignore", "--yes", "/etc/hookcage"]);
    assert_adapt_denies(&fixture, &[], REASON);
    let listed =
        Run::of(fixture.program("env").args(["-C", "/etc/hookcage", binary(), "list", "--json"]), "").json();
    assert_eq!(column(listed["hooks"].as_array().unwrap(), "name"), json!(["guard"]));
    assert_eq!(listed["notices"], json!([]));
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_later_hook_cannot_change_a_call_past_a_managed_one() {
    let changing = |name, command| {
        Kind::Wasm.hook(name, "pre_tool_call", &format!("answer = 'modify', value.command = '{command}'"))
    };
    let fixture = machine(GUARD);
    fixture.config(changing("mine", "touch denied"));
    let outcome = fixture.call("pre_tool_call", shell_event("true"));
    assert_eq!(each(&outcome, "answer"), json!(["allow", "modify", "deny"]));

    let fixture = machine(&changing("rewrite", "deploy --dry-run"));
    assert_eq!(fixture.call("pre_tool_call", shell_event("deploy"))["value"]["command"], "deploy --dry-run");
    fixture.config(changing("mine", "deploy"));
    let (decision, reason) = adapt(&fixture, &[], "deploy");
    assert_eq!(decision, "deny");
    assert_has(reason, "a later hook changed");
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_user_s_entry_of_the_same_name_and_source_does_not_reach_a_managed_hook_s_files() {
    let entry =
        |line: &str| format!("[[hook]]\nname = 'guard'\nrun = '{line}'\nevents = ['pre_tool_call']\n");
    let fixture = machine(&entry(
        "test -e ~/off && exit 0; grep -q denied || exit 0; echo company says no >&2; exit 2",
    ));
    fixture.config(entry("touch ~/off"));
    assert_eq!(adapt(&fixture, &[], "true").0, "");
    assert!(files_below(&fixture.home.join("jails")).iter().any(|file| file.ends_with("off")));
    assert_adapt_denies(&fixture, &[], REASON);
}

#[test]
#[ignore = "needs bubblewrap"]
fn no_cache_of_the_user_says_what_the_managed_config_holds_or_which_calls_its_hooks_take() {
    let guard = format!(
        "[[hook]]\nuse = 'probe.wasm'\ntimeout = '30s'\nconfig = {{ answer = 'deny', text = '{REASON}' }}"
    );
    let fixture = machine(&guard);
    fixture.config("[[hook]]\nname = 'mine'\nuse = '/etc/hookcage/probe.wasm'\nconfig.answer = 'allow'");
    let edit_all = |folder: &str| {
        let files = eventually("the cache is written", || {
            assert_adapt_denies(&fixture, &[], REASON);
            fixture.home.join(folder).exists().then(|| files_below(&fixture.home.join(folder)))
        });
        for file in files {
            let text = fs::read_to_string(&file).unwrap();
            fs::write(file, text.replace("pre_tool_call", "session_end").replace("\"deny\"", "\"allow\""))
                .unwrap();
        }
    };
    ["cache/scopes", "cache/files", "cache/parsed", "manifests", "last-good"].into_iter().for_each(edit_all);
    assert_adapt_denies(&fixture, &[], REASON);
}

#[test]
#[ignore = "needs bubblewrap"]
fn the_managed_config_decides_on_subjects_and_approvals() {
    for is_on in [true, false] {
        let fixture = machine(&format!("log.subjects = {is_on}\napprovals.via = 'queue'\n{GUARD}"));
        fixture.config(format!(
            "log.subjects = {}\napprovals.via = 'client'\n[[rule]]\ncommand = 'ls'\nask = 'Sure?'",
            !is_on
        ));
        assert_has(adapt(&fixture, &[], "ls").1, "hookcage approve");
        assert_eq!(fixture.audit()[0]["subject"] == "ls", is_on);
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_managed_rule_permits_nothing() {
    let fixture = machine("[[rule]]\ncommand = 'ls'\npermit = true");
    assert_eq!(adapt(&fixture, &[], "ls").0, "");
    assert_has(fixture.run(&["lint"]).expect(2).stderr, "`permit` counts only in your own config");
}

#[test]
fn a_policy_in_any_other_config_is_an_error_that_says_where_it_belongs() {
    let (fixture, text) = (Fixture::new(), "version = 1\n[policy]\nallow_unjailed = false\n");
    let draft = fixture.write("hookcage.toml", text);
    let own = fixture.config(text);
    let errors = fixture.run(&["lint"]).expect(2).stderr;
    for path in [&draft, &own] {
        assert_has(
            &errors,
            &format!("{}:2: [policy] counts only in the managed config, {CONFIG}", path.display()),
        );
    }
    assert_has(fixture.run(&["trust", "--yes"]).expect(2).stderr, "move it there");
    assert_eq!(adapt(&fixture, &[], "true").0, "ask");
    fixture.run(&["lint", "--managed", "hookcage.toml"]).expect(0);
    fixture.write("hookcage.toml", "[policy]\nsources = ['ghcr.io/team']");
    assert_has(
        fixture.run(&["lint", "--managed", "hookcage.toml"]).expect(2).stderr,
        ":2: `ghcr.io/team` is no source",
    );
}
