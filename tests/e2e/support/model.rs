//! A scripted model that speaks Chat Completions.

use std::sync::Mutex;

use serde_json::{Value, json};

use super::{Fixture, Response, Web};

/// A reply with only text.
pub fn say(text: &str) -> Value {
    json!({ "choices": [{ "finish_reason": "stop", "message": { "role": "assistant", "content": text } }] })
}

/// A reply that calls a tool, named `server__tool`.
pub fn call(tool: &str, arguments: Value) -> Value {
    let function = json!({ "name": tool, "arguments": arguments.to_string() });
    let calls =
        json!([{ "id": format!("call_{}", fastrand::u32(..)), "type": "function", "function": function }]);
    json!({ "choices": [{ "finish_reason": "tool_calls", "message": { "role": "assistant", "tool_calls": calls } }] })
}

pub struct Model {
    pub web: Web,
}

impl Model {
    /// Becomes the agent's model. Past its last reply it says "Done."
    pub fn playing(fixture: &mut Fixture, replies: Vec<Value>) -> Self {
        let replies = Mutex::new(replies.into_iter());
        let next =
            move |_: &_| Response::json(&replies.lock().unwrap().next().unwrap_or_else(|| say("Done.")));
        Self::behind(fixture, Web::start(next))
    }

    pub fn behind(fixture: &mut Fixture, web: Web) -> Self {
        fixture.env("HOOKCAGE_PROVIDER", "openai").env("OPENAI_COMPAT_MODEL", "agent-model");
        fixture
            .env("OPENAI_COMPAT_API_KEY", "provider-key-0123")
            .env("OPENAI_COMPAT_BASE_URL", format!("{}/v1", web.url));
        Self { web }
    }

    pub fn bodies(&self) -> Vec<Value> {
        self.web.requests().iter().map(|request| request.json()).collect()
    }

    /// The tool results in the last request: all that the model has read from tools and hooks.
    pub fn tool_results(&self) -> Vec<String> {
        let last = self.bodies().pop().unwrap();
        let results = last["messages"].as_array().unwrap().iter().filter(|message| message["role"] == "tool");
        results.map(|message| message["content"].as_str().unwrap().to_owned()).collect()
    }
}
