//! Implements the hook protocol and settings of Gemini CLI.

use std::path::{Path, PathBuf};

use jsonc_parser::ParseOptions;
use serde_json::{Value, json};

use super::{
    dialect::{Capabilities, Dialect, FolderVariable, SettingsFile, TRUST_FOLDER},
    event::AgentEvent,
    managed::{self, ManagedSettings, Switch},
    obstacle::{Certainty, Layer, Obstacle, Wiring, setting},
    reply::{Hold, Reply, block_or_replace, nested},
    signal::{Remarks, Signal},
};
use crate::{
    config::variables,
    provider::chat::content_text,
    types::{json, permit::PermitSupport, text::ShowPath},
};

pub struct Gemini;

impl Dialect for Gemini {
    fn title(&self) -> &'static str {
        "Gemini CLI"
    }

    fn provider(&self) -> &'static str {
        "google"
    }

    fn event_name(&self, event: AgentEvent) -> Option<&'static str> {
        match event {
            AgentEvent::SessionStart => Some("SessionStart"),
            AgentEvent::Prompt => Some("BeforeAgent"),
            AgentEvent::BeforeTool => Some("BeforeTool"),
            AgentEvent::AfterTool => Some("AfterTool"),
            AgentEvent::AfterToolFailure => None,
            AgentEvent::Stop => Some("AfterAgent"),
            AgentEvent::SubagentStart => None,
            AgentEvent::SessionEnd => Some("SessionEnd"),
            AgentEvent::SubagentStop => None,
            AgentEvent::BeforeCompaction => Some("PreCompress"),
            AgentEvent::Notification => Some("Notification"),
            AgentEvent::PermissionRequest => None,
        }
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities {
            // Gemini CLI hangs on "ask" when no user is present.
            asks: false,
            asks_on_permission_request: false,
            // A hook can make its policy stricter, but "allow" changes nothing.
            permits: PermitSupport::Never,
            modifies: true,
            modifies_prompts: false,
            replaces_results: true,
            advice_before_calls: false,
            advice_on_prompts: true,
            after_compaction: false,
            shows_notices: true,
        }
    }

    fn announces_compaction_each_turn(&self) -> bool {
        true
    }

    fn signal(&self, remarks: Remarks<'_>) -> Option<Signal> {
        match remarks.tool {
            "enter_plan_mode" => Some(Signal::Planning(true)),
            // Plan mode has no shell, so the person has left it by hand.
            "exit_plan_mode" | "run_shell_command" => Some(Signal::Planning(false)),
            _ => None,
        }
    }

    fn split_mcp_tool<'a>(&self, name: &'a str) -> Option<(&'a str, &'a str)> {
        name.strip_prefix("mcp_")?.split_once('_')
    }

    fn result_text(&self, payload: &Value) -> Option<String> {
        Some(content_text(&payload["tool_response"]["llmContent"]))
    }

    fn reports_failure(&self, payload: &Value) -> bool {
        !payload["tool_response"]["error"].is_null()
    }

    fn render(&self, event: AgentEvent, reply: &Reply, _original: Value) -> Value {
        let (mut answer, mut specific) = (json!({}), json!({}));
        match (event, &reply.hold, &reply.value) {
            (AgentEvent::BeforeTool, Hold::Block(why), _) => {
                answer = json!({ "decision": "deny", "reason": why })
            }
            (AgentEvent::BeforeTool, _, Some(arguments)) => specific["tool_input"] = arguments.clone(),
            _ => answer = block_or_replace(reply),
        }
        nested(answer, specific, self.event_name(event), reply)
    }

    fn settings_file(&self, _is_project: bool) -> SettingsFile {
        SettingsFile {
            folder: ".gemini",
            variable: Some(FolderVariable::Parent("GEMINI_CLI_HOME")),
            name: "settings.json",
        }
    }

    fn settings_entry(&self, event: AgentEvent, command: &str) -> Value {
        let millis = event.agent_timeout() * 1000;
        json!({ "hooks": [{ "type": "command", "command": command, "timeout": millis }] })
    }

    fn obstacles(&self, wiring: &Wiring<'_>) -> Vec<Obstacle> {
        let mut found = Vec::from_iter(wiring.started_below_root());
        let options = ParseOptions { allow_trailing_commas: false, ..ParseOptions::default() };
        if wiring.text.starts_with('\u{feff}') {
            found.push(wiring.unreadable("it starts with a byte order mark"));
        } else if let Err(error) = jsonc_parser::parse_to_value(wiring.text, &options) {
            found.push(wiring.unreadable(error));
        }
        let managed = wiring.managed_folder("gemini-cli", "GeminiCli").join("settings.json");
        let system = path_in("GEMINI_CLI_SYSTEM_SETTINGS_PATH", managed);
        let defaults =
            path_in("GEMINI_CLI_SYSTEM_DEFAULTS_PATH", system.with_file_name("system-defaults.json"));
        let (user, project) =
            (wiring.user_folder.join("settings.json"), wiring.cwd.join(".gemini/settings.json"));
        let mut layers = Vec::from([defaults, user, project, system].map(Layer::json));
        let switch = setting(&layers, "/hooksConfig/enabled", false);
        found.extend(switch.map(|layer| Obstacle::switch(layer, "hooksConfig.enabled = false")));
        for layer in &layers {
            let disabled = json::items(&layer.value["hooksConfig"]["disabled"]);
            let mut names =
                wiring.entries.iter().map(|entry| entry.hook["name"].as_str().unwrap_or(&entry.command));
            if names.any(|name| disabled.iter().any(|listed| listed == name)) {
                let cause =
                    format!("{} lists an entry of hookcage in `hooksConfig.disabled`.", layer.path.shown());
                found.push(Obstacle::new(cause, "take it off that list"));
            }
        }
        // A project's settings cannot make the project trusted.
        layers.remove(2);
        found.extend(untrusted_folder(wiring, &layers));
        found
    }

    fn managed_settings(&self) -> Option<ManagedSettings> {
        let path = managed::folder("gemini-cli", "GeminiCli").join("settings.json");
        let switch = Switch { file: path.clone(), table: "hooksConfig", key: "enabled" };
        let gap = "A user can still turn the entries off: by `hooksConfig.disabled`, by \
                   GEMINI_CLI_SYSTEM_SETTINGS_PATH, or by not trusting a folder. `hookcage doctor` reports each.";
        Some(ManagedSettings { switch: Some(switch), gap: Some(gap), ..ManagedSettings::at(path) })
    }

    fn managed_obstacles(&self, wiring: &Wiring<'_>) -> Vec<Obstacle> {
        let (name, mut found) = ("GEMINI_CLI_SYSTEM_SETTINGS_PATH", self.obstacles(wiring));
        if path_in(name, wiring.path.to_owned()) != wiring.path {
            found.push(Obstacle::new(
                format!("{name} is set, so it does not read {}.", wiring.path.shown()),
                "unset it",
            ));
        }
        found
    }

    fn last_step(&self, _is_project: bool) -> Option<&'static str> {
        Some(TRUST_FOLDER)
    }
}

