//! Trust belongs to the repository, and hooks work on the checkout where the work is.

use std::fs;

use super::*;

#[test]
fn a_worktree_of_a_trusted_repository_is_guarded_once_and_in_silence() {
    let fixture = trusted(NO_WRITE);
    for (index, path) in ["../beside", ".claude/worktrees/inside"].into_iter().enumerate() {
        let (tree, claude) = (worktree(&fixture, path), Claude::new(&fixture));
        assert_eq!(claude.write(&tree, "src/main.rs"), json!({}));
        assert_eq!(decision(&claude.write(&tree, "src/gen/a.rs")), "deny");
        assert_eq!(fixture.audit().len(), 2 * index + 2);
    }
}

#[test]
fn a_session_that_enters_a_worktree_is_checked_there_once() {
    let fixture = trusted(CHECK);
    let (tree, claude) = (worktree(&fixture, ".claude/worktrees/x"), Claude::new(&fixture));
    claude.prompt(&fixture.project);
    claude.shell(&fixture.project, "git worktree list");
    claude.write(&tree, "a.rs");
    assert_eq!(claude.stop(&tree), [tree]);
}

#[test]
fn a_file_in_another_worktree_meets_that_worktree_s_hooks_once() {
    let fixture = trusted(&format!("{NO_WRITE}{CHECK}"));
    let (tree, claude) = (worktree(&fixture, "../beside"), Claude::new(&fixture));
    assert_eq!(claude.write(&fixture.project, tree.join("a.rs")), json!({}));
    assert_eq!(fixture.audit().len(), 1);
    assert_eq!(decision(&claude.write(&fixture.project, tree.join("src/gen/a.rs"))), "deny");
    assert_eq!(decision(&claude.shell(&fixture.project, "echo x > ../beside/src/gen/a.rs")), "deny");
    assert!(claude.stop(&fixture.project).contains(&tree));
}

#[test]
fn a_project_s_hooks_work_on_its_own_checkout_wherever_the_session_began() {
    let fixture = trusted(&format!("{NO_WRITE}{CHECK}"));
    let (other, claude) = (fixture.root.join("other"), Claude::new(&fixture));
    git(&fixture, &fixture.root, &["init", "--quiet", "other"]);
    claude.prompt(&other);
    assert_eq!(decision(&claude.write(&fixture.project, "src/gen/a.rs")), "deny");
    assert_eq!(claude.stop(&fixture.project), [fixture.project.as_path()]);

    let leaving = Claude::new(&fixture);
    leaving.prompt(&fixture.project);
    assert_eq!(decision(&leaving.write(&other, "src/gen/a.rs")), "none");
    assert_eq!(decision(&leaving.write(&other, fixture.project.join("src/gen/a.rs"))), "deny");
    assert_eq!(leaving.stop(&other), [fixture.project.as_path()]);
}

#[test]
fn the_user_s_hooks_work_on_the_checkout_around_the_event() {
    let fixture = cloned("version = 1");
    fixture.config(NO_WRITE);
    let (tree, claude) = (worktree(&fixture, "../beside"), Claude::new(&fixture));
    claude.prompt(&fixture.project);
    assert_eq!(decision(&claude.write(&tree, "src/gen/a.rs")), "deny");
    // Outside every checkout, the session's first one still counts.
    assert_eq!(decision(&claude.write(&fixture.root, fixture.project.join("src/gen/a.rs"))), "deny");
}

#[test]
fn a_worktree_s_other_config_or_script_is_handled_like_any_change() {
    let fixture = trusted(&format!("{NO_WRITE}{CHECK}"));
    let (tree, claude) = (worktree(&fixture, "../beside"), Claude::new(&fixture));
    fixture.write(tree.join("hookcage.toml"), "version = 1");
    let answer = claude.write(&tree, "src/gen/a.rs");
    assert_eq!(decision(&answer), "deny");
    assert_has(&answer["systemMessage"], "beside/hookcage.toml changed after it was trusted");
    fs::remove_file(tree.join("hookcage.toml")).unwrap();
    assert_eq!(decision(&claude.write(&tree, "src/gen/a.rs")), "deny");

    fixture.write(tree.join("check.sh"), fixture.read("check.sh") + "# changed");
    assert_has(claude.send(&tree, "Stop", json!({})), "beside/check.sh changed after it was trusted");
    assert_eq!(Claude::new(&fixture).stop(&fixture.project), [fixture.project.as_path()]);
}

