//! A managed file that cannot be used holds every tool call.

use std::os::unix::fs::{chown, symlink};

use super::*;

/// Checks that calls are refused although hooks are paused, and that the person learns the file and the cause.
#[track_caller]
fn assert_held(fixture: &Fixture, cause: &str) {
    let answer = send(fixture, &["claude"], shell_call(fixture, "ls"));
    assert_eq!(answer["hookSpecificOutput"]["permissionDecision"], "deny", "{answer}");
    assert_has(&answer["hookSpecificOutput"]["permissionDecisionReason"], CONFIG);
    assert_has(&answer["systemMessage"], cause);
    assert_has(fixture.run(&["doctor"]).expect(1).stdout, cause);
    assert_has(fixture.run(&["list"]).expect(2).stderr, cause);
    assert_has(fixture.run(&["add", "builtin:todo-gate", "--user", "--yes"]).expect(2).stderr, cause);
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_managed_config_that_does_not_parse_holds_calls_under_every_front_end_and_through_a_pause() {
    let mut fixture = machine(GUARD);
    assert_eq!(adapt(&fixture, &[], "ls").0, "");
    at_terminal(&fixture, "", &["pause", "10m"]).expect(0);
    fixture.managed("[policy]\nallow_unjaild = false");
    assert_held(&fixture, "hookcage.toml:2");
    assert_denied_everywhere(&mut fixture, &[], CONFIG);
}

#[test]
#[ignore = "needs bubblewrap"]
fn each_managed_file_that_is_damaged_or_that_others_can_write_holds_calls() {
    type Damage = fn(&Fixture, &Path);
    let cases: [(Damage, &str); 9] = [
        (|_, file| fs::write(file, "# nothing\n").unwrap(), "is empty"),
        (|_, file| fs::write(file, b"version = 1\n\xff").unwrap(), "UTF-8"),
        (|_, file| chmod(file, 0o664), "sudo chmod go-w /etc/hookcage/hookcage.toml"),
        (|_, file| chmod(file.parent().unwrap(), 0o777), "others than root can write to /etc/hookcage;"),
        (
            |_, file| (chmod(file.parent().unwrap(), 0o777), fs::remove_file(file).unwrap()).0,
            "can write to /etc/hookcage;",
        ),
        (|_, file| fs::remove_file(file).and_then(|()| fs::create_dir(file)).unwrap(), "not a regular file"),
        (|_, file| fs::remove_file(file).and_then(|()| symlink("gone", file)).unwrap(), "no such file"),
        (|fixture, _| drop(fixture.write_etc("hookcage/hookcage.lock", "[[hook")), "hookcage.lock:1"),
        (
            |fixture, _| chmod(&fixture.write_etc("hookcage/hookcage.lock", ""), 0o666),
            "go-w /etc/hookcage/hookcage.lock",
        ),
    ];
    for (damage, cause) in cases {
        let fixture = machine(GUARD);
        damage(&fixture, &fixture.etc("hookcage/hookcage.toml"));
        assert_held(&fixture, cause);
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_managed_config_may_be_a_link_only_into_root_s_own_folders() {
    let fixture = machine("");
    let (link, target) =
        (fixture.etc("hookcage/hookcage.toml"), fixture.write_etc("deployed/1/policy.toml", RULE));
    fs::remove_file(&link).and_then(|()| symlink("../deployed/1/policy.toml", &link)).unwrap();
    assert_adapt_denies(&fixture, &[], REASON);
    chmod(target.ancestors().nth(2).unwrap(), 0o777);
    fs::remove_dir_all(fixture.home.join("sessions")).unwrap();
    assert_held(&fixture, "can write to /etc/deployed;");
}

#[test]
#[ignore = "needs bubblewrap and root"]
fn a_managed_config_that_is_not_root_s_or_that_the_user_cannot_read_holds_calls() {
    let mut fixture = machine(GUARD);
    chown(fixture.etc("hookcage/hookcage.toml"), Some(1000), None).unwrap();
    assert_held(&fixture, "does not belong to root");
    for (path, mode) in [("hookcage/hookcage.toml", 0o600), ("hookcage", 0o700)] {
        fixture = machine(GUARD);
        chmod(&fixture.etc(path), mode);
        assert_held(fixture.become_user(), "Permission denied");
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_managed_hook_whose_file_others_can_write_does_not_run() {
    let wasm = "[[hook]]\nuse = 'probe.wasm'\nconfig.answer = 'allow'\non_timeout = 'allow'";
    for (config, file) in [(GUARD, "hookcage/guard.sh"), (wasm, "hookcage/probe.wasm")] {
        let fixture = machine(config);
        chmod(&fixture.etc(file), 0o666);
        assert_adapt_denies(&fixture, &[], &format!("others than root can write to /etc/{file}"));
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_managed_config_works_as_editors_save_it() {
    let text = format!("\u{feff}\n[Policy]\nAllow_Unjailed = false\n\n{RULE}").replace('\n', "\r\n");
    let fixture = machine(&text);
    assert_adapt_denies(&fixture, &[], REASON);
    assert_eq!(fixture.run(&["list", "--json"]).json()["policy"]["allow_unjailed"], false);
}
