//! Repeats a request for as long as a stateless server answers that it needs more input.

use std::time::Duration;

use async_trait::async_trait;
use serde_json::{Map, Value};

use super::{
    channel::{Pending, Reply, RequestError},
    peer::Peer,
    wire::{self, TASKS_EXTENSION, code, meta},
};
use crate::types::json;

const ROUNDS_LIMIT: u32 = 100;

/// The pause before a retry that carries no input grows by this much with each round.
const PAUSE_STEP: Duration = Duration::from_millis(20);

/// Answers what a server asks in the middle of a request, such as an elicitation.
#[async_trait]
pub trait Inputs: Sync {
    /// Returns a result under the key of each request.
    async fn answer(&self, requests: Map<String, Value>) -> Result<Map<String, Value>, RequestError>;
}

/// The inputs of a client that has declared no capabilities.
pub struct NoInputs;

#[async_trait]
impl Inputs for NoInputs {
    async fn answer(&self, requests: Map<String, Value>) -> Result<Map<String, Value>, RequestError> {
        let method = requests.values().next().map_or("", |request| json::text(&request["method"]));
        Err(RequestError::Invalid(format!("it asks for `{method:.100}`, which hookcage does not offer")))
    }
}

/// Waits for the first result that needs no more input, which may be a task. `sent` is the request's first try.
/// `params` keeps the capabilities of its last try.
pub async fn finish(
    peer: &Peer,
    method: &str,
    params: &mut Value,
    mut sent: Pending,
    inputs: &dyn Inputs,
) -> Reply {
    for round in 1..=ROUNDS_LIMIT {
        match sent.reply().await {
            Ok(mut result) if result["resultType"] == "input_required" => {
                let requests = json::fields(result["inputRequests"].take());
                wire::take(params, "inputResponses");
                wire::take(params, "requestState");
                if requests.is_empty() {
                    tokio::time::sleep(PAUSE_STEP * round).await;
                } else {
                    let responses = inputs.answer(requests).await?;
                    wire::object(params).insert("inputResponses".to_owned(), responses.into());
                }
                if let Some(state) = wire::take(&mut result, "requestState").filter(|state| !state.is_null())
                {
                    wire::object(params).insert("requestState".to_owned(), state);
                }
            }
            // Polling is slower than a plain answer, so tasks are offered only to a server that insists.
            Err(RequestError::Refused(error))
                if peer.is_stateless && needs_tasks(&error) && !offers_tasks(params) =>
            {
                peer.adapt(params);
                let capabilities = &mut params["_meta"][meta::CAPABILITIES];
                wire::object_at(capabilities, "extensions")
                    .insert(TASKS_EXTENSION.to_owned(), Map::new().into());
            }
            reply => return reply,
        }
        sent = peer.request(method, params.clone());
    }
    Err(RequestError::Invalid(format!(
        "it still asks for input after the limit of {ROUNDS_LIMIT} round trips"
    )))
}

fn needs_tasks(error: &Value) -> bool {
    error["code"] == code::MISSING_CAPABILITY
        && error["data"]["requiredCapabilities"]["extensions"].get(TASKS_EXTENSION).is_some()
}

/// Checks whether a stateless request declares the tasks extension.
pub fn offers_tasks(params: &Value) -> bool {
    params["_meta"][meta::CAPABILITIES]["extensions"].get(TASKS_EXTENSION).is_some()
}
