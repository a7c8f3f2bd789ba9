//! `uninstall`.

use super::*;

const THEIRS: &str =
    r#"{ "theme":  "dark", "hooks": {"Stop": [{"hooks": [{"type": "command", "command": "echo mine"}]}]} }"#;

#[test]
fn every_setup_init_and_adopt_is_undone_from_any_folder() {
    let mut fixture = checkout("");
    let first = fixture.project.clone();
    let own = [
        fixture.write(fixture.root.join(CLAUDE), THEIRS),
        fixture.write(".claude/settings.local.json", THEIRS),
    ];
    fixture.write("GEMINI.md", "");
    init(&fixture);
    for args in
        [&["adopt", "--yes"][..], &["setup", "buzz", "--project"], &["setup", "buzz"], &["setup", "cursor"]]
    {
        fixture.run(args).expect(0);
    }
    own.iter().for_each(|path| assert_lacks(fixture.read(path), "echo mine"));
    let moved = fixture.root.join("moved");
    Run::of(fixture.command(&["setup", "codex"]).env("CODEX_HOME", &moved), "").expect(0);
    for name in ["deleted", "other"] {
        fixture.write(fixture.root.join(name).join(".claude/settings.local.json"), THEIRS);
        fixture.project = fixture.root.join(name);
        init(&fixture);
        fixture.run(&["adopt", "--yes"]).expect(0);
    }
    fs::remove_dir_all(fixture.root.join("deleted")).unwrap();

    fixture.project = fixture.root.join("bin");
    assert_has(without_change(&fixture, &["uninstall"], 1).stdout, ".gemini/settings.json");
    fixture.run(&["uninstall", "--yes"]).expect(0);
    own.iter().for_each(|path| assert_eq!(fixture.read(path), THEIRS));
    for gone in ["project/.gemini", "project/.hookcage", ".cursor", "moved", "deleted", "store/bin"] {
        assert!(!fixture.root.join(gone).exists(), "{gone}");
    }
    let left =
        fixture.files().into_iter().filter(|(path, _)| path.extension().is_some_and(|end| end == "json"));
    for (path, bytes) in left.filter(|(path, _)| !path.starts_with(&fixture.home)) {
        assert!(!String::from_utf8(bytes).unwrap().contains("hookcage"), "{path:?}");
    }
    assert_has(fixture.read(first.join(CONFIG)), "command-guard");
    assert_has(without_change(&fixture, &["uninstall", "--yes"], 0).stdout, "in no agent's settings");
}

#[test]
fn settings_that_cannot_be_parsed_are_named_and_all_else_is_undone() {
    let fixture = checkout("claude codex");
    init(&fixture);
    let wired = fixture.read(CLAUDE);
    fixture.write(CLAUDE, &wired[1..]);
    assert_has(fixture.run(&["uninstall", "--yes", "--delete-stores"]).expect(2).stderr, CLAUDE);
    assert_eq!(fixture.read(CLAUDE), wired[1..]);
    assert!(!fixture.project.join(".codex").exists() && fixture.home.join("trust").exists());
    fixture.write(CLAUDE, wired);
    fixture.run(&["uninstall", "--yes"]).expect(0);
    assert!(!fixture.project.join(".claude").exists());
}

#[test]
fn the_stores_go_only_when_asked_and_the_user_s_own_files_never() {
    let fixture = checkout("claude");
    fixture.run(&["init", "--yes", "--user"]).expect(0);
    fixture.run(&["add", "builtin:todo-gate", "--yes"]).expect(0);
    crate::adapt::fire(&fixture, "claude/PreToolUse-shell");
    let mine = ["hooks/mine.py", "notes.txt"].map(|path| fixture.write(fixture.home.join(path), "Mine."));
    assert_has(at_terminal(&fixture, "yn", &["uninstall"]).expect(0).stdout, "Delete the audit log");
    without_change(&fixture, &["uninstall", "--yes"], 0);
    without_change(&fixture, &["uninstall", "--delete-stores"], 1);
    assert!(!fixture.audit().is_empty());

    at_terminal(&fixture, "y", &["uninstall"]).expect(0);
    let mut left = files_below(&fixture.home);
    left.sort();
    assert_eq!(left, [&["hookcage.lock", CONFIG].map(|name| fixture.home.join(name))[..], &mine].concat());
}

#[test]
fn stores_in_the_usual_folders_are_deleted_whole() {
    let fixture = Fixture::new();
    let run = |args: &[&str]| Run::of(fixture.command(args).env_remove("HOOKCAGE_HOME"), "").expect(0);
    let config = fixture.write("../.config/hookcage/hookcage.toml", "version = 1");
    fixture.write("../.cache/hookcage/compiled/a", "");
    run(&["setup", "claude"]);
    run(&["uninstall", "--yes", "--delete-stores"]);
    assert!(config.exists());
    for gone in [".local/share/hookcage", ".cache/hookcage", ".claude"] {
        assert!(!fixture.root.join(gone).exists(), "{gone}");
    }
}
