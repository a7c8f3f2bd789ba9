//! The administrator fetches the pinned hooks once, for every user.

use super::*;
use crate::install::{plain, running};

/// A publisher whose hook says that it is the version in the address.
fn publisher() -> Web {
    Web::start(|request| Response::new(200, plain(request.path.split('/').nth(1).unwrap())))
}

#[test]
#[ignore = "needs bubblewrap and root"]
fn what_root_adds_runs_for_a_user_who_cannot_change_it_and_compiles_nothing() {
    let (web, mut fixture) = (publisher(), Fixture::cold());
    fixture.own_etc();
    let handler = json!({ "type": "command", "command": "sh ${CLAUDE_PLUGIN_ROOT}/guard.sh" });
    fixture.write(
        "guard/hooks/hooks.json",
        json!({ "hooks": { "PreToolUse": [{ "hooks": [handler] }] } }).to_string(),
    );
    fixture.write("guard/guard.sh", format!("echo {REASON} >&2; exit 2"));
    for source in [&*format!("{}/1.0.0/a.wasm", web.url), "./guard"] {
        Run::of(&mut fixture.after("umask 077", &["add", source, "--managed", "--yes"]), "").expect(0);
    }
    assert_eq!(files_below(&fixture.home), [] as [&Path; 0]);
    fixture.become_user().write("guard/guard.sh", "exit 0");
    assert_eq!(running(&fixture), json!(["1.0.0"]));
    assert_adapt_denies(&fixture, &[], REASON);
    assert!(!fixture.home.join("cache/compiled").exists() && !fixture.home.join("hooks").exists());
    assert_eq!(web.requests().len(), 1);
    assert_eq!(
        fixture.run(&["doctor", "--managed", "--json"]).json()["managed"]["hooks"][0]["precompiled"],
        true
    );
    for command in ["remove", "update", "grant"] {
        assert_has(
            fixture.run(&[command, "my-hook"]).expect(2).stderr,
            "only an administrator can change it",
        );
        for scope in [&["--managed"][..], &["--config", CONFIG]] {
            assert_has(
                fixture.run(&[&[command, "my-hook"], scope].concat()).expect(2).stderr,
                "run this with sudo",
            );
        }
    }
    assert_has(
        fixture.run(&["setup", "claude", "--managed", "--undo"]).expect(2).stderr,
        "run this with sudo",
    );
}

#[test]
#[ignore = "needs bubblewrap"]
fn root_updates_and_removes_a_managed_hook_and_fills_the_store_of_a_deployed_config() {
    let (web, fixture) = (publisher(), machine("# Ours.\n[policy]\nsources = []\n"));
    fixture.run(&["add", &format!("{}/1.0.0/a.wasm", web.url), "--config", CONFIG, "--yes"]).expect(0);
    let newer = format!("{}/2.0.0/a.wasm", web.url);
    fixture.run(&["update", "my-hook", "--to", &newer, "--managed", "--yes"]).expect(0);
    assert_eq!(running(&fixture), json!(["2.0.0"]));

    let mut other = Fixture::new();
    other.managed(fixture.read(fixture.etc("hookcage/hookcage.toml")));
    other.write_etc("hookcage/hookcage.lock", fixture.read(fixture.etc("hookcage/hookcage.lock")));
    assert_adapt_denies(&other, &[], "sudo hookcage trust --managed");
    other.run(&["trust", "--managed"]).expect(0);
    assert_eq!(running(&other), json!(["2.0.0"]));
    assert_eq!(adapt(&other, &[], "ls").0, "");

    fixture.run(&["remove", "my-hook", "--managed", "--yes"]).expect(0);
    assert_eq!(fixture.read(fixture.etc("hookcage/hookcage.toml")).trim(), "# Ours.\n[policy]\nsources = []");
    assert_eq!(files_below(&fixture.etc("hookcage/store/cache/compiled")), [] as [&Path; 0]);
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_managed_script_that_needs_a_package_manager_s_cache_is_refused_with_the_way_out() {
    let fixture = machine("[[hook]]\nname = 'lint'\nrun = 'uvx ruff check'\nevents = ['stop']");
    assert_has(
        fixture.run(&["trust", "--managed", "--yes"]).expect(2).stderr,
        "install the packages on the machine",
    );
}
