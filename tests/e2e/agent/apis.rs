//! Stand-ins for the three model APIs, which refuse what the real ones refuse.

use std::{collections::BTreeSet, sync::Mutex};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use crate::support::*;

const KEY: &str = "provider-key-0123";

#[derive(Clone, Copy, Debug)]
pub enum Api {
    Messages,
    Chat,
    Responses,
}

pub const APIS: [Api; 3] = [Api::Messages, Api::Chat, Api::Responses];

/// One reply of the model, in no API's words.
#[derive(Clone, Copy, Default)]
pub struct Step {
    pub text: &'static str,
    pub tools: &'static [&'static str],
    pub tokens: u64,
    pub cut_off: bool,
    pub refuses: bool,
    /// The reply never comes.
    pub hangs: bool,
}

impl Step {
    pub fn saying(text: &'static str) -> Self {
        Self { text, ..Self::default() }
    }

    pub fn calling(tools: &'static [&'static str]) -> Self {
        Self { tools, ..Self::default() }
    }
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn error(status: u16, message: &str) -> Response {
    Response::new(status, json!({ "error": { "message": message } }).to_string()).header("retry-after", "0")
}

pub fn stream_of(events: &[String]) -> Response {
    Response::new(200, events.concat()).header("content-type", "text/event-stream; charset=utf-8")
}

fn is_name(value: &Value) -> bool {
    let fits = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
    value.as_str().is_some_and(|name| (1..=64).contains(&name.len()) && name.chars().all(fits))
}

fn is_text(value: &Value) -> bool {
    value.as_str().is_some_and(|text| !text.trim().is_empty())
}

/// Pairs each tool call with its result.
#[derive(Default)]
struct ToolCallPairs {
    used: BTreeSet<String>,
    open: BTreeSet<String>,
}

impl ToolCallPairs {
    fn call(&mut self, id: &Value, name: &Value, arguments: &Value) -> Result<()> {
        ensure!(is_name(id) && is_name(name) && arguments.is_object(), "a malformed tool call");
        ensure!(self.used.insert(id.to_string()), "tool call ids must be unique");
        self.open.insert(id.to_string());
        Ok(())
    }

    fn function(&mut self, id: &Value, function: &Value) -> Result<()> {
        let arguments =
            serde_json::from_str(function["arguments"].as_str().context("arguments must be text")?)?;
        self.call(id, &function["name"], &arguments)
    }

    fn result(&mut self, id: &Value, content: &Value) -> Result<()> {
        ensure!(self.open.remove(&id.to_string()), "a tool result must follow its call");
        ensure!(is_text(content), "a tool result must hold text");
        Ok(())
    }

    fn settled(&self) -> Result<()> {
        ensure!(self.open.is_empty(), "no result follows the calls {:?}", self.open);
        Ok(())
    }

    fn messages(&mut self, messages: &[Value]) -> Result<()> {
        ensure!(messages.len() % 2 == 1, "the last message must be the user's");
        for (message, role) in messages.iter().zip(["user", "assistant"].into_iter().cycle()) {
            ensure!(message["role"] == role && !list(&message["content"]).is_empty(), "roles must alternate");
            for block in list(&message["content"]) {
                match (role, block["type"].as_str()) {
                    ("assistant", Some("tool_use")) => {
                        self.call(&block["id"], &block["name"], &block["input"])?
                    }
                    ("user", Some("tool_result")) => self.result(&block["tool_use_id"], &block["content"])?,
                    ("assistant", Some("text")) if is_text(&block["text"]) => {}
                    ("user", Some("text")) if is_text(&block["text"]) => self.settled()?,
                    ("assistant", Some("thinking")) if block["signature"].is_string() => {}
                    ("assistant", Some("redacted_thinking")) if is_text(&block["data"]) => {}
                    _ => bail!("a bad block: {block}"),
                }
            }
            if role == "user" {
                self.settled()?;
            }
        }
        Ok(())
    }

