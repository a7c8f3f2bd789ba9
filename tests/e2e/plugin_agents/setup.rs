//! `setup`, `init`, `uninstall` and `doctor` on the plugins.

use std::fs;

use serde_json::json;

use super::*;

const PLACES: [(&str, &str, &str); 4] = [
    ("opencode", "--user", ".config/opencode/plugins/hookcage.js"),
    ("opencode", "--project", "project/.opencode/plugins/hookcage.js"),
    ("pi", "--user", ".pi/agent/extensions/hookcage.js"),
    ("pi", "--project", "project/.pi/extensions/hookcage.js"),
];

fn guarded() -> Fixture {
    machine(&probe("guard", "pre_tool_call", "answer = 'allow'"))
}

#[track_caller]
fn doctor(fixture: &Fixture, agent: &str, status: i32) -> String {
    fixture.run(&["doctor", agent, "--verbose"]).expect(status).stdout
}

#[test]
fn setup_writes_one_file_that_imports_only_node_s_own_modules_and_undo_takes_it_away() {
    for (agent, scope, place) in PLACES {
        let fixture = guarded();
        let path = wire(&fixture, agent, scope);
        assert_eq!(path, fixture.root.join(place));
        let text = fixture.read(&path);
        let mut imports = text.lines().filter(|line| line.starts_with("import "));
        assert!(imports.all(|line| line.contains(" from \"node:")), "{text}");
        assert_eq!(text.contains(fixture.root.to_str().unwrap()), scope == "--user");
        assert_has(fixture.run(&["setup", agent, scope]).expect(0).stdout, "is up to date");
        doctor(&fixture, agent, 0);
        fixture.run(&["setup", agent, scope, "--undo"]).expect(0);
        assert!(!path.parent().unwrap().parent().unwrap().exists(), "{place}");
    }
}

#[test]
fn the_agent_s_own_variable_moves_the_plugin() {
    for (agent, variable, below) in
        [("opencode", "XDG_CONFIG_HOME", "opencode/plugins"), ("pi", "PI_CODING_AGENT_DIR", "extensions")]
    {
        let mut fixture = guarded();
        wire(&fixture, agent, "--user");
        let moved = fixture.root.join("moved");
        fixture.env(variable, moved.display());
        assert_has(doctor(&fixture, agent, 1), &format!("{variable} is set"));
        assert_eq!(wire(&fixture, agent, "--user"), moved.join(below).join("hookcage.js"));
        doctor(&fixture, agent, 0);
    }
}

#[test]
fn a_file_that_is_not_ours_is_never_changed() {
    for (agent, scope, place) in PLACES {
        let (fixture, own) = (guarded(), "export default () => ({});\n");
        let path = fixture.write(fixture.root.join(place), own);
        let error = fixture.run(&["setup", agent, scope]).expect(2).stderr;
        assert_has(error, &format!("{} is not hookcage's plugin", path.display()));
        assert_has(fixture.run(&["setup", agent, scope, "--undo"]).expect(0).stdout, "hookcage is not in");
        fixture.run(&["uninstall", "--yes"]).expect(0);
        assert_eq!(fixture.read(path), own);
    }
}

#[test]
fn init_wires_the_agents_that_a_project_shows_and_uninstall_needs_no_record() {
    let fixture = guarded();
    fixture.write("opencode.json", "{}");
    fixture.write(".pi/settings.json", "{}");
    let output = fixture.run(&["init", "--yes"]).expect(0).stdout;
    let plugins = [".opencode/plugins/hookcage.js", ".pi/extensions/hookcage.js"];
    for plugin in plugins {
        assert_has(&output, plugin);
        assert_has(fixture.read(plugin), "--scope project");
    }
    fs::remove_dir_all(fixture.home.join("setup")).unwrap();
    fixture.run(&["uninstall", "--yes"]).expect(0);
    assert!(plugins.iter().all(|plugin| !fixture.project.join(plugin).exists()));
    assert_eq!(fixture.read(".pi/settings.json"), "{}");
}

