//! A config that someone else wrote.

use super::*;

fn running(fixture: &Fixture) -> String {
    fixture.run(&["list"]).stdout
}

#[test]
fn a_teammate_s_clone_is_shown_and_trusted_and_none_of_its_files_change() {
    let [first, mate] = [(); 2].map(|()| checkout("claude go gofmt"));
    first.write("api/go.mod", "module api");
    first.write("api/a.go", "package a");
    init(&first);
    // The first person has another release.
    let lock = first.read("hookcage.lock");
    let digest = lock.split("sha256:").nth(1).unwrap()[..64].to_owned();
    first.write("hookcage.lock", lock.replace(&digest, &"0".repeat(64)));
    let shared =
        [CONFIG, "hookcage.lock", CLAUDE, "api/hookcage.toml", "api/hookcage.lock", "api/go.mod", "api/a.go"];
    shared.iter().for_each(|path| drop(mate.write(path, first.read(path))));

    let shown = init(&mate);
    assert_has(&shown, r#"test = ["go", "test", "./..."]"#);
    assert_lacks(shown, "hookcage trust");
    shared.iter().for_each(|path| assert_eq!(mate.read(path), first.read(path)));
    mate.run(&["doctor"]).expect(0);
    assert_has(mate.run(&["trust", "api"]).expect(0).stdout, "is trusted, and has not changed");
    without_change(&mate, &["init"], 0);
}

#[test]
fn nothing_that_it_did_not_show_becomes_trusted() {
    for foreign in [
        "[[hook]]\nname = 'foreign'\nrun = 'true'\nevents = ['stop']",
        "[[hook]]\nname = 'foreign'\nmcp = ['true']",
        "[[hook]]\nname = 'foreign'\nuse = 'builtin:notify'\ngrant.http = ['example.com']",
        "[[hook]]\nname = 'foreign'\nuse = 'builtin:test-gate'\ngrant.commands.test = { run = ['true'], jail = false }",
        "[model]\nname = 'foreign'",
    ] {
        let fixture = checkout("claude");
        fixture.write(CONFIG, foreign);
        let shown = init(&fixture);
        assert_has(&shown, "Review it: hookcage trust");
        assert_has(&shown, HELD);
        assert_has(running(&fixture), "redact-secrets");
        for record in files_below(&fixture.home.join("trust")) {
            assert_lacks(fixture.read(record), "foreign");
        }
        assert_has(without_change(&fixture, &["init"], 0).stdout, "Review it: hookcage trust");
    }
}

#[test]
fn a_pull_that_loosens_or_removes_a_guard_waits_for_trust() {
    let fixture = checkout("claude");
    init(&fixture);
    let name = "name = \"command-guard\"";
    for pulled in
        [fixture.read(CONFIG).replace(name, &format!("{name}\nconfig.allow = ['*']")), "version = 1".into()]
    {
        fixture.write(CONFIG, pulled);
        let shown = without_change(&fixture, &["init", "--yes"], 0).stdout;
        assert_has(&shown, "hookcage trust");
        assert_has(shown, HELD);
    }
}

#[test]
fn a_config_that_was_turned_off_stays_off() {
    let fixture = checkout("claude");
    fixture.write(CONFIG, "[[hook]]\nuse = 'builtin:command-guard'");
    fixture.run(&["trust", "--ignore", "--yes"]).expect(0);
    assert_has(without_change(&fixture, &["init", "--yes"], 2).stderr, "`hookcage trust` turns it on");
}
