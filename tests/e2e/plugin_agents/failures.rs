//! What the plugins do under the real clients when the binary fails or is not there.

use serde_json::json;

use super::*;

/// Stands in for a broken binary. The payload says how it fails.
const BROKEN: &str = r#"#!/bin/sh
payload=$(cat)
case $payload in
*tool_response*) exit 1 ;;
*'touch crashed'*) kill -KILL $$ ;;
*'touch garbled'*) echo 'Segmentation fault' ;;
*'touch silent'*) ;;
*'touch foreign'*) echo '{"decision":"block"}' ;;
*'touch stuck'*) exec sleep 600 ;;
*) echo '{}' ;;
esac
"#;

#[test]
#[ignore = "needs the clients"]
fn a_crash_a_timeout_or_garbage_holds_the_call_and_withholds_the_result() {
    for agent in AGENTS {
        let fixture = machine("");
        let plugin = wire(&fixture, agent, "--project");
        fixture.write(&plugin, fixture.read(&plugin).replace("\"timeout\": 70", "\"timeout\": 4"));
        let install = "mkdir bin && cat > bin/hookcage && chmod 755 bin/hookcage";
        Run::of(fixture.program("sh").args(["-c", install]).current_dir(&fixture.root), BROKEN).expect(0);
        let files = ["crashed", "garbled", "silent", "foreign", "stuck"];
        let mut steps = Vec::from(files.map(|file| json!({ "shell": format!("touch {file}") })));
        steps.push(json!({ "shell": "echo $((4700 + 11))-output" }));
        let path = format!("--env=PATH={}/bin:{}", fixture.root.display(), search_path());
        let played = fixture.drive(agent, &fixture.project, steps.into(), &[&path]);
        assert!(files.iter().all(|file| !fixture.project.join(file).exists()), "{agent}");
        let last = &played.requests[6];
        assert_eq!(last.matches("The call was not made, since hookcage could not check it").count(), 5);
        assert_has(last, "The result was withheld");
        assert_lacks(last, "4711-output");
        for why in ["killed by SIGKILL", "cannot be read", "did not answer within 4 s", "exited with 1"] {
            assert_has(&played.output, why);
        }
    }
}

#[test]
#[ignore = "needs the clients"]
fn without_the_binary_the_person_learns_how_to_install_it_and_the_agent_goes_on() {
    for agent in AGENTS {
        let fixture = machine("");
        wire(&fixture, agent, "--project");
        let path = format!("--env=PATH={}", search_path());
        let played = fixture.drive(agent, &fixture.project, json!([{ "shell": "touch made" }]), &[&path]);
        assert!(fixture.project.join("made").exists(), "{agent}: {}", played.output);
        assert_has(played.output, "hookcage was not found, so its hooks are off. Install it");
    }
}
