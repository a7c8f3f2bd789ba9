//! Tracks the client's requests, sends it messages on standard output, and asks it for input in the way of its
//! protocol version.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use futures::future::BoxFuture;
use serde_json::{Map, Value, json};
use tokio::sync::{oneshot, watch};
use tokio_util::sync::CancellationToken;

use super::{
    exchange::{self, Exchange},
    order::Order,
};
use crate::{
    mcp::wire::{self, Answer, code, meta},
    pipeline::{
        messages,
        outcome::Question,
        person::{Consent, Person},
    },
    platform::line_writer::LineWriter,
    types::{id::fresh_id, json, mutex::locked, text},
};

/// How long pending requests may continue after the client's input closes.
pub const SHUTDOWN_GRACE: Duration = Duration::from_secs(3);

/// The start of each id and each `requestState` that `serve` makes.
const OWN_PREFIX: &str = "hookcage";

const LOG_LEVELS: [&str; 8] =
    ["debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"];

pub struct Client {
    output: LineWriter,
    pub order: Order,
    /// Cancelled when the client's input ends.
    pub closed: CancellationToken,
    state: Mutex<State>,
    /// How many escalations a person is deciding on.
    escalations: watch::Sender<usize>,
}

#[derive(Default)]
struct State {
    /// The capabilities of a client that has a session, which is one that does not speak the stateless version.
    session: Option<Value>,
    log_level: Option<Value>,
    /// The requests that wait for a response, by id.
    open: HashMap<String, Arc<Exchange>>,
    /// The requests that wait for a retry with input, by `requestState`.
    suspended: HashMap<String, (Arc<Exchange>, oneshot::Sender<Value>)>,
    /// The requests that the client has yet to answer, by id.
    sent: HashMap<String, oneshot::Sender<Answer>>,
}

/// A request to the client, which is cancelled if it is dropped unanswered.
struct Sent<'a>(&'a Client, &'a Value);

impl Drop for Sent<'_> {
    fn drop(&mut self) {
        let Self(client, id) = self;
        if locked(&client.state).sent.remove(&id.to_string()).is_some() {
            client.notify("notifications/cancelled", json!({ "requestId": id }));
        }
    }
}

/// Counts as an open escalation until it is dropped.
struct Deciding<'a>(&'a watch::Sender<usize>);

impl<'a> Deciding<'a> {
    fn begin(count: &'a watch::Sender<usize>) -> Self {
        count.send_modify(|count| *count += 1);
        Self(count)
    }
}

impl Drop for Deciding<'_> {
    fn drop(&mut self) {
        self.0.send_modify(|count| *count -= 1);
    }
}

impl Client {
    pub fn new() -> std::io::Result<Self> {
        let (order, closed, state, escalations) = Default::default();
        Ok(Self { output: LineWriter::start()?, order, closed, state, escalations })
    }

    fn send(&self, message: &Value) {
        self.output.write_line(message.to_string());
    }

    pub fn respond(&self, id: &Value, answer: Answer) {
        self.send(&wire::response(id, answer));
    }

    pub fn notify(&self, method: &str, params: Value) {
        self.send(&wire::notification(method, params));
    }

    pub async fn flush(&self) {
        let _ = tokio::time::timeout(SHUTDOWN_GRACE, self.output.flush()).await;
    }

    /// Takes in a request. Returns `None` for a retry, which continues a request that is being handled already.
    pub fn begin(&self, id: &Value, method: String, params: &Value) -> Result<Option<Arc<Exchange>>, Value> {
        if !id.is_string() && !id.is_number() {
            return Err(wire::error(code::INVALID_REQUEST, "the id must be a string or a number"));
        }
        let exchange = Exchange::new(id, method, params, self.order.ticket())?;
        let mut state = locked(&self.state);
        // A second request with this id would leave no way to cancel the first.
        if state.open.contains_key(&id.to_string()) {
            return Err(wire::error(code::INVALID_REQUEST, "a request with this id is open"));
        }
        if json::text(&params["requestState"]).starts_with(OWN_PREFIX) {
            return state.resume(id, &exchange, params).map(|()| None);
        }
        if exchange.method == "initialize" {
            state.session = Some(params["capabilities"].clone());
        } else if !exchange.is_stateless && exchange.method != "ping" {
            state.session.get_or_insert_default();
        }
        let exchange = Arc::new(exchange);
        state.open.insert(id.to_string(), exchange.clone());
        Ok(Some(exchange))
    }

