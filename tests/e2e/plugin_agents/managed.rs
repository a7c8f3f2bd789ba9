//! OpenCode's managed plugin.

use serde_json::json;

use super::*;

const CONFIG: &str = "{\n  // Ours.\n  \"share\": \"disabled\"\n}\n";

fn managed_machine() -> Fixture {
    let mut fixture = machine("version = 1");
    fixture.managed("[[rule]]\ncommand = 'touch'\ndeny = 'Company policy.'\n");
    fixture
}

#[track_caller]
fn setup(fixture: &Fixture, flags: &[&str], status: i32) -> Run {
    let mut command = fixture.program(Fixture::INSTALLED);
    Run::of(command.args(["setup", "opencode", "--managed"]).args(flags), "").expect(status)
}

#[test]
#[ignore = "needs bubblewrap"]
fn setup_lists_the_plugin_in_the_managed_config_and_undo_leaves_that_as_it_was() {
    let fixture = managed_machine();
    assert_has(setup(&fixture, &[], 0).stdout, "--pure");
    setup(&fixture, &["--undo"], 0);
    assert!(!fixture.etc("opencode").exists());

    let config = fixture.write_etc("opencode/opencode.json", CONFIG);
    setup(&fixture, &[], 0);
    assert_has(setup(&fixture, &[], 0).stdout, "is up to date");
    fixture.run(&["doctor", "opencode"]).expect(0);
    assert_has(fixture.run(&["scan"]).expect(0).stdout, "/etc/opencode/hookcage.js");
    setup(&fixture, &["--undo"], 0);
    assert_eq!(fixture.read(&config), CONFIG);

    setup(&fixture, &[], 0);
    fixture.write(&config, CONFIG);
    assert_has(
        fixture.run(&["doctor", "opencode"]).expect(1).stdout,
        "list of /etc/opencode/opencode.json lacks",
    );
    setup(&fixture, &["--undo"], 0);
    fixture.write(&config, r#"{"plugin": "one"}"#);
    assert_has(setup(&fixture, &[], 2).stderr, "make its `plugin` a list");
    assert!(!fixture.etc("opencode/hookcage.js").exists());
}

#[test]
#[ignore = "needs the clients and bubblewrap"]
fn a_user_s_empty_list_of_plugins_does_not_turn_the_managed_one_off() {
    let fixture = managed_machine();
    setup(&fixture, &[], 0);
    fixture.write("opencode.json", r#"{"plugin": []}"#);
    let played = fixture.drive("opencode", &fixture.project, json!([{ "shell": "touch made" }]), &[]);
    assert_has(&played.requests[1], "Company policy.");
    assert!(!fixture.project.join("made").exists());
}
