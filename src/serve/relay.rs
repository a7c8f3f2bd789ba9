//! Passes the upstream's own requests and notifications to the client.

use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::{client, exchange, roots::LIST_ROOTS, server::Server, task_table::Entry};
use crate::mcp::{
    channel::Listener,
    wire::{self, Answer, Message, code, meta},
};

impl Server {
    pub(super) fn listener(self: &Arc<Self>) -> Listener {
        let server = Arc::downgrade(self);
        Arc::new(move |channel, message| match (server.upgrade(), message) {
            (Some(server), Message::Request { id, method, params }) => {
                if method == LIST_ROOTS && server.roots.hand_over(&id) {
                    return;
                }
                let channel = channel.clone();
                tokio::spawn(async move {
                    channel.respond(&id, server.relay_request(&id, &method, params).await)
                });
            }
            (Some(server), Message::Notification { method, params }) => {
                server.relay_notification(method, params)
            }
            _ => {}
        })
    }

    async fn relay_request(&self, id: &Value, method: &str, params: Value) -> Answer {
        if method == "ping" {
            return Ok(json!({}));
        }
        let request = json!({ "method": method, "params": params });
        if self.client.has_session() {
            let params = self.judge_input(request).await?["params"].take();
            return self.client.request(id.clone(), method, params).await;
        }
        // A stateless client takes no requests, so this one goes out as the answer to one of its own.
        let Some(carrier) = self.client.carrier(method.split('/').next().unwrap_or_default()) else {
            if method == LIST_ROOTS {
                self.roots.note_missed();
            }
            let why = "the client takes this request only during a call, and only if it has the capability";
            return Err(wire::error(code::METHOD_NOT_FOUND, why));
        };
        let request = exchange::scope(&carrier, self.judge_input(request)).await?;
        let key = id.as_str().map_or_else(|| id.to_string(), str::to_owned);
        let mut responses =
            self.client.inputs(Some(&carrier), Map::from_iter([(key.clone(), request)])).await?;
        responses.remove(&key).filter(Value::is_object).ok_or_else(client::no_answer)
    }

    fn relay_notification(self: Arc<Self>, method: String, mut params: Value) {
        let client = &self.client;
        match &*method {
            "notifications/progress" => {
                if let Some(token) = client.progress_token(&params["progressToken"]) {
                    self.mask_except(&mut params, &["progressToken", "progress", "total"]);
                    wire::object(&mut params).insert("progressToken".to_owned(), token);
                    client.notify(&method, params);
                }
            }
            "notifications/message" => {
                if client.takes_log(&params["level"]) {
                    self.mask_except(&mut params, &["level"]);
                    client.notify(&method, params);
                }
            }
            "notifications/cancelled" => {
                let cancelled = Err(wire::error(code::INTERNAL_ERROR, "the request was cancelled"));
                if client.deliver_response(&params["requestId"], cancelled) {
                    client.notify(&method, json!({ "requestId": params["requestId"] }));
                }
            }
            _ if method.starts_with("notifications/tasks") => {
                drop(tokio::spawn(self.relay_task_state(method, params)))
            }
            _ => {
                if let (Some(upstream), "notifications/tools/list_changed") = (self.upstream.get(), &*method)
                {
                    upstream.forget_tools();
                }
                let tag = wire::take_meta(&mut params, meta::SUBSCRIPTION);
                self.mask_except(&mut params, &["uri", "notifications", "elicitationId"]);
                self.subscriptions.deliver(client, &method, tag, params);
            }
        }
    }

    async fn relay_task_state(self: Arc<Self>, method: String, mut params: Value) {
        let Some(Entry::Upstream(task)) = self.tasks.get(&params["taskId"]) else { return };
        let tag = wire::take_meta(&mut params, meta::SUBSCRIPTION);
        let state = self.judge_state(&task, params).await;
        self.subscriptions.deliver(&self.client, &method, tag, state);
    }
}