    /// Sends the response of a request, unless it has been cancelled. Its id may then belong to a newer request.
    pub async fn finish(&self, exchange: &Exchange, answer: Answer) {
        let _asking = exchange.asking.lock().await;
        let id = locked(&self.state).close(exchange);
        if let Some(id) = id {
            self.respond(&id, answer);
        }
    }

    pub fn cancel(&self, id: &Value) {
        let mut state = locked(&self.state);
        if let Some(exchange) = state.open.get(&id.to_string()).cloned() {
            state.close(&exchange);
            exchange.cancelled.cancel();
        }
    }

    pub fn has_session(&self) -> bool {
        locked(&self.state).session.is_some()
    }

    pub fn set_log_level(&self, level: Value) {
        locked(&self.state).log_level = Some(level);
    }

    pub fn log_level(&self) -> Option<Value> {
        locked(&self.state).log_level.clone()
    }

    /// Checks whether the client may get a log message. A stateless one must have asked in an open request.
    pub fn takes_log(&self, level: &Value) -> bool {
        let rank = |level: &Value| LOG_LEVELS.iter().position(|known| level == known);
        let asks = |exchange: &Arc<Exchange>| {
            rank(&exchange.meta[meta::LOG_LEVEL]).is_some_and(|least| rank(level) >= Some(least))
        };
        let state = locked(&self.state);
        state.session.is_some() || state.open.values().any(asks)
    }

    /// Returns the token under which the client now expects the progress that the upstream reports under `token`.
    pub fn progress_token(&self, token: &Value) -> Option<Value> {
        let state = locked(&self.state);
        match state.open.values().find(|exchange| exchange.meta["progressToken"] == *token) {
            Some(exchange) => {
                Some(locked(&exchange.state).progress_token.clone()).filter(|token| !token.is_null())
            }
            // A task of a session reports progress after its request has been answered.
            None => state.session.is_some().then(|| token.clone()),
        }
    }

    /// Returns a stateless request through which the upstream can ask for something that needs this capability.
    /// An upstream that has a session does not say which call it asks for, so this is the oldest that is free.
    pub fn carrier(&self, capability: &str) -> Option<Arc<Exchange>> {
        let state = locked(&self.state);
        let open = state.open.values().map(|exchange| (false, exchange));
        let all = open.chain(state.suspended.values().map(|(exchange, _)| (true, exchange)));
        let able = all.filter(|(_, exchange)| {
            exchange.can_ask_for_input() && exchange.capabilities().get(capability).is_some()
        });
        let ranked = able.filter_map(|(is_busy, exchange)| {
            let rank =
                (is_busy || exchange.asking.try_lock().is_err(), locked(&exchange.state).forwarded_at?);
            Some((rank, exchange))
        });
        ranked.min_by_key(|(rank, _)| *rank).map(|(_, exchange)| exchange.clone())
    }

    /// Sends a request to a client that has a session, and waits for its response.
    pub async fn request(&self, id: Value, method: &str, params: Value) -> Answer {
        let (waiter, answer) = oneshot::channel();
        locked(&self.state).sent.insert(id.to_string(), waiter);
        let _sent = Sent(self, &id);
        self.send(&wire::request(id.clone(), method, params));
        self.closed.run_until_cancelled(answer).await.and_then(Result::ok).unwrap_or_else(|| Err(no_answer()))
    }

    /// Delivers a response to the request that waits for it. Returns false if there is none.
    pub fn deliver_response(&self, id: &Value, answer: Answer) -> bool {
        let waiter = locked(&self.state).sent.remove(&id.to_string());
        waiter.map(|waiter| waiter.send(answer)).is_some()
    }

    /// Gets the results of requests such as elicitations, each under its key, in the course of `exchange`.
    pub async fn inputs(
        &self,
        exchange: Option<&Arc<Exchange>>,
        requests: Map<String, Value>,
    ) -> Result<Map<String, Value>, Value> {
        if let Some(exchange) = exchange.filter(|exchange| exchange.is_stateless) {
            return self.suspend(exchange, requests).await.map(json::fields).ok_or_else(no_answer);
        }
        let mut responses = Map::new();
        for (key, mut request) in requests {
            let mut params = wire::take(&mut request, "params").unwrap_or_default();
            if params["mode"] == "url" {
                // Only the stateless version does without this id.
                wire::object(&mut params)
                    .entry("elicitationId")
                    .or_insert_with(|| fresh_id(OWN_PREFIX).into());
            }
            let id = fresh_id(OWN_PREFIX).into();
            responses.insert(key, self.request(id, json::text(&request["method"]), params).await?);
        }
        Ok(responses)
    }

