//! Sends messages to the MCP client on standard output, and asks the user questions through elicitation.

use std::{
    collections::HashMap,
    sync::{
        Mutex,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use futures::future::BoxFuture;
use serde_json::{Value, json};
use tokio::sync::oneshot;

use super::wire::{self, Answer};
use crate::{
    pipeline::{
        messages,
        outcome::Question,
        person::{Consent, Person},
    },
    platform::line_writer::LineWriter,
    types::{id::fresh_id, mutex::locked, text},
};

/// How long pending requests may continue after the client's input closes.
pub const SHUTDOWN_GRACE: Duration = Duration::from_secs(3);

pub struct Client {
    output: LineWriter,
    can_ask: AtomicBool,
    questions: Mutex<HashMap<String, oneshot::Sender<Answer>>>,
}

impl Client {
    pub fn new() -> std::io::Result<Self> {
        Ok(Self {
            output: LineWriter::start()?,
            can_ask: AtomicBool::new(false),
            questions: Mutex::default(),
        })
    }

    pub fn send(&self, message: &Value) {
        self.output.write_line(message.to_string());
    }

    pub async fn flush(&self) {
        let _ = tokio::time::timeout(SHUTDOWN_GRACE, self.output.flush()).await;
    }

    pub fn set_capabilities(&self, capabilities: &Value) {
        // In older protocol versions, an empty object means that forms are supported.
        let has_forms = |modes: &serde_json::Map<_, _>| modes.is_empty() || modes.contains_key("form");
        self.can_ask.store(capabilities["elicitation"].as_object().is_some_and(has_forms), Ordering::Relaxed);
    }

    /// Delivers a response to the question that is waiting for it. Returns false if there is no such
    /// question, as when the response is meant for the upstream server.
    pub fn deliver_response(&self, response: &Value) -> bool {
        let waiter = response["id"].as_str().and_then(|id| locked(&self.questions).remove(id));
        waiter.map(|waiter| waiter.send(wire::parse_response(response.clone()))).is_some()
    }
}

impl Person for Client {
    fn tell(&self, notice: &str) {
        tracing::warn!("{notice}");
    }

    fn ask<'a>(&'a self, question: &'a Question) -> BoxFuture<'a, Consent> {
        Box::pin(async move {
            if !self.can_ask.load(Ordering::Relaxed) {
                return Consent::CannotAsk;
            }
            let (id, (waiter, answer)) = (fresh_id("hookcage"), oneshot::channel());
            locked(&self.questions).insert(id.clone(), waiter);
            let value =
                text::one_line(&text::clip_middle(&question.value.to_string(), text::HOOK_TEXT_LIMIT));
            let message = format!(
                "{}\n\n{value}\n\nAccept to let it through.",
                messages::approval_prompt(std::slice::from_ref(question))
            );
            let params =
                json!({ "message": message, "requestedSchema": { "type": "object", "properties": {} } });
            self.send(
                &json!({ "jsonrpc": "2.0", "id": id, "method": "elicitation/create", "params": params }),
            );
            match answer.await {
                Ok(Ok(result)) if result["action"] == "accept" => Consent::Yes,
                Ok(Ok(_)) => Consent::No,
                _ => Consent::CannotAsk,
            }
        })
    }
}
