//! What every agent honours: a denial, an objection, and its own permission rules.

use serde_json::json;

use crate::support::*;

/// The broken hook makes a notice travel beside the denial, which some clients are strict about.
const CONFIG: &str = r#"
[[hook]]
name = "broken"
use = "probe.wasm"
events = ["pre_tool_call"]
on_timeout = "allow"
config = { answer = "panic", when = "denied.txt" }

[[hook]]
name = "guard"
use = "probe.wasm"
events = ["pre_tool_call"]
timeout = "30s"
config = { answer = "deny", when = "denied.txt", text = "that file is off limits" }

[[hook]]
name = "objector"
use = "probe.wasm"
events = ["stop"]
timeout = "30s"
config = { text = "Keep working." }

[[hook]]
use = "builtin:runaway"
timeout = "30s"
"#;

fn wired(client: &str) -> Fixture {
    let fixture = Fixture::new();
    fixture.probe();
    fixture.config(CONFIG);
    fixture.run(&["setup", client]).expect(0);
    fixture
}

#[test]
#[ignore = "needs the clients"]
fn a_denial_and_three_objections_are_obeyed_and_a_runaway_hook_hangs_no_client() {
    for client in CLIENTS {
        let fixture = wired(client);
        let steps =
            json!([{ "shell": "touch denied.txt" }, { "say": "Done." }, { "shell": "touch allowed.txt" }]);
        let played = fixture.drive(client, &fixture.project, steps, &[]);
        assert_eq!(played.requests.len(), 6, "{client}: {}", played.output);
        assert!(!fixture.project.join("denied.txt").exists(), "{client}");
        assert!(fixture.project.join("allowed.txt").exists(), "{client}");
        assert_has(&played.requests[1], "that file is off limits");
        assert_has(&played.requests[2], "Keep working.");
        let runaways = fixture.audit().into_iter().filter(|call| call["failure"] == "out_of_fuel");
        assert_eq!(runaways.count(), 4, "{client}");
    }
}

#[test]
#[ignore = "needs the clients"]
fn a_call_that_no_hook_stops_still_meets_the_client_s_own_rule() {
    for client in CLIENTS {
        let fixture = wired(client);
        let played = fixture.drive(
            client,
            &fixture.project,
            json!([{ "shell": "touch allowed.txt" }]),
            &["--no-approve"],
        );
        assert!(played.requests.len() > 1 && !fixture.project.join("allowed.txt").exists(), "{client}");
    }
}
