//! Fuzzes the parsers of what other programs send.

use std::{path::Path, time::SystemTime};

use futures::FutureExt;
use serde_json::json;

use crate::{
    adapt::{input::Input, payload::Payload},
    author::fuzz::{
        coverage::instrument::instrument,
        words::{ComponentStrings, Dictionary, source::Literals},
    },
    dialects::{
        agent::{Agent, event_named},
        event::AgentEvent,
        past_sessions::{FORMATS, steps::Steps},
    },
    history::{entry::Entry, replay},
    install::oci_manifest::Search,
    mcp::{hook::answer_of, outline::Outline, reader, tool_result::ToolResult, wire::Message},
    provider::{
        WireFormat,
        conversation::{AssistantTurn, Request, ToolSpec, Turn},
        error::ProviderError,
        quirks::{Quirk, Quirks},
        script::Script,
        stream,
    },
    services::gateway,
    types::{
        action::{self, Base},
        event::{Event, EventKind},
        json,
    },
};

/// Parses an OCI registry's manifest or index.
pub fn artifact(bytes: &[u8]) -> bool {
    Search::default().read(bytes).is_ok()
}

/// Reads and instruments a component, as `hookcage fuzz` does.
pub fn component(bytes: &[u8]) -> bool {
    Dictionary::new(Literals::in_source(&String::from_utf8_lossy(bytes)), ComponentStrings::of(bytes));
    instrument(bytes).is_ok()
}

/// Parses a line of the audit log or of the event log.
pub fn log(bytes: &[u8]) -> bool {
    let case = replay::parse(bytes).map(|record| replay::case_text(&record));
    case.is_some() || serde_json::from_slice::<Entry>(bytes).is_ok()
}

/// Parses an MCP hook's answer, given as a whole tool result or as its text.
pub fn mcp_answer(bytes: &[u8]) -> bool {
    let as_text =
        || ToolResult { text: String::from_utf8_lossy(bytes).into_owned(), ..ToolResult::default() };
    let whole = serde_json::from_slice(bytes).ok().and_then(|result| ToolResult::parse(result).ok());
    let result = whole.unwrap_or_else(as_text);
    let vetted = |kind: &&EventKind| {
        let answer = answer_of(result.clone(), **kind, true);
        answer.and_then(|said| said.answer.validate(&Event::new(**kind, json!({})), true)).is_ok()
    };
    EventKind::ALL.iter().filter(vetted).count() > 0
}

/// Parses a line of JSON-RPC, and searches it for an id as if it could not be parsed.
pub fn rpc_line(bytes: &[u8]) -> bool {
    Outline::of(bytes);
    reader::parse(&String::from_utf8_lossy(bytes)).ok().and_then(Message::parse).is_some()
}

/// Parses a model's reply, whole or streamed, and sends it back. Also parses an error, a tool's schema, a script of
/// replies, or a hook's request to the gateway.
pub fn model(bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes);
    let body = json::parse(&text).unwrap_or_default();
    let tools = [ToolSpec { name: "tool".to_owned(), description: String::new(), schema: body.clone() }];
    Quirk::explaining(&ProviderError::new(http::StatusCode::BAD_REQUEST, &text), u32::MAX, &tools);
    let mut replies = 0;
    for format in [WireFormat::Messages, WireFormat::Chat, WireFormat::Responses] {
        let chunks = futures::stream::iter([Ok(bytes.to_vec().into())]);
        let streamed = stream::read(chunks, format.assembler(), &|_| {}).now_or_never().and_then(Result::ok);
        let reply = format.reply(streamed.as_ref().unwrap_or(&body), &json!({}));
        replies += usize::from(reply.is_some());
        let turns = Vec::from_iter(reply.map(|reply| Turn::Assistant(AssistantTurn::of(&reply, "result"))));
        let request = Request { system: "", turns: &turns, tools: &tools, max_tokens: 1 };
        format.body("model", &request, &Quirks::default());
    }
    replies + gateway::parse_conversation(&body).1.len() > 0 || Script::parse(&text).is_ok()
}

/// Parses an agent's payload, down to its actions and the files of a patch.
pub fn payload(bytes: &[u8]) -> bool {
    let input = Input::of(bytes);
    let agent_event = input
        .event_name()
        .and_then(event_named)
        .or(input.looks_like_tool_call().then_some(AgentEvent::BeforeTool));
    let actions = |agent: &Agent| {
        let payload = Payload::new(*agent, agent_event?, input.parsed.clone().ok()?).ok()?;
        let (event, cwd, _) = (payload.event(), payload.cwd(), (payload.session(), payload.model()));
        let base = Base { cwd: &cwd, home: Path::new("/home/dev") };
        Some(action::of_event(&event, base, &[]))
    };
    Agent::ALL.iter().filter_map(actions).count() > 0
}

/// Parses an agent's transcript of a past session.
pub fn transcript(bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes);
    let records = Vec::from_iter(text.lines().filter_map(|line| json::parse(line).ok()));
    let mut steps = Steps::default();
    for format in &FORMATS {
        let mut parser = (format.parser)(Path::new(crate::platform::NOWHERE));
        for record in &records {
            (format.session_of)(record);
            parser.read(record, SystemTime::UNIX_EPOCH, &mut steps);
        }
    }
    steps.pop(true).is_some()
}
