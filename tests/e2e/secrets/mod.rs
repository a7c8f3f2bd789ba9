//! Secrets stay in the host: out of the model, the stores, and the hooks that could send them on.

mod masking;
mod planted;
mod results;

use serde_json::{Value, json};

use crate::{decisions::hooks::*, support::*};

const TOKEN: &str = "Zq81mXv0KaT5rWb2Yc7LpN3dH6sJ9fG4eU0oI2xA";

const REDACTOR: &str =
    "\n[[hook]]\nuse = 'builtin:redact-secrets'\ngrant = { secrets = true, modify = true }\n";

/// Returns a machine with these hooks, whose project has a `.env` that `[secrets]` lists.
fn knowing(hooks: &str) -> Fixture {
    let fixture = machine();
    let lines = format!(
        "DB_HOST=localhost\nDB_USER=postgres\nDB_PASSWORD=hunter2\nSMTP_PASS=swordfish\nTOKEN={TOKEN}\n"
    );
    configure(&fixture, &fixture.write(".env", lines), hooks);
    fixture
}

fn configure(fixture: &Fixture, secrets: &std::path::Path, hooks: &str) {
    fixture.config(format!("[secrets]\nfiles = [{secrets:?}]\n{hooks}"));
}

/// Fails if a text holds eight consecutive characters of a secret.
#[track_caller]
fn assert_no_part(place: &str, text: &str, secret: &str) {
    for start in 0..=secret.len() - 8 {
        assert!(!text.contains(&secret[start..start + 8]), "{place} holds a part of {secret}:\n{text:.3000}");
    }
}
