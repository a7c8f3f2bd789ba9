//! `doctor` fails whenever the agent would not call hookcage, and names the cause.

use std::{fs, path::Path};

use serde_json::{Value, json};

use super::{SETTINGS, guarded};
use crate::support::*;

/// A fixture with the binary on `PATH`, in which `doctor` is content with the agent.
fn wired(agent: &str, scope: &str) -> Fixture {
    let mut fixture = guarded();
    fixture.env("PATH", format!("{}:{}", Path::new(binary()).parent().unwrap().display(), search_path()));
    git(&fixture, "init");
    fixture.run(&["setup", agent, scope]).expect(0);
    fixture.run(&["doctor", agent]).expect(0);
    fixture
}

fn git(fixture: &Fixture, line: &str) {
    let mut git = fixture.program("git");
    Run::of(git.args(["-c", "user.name=a", "-c", "user.email=a@b.c"]).args(line.split(' ')), "").expect(0);
}

/// The text of every finding of this level.
fn findings(fixture: &Fixture, agent: &str, level: &str) -> String {
    let all = fixture.run(&["doctor", agent, "--json"]).json()["findings"].take();
    let chosen = all.as_array().unwrap().iter().filter(|finding| finding["level"] == level);
    chosen.map(|finding| format!("{}\n", finding["text"].as_str().unwrap())).collect()
}

#[test]
fn a_switch_in_any_of_the_agent_s_files_is_named() {
    let off = r#"{"disableAllHooks": true}"#;
    let gemini_off = r#"{"hooksConfig": {"enabled": false}}"#;
    for (agent, scope, path, text, cause) in [
        ("claude", "--user", ".claude/settings.local.json", off, "disableAllHooks"),
        (
            "claude",
            "--user",
            ".claude/settings.json",
            r#"{"env": {"CLAUDE_CODE_SIMPLE": "1"}}"#,
            "CLAUDE_CODE_SIMPLE",
        ),
        ("claude", "--project", "../.claude/settings.json", off, "disableAllHooks"),
        (
            "claude",
            "--user",
            "../.claude/remote-settings.json",
            r#"{"allowManagedHooksOnly": true}"#,
            "allowManaged",
        ),
        ("codex", "--user", "../.codex/config.toml", "[features]\nhooks = false", "features.hooks"),
        ("codex", "--user", "../.codex/config.toml", "features.codex_hooks = false", "codex_hooks"),
        ("codex", "--user", "../.codex/config.toml", "[projects.'/other']", "are not trusted"),
        (
            "codex",
            "--project",
            "../.codex/config.toml",
            "projects.'PROJECT'.trust_level = 'untrusted'",
            "is not trusted",
        ),
        (
            "codex",
            "--user",
            "../.codex/config.toml",
            "hooks.state.'ROOT/.codex/hooks.json:stop:0:0'.enabled = false",
            "disabled",
        ),
        ("gemini", "--user", ".gemini/settings.json", gemini_off, "hooksConfig.enabled"),
        (
            "gemini",
            "--user",
            "../.gemini/trustedFolders.json",
            r#"{"/": "TRUST_FOLDER", "ROOT": "DO_NOT_TRUST"}"#,
            "not trusted",
        ),
        ("copilot", "--user", ".github/copilot/settings.local.json", off, "disableAllHooks"),
        ("copilot", "--user", ".claude/settings.json", off, "disableAllHooks"),
        (
            "copilot",
            "--project",
            "../.copilot/config.json",
            "// Note.\n{\"trustedFolders\": []}",
            "trustedFolders",
        ),
    ] {
        let fixture = wired(agent, scope);
        let text = text
            .replace("PROJECT", fixture.project.to_str().unwrap())
            .replace("ROOT", fixture.root.to_str().unwrap());
        let written = fixture.write(path, text).canonicalize().unwrap();
        let problems = findings(&fixture, agent, "problem");
        assert_has(&problems, cause);
        assert_has(&problems, written.to_str().unwrap());
    }
}

