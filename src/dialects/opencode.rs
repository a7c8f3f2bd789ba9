//! Implements OpenCode's side of the plugin in `assets/plugins/opencode.js`.

use serde_json::Value;

use super::{
    dialect::{Capabilities, Dialect, FolderVariable, SettingsFile},
    event::AgentEvent,
    managed::{self, ManagedSettings},
    obstacle::{Obstacle, Wiring},
    plugin::{self, Plugin},
    reply::Reply,
};
use crate::{
    config::variables,
    types::{action, event::EventKind, permit::PermitSupport},
};

pub struct OpenCode;

pub const PLUGIN: Plugin = Plugin(include_str!("../../assets/plugins/opencode.js"));

impl Dialect for OpenCode {
    fn title(&self) -> &'static str {
        "OpenCode"
    }

    fn provider(&self) -> &'static str {
        "opencode"
    }

    fn event_name(&self, event: AgentEvent) -> Option<&'static str> {
        match event {
            AgentEvent::SessionStart => Some("session.created"),
            AgentEvent::Prompt => Some("chat.message"),
            AgentEvent::BeforeTool => Some("tool.execute.before"),
            AgentEvent::AfterTool => Some("tool.execute.after"),
            AgentEvent::AfterToolFailure => None,
            AgentEvent::Stop => Some("session.idle"),
            // OpenCode has no events for subagents, so the plugin makes these from those of their sessions.
            AgentEvent::SubagentStart => Some("subagent.start"),
            AgentEvent::SubagentStop => Some("subagent.stop"),
            AgentEvent::SessionEnd => Some("dispose"),
            AgentEvent::BeforeCompaction => Some("experimental.session.compacting"),
            AgentEvent::Notification => Some("permission.asked"),
            // It asks the person without waiting for a plugin, so a denial could come too late.
            AgentEvent::PermissionRequest => None,
        }
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities {
            asks: false,
            asks_on_permission_request: false,
            permits: PermitSupport::Always,
            modifies: true,
            modifies_prompts: true,
            replaces_results: true,
            advice_before_calls: true,
            advice_on_prompts: true,
            after_compaction: true,
            shows_notices: true,
        }
    }

    fn blind_spots(&self) -> &'static [(EventKind, &'static str)] {
        &[(
            EventKind::PostToolCall,
            "a file that you attach and a command that you run with `!` meet no hook",
        )]
    }

    fn split_mcp_tool<'a>(&self, name: &'a str) -> Option<(&'a str, &'a str)> {
        name.split_once('_').filter(|_| !action::is_built_in("opencode", name))
    }

    fn reports_failure(&self, payload: &Value) -> bool {
        payload["is_error"] == true
    }

    fn render(&self, event: AgentEvent, reply: &Reply, _original: Value) -> Value {
        plugin::render(event, reply)
    }

    fn settings_file(&self, is_project: bool) -> SettingsFile {
        SettingsFile {
            folder: if is_project { ".opencode" } else { ".config/opencode" },
            variable: Some(FolderVariable::Parent("XDG_CONFIG_HOME")),
            name: "plugins/hookcage.js",
        }
    }

    fn settings_entry(&self, event: AgentEvent, command: &str) -> Value {
        plugin::entry(event, command)
    }

    fn obstacles(&self, wiring: &Wiring<'_>) -> Vec<Obstacle> {
        let mut found = Vec::from_iter(PLUGIN.obstacle(wiring, "opencode"));
        for (name, applies, effect) in [
            ("OPENCODE_PURE", true, "loads no plugin"),
            ("OPENCODE_DISABLE_PROJECT_CONFIG", wiring.is_project, "loads none of a project's plugins"),
        ] {
            let value = variables::plain(name).unwrap_or_default().to_ascii_lowercase();
            if applies && ["1", "true", "yes", "on", "y"].iter().any(|on| value == *on) {
                found.push(Obstacle::new(format!("{name} is set, so it {effect}."), "unset it"));
            }
        }
        found
    }

    fn managed_settings(&self) -> Option<ManagedSettings> {
        let folder = managed::folder("opencode", "opencode");
        let gap = "A user can start OpenCode with `--pure`, move its managed folder with a variable, or load a plugin \
                   of their own that disables this one.";
        Some(ManagedSettings {
            plugin_list: Some(folder.join("opencode.json")),
            gap: Some(gap),
            ..ManagedSettings::at(folder.join("hookcage.js"))
        })
    }

    fn managed_obstacles(&self, wiring: &Wiring<'_>) -> Vec<Obstacle> {
        let name = "OPENCODE_TEST_MANAGED_CONFIG_DIR";
        let cause = format!("{name} is set, so it does not read its managed folder.");
        let moved = variables::plain(name).map(|_| Obstacle::new(cause, "unset it"));
        self.obstacles(wiring).into_iter().chain(moved).collect()
    }

    fn last_step(&self, _is_project: bool) -> Option<&'static str> {
        None
    }
}
