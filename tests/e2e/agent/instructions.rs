//! `AGENTS.md` files in the system prompt. The fixture's root is the home folder.

use std::{fs, os::unix::fs::symlink, path::Path};

use serde_json::json;

use super::server::*;
use crate::support::*;

/// Runs one prompt in `cwd`. Returns the system prompt, and all that the person was shown.
pub fn system_prompt(fixture: &mut Fixture, cwd: &Path) -> (String, String) {
    let model = Model::playing(fixture, Vec::new());
    let mut client = Client::start(fixture, &[]);
    let opened = client.request("session/new", json!({ "cwd": cwd, "mcpServers": [] }));
    let ended = client.prompt(opened["result"]["sessionId"].as_str().unwrap(), "Go.");
    assert_eq!(ended["result"]["stopReason"], "end_turn");
    (model.bodies()[0]["messages"][0]["content"].as_str().unwrap().to_owned(), client.shown())
}

pub fn in_project(fixture: &mut Fixture) -> (String, String) {
    system_prompt(fixture, &fixture.project.clone())
}

/// Makes or replaces a link in the project.
pub fn link(fixture: &Fixture, path: &str, target: impl AsRef<Path>) {
    let path = fixture.project.join(path);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    let _ = fs::remove_file(&path);
    symlink(target, path).unwrap();
}

#[test]
fn the_users_file_comes_first_and_then_each_from_the_checkouts_root_down() {
    let mut fixture = patient();
    fixture.write("repo/.git/HEAD", "ref: refs/heads/main\n");
    for (folder, text) in [
        ("..", "MARK user"),
        (".", "MARK above the checkout"),
        ("repo", "MARK root"),
        ("repo/a", "MARK middle"),
        ("repo/a/b", "MARK cwd"),
        ("repo/a/b/c", "MARK below"),
        ("repo/other", "MARK beside"),
    ] {
        fixture.write(format!("{folder}/AGENTS.md"), text);
    }
    let mut marks = |cwd: &str| {
        let cwd = fixture.project.join(cwd);
        let (system, shown) = system_prompt(&mut fixture, &cwd);
        assert_eq!(shown, "Done.");
        system.lines().filter_map(|line| line.strip_prefix("MARK ")).collect::<Vec<_>>().join(", ")
    };
    assert_eq!(marks("repo/a/b"), "user, root, middle, cwd");
    assert_eq!(marks(".."), "user");
}

#[test]
fn a_job_at_the_terminal_reads_them_too_unless_they_are_turned_off() {
    let mut fixture = patient();
    let model = Model::playing(&mut fixture, Vec::new());
    fixture.write("AGENTS.md", "Use tabs.");
    fixture.write(".agents/skills/pdf/SKILL.md", "---\nname: pdf\n---\n");
    fixture.run(&["agent", "-p", "Go."]).expect(0);
    fixture.env("BUZZ_AGENT_NO_HINTS", 1).run(&["agent", "-p", "Go."]).expect(0);
    for text in ["Use tabs.", "load_skill"] {
        assert_has(&model.bodies()[0], text);
        assert_lacks(&model.bodies()[1], text);
    }
}

#[test]
fn a_file_is_read_however_it_was_saved() {
    let utf16: Vec<u8> = "\u{feff}Café\r\nTabs.".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (name, bytes, expected) in [
        ("AGENTS.md", "\u{feff}Café\r\nTabs.\r\n".as_bytes(), "\n\nCafé\nTabs."),
        ("AGENTS.md", &utf16[..], "\n\nCafé\nTabs."),
        ("agents.md", b"Caf\xe9\rTabs.", "\n\nCaf\u{fffd}\nTabs."),
    ] {
        let mut fixture = patient();
        fixture.write(name, bytes);
        let (system, _) = in_project(&mut fixture);
        assert!(system.ends_with(expected), "{system}");
    }
}

#[test]
fn a_link_leads_only_to_instructions() {
    let mut fixture = patient();
    fixture.config("[secrets]\nfiles = ['~/project/vault.md']");
    fixture.write("vault.md", "TOKEN=k7Qw9ZxLm2Vb8RtYp4Nc");
    for (target, cause) in [
        ("CLAUDE.md", None),
        ("../shared/AGENTS.md", None),
        (".env", Some("a secret file")),
        (".git/notes.md", Some("a secret file")),
        ("vault.md", Some("a secret file")),
        ("../.ssh/AGENTS.md", Some("a secret file")),
        ("../.password-store/AGENTS.md", Some("a secret file")),
        ("../store/AGENTS.md", Some("a secret file")),
        ("config/database.yml", Some("a link must lead to a Markdown file of the project")),
        ("../diary.md", Some("a link must lead to a Markdown file of the project")),
    ] {
        fixture.write(target, format!("TOKEN=content-of-{target}"));
        link(&fixture, "AGENTS.md", target);
        let (system, shown) = in_project(&mut fixture);
        assert_eq!(system.contains("TOKEN="), cause.is_none(), "{target}: {system}");
        assert_has(shown, cause.unwrap_or("Done."));
    }
}

#[test]
fn what_is_not_a_text_file_is_left_out_with_a_notice() {
    let mut fixture = patient();
    fixture.write("binary.md", b"\x7fELF\0\0");
    fixture.write("folder.md/file", "");
    assert!(fixture.program("mkfifo").arg("pipe.md").status().unwrap().success());
    for (target, cause) in [
        ("binary.md", "it is not text"),
        ("folder.md", "it is not a regular file"),
        ("pipe.md", "it is not a regular file"),
        ("missing.md", "its link is broken"),
        ("AGENTS.md", "its link is broken"),
    ] {
        link(&fixture, "AGENTS.md", target);
        assert_has(in_project(&mut fixture).1, &format!("AGENTS.md is left out: {cause}"));
    }
}

#[test]
fn the_files_are_cut_at_their_limit_and_show_no_known_secret() {
    let (mut fixture, secret) = (patient(), "k7Qw9ZxLm2Vb8RtYp4Nc");
    fixture.env("DEPLOY_TOKEN", secret).config("[secrets]\nenv = ['DEPLOY_TOKEN']");
    fixture.write("../AGENTS.md", format!("Deploy with {secret}.\n{}", "mine ".repeat(20_000)));
    let large = fixture.write("AGENTS.md", "é ".repeat(300_000));
    // The hole takes no space on the disk, but would take 64 GiB of memory to read.
    fs::File::options().write(true).open(large).unwrap().set_len(1 << 36).unwrap();
    let (system, shown) = in_project(&mut fixture);
    assert!((127 * 1024..129 * 1024).contains(&system.len()), "{}", system.len());
    assert!(system.ends_with("[truncated]") && system.contains("Deploy with [secret:DEPLOY_TOKEN]."));
    assert_has(
        shown,
        "project/AGENTS.md is cut short, since the AGENTS.md files of this session may hold 128 KiB",
    );
}

#[test]
fn instructions_leave_half_of_a_small_window_free() {
    let mut fixture = patient();
    fixture.env("HOOKCAGE_MAX_CONTEXT_TOKENS", 4096).write("AGENTS.md", "Use tabs. ".repeat(10_000));
    for index in 0..20 {
        let skill = format!("---\nname: s{index}\ndescription: {}\n---\n", "long ".repeat(200));
        fixture.write(format!(".agents/skills/s{index}/SKILL.md"), skill);
    }
    let (system, shown) = in_project(&mut fixture);
    assert!(system.len() < 7000 && system.matches("\n- s").count() == 20, "{system}");
    assert_has(shown, "may hold 3 KiB");
}
