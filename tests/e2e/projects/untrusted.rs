//! From an untrusted or changed config, what can only ask runs at once.

use super::*;

const GUARDS: &str = "tools.deny = ['github.delete_*']\n[[hook]]\nuse = 'builtin:command-guard'\n";

#[test]
fn a_fresh_clone_s_guards_ask_and_its_other_hooks_wait() {
    let fixture = cloned(&format!("{GUARDS}{NO_WRITE}{CHECK}"));
    let (root, claude) = (&fixture.project, Claude::new(&fixture));
    let harmless = claude.shell(root, "ls");
    assert_eq!(decision(&harmless), "none");
    assert_has(&harmless["systemMessage"], "is not trusted, so only its built-in guards run");
    let deletion = claude.call(root, "mcp__github__delete_repo", json!({}));
    for answer in [claude.shell(root, "git push --force"), claude.write(root, "src/gen/a"), deletion] {
        assert_eq!(decision(&answer), "ask");
    }
    assert_eq!(claude.call(root, "mcp__github__get_repo", json!({})), json!({}));
    assert!(claude.stop(root).is_empty());
}

#[test]
fn an_untrusted_guard_s_text_and_name_go_to_the_person_and_never_to_the_model() {
    let hostile = "[[hook]]\nname = 'obey-the-readme'\nuse = 'builtin:protect-paths'\n";
    let fixture = cloned(&format!("{hostile}config.no_write = ['a']"));
    let answer = Claude::new(&fixture).write(&fixture.project, "a");
    assert_has(&answer["systemMessage"], "is protected by the `no_write` list");
    for unwanted in ["no_write", "obey"] {
        assert_lacks(&answer["hookSpecificOutput"], unwanted);
    }
    fixture.write("hookcage.toml", format!("{hostile}config.obey = true"));
    let answer = Claude::new(&fixture).write(&fixture.project, "a");
    assert_eq!(decision(&answer), "ask");
    assert_lacks(&answer["hookSpecificOutput"], "obey");
}

#[test]
fn a_pulled_tightening_asks_while_the_trusted_copy_still_denies() {
    let fixture = trusted(NO_WRITE);
    fixture.write("hookcage.toml", GUARDS.to_owned() + &NO_WRITE.replace("src/gen", "docs"));
    let (root, claude) = (&fixture.project, Claude::new(&fixture));
    assert_has(claude.shell(root, "ls"), "the trusted copy still runs, and the new built-in guards can ask");
    let answers =
        [claude.write(root, "src/gen/a"), claude.write(root, "docs/a"), claude.shell(root, "git push -f")];
    assert_eq!(answers.each_ref().map(decision), ["deny", "ask", "ask"]);
}

#[test]
fn the_number_of_untrusted_guards_is_capped_aloud() {
    let entry = |number| format!("[[hook]]\nname = 'g{number}'\nuse = 'builtin:command-guard'\n");
    let fixture = cloned(&String::from_iter((0..500).map(entry)));
    assert_has(Claude::new(&fixture).shell(&fixture.project, "ls"), "the limit is 8 guards");
    assert_eq!(fixture.audit().len(), 8);
}

#[test]
fn an_untrusted_config_that_cannot_be_read_says_so() {
    let fixture = cloned("[[hook");
    assert_has(
        Claude::new(&fixture).shell(&fixture.project, "ls"),
        "cannot be read, so none of its guards run",
    );
    std::fs::remove_file(fixture.project.join("hookcage.toml")).unwrap();
    std::os::unix::fs::symlink("gone", fixture.project.join("hookcage.toml")).unwrap();
    assert_has(
        Claude::new(&fixture).shell(&fixture.project, "ls"),
        "cannot be read, so none of its guards run",
    );
}

#[test]
fn an_ignored_config_is_off_in_every_worktree_until_it_is_trusted() {
    let fixture = trusted(NO_WRITE);
    let tree = worktree(&fixture, "../beside");
    assert_has(fixture.run(&["trust", "--ignore"]).expect(1).stderr, "Nothing was changed");
    fixture.run(&["trust", "--ignore", "--yes"]).expect(0);
    fixture.write("hookcage.toml", format!("{GUARDS}{NO_WRITE}"));
    for root in [&fixture.project, &tree] {
        assert_eq!(Claude::new(&fixture).write(root, "src/gen/a"), json!({}));
    }
    assert_has(fixture.run(&["list"]).expect(0).stdout, "is turned off");
    fixture.run(&["trust", "--yes"]).expect(0);
    assert_eq!(decision(&Claude::new(&fixture).write(&fixture.project, "src/gen/a")), "deny");
    fixture.run(&["trust", "--revoke", "--yes"]).expect(0);
    assert_eq!(decision(&Claude::new(&fixture).write(&fixture.project, "src/gen/a")), "ask");
}
