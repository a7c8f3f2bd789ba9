//! Reads the fields of a payload that say under which circumstances an event happens, and spells them the same for
//! every agent. A field that the agent does not give is left out.

use serde_json::{Map, Value, json};

use crate::types::{event::EventKind, json};

/// The most bytes of an id or a name that are kept. Some of them are stored with the session.
const NAME_LIMIT: usize = 200;

/// Returns the first of these fields that holds any text.
fn name<'a>(payload: &'a Value, keys: &[&str]) -> Option<&'a str> {
    let text = keys.iter().map(|key| json::text(&payload[key])).find(|text| !text.is_empty())?;
    Some(&text[..text.floor_char_boundary(NAME_LIMIT)])
}

/// Returns the agent's id of the tool call.
pub fn call_id(payload: &Value) -> Option<&str> {
    name(payload, &["tool_use_id", "tool_call_id", "toolCallId"])
}

/// Returns the id of the subagent that the event happens in, or is about.
pub fn subagent_id(payload: &Value) -> Option<&str> {
    name(payload, &["agent_id", "agentId", "subagent_id"])
}

fn subagent(payload: &Value, kind: EventKind) -> Option<Value> {
    let id = subagent_id(payload);
    // Claude Code also gives a type to the main agent, when the person picks one with `--agent`.
    if id.is_none() && !matches!(kind, EventKind::SubagentStart | EventKind::SubagentStop) {
        return None;
    }
    let type_name = name(payload, &["agent_type", "agentType", "subagent_type", "agentName"]);
    Some(json!({ "id": id.unwrap_or_default(), "type": type_name.unwrap_or_default() }))
}

/// Returns the permission mode under Claude Code's name for it, if it has one.
pub fn permission_mode(payload: &Value) -> Option<&str> {
    Some(match name(payload, &["permission_mode", "composer_mode"])? {
        "agent" => "default",
        mode if mode.eq_ignore_ascii_case("plan") => "plan",
        mode => mode,
    })
}

fn source(payload: &Value) -> Option<&str> {
    name(payload, &["source"]).map(|source| if source == "new" { "startup" } else { source })
}

fn is_running(task: &Value) -> bool {
    !matches!(json::text(&task["status"]), "completed" | "failed" | "killed" | "stopped")
}

pub fn fields(payload: &Value, kind: EventKind) -> Map<String, Value> {
    let all = [
        ("call_id", call_id(payload).map(Value::from)),
        ("permission_mode", permission_mode(payload).map(Value::from)),
        ("subagent", subagent(payload, kind)),
        ("source", source(payload).filter(|_| kind == EventKind::SessionStart).map(Value::from)),
        (
            "background",
            payload["background_tasks"].as_array().map(|tasks| tasks.iter().any(is_running).into()),
        ),
    ];
    all.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(payload: Value, kind: EventKind) -> Value {
        fields(&payload, kind).into()
    }

    #[test]
    fn a_field_that_is_missing_or_of_another_type_is_left_out() {
        let odd = json!({ "tool_use_id": 7, "permission_mode": [], "agent_id": "", "background_tasks": {} });
        assert_eq!(read(odd, EventKind::Stop), json!({}));
    }

    #[test]
    fn the_main_agent_is_no_subagent_even_if_it_has_a_type() {
        assert_eq!(read(json!({ "agent_type": "reviewer" }), EventKind::Stop), json!({}));
        assert_eq!(
            read(json!({ "subagent_type": "explore" }), EventKind::SubagentStop),
            json!({ "subagent": { "id": "", "type": "explore" } })
        );
    }

    #[test]
    fn modes_and_sources_have_one_spelling() {
        assert_eq!(
            read(json!({ "composer_mode": "Plan", "source": "new" }), EventKind::SessionStart),
            json!({ "permission_mode": "plan", "source": "startup" })
        );
    }
}
