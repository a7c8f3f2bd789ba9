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

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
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
                    (_, Some("text")) if is_text(&block["text"]) => self.settled()?,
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
            Some("tool") => self.result(&item["tool_call_id"], &item["content"]),
            Some("system" | "user" | "assistant") => {
                let calls = list(&item["tool_calls"]);
                ensure!(item.get("tool_calls").is_none() || !calls.is_empty(), "an empty list of calls");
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
        let web = Web::start(move |request| {
            if let Err(why) = self.check(request) {
                let message = format!("{self:?}: {why}");
                return Response::new(400, json!({ "error": { "message": message } }).to_string());
            }
            let step = steps.lock().unwrap().next().unwrap_or(Step::saying("Done."));
            if step.hangs {
                std::thread::sleep(PATIENCE * 2);
            }
            Response::json(&self.reply(step))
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
        ensure!(body["model"] == "agent-model" && body[limit].as_u64() > Some(0), "no model or no limit");
        ensure!(body.get("tools").is_none_or(|tools| !list(tools).is_empty()), "an empty list of tools");
        let mut names = BTreeSet::new();
        for tool in list(&body["tools"]) {
            let tool = if matches!(self, Self::Chat) { &tool["function"] } else { tool };
            ensure!(is_name(&tool["name"]) && names.insert(tool["name"].to_string()), "a bad name: {tool}");
            let is_whole = matches!(self, Self::Messages) || tool[schema]["properties"].is_object();
            ensure!(tool[schema]["type"] == "object" && is_whole, "a bad schema: {tool}");
        }
        let mut pairs = ToolCallPairs::default();
        if matches!(self, Self::Messages) {
            ensure!(header("x-api-key") == KEY && header("anthropic-version") == "2023-06-01", "bad headers");
            pairs.messages(list(&body[history]))?;
            ensure!(pairs.used.is_empty() || !names.is_empty(), "tool blocks need `tools`");
        } else {
            ensure!(header("authorization") == format!("Bearer {KEY}"), "a bad key");
            list(&body[history]).iter().try_for_each(|item| pairs.item(item))?;
        }
        pairs.settled()
    }

    fn reply(self, Step { text, tools, tokens, cut_off, .. }: Step) -> Value {
        let calls = tools.iter().map(|name| (format!("call_{}", fastrand::u64(..)), name));
        let ending = |cut, called, done| {
            if cut_off {
                cut
            } else if tools.is_empty() {
                done
            } else {
                called
            }
        };
        let (half, arguments) = (tokens / 2, json!({ "n": 1 }));
        match self {
            Self::Messages => {
                let calls = calls.map(
                    |(id, name)| json!({ "type": "tool_use", "id": id, "name": name, "input": arguments }),
                );
                let said = (!text.is_empty()).then(|| json!({ "type": "text", "text": text }));
                json!({
                    "content": said.into_iter().chain(calls).collect::<Value>(),
                    "stop_reason": ending("max_tokens", "tool_use", "end_turn"),
                    "usage": { "input_tokens": 0, "cache_read_input_tokens": half, "output_tokens": half },
                })
            }
            Self::Chat => {
                let calls = calls.map(|(id, name)| {
                    json!({ "type": "function", "id": id, "function": { "name": name, "arguments": arguments.to_string() } })
                });
                let message =
                    json!({ "role": "assistant", "content": text, "tool_calls": calls.collect::<Value>() });
                json!({
                    "choices": [{ "message": message, "finish_reason": ending("length", "tool_calls", "stop") }],
                    "usage": { "prompt_tokens": half, "completion_tokens": half },
                })
            }
            Self::Responses => {
                let calls = calls.map(|(id, name)| {
                    json!({ "type": "function_call", "call_id": id, "name": name, "arguments": arguments.to_string() })
                });
                let thought =
                    json!({ "type": "reasoning", "content": [{ "type": "reasoning_text", "text": "Hm." }] });
                let said = json!({ "type": "message", "content": [{ "type": "output_text", "text": text }] });
                let output: Value = [thought, said].into_iter().chain(calls).collect();
                json!({
                    "output": output,
                    "status": ending("incomplete", "completed", "completed"),
                    "usage": { "input_tokens": half, "output_tokens": half },
                })
            }
        }
    }
}
