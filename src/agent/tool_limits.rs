//! Limits how many tools the model is offered, and how large each one's description and schema may be.

use serde_json::{Map, Value, json};

use crate::{
    mcp::tool_list::Tool,
    provider::conversation::ToolSpec,
    types::{json, text},
};

/// The most tools of a session. OpenAI refuses a request with more.
const TOOLS_LIMIT: usize = 128;
const DESCRIPTION_LIMIT: usize = 1024;
const SCHEMA_LIMIT: usize = 16 * 1024;

/// How many tools a notice names.
const NAMED_LIMIT: usize = 5;

/// Returns the tools to offer of each server, under their own names, and a notice for each limit that a server is
/// past. `taken` tools are on offer already. A tool whose name begins with `_` is a hook, and is not offered.
pub fn apply(servers: &[(&str, &[Tool])], taken: usize) -> (Vec<Vec<ToolSpec>>, Vec<String>) {
    let visible: Vec<Vec<&Tool>> = servers
        .iter()
        .map(|(_, tools)| tools.iter().filter(|tool| !tool.name.starts_with('_')).collect())
        .collect();
    let shares = share(&visible.iter().map(Vec::len).collect::<Vec<_>>(), TOOLS_LIMIT.saturating_sub(taken));
    let (mut offered, mut notices) = (Vec::new(), Vec::new());
    for (((server, _), tools), share) in servers.iter().zip(&visible).zip(shares) {
        let (kept, left_out) = tools.split_at(share);
        let past = |is_past: fn(&Tool) -> bool| {
            kept.iter().copied().filter(|tool| is_past(tool)).collect::<Vec<_>>()
        };
        let limits = [
            (
                left_out.to_vec(),
                format!("past the limit of {TOOLS_LIMIT} for a session, which the model does not get"),
            ),
            (
                past(|tool| tool.description.len() > DESCRIPTION_LIMIT),
                format!("whose description is cut to the limit of {DESCRIPTION_LIMIT} bytes"),
            ),
            (
                past(|tool| json::size(&tool.schema) > SCHEMA_LIMIT),
                format!("whose schema is past the limit of {} KiB, and is simplified", SCHEMA_LIMIT / 1024),
            ),
        ];
        for (tools, what) in limits.iter().filter(|(tools, _)| !tools.is_empty()) {
            let count = text::count(tools.len(), "tool");
            notices.push(format!("The MCP server {server} has {count} {what}: {}.", names(tools)));
        }
        offered.push(kept.iter().map(|tool| spec(tool)).collect());
    }
    (offered, notices)
}

/// Shares out the room evenly, so that one server with many tools cannot crowd out another.
fn share(wanted: &[usize], mut room: usize) -> Vec<usize> {
    let mut shares = vec![0; wanted.len()];
    while room > 0 && shares != wanted {
        for (share, wanted) in shares.iter_mut().zip(wanted) {
            if *share < *wanted && room > 0 {
                (*share, room) = (*share + 1, room - 1);
            }
        }
    }
    shares
}

fn names(tools: &[&Tool]) -> String {
    let named: Vec<_> = tools.iter().take(NAMED_LIMIT).map(|tool| text::clip(&tool.name, 100)).collect();
    match tools.len() - named.len() {
        0 => named.join(", "),
        more => format!("{} and {more} more", named.join(", ")),
    }
}

fn spec(tool: &Tool) -> ToolSpec {
    let mut schema =
        if json::size(&tool.schema) > SCHEMA_LIMIT { simplified(&tool.schema) } else { tool.schema.clone() };
    if let Some(schema) = schema.as_object_mut() {
        schema.entry("type").or_insert_with(|| "object".into());
        // OpenAI rejects an object schema that has no `properties`.
        schema.entry("properties").or_insert_with(|| Map::new().into());
    }
    let description = text::clip(&tool.description, DESCRIPTION_LIMIT).into_owned();
    ToolSpec { name: tool.name.clone(), description, schema }
}

/// Keeps the names and types of the arguments if those fit, so that the model can still call the tool.
fn simplified(schema: &Value) -> Value {
    let type_only = |(name, property): (&String, &Value)| {
        (name.clone(), property.get("type").map_or_else(|| json!({}), |kind| json!({ "type": kind })))
    };
    let properties: Map<_, _> =
        schema["properties"].as_object().into_iter().flatten().map(type_only).collect();
    let simple =
        json!({ "type": "object", "properties": properties, "required": json::items(&schema["required"]) });
    if json::size(&simple) > SCHEMA_LIMIT { json!({}) } else { simple }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn room_that_one_server_does_not_need_goes_to_the_others() {
        assert_eq!(share(&[200, 3, 200], 128), [63, 3, 62]);
        assert_eq!(share(&[2, 0, 5], 128), [2, 0, 5]);
    }
}
