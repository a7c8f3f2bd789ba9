//! `scan` and `adopt` on the modules that these agents load.

use serde_json::Value;

use super::*;

/// Returns what each hook that is not caged runs, with paths from the fixture's root.
fn uncaged(fixture: &Fixture, status: i32) -> Vec<String> {
    let scan = fixture.run(&["scan", "--json"]).expect(status).json();
    let hooks = scan["hooks"].as_array().unwrap().iter().filter(|hook| hook["caged"] == false);
    let root = format!("{}/", fixture.root.display());
    let describe = |hook: &Value| {
        format!(
            "{} {}",
            hook["agent"].as_str().unwrap(),
            hook["command"].as_str().unwrap().replace(&root, "")
        )
    };
    let mut found = Vec::from_iter(hooks.map(describe));
    found.sort();
    found
}

#[test]
fn every_other_plugin_and_extension_is_not_caged_and_adopt_leaves_it() {
    let mut fixture = machine("");
    fixture.env("OPENCODE_CONFIG_CONTENT", r#"{"plugin":["inline"]}"#);
    for (path, text) in [
        (".config/opencode/plugin/a.ts", ""),
        (".config/opencode/plugins/README.md", ""),
        (".config/opencode/opencode.jsonc", r#"{"plugin": ["npm-one", ["npm-two", {}]]} // Mine."#),
        (".opencode/plugins/b.js", ""),
        ("project/opencode.json", r#"{"plugin": ["./tools/c.js"]}"#),
        ("project/tools/c.js", ""),
        (".pi/agent/extensions/d.ts", ""),
        (".pi/agent/settings.json", r#"{"packages": ["npm:e", {"source": "npm:skills", "extensions": []}]}"#),
        ("project/.pi/extensions/f/index.ts", ""),
        ("project/.pi/settings.json", r#"{"extensions": ["-builtin:mcp", "~/g.ts"]}"#),
    ] {
        fixture.write(fixture.root.join(path), text);
    }
    let expected = [
        "opencode .config/opencode/plugin/a.ts",
        "opencode .opencode/plugins/b.js",
        "opencode inline",
        "opencode npm-one",
        "opencode npm-two",
        "opencode project/tools/c.js",
        "pi .pi/agent/extensions/d.ts",
        "pi npm:e",
        "pi project/.pi/extensions/f",
        "pi ~/g.ts",
    ];
    assert_eq!(uncaged(&fixture, 1), expected);
    assert_has(fixture.run(&["adopt", "pi", "--yes"]).stdout, "a module that runs inside Pi");
    assert_eq!(uncaged(&fixture, 1), expected);
}

#[test]
fn our_plugin_is_caged_only_while_its_code_and_its_commands_are_ours() {
    for agent in AGENTS {
        let fixture = machine("");
        wire(&fixture, agent, "--user");
        let path = wire(&fixture, agent, "--project");
        assert_has(fixture.run(&["scan"]).expect(0).stdout, "hookcage itself");
        let text = fixture.read(&path);
        for edited in
            [text.clone() + "console.log(1);\n", text.replacen("hash hookcage", "date; hash hookcage", 1)]
        {
            fixture.write(&path, edited);
            assert_eq!(uncaged(&fixture, 1).len(), 1);
        }
    }
}
