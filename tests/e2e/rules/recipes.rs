//! The manual's rules do what it says.

use super::*;
use crate::adapt::{payload, send};

const RECIPES: &str = include_str!("../../../docs/recipes.md");

fn blocks(page: &str) -> impl Iterator<Item = &str> {
    page.split("```toml\n").skip(1).map(|rest| rest.split("```").next().unwrap())
}

#[test]
fn every_rule_of_the_manual_lints_clean_and_each_of_its_examples_is_checked() {
    let fixture = Fixture::new();
    fixture.write("CONVENTIONS.md", "Use tabs.");
    let all =
        Vec::from_iter(blocks(RECIPES).chain(blocks(include_str!("../../../docs/rules.md")))).join("\n");
    let lint = |text: &str| {
        fixture.run(&["lint", "--json", fixture.write("all.toml", text).to_str().unwrap()]).json()
    };
    assert_eq!(lint(&all), json!({ "errors": [], "warnings": [] }));
    assert!(blocks(RECIPES).all(|block| block.contains("\nmatches = ") || block.contains("advise_file")));

    let rules = all.parse::<toml::Table>().unwrap()["rule"].as_array().unwrap().clone();
    let examples = rules.iter().flat_map(|rule| ["matches", "passes"].map(|key| rule.get(key))).flatten();
    let count: usize = examples.map(|examples| examples.as_array().map_or(1, Vec::len)).sum();
    let swapped =
        all.replace("\nmatches =", "\n<").replace("\npasses =", "\nmatches =").replace("\n<", "\npasses =");
    assert_eq!(lint(&swapped)["errors"].as_array().unwrap().len(), count);
}

/// A project on `main` that trusts the first five recipes, without their examples.
fn with_first_five() -> Fixture {
    let is_example = |line: &&str| line.starts_with("matches") || line.starts_with("passes");
    let rules =
        blocks(RECIPES).take(5).map(|block| Vec::from_iter(block.lines().filter(|line| !is_example(line))));
    let rules = Vec::from_iter(rules.inspect(|lines| assert!(lines.len() <= 5, "{lines:?}")));
    trusted(&rules.concat().join("\n"))
}

/// Sends a captured payload with one text replaced, and returns the answer's text.
fn answer(fixture: &Fixture, name: &str, old: &str, new: &str) -> String {
    let (captured, (agent, event)) = (payload(fixture, name).to_string(), name.split_once('/').unwrap());
    assert_has(&captured, old);
    send(fixture, &[agent, event.split('-').next().unwrap()], captured.replace(old, new)).to_string()
}

#[test]
fn the_rules_on_commands_hold_under_every_agent_and_pass_mentions() {
    let fixture = with_first_five();
    for name in [
        "claude/PreToolUse-shell",
        "codex/PreToolUse-shell",
        "gemini/BeforeTool-shell",
        "copilot/preToolUse-shell",
    ] {
        for (command, message) in [
            ("cd api && sudo python3 -m pip install flask", "Use `uv add` instead."),
            ("git -C . commit -m Fix", "Make a branch first."),
            ("git switch -c fix && git commit -anm Fix", "Mend what the Git hook reports"),
            ("bash -c 'echo x > src/gen/api.ts'", "Edit the schema"),
        ] {
            let answer = answer(&fixture, name, "echo hello", command);
            assert_has(&answer, message);
            assert_has(&answer, "\"deny\"");
        }
        let mentions = "echo pip install; cat src/gen/a; git switch -c fix && git commit -m 'No --no-verify'";
        assert_eq!(answer(&fixture, name, "echo hello", mentions), "{}");
    }
    crate::projects::git(&fixture, &fixture.project, &["switch", "--quiet", "--create", "fix"]);
    assert_eq!(answer(&fixture, "claude/PreToolUse-shell", "echo hello", "git commit -m Fix"), "{}");
}

#[test]
fn generated_files_are_held_in_every_agent_s_file_tools_and_patches() {
    let fixture = with_first_five();
    for (name, file) in [
        ("claude/PreToolUse-write", "notes.txt"),
        ("claude/PreToolUse-edit", "notes.txt"),
        ("gemini/BeforeTool-edit", "notes.txt"),
        ("copilot/preToolUse-write", "notes.txt"),
        ("copilot/preToolUse-patch-multi", "b.txt"),
        ("codex/PreToolUse-patch-multi", "final.txt"),
        ("codex/PreToolUse-patch-multi", "old.txt"),
        ("codex/PreToolUse-patch-via-shell", "b.txt"),
    ] {
        assert_has(answer(&fixture, name, file, "src/gen/api.ts"), "Edit the schema");
        assert_eq!(answer(&fixture, name, file, "src/general.ts"), "{}");
    }
    assert_eq!(answer(&fixture, "claude/PreToolUse-read", "notes.txt", "src/gen/api.ts"), "{}");
}

#[test]
fn conventions_reach_every_agent_at_the_start_of_a_session() {
    let fixture = with_first_five();
    fixture.write("CONVENTIONS.md", "\u{feff}Indent with tabs.\r\n");
    for name in ["claude/SessionStart", "codex/SessionStart", "gemini/SessionStart", "copilot/sessionStart"] {
        let answer = crate::adapt::fire(&fixture, name);
        let context = [&answer["hookSpecificOutput"]["additionalContext"], &answer["additionalContext"]];
        assert_has(json!(context), "Indent with tabs.");
    }
}
