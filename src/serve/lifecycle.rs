//! Implements the `_Stop` and `_PostCompact` tools. Each combines the text from the hooks and from the
//! upstream server within the caller's timeout.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::{exchange::Exchange, server::Server, upstream::Upstream};
use crate::{
    mcp::{
        round_trips::{self, NoInputs},
        task,
        tool_result::ToolResult,
        wire,
    },
    pipeline::messages,
    types::{
        event::{Event, EventKind},
        json,
        mutex::locked,
        text,
    },
};

const TOOLS: [(EventKind, &str); 2] = [
    (
        EventKind::Stop,
        "A lifecycle hook, for the agent and not for the model. Text is an objection to ending the turn.",
    ),
    (
        EventKind::PostCompact,
        "A lifecycle hook, for the agent and not for the model. Text goes into the fresh context.",
    ),
];

/// Time reserved from the caller's timeout for stopping the hooks and delivering the response.
const MARGIN: Duration = Duration::from_millis(300);

pub fn kind_of(tool: &str) -> Option<EventKind> {
    TOOLS.iter().map(|(kind, _)| *kind).find(|kind| kind.tool() == tool)
}

pub fn tools() -> impl Iterator<Item = Value> {
    let schema = json!({ "type": "object", "properties": {} });
    TOOLS.iter().map(move |(kind, description)| json!({ "name": kind.tool(), "description": description, "inputSchema": schema }))
}

impl Server {
    /// Handles a call to a lifecycle tool. The caller owns the stop budget, so every objection is passed on.
    pub(super) async fn lifecycle(&self, kind: EventKind, exchange: &Exchange) -> Value {
        let limit = self.settings.deadline;
        let deadline = Instant::now() + limit - MARGIN.min(limit / 4);
        // The hooks keep half of the time, however long the earlier messages take.
        let _ = tokio::time::timeout(limit / 2, exchange.turn()).await;
        let job = self.job();
        let mut event = Event { deadline: Some(deadline), ..Event::new(kind, Value::Null) };
        if kind == EventKind::Stop {
            event.fields.insert("rejections".to_owned(), locked(&self.turn).rejections.into());
        }
        let (own, theirs) = tokio::join!(job.advise(event), self.upstream_text(kind, exchange, deadline));
        let texts: Vec<String> = own.messages.into_iter().chain(theirs).collect();
        if kind == EventKind::Stop {
            let mut turn = locked(&self.turn);
            turn.client_calls_stop = true;
            turn.rejections += 1;
            if texts.is_empty() {
                (turn.job, turn.rejections) = (None, 0);
                self.running
                    .spawn(async move { job.watch_end(Event::new(EventKind::JobEnd, Value::Null)).await });
            }
        }
        wire::text_result(&texts.join("\n"), false)
    }

    async fn upstream_text(&self, kind: EventKind, exchange: &Exchange, deadline: Instant) -> Option<String> {
        let Some(upstream) =
            self.upstream.get().filter(|upstream| upstream.lists(kind.tool()) != Some(false))
        else {
            exchange.end_turn();
            return None;
        };
        match tokio::time::timeout_at(deadline.into(), call_upstream(upstream, kind, exchange)).await {
            Ok(Some(result)) if !result.is_error => (!result.text.trim().is_empty()).then(|| {
                let mut said = Value::from(result.text);
                self.mask(&mut said);
                messages::report(
                    kind,
                    &upstream.name(),
                    &text::clip(json::text(&said), text::HOOK_TEXT_LIMIT),
                    None,
                )
            }),
            _ => {
                exchange.end_turn();
                if upstream.lists(kind.tool()).is_some() {
                    self.session
                        .tell(&format!("{} of the upstream server failed, or was too slow.", kind.tool()));
                }
                None
            }
        }
    }
}

/// Calls the upstream's own hook tool. No tool-call hook sees this call, so it gets none of the client's arguments.
async fn call_upstream(upstream: &Upstream, kind: EventKind, exchange: &Exchange) -> Option<ToolResult> {
    let (method, mut params) = ("tools/call", json!({ "name": kind.tool(), "arguments": {} }));
    let peer = upstream.peer(exchange, &params).await.ok()?;
    let sent = peer.request(method, params.clone());
    exchange.end_turn();
    let result = round_trips::finish(&peer, method, &mut params, sent, &NoInputs).await.ok()?;
    ToolResult::parse(task::resolve(&peer, &params, result, &NoInputs).await.ok()?).ok()
}
