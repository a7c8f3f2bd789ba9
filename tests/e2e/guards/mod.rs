//! The bundled guards, `command-guard` and `protect-paths`.
//!
//! Only `agent` runs commands, and those would be harmless if a guard let them through. Everywhere
//! else a command is text that a hook reads.

mod agent;
mod large;
mod limits;
mod links;
mod lost_work;

use std::{fmt::Write, fs};

use serde_json::Value;

use crate::support::*;

const GUARDS: [&str; 2] = ["command-guard", "protect-paths"];

fn source(path: &str) -> String {
    format!("{}/guest-examples/{path}", env!("CARGO_MANIFEST_DIR"))
}

#[test]
fn the_built_command_guard_judges_every_row_right() {
    let fixture = Fixture::new();
    for (set, least_rows) in [("given", 60), ("own", 362), ("kinds", 30), ("variants", 381)] {
        let mut steps = String::new();
        for line in fs::read_to_string(source(&format!("command-guard/data/{set}.jsonl"))).unwrap().lines() {
            let row: Value = serde_json::from_str(line).unwrap();
            if row["hook"] == "protect-paths" {
                continue;
            }
            let expect = if row["expect"] == "stop" { "escalate" } else { "allow" };
            writeln!(
                steps,
                "[[step]]\nevent = 'pre_tool_call'\nshell = {}\nexpect = '{expect}'",
                row["command"]
            )
            .unwrap();
        }
        assert!(steps.matches("[[step]]").count() >= least_rows, "{set}.jsonl has lost rows");
        fixture.write(format!("cases/{set}.toml"), steps);
    }
    assert_has(fixture.run(&["test", "--hook", "builtin:command-guard"]).expect(0).stdout, "4 passed");
}
