//! What is shown is what is pinned, and nothing else changes.

use std::fs;

use super::*;

#[test]
fn add_shows_the_grants_and_changes_nothing_without_a_yes() {
    let fixture = Fixture::new();
    fixture.write("a.wasm", release("1.0", json!({ "grants": { "state": { "why": "to count calls" } } })));
    let before = fixture.files();
    let unasked = fixture.run(&["add", "a.wasm"]).expect(1);
    assert_has(unasked.stdout, "to count calls");
    assert_has(unasked.stderr, "--yes");
    at_terminal(&fixture, "n", &["add", "a.wasm"]).expect(1);
    assert!(fixture.files() == before);
    at_terminal(&fixture, "y", &["add", "a.wasm"]).expect(0);
    assert_has(fixture.read("hookcage.toml"), "state = true");
    assert_eq!(running(&fixture), json!(["1.0"]));
}

#[test]
fn add_pins_stores_and_compiles() {
    let (fixture, bytes) = (Fixture::cold(), plain("1.0"));
    let site = Site::with(bytes.clone());
    assert_has(fixture.run(&["add", &site.url, "--user", "--yes"]).expect(0).stderr, "Compiling my-hook");
    assert_has(fixture.read(fixture.home.join("hookcage.lock")), &sha256(&bytes));
    assert!(fs::read(fixture.home.join(format!("hooks/{}.wasm", sha256(&bytes)))).unwrap() == bytes);
    let compiled = files_below(&fixture.home.join("cache/compiled"));
    assert!(compiled.iter().any(|path| path.extension().is_some_and(|end| end == "cwasm")), "{compiled:?}");
    assert_eq!(running(&fixture), json!(["1.0"]));
    assert_eq!(files_below(&fixture.home.join("cache/compiled")), compiled);
    assert_eq!(site.web.requests().len(), 1);
}

#[test]
fn comments_and_the_way_a_file_is_saved_outlast_add_and_remove() {
    let plain_text = "# Ours.\nversion = 1\n\n[Stop]\nmax_rejections = 2 # enough\n# The end.\n";
    for text in [plain_text.to_owned(), format!("\u{feff}{}", plain_text.replace('\n', "\r\n"))] {
        let fixture = Fixture::new();
        let config = fixture.config(&text);
        fixture.write("a.wasm", plain("1.0"));
        fixture.run(&["add", "a.wasm", "--user", "--yes"]).expect(0);
        assert!(fixture.read(&config).starts_with(&text));
        assert_eq!(running(&fixture), json!(["1.0"]));
        fixture.run(&["remove", "my-hook", "--yes"]).expect(0);
        assert_eq!(fixture.read(&config), text);
        assert_eq!(running(&fixture), json!([]));
    }
}

#[test]
fn add_trusts_only_the_entry_that_it_showed() {
    let fixture = Fixture::new();
    fixture.write("hookcage.toml", "[[hook]]\nuse = 'planted.wasm'\n");
    fixture.write("planted.wasm", plain("planted"));
    fixture.write("a.wasm", plain("1.0"));
    assert_has(fixture.run(&["add", "a.wasm", "--yes"]).expect(0).stdout, "hookcage trust");
    assert_eq!(running(&fixture), json!(["1.0"]));
}

#[test]
fn a_pinned_file_that_changed_is_never_run() {
    for place in [&["--user"][..], &[]] {
        let (fixture, bytes) = (Fixture::new(), plain("1.0"));
        fixture.write("a.wasm", &bytes);
        fixture.run(&[&["add", "a.wasm", "--yes"], place].concat()).expect(0);
        fixture.write("a.wasm", plain("6.6"));
        let run = fixture.run(&["call", "stop"]).expect(1);
        assert_has(run.stdout, "1.0");
        assert_has(run.stderr, "hookcage update my-hook");
        fs::write(fixture.home.join(format!("hooks/{}.wasm", sha256(&bytes))), plain("6.6")).unwrap();
        assert_has(fixture.run(&["call", "stop"]).expect(2).stderr, "hookcage trust");
        assert_refused(&fixture, &["trust", "--yes"], "the lock pins");
        assert_eq!(column(&fixture.audit(), "reason"), json!(["1.0"]));
    }
}