#[test]
fn a_switch_that_a_later_file_overrides_is_no_problem() {
    let fixture = wired("claude", "--user");
    fixture.write(".claude/settings.json", r#"{"disableAllHooks": true}"#);
    assert_has(fixture.run(&["setup", "claude"]).expect(0).stdout, "disableAllHooks");
    fixture.write(".claude/settings.local.json", r#"{"disableAllHooks": false}"#);
    fixture.run(&["doctor", "claude"]).expect(0);
}

#[test]
fn a_variable_that_turns_hooks_off_is_named() {
    for (agent, name, value) in
        [("claude", "CLAUDE_CODE_SAFE_MODE", "1"), ("gemini", "GEMINI_CLI_TRUST_WORKSPACE", "false")]
    {
        assert_has(wired(agent, "--user").env(name, value).run(&["doctor", agent]).expect(1).stdout, name);
    }
}

#[test]
fn an_edit_of_our_entry_that_lets_calls_pass_is_named_and_setup_mends_it() {
    for (agent, entry, key, value, cause) in [
        ("claude", "/hooks/PreToolUse/0", "matcher", json!("Bash"), "matcher `Bash`"),
        ("claude", "/hooks/PreToolUse/0/hooks/0", "if", json!("Bash(git *)"), "`if`"),
        ("codex", "/hooks/PreToolUse/0/hooks/0", "async", json!(true), "`async`"),
        ("gemini", "/hooks/BeforeTool/0/hooks/0", "timeout", json!(70), "0.07 s"),
        ("copilot", "/hooks/preToolUse/0", "matcher", json!("bash"), "matcher `bash`"),
    ] {
        let (fixture, (_, path)) =
            (wired(agent, "--project"), SETTINGS.iter().find(|(name, _)| *name == agent).unwrap());
        let mut settings: Value = fixture.read(path).parse().unwrap();
        settings.pointer_mut(entry).unwrap()[key] = value;
        fixture.write(path, settings.to_string());
        assert_has(findings(&fixture, agent, "problem"), cause);
        fixture.run(&["setup", agent, "--project"]).expect(0);
        fixture.run(&["doctor", agent]).expect(0);
    }
}

#[test]
fn an_entry_on_gemini_s_disabled_list_is_named() {
    let fixture = wired("gemini", "--user");
    let settings: Value = fixture.read("../.gemini/settings.json").parse().unwrap();
    let disable = |name: &Value| {
        fixture.write(".gemini/settings.json", json!({ "hooksConfig": { "disabled": [name] } }).to_string())
    };
    disable(&json!("another"));
    fixture.run(&["doctor", "gemini"]).expect(0);
    disable(&settings["hooks"]["BeforeTool"][0]["hooks"][0]["command"]);
    assert_has(findings(&fixture, "gemini", "problem"), "hooksConfig.disabled");
}

#[test]
fn a_file_that_the_agent_s_own_parser_refuses_is_named() {
    for (agent, path) in &SETTINGS[..4] {
        let fixture = wired(agent, "--project");
        let text = fixture.read(path);
        fixture.write(path, format!("{},}}", text.trim().strip_suffix('}').unwrap()));
        assert_has(findings(&fixture, agent, "problem"), "cannot read");
        fixture.write(path, text.replacen('{', "{\"hooks\": {},", 1));
        assert_eq!(findings(&fixture, agent, "problem").contains("duplicate field"), *agent == "codex");
    }
}

#[test]
fn a_binary_that_is_missing_or_not_executable_is_named() {
    let mut fixture = wired("claude", "--project");
    fixture.env("PATH", search_path());
    assert_has(findings(&fixture, "claude", "problem"), "hookcage, which is not on PATH");
    fixture.run(&["setup", "gemini"]).expect(0);
    let (plain, path) = (fixture.write("../plain", ""), "../.gemini/settings.json");
    fixture.write(path, fixture.read(path).replace(binary(), plain.to_str().unwrap()));
    assert_has(findings(&fixture, "gemini", "problem"), "plain, which is not executable");
}

#[test]
fn a_worktree_or_a_subfolder_without_the_project_s_settings_is_named() {
    for (agent, path) in &SETTINGS[..4] {
        let mut fixture = wired(agent, "--project");
        git(&fixture, "commit --allow-empty -m first");
        git(&fixture, "worktree add ../tree");
        assert_has(findings(&fixture, agent, "note"), "git worktree");
        let settings = fixture.read(path);
        fixture.project = fixture.root.join("tree");
        assert_has(findings(&fixture, agent, "problem"), "git worktree");
        fixture.write(path, settings);
        fixture.run(&["doctor", agent]).expect(0);

        fixture.project.push("src");
        fs::create_dir(&fixture.project).unwrap();
        let is_missed = findings(&fixture, agent, "problem").contains("When it is started in");
        assert_eq!(is_missed, ["claude", "gemini"].contains(agent));
        fixture.run(&["setup", agent]).expect(0);
        fixture.run(&["doctor", agent]).expect(0);
    }
}

#[test]
fn entries_that_use_another_home_are_named() {
    let mut fixture = wired("claude", "--user");
    let other = fixture.root.join("other");
    assert_has(findings(fixture.env("HOOKCAGE_HOME", other.display()), "claude", "problem"), "`--home`");
}

#[test]
fn an_mcp_hook_that_lists_no_hook_tool_is_named() {
    let fixture = wired("claude", "--user");
    for (tool, more, is_named) in [
        ("PreToolUse", "", true),
        ("_Stop", "events = ['pre_tool_call']", true),
        ("_PreToolUse", "", false),
        ("check", "call = 'check'", false),
        ("check", "call = 'chekc'", true),
    ] {
        let argv = json!([
            "python3",
            peer("scripted.py"),
            fixture.root.join("log"),
            json!({ "tools": { tool: [""] } }).to_string()
        ]);
        fixture.config(format!("[[hook]]\nname = 'policy'\nmcp = {argv}\n{more}"));
        let shown = fixture.run(&["doctor", "claude"]).expect(is_named.into()).stdout;
        assert_eq!(shown.contains("lists no hook tool"), is_named, "{shown}");
    }
}

#[test]
fn a_guard_of_an_untrusted_config_is_not_called_trusted() {
    let fixture = wired("claude", "--user");
    fixture.write("hookcage.toml", "[[hook]]\nuse = 'builtin:command-guard'");
    let shown = fixture.run(&["doctor", "claude"]).expect(1).stdout;
    assert_has(&shown, "command-guard can only ask");
    assert_has(&shown, "fix: hookcage trust");
    assert_lacks(shown, "command-guard loads, and is trusted");
}

#[test]
fn what_an_agent_cannot_honour_and_its_unknown_tools_are_noted() {
    for (agent, limit) in [
        ("claude", "a failed call"),
        ("copilot", "a failed call"),
        ("codex", "still running"),
        ("codex", "types into"),
    ] {
        let fixture = wired(agent, "--user");
        fixture.config(super::GUARD.replace("'pre_tool_call'", "'pre_tool_call', 'post_tool_call'"));
        assert_has(findings(&fixture, agent, "note"), limit);
    }
    let fixture = wired("claude", "--user");
    let today = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs() / 86_400;
    let seen = json!({ "version": 1, "tools": { "claude.Novel": today } });
    fixture.write(fixture.home.join("unknown-tools/claude.json"), seen.to_string());
    assert_has(findings(&fixture, "claude", "note"), "claude.Novel");
}
