//! Each grant at work, and a guest that tries to get past it.

mod commands;
mod consent;
mod http;
mod limits;
mod model;
mod preview;
mod read;
mod secret_files;
mod secrets;
mod state;
mod status;

use serde_json::{Value, json};

use crate::{decisions::hooks::*, support::*};

/// A probe for `job_start` that takes these steps. `grant` is the inside of its table.
fn entry(grant: &str, steps: &Value) -> String {
    let hook = Kind::Wasm.hook("h", "job_start", &format!("steps = {steps}"));
    hook.replace("grant.modify = true", &format!("grant = {{ {grant} }}"))
}

/// The replies of the last hook that was called.
#[track_caller]
fn replies(outcome: &Value) -> Value {
    let text = outcome["calls"].as_array().unwrap().last().unwrap()["reason"].as_str().unwrap();
    serde_json::from_str(text).unwrap_or_else(|_| panic!("{outcome}"))
}

/// Each of the probe's replies, as its value or as the kind of its error.
#[track_caller]
fn results(outcome: &Value) -> Value {
    let result = |reply: &Value| reply.get("error").unwrap_or(&reply["ok"]).clone();
    replies(outcome).as_array().unwrap().iter().map(result).collect()
}

#[track_caller]
pub fn attempt(fixture: &Fixture, grant: &str, steps: Value) -> Value {
    fixture.config(entry(grant, &steps));
    results(&fixture.call("job_start", json!({})))
}

const REFUSED: &str = "NotGranted";
