//! Implements the hook protocol and settings of Codex.

use std::path::Path;

use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json};

use super::{
    dialect::{Capabilities, Dialect, FolderVariable, SettingsFile, echo},
    event::AgentEvent,
    managed::{ManagedSettings, Switch},
    obstacle::{Certainty, Entry, Layer, Obstacle, Wiring, setting},
    reply::{Hold, Reply, block_or_replace, nested, permission, request_decision},
    transcript,
};
use crate::types::{digest::Digest, event::EventKind, permit::PermitSupport, text::ShowPath};

pub struct Codex;

impl Dialect for Codex {
    fn title(&self) -> &'static str {
        "Codex"
    }

    fn provider(&self) -> &'static str {
        "openai"
    }

    fn event_name(&self, event: AgentEvent) -> Option<&'static str> {
        match event {
            AgentEvent::SessionStart => Some("SessionStart"),
            AgentEvent::Prompt => Some("UserPromptSubmit"),
            AgentEvent::BeforeTool => Some("PreToolUse"),
            AgentEvent::AfterTool => Some("PostToolUse"),
            AgentEvent::AfterToolFailure => None,
            AgentEvent::Stop => Some("Stop"),
            AgentEvent::SubagentStart => Some("SubagentStart"),
            AgentEvent::SessionEnd => Some("SessionEnd"),
            AgentEvent::SubagentStop => Some("SubagentStop"),
            AgentEvent::BeforeCompaction => Some("PreCompact"),
            AgentEvent::Notification => None,
            AgentEvent::PermissionRequest => Some("PermissionRequest"),
        }
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities {
            // If a hook answers "ask", Codex runs the call without asking.
            asks: false,
            // A reviewing model may answer in the person's place, and the payload does not say so.
            asks_on_permission_request: false,
            permits: PermitSupport::OnRequest,
            modifies: true,
            modifies_prompts: false,
            replaces_results: true,
            advice_before_calls: true,
            advice_on_prompts: true,
            after_compaction: true,
            shows_notices: true,
        }
    }

    fn blind_spots(&self) -> &'static [(EventKind, &'static str)] {
        &[
            (EventKind::PreToolCall, "what the model types into a running command or shell is not checked"),
            (EventKind::PreToolCall, "web searches run at the provider, and are not checked"),
            (
                EventKind::PostToolCall,
                "the output of a command that is still running reaches the model unchecked",
            ),
            (EventKind::PostToolCall, "the error of an MCP tool or a patch reaches the model unchecked"),
        ]
    }

    fn hides_running_output(&self) -> bool {
        true
    }

    /// The payload's `permission_mode` tells only whether Codex asks for approval.
    fn has_planned(&self, payload: &Value, path: &Path) -> bool {
        transcript::mode_of_turn(path, &payload["turn_id"]).is_some_and(|mode| mode == "plan")
    }

    fn render(&self, event: AgentEvent, reply: &Reply, _original: Value) -> Value {
        if let (AgentEvent::PermissionRequest, Some(decision)) = (event, request_decision(reply)) {
            return nested(json!({}), json!({ "decision": decision }), self.event_name(event), reply);
        }
        if event != AgentEvent::BeforeTool {
            return nested(block_or_replace(reply), json!({}), self.event_name(event), reply);
        }
        let specific = match (&reply.hold, &reply.value) {
            // Codex ignores new arguments without "allow". In Codex, "allow" bypasses neither the sandbox nor
            // an approval prompt.
            (Hold::None, Some(arguments)) => {
                json!({ "permissionDecision": "allow", "updatedInput": arguments })
            }
            _ => permission(reply),
        };
        nested(json!({}), specific, self.event_name(event), reply)
    }

    fn settings_file(&self, _is_project: bool) -> SettingsFile {
        SettingsFile {
            folder: ".codex",
            variable: Some(FolderVariable::Folder("CODEX_HOME")),
            name: "hooks.json",
        }
    }

    fn settings_entry(&self, event: AgentEvent, command: &str) -> Value {
        json!({ "hooks": [{ "type": "command", "command": command, "timeout": event.agent_timeout() }] })
    }

    fn shell_notice(&self, event: AgentEvent, message: &str) -> Option<String> {
        if event != AgentEvent::SessionEnd {
            return event.starts_work().then(|| echo(&json!({ "systemMessage": message })));
        }
        // `codex exec` prints nothing that a hook says. So the message goes to Codex's own standard error, or
        // to the terminal where there is no `/proc`.
        let say = format!("echo {} 2>/dev/null", shell_words::quote(message));
        Some(format!("{say} >>/proc/$PPID/fd/2 || {say} >/dev/tty; echo '{{}}'"))
    }

    fn obstacles(&self, wiring: &Wiring<'_>) -> Vec<Obstacle> {
        let mut found = Vec::new();
        if let Err(error) = serde_json::from_str::<HooksFile>(wiring.text) {
            found.push(wiring.unreadable(error));
        }
        let user = Layer::toml(wiring.user_folder.join("config.toml"));
        let level = |dir: &Path| user.value["projects"][&*dir.to_string_lossy()]["trust_level"].as_str();
        let level = level(wiring.workspace).or(level(wiring.main_checkout));
        // Codex records its first decision on trust when it is first used.
        let is_in_use = user.value["projects"].is_object() || user.value["hooks"]["state"].is_object();
        let undecided = if is_in_use { Certainty::Undecided } else { Certainty::Possible };
        if wiring.is_project && level != Some("trusted") {
            let cause = format!(
                "{} is not trusted in {}, so its hooks are skipped.",
                wiring.workspace.shown(),
                user.path.shown()
            );
            let obstacle = Obstacle::new(cause, "start Codex there, and trust the project");
            found.push(if level.is_some() { obstacle } else { obstacle.with(undecided) });
        }
        if wiring.is_project && !wiring.workspace.join(".codex").is_dir() {
            let cause = format!(
                "The git worktree {} has no .codex folder, so the project's hooks are skipped.",
                wiring.workspace.shown()
            );
            found
                .push(Obstacle::new(cause, "commit .codex/hooks.json, or run `hookcage setup codex --user`"));
        }
        found.extend(entry_obstacles(wiring, &user, undecided));

        let system = |name| Layer::toml(wiring.system_root.join("etc/codex").join(name));
        let project =
            (level == Some("trusted")).then(|| Layer::toml(wiring.workspace.join(".codex/config.toml")));
        let mut layers = vec![system("config.toml"), user];
        layers.extend(project.into_iter().chain(["managed_config.toml", "requirements.toml"].map(system)));
        for key in ["hooks", "codex_hooks"] {
            let layer = setting(&layers, &format!("/features/{key}"), false);
            found.extend(layer.map(|layer| Obstacle::switch(layer, &format!("features.{key} = false"))));
        }
        let requirements = setting(&layers[layers.len() - 1..], "/allow_managed_hooks_only", true);
        found.extend(requirements.map(|layer| Obstacle::switch(layer, "allow_managed_hooks_only")));
        found
    }

    fn managed_settings(&self) -> Option<ManagedSettings> {
        // Codex uses this folder on macOS too.
        let folder = Path::new("/etc/codex");
        let switch = Switch { file: folder.join("requirements.toml"), table: "features", key: "hooks" };
        Some(ManagedSettings { switch: Some(switch), ..ManagedSettings::at(folder.join("hooks.json")) })
    }

    fn managed_obstacles(&self, wiring: &Wiring<'_>) -> Vec<Obstacle> {
        Vec::from_iter(
            serde_json::from_str::<HooksFile>(wiring.text).err().map(|error| wiring.unreadable(error)),
        )
    }

    fn reads_main_checkout(&self) -> bool {
        true
    }

    fn last_step(&self, _is_project: bool) -> Option<&'static str> {
        Some(
            "Codex skips hooks that it has not been told to trust, and says nothing. Start it, trust the project, \
             and trust each hookcage entry in /hooks.",
        )
    }

    fn step_after_change(&self) -> Option<&'static str> {
        Some("hookcage's entries have changed, so Codex skips them until you trust them again in /hooks.")
    }
}

