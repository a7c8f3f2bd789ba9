//! Reads an agent's name for a tool as `<source>.<tool>`, where the source is the MCP server, or else the agent.

use serde_json::Value;

use crate::{
    dialects::agent::Agent,
    types::{action, json},
};

/// A longer name is split only at its first separator. No model's API takes a name of half this length.
const LENGTH_LIMIT: usize = 256;

#[derive(Debug)]
pub struct ToolName {
    pub likeliest: String,
    /// The other names that the agent's spelling may stand for.
    pub others: Vec<String>,
}

impl ToolName {
    pub fn read(sender: Agent, name: &str, payload: &Value) -> Self {
        let context = &payload["mcp_context"];
        if let Some((server, tool)) = context["server_name"].as_str().zip(context["tool_name"].as_str()) {
            return Self::of((server, tool), []);
        }
        if let Some(joined) = name.strip_prefix("mcp__").filter(|joined| joined.contains("__")) {
            // Claude Code names the server, and writes `_` for its special characters in the tool's name.
            if let Some(server) = payload["mcp_server"]["name"].as_str() {
                let written = server.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
                if let Some(tool) = joined.strip_prefix(&written).and_then(|rest| rest.strip_prefix("__")) {
                    return Self::of((&written, tool), [(written.as_str(), tool), (server, tool)]);
                }
            }
            return Self::split(joined, "__");
        }
        let Some((server, tool)) = sender.dialect().split_mcp_tool(name) else {
            return Self::of((sender.name(), name), []);
        };
        if let Some(servers) = payload["mcp_servers"].as_array() {
            return Self::among(servers, sender, name);
        }
        for separator in ["-", "_"] {
            let joined = [server, separator, tool].concat();
            if name.ends_with(&joined) {
                return Self::split(&joined, separator);
            }
        }
        Self::of((server, tool), [])
    }

    /// Reads a name that begins with one of the configured `servers`. With none, the tool is a plugin's, or that of
    /// a server that was added while the agent ran.
    fn among(servers: &[Value], sender: Agent, name: &str) -> Self {
        let readings = servers.iter().map(json::text).filter_map(|server| {
            Some((server, name.get(server.encode_utf16().count()..)?.strip_prefix('_')?))
        });
        let readings = Vec::from_iter(readings);
        if let Some(&longest) = readings.iter().max_by_key(|(server, _)| server.len()) {
            return Self::of(longest, readings);
        }
        let Self { likeliest, mut others } = Self::split(name, "_");
        others.push(likeliest);
        Self { likeliest: format!("{sender}.{name}"), others }
    }

    /// Reads a server's name and a tool's, either of which may contain the separator between them.
    fn split(joined: &str, separator: &str) -> Self {
        let places =
            (0..joined.len()).filter(|at| joined.as_bytes()[*at..].starts_with(separator.as_bytes()));
        let splits: Vec<(&str, &str)> = places
            .map(|at| (&joined[..at], &joined[at + separator.len()..]))
            .take(if joined.len() > LENGTH_LIMIT { 1 } else { usize::MAX })
            .collect();
        let is_known = |(_, tool): &&(&str, &str)| action::is_listed(&format!(".{tool}"));
        // A tool's name is rarely in two styles, and a server's name often ends in one of these words.
        let is_in_other_style =
            |(_, tool): &&(&str, &str)| separator == "-" && tool.contains('_') && !tool.contains('-');
        let ends_server = |(server, _): &&(&str, &str)| server.ends_with("server") || server.ends_with("mcp");
        let likeliest = (splits.iter().find(is_known))
            .or_else(|| splits.iter().find(is_in_other_style))
            .or_else(|| splits.iter().rfind(ends_server))
            .or(splits.first());
        Self::of(likeliest.copied().unwrap_or(("", joined)), splits.iter().copied())
    }

    /// `inexact` are the readings in which the agent may have replaced hyphens and dots.
    fn of<'a>((source, tool): (&str, &str), inexact: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let (likeliest, mut others) = (format!("{source}.{tool}"), Vec::new());
        if source.contains('.') {
            // `Event::is_call_to` takes the first dot for the end of the server's name.
            others.push(format!("{source}__{tool}"));
        }
        for (server, tool) in
            inexact.into_iter().filter(|(server, tool)| server.len() + tool.len() <= LENGTH_LIMIT)
        {
            for server in [server, &server.replace('_', "-")] {
                for tool in [tool, &tool.replace('_', "-"), &tool.replace(['_', '-'], ".")] {
                    others.push(format!("{server}.{tool}"));
                }
            }
        }
        others.sort();
        others.dedup();
        others.retain(|other| *other != likeliest);
        Self { likeliest, others }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read_as(agent: &str, name: &str, payload: &Value) -> ToolName {
        ToolName::read(agent.parse().unwrap(), name, payload)
    }

    #[test]
    fn an_ambiguous_name_has_a_likeliest_reading_and_keeps_the_others() {
        for (agent, name, likeliest, other) in [
            ("copilot", "db-drop-table", "db.drop-table", "db-drop.table"),
            ("copilot", "my-db-drop_table", "my-db.drop_table", "my.db-drop_table"),
            ("copilot", "my-fs-read-file", "my-fs.read-file", "my-fs-read.file"),
            ("copilot", "github-mcp-server-merge", "github-mcp-server.merge", "github.mcp-server-merge"),
            ("gemini", "mcp_a_b_c", "a.b_c", "a_b.c"),
            ("gemini", "mcp_my_fs_write_file", "my_fs.write_file", "my.fs_write_file"),
            ("codex", "mcp__a__b__c", "a.b__c", "a__b.c"),
            ("codex", "mcp__a___b", "a._b", "a_.b"),
            ("codex", "mcp__my_db__drop_table", "my_db.drop_table", "my-db.drop-table"),
        ] {
            let read = read_as(agent, name, &json!({}));
            assert!(read.likeliest == likeliest && read.others.iter().any(|name| name == other), "{read:?}");
        }
    }

    #[test]
    fn a_server_that_the_payload_names_is_not_split_elsewhere() {
        let context = json!({ "mcp_context": { "server_name": "db_admin", "tool_name": "drop" } });
        let read = read_as("gemini", "mcp_db_admin_drop", &context);
        assert_eq!((read.likeliest.as_str(), read.others.len()), ("db_admin.drop", 0));
        let read = read_as("claude", "mcp__a__b_c__d", &json!({ "mcp_server": { "name": "a__b.c" } }));
        assert_eq!(read.likeliest, "a__b_c.d");
        assert!(
            read.others.contains(&"a__b.c.d".to_owned())
                && !read.others.iter().any(|name| name.starts_with("a."))
        );
    }

    #[test]
    fn a_name_of_any_length_has_few_readings() {
        assert!(read_as("copilot", &"a-".repeat(100_000), &json!({})).others.is_empty());
    }
}
