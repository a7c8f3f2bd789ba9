//! Reads a streamed reply, which is a series of server-sent events, into the JSON of a whole reply.

use std::{
    pin::pin,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};

use anyhow::anyhow;
use bytes::Bytes;
use futures::{Stream, StreamExt, stream};
use serde_json::{Value, json};
use sse_stream::SseByteStream;

use super::{conversation::OnDelta, transport::Failure};
use crate::types::{javascript_json, json, quantity::Size};

/// The most bytes of one stream. Each token comes in an event of a few hundred bytes.
const STREAM_LIMIT: usize = 64 * 1024 * 1024;

/// Collects the events of one API.
pub trait Assembler: Send {
    /// Takes an event, and returns whether it is the last.
    fn feed(&mut self, event: Value, on_delta: OnDelta<'_>) -> bool;

    /// Checks whether the model has finished, even if the last event has not come.
    fn is_finished(&self) -> bool;

    /// Checks whether `[DONE]` would end a whole reply. Gateways also send it after a stream that broke off.
    fn may_end(&self) -> bool {
        self.is_finished()
    }

    /// Returns the reply in the form that it has without streaming.
    fn into_answer(self: Box<Self>) -> Value;
}

/// Returns the whole reply, or an object with the `error` that the stream reported.
pub async fn read(
    body: impl Stream<Item = reqwest::Result<Bytes>>,
    mut assembler: Box<dyn Assembler>,
    on_delta: OnDelta<'_>,
) -> Result<Value, Failure> {
    let (in_all, in_event) = (AtomicUsize::new(0), AtomicUsize::new(0));
    let limited = body.map(|chunk| {
        let chunk = chunk.map_err(|error| Failure::while_reading(error.without_url().into()))?;
        for (count, limit, what) in
            [(&in_all, STREAM_LIMIT, ""), (&in_event, json::SIZE_LIMIT, "an event of ")]
        {
            if count.fetch_add(chunk.len(), Relaxed) + chunk.len() > limit {
                let why = anyhow!("{what}the model's reply is larger than {}", Size(limit as u64));
                return Err(Failure::Final(why));
            }
        }
        Ok(chunk)
    });
    // Some servers leave out the blank line that ends the last event.
    let mut events = pin!(SseByteStream::new(limited.chain(stream::iter([Ok(Bytes::from_static(b"\n\n"))]))));
    let failure = loop {
        let event = match events.next().await {
            Some(Ok(event)) => event,
            Some(Err(error)) => break failure_of(error),
            None => break Failure::ended_early(),
        };
        in_event.store(0, Relaxed);
        let data = event.data.as_deref().unwrap_or_default().trim();
        if data == "[DONE]" && assembler.may_end() {
            return Ok(assembler.into_answer());
        }
        let name = event.event.as_deref().unwrap_or_default();
        let mut fields = match javascript_json::parse(data) {
            Ok(fields @ Value::Object(_)) => fields,
            _ if name == "error" => return Ok(json!({ "error": data })),
            _ if name == "ping" || ["", "[DONE]"].contains(&data) => continue,
            // Going on without this event could change a tool's arguments.
            _ => {
                break Failure::Transient(anyhow!(
                    "the model's reply broke off at an event that is not JSON; try again"
                ));
            }
        };
        if !fields["error"].is_null() {
            return Ok(json!({ "error": fields["error"].take() }));
        }
        if fields["type"].is_null() {
            fields["type"] = name.into();
        }
        if fields["type"] == "error" {
            return Ok(json!({ "error": fields }));
        }
        if assembler.feed(fields, on_delta) {
            return Ok(assembler.into_answer());
        }
    };
    match failure {
        Failure::Transient(_) if assembler.is_finished() => Ok(assembler.into_answer()),
        failure => Err(failure),
    }
}

fn failure_of(error: sse_stream::Error) -> Failure {
    match error {
        sse_stream::Error::Body(error) => {
            error.downcast().map_or_else(|error| Failure::Final(anyhow!(error)), |ours| *ours)
        }
        error => Failure::Final(anyhow!(error).context("the model's reply cannot be read")),
    }
}

/// Appends a piece of text to a field of an object, and creates the field if it is missing.
pub fn append(field: &mut Value, piece: &str) {
    match field {
        Value::String(text) => text.push_str(piece),
        other => *other = piece.into(),
    }
}
