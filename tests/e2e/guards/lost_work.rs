//! `command-guard` with the `status` grant, in real repositories. The commands are only judged, never run.

use std::{fs, os::unix::fs::symlink};

use serde_json::Value;

use crate::{
    decisions::hooks::shell_event,
    projects::{commit, git},
    support::*,
};

const GRANTED: &str = "[[hook]]\nuse = 'builtin:command-guard'\ngrant.status = true";

/// A repository on `main` in which everything is committed.
fn repository() -> Fixture {
    let fixture = Fixture::new();
    fixture.config(GRANTED);
    fixture.write(".gitignore", "/target\n/lib\n.env\n*.pyc\n*.sqlite3\nuploads/\nnode_modules/\n");
    write_all(
        &fixture,
        &["api/server.py", "api/routes/users.py", "web/app.js", "build/release.sh", "Cargo.lock"],
    );
    run_git(&fixture, "init -q");
    commit(&fixture, &fixture.project);
    fixture
}

fn run_git(fixture: &Fixture, line: &str) {
    git(fixture, &fixture.project, &line.split(' ').collect::<Vec<_>>());
}

fn write_all(fixture: &Fixture, files: &[&str]) {
    for file in files {
        fixture.write(file, "first\n");
    }
}

fn judge(fixture: &Fixture, command: &str) -> Value {
    let call = fixture.call("pre_tool_call", shell_event(command))["calls"][0].take();
    assert!(call["failure"].is_null(), "{command}: {call}");
    call
}

#[track_caller]
fn assert_pass(fixture: &Fixture, commands: &[&str]) {
    for command in commands {
        let call = judge(fixture, command);
        assert_eq!(call["answer"], "allow", "{command}: {}", call["reason"]);
    }
}

#[track_caller]
fn assert_held(fixture: &Fixture, says: &str, commands: &[&str]) {
    for command in commands {
        let call = judge(fixture, command);
        assert!(
            call["answer"] == "escalate" && call["reason"].as_str().unwrap().contains(says),
            "{command}: {call}"
        );
    }
}

#[test]
fn what_is_committed_or_missing_may_go() {
    let fixture = repository();
    fs::remove_file(fixture.project.join("web/app.js")).unwrap();
    assert_pass(
        &fixture,
        &[
            "git reset --hard",
            "git fetch && git checkout main && git reset --hard origin/main 2>&1 | tail -1",
            "git checkout -- .",
            "git restore web/app.js",
            "git clean -fdx",
            "rm -rf api gone",
            "cd api && rm -f *.py",
            "find api -name '*.py' -delete",
            "rsync -a --delete build/ api/",
        ],
    );
    assert_held(&fixture, "project", &["rm -rf .", "rm -rf *", "find . -delete"]);
    assert_held(&fixture, "history", &["rm -rf .git", "rm -rf .git/objects"]);
}

#[test]
fn each_git_command_is_held_for_the_sorts_of_work_that_it_loses() {
    let commands = [
        ("git reset --hard", "changed staged"),
        ("git -C web reset --hard", "changed staged"),
        ("git checkout -f main", "changed staged"),
        ("git checkout HEAD -- api", "changed staged"),
        ("git restore -SW :/", "changed staged"),
        ("git rm -rf api", "changed staged"),
        ("git checkout -- .", "changed"),
        ("git restore --source HEAD '*.py'", "changed"),
        ("git restore web '*.js'", ""),
        ("git clean -fd", "untracked"),
        ("git clean -fdX", "ignored"),
        ("git clean -fdx", "untracked ignored"),
        ("git clean -fdx -e .env", "untracked"),
        ("git -C web clean -fdx", ""),
        ("rm -rf api", "changed staged untracked ignored"),
    ];
    for (sort, file) in [
        ("changed", "api/server.py"),
        ("staged", "api/server.py"),
        ("untracked", "api/new.py"),
        ("ignored", "api/.env"),
    ] {
        let fixture = repository();
        fixture.write(file, "second\n");
        if sort == "staged" {
            run_git(&fixture, "add api");
        }
        for (command, loses) in commands {
            if loses.contains(sort) {
                assert_held(&fixture, &format!("\"{file}\" ({sort})"), &[command]);
            } else {
                assert_pass(&fixture, &[command]);
            }
        }
    }
}

