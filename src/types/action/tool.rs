//! Finds what a tool does with its arguments, by its name.

use serde_json::Value;

use super::tables::{AGENTS, BUILT_IN, MCP, Use};

/// The arguments in which an MCP tool takes its working directory.
const WORKDIR_KEYS: [&str; 4] = ["workdir", "cwd", "dir_path", "working_directory"];

/// How many of the first `AGENTS` have command hooks. The others let a plugin give its tools any name.
const WITH_COMMAND_HOOKS: usize = 5;

pub struct Tool<'a> {
    /// The agent that the tool is built into.
    pub agent: Option<&'static str>,
    pub name: &'a str,
    pub uses: Option<&'static [Use]>,
    /// Whether `uses` come from an agent's table, which names the argument for a working directory if there is one.
    is_built_in: bool,
}

/// Checks whether an agent has a tool of this name built in.
pub fn is_built_in(agent: &str, name: &str) -> bool {
    AGENTS.iter().zip(BUILT_IN).any(|(known, table)| *known == agent && table.uses(name).is_some())
}

impl<'a> Tool<'a> {
    pub fn named(tool: &'a str) -> Self {
        let (source, name) = tool.split_once('.').unwrap_or(("", tool));
        let index = AGENTS.iter().position(|agent| agent.eq_ignore_ascii_case(source));
        // An agent that runs another's settings uses the other's names.
        let built_in = index.and_then(|index| {
            let others =
                BUILT_IN.into_iter().take(if index < WITH_COMMAND_HOOKS { WITH_COMMAND_HOOKS } else { 0 });
            [BUILT_IN[index]].into_iter().chain(others).find_map(|table| table.uses(name))
        });
        let last_part = name.rsplit('.').next().unwrap_or(name);
        let uses = built_in.or_else(|| MCP.uses(&last_part.replace('-', "_")));
        Self { agent: index.map(|index| AGENTS[index]), name, uses, is_built_in: built_in.is_some() }
    }

    /// Returns the working directory that a call sets. A built-in tool ignores an argument that it does not have,
    /// so heeding that one would let a call be judged in the wrong folder.
    pub fn workdir<'v>(&self, arguments: &'v Value) -> Option<&'v str> {
        match self.uses {
            Some(uses) if self.is_built_in => uses.iter().find_map(|tool_use| match tool_use {
                Use::WorkIn(key) => arguments[key].as_str(),
                _ => None,
            }),
            _ => WORKDIR_KEYS.iter().find_map(|key| arguments[key].as_str()),
        }
    }
}
