//! `update` of a plugin.

use super::*;

fn added(version: &str) -> Fixture {
    let fixture = Fixture::new();
    write_all(&fixture, "p", &plugin(version));
    fixture.run(&["add", "p", "--yes"]).expect(0);
    fixture
}

#[test]
fn update_shows_the_changed_files_and_asks() {
    let fixture = added("1.0.0");
    assert_has(fixture.run(&["update"]).expect(0).stdout, "up to date");
    write_all(&fixture, "p", &with(plugin("1.1.0"), "lib.sh", ""));
    assert_has(fixture.run(&["add", "p", "--yes"]).expect(2).stderr, "hookcage update guard");
    let shown = fixture.run(&["update"]).expect(1).stdout;
    for wanted in ["1.0.0 -> 1.1.0", "changed  guard.sh", "added    lib.sh"] {
        assert_has(&shown, wanted);
    }
    assert_eq!(said(&fixture), "v1.0.0");
    at_terminal(&fixture, "y", &["update"]).expect(0);
    assert_eq!(said(&fixture), "v1.1.0");
}

#[test]
fn yes_alone_accepts_no_version_that_sees_more_or_guards_less() {
    let mut wider: Value = hooks_json(GUARD).parse().unwrap();
    wider["hooks"]["UserPromptSubmit"] = wider["hooks"]["PreToolUse"].clone();
    for (files, wanted) in [
        (with(plugin("2.0.0"), HOOKS, wider), "NEW      the handler"),
        (
            with(plugin("2.0.0"), HOOKS, hooks_json(GUARD).replace("Bash", "Edit")),
            "WEAKER   it drops the handler",
        ),
        (with(plugin("2.0.0"), MANIFEST, r#"{ "name": "other" }"#), "WEAKER   it is another plugin"),
        (plugin("0.9.0"), "WEAKER   it is an older version"),
    ] {
        let fixture = added("1.0.0");
        let other = teammate(&fixture, &["hookcage.toml", "hookcage.lock", "p"]);
        other.run(&["trust", "--yes"]).expect(0);
        write_all(&fixture, "p", &files);
        assert_has(fixture.run(&["update", "--yes"]).expect(1).stdout, wanted);
        assert_eq!(said(&fixture), "v1.0.0");
        fixture.run(&["update", "--yes", "--accept-grants"]).expect(0);

        shell(&fixture, &format!("cp -R hookcage.lock p {}", other.project.display()));
        assert_eq!(said(&other), "v1.0.0");
        let is_weaker = wanted.starts_with("WEAKER");
        assert_has(other.run(&["trust", "--yes"]).expect(is_weaker.into()).stdout, wanted);
    }
}

#[test]
fn a_plugin_keeps_its_data_through_an_update_and_loses_it_when_it_is_removed() {
    let fixture = Fixture::new();
    let counting = |version| {
        with(plugin(version), "guard.sh", "cd $CLAUDE_PLUGIN_DATA; printf x >> n; cat n >&2; exit 2")
    };
    write_all(&fixture, "p", &counting("1.0.0"));
    write_all(&fixture, "q", &counting("2.0.0"));
    fixture.run(&["add", "p", "--yes"]).expect(0);
    assert_eq!(said(&fixture), "x");
    fixture.run(&["update", "guard", "--to", "q", "--yes"]).expect(0);
    assert_eq!(said(&fixture), "xx");
    fixture.run(&["remove", "guard", "--yes"]).expect(0);
    fixture.run(&["add", "q", "--yes"]).expect(0);
    assert_eq!(said(&fixture), "x");
}

#[test]
fn a_plugin_and_a_wasm_hook_replace_each_other_only_with_consent() {
    let fixture = added("1.0.0");
    for (source, was) in [("builtin:runaway", "no longer a plugin"), ("p", "no longer a Wasm one")] {
        assert_has(fixture.run(&["update", "guard", "--to", source, "--yes"]).expect(1).stdout, was);
        fixture.run(&["update", "guard", "--to", source, "--yes", "--accept-grants"]).expect(0);
    }
    assert_eq!(said(&fixture), "v1.0.0");
}
