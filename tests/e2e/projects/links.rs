//! Paths are compared after resolving links, on both sides.

use super::*;

fn guarded() -> Fixture {
    let fixture = Fixture::new();
    fixture.config(NO_WRITE);
    fixture.write(".git/HEAD", "");
    fixture
}

fn link(fixture: &Fixture, path: &str, target: impl AsRef<Path>) -> PathBuf {
    let path = fixture.root.join(path);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::os::unix::fs::symlink(fixture.root.join(target), &path).unwrap();
    path
}

#[test]
fn a_home_or_project_that_is_a_link_is_guarded_under_both_names() {
    let mut fixture = guarded();
    fixture.write("../.aws/credentials", "");
    let (home, project) = (link(&fixture, "links/home", ""), link(&fixture, "links/project", "project"));
    fixture.env("HOME", home.display());
    for cwd in [&fixture.project, &project, &home.join("project")] {
        let claude = Claude::new(&fixture);
        for path in
            [Path::new("../.aws"), Path::new("~/.aws"), &home.join(".aws"), &fixture.root.join(".aws")]
        {
            let path = path.join("credentials");
            assert_eq!(decision(&claude.read(cwd, &path)), "deny", "{path:?}");
            assert_eq!(decision(&claude.shell(cwd, &format!("cat {}", path.display()))), "deny", "{path:?}");
        }
        assert_eq!(decision(&claude.write(cwd, "src/gen/a")), "deny");
        assert_eq!(claude.write(cwd, "src/a"), json!({}));
    }
}

#[test]
fn a_link_to_a_protected_file_is_protected_even_before_that_file_exists() {
    let fixture = guarded();
    fixture.write(".env", "");
    link(&fixture, "project/notes.txt", "project/.env");
    link(&fixture, "project/out.rs", "project/src/gen/new.rs");
    let (root, claude) = (&fixture.project, Claude::new(&fixture));
    let answers = [
        claude.read(root, "notes.txt"),
        claude.shell(root, "cat notes.txt"),
        claude.write(root, "out.rs"),
        claude.shell(root, "echo x >out.rs"),
    ];
    assert_eq!(answers.each_ref().map(decision), ["deny"; 4]);
    assert_eq!(claude.call(root, "mcp__files__delete_file", json!({ "path": "out.rs" })), json!({}));
}

#[test]
fn the_target_of_a_protected_link_is_protected() {
    let fixture = guarded();
    for file in ["../vault/aws/credentials", "../dotfiles/claude.json", "build/gen/a"] {
        fixture.write(file, "");
    }
    link(&fixture, ".aws", "vault/aws");
    link(&fixture, ".claude/settings.json", "dotfiles/claude.json");
    link(&fixture, "project/src/gen", "project/build/gen");
    let (root, claude) = (&fixture.project, Claude::new(&fixture));
    let answers = [
        claude.read(root, "~/.aws/credentials"),
        claude.read(root, "../vault/aws/credentials"),
        claude.shell(root, "cat ../vault/aws/*"),
        claude.write(root, "../dotfiles/claude.json"),
        claude.write(root, "src/gen/a"),
        claude.write(root, "build/gen/a"),
    ];
    assert_eq!(answers.each_ref().map(decision), ["deny"; 6]);
    assert_eq!(claude.write(root, "build/other"), json!({}));
}

#[test]
fn settings_that_a_variable_has_moved_are_protected() {
    let mut fixture = guarded();
    let moved = fixture.root.join("moved");
    let places = [
        ("CLAUDE_CONFIG_DIR", "settings.json"),
        ("CODEX_HOME", "hooks.json"),
        ("GEMINI_CLI_HOME", ".gemini/settings.json"),
        ("COPILOT_HOME", "hooks/a.json"),
    ];
    for (variable, file) in places {
        fixture.env(variable, moved.join(variable).display());
        let (root, claude, path) = (&fixture.project, Claude::new(&fixture), moved.join(variable).join(file));
        assert_eq!(decision(&claude.write(root, &path)), "deny", "{variable}");
        assert_eq!(
            decision(&claude.shell(root, &format!("echo > {}", path.display()))),
            "deny",
            "{variable}"
        );
        assert_eq!(claude.write(root, moved.join(variable).join("notes.md")), json!({}));
    }
}

#[test]
fn a_hook_learns_only_of_the_links_that_concern_the_call() {
    let fixture = guarded();
    fixture.config(format!("log.events = true\n{NO_WRITE}"));
    link(&fixture, ".ssh", "vault/ssh");
    link(&fixture, "project/latest", "project/v2");
    Claude::new(&fixture).shell(&fixture.project, "ls .. latest");
    let record: Value = serde_json::from_str(&fixture.read(fixture.home.join("events.jsonl"))).unwrap();
    let alias = json!({ "path": fixture.project.join("latest"), "target": fixture.project.join("v2") });
    assert_eq!(record["event"]["aliases"], json!([alias]));
}
