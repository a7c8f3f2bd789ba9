//! Gets a stateless client's roots for an older upstream. Such a server asks for them as it starts, when no call is
//! open through which the client could be asked.

use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use serde_json::{Value, json};
use tokio::{sync::oneshot, time::timeout};

use super::{client::Client, exchange::Exchange};
use crate::{
    mcp::peer::Peer,
    types::{json, mutex::locked},
};

pub const LIST_ROOTS: &str = "roots/list";

/// How long a call waits for the upstream to ask for the roots again.
const ASK_WAIT: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Roots {
    /// Whether the upstream has asked for the roots in vain.
    are_missed: AtomicBool,
    /// Takes the id of the upstream's next request for the roots.
    waiter: Mutex<Option<oneshot::Sender<Value>>>,
}

impl Roots {
    pub fn note_missed(&self) {
        self.are_missed.store(true, Ordering::Relaxed);
    }

    /// Hands a request for the roots to the call that has fetched them. Returns false if there is none.
    pub fn hand_over(&self, id: &Value) -> bool {
        locked(&self.waiter).take().is_some_and(|waiter| waiter.send(id.clone()).is_ok())
    }

    /// Fetches the roots before a call goes on, if the upstream has missed them, and has it ask for them again.
    pub async fn supply(&self, client: &Client, exchange: &Arc<Exchange>, peer: &Peer) {
        if exchange.capabilities().get("roots").is_none() || !self.are_missed.swap(false, Ordering::Relaxed) {
            return;
        }
        let request = json::fields(json!({ "roots": { "method": LIST_ROOTS } }));
        let mut responses = client.inputs(Some(exchange), request).await.unwrap_or_default();
        let Some(roots) = responses.remove("roots").filter(Value::is_object) else { return };
        let (waiter, asked) = oneshot::channel();
        *locked(&self.waiter) = Some(waiter);
        peer.channel.notify("notifications/roots/list_changed", Value::Null);
        if let Ok(Ok(id)) = timeout(ASK_WAIT, asked).await {
            peer.channel.respond(&id, Ok(roots));
        }
    }
}
