//! `adapt`, on payloads that were captured from the real clients.

mod dialects;
mod input;
mod prefilter;
mod sessions;

use serde_json::Value;

use crate::support::*;

const PAYLOADS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/clients/payloads");

/// A captured payload, such as `claude/Stop-first`, moved into the fixture's project.
pub fn payload(fixture: &Fixture, name: &str) -> Value {
    let text = std::fs::read_to_string(format!("{PAYLOADS}/{name}.json")).unwrap();
    serde_json::from_str(&text.replace("/home/dev/project", fixture.project.to_str().unwrap())).unwrap()
}

/// The one JSON object that `adapt` prints.
#[track_caller]
fn send(fixture: &Fixture, args: &[&str], payload: impl ToString) -> Value {
    Run::of(&mut fixture.command(&[&["adapt"], args].concat()), payload.to_string()).expect(0).json()
}

/// Sends a captured payload to its own agent's `adapt`, with the event's name as `setup` gives it.
#[track_caller]
fn fire(fixture: &Fixture, name: &str) -> Value {
    let (agent, rest) = name.split_once('/').unwrap();
    send(fixture, &[agent, rest.split('-').next().unwrap()], payload(fixture, name))
}

/// A fixture whose one hook is the probe, with these further lines in its entry.
fn probing(entry: &str) -> Fixture {
    let fixture = Fixture::new();
    fixture.probe();
    fixture.config(format!(
        "[[hook]]\nuse = 'probe.wasm'\ntimeout = '30s'\ngrant = {{ modify = true, state = true }}\n{entry}"
    ));
    fixture
}
