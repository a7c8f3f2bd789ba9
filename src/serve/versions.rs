//! Gives results the form of the client's protocol version, whichever version the upstream speaks.

use serde_json::{Value, json};

use super::exchange::{Exchange, supported_versions};
use crate::{
    mcp::{
        peer::Peer,
        wire::{self, Answer, HANDSHAKE_VERSIONS, LAST_HANDSHAKE_VERSION, TASKS_EXTENSION, code, meta},
    },
    types::json,
};

/// The methods whose stateless result says how long it may be cached.
const CACHEABLE: [&str; 6] = [
    "server/discover",
    "tools/list",
    "prompts/list",
    "resources/list",
    "resources/templates/list",
    "resources/read",
];

pub const CACHE_KEYS: [&str; 2] = ["ttlMs", "cacheScope"];

/// The error code of a missing resource before the stateless version.
const OLD_RESOURCE_NOT_FOUND: i32 = -32002;

pub fn initialize_result(peer: Option<&Peer>, params: &Value) -> Value {
    let mut result = match peer {
        Some(peer) if !peer.is_stateless => peer.greeting.clone(),
        _ => {
            let asked = HANDSHAKE_VERSIONS.into_iter().find(|known| params["protocolVersion"] == *known);
            let mut result = translated_greeting(peer);
            result["protocolVersion"] = asked.unwrap_or(LAST_HANDSHAKE_VERSION).into();
            result["serverInfo"] = server_info(peer);
            result
        }
    };
    offer_tools(&mut result);
    result
}

pub fn discover_result(peer: Option<&Peer>) -> Value {
    let mut result = match peer {
        Some(peer) if peer.is_stateless => peer.greeting.clone(),
        _ => translated_greeting(peer),
    };
    result["supportedVersions"] = supported_versions();
    offer_tools(&mut result);
    result
}

/// Returns what both kinds of greeting have. Tasks are left out, because `serve` waits for a task's result itself
/// when the two sides have different forms of them.
fn translated_greeting(peer: Option<&Peer>) -> Value {
    let Some(peer) = peer else { return json!({}) };
    let mut capabilities = peer.capabilities().clone();
    wire::take(&mut capabilities, "tasks");
    if let Some(extensions) = capabilities.get_mut("extensions") {
        wire::take(extensions, TASKS_EXTENSION);
    }
    let mut greeting = json!({ "capabilities": capabilities });
    if let Some(instructions) = peer.greeting["instructions"].as_str() {
        greeting["instructions"] = instructions.into();
    }
    greeting
}

fn offer_tools(greeting: &mut Value) {
    wire::object_at(&mut greeting["capabilities"], "tools");
}

fn server_info(peer: Option<&Peer>) -> Value {
    let info = peer.map(Peer::info).filter(|info| info["name"].is_string() && info["version"].is_string());
    info.cloned().unwrap_or_else(wire::own_info)
}

pub fn for_client(exchange: &Exchange, peer: Option<&Peer>, mut answer: Answer) -> Answer {
    match &mut answer {
        Ok(result) if exchange.is_stateless => for_stateless_client(&exchange.method, peer, result),
        Ok(result) if peer.is_some_and(|peer| peer.is_stateless) => for_session(&exchange.method, result),
        Err(error) if exchange.is_stateless && error["code"] == OLD_RESOURCE_NOT_FOUND => {
            error["code"] = code::INVALID_PARAMS.into();
        }
        _ => {}
    }
    answer
}

fn for_stateless_client(method: &str, peer: Option<&Peer>, result: &mut Value) {
    wire::object_at(result, "_meta").entry(meta::SERVER_INFO).or_insert_with(|| server_info(peer));
    let fields = wire::object(result);
    fields.entry("resultType").or_insert("complete".into());
    if CACHEABLE.contains(&method) {
        fields.entry("ttlMs").or_insert(0.into());
        fields.entry("cacheScope").or_insert("private".into());
    }
    for tool in tools_of(method, result) {
        wire::take(tool, "execution");
    }
}

/// Removes what only the stateless version has. The older ones allow structured content only as an object.
fn for_session(method: &str, result: &mut Value) {
    wire::take_meta(result, meta::SERVER_INFO);
    for key in CACHE_KEYS.into_iter().chain(["resultType"]) {
        wire::take(result, key);
    }
    for tool in tools_of(method, result).filter(|tool| tool["outputSchema"]["type"] != "object") {
        wire::take(tool, "outputSchema");
    }
    if !result["structuredContent"].is_object()
        && let Some(content) = wire::take(result, "structuredContent")
        && json::items(&result["content"]).is_empty()
    {
        result["content"] = json!([{ "type": "text", "text": content.to_string() }]);
    }
}

fn tools_of<'a>(method: &str, result: &'a mut Value) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    result
        .get_mut("tools")
        .filter(|_| method == "tools/list")
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten()
}
