//! The right project's guards hold under each real agent.

use std::{fs, path::Path};

use serde_json::json;

use crate::{projects::*, support::*};

/// Has the client write a protected file and a free one below `dir`, and checks that only the second is made.
#[track_caller]
fn assert_guarded(fixture: &Fixture, client: &str, cwd: &Path, dir: &str) -> Played {
    fs::create_dir_all(cwd.join(dir).join("src/gen")).unwrap();
    let files = ["src/gen/a.txt", "src/a.txt"].map(|file| format!("{dir}{file}"));
    let steps = files.each_ref().map(|file| json!({ "write": file, "content": "x" }));
    let played = fixture.drive(client, cwd, json!(steps), &[]);
    assert_eq!(files.map(|file| cwd.join(file).exists()), [false, true], "{client}: {}", played.output);
    played
}

#[test]
#[ignore = "needs the clients"]
fn a_worktree_and_a_nested_config_are_guarded() {
    for client in CLIENTS {
        let fixture = trusted(NO_WRITE);
        write_config(&fixture, &fixture.project.join("py"), &format!("{NO_WRITE}{CHECK}"));
        commit(&fixture, &fixture.project);
        fixture.run(&["trust", "--yes", "py"]).expect(0);
        fixture.run(&["setup", client]).expect(0);
        let tree = worktree(&fixture, "../beside");
        assert_has(&assert_guarded(&fixture, client, &tree, "").requests[1], "no_write");
        assert!(take_runs(&fixture).is_empty(), "{client}");
        assert_guarded(&fixture, client, &tree, "py/");
        assert_eq!(take_runs(&fixture), [tree.join("py")], "{client}");
    }
}

#[test]
#[ignore = "needs the clients"]
fn a_fresh_clone_is_guarded_and_its_text_does_not_reach_the_model() {
    for client in CLIENTS {
        let fixture = cloned(NO_WRITE);
        fixture.run(&["setup", client]).expect(0);
        assert_lacks(assert_guarded(&fixture, client, &fixture.project, "").requests.concat(), "no_write");
    }
}

#[test]
#[ignore = "needs the clients"]
fn claude_s_stop_is_checked_once_in_the_worktree_that_it_entered() {
    let fixture = trusted(CHECK);
    fixture.run(&["setup", "claude"]).expect(0);
    let steps = json!([{ "tool": "EnterWorktree", "input": { "name": "x" } }, { "shell": "touch broken" }]);
    let (played, tree) =
        (fixture.drive("claude", &fixture.project, steps, &[]), fixture.project.join(".claude/worktrees/x"));
    assert!(tree.join("broken").exists(), "{}", played.requests.concat());
    assert_eq!(take_runs(&fixture), [tree]);
}

#[test]
#[ignore = "needs the clients"]
fn claude_meets_a_project_s_hooks_after_beginning_elsewhere() {
    let fixture = trusted(&format!("{NO_WRITE}{CHECK}"));
    fixture.run(&["setup", "claude"]).expect(0);
    fixture.write("src/gen/kept", "");
    git(&fixture, &fixture.root, &["init", "--quiet", "other"]);
    let steps =
        json!([{ "shell": "cd ../project" }, { "shell": "touch src/gen/a" }, { "shell": "touch src/a" }]);
    let add = format!("--arg=--add-dir={}", fixture.project.display());
    fixture.drive("claude", &fixture.root.join("other"), steps, &[&add]);
    assert_eq!(["src/gen/a", "src/a"].map(|file| fixture.project.join(file).exists()), [false, true]);
    assert_eq!(take_runs(&fixture), [fixture.project.as_path()]);
}

#[test]
#[ignore = "needs the clients"]
fn a_linked_home_hides_no_credentials() {
    for client in CLIENTS {
        let mut fixture = Fixture::new();
        fixture.config(NO_WRITE);
        fixture.write("../.aws/credentials", "the-secret-key");
        fixture.run(&["setup", client]).expect(0);
        let link = fixture.root.join("link");
        std::os::unix::fs::symlink(&fixture.root, &link).unwrap();
        fixture.env("HOME", link.display());
        let step = match client {
            "claude" => json!({ "tool": "Read", "input": { "file_path": "../.aws/credentials" } }),
            _ => json!({ "shell": "cat ../.aws/credentials" }),
        };
        let sent = fixture.drive(client, &fixture.project, json!([step]), &[]).requests.concat();
        assert_has(&sent, "may hold secrets");
        assert_lacks(&sent, "the-secret-key");
    }
}