#[test]
fn a_teammate_gets_exactly_the_pinned_bytes_and_a_call_downloads_nothing() {
    let (fixture, site) = (Fixture::new(), Site::with(plain("1.0")));
    fixture.run(&["add", &site.url, "--yes"]).expect(0);
    let mate = teammate(&fixture);
    assert_eq!(running(&mate), json!([]));
    mate.run(&["call", "stop", "--config", "hookcage.toml"]).expect(2);
    assert_eq!(site.web.requests().len(), 1);
    site.publish(plain("6.6"));
    assert_refused(&mate, &["trust", "--yes"], "the lock pins");
    site.publish(plain("1.0"));
    mate.run(&["trust", "--yes"]).expect(0);
    assert_eq!(running(&mate), json!(["1.0"]));
    assert_eq!(mate.read("hookcage.lock"), fixture.read("hookcage.lock"));
}

#[test]
fn only_the_operator_gives_an_argv() {
    let fixture = Fixture::new();
    fixture.probe_asking("a.wasm", json!({ "commands": { "test": { "why": "to test" } } }));
    let shown = fixture.run(&["add", "a.wasm", "--yes"]).expect(0).stdout;
    assert_has(shown, "--grant 'commands.test=COMMAND'");
    assert_lacks(fixture.read("hookcage.toml"), "commands");
    fixture.run(&["update", "probe", "--grant", "commands.test=echo hi", "--yes"]).expect(0);
    assert_has(fixture.read("hookcage.toml"), r#"test = ["echo", "hi"]"#);
}

#[test]
fn add_and_remove_leave_the_agents_settings_alone() {
    let fixture = Fixture::new();
    fixture.write("a.wasm", plain("1.0"));
    fixture.run(&["setup", "claude", "--user"]).expect(0);
    let settings = || fixture.read(fixture.root.join(".claude/settings.json"));
    let before = settings();
    fixture.run(&["add", "a.wasm", "--yes"]).expect(0);
    assert_eq!(settings(), before);
    fixture.run(&["remove", "my-hook", "--yes"]).expect(0);
    assert_eq!(settings(), before);
}

#[test]
fn a_full_disk_leaves_all_as_it_was() {
    let fixture = Fixture::new();
    fixture.write("hookcage.toml", format!("# {}\n", "x".repeat(8000)));
    fixture.write("a.wasm", plain("1.0"));
    let before = fixture.files();
    // With 8 blocks the hook and the lock fit, and the config does not.
    for blocks in [0, 8] {
        let run = Run::of(&mut fixture.on_full_disk(blocks, &["add", "a.wasm", "--yes"]), "").expect(2);
        assert_has(run.stderr, "nothing was changed: cannot write");
        assert!(fixture.files() == before, "with {blocks} blocks");
    }
}

#[test]
fn hooks_that_are_added_at_once_all_arrive() {
    let fixture = Fixture::new();
    fixture.write("a.wasm", plain("1.0"));
    std::thread::scope(|scope| {
        for name in ["a", "b", "c", "d", "e", "f"] {
            scope.spawn(|| fixture.run(&["add", "a.wasm", "--name", name, "--yes"]).expect(0));
        }
    });
    assert_eq!(running(&fixture), json!(vec!["1.0"; 6]));
}

#[test]
fn a_setting_that_nests_too_deeply_is_refused() {
    let fixture = Fixture::new();
    let deep = format!("max_items={}1{}", format!("{{{}a=", "a.".repeat(78)).repeat(70), "}".repeat(70));
    assert_refused(&fixture, &["add", "builtin:todo-gate", "--yes", "--set", &deep], "64");
}
