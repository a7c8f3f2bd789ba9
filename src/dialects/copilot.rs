//! Implements the hook protocol and settings of Copilot CLI.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::{
    claude::managed_only,
    dialect::{Capabilities, Dialect, FolderVariable, SettingsFile, TRUST_FOLDER, echo},
    event::AgentEvent,
    managed::ManagedSettings,
    obstacle::{Certainty, Layer, Obstacle, Wiring, setting},
    reply::{Hold, Reply, as_text, block, permission, request_decision},
    signal::{Remarks, Signal},
};
use crate::{
    config::variables,
    types::{event::EventKind, json, permit::PermitSupport, text::ShowPath},
};

pub struct Copilot;

/// What Copilot CLI puts before a prompt in plan mode.
const PLAN_MARK: &str = "[[PLAN]] ";

impl Dialect for Copilot {
    fn title(&self) -> &'static str {
        "Copilot CLI"
    }

    fn provider(&self) -> &'static str {
        "copilot"
    }

    fn event_name(&self, event: AgentEvent) -> Option<&'static str> {
        match event {
            AgentEvent::SessionStart => Some("sessionStart"),
            AgentEvent::Prompt => Some("userPromptSubmitted"),
            AgentEvent::BeforeTool => Some("preToolUse"),
            AgentEvent::AfterTool => Some("postToolUse"),
            AgentEvent::AfterToolFailure => Some("postToolUseFailure"),
            AgentEvent::Stop => Some("agentStop"),
            AgentEvent::SubagentStart => Some("subagentStart"),
            AgentEvent::SessionEnd => Some("sessionEnd"),
            AgentEvent::SubagentStop => Some("subagentStop"),
            AgentEvent::BeforeCompaction => Some("preCompact"),
            AgentEvent::Notification => Some("notification"),
            AgentEvent::PermissionRequest => Some("permissionRequest"),
        }
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities {
            asks: true,
            // The event comes before the rules that allow a call without asking.
            asks_on_permission_request: false,
            // After an "allow", it runs a command at once, but still asks before it changes a file.
            permits: PermitSupport::PartlyOnRequest,
            modifies: true,
            modifies_prompts: false,
            replaces_results: true,
            advice_before_calls: true,
            advice_on_prompts: true,
            after_compaction: false,
            shows_notices: false,
        }
    }

    fn blind_spots(&self) -> &'static [(EventKind, &'static str)] {
        &[(EventKind::PermissionRequest, "a request to read a file does not fire `permission_request`")]
    }

    fn transcript_of(&self, payload: &Value, user_folder: &dyn Fn() -> PathBuf) -> Option<PathBuf> {
        // A subagent has a session id of its own, and writes to its parent's transcript.
        let keys = ["parentAgentId", "parent_agent_id", "sessionId", "session_id"];
        let session = keys.into_iter().find_map(|key| payload[key].as_str())?;
        let is_plain = !session.is_empty() && session.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
        is_plain.then(|| user_folder().join("session-state").join(session).join("events.jsonl"))
    }

    fn sent_through_claude(&self, payload: &Value) -> bool {
        let count = |keys: &[&str]| keys.iter().filter(|key| payload.get(key).is_some()).count();
        // Either agent may gain one of the other's fields, so no single field decides.
        let own = count(&["tool_result", "stop_reason", "initial_prompt"]) + 1 - count(&["transcript_path"]);
        let claude = count(&["tool_response", "tool_use_id", "permission_mode", "prompt_id"]);
        payload.get("timestamp").is_some() && own > claude
    }

    fn is_automatic_prompt(&self, prompt: &str) -> bool {
        let prompt = prompt.trim_start_matches(PLAN_MARK).trim();
        prompt.starts_with("<system_notification>") && prompt.ends_with("</system_notification>")
    }

    fn signal(&self, remarks: Remarks<'_>) -> Option<Signal> {
        let Remarks { prompt, tool, result, notification } = remarks;
        let news = if self.is_automatic_prompt(prompt) { prompt } else { notification };
        if !news.is_empty() {
            // The news of a subagent has its name, which need not be unique, and not its id.
            let shell = id_after(news, "(shellId: ").filter(|_| news.matches("(shellId: ").count() == 1);
            return Some(shell.map_or(Signal::SomeEnded, Signal::Ended));
        }
        match &*tool.to_ascii_lowercase() {
            "" => prompt.starts_with(PLAN_MARK).then_some(Signal::Planning(true)),
            "exit_plan_mode" | "exitplanmode" => Some(Signal::Planning(false)),
            "task" | "agent" if result.starts_with("Agent started in background") => {
                id_after(result, "agent_id: ").map(Signal::Started)
            }
            "bash" | "powershell" => {
                shell_state(result).filter(|signal| matches!(signal, Signal::Started(_)))
            }
            "read_bash" | "read_powershell" | "stop_bash" | "stop_powershell" => shell_state(result),
            _ => None,
        }
    }

    fn split_mcp_tool<'a>(&self, name: &'a str) -> Option<(&'a str, &'a str)> {
        name.rsplit_once('-')
    }

    fn render(&self, event: AgentEvent, reply: &Reply, _original: Value) -> Value {
        let result =
            |text: &str| json!({ "modifiedResult": { "resultType": "success", "textResultForLlm": text } });
        let mut answer = match (event, &reply.hold, &reply.value) {
            (AgentEvent::BeforeTool, ..) => permission(reply),
            (AgentEvent::AfterTool, Hold::Block(why), _) => result(why),
            (AgentEvent::AfterTool, _, Some(value)) => result(&as_text(value)),
            (AgentEvent::PermissionRequest, ..) if let Some(decision) = request_decision(reply) => decision,
            (_, Hold::Block(why), _) => block(why),
            _ => json!({}),
        };
        if let (AgentEvent::BeforeTool, Some(arguments)) = (event, &reply.value) {
            answer["modifiedArgs"] = arguments.clone();
        }
        if let Some(context) = reply.context() {
            answer["additionalContext"] = context.into();
        }
        answer
    }

    fn settings_file(&self, is_project: bool) -> SettingsFile {
        let folder = if is_project { ".github" } else { ".copilot" };
        SettingsFile {
            folder,
            variable: Some(FolderVariable::Folder("COPILOT_HOME")),
            name: "hooks/hookcage.json",
        }
    }

    fn settings_version(&self) -> Option<u32> {
        Some(1)
    }

    fn settings_entry(&self, event: AgentEvent, command: &str) -> Value {
        json!({ "type": "command", "bash": command, "timeoutSec": event.agent_timeout() })
    }

    fn shell_notice(&self, event: AgentEvent, message: &str) -> Option<String> {
        // Copilot CLI shows no system message, but it shows a progress message.
        event.starts_work().then(|| echo(&json!({ "type": "progress", "message": message })))
    }

    fn obstacles(&self, wiring: &Wiring<'_>) -> Vec<Obstacle> {
        let mut found = file_obstacles(wiring);
        let user = ["config.json", "settings.json"].map(|name| wiring.user_folder.join(name));
        let project = [".claude", ".github/copilot"].into_iter().flat_map(|folder| {
            ["settings.json", "settings.local.json"].map(|name| wiring.workspace.join(folder).join(name))
        });
        let layers = Vec::from_iter(user.into_iter().chain(project).map(Layer::json));
        found.extend(
            setting(&layers, "/disableAllHooks", true)
                .map(|layer| Obstacle::switch(layer, "disableAllHooks")),
        );
        for layer in layers.iter().filter(|layer| !json::items(&layer.value["disabledHooks"]).is_empty()) {
            // The list holds hashes, whose form is not documented.
            let cause = format!("{} turns some hooks off with `disabledHooks`.", layer.path.shown());
            found.push(Obstacle::new(cause, "check that none is hookcage's").with(Certainty::Possible));
        }
        let managed = wiring.managed_folder("github-copilot", "GitHubCopilot").join("managed-settings.json");
        found.extend(managed_only(&[Layer::json(managed)]));
        found.extend(untrusted_folder(wiring, &layers[0]));
        found
    }

    fn managed_settings(&self) -> Option<ManagedSettings> {
        // Copilot CLI uses this folder on macOS too.
        Some(ManagedSettings::at("/etc/github-copilot/policy.d/hookcage.json".into()))
    }

    fn managed_obstacles(&self, wiring: &Wiring<'_>) -> Vec<Obstacle> {
        file_obstacles(wiring)
    }

    fn last_step(&self, is_project: bool) -> Option<&'static str> {
        is_project.then_some(TRUST_FOLDER)
    }
}