/// The top level of `hooks.json`. Codex refuses the whole file for another key, or for a repeated one.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct HooksFile {
    #[serde(rename = "description")]
    _description: Option<IgnoredAny>,
    #[serde(rename = "hooks")]
    _hooks: Option<IgnoredAny>,
}

/// Returns the obstacles of the entries that the person has disabled, or has not trusted as they are now.
fn entry_obstacles(wiring: &Wiring<'_>, user: &Layer, undecided: Certainty) -> Vec<Obstacle> {
    let (mut disabled, mut untrusted, mut has_record) = (Vec::new(), Vec::new(), false);
    let real_path = wiring.path.canonicalize().unwrap_or_default();
    for entry in wiring.entries {
        let name = Codex.event_name(entry.event).unwrap_or_default();
        let (label, (group, index)) = (snake_case(name), entry.position);
        let state = [wiring.path, &real_path].into_iter().find_map(|path| {
            user.value["hooks"]["state"].get(format!("{}:{label}:{group}:{index}", path.shown()))
        });
        has_record |= state.is_some();
        match state {
            Some(state) if state["enabled"] == false => disabled.push(name),
            Some(state) if state["trusted_hash"] == trust_hash(entry, &label) => {}
            _ => untrusted.push(name),
        }
    }
    let describe = |names: &[&str], state: &str, verb: &str| {
        let (names, path, config) = (names.join(", "), wiring.path.shown(), user.path.shown());
        (!names.is_empty()).then(|| {
            Obstacle::new(
                format!(
                    "hookcage's entries for {names} in {path} are {state} in {config}, so they are skipped."
                ),
                format!("{verb} them in Codex's /hooks"),
            )
        })
    };
    let certainty = if has_record { Certainty::Certain } else { undecided };
    let untrusted = describe(&untrusted, "not trusted", "trust").map(|obstacle| obstacle.with(certainty));
    describe(&disabled, "disabled", "enable").into_iter().chain(untrusted).collect()
}

/// Returns the hash by which Codex remembers a trusted hook. It covers the hook's JSON with sorted keys.
fn trust_hash(entry: &Entry, label: &str) -> String {
    let mut hook = json!({ "async": false, "timeout": 600 });
    for (key, value) in entry.hook.as_object().into_iter().flatten() {
        hook[key] = value.clone();
    }
    let mut identity = json!({ "event_name": label, "hooks": [hook] });
    if let Some(matcher) = &entry.matcher {
        identity["matcher"] = matcher.as_str().into();
    }
    identity.sort_all_objects();
    format!("sha256:{}", Digest::of_json(&identity).hex())
}

fn snake_case(name: &str) -> String {
    let mut snake = String::new();
    for letter in name.chars() {
        if letter.is_ascii_uppercase() && !snake.is_empty() {
            snake.push('_');
        }
        snake.push(letter.to_ascii_lowercase());
    }
    snake
}
