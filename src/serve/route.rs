//! Passes one request of the client to the upstream, and waits for its answer.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::{Map, Value, json};

use super::{
    exchange::{self, Exchange},
    lifecycle,
    server::Server,
    subscriptions,
    upstream::Upstream,
};
use crate::{
    mcp::{
        channel::{Pending, Reply, RequestError},
        peer::Peer,
        round_trips::{self, Inputs},
        wire::{self, Answer, code, meta},
    },
    types::{json, quantity::Period},
};

pub struct Route<'a> {
    pub server: &'a Server,
    pub upstream: &'a Upstream,
    pub peer: Arc<Peer>,
    pub exchange: &'a Arc<Exchange>,
}

impl Route<'_> {
    /// Sends the request, and lets the client's next message go ahead.
    pub fn send(&self, params: Value) -> Pending {
        let sent = self.peer.request(&self.exchange.method, params);
        self.exchange.mark_forwarded();
        sent
    }

    /// Waits for the upstream, but not for ever.
    pub async fn wait(&self, reply: impl Future<Output = Reply>) -> Answer {
        let limit = exchange::time_limit();
        let error = match tokio::time::timeout(limit, reply).await {
            Ok(Ok(result)) => return Ok(result),
            Ok(Err(error)) => error,
            Err(_) => RequestError::Invalid(format!(
                "it did not answer within {}; HOOKCAGE_TOOL_TIMEOUT_SECS raises that",
                Period(limit)
            )),
        };
        Err(self.upstream.explain(error).await)
    }

    pub async fn forward(&self, params: Value) -> Answer {
        self.wait(self.send(params).reply()).await
    }

    /// Forwards a request that the upstream may answer with requests for input, until it needs no more.
    pub async fn forward_with_inputs(&self, params: &mut Value) -> Answer {
        if self.peer.is_stateless
            && let Some(level) = self.server.client.log_level()
        {
            wire::object_at(params, "_meta").entry(meta::LOG_LEVEL).or_insert(level);
        }
        self.server.roots.supply(&self.server.client, self.exchange, &self.peer).await;
        let sent = self.send(params.clone());
        self.wait(round_trips::finish(&self.peer, &self.exchange.method, params, sent, self)).await
    }

    pub async fn list_tools(&self, params: Value) -> Answer {
        let is_first_page = params["cursor"].is_null();
        let mut page = match self.forward(params).await {
            Err(_)
                if !self.peer.capabilities()["tools"].is_object()
                    && !self.peer.channel.closed.is_cancelled() =>
            {
                json!({ "tools": [] })
            }
            page => page?,
        };
        self.peer.note_tools(&page);
        self.upstream.note_tools(&page);
        let Some(tools) = page["tools"].as_array_mut() else {
            let why = "its answer to tools/list has no `tools`".to_owned();
            return Err(self.upstream.explain(RequestError::Invalid(why)).await);
        };
        tools.retain(|tool| lifecycle::kind_of(json::text(&tool["name"])).is_none());
        if is_first_page {
            tools.extend(lifecycle::tools());
        }
        Ok(page)
    }

    /// Handles `subscriptions/listen`, which stays open until one side ends it.
    pub async fn listen(&self, params: Value) -> Answer {
        let (subscriptions, client) = (&self.server.subscriptions, &self.server.client);
        if !params["notifications"].is_object() {
            return Err(wire::error(code::INVALID_PARAMS, "`notifications` must be an object"));
        }
        let ended = if self.peer.is_stateless {
            let filter = params["notifications"].clone();
            subscriptions.relay(client, self.exchange, filter, || self.send(params)).await
        } else {
            let filter = subscriptions::supported_part(&params["notifications"], self.peer.capabilities());
            let uris = json::items(&filter["resourceSubscriptions"]).iter();
            let subscribe = |uri| self.peer.request("resources/subscribe", json!({ "uri": uri })).reply();
            // The upstream gets these before any later message, and a refusal only means that no update comes.
            tokio::spawn(futures::future::join_all(uris.map(subscribe)));
            let served = subscriptions.serve(client, self.exchange, filter);
            self.peer.channel.closed.run_until_cancelled(served).await.ok_or(RequestError::Closed)
        };
        match ended {
            Ok(result) => Ok(result),
            Err(error) => Err(self.upstream.explain(error).await),
        }
    }
}

#[async_trait]
impl Inputs for Route<'_> {
    async fn answer(&self, requests: Map<String, Value>) -> Result<Map<String, Value>, RequestError> {
        let mut judged = Map::new();
        for (key, request) in requests {
            judged.insert(key, self.server.judge_input(request).await.map_err(RequestError::Refused)?);
        }
        self.server.client.inputs(Some(self.exchange), judged).await.map_err(RequestError::Refused)
    }
}