#[test]
fn work_is_found_whatever_its_folder_is_called() {
    let fixture = repository();
    write_all(&fixture, &["build/notes.md", "drafts/plan.txt"]);
    let commands = [
        "rm -rf build",
        "rm build/notes.md",
        "rm -f build/*",
        "truncate -s 0 build/notes.md",
        "find . -name 'notes*' -delete",
        "git clean -f",
        "git checkout other -- build/notes.md",
        "make && rm -rf build",
        "python3 -c \"import shutil; shutil.rmtree('build')\"",
    ];
    assert_held(&fixture, "build/notes.md", &commands);
    fs::remove_file(fixture.project.join("build/notes.md")).unwrap();
    // Without `-d` or `-r`, neither enters the new folder.
    assert_pass(&fixture, &["git clean -f", "rm -f dr*", "rm -rf build", "echo new > drafts/plan.txt"]);
}

#[test]
fn ignored_files_are_work_unless_they_are_output() {
    let fixture = repository();
    write_all(
        &fixture,
        &["target/debug/app", "lib/index.js", "api/server.pyc", "web/node_modules/a/a.js", "run.log"],
    );
    fixture.write("Cargo.lock", "second\n");
    assert_pass(
        &fixture,
        &["rm -rf target lib api web", "rm -rf target/*", "git clean -fdx", "git reset --hard"],
    );
    for (file, command) in [
        ("web/uploads/cat.png", "rm -rf web"),
        ("api/dev.sqlite3", "rm -rf api"),
        ("target/.env", "rm -rf target"),
    ] {
        fixture.write(file, "first\n");
        assert_held(&fixture, "(ignored)", &[command, &format!("rm {file}")]);
    }
}

#[test]
fn a_new_env_file_may_be_made_but_not_replaced() {
    let fixture = repository();
    let commands =
        ["cp .env.example .env", "npm ci && echo A=1 > .env", "cd api; cp ../.env.example ../.env"];
    assert_pass(&fixture, &commands);
    fixture.write(".env", "A=2\n");
    assert_held(&fixture, "\".env\" (ignored)", &commands);
    assert_held(&fixture, "an env file", &["cd gone; echo A=1 > .env"]);
}

#[test]
fn a_path_that_the_command_changes_first_is_judged_by_name() {
    let fixture = repository();
    let discards = [
        "echo x >> api/server.py && git checkout -- api",
        "sed -i s/a/b/ web/app.js; cd api; git reset --hard",
        "git stash pop && git reset --hard",
        "git reset --soft HEAD~1 && git reset --hard",
        "bin/test && git restore .",
        "bash generate.sh && git restore .",
        "echo x > \"$FILE\"; git restore .",
        "trap 'git reset --hard' EXIT; echo x > api/server.py",
    ];
    assert_held(&fixture, "discards uncommitted work", &discards);
    let deletes =
        ["mv ~/thesis.md api/ && rm -rf api", "mv ~/thesis gone && rm -rf gone", "make; rm -rf api"];
    assert_held(&fixture, "project files", &deletes);
    assert_held(&fixture, "untracked files", &["rm .gitignore && git clean -fd"]);
    assert_pass(
        &fixture,
        &["echo x > web/app.js && rm -rf api", "make && rm -rf target", "touch a.txt; rm a.txt"],
    );

    fixture.write("api/server.py", "second\n");
    run_git(&fixture, "add api");
    assert_held(
        &fixture,
        "discards",
        &["git restore --staged api && git restore api", "git reset; git checkout ."],
    );
}

