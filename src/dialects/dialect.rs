//! Defines the `Dialect` trait, which each supported agent implements.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::{
    event::AgentEvent,
    managed::ManagedSettings,
    obstacle::{Obstacle, Wiring},
    reply::Reply,
    signal::{Remarks, Signal},
};
use crate::types::{event::EventKind, permit::PermitSupport};

/// One agent's hook protocol and settings. The methods with a default are for quirks that most agents lack.
pub trait Dialect {
    /// Returns the product's name, for use in messages.
    fn title(&self) -> &'static str;

    /// Returns the provider of the agent's models, or the agent's own name if it has several providers.
    fn provider(&self) -> &'static str;

    /// Returns the agent's name for an event, or `None` if the agent lacks that event.
    fn event_name(&self, event: AgentEvent) -> Option<&'static str>;

    fn capabilities(&self) -> Capabilities;

    /// Returns what the agent does without sending the event that a hook would expect.
    fn blind_spots(&self) -> &'static [(EventKind, &'static str)] {
        &[]
    }

    /// Checks whether the agent announces a compaction before every turn, also when none follows.
    fn announces_compaction_each_turn(&self) -> bool {
        false
    }

    /// Checks whether the agent ignores a `systemMessage` on this event, although it shows those of others.
    fn drops_notices_on(&self, _event: AgentEvent) -> bool {
        false
    }

    /// Returns where the agent keeps a session's transcript, if only some of its payloads say so. `user_folder`
    /// returns the folder of the user's settings.
    fn transcript_of(&self, _payload: &Value, _user_folder: &dyn Fn() -> PathBuf) -> Option<PathBuf> {
        None
    }

    /// Checks whether this agent sent a payload that arrived through Claude Code's settings, which some other
    /// agents also run.
    fn sent_through_claude(&self, _payload: &Value) -> bool {
        false
    }

    /// Checks whether the agent wrote this prompt itself, for example to report that background work has
    /// ended. Such a prompt continues the person's job.
    fn is_automatic_prompt(&self, _prompt: &str) -> bool {
        false
    }

    /// Returns what an event says about plan mode or background work, if the agent's stops do not say that.
    fn signal(&self, _remarks: Remarks<'_>) -> Option<Signal> {
        None
    }

    /// Checks whether the model can read a command's output for which the agent runs no hook.
    fn hides_running_output(&self) -> bool {
        false
    }

    /// Checks whether a stop's turn was in plan mode, if the agent says that only in its transcript.
    fn has_planned(&self, _payload: &Value, _transcript: &Path) -> bool {
        false
    }

    /// Splits the name of an MCP tool into its server and tool, if the agent has a spelling of its own.
    fn split_mcp_tool<'a>(&self, _name: &'a str) -> Option<(&'a str, &'a str)> {
        None
    }

    /// Returns the result that the model would read, if that is not the whole `tool_response`.
    fn result_text(&self, _payload: &Value) -> Option<String> {
        None
    }

    /// Checks whether the payload reports a failed tool call in a way that only this agent uses.
    fn reports_failure(&self, _payload: &Value) -> bool {
        false
    }

    /// Converts a reply to the JSON that the agent reads. `original` is the tool's result as the agent sent
    /// it.
    ///
    /// Without a permit, the JSON must never say "allow" where that would skip the person's own permission prompt.
    fn render(&self, event: AgentEvent, reply: &Reply, original: Value) -> Value;

    fn settings_file(&self, is_project: bool) -> SettingsFile;

    /// Returns the `version` that the settings file must have, if it needs one.
    fn settings_version(&self) -> Option<u32> {
        None
    }

    /// Returns the settings entry that makes the agent run `command` on an event.
    fn settings_entry(&self, event: AgentEvent, command: &str) -> Value;

    /// Returns a shell command that shows `message` to the person on this event and lets the agent go on. It
    /// must work without hookcage. `None` means that this event is not used for the message.
    fn shell_notice(&self, event: AgentEvent, message: &str) -> Option<String> {
        event.starts_work().then(|| echo(&json!({ "systemMessage": message })))
    }

    /// Returns the settings and other causes for which the agent would not run hookcage's entries.
    fn obstacles(&self, _wiring: &Wiring<'_>) -> Vec<Obstacle> {
        Vec::new()
    }

    /// Returns the settings that only root can change, if the agent has any.
    fn managed_settings(&self) -> Option<ManagedSettings> {
        None
    }

    /// Returns the causes for which the agent would not run the entries of its managed settings.
    fn managed_obstacles(&self, wiring: &Wiring<'_>) -> Vec<Obstacle> {
        self.obstacles(wiring)
    }

    /// Checks whether the agent, in a linked worktree, takes a project's hooks from the main checkout.
    fn reads_main_checkout(&self) -> bool {
        false
    }

    /// Returns what the person must do after `setup` before the agent runs its hooks.
    fn last_step(&self, is_project: bool) -> Option<&'static str>;

    /// Returns what the person must do after hookcage's entries in the settings have changed.
    fn step_after_change(&self) -> Option<&'static str> {
        None
    }
}

/// Returns a shell command that prints a JSON value.
pub(super) fn echo(value: &Value) -> String {
    format!("echo {}", shell_words::quote(&value.to_string()))
}

/// The last step for an agent that runs hooks only in a trusted folder.
pub(super) const TRUST_FOLDER: &str = "Trust the project's folder when the agent asks.";

/// Where an agent keeps its hook settings.
pub struct SettingsFile {
    /// The settings folder, relative to the project or the home folder.
    pub folder: &'static str,
    pub variable: Option<FolderVariable>,
    /// The path of the file, relative to the settings folder.
    pub name: &'static str,
}

/// An environment variable that moves the user's settings.
#[derive(Clone, Copy)]
pub enum FolderVariable {
    /// It names the settings folder.
    Folder(&'static str),
    /// It names the folder that holds the settings folder, in place of the home folder.
    Parent(&'static str),
}

impl FolderVariable {
    pub fn name(self) -> &'static str {
        let (Self::Folder(name) | Self::Parent(name)) = self;
        name
    }
}

/// What an agent can do beyond denying a call, blocking a prompt and objecting to a stop.
#[derive(Clone, Copy, Debug, Default)]
pub struct Capabilities {
    /// Whether the agent can ask the person when a hook escalates a tool call.
    pub asks: bool,
    /// Whether a permission request that no hook denies always goes to the person, and never to a rule or a model.
    pub asks_on_permission_request: bool,
    pub permits: PermitSupport,
    /// Whether the agent can change a call's arguments without skipping its own permission prompt.
    pub modifies: bool,
    pub modifies_prompts: bool,
    pub replaces_results: bool,
    pub advice_before_calls: bool,
    pub advice_on_prompts: bool,
    pub after_compaction: bool,
    /// Whether the agent shows a `systemMessage` to the person.
    pub shows_notices: bool,
}
