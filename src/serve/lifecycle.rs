//! Implements the `_Stop` and `_PostCompact` tools. Each combines the text from the hooks and from the
//! upstream server within the caller's timeout.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::{server::Server, wire};
use crate::{
    pipeline::messages,
    provider::chat::content_text,
    types::{
        event::{Event, EventKind},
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
    pub(super) async fn lifecycle(&self, kind: EventKind, request: &Value) -> Value {
        let limit = self.settings.deadline;
        let deadline = Instant::now() + limit - MARGIN.min(limit / 4);
        let job = self.job();
        let mut event = Event { deadline: Some(deadline), ..Event::new(kind, Value::Null) };
        if kind == EventKind::Stop {
            event.fields.insert("rejections".to_owned(), locked(&self.turn).rejections.into());
        }
        let (own, theirs) = tokio::join!(job.advise(event), self.upstream_text(kind, request, deadline));
        let texts: Vec<String> = own.messages.into_iter().chain(theirs).collect();
        if kind == EventKind::Stop {
            let mut turn = locked(&self.turn);
            turn.client_calls_stop = true;
            turn.rejections += 1;
            if texts.is_empty() {
                (turn.job, turn.rejections) = (None, 0);
                self.tasks
                    .spawn(async move { job.watch_end(Event::new(EventKind::JobEnd, Value::Null)).await });
            }
        }
        wire::text_result(&texts.join("\n"), false)
    }

    async fn upstream_text(&self, kind: EventKind, request: &Value, deadline: Instant) -> Option<String> {
        let upstream =
            self.upstream.as_ref().filter(|upstream| upstream.lists(kind.tool()) != Some(false))?;
        match tokio::time::timeout_at(deadline.into(), upstream.request(request)).await {
            Ok(Ok(result)) if result["isError"] != true => {
                let said = content_text(&result["content"]);
                (!said.trim().is_empty()).then(|| {
                    messages::report(kind, &upstream.name(), &text::clip(&said, text::HOOK_TEXT_LIMIT), None)
                })
            }
            _ => {
                if upstream.lists(kind.tool()).is_some() {
                    self.session
                        .tell(&format!("{} of the upstream server failed, or was too slow.", kind.tool()));
                }
                None
            }
        }
    }
}
