//! `add`, `update`, `remove`, and what `trust` gets for a teammate.

mod add;
mod crashes;
mod downloads;
mod indexes;
mod judging;
mod links;
mod rate_limits;
mod registry;
mod requirements;
pub mod scripted_registry;
mod settings;
mod state;
mod update;
mod weakening;

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use wasm_encoder::{ComponentSection, CustomSection};

use crate::{decisions::hooks::at_terminal, sandbox::guest::Guest, support::*};

/// The stop hook `my-hook`, which says its own version. `more` goes into its manifest.
fn release(version: &str, more: Value) -> Vec<u8> {
    let mut manifest = json!({ "format": 1, "name": "my-hook", "version": version, "description": "Objects.", "events": ["stop"] });
    manifest.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    let (mut bytes, data) = (Guest::saying(version).bytes(), manifest.to_string().into_bytes().into());
    CustomSection { name: "hookcage:manifest".into(), data }.append_to_component(&mut bytes);
    bytes
}

pub fn plain(version: &str) -> Vec<u8> {
    release(version, json!({}))
}

/// The probe as a guard of two events. `more` goes into its manifest, or is null for no manifest.
fn guard(version: &str, more: Value) -> Vec<u8> {
    let mut bytes = include_bytes!("../../guests/probe.wasm").to_vec();
    let section = bytes.windows(17).rposition(|window| window == b"hookcage:manifest").unwrap();
    bytes.truncate(section - 4);
    if let Value::Object(more) = more {
        let mut manifest =
            json!({ "name": "guard", "version": version, "events": ["pre_tool_call", "stop"] });
        manifest.as_object_mut().unwrap().extend(more);
        let data = manifest.to_string().into_bytes().into();
        CustomSection { name: "hookcage:manifest".into(), data }.append_to_component(&mut bytes);
    }
    bytes
}

fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// The versions that answer a stop.
#[track_caller]
pub fn running(fixture: &Fixture) -> Value {
    column(fixture.call("stop", json!({}))["calls"].as_array().unwrap(), "reason")
}

/// Runs a command that must fail with these words, and change nothing.
#[track_caller]
fn assert_refused(fixture: &Fixture, args: &[&str], words: &str) {
    let before = fixture.files();
    assert_has(fixture.run(args).expect(2).stderr, words);
    assert!(fixture.files() == before, "{args:?} changed a file");
}

/// Someone else, with a clone of the project.
fn teammate(of: &Fixture) -> Fixture {
    let fixture = Fixture::new();
    ["hookcage.toml", "hookcage.lock"].iter().for_each(|name| drop(fixture.write(name, of.read(name))));
    fixture
}

/// A publisher's web server.
struct Site {
    web: Web,
    url: String,
    file: Arc<Mutex<Vec<u8>>>,
}

impl Site {
    fn with(bytes: Vec<u8>) -> Self {
        let file = Arc::new(Mutex::new(bytes));
        let served = file.clone();
        let web = Web::start(move |request| match &*request.path {
            "/my-hook.wasm" => Response::new(200, served.lock().unwrap().clone()),
            _ => Response::new(404, ""),
        });
        Self { url: format!("{}/my-hook.wasm", web.url), web, file }
    }

    fn publish(&self, bytes: Vec<u8>) {
        *self.file.lock().unwrap() = bytes;
    }
}
