//! Names the three wire formats, and passes each job on to the format's own module.

use std::collections::HashSet;

use serde_json::Value;

use super::{
    anthropic, chat, chat_stream,
    conversation::{Finish, Reply, Request, fresh_id},
    quirks::Quirks,
    responses, schema,
    stream::Assembler,
};

/// The wire format of a model API.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum WireFormat {
    Messages,
    Chat,
    Responses,
}

impl WireFormat {
    pub fn body(self, model: &str, request: &Request<'_>, quirks: &Quirks) -> Value {
        let offered = |tool| {
            if quirks.rejects_schema_of(tool) { schema::in_description(tool) } else { schema::offered(tool) }
        };
        let tools: Vec<_> = request.tools.iter().map(offered).collect();
        let request =
            &Request { tools: &tools, max_tokens: quirks.reply_limit(request.max_tokens), ..*request };
        match self {
            Self::Messages => anthropic::body(model, request, quirks),
            Self::Chat => chat::body(model, request, quirks),
            Self::Responses => responses::body(model, request, quirks),
        }
    }

    pub fn assembler(self) -> Box<dyn Assembler> {
        match self {
            Self::Messages => Box::new(anthropic::Events::default()),
            Self::Chat => Box::new(chat_stream::Chunks::default()),
            Self::Responses => Box::new(responses::Events::default()),
        }
    }

    /// Parses the answer to the request `sent`. Returns `None` if it is an error, or not a reply.
    pub fn reply(self, answer: &Value, sent: &Value) -> Option<Reply> {
        let mut reply = match self {
            Self::Messages => anthropic::reply(answer),
            Self::Chat => chat::reply(answer),
            Self::Responses => responses::reply(answer),
        }?;
        let mut ids = HashSet::new();
        for call in reply.calls.iter_mut().filter(|call| !ids.insert(call.id.clone())) {
            call.id = fresh_id();
        }
        let key = if self == Self::Chat { "completion_tokens" } else { "output_tokens" };
        let written = answer["usage"][key].as_u64().unwrap_or(0);
        // A total that leaves out the input says nothing about the context.
        reply.tokens = self.usage(answer).filter(|total| *total > written);
        // llama.cpp's Responses API says `completed` even where the limit cut the reply off.
        if reply.finish == Finish::Done && sent["max_output_tokens"] == written {
            reply.finish = Finish::OutOfTokens;
        }
        Some(reply)
    }

    /// Returns the total of input and output tokens that a reply reports.
    pub fn usage(self, reply: &Value) -> Option<u64> {
        let keys: &[&str] = match self {
            // Cached tokens are part of the context too, and only this API reports them separately.
            Self::Messages => {
                &["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens"]
            }
            Self::Chat => &["prompt_tokens", "completion_tokens"],
            Self::Responses => &["input_tokens", "output_tokens"],
        };
        let counts = keys.iter().filter_map(|key| reply["usage"][key].as_u64());
        counts.reduce(u64::saturating_add).max(reply["usage"]["total_tokens"].as_u64())
    }
}