#[test]
fn doctor_fails_on_an_edited_plugin_and_setup_mends_it() {
    for agent in AGENTS {
        let fixture = guarded();
        let path = wire(&fixture, agent, "--user");
        let text = fixture.read(&path);
        for (edited, cause) in [
            (text.replace("resolve(output)", "resolve('{}')"), "has been changed"),
            (text.replace("\"timeout\": 70", "\"timeout\": 5"), "too short"),
            (text[..text.len() / 8].to_owned(), "hookcage setup"),
        ] {
            fixture.write(&path, edited);
            assert_has(doctor(&fixture, agent, 1), cause);
            wire(&fixture, agent, "--user");
            assert_eq!(fixture.read(&path), text);
        }
    }
}

#[test]
fn a_plugin_with_windows_line_ends_or_from_a_later_release_is_left_as_it_is() {
    let fixture = guarded();
    let path = wire(&fixture, "opencode", "--project");
    let text = fixture.read(&path);
    for other in
        [format!("\u{feff}{}", text.replace('\n', "\r\n")), text.replacen("version ", "version 9", 1)]
    {
        fixture.write(&path, &other);
        doctor(&fixture, "opencode", 0);
        wire(&fixture, "opencode", "--project");
        assert_eq!(fixture.read(&path), other);
    }
    assert_has(doctor(&fixture, "opencode", 0), "Another release wrote");
}

/// This fails if the code in `assets/plugins` changes and its version does not.
#[test]
fn the_plugins_of_the_first_version_stay_healthy_and_can_be_undone() {
    for (agent, scope, place) in PLACES.into_iter().filter(|(_, scope, _)| *scope == "--project") {
        let sample = format!("{}/tests/formats/v1-agent-plugins/{agent}.js.txt", env!("CARGO_MANIFEST_DIR"));
        let fixture = guarded();
        let path = fixture.write(fixture.root.join(place), fs::read(sample).unwrap());
        doctor(&fixture, agent, 0);
        fixture.run(&["setup", agent, scope, "--undo"]).expect(0);
        assert!(!path.exists());
    }
}

#[test]
fn doctor_names_the_variable_that_keeps_opencode_from_loading_the_plugin() {
    for (scope, variable, status) in [
        ("--user", "OPENCODE_PURE", 1),
        ("--project", "OPENCODE_DISABLE_PROJECT_CONFIG", 1),
        ("--user", "OPENCODE_DISABLE_PROJECT_CONFIG", 0),
    ] {
        let mut fixture = guarded();
        wire(&fixture, "opencode", scope);
        fixture.env(variable, "true");
        assert_eq!(doctor(&fixture, "opencode", status).contains(variable), status == 1);
    }
}

/// The files in Pi's user folder that decide whether it loads the plugin, and whether it then does.
pub const PI_SWITCHES: [(&str, &str, bool); 6] = [
    ("settings.json", r#"{"extensions":["-extensions/hookcage.js"]}"#, false),
    ("settings.json", r#"{"extensions":["!*.js"]}"#, false),
    ("settings.json", r#"{"extensions":["!*.js","+extensions/hookcage.js"]}"#, true),
    ("extensions/index.js", "export default () => {};", false),
    ("extensions/.gitignore", "*.js\n", false),
    ("extensions/.gitignore", "*.js\n!hookcage.js\n", true),
];

#[test]
fn doctor_names_the_file_that_keeps_pi_from_loading_the_plugin() {
    for (name, text, is_loaded) in PI_SWITCHES {
        let fixture = guarded();
        wire(&fixture, "pi", "--user");
        fixture.write(fixture.root.join(".pi/agent").join(name), text);
        assert_eq!(doctor(&fixture, "pi", (!is_loaded).into()).contains(name), !is_loaded, "{text}");
    }
}

#[test]
fn pi_s_nearest_decision_on_trust_counts_for_a_project_s_plugin() {
    let fixture = guarded();
    wire(&fixture, "pi", "--project");
    let (above, project) = (fixture.root.to_str().unwrap(), fixture.project.to_str().unwrap());
    let trust = fixture.root.join(".pi/agent/trust.json");
    fixture.write(&trust, json!({ above: true, project: false }).to_string());
    assert_has(doctor(&fixture, "pi", 1), "/trust");
    fixture.write(&trust, json!({ above: true }).to_string());
    assert_lacks(doctor(&fixture, "pi", 0), "/trust");
}
