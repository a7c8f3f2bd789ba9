//! `[[rule]]`. The commands in these tests are only judged. Nothing runs them.

mod bad_input;
mod commands;
mod files;
mod recipes;
mod trust;

use serde_json::{Value, json};

use crate::{
    projects::{Claude, cloned, decision, trusted},
    support::*,
};

const NO_PIP: &str = "[[rule]]\nname = 'no-pip'\ncommand = 'pip install'\ndeny = 'Use uv.'\n";

/// A repository with no config of its own, under these rules of the user's.
fn own(rules: &str) -> Fixture {
    let fixture = Fixture::new();
    fixture.config(rules);
    crate::projects::git(&fixture, &fixture.project, &["init", "--quiet"]);
    fixture
}

fn call_shell(fixture: &Fixture, command: &str) -> Value {
    fixture.run(&["call", "pre_tool_call", "--json", "--shell", command]).json()
}
