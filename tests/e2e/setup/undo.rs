//! Neither `setup` nor `--undo` loses a link, a file or its bytes.

use std::os::unix::fs::PermissionsExt;

use super::*;

const SETUP: [&str; 3] = ["setup", "claude", "--project"];
const UNDO: [&str; 4] = ["setup", "claude", "--project", "--undo"];

#[track_caller]
fn assert_is_unwired(fixture: &Fixture, path: &str) {
    assert_eq!(fixture.read(path).parse::<Value>().unwrap(), json!({}));
}

#[test]
fn a_link_that_leads_nowhere_gets_its_target_and_both_outlast_undo() {
    for (link, target) in [(CLAUDE, "../../dotfiles/settings.json"), (".claude", "../dotfiles")] {
        let fixture = Fixture::new();
        let link = fixture.project.join(link);
        fs::create_dir_all(link.parent().unwrap()).unwrap();
        symlink(target, &link).unwrap();
        fixture.run(&SETUP).expect(0);
        assert_has(fixture.read("../dotfiles/settings.json"), "adapt claude");
        fixture.run(&UNDO).expect(0);
        assert!(link.is_symlink() && link.exists());
        assert!(!fs::read_to_string(fixture.project.join(CLAUDE)).unwrap_or_default().contains("adapt"));
    }
}

#[test]
fn settings_that_were_moved_behind_a_link_after_setup_outlast_undo() {
    for (moved, sets_up_again) in [(CLAUDE, false), (CLAUDE, true), (".claude", false), (".claude", true)] {
        let fixture = Fixture::new();
        fs::create_dir(fixture.project.join(".claude")).unwrap();
        fixture.run(&SETUP).expect(0);
        let (link, real) = (fixture.project.join(moved), fixture.root.join("kept"));
        fs::rename(&link, &real).unwrap();
        symlink(&real, &link).unwrap();
        if sets_up_again {
            fixture.run(&SETUP).expect(0);
        }
        fixture.run(&UNDO).expect(0);
        assert!(link.is_symlink());
        assert_is_unwired(&fixture, CLAUDE);
    }
}

#[test]
fn undo_gives_the_old_bytes_after_a_second_setup_met_a_full_disk_or_was_killed() {
    // Taking the entries out again would also drop the empty `hooks`.
    let original = format!("{{ \"hooks\":{{ }}, \"note\": \"{}\" }}", "x".repeat(4000));
    // A process that does not ignore this signal is killed at the limit. The record fits, and the settings do not.
    for prelude in ["trap '' XFSZ; ulimit -f 12", "ulimit -c 0; ulimit -f 12"] {
        let fixture = Fixture::new();
        let path = fixture.write("../.claude/settings.json", &original);
        fs::set_permissions(&path, fs::Permissions::from_mode(0o640)).unwrap();
        fixture.run(&["setup", "claude"]).expect(0);
        let wired = fixture.read(&path);
        // Another spelling of the same folder changes the entries.
        symlink(&fixture.home, fixture.root.join("other")).unwrap();
        let mut second = fixture.after(prelude, &["setup", "claude"]);
        let run = Run::unchecked(second.env("HOOKCAGE_HOME", fixture.root.join("other")), "");
        assert_ne!(run.status, Some(0), "{run:?}");
        assert_eq!(fixture.read(&path), wired);
        fixture.run(&["setup", "claude", "--undo"]).expect(0);
        assert_eq!(fixture.read(&path), original);
        assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o640);
        assert_eq!(files_below(path.parent().unwrap()), [path]);
        assert!(files_below(&fixture.home.join("setup")).is_empty());
    }
}

#[test]
fn undo_gives_the_old_bytes_after_a_kill_between_the_record_and_the_settings() {
    let (mut fixture, original) = (Fixture::new(), "{ \"hooks\":{ } }");
    let path = fixture.write("../.claude/settings.json", original);
    fixture.run(&["setup", "claude"]).expect(0);
    let (wired, other) = (fixture.read(&path), fixture.root.join("other"));
    symlink(&fixture.home, &other).unwrap();
    assert_has(fixture.env("HOOKCAGE_HOME", other.display()).run(&["setup", "claude"]).stdout, "Wrote");
    fs::rename(&path, path.with_file_name(".settings.json.0.draft")).unwrap();
    fixture.write(&path, wired);
    fixture.run(&["setup", "claude", "--undo"]).expect(0);
    assert_eq!(fixture.read(&path), original);
    assert_eq!(files_below(path.parent().unwrap()), [path]);
}