#[test]
fn what_is_trusted_in_a_worktree_is_trusted_after_the_merge_and_cannot_be_rolled_back() {
    let fixture = trusted("version = 1");
    let tree = worktree(&fixture, "../feature");
    fixture.write(tree.join("hookcage.toml"), NO_WRITE);
    commit(&fixture, &tree);
    run_in(&fixture, &tree, &["trust", "--yes"]);
    assert_eq!(Claude::new(&fixture).write(&fixture.project, "src/gen/a.rs"), json!({}));

    git(&fixture, &fixture.project, &["merge", "--quiet", "feature"]);
    git(&fixture, &fixture.project, &["worktree", "remove", "../feature"]);
    let answer = Claude::new(&fixture).write(&fixture.project, "src/gen/a.rs");
    assert_eq!((decision(&answer), &answer["systemMessage"]), ("deny", &Value::Null));
    fixture.write("hookcage.toml", "version = 1");
    assert_eq!(decision(&Claude::new(&fixture).write(&fixture.project, "src/gen/a.rs")), "deny");
}

#[test]
fn the_worktrees_of_a_bare_repository_share_trust_until_it_is_revoked_in_any() {
    let fixture = cloned(NO_WRITE);
    git(&fixture, &fixture.root, &["clone", "--quiet", "--bare", "project", "bare.git"]);
    let [one, two] = ["one", "two"].map(|name| fixture.root.join(name));
    for tree in [&one, &two] {
        git(
            &fixture,
            &fixture.root.join("bare.git"),
            &["worktree", "add", "--quiet", tree.to_str().unwrap()],
        );
    }
    run_in(&fixture, &one, &["trust", "--yes"]);
    assert_eq!(decision(&Claude::new(&fixture).write(&two, "src/gen/a.rs")), "deny");
    run_in(&fixture, &two, &["trust", "--revoke", "--yes"]);
    assert_eq!(decision(&Claude::new(&fixture).write(&one, "src/gen/a.rs")), "ask");
}

#[test]
fn a_folder_that_only_claims_to_be_a_worktree_gets_no_trust() {
    let fixture = trusted(CHECK);
    let (real, fake) = (worktree(&fixture, "../real"), fixture.root.join("fake"));
    write_config(&fixture, &fake, CHECK);
    fixture.write("worktrees/fake/gitdir", format!("{}/.git\n", fake.display()));
    let claims = [".git/worktrees/real", ".git/worktrees/none", ".git", "worktrees/fake"];
    for claim in claims.map(|claim| fixture.project.join(claim)) {
        fixture.write(fake.join(".git"), format!("gitdir: {}\n", claim.display()));
        assert_has(Claude::new(&fixture).send(&fake, "Stop", json!({})), "is not trusted");
    }
    assert_eq!(Claude::new(&fixture).stop(&real), [real]);
}

#[test]
fn each_worktree_has_its_own_state() {
    let count = "[[hook]]\nuse = 'probe.wasm'\nevents = ['pre_tool_call']\ntimeout = '30s'\ngrant.state = true\n\
        config.steps = [['count', 'workspace', 'n']]";
    let fixture = trusted(count);
    let (tree, claude) = (worktree(&fixture, "../beside"), Claude::new(&fixture));
    for cwd in [&fixture.project, &fixture.project, &tree] {
        claude.shell(cwd, "ls");
    }
    assert_eq!(
        column(&fixture.audit(), "reason"),
        json!([r#"[{"ok":1}]"#, r#"[{"ok":2}]"#, r#"[{"ok":1}]"#])
    );
}