    /// A message of Chat Completions, or an item of Responses.
    fn item(&mut self, item: &Value) -> Result<()> {
        match item["type"].as_str().or(item["role"].as_str()) {
            Some("function_call") => self.function(&item["call_id"], item),
            Some("function_call_output") => self.result(&item["call_id"], &item["output"]),
            Some("reasoning") => {
                ensure!(
                    is_text(&item["encrypted_content"]),
                    "Items are not persisted when `store` is set to false."
                );
                Ok(())
            }
            Some("message") => {
                ensure!(
                    item["role"] == "assistant" && item["content"][0]["text"].is_string(),
                    "a bad message"
                );
                self.settled()
            }
            Some("tool") => self.result(&item["tool_call_id"], &item["content"]),
            Some("system" | "user" | "assistant") => {
                let calls = list(&item["tool_calls"]);
                ensure!(item.get("tool_calls").is_none() || !calls.is_empty(), "an empty list of calls");
                ensure!(calls.len() <= 128, "tool_calls: array too long");
                ensure!(item["content"].is_string() || !calls.is_empty(), "a message needs content");
                self.settled()?;
                calls.iter().try_for_each(|call| self.function(&call["id"], &call["function"]))
            }
            _ => bail!("a bad item: {item}"),
        }
    }
}

impl Api {
    /// Becomes the agent's model. Past its last step it says "Done."
    pub fn playing(self, fixture: &mut Fixture, steps: Vec<Step>) -> Model {
        let steps = Mutex::new(steps.into_iter());
        self.serving(fixture, move |body| {
            let step = steps.lock().unwrap().next().unwrap_or(Step::saying("Done."));
            if step.hangs {
                std::thread::sleep(PATIENCE * 2);
            }
            self.respond(body, &self.reply(step))
        })
    }

    /// Sends a reply, as a stream if the request asks for one.
    pub fn respond(self, body: &Value, reply: &Value) -> Response {
        if body["stream"] != true {
            return Response::json(reply);
        }
        let mut reply = reply.clone();
        if matches!(self, Self::Chat) && body["stream_options"]["include_usage"] != true {
            reply["usage"].take();
        }
        stream_of(&self.events(&reply))
    }

    /// Becomes the agent's model. `answer` gets the body of each request that the API accepts.
    pub fn serving(
        self,
        fixture: &mut Fixture,
        answer: impl Fn(&Value) -> Response + Send + Sync + 'static,
    ) -> Model {
        let web = Web::start(move |request| {
            if let Err(why) = self.check(request) {
                return error(400, &format!("{self:?}: {why}"));
            }
            answer(&request.json())
        });
        let model = Model::behind(fixture, web);
        match self {
            Self::Chat => &mut *fixture,
            Self::Responses => fixture.env("OPENAI_COMPAT_API", "responses"),
            Self::Messages => fixture.env("HOOKCAGE_PROVIDER", "anthropic").env("ANTHROPIC_API_KEY", KEY),
        };
        fixture.env("ANTHROPIC_BASE_URL", &model.web.url).env("ANTHROPIC_MODEL", "agent-model");
        model
    }

