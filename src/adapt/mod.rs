//! Implements `hookcage adapt`, the command hook of other agents. It reads one payload and answers with one
//! JSON object in the agent's dialect.

mod answer;
mod files;
pub mod input;
pub mod payload;
pub mod run;
pub mod session_file;
mod tool_name;
pub mod unknown_tools;

use std::{
    io,
    panic::{AssertUnwindSafe, catch_unwind},
    time::Instant,
};

use anyhow::anyhow;
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use crate::dialects::{agent::event_named, event::AgentEvent};
use payload::Payload;
use run::Invocation;

/// Reads the payload from standard input and returns the answer. Every error becomes an answer too, because
/// an agent takes any other output as permission to go on.
pub fn answer(invocation: Invocation, runtime: Result<&Runtime, &io::Error>) -> Value {
    let (began, agent) = (Instant::now(), invocation.agent);
    let input = input::read();
    let name = input.event_name().or(invocation.event.as_deref()).map(str::to_owned);
    let event = match name.as_deref() {
        Some(name) => event_named(name),
        // Without an event name, a tool call can still be recognized by its fields.
        None => input.looks_like_tool_call().then_some(AgentEvent::BeforeTool),
    };
    let Some(event) = event else { return json!({}) };
    let payload = input.parsed.and_then(|json| Payload::new(agent, event, json));
    let sender = payload.as_ref().map_or(agent, |payload| payload.sender);
    let capabilities = agent.capabilities_under(sender);
    let original = payload.as_ref().map(Payload::result_shape).unwrap_or_default();
    let reply = match (payload, runtime) {
        (Ok(payload), Ok(runtime)) => {
            let deadline = began + invocation.deadline.unwrap_or(event.deadline());
            let running = Box::pin(run::run(invocation, payload, capabilities, deadline));
            let ended = catch_unwind(AssertUnwindSafe(|| runtime.block_on(running)));
            ended.unwrap_or_else(|_| Err(anyhow!("hookcage crashed"))).map_err(|error| format!("{error:#}"))
        }
        (_, Err(error)) => Err(format!("hookcage cannot start: {error}")),
        (Err(why), _) => Err(format!("the agent's payload cannot be read: {why}")),
    };
    let reply = reply.unwrap_or_else(|why| answer::without_hooks(event, &why));
    answer::render(agent, event, &answer::degrade(reply, event, capabilities), original)
}