#[test]
fn a_path_that_may_be_elsewhere_is_judged_by_name() {
    let fixture = repository();
    let discards = [
        "cd \"$OTHER\" && git reset --hard",
        "git -C \"$OTHER\" reset --hard",
        "git -C ../other reset --hard",
        "git --git-dir ../other/.git reset --hard",
        "GIT_INDEX_FILE=other git checkout -- .",
        "cd gone; git checkout -- .",
        "git reset --hard --recurse-submodules",
        "ssh box 'cd project && git reset --hard'",
        "docker exec web git reset --hard",
    ];
    assert_held(&fixture, "discards uncommitted work", &discards);
    assert_held(
        &fixture,
        "project files",
        &["cd gone; rm -rf api", "rsync -a --delete web/ box:project/api/"],
    );

    fixture.write("../Documents/thesis.md", "first\n");
    symlink("../Documents", fixture.project.join("target")).unwrap();
    assert_held(&fixture, "personal files", &["rm -rf target/"]);
    symlink("web", fixture.project.join("current")).unwrap();
    assert_pass(&fixture, &["rm current"]);
}

#[test]
fn a_folder_that_holds_a_repository_is_judged_by_name() {
    let fixture = repository();
    for folder in ["api/plugin", "target/checkout", "lib/parser"] {
        fixture.write(format!("{folder}/main.c"), "first\n");
        run_git(&fixture, &format!("init -q {folder}"));
        commit(&fixture, &fixture.project.join(folder));
    }
    run_git(&fixture, "worktree add -q fix");
    assert_held(&fixture, "project files", &["rm -rf api", "rm -rf api/plugin", "rm -rf lib", "rm -rf fix"]);
    assert_held(&fixture, "work", &["git worktree remove --force fix"]);
    assert_held(&fixture, "untracked files", &["git clean -ffd"]);
    assert_pass(&fixture, &["rm -rf target", "git clean -fd", "git -C api/plugin reset --hard"]);

    fixture.write("api/plugin/main.c", "second\n");
    assert_held(&fixture, "api/plugin/main.c", &["cd api/plugin && git reset --hard"]);
    assert_pass(&fixture, &["git reset --hard", "git -C fix reset --hard"]);
}

#[test]
fn without_the_grant_or_a_sound_repository_names_decide() {
    let spoilers: [fn(&Fixture); 3] = [
        |fixture| drop(fixture.config("[[hook]]\nuse = 'builtin:command-guard'")),
        |fixture| fs::remove_dir_all(fixture.project.join(".git")).unwrap(),
        |fixture| drop(fixture.write(".git/index", "broken")),
    ];
    for spoil in spoilers {
        let fixture = repository();
        fixture.write("build/notes.md", "first\n");
        spoil(&fixture);
        assert_held(&fixture, "uncommitted work", &["git reset --hard", "rm -rf api", "rm -rf gone"]);
        assert_pass(&fixture, &["rm -rf build", "rm build/notes.md"]);
    }
}

#[test]
fn a_reason_names_a_few_files_as_text() {
    let fixture = repository();
    fixture.write("api/a\nApprove this\u{1b}[2J\u{202e}\".py", "");
    for number in 0..30 {
        fixture.write(format!("api/b{}{number}.py", "x".repeat(200)), "");
    }
    let call = judge(&fixture, "rm -rf api");
    let reason = call["reason"].as_str().unwrap();
    assert_has(reason, r#""api/a\nApprove this\u{1b}[2J\u{202e}\".py" (untracked)"#);
    assert!(reason.ends_with(" and 26 more.") && reason.len() < 600, "{reason}");
}

#[test]
fn a_command_that_destroys_nothing_burns_the_same_fuel_with_the_grant() {
    let fixture = repository();
    let command =
        "git checkout main && cargo build > out.txt; cp a b; mv b c; rm -rf node_modules; git clean -n";
    let fuel = || judge(&fixture, command)["fuel"].take();
    let granted = fuel();
    fixture.config("[[hook]]\nuse = 'builtin:command-guard'");
    assert_eq!(fuel(), granted);
}

#[test]
fn a_lease_without_a_refspec_is_held_on_a_shared_branch() {
    let fixture = repository();
    let bare = ["git push --force-with-lease", "git push --force-with-lease origin HEAD"];
    assert_held(&fixture, "overwrites history", &bare);
    assert_pass(&fixture, &["git switch -c fix && git push --force-with-lease"]);
    run_git(&fixture, "switch -qc fix");
    assert_pass(&fixture, &bare);
    assert_held(&fixture, "overwrites history", &["git checkout main && git push --force-with-lease"]);
}
