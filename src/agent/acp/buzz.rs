//! Translates the dialect of Buzz's client, `buzz-acp`, into ACP version 1.
//!
//! Buzz calls its dialect version 2, but it is version 1 with a string for `systemPrompt`. It sends that field
//! only to an agent that answers with version 2.

use serde_json::{Value, json};

use crate::types::json;

/// Checks for Buzz's client, under its present and its former name. It answers every permission request with yes.
pub fn is_client(name: &str) -> bool {
    ["buzz-acp", "sprout-acp"].contains(&name)
}

/// Checks whether a message is Buzz's `initialize`, whose response needs [`confirm_dialect`].
pub fn asks_for_dialect(message: &Value) -> bool {
    let params = &message["params"];
    message["method"] == "initialize"
        && params["protocolVersion"] == 2
        && is_client(json::text(&params["clientInfo"]["name"]))
}

pub fn confirm_dialect(response: &mut Value) {
    if let Some(version) = response.pointer_mut("/result/protocolVersion") {
        *version = 2.into();
    }
}

/// Rewrites a message as version 1 has it. Any client may use these forms, as it may with `buzz-agent`.
pub fn translate(message: &mut Value) {
    let method = json::text(&message["method"]).to_owned();
    let Some(Value::Object(params)) = message.get_mut("params") else { return };
    let is_later = params.get("protocolVersion").and_then(Value::as_u64) > Some(1);
    match method.as_str() {
        // The ACP crate drops `clientInfo` from a request for a later version. Without the name, a client that
        // approves everything would be asked about hooks' escalations.
        "initialize" if is_later && params.contains_key("clientInfo") => params["protocolVersion"] = 1.into(),
        "session/new" => {
            params.entry("mcpServers").or_insert_with(|| json!([]));
            if let Some(prompt) = params.get_mut("systemPrompt").filter(|prompt| prompt.is_string()) {
                *prompt =
                    json!({ "mode": "override", "content": [{ "type": "text", "text": prompt.take() }] });
            }
        }
        _ => {}
    }
}
