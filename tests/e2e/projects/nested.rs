//! A nested config applies to its folder, wherever the session is.

use super::*;

/// A monorepo whose package `packages/py` has a trusted config, and whose root has none.
fn monorepo(config: &str) -> (Fixture, PathBuf) {
    let fixture = Fixture::new();
    let package = fixture.project.join("packages/py");
    write_config(&fixture, &package, config);
    fixture.write("packages/js/index.js", "");
    git(&fixture, &fixture.project, &["init", "--quiet"]);
    commit(&fixture, &fixture.project);
    run_in(&fixture, &package, &["trust", "--yes"]);
    (fixture, package)
}

#[test]
fn a_nested_config_guards_its_own_folder_from_the_root_and_from_inside() {
    let (fixture, package) = monorepo(NO_WRITE);
    let tree = worktree(&fixture, "../beside");
    for root in [&fixture.project, &tree] {
        let claude = Claude::new(&fixture);
        assert_eq!(decision(&claude.write(root, "packages/py/src/gen/a.py")), "deny");
        assert_eq!(claude.write(root, "packages/py/src/a.py"), json!({}));
        for command in [
            "echo x > packages/py/src/gen/a.py",
            "cd packages && cd py && rm -r src",
            "rm -r packages",
            "rm -r packages/*/src",
        ] {
            assert_eq!(decision(&claude.shell(root, command)), "deny", "{command}");
        }
    }
    let claude = Claude::new(&fixture);
    assert_eq!(decision(&claude.write(&package, "src/gen/a.py")), "deny");
    assert_eq!(claude.write(&package, fixture.project.join("src/gen/a.py")), json!({}));
}

#[test]
fn a_call_elsewhere_does_not_meet_a_nested_config() {
    let (fixture, _) = monorepo(NO_WRITE);
    let claude = Claude::new(&fixture);
    assert_eq!(claude.write(&fixture.project, "packages/js/src/gen/a.js"), json!({}));
    assert_eq!(claude.shell(&fixture.project, "ls . *.md packages/js"), json!({}));
    assert_eq!(fixture.audit().len(), 0);
}

#[test]
fn a_stop_meets_the_nested_configs_under_which_its_job_changed_files() {
    let (fixture, package) = monorepo(&format!("{NO_WRITE}{CHECK}"));
    let (root, claude) = (&fixture.project, Claude::new(&fixture));
    claude.prompt(root);
    claude.read(root, "packages/py/a.py");
    claude.write(root, "packages/js/a.js");
    assert_eq!(decision(&claude.write(root, "packages/py/src/gen/a.py")), "deny");
    assert!(claude.stop(root).is_empty());
    claude.write(root, "packages/py/a.py");
    assert_eq!(claude.stop(root), [package.as_path()]);
    claude.prompt(root);
    assert!(claude.stop(root).is_empty());
    claude.shell(&package, "make");
    assert_eq!(claude.stop(root), [package]);
}

#[test]
fn our_own_agent_meets_nested_configs_too() {
    use crate::decisions::hooks::{Agent, touch};
    let (mut fixture, package) = monorepo(&format!("{NO_WRITE}{CHECK}"));
    fixture.write(package.join("src/gen/kept"), "");
    let script = vec![touch("packages/py/src/gen/a"), touch("packages/py/b")];
    Agent::start(&mut fixture, script).work();
    assert_eq!(["src/gen/a", "b"].map(|file| package.join(file).exists()), [false, true]);
    assert_eq!(take_runs(&fixture), [package]);
}
