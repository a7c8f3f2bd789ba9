//! Implements Pi's side of the extension in `assets/plugins/pi.js`, and finds what keeps Pi from loading it.

use std::path::Path;

use serde_json::Value;
use wildmatch::WildMatch;

use super::{
    dialect::{Capabilities, Dialect, FolderVariable, SettingsFile, TRUST_FOLDER},
    event::AgentEvent,
    obstacle::{Certainty, Layer, Obstacle, Wiring},
    plugin::{self, Plugin},
    reply::Reply,
};
use crate::{
    store::file,
    types::{event::EventKind, json, permit::PermitSupport, text::ShowPath},
};

pub struct Pi;

pub const PLUGIN: Plugin = Plugin(include_str!("../../assets/plugins/pi.js"));

const FILE_NAME: &str = "hookcage.js";
const PATH: &str = "extensions/hookcage.js";

impl Dialect for Pi {
    fn title(&self) -> &'static str {
        "Pi"
    }

    fn provider(&self) -> &'static str {
        "pi"
    }

    fn event_name(&self, event: AgentEvent) -> Option<&'static str> {
        match event {
            AgentEvent::SessionStart => Some("session_start"),
            AgentEvent::Prompt => Some("input"),
            AgentEvent::BeforeTool => Some("tool_call"),
            AgentEvent::AfterTool => Some("tool_result"),
            AgentEvent::Stop => Some("agent_before_settle"),
            AgentEvent::SessionEnd => Some("session_shutdown"),
            AgentEvent::BeforeCompaction => Some("session_before_compact"),
            AgentEvent::Notification => Some("ui_prompt_start"),
            AgentEvent::AfterToolFailure
            | AgentEvent::SubagentStart
            | AgentEvent::SubagentStop
            | AgentEvent::PermissionRequest => None,
        }
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities {
            asks: true,
            asks_on_permission_request: false,
            // Pi has no permission prompt to skip.
            permits: PermitSupport::Never,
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
        &[(EventKind::PostToolCall, "a command that you run with `!` meets no hook")]
    }

    fn reports_failure(&self, payload: &Value) -> bool {
        payload["is_error"] == true
    }

    fn render(&self, event: AgentEvent, reply: &Reply, _original: Value) -> Value {
        plugin::render(event, reply)
    }

    fn settings_file(&self, is_project: bool) -> SettingsFile {
        SettingsFile {
            folder: if is_project { ".pi" } else { ".pi/agent" },
            variable: Some(FolderVariable::Folder("PI_CODING_AGENT_DIR")),
            name: PATH,
        }
    }

    fn settings_entry(&self, event: AgentEvent, command: &str) -> Value {
        plugin::entry(event, command)
    }

    fn obstacles(&self, wiring: &Wiring<'_>) -> Vec<Obstacle> {
        let found = [
            PLUGIN.obstacle(wiring, "pi"),
            wiring.started_below_root(),
            not_discovered(wiring.path),
            excluded(wiring.path),
            untrusted_project(wiring),
        ];
        found.into_iter().flatten().collect()
    }

    fn last_step(&self, is_project: bool) -> Option<&'static str> {
        is_project.then_some(TRUST_FOLDER)
    }
}

/// Returns an obstacle if another file in the `extensions` folder makes Pi pass over the plugin.
fn not_discovered(plugin: &Path) -> Option<Obstacle> {
    let manifest = Layer::json(plugin.with_file_name("package.json"));
    let listed = json::items(&manifest.value["pi"]["extensions"]);
    if listed.iter().any(|entry| json::text(entry).trim_start_matches("./") == FILE_NAME) {
        return None;
    }
    let mut indexes = ["index.ts", "index.js"].into_iter().map(|name| plugin.with_file_name(name));
    if let Some(only) = (!listed.is_empty()).then_some(manifest.path).or(indexes.find(|path| path.exists())) {
        let cause = format!("{} makes its folder one extension, so {FILE_NAME} is not loaded.", only.shown());
        return Some(Obstacle::new(cause, "move that extension into a folder of its own"));
    }
    let mut ignored_by = None;
    for path in [".gitignore", ".ignore", ".fdignore"].map(|name| plugin.with_file_name(name)) {
        for line in file::read_text(&path).ok().flatten().unwrap_or_default().lines() {
            let pattern = line.trim().trim_start_matches(['!', '/']).trim_start_matches("**/");
            if WildMatch::new(pattern).matches(FILE_NAME) {
                ignored_by = (!line.starts_with('!')).then(|| path.clone());
            }
        }
    }
    let cause = format!("{} ignores {FILE_NAME}, so it is not loaded.", ignored_by?.shown());
    Some(Obstacle::new(cause, format!("add the line `!{FILE_NAME}`")))
}

/// Returns an obstacle if the `extensions` setting turns the plugin off, as `pi config` does.
fn excluded(plugin: &Path) -> Option<Obstacle> {
    let settings = Layer::json(plugin.parent()?.with_file_name("settings.json"));
    let whole_path = plugin.to_string_lossy();
    let find = |sign: char| {
        json::items(&settings.value["extensions"]).iter().map(json::text).find(|entry| {
            entry.strip_prefix(sign).is_some_and(|pattern| match sign {
                '!' => {
                    [FILE_NAME, PATH, &whole_path].iter().any(|name| WildMatch::new(pattern).matches(name))
                }
                _ => [PATH, &whole_path].contains(&pattern.trim_start_matches("./")),
            })
        })
    };
    let entry = find('-').or(find('!').filter(|_| find('+').is_none()))?;
    Some(Obstacle::switch(&settings, entry))
}

/// Returns an obstacle if this is a project's plugin, and the project is not trusted.
fn untrusted_project(wiring: &Wiring<'_>) -> Option<Obstacle> {
    let [decisions, settings] =
        ["trust.json", "settings.json"].map(|name| Layer::json(wiring.user_folder.join(name)));
    let saved = wiring.cwd.ancestors().find_map(|folder| decisions.value[folder.to_str()?].as_bool());
    let certainty = match (saved, json::text(&settings.value["defaultProjectTrust"])) {
        _ if !wiring.is_project => return None,
        (Some(true), _) | (None, "always") => return None,
        (Some(false), _) | (None, "never") => Certainty::Certain,
        (None, _) if decisions.value.is_object() => Certainty::Undecided,
        (None, _) => Certainty::Possible,
    };
    let (cwd, path) = (wiring.cwd.shown(), decisions.path.shown());
    let cause = format!("{cwd} is not trusted in {path}, so its extensions are skipped.");
    Some(Obstacle::new(cause, "trust it with Pi's /trust").with(certainty))
}
