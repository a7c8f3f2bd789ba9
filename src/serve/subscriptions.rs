//! Delivers change notifications. A session gets them unasked, and a stateless client only on a subscription.

use std::{collections::HashMap, sync::Mutex};

use serde_json::{Map, Value, json};

use super::{client::Client, exchange::Exchange};
use crate::{
    mcp::{
        channel::{LISTEN, Pending, Reply},
        peer::Peer,
        wire::{self, Answer, code, meta},
    },
    types::{json, mutex::locked},
};

const ACKNOWLEDGED: &str = "notifications/subscriptions/acknowledged";

/// The capability of each list that can change, with its key in a subscription's filter.
const LISTS: [(&str, &str); 3] =
    [("tools", "toolsListChanged"), ("prompts", "promptsListChanged"), ("resources", "resourcesListChanged")];

#[derive(Default)]
pub struct Subscriptions {
    of_client: Mutex<Vec<Subscription>>,
    /// What `serve` itself listens to at a stateless upstream for a client that has a session: a resource by its
    /// URI, and the lists under `None`.
    for_session: Mutex<HashMap<Option<String>, Pending>>,
}

struct Subscription {
    id: Value,
    filter: Value,
    /// The id of the same subscription at a stateless upstream.
    upstream_id: Option<u64>,
}

/// Ends a subscription of the client when it is dropped.
struct Open<'a> {
    subscriptions: &'a Subscriptions,
    id: Value,
}

impl Open<'_> {
    fn last_result(&self) -> Value {
        json!({ "_meta": { meta::SUBSCRIPTION: self.id } })
    }
}

impl Drop for Open<'_> {
    fn drop(&mut self) {
        // A cancelled subscription's id may already belong to a later one.
        let mut all = locked(&self.subscriptions.of_client);
        if let Some(first) = all.iter().position(|subscription| subscription.id == self.id) {
            all.remove(first);
        }
    }
}

/// Returns the part of a filter that a server with these capabilities can honour.
pub fn supported_part(filter: &Value, capabilities: &Value) -> Value {
    let mut part = Map::new();
    for (capability, key) in LISTS {
        if filter[key] == true && capabilities[capability]["listChanged"] == true {
            part.insert(key.to_owned(), true.into());
        }
    }
    if filter["resourceSubscriptions"].is_array() && capabilities["resources"]["subscribe"] == true {
        part.insert("resourceSubscriptions".to_owned(), filter["resourceSubscriptions"].clone());
    }
    part.into()
}

impl Subscriptions {
    /// Serves a subscription that no upstream knows of, until the client leaves.
    pub async fn serve(&self, client: &Client, exchange: &Exchange, filter: Value) -> Value {
        let open = Open { subscriptions: self, id: exchange.id() };
        {
            let mut all = locked(&self.of_client);
            client.notify(
                ACKNOWLEDGED,
                json!({ "_meta": { meta::SUBSCRIPTION: open.id }, "notifications": filter }),
            );
            all.push(Subscription { id: open.id.clone(), filter, upstream_id: None });
        }
        exchange.end_turn();
        client.closed.cancelled().await;
        open.last_result()
    }

    /// Relays a subscription to a stateless upstream, until either side ends it.
    pub async fn relay(
        &self,
        client: &Client,
        exchange: &Exchange,
        filter: Value,
        send: impl FnOnce() -> Pending,
    ) -> Reply {
        let open = Open { subscriptions: self, id: exchange.id() };
        let sent = {
            // The lock keeps the acknowledgement back until the upstream's id is known.
            let mut all = locked(&self.of_client);
            let sent = send();
            all.push(Subscription { id: open.id.clone(), filter, upstream_id: Some(sent.id) });
            sent
        };
        client.closed.run_until_cancelled(sent.reply()).await.transpose()?;
        Ok(open.last_result())
    }

    /// Listens to the lists of a stateless upstream, for a client that has just begun a session.
    pub fn open_for_session(&self, peer: &Peer) {
        let every_list = LISTS.into_iter().map(|(_, key)| (key, true)).collect();
        let filter = supported_part(&every_list, peer.capabilities());
        if peer.is_stateless && filter != json!({}) {
            locked(&self.for_session).insert(None, peer.request(LISTEN, json!({ "notifications": filter })));
        }
    }

    /// Handles `resources/subscribe` or `resources/unsubscribe` for a stateless upstream, which has neither.
    pub fn set_resource(&self, peer: &Peer, uri: &str, is_wanted: bool) -> Answer {
        if peer.capabilities()["resources"]["subscribe"] != true {
            return Err(wire::error(code::METHOD_NOT_FOUND, "the server has no subscriptions to resources"));
        }
        let (mut open, key) = (locked(&self.for_session), Some(uri.to_owned()));
        if is_wanted {
            let params = json!({ "notifications": { "resourceSubscriptions": [uri] } });
            open.entry(key).or_insert_with(|| peer.request(LISTEN, params));
        } else {
            open.remove(&key);
        }
        Ok(json!({}))
    }

    /// Passes on a notification of the upstream that belongs to no request. `tag` is the id of its subscription.
    pub fn deliver(&self, client: &Client, method: &str, tag: Option<Value>, params: Value) {
        let mut is_claimed = false;
        for subscription in locked(&self.of_client).iter() {
            let is_meant = match &tag {
                Some(tag) => subscription.upstream_id.is_some_and(|id| *tag == id),
                None => asks_for(&subscription.filter, method, &params),
            };
            if is_meant {
                let mut params = params.clone();
                wire::object_at(&mut params, "_meta")
                    .insert(meta::SUBSCRIPTION.to_owned(), subscription.id.clone());
                client.notify(method, params);
                is_claimed = tag.is_some();
            }
        }
        if !is_claimed && method != ACKNOWLEDGED && client.has_session() {
            client.notify(method, params);
        }
    }
}

fn asks_for(filter: &Value, method: &str, params: &Value) -> bool {
    if method == "notifications/resources/updated" {
        // An update may name a part of the resource that was subscribed to.
        let covers = |uri: &Value| json::text(&params["uri"]).starts_with(json::text(uri));
        return json::items(&filter["resourceSubscriptions"]).iter().any(covers);
    }
    LISTS
        .iter()
        .any(|(list, key)| filter[key] == true && method == format!("notifications/{list}/list_changed"))
}
