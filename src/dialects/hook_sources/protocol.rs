//! Says which of an agent's own hooks can run as script hooks, which speak Claude Code's protocol.

use std::path::Path;

use super::search::{NativeHook, Origin};
use crate::{
    dialects::{agent::Agent, obstacle::Layer},
    types::text::ShowPath,
};

/// Returns why a hook would not do as a script hook what it does under the agent. `user_folder` is the user's
/// settings folder of the agent.
pub fn mismatch(agent: Agent, hook: &NativeHook, user_folder: &Path) -> Option<String> {
    match agent {
        Agent::Claude => None,
        Agent::Codex => codex_mismatch(hook, user_folder).map(str::to_owned),
        Agent::Gemini | Agent::Copilot | Agent::Cursor => Some(format!(
            "it speaks {}'s hook protocol, and a script hook gets Claude Code's",
            agent.dialect().title()
        )),
        Agent::OpenCode | Agent::Pi => {
            Some(format!("it is a module that runs inside {}, and no command", agent.dialect().title()))
        }
    }
}

/// Codex's protocol is Claude Code's, apart from the tools other than the shell and those of MCP servers.
fn codex_mismatch(hook: &NativeHook, user_folder: &Path) -> Option<&'static str> {
    let handler = &hook.handler;
    if hook.file.extension().is_some_and(|extension| extension == "toml") {
        return Some("only hooks.json is edited; move the hook there first");
    }
    let is_alike = |name: &str| {
        let name = name.trim_start_matches('^').trim_end_matches('$');
        name == "Bash" || name.starts_with("mcp__")
    };
    let is_tool_event = ["PreToolUse", "PostToolUse", "PermissionRequest"].contains(&&*handler.event);
    if is_tool_event && !handler.matcher().is_some_and(|matcher| matcher.split('|').all(is_alike)) {
        return Some(
            "it may expect a patch as Codex's `apply_patch`, and a script hook gets Claude Code's `Write` or `Edit`",
        );
    }
    let config = Layer::toml(user_folder.join("config.toml"));
    let (group, index) = handler.position;
    let own_key = format!("{}:{}:{group}:{index}", hook.file.shown(), handler.event);
    let plain = |key: &str| key.replace('_', "").to_lowercase();
    let mut states = config.value["hooks"]["state"].as_object().into_iter().flatten();
    states
        .any(|(key, state)| plain(key) == plain(&own_key) && state["enabled"] == false)
        .then_some("it is disabled in Codex's /hooks, and adopting it would turn it on")
}

/// Checks whether the agent skips a hook until the person has trusted it at its position in its file.
pub fn trusts_by_position(agent: Agent) -> bool {
    agent == Agent::Codex
}

/// Returns the other agents that also run an agent's settings of this origin.
pub fn other_readers(agent: Agent, origin: &Origin) -> &'static [Agent] {
    match (agent, origin) {
        (Agent::Claude, Origin::Project(_)) => &[Agent::Copilot, Agent::Cursor],
        (Agent::Claude, _) => &[Agent::Cursor],
        _ => &[],
    }
}

/// Returns the command that turns off an agent's own copy of a plugin, if `hookcage add` takes its plugins.
pub fn disable_command(agent: Agent, id: &str) -> Option<String> {
    (agent == Agent::Claude).then(|| format!("claude plugin disable {}", shell_words::quote(id)))
}