fn path_in(variable: &str, default: PathBuf) -> PathBuf {
    variables::plain(variable).map_or(default, PathBuf::from)
}

/// Returns an obstacle if the folder is not trusted. Gemini CLI then runs no hooks, not even the user's.
fn untrusted_folder(wiring: &Wiring<'_>, layers: &[Layer]) -> Option<Obstacle> {
    let is = |name: &str, value: &str| variables::plain(name).is_some_and(|found| found == value);
    for (name, value) in [("GEMINI_RESTRICTED_MODE", "true"), ("GEMINI_CLI_TRUST_WORKSPACE", "false")] {
        if is(name, value) {
            let cause = format!("{name} is {value}, so no folder is trusted and no hook runs.");
            return Some(Obstacle::new(cause, "unset it"));
        }
    }
    if is("GEMINI_CLI_TRUST_WORKSPACE", "true")
        || setting(layers, "/security/folderTrust/enabled", false).is_some()
    {
        return None;
    }
    let rules = Layer::json(path_in(
        "GEMINI_CLI_TRUSTED_FOLDERS_PATH",
        wiring.user_folder.join("trustedFolders.json"),
    ));
    let applies = |(rule, level): &(&String, &Value)| {
        let folder = Path::new(rule).ancestors().nth(usize::from(*level == "TRUST_PARENT"));
        folder
            .and_then(|folder| folder.canonicalize().ok())
            .is_some_and(|folder| wiring.cwd.starts_with(folder))
    };
    let longest =
        rules.value.as_object().into_iter().flatten().filter(applies).max_by_key(|(rule, _)| rule.len());
    let cause =
        format!("{} is not trusted in {}, so no hook runs there.", wiring.cwd.shown(), rules.path.shown());
    match longest {
        Some((_, level)) if level == "DO_NOT_TRUST" => {
            Some(Obstacle::new(cause, "trust it with Gemini's /permissions"))
        }
        Some(_) => None,
        // Gemini CLI asks first, or refuses to start.
        None => Some(Obstacle::new(cause, "trust the folder when Gemini asks").with(Certainty::Possible)),
    }
}
