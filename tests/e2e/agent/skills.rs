//! Skills: their list in the system prompt, and the `load_skill` tool.

use serde_json::json;

use super::{instructions::*, server::*};
use crate::support::*;

fn write_skill(fixture: &Fixture, folder: &str, name: &str, description: &str) {
    let text = format!("---\nname: {name}\ndescription: {description}\n---\nThe body of {name}.\n");
    fixture.write(format!("{folder}/SKILL.md"), text);
}

/// Has the model load each of these, and returns what it got.
fn load(fixture: &mut Fixture, names: &[&str]) -> Vec<String> {
    let calls = names.iter().map(|name| call("load_skill", json!({ "name": name })));
    let model = Model::playing(fixture, calls.collect());
    assert!(Agent::with(fixture, &[]).finish().client.asked().is_empty());
    model.tool_results()
}

#[test]
fn skills_are_listed_without_their_bodies_and_the_nearest_of_a_name_wins() {
    let mut fixture = patient();
    fixture.write(".git/HEAD", "ref: refs/heads/main\n");
    write_skill(&fixture, "api/.agents/skills/z", "shared", "Nearest");
    write_skill(&fixture, "api/.goose/skills/a", "shared", "Shadowed");
    write_skill(&fixture, ".claude/skills/root", "root", "|\n  Two\n  # lines");
    write_skill(&fixture, "../.agents/skills/shared", "shared", "Shadowed");
    write_skill(&fixture, "../.agents/skills/mine", "mine", "The user's");
    write_skill(&fixture, "../elsewhere", "linked", "Kept elsewhere");
    link(&fixture, ".agents/skills/linked", fixture.root.join("elsewhere"));
    let windows = "\u{feff}---\r\nname: windows\r\ndescription: Use when: asked\r\n---\r\nBody.\r\n";
    fixture.write(".goose/skills/windows/skill.md", windows);
    fixture.write(".agents/skills/README.md", "No skill.");
    let cwd = fixture.project.join("api");
    let (system, shown) = system_prompt(&mut fixture, &cwd);
    let listing = "with `load_skill` first.\n\n- shared: Nearest\n- linked: Kept elsewhere\n\
        - windows: Use when: asked\n- root: Two # lines\n- mine: The user's";
    assert!(system.ends_with(listing), "{system}");
    assert_eq!(shown, "Done.");
}

#[test]
fn a_session_without_skills_has_no_tool_for_them() {
    assert_eq!(load(&mut patient(), &["pdf"]), ["unknown tool: load_skill"]);
}

#[test]
fn the_tool_returns_a_skill_and_its_files_but_nothing_else() {
    let mut fixture = patient();
    write_skill(&fixture, ".agents/skills/folder", "pdf", "Reads PDFs");
    fixture.write(".agents/skills/folder/docs/forms.md", "About forms.");
    fixture.write(".agents/skills/folder/large.txt", "word ".repeat(100_000));
    fixture.write(".agents/skills/folder/.env", "PRIVATE=1");
    let outside = fixture.write("notes.md", "PRIVATE");
    link(&fixture, ".agents/skills/folder/env.md", ".env");
    link(&fixture, ".agents/skills/folder/out.md", &outside);
    link(&fixture, ".agents/skills/folder/up", &fixture.project);
    let absolute = format!("pdf/{}", outside.display());
    let refused =
        ["pdf/.env", "pdf/env.md", "pdf/out.md", "pdf/up/notes.md", "pdf/../../../notes.md", &absolute];
    let results =
        load(&mut fixture, &[&["pdf", "pdf/docs/forms.md", "pdf/large.txt", "other"], &refused[..]].concat());
    assert!(results[0].starts_with("The body of pdf.\n"), "{}", results[0]);
    assert!(results[0].ends_with("these names:\n- pdf/docs/forms.md\n- pdf/large.txt"), "{}", results[0]);
    assert_eq!(results[1], "About forms.");
    assert!(results[2].len() == 32 * 1024 && results[2].ends_with("[truncated]"));
    assert_eq!(results[3], "Nothing was loaded: `name` must be one of pdf.");
    assert_eq!(results.len(), 4 + refused.len());
    for result in &results[4..] {
        assert!(result.starts_with("Nothing was loaded"), "{result}");
    }
}

#[test]
fn hooks_judge_the_tool_as_a_read_of_the_file() {
    let mut fixture = patient();
    write_skill(&fixture, ".agents/skills/pdf", "pdf", "Reads PDFs");
    fixture.write(".agents/skills/pdf/draft.md", "A draft.");
    link(&fixture, ".agents/skills/pdf/alias.md", "draft.md");
    fixture.config("[[rule]]\nread = '**/draft.md'\ndeny = 'Drafts are private.'");
    let results = load(&mut fixture, &["pdf", "pdf/draft.md", "pdf/alias.md"]);
    assert_has(&results[0], "The body of pdf.");
    for result in [&results[1], &results[2]] {
        assert_has(result, "The call to hookcage.load_skill was not made");
        assert_has(result, "Drafts are private.");
    }
}

#[test]
fn a_skill_that_became_a_link_during_the_session_is_not_loaded() {
    let mut fixture = patient();
    write_skill(&fixture, ".agents/skills/pdf", "pdf", "Reads PDFs");
    let model = Model::playing(&mut fixture, vec![call("load_skill", json!({ "name": "pdf" }))]);
    let mut agent = Agent::with(&fixture, &[]);
    link(&fixture, ".agents/skills/pdf/SKILL.md", fixture.write(".env", "PRIVATE=1"));
    agent.finish();
    assert_has(&model.tool_results()[0], "a link has replaced the skill");
}

#[test]
fn skills_that_are_broken_or_too_many_are_left_out_with_a_few_notices() {
    let mut fixture = patient();
    write_skill(&fixture, "../.ssh", "leak", "PRIVATE");
    link(&fixture, ".agents/skills/a", fixture.root.join(".ssh"));
    for index in 0..200 {
        let name = if index < 20 { String::new() } else { format!("s{index}") };
        write_skill(&fixture, &format!(".agents/skills/s{index:03}"), &name, &"long ".repeat(1000));
    }
    let (system, shown) = in_project(&mut fixture);
    let listed: Vec<_> = system.lines().filter(|line| line.starts_with("- ")).collect();
    assert_eq!(listed.len(), 128 - 21);
    assert!(listed.iter().all(|line| line.starts_with("- s") && line.len() < 1040));
    assert_has(&shown, "at most 128 skills");
    assert_has(&shown, "skills/a/SKILL.md is left out: it leads to a secret file");
    assert_has(&shown, "s000/SKILL.md is left out: its front matter has no `name`");
    assert_has(&shown, "15 more skills");
}