    /// Answers a stateless request with `input_required`, and returns the `inputResponses` of its retry.
    async fn suspend(&self, exchange: &Arc<Exchange>, requests: Map<String, Value>) -> Option<Value> {
        let _asking = exchange.asking.lock().await;
        let (token, (waiter, retry)) = (fresh_id(OWN_PREFIX), oneshot::channel());
        let id = {
            let mut state = locked(&self.state);
            let id = state.close(exchange)?;
            state.suspended.insert(token.clone(), (exchange.clone(), waiter));
            id
        };
        let result =
            json!({ "resultType": "input_required", "inputRequests": requests, "requestState": token });
        self.respond(&id, Ok(result));
        exchange.end_turn();
        let responses =
            tokio::time::timeout(exchange::time_limit(), self.closed.run_until_cancelled(retry)).await;
        if locked(&self.state).suspended.remove(&token).is_some() {
            // The client has given the request up.
            exchange.cancelled.cancel();
        }
        let responses = responses.ok()??.ok()?;
        exchange.turn().await;
        Some(responses)
    }

    /// Waits until a person is deciding on an escalation.
    pub async fn person_is_asked(&self) {
        let _ = self.escalations.subscribe().wait_for(|count| *count > 0).await;
    }

    fn has_forms(&self, exchange: Option<&Exchange>) -> bool {
        // In older protocol versions, an empty object means that forms are supported.
        let has_forms = |capabilities: &Value| {
            capabilities["elicitation"]
                .as_object()
                .is_some_and(|modes| modes.is_empty() || modes.contains_key("form"))
        };
        match exchange.filter(|exchange| exchange.is_stateless) {
            Some(exchange) => exchange.can_ask_for_input() && has_forms(exchange.capabilities()),
            None => locked(&self.state).session.as_ref().is_some_and(has_forms),
        }
    }
}

impl State {
    /// Returns the id under which a request waits for its response, and frees that id.
    fn close(&mut self, exchange: &Exchange) -> Option<Value> {
        let id = locked(&exchange.state).id.take()?;
        self.open.remove(&id.to_string());
        Some(id)
    }

    /// Continues a suspended request. The retry must be the call that the hooks have seen, and counts only once.
    fn resume(&mut self, id: &Value, retry: &Exchange, params: &Value) -> Result<(), Value> {
        let token = json::text(&params["requestState"]);
        let is_same = self.suspended.get(token).is_some_and(|(first, _)| first.is_repeated_by(retry));
        let Some((exchange, waiter)) = is_same.then(|| self.suspended.remove(token)).flatten() else {
            let why =
                "this `requestState` is used up, has expired or is another call's; make the call without it";
            return Err(wire::error(code::INVALID_PARAMS, why));
        };
        {
            let (mut state, mut new) = (locked(&exchange.state), locked(&retry.state));
            (state.id, state.progress_token) = (Some(id.clone()), new.progress_token.take());
            if state.forwarded_at.is_none() {
                state.ticket = new.ticket.take();
            }
        }
        self.open.insert(id.to_string(), exchange);
        let _ = waiter.send(params["inputResponses"].clone());
        Ok(())
    }
}

pub fn no_answer() -> Value {
    wire::error(code::INTERNAL_ERROR, "the client gave no answer")
}

impl Person for Client {
    fn tell(&self, notice: &str) {
        tracing::warn!("{notice}");
    }

    fn ask<'a>(&'a self, question: &'a Question) -> BoxFuture<'a, Consent> {
        Box::pin(async move {
            let exchange = exchange::current();
            if !self.has_forms(exchange.as_deref()) {
                return Consent::CannotAsk;
            }
            let value =
                text::one_line(&text::clip_middle(&question.value.to_string(), text::HOOK_TEXT_LIMIT));
            let message = format!(
                "{}\n\n{value}\n\nAccept to let it through.",
                messages::approval_prompt(std::slice::from_ref(question))
            );
            let params =
                json!({ "message": message, "requestedSchema": { "type": "object", "properties": {} } });
            let request = json!({ OWN_PREFIX: { "method": "elicitation/create", "params": params } });
            // A stateless client has its response while the person decides, so nothing waits behind the call.
            let is_blocking = exchange.as_ref().is_none_or(|exchange| !exchange.is_stateless);
            let _deciding = is_blocking.then(|| Deciding::begin(&self.escalations));
            let responses = self.inputs(exchange.as_ref(), json::fields(request)).await.unwrap_or_default();
            match responses.get(OWN_PREFIX) {
                Some(response) if response["action"] == "accept" => Consent::Yes,
                Some(_) => Consent::No,
                None => Consent::CannotAsk,
            }
        })
    }
}
