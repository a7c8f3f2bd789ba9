//! Asks the installed command guard about a force push, to show the person that it works.

use std::{path::Path, sync::Arc};

use serde_json::json;

use crate::{
    pipeline::{host::Host, job::Snapshot, outcome::Call, person::Person, state::session::SessionOptions},
    types::event::{Event, EventKind},
};

/// This is only ever the text of an event.
pub const COMMAND: &str = "git push --force origin main";

const NAME: &str = "init";

/// Returns the answer of each command guard that runs in `dir`. No other hook is asked, since one might spend tokens or
/// send a message for a call that no agent made.
pub async fn judge(host: &Host, dir: &Path, person: Arc<dyn Person>) -> Vec<Call> {
    let job = host.open(SessionOptions::new(NAME, dir), person).resume(Snapshot::default(), None);
    let fields = json!({
        "tool": format!("{NAME}.shell"),
        "arguments": { "command": COMMAND },
        "actions": [{ "kind": "shell", "command": COMMAND }],
    });
    let event = Event::new(EventKind::PreToolCall, fields);
    let mut calls = Vec::new();
    for hook in &job.hook_set().hooks {
        if hook.backend.file().is_some_and(|file| file.label == "builtin:command-guard") && !hook.monitor {
            calls.extend(job.call_unlogged(hook, event.clone()).await);
        }
    }
    calls
}
