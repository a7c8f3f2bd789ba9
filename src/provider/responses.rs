//! Builds requests and parses replies for OpenAI's Responses API, without storing state on the server.

use serde_json::{Value, json};

use super::{
    conversation::{AssistantTurn, Delta, Finish, OnDelta, Original, Reply, Request, ToolCall, Turn},
    quirks::{Quirk, Quirks},
    stream::Assembler,
};
use crate::types::json::{items, text};

pub fn body(model: &str, request: &Request<'_>, quirks: &Quirks) -> Value {
    let mut input = Vec::new();
    for turn in request.turns {
        match turn {
            Turn::User(said) => input.push(json!({ "role": "user", "content": said })),
            Turn::Assistant(turn) => {
                input.extend(output(turn, quirks));
                input.extend(turn.exchanges.iter().map(|exchange| {
                    json!({ "type": "function_call_output", "call_id": exchange.call.id, "output": exchange.result })
                }));
            }
        }
    }
    let mut body = json!({
        "model": model,
        "instructions": request.system,
        "input": input,
        "max_output_tokens": request.max_tokens,
        "store": false,
    });
    if !quirks.has(Quirk::RejectsEncryptedReasoning) {
        // The server stores nothing, so a reasoning item can go back only with its content.
        body["include"] = json!(["reasoning.encrypted_content"]);
    }
    if !request.tools.is_empty() {
        // Strict mode would refuse most of the schemas that MCP servers write.
        let tools = request.tools.iter().map(|tool| {
            json!({
                "type": "function",
                "name": tool.name,
                "description": tool.description,
                "parameters": tool.schema,
                "strict": false,
            })
        });
        body["tools"] = tools.collect();
    }
    body
}

/// Returns the provider's own items in their order, and then the calls that are not among them.
fn output(turn: &AssistantTurn, quirks: &Quirks) -> Vec<Value> {
    let own = match quirks.original(turn) {
        Original::Items(items) => items.clone(),
        _ if turn.text.is_empty() => Vec::new(),
        // llama.cpp knows an assistant's message only by its `type`.
        _ => vec![
            json!({ "type": "message", "content": [{ "type": "output_text", "text": turn.text, "annotations": [] }] }),
        ],
    };
    let mut calls = turn.exchanges.iter().map(|exchange| &exchange.call);
    let mut output = Vec::new();
    for mut item in own {
        if item["type"] == "message" {
            item["role"] = "assistant".into();
        }
        if item["type"] == "function_call" {
            output.extend(calls.next().map(|call| function_call(item, call)));
        } else {
            output.push(item);
        }
    }
    // OpenAI refuses reasoning without the item that follows it.
    while output.pop_if(|item| item["type"] == "reasoning").is_some() {}
    output.extend(calls.map(|call| function_call(json!({ "type": "function_call" }), call)));
    output
}

fn function_call(mut item: Value, call: &ToolCall) -> Value {
    item["call_id"] = call.id.as_str().into();
    item["name"] = call.wire_name().into();
    item["arguments"] = call.wire_text(&item["arguments"]);
    item
}

pub fn reply(answer: &Value) -> Option<Reply> {
    let finish = match (text(&answer["status"]), text(&answer["incomplete_details"]["reason"])) {
        ("failed" | "cancelled", _) => return None,
        ("incomplete", "content_filter") => Finish::Refused,
        ("incomplete", _) => Finish::OutOfTokens,
        _ => Finish::Done,
    };
    let output = answer["output"].as_array()?;
    let mut reply = Reply { finish, original: Original::Items(output.clone()), ..Reply::default() };
    for item in output {
        match text(&item["type"]) {
            "function_call" => {
                let name = item["name"].as_str()?;
                reply.calls.push(ToolCall::with_text_arguments(&item["call_id"], name, &item["arguments"]));
            }
            "reasoning" => {
                let parts = items(&item["summary"]).iter().chain(items(&item["content"]));
                reply.reasoning.extend(parts.map(|part| text(&part["text"])));
            }
            "message" => {
                for part in items(&item["content"]) {
                    reply.text.extend([text(&part["text"]), text(&part["refusal"])]);
                    if part["type"] == "refusal" {
                        reply.finish = Finish::Refused;
                    }
                }
            }
            _ => {}
        }
    }
    Some(reply)
}

/// Collects a streamed reply. The last event repeats it whole, so the pieces are only shown.
#[derive(Default)]
pub struct Events {
    finished_items: Vec<Value>,
    response: Value,
}

impl Assembler for Events {
    fn feed(&mut self, mut event: Value, on_delta: OnDelta<'_>) -> bool {
        let kind = event["type"].take();
        match text(&kind).trim_start_matches("response.") {
            "output_text.delta" | "refusal.delta" => on_delta(Delta::Text(text(&event["delta"]))),
            "reasoning_text.delta" | "reasoning_summary_text.delta" => {
                on_delta(Delta::Reasoning(text(&event["delta"])))
            }
            "output_item.done" => self.finished_items.push(event["item"].take()),
            status @ ("completed" | "incomplete" | "failed") if event["response"].is_object() => {
                self.response = event["response"].take();
                if self.response["status"].is_null() {
                    self.response["status"] = status.into();
                }
            }
            _ => {}
        }
        self.is_finished()
    }

    fn is_finished(&self) -> bool {
        self.response.is_object()
    }

    fn into_answer(self: Box<Self>) -> Value {
        let Self { finished_items, mut response } = *self;
        // Some servers do not repeat the items.
        if items(&response["output"]).is_empty() {
            response["output"] = finished_items.into();
        }
        response
    }
}
