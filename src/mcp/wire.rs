//! Builds and takes apart JSON-RPC messages, and names the constants of the MCP specification.

use serde_json::{Map, Value, json};

use crate::types::{json, text};

/// The versions that begin with `initialize`, oldest first.
pub const HANDSHAKE_VERSIONS: [&str; 4] = ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"];
pub const LAST_HANDSHAKE_VERSION: &str = HANDSHAKE_VERSIONS[3];

/// The version that has no handshake. Each of its requests names the version and the client's capabilities.
pub const STATELESS_VERSION: &str = "2026-07-28";

pub const TASKS_EXTENSION: &str = "io.modelcontextprotocol/tasks";

/// The keys of `_meta` that the specification defines.
pub mod meta {
    pub const VERSION: &str = "io.modelcontextprotocol/protocolVersion";
    pub const CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";
    pub const CLIENT_INFO: &str = "io.modelcontextprotocol/clientInfo";
    pub const LOG_LEVEL: &str = "io.modelcontextprotocol/logLevel";
    pub const SERVER_INFO: &str = "io.modelcontextprotocol/serverInfo";
    pub const SUBSCRIPTION: &str = "io.modelcontextprotocol/subscriptionId";
    pub const RELATED_TASK: &str = "io.modelcontextprotocol/related-task";

    /// The keys in which a stateless request says what a session would hold.
    pub const PER_REQUEST: [&str; 4] = [VERSION, CAPABILITIES, CLIENT_INFO, LOG_LEVEL];
}

pub mod code {
    pub const PARSE_ERROR: i32 = -32700;
    pub const INVALID_REQUEST: i32 = -32600;
    pub const METHOD_NOT_FOUND: i32 = -32601;
    pub const INVALID_PARAMS: i32 = -32602;
    pub const INTERNAL_ERROR: i32 = -32603;
    pub const MISSING_CAPABILITY: i32 = -32021;
    pub const UNSUPPORTED_VERSION: i32 = -32022;
}

/// A response's `result`, which is an object, or its `error`.
pub type Answer = Result<Value, Value>;

/// A message with only the fields of its kind. A peer that gets it rebuilt from these cannot read it as
/// another kind than hookcage did.
pub enum Message {
    Request {
        id: Value,
        method: String,
        params: Value,
    },
    Notification {
        method: String,
        params: Value,
    },
    /// `answer` is `None` if the response has neither an object as its result nor an error.
    Response {
        id: Value,
        answer: Option<Answer>,
    },
}

impl Message {
    /// Returns `None` for JSON that is no JSON-RPC message.
    pub fn parse(message: Value) -> Option<Self> {
        let mut fields = json::fields(message);
        let [id, method, params, result, error] =
            ["id", "method", "params", "result", "error"].map(|key| fields.swap_remove(key));
        let (params, error) = (params.unwrap_or_default(), error.filter(|error| !error.is_null()));
        let has_answer = result.as_ref().is_some_and(|result| !result.is_null()) || error.is_some();
        Some(match (method, id) {
            (Some(Value::String(method)), Some(id)) if !has_answer => Self::Request { id, method, params },
            (Some(Value::String(method)), None) => Self::Notification { method, params },
            (_, id) if has_answer || id.is_some() && (result.is_some() || fields.contains_key("jsonrpc")) => {
                Self::Response { id: id.unwrap_or_default(), answer: answer_of(result, error) }
            }
            _ => return None,
        })
    }
}

/// Mends what would make the official SDKs discard a response, and so wait for ever.
fn answer_of(result: Option<Value>, failure: Option<Value>) -> Option<Answer> {
    match (result, failure) {
        (_, Some(failure)) if failure["code"].is_i64() && failure["message"].is_string() => {
            Some(Err(failure))
        }
        (_, Some(failure)) => {
            let said = failure.as_str().or(failure["message"].as_str());
            let said = said.map_or_else(|| failure.to_string(), str::to_owned);
            Some(Err(error(code::INTERNAL_ERROR, &text::clip(&said, text::HOOK_TEXT_LIMIT))))
        }
        (Some(mut result @ Value::Object(_)), None) => {
            if !result["_meta"].is_object() {
                take(&mut result, "_meta");
            }
            Some(Ok(result))
        }
        _ => None,
    }
}

pub fn error(code: i32, message: &str) -> Value {
    json!({ "code": code, "message": message })
}

pub fn request(id: Value, method: &str, params: Value) -> Value {
    let mut request = notification(method, params);
    request["id"] = id;
    request
}

pub fn notification(method: &str, params: Value) -> Value {
    let mut message = json!({ "jsonrpc": "2.0", "method": method });
    if !params.is_null() {
        message["params"] = params;
    }
    message
}

pub fn response(id: &Value, answer: Answer) -> Value {
    let (key, value) = answer.map_or_else(|error| ("error", error), |result| ("result", result));
    Value::from_iter([("jsonrpc", "2.0".into()), ("id", id.clone()), (key, value)])
}

pub fn text_result(text: &str, failed: bool) -> Value {
    json!({ "content": [{ "type": "text", "text": text }], "isError": failed })
}

pub fn own_info() -> Value {
    json!({ "name": "hookcage", "version": env!("CARGO_PKG_VERSION") })
}

/// Returns the fields of an object. Any other value is first replaced by an empty object.
pub fn object(value: &mut Value) -> &mut Map<String, Value> {
    match value {
        Value::Object(fields) => fields,
        other => {
            *other = Value::Object(Map::new());
            object(other)
        }
    }
}

/// Returns the object under `key`, which is made if it is missing or is no object.
pub fn object_at<'a>(value: &'a mut Value, key: &str) -> &'a mut Map<String, Value> {
    object(object(value).entry(key).or_insert(Value::Null))
}

pub fn take(value: &mut Value, key: &str) -> Option<Value> {
    value.as_object_mut()?.shift_remove(key)
}

/// Removes a key from `_meta`, and `_meta` itself if that leaves it empty.
pub fn take_meta(value: &mut Value, key: &str) -> Option<Value> {
    let taken = take(value.get_mut("_meta")?, key)?;
    if value["_meta"].as_object().is_some_and(Map::is_empty) {
        take(value, "_meta");
    }
    Some(taken)
}
