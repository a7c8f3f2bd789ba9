//! The real clients run the managed entries, whatever the user's settings say.

use super::*;

fn play(fixture: &Fixture, client: &str, flags: &[&str]) {
    let steps = json!([{ "shell": "touch denied" }, { "shell": "touch allowed" }]);
    let played = fixture.drive(client, &fixture.project, steps, flags);
    let ran = ["denied", "allowed"].map(|name| fixture.project.join(name).exists());
    assert_eq!(ran, [false, true], "{client}: {}", played.output);
    assert_has(&played.requests[1], REASON);
}

#[test]
#[ignore = "needs the clients"]
fn managed_entries_guard_although_the_user_has_turned_hooks_off_and_trusted_none() {
    let off = r#"{"disableAllHooks": true}"#;
    for (client, file, settings, flags) in [
        ("claude", ".claude/settings.json", off, &["--arg=--bare", "--env=CLAUDE_CODE_SAFE_MODE=1"][..]),
        ("codex", ".codex/config.toml", "[features]\nhooks = false\n", &["--no-trust"]),
        ("gemini", ".gemini/settings.json", r#"{"hooksConfig": {"enabled": false}}"#, &[]),
        ("copilot", ".copilot/settings.json", off, &["--no-trust"]),
    ] {
        let fixture = machine(GUARD);
        fixture.run(&["setup", client, "--managed"]).expect(0);
        fixture.write(fixture.root.join(file), settings);
        play(&fixture, client, flags);
    }
}

#[test]
#[ignore = "needs the clients"]
fn a_hook_runs_once_for_a_call_that_arrives_through_the_managed_settings_and_the_user_s() {
    let fixture = machine(GUARD);
    fixture.run(&["setup", "claude", "--managed"]).expect(0);
    fixture.run(&["setup", "claude"]).expect(0);
    play(&fixture, "claude", &[]);
    assert_eq!(column(&fixture.audit(), "answer"), json!(["deny", "allow"]));
}
