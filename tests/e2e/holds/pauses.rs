//! `pause --hook` turns one hook off, and says so.

use super::*;
use crate::{
    decisions::hooks::{Kind, machine},
    projects::{git, trusted, worktree},
};

#[test]
fn only_that_hook_is_off_and_each_session_list_and_doctor_say_so() {
    let fixture = machine();
    let guard = |name| Kind::Wasm.hook(name, "pre_tool_call", &format!("answer = 'deny', when = '{name}'"));
    fixture.config(guard("first") + &guard("second"));
    assert_has(fixture.run(&["pause", "--hook", "first"]).expect(2).stderr, "only at a terminal");
    assert_has(at_terminal(&fixture, "", &["pause", "--hook", "First"]).expect(0).stdout, "off for 1h");
    for _ in 0..2 {
        let answer = shell(&fixture, &fixture.project, "echo first");
        assert_eq!(decision(&answer), "none");
        assert_has(&answer["systemMessage"], "Hook first is paused for ");
    }
    assert_eq!(decision(&shell(&fixture, &fixture.project, "echo second")), "deny");
    for (args, status) in [(&["list"][..], 0), (&["list", "--json"], 0), (&["doctor"], 1)] {
        assert_has(fixture.run(args).expect(status).stdout, "Hook first is paused");
    }
    at_terminal(&fixture, "", &["pause", "3h", "--hook", "second"]).expect(0);
    fixture.run(&["pause", "off", "--hook", "first"]).expect(0);
    let decisions =
        || ["first", "second"].map(|word| decision(&shell(&fixture, &fixture.project, word)).to_owned());
    assert_eq!(decisions(), ["deny", "none"]);
    fixture.run(&["pause", "off"]).expect(0);
    assert_eq!(decisions(), ["deny", "deny"]);
}

#[test]
fn a_wrong_name_or_time_pauses_nothing() {
    let fixture = Fixture::new();
    fixture.config("[[hook]]\nuse = 'builtin:command-guard'\n");
    for (args, says) in [
        (&["--hook", "comand-guard"][..], "did you mean `command-guard`?"),
        (&["--hook", "zzz"], "use one of: command-guard"),
        (&["off", "--hook", "zzz"], "unknown hook"),
        (&["25h", "--hook", "command-guard"], "at most 24h"),
        (&[], "DURATION"),
    ] {
        assert_has(at_terminal(&fixture, "", &[&["pause"], args].concat()).expect(2).stdout, says);
    }
    assert_lacks(fixture.run(&["list"]).expect(0).stdout, "paused");
}

#[test]
fn it_ends_by_itself() {
    let fixture = Fixture::new();
    fixture.config(NO_PIP);
    at_terminal(&fixture, "", &["pause", "1s", "--hook", "rules"]).expect(0);
    eventually("the pause ends", || {
        (decision(&shell(&fixture, &fixture.project, PIP)) == "deny").then_some(())
    });
}

#[test]
fn a_project_s_hook_is_paused_in_its_worktrees_and_not_in_another_project() {
    let fixture = trusted(NO_PIP);
    let (linked, other) = (worktree(&fixture, "../linked"), fixture.root.join("other"));
    git(&fixture, &fixture.project, &["clone", "--quiet", ".", "../other"]);
    at_terminal(&fixture, "", &["pause", "--hook", "rules"]).expect(0);
    assert_eq!(decision(&shell(&fixture, &linked, PIP)), "none");
    assert_eq!(decision(&shell(&fixture, &other, PIP)), "ask");
    // The user's rules now take the name, and the project's become `rules-2`.
    fixture.config("[[rule]]\ncommand = 'npm'\ndeny = 'No.'\n");
    assert_eq!(decision(&shell(&fixture, &linked, "npm test")), "deny");
    assert_eq!(decision(&shell(&fixture, &linked, PIP)), "none");
}

#[test]
fn a_nested_config_s_hook_is_paused_by_the_name_that_why_gives() {
    let fixture = trusted(NO_PIP);
    fixture.write("api/hookcage.toml", "[[rule]]\nwrite = 'gen/**'\ndeny = 'Generated.'\n");
    Run::of(fixture.command(&["trust", "--yes"]).current_dir(fixture.project.join("api")), "").expect(0);
    assert_eq!(decision(&shell(&fixture, &fixture.project, "touch api/gen/a")), "deny");
    assert_has(fixture.run(&["why"]).stdout, "hookcage pause --hook rules-2");
    at_terminal(&fixture, "", &["pause", "--hook", "rules-2"]).expect(0);
    assert_eq!(decision(&shell(&fixture, &fixture.project, "touch api/gen/a")), "none");
    assert_eq!(decision(&shell(&fixture, &fixture.project, PIP)), "deny");
}

#[test]
fn why_says_where_to_pause_a_hook_of_another_project() {
    let fixture = trusted(NO_PIP);
    git(&fixture, &fixture.project, &["clone", "--quiet", ".", "../other"]);
    shell(&fixture, &fixture.root.join("other"), PIP);
    let shown = fixture.run(&["why"]).stdout;
    assert_has(
        shown,
        &format!("turns the hook off for an hour, if you run it in {}/other", fixture.root.display()),
    );
}
