//! The user's config and the project's, and the commands that read them.

mod errors;
mod layers;
mod reports;
mod trust;
mod vanishing;

use serde_json::{Value, json};

use crate::{decisions::hooks::*, support::*};

const PRE: &str = "pre_tool_call";

/// A Wasm hook that denies every tool call.
fn guard(name: &str) -> String {
    Kind::Wasm.hook(name, PRE, "answer = 'deny'")
}

/// Writes a project's config into a folder of the project, with the probe beside it.
fn in_project(fixture: &Fixture, dir: &str, text: &str) {
    fixture.write(format!("./{dir}/probe.wasm"), std::fs::read(fixture.probe()).unwrap());
    fixture.write(format!("./{dir}/hookcage.toml"), text);
}

fn trust(fixture: &Fixture) -> String {
    fixture.run(&["trust", "--yes"]).expect(0).stdout
}

fn try_call(fixture: &Fixture) -> Run {
    fixture.run(&["call", PRE, "--shell", "ls", "--json"])
}

fn hooks_called(run: &Run) -> Value {
    each(&run.json(), "hook")
}
