//! OpenCode and Pi, which take a plugin in place of a command hook.

mod clients;
mod failures;
mod managed;
mod payloads;
mod scan;
mod setup;

use std::path::{Path, PathBuf};

use crate::support::*;

const AGENTS: [&str; 2] = ["opencode", "pi"];

/// A fixture with this config and the probe, and with the binary on `PATH`, where a project's plugin looks for it.
fn machine(config: &str) -> Fixture {
    let mut fixture = Fixture::new();
    fixture.env("PATH", format!("{}:{}", Path::new(binary()).parent().unwrap().display(), search_path()));
    fixture.probe();
    fixture.config(config);
    fixture
}

/// Returns the entry of a probe that takes one event.
fn probe(name: &str, event: &str, config: &str) -> String {
    format!(
        "[[hook]]\nname = '{name}'\nuse = 'probe.wasm'\nevents = ['{event}']\ntimeout = '30s'\n\
         config = {{ {config} }}\ngrant.modify = true\n"
    )
}

/// Runs `setup`, and returns the plugin's path.
#[track_caller]
fn wire(fixture: &Fixture, agent: &str, scope: &str) -> PathBuf {
    fixture.run(&["setup", agent, scope, "--json"]).expect(0).json()["path"].as_str().unwrap().into()
}
