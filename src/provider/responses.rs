//! Builds requests and parses replies for OpenAI's Responses API, without storing state on the server.

use serde_json::{Value, json};

use super::conversation::{Finish, Reply, Request, ToolCall, Turn};
use crate::types::json::{items, text};

pub fn body(model: &str, request: &Request<'_>) -> Value {
    let mut input = Vec::new();
    for turn in request.turns {
        match turn {
            Turn::User(said) => input.push(json!({ "role": "user", "content": said })),
            Turn::Assistant(turn) => {
                if !turn.text.is_empty() {
                    input.push(json!({ "role": "assistant", "content": turn.text }));
                }
                input.extend(turn.exchanges.iter().map(|exchange| {
                    json!({
                        "type": "function_call",
                        "call_id": exchange.call.id,
                        "name": exchange.call.name,
                        "arguments": exchange.call.wire_arguments().to_string(),
                    })
                }));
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

pub fn reply(answer: &Value) -> Option<Reply> {
    let finish = match (text(&answer["status"]), text(&answer["incomplete_details"]["reason"])) {
        ("failed" | "cancelled", _) => return None,
        ("incomplete", "content_filter") => Finish::Refused,
        ("incomplete", _) => Finish::OutOfTokens,
        _ => Finish::Done,
    };
    let mut reply = Reply { finish, ..Reply::default() };
    for item in answer["output"].as_array()? {
        if item["type"] == "function_call" {
            let name = item["name"].as_str()?;
            reply.calls.push(ToolCall::with_text_arguments(&item["call_id"], name, &item["arguments"]));
        }
        for part in items(&item["content"]).iter().filter(|_| item["type"] == "message") {
            reply.text.extend([text(&part["text"]), text(&part["refusal"])]);
            if part["type"] == "refusal" {
                reply.finish = Finish::Refused;
            }
        }
    }
    Some(reply)
}
