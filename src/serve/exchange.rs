//! Holds one request of the client. For a stateless client it spans every retry that brings more input, so that
//! the hooks see one call.

use std::{
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::order::Ticket;
use crate::{
    config::variables,
    mcp::wire::{self, HANDSHAKE_VERSIONS, STATELESS_VERSION, code, meta},
    types::{json, mutex::locked},
};

/// The methods that meet the hooks. They are also the only ones that may be answered with a request for input.
pub const GUARDED_METHODS: [&str; 3] = ["tools/call", "resources/read", "prompts/get"];

/// The parameters that say what a guarded request does.
const SUBJECT_KEYS: [&str; 3] = ["name", "uri", "arguments"];

tokio::task_local! {
    static CURRENT: Arc<Exchange>;
}

/// Runs work on behalf of a request, so that an escalation in it can reach the client through that request.
pub fn scope<F: Future>(exchange: &Arc<Exchange>, work: F) -> impl Future<Output = F::Output> + use<F> {
    CURRENT.scope(exchange.clone(), work)
}

pub fn current() -> Option<Arc<Exchange>> {
    CURRENT.try_with(Arc::clone).ok()
}

/// Returns how long a request may wait for the upstream, or for its retry.
pub fn time_limit() -> Duration {
    let seconds = variables::number("TOOL_TIMEOUT_SECS").ok().flatten().filter(|seconds| *seconds > 0);
    Duration::from_secs(seconds.unwrap_or(3600).into())
}

pub struct Exchange {
    pub method: String,
    pub is_stateless: bool,
    /// The `_meta` of the first try.
    pub meta: Value,
    /// What a retry must repeat. It is `None` if the request cannot be answered with a request for input.
    subject: Option<[Value; 3]>,
    pub cancelled: CancellationToken,
    /// Held while the client is asked for input, since the request has no id to answer until the retry comes.
    pub asking: tokio::sync::Mutex<()>,
    pub state: Mutex<State>,
}

pub struct State {
    /// The id of the try that waits for a response.
    pub id: Option<Value>,
    pub progress_token: Value,
    pub ticket: Option<Ticket>,
    pub forwarded_at: Option<Instant>,
}

impl Exchange {
    /// Checks a request, and returns the JSON-RPC error if it is malformed.
    pub fn new(id: &Value, method: String, params: &Value, ticket: Ticket) -> Result<Self, Value> {
        let is_guarded = GUARDED_METHODS.contains(&&*method);
        check_params(params, is_guarded).map_err(|why| wire::error(code::INVALID_PARAMS, &why))?;
        let is_stateless = match params["_meta"].get(meta::VERSION) {
            Some(version) if method != "initialize" => check_version(version, params).map(|()| true)?,
            _ => method == "server/discover",
        };
        let progress_token = params["_meta"]["progressToken"].clone();
        Ok(Self {
            method,
            is_stateless,
            meta: params["_meta"].clone(),
            subject: (is_stateless && is_guarded).then(|| SUBJECT_KEYS.map(|key| params[key].clone())),
            cancelled: CancellationToken::new(),
            asking: tokio::sync::Mutex::default(),
            state: Mutex::new(State {
                id: Some(id.clone()),
                progress_token,
                ticket: Some(ticket),
                forwarded_at: None,
            }),
        })
    }

    pub fn capabilities(&self) -> &Value {
        &self.meta[meta::CAPABILITIES]
    }

    pub fn can_ask_for_input(&self) -> bool {
        self.subject.is_some()
    }

    pub fn is_repeated_by(&self, retry: &Self) -> bool {
        self.method == retry.method && self.subject == retry.subject
    }

    pub fn id(&self) -> Value {
        locked(&self.state).id.clone().unwrap_or_default()
    }

    /// Waits until each earlier message has reached the upstream or has been answered.
    pub async fn turn(&self) {
        let turn = locked(&self.state).ticket.as_ref().map(Ticket::turn);
        if let Some(turn) = turn {
            turn.cancelled().await;
        }
    }

    /// Lets the next message go ahead.
    pub fn end_turn(&self) {
        locked(&self.state).ticket = None;
    }

    pub fn mark_forwarded(&self) {
        locked(&self.state).forwarded_at = Some(Instant::now());
        self.end_turn();
    }
}

pub fn supported_versions() -> Value {
    [STATELESS_VERSION].into_iter().chain(HANDSHAKE_VERSIONS.into_iter().rev()).collect()
}

fn check_version(version: &Value, params: &Value) -> Result<(), Value> {
    if !json::items(&supported_versions()).contains(version) {
        let mut error = wire::error(code::UNSUPPORTED_VERSION, "unsupported protocol version");
        error["data"] = serde_json::json!({ "supported": supported_versions(), "requested": version });
        return Err(error);
    }
    if !params["_meta"][meta::CAPABILITIES].is_object() {
        return Err(wire::error(code::INVALID_PARAMS, &format!("`_meta` lacks `{}`", meta::CAPABILITIES)));
    }
    Ok(())
}

/// Refuses parameters that the upstream might read differently than the hooks do.
fn check_params(params: &Value, is_guarded: bool) -> Result<(), String> {
    let arguments = if is_guarded { &params["arguments"] } else { &Value::Null };
    for (name, value) in [("params", params), ("_meta", &params["_meta"]), ("arguments", arguments)] {
        if !value.is_object() && !value.is_null() {
            return Err(format!("`{name}` must be an object"));
        }
    }
    // Go's JSON parser ignores the case of keys.
    for key in params.as_object().into_iter().flat_map(|fields| fields.keys()).filter(|_| is_guarded) {
        let folded = key.to_uppercase().to_lowercase();
        if folded != *key && SUBJECT_KEYS.contains(&&*folded) {
            return Err(format!("`{key}` must be spelt `{folded}`"));
        }
    }
    Ok(())
}
