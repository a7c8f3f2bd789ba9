//! What `list` and `doctor` say about the managed config.

use sha2::{Digest, Sha256};

use super::*;

fn report(fixture: &Fixture, agent: &str, status: i32) -> Value {
    let report = fixture.run(&["doctor", agent, "--managed", "--json"]).expect(status).json();
    assert_eq!([&report["ok"], &report["managed"]["compliant"]], [status == 0; 2], "{report}");
    report
}

#[test]
#[ignore = "needs bubblewrap"]
fn the_report_of_a_compliant_machine_has_the_documented_fields() {
    let config =
        format!("tools.deny = ['a.*']\npolicy = {{ allow_unjailed = false, sources = ['run'] }}\n{GUARD}");
    let fixture = machine(&config);
    fixture.run(&["setup", "claude", "--managed"]).expect(0);
    let report = report(&fixture, "claude", 0);
    let expected = json!({
        "compliant": true,
        "present": true,
        "config": CONFIG,
        "digest": format!("sha256:{}", hex::encode(Sha256::digest(&config))),
        "error": null,
        "policy": { "allow_unjailed": false, "sources": ["run"], "keys": null },
        "denied_tools": ["a.*"],
        "hooks": [{ "name": "guard", "digest": null, "mode": "enforce", "error": null, "precompiled": null }],
        "agents": [{ "name": "claude", "settings": "/etc/claude-code/managed-settings.json", "required": true, "problems": [] }],
    });
    assert_eq!((&report["version"], &report["managed"]), (&json!(1), &expected));
    assert_eq!(fixture.run(&["doctor", "claude", "--json"]).expect(0).json()["managed"], expected);
    assert_has(
        fixture.run(&["doctor", "claude"]).stdout,
        &format!("{CONFIG} requires guard; nothing runs without a jail"),
    );
    let listed = fixture.run(&["list"]).stdout;
    assert_has(&listed, "managed  only an administrator");
    assert_has(&listed, "hooks come only from builtin:*, run");
}

#[test]
#[ignore = "needs bubblewrap"]
fn each_way_in_which_a_machine_falls_short_is_reported() {
    let mut fixture = Fixture::new();
    assert_eq!(report(fixture.own_etc(), "claude", 1)["managed"]["present"], false);
    let mut fixture = machine(GUARD);
    let problems =
        |fixture: &Fixture, agent| report(fixture, agent, 1)["managed"]["agents"][0]["problems"].clone();
    fixture.run(&["setup", "claude"]).expect(0);
    assert_has(problems(&fixture, "claude"), "has no entry for hookcage");
    for agent in ["claude", "codex", "gemini"] {
        fixture.run(&["setup", agent, "--managed"]).expect(0);
        report(&fixture, agent, 0);
    }
    fixture.write(fixture.root.join(".claude/settings.json"), r#"{"disableAllHooks": true}"#);
    report(&fixture, "claude", 0);
    let drop_in =
        fixture.write_etc("claude-code/managed-settings.d/off.json", r#"{"disableAllHooks": true}"#);
    assert_has(problems(&fixture, "claude"), "off.json turns hooks off");
    fs::remove_file(drop_in).unwrap();
    chmod(&fixture.etc("opt"), 0o700);
    assert_has(problems(&fixture, "claude"), "Not every user can run");
    chmod(&fixture.etc("opt"), 0o755);
    fixture.write_etc("codex/requirements.toml", "");
    assert_has(problems(&fixture, "codex"), "does not set `features.hooks`");
    fixture.env("GEMINI_CLI_SYSTEM_SETTINGS_PATH", "/dev/null");
    assert_has(problems(&fixture, "gemini"), "GEMINI_CLI_SYSTEM_SETTINGS_PATH is set");
    fs::remove_file(fixture.etc("hookcage/guard.sh")).unwrap();
    assert_has(&report(&fixture, "claude", 1)["managed"]["hooks"][0]["error"], "guard.sh");
    fixture.managed("[[hook");
    assert_has(&report(&fixture, "claude", 1)["managed"]["error"], CONFIG);
}