    fn check(self, request: &Request) -> Result<()> {
        let header = |name| request.headers.get(name).map_or("", String::as_str);
        let (path, limit, history, schema) = match self {
            Self::Messages => ("/v1/messages", "max_tokens", "messages", "input_schema"),
            Self::Chat => ("/v1/chat/completions", "max_completion_tokens", "messages", "parameters"),
            Self::Responses => ("/v1/responses", "max_output_tokens", "input", "parameters"),
        };
        let body = request.json();
        ensure!(request.method == "POST" && request.path == path, "no such endpoint");
        let limit =
            body[limit].as_u64().or(body["max_tokens"].as_u64().filter(|_| matches!(self, Self::Chat)));
        ensure!(body["model"] == "agent-model" && limit > Some(0), "no model or no limit");
        ensure!(body.get("stream_options").is_none() || body["stream"] == true, "options without a stream");
        ensure!(body.get("tools").is_none_or(|tools| !list(tools).is_empty()), "an empty list of tools");
        let mut names = BTreeSet::new();
        for tool in list(&body["tools"]) {
            let tool = if matches!(self, Self::Chat) { &tool["function"] } else { tool };
            ensure!(is_name(&tool["name"]) && names.insert(tool["name"].to_string()), "a bad name: {tool}");
            let is_whole = matches!(self, Self::Messages) || tool[schema]["properties"].is_object();
            ensure!(tool[schema]["type"] == "object" && is_whole, "a bad schema: {tool}");
            let has_union =
                ["oneOf", "anyOf", "allOf", "enum", "not"].iter().any(|key| tool[schema].get(key).is_some());
            ensure!(!has_union, "the schema does not support oneOf, allOf, or anyOf at the top level");
            let mut properties = tool[schema]["properties"].as_object().into_iter().flatten();
            let is_bare = |property: &Value| property["type"] == "array" && property["items"].is_null();
            ensure!(!properties.any(|(_, property)| is_bare(property)), "array schema missing items");
        }
        let mut pairs = ToolCallPairs::default();
        if matches!(self, Self::Messages) {
            ensure!(header("x-api-key") == KEY && header("anthropic-version") == "2023-06-01", "bad headers");
            pairs.messages(list(&body[history]))?;
            ensure!(pairs.used.is_empty() || !names.is_empty(), "tool blocks need `tools`");
        } else {
            ensure!(header("authorization") == format!("Bearer {KEY}"), "a bad key");
            list(&body[history]).iter().try_for_each(|item| pairs.item(item))?;
            // llama.cpp's words.
            let is_untyped = |item: &Value| item["role"] == "assistant" && item["type"] != "message";
            ensure!(!list(&body["input"]).iter().any(is_untyped), "Cannot determine type of 'item'");
        }
        pairs.settled()
    }

    pub fn reply(self, Step { text, tools, tokens, cut_off, refuses, .. }: Step) -> Value {
        let calls = tools.iter().map(|name| (format!("call_{}", fastrand::u64(..)), name));
        let ending = |refused, cut, called, done| {
            if refuses {
                refused
            } else if cut_off {
                cut
            } else if tools.is_empty() {
                done
            } else {
                called
            }
        };
        let (half, arguments) = (tokens / 2, json!({ "n": 1 }));
        let written = if cut_off { r#"{"n":"#.to_owned() } else { arguments.to_string() };
        match self {
            Self::Messages => {
                let calls = calls.map(
                    |(id, name)| json!({ "type": "tool_use", "id": id, "name": name, "input": arguments }),
                );
                let said = (!text.is_empty()).then(|| json!({ "type": "text", "text": text }));
                json!({
                    "content": said.into_iter().chain(calls).collect::<Value>(),
                    "stop_reason": ending("refusal", "max_tokens", "tool_use", "end_turn"),
                    "usage": { "input_tokens": 0, "cache_read_input_tokens": half, "output_tokens": half },
                })
            }
            Self::Chat => {
                let calls = calls.map(|(id, name)| {
                    json!({ "type": "function", "id": id, "function": { "name": name, "arguments": written } })
                });
                let message =
                    json!({ "role": "assistant", "content": text, "tool_calls": calls.collect::<Value>() });
                json!({
                    "choices": [{ "message": message, "finish_reason": ending("content_filter", "length", "tool_calls", "stop") }],
                    "usage": { "prompt_tokens": half, "completion_tokens": half },
                })
            }
            Self::Responses => {
                let calls = calls.map(|(id, name)| {
                    json!({ "type": "function_call", "call_id": id, "name": name, "arguments": written })
                });
                let thought = json!({ "type": "reasoning", "summary": [{ "type": "summary_text", "text": "Hm." }], "encrypted_content": "gAAA" });
                let said = json!({ "type": "message", "role": "assistant", "content": [{ "type": "output_text", "text": text }] });
                let output: Value = [thought, said].into_iter().chain(calls).collect();
                json!({
                    "output": output,
                    "status": ending("incomplete", "incomplete", "completed", "completed"),
                    "incomplete_details": refuses.then(|| json!({ "reason": "content_filter" })),
                    "usage": { "input_tokens": half, "output_tokens": half },
                })
            }
        }
    }
}