/// Returns what is wrong with the file of the entries itself.
fn file_obstacles(wiring: &Wiring<'_>) -> Vec<Obstacle> {
    let mut found = Vec::new();
    match serde_json::from_str(wiring.text) {
        Ok(value) => {
            let file = Layer { path: wiring.path.to_owned(), value };
            if file.value["disableAllHooks"] == true {
                found.push(Obstacle::switch(&file, "disableAllHooks"));
            }
            if file.value["version"] != 1 {
                found.push(Obstacle::new(
                    format!("The `version` of {} is not 1.", file.path.shown()),
                    "set it to 1",
                ));
            }
        }
        Err(error) => found.push(wiring.unreadable(error)),
    }
    found
}

/// Reads the tag at the end of a shell tool's result. A detached command does not count, since nobody waits for it.
fn shell_state(result: &str) -> Option<Signal> {
    let tag = &result[result.rfind('<')?..];
    let id = id_after(tag, "shellId: ").or_else(|| id_after(tag, "id: "))?;
    let is_running = tag.starts_with("<command started in background") || tag.contains(" is still running");
    Some(if is_running { Signal::Started(id) } else { Signal::Ended(id) })
}

fn id_after(text: &str, label: &str) -> Option<String> {
    let rest = text.split_once(label)?.1.chars().take(200);
    Some(rest.take_while(|c| c.is_alphanumeric() || "-_".contains(*c)).collect())
}

/// Returns an obstacle if these are a project's settings, and neither it nor its main checkout is trusted.
fn untrusted_folder(wiring: &Wiring<'_>, config: &Layer) -> Option<Obstacle> {
    let folders = &config.value["trustedFolders"];
    let covers = |folder: &Value| {
        let folder = Path::new(json::text(folder)).canonicalize();
        folder.is_ok_and(|folder| {
            wiring.workspace.starts_with(&folder) || wiring.main_checkout.starts_with(folder)
        })
    };
    let is_granted = ["COPILOT_ALLOW_ALL", "GITHUB_COPILOT_PROMPT_MODE_REPO_HOOKS"]
        .iter()
        .any(|name| variables::plain(name).is_some_and(|value| value == "true"));
    if !wiring.is_project || is_granted || json::items(folders).iter().any(covers) {
        return None;
    }
    let cause = format!(
        "{} is not among the `trustedFolders` of {}, so its hooks are skipped.",
        wiring.workspace.shown(),
        config.path.shown()
    );
    let certainty = if folders.is_array() { Certainty::Undecided } else { Certainty::Possible };
    Some(Obstacle::new(cause, "start Copilot there, and trust the folder").with(certainty))
}
