//! Registers hookcage in an agent's settings file, and keeps a record with which the change can be undone.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, anyhow};
use serde::{Deserialize, Serialize};

use super::{backup::Backup, command::Launch, managed, plugin_list::PluginList, settings::AgentSettings};
use crate::{
    config::{checkout::Checkout, variables},
    dialects::{
        agent::Agent,
        dialect::{FolderVariable, SettingsFile},
        event::AgentEvent,
        managed::{ManagedSettings, Switch},
        obstacle::{Entry, SETTINGS_LIMIT},
        plugin,
    },
    hooks::set::HookSet,
    platform::process::is_installed,
    store::{
        batch::Batch,
        file,
        home::{self, Home},
    },
    types::{event::EventKind, json, text::ShowPath},
};

/// One agent's settings, for the user, for one project, or for the whole machine.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Target {
    pub agent: Agent,
    pub project: Option<PathBuf>,
    pub path: PathBuf,
}

/// Returns the folder of the user's settings for an agent, as the agent's own variable may have moved it.
pub fn user_folder(agent: Agent) -> PathBuf {
    let SettingsFile { folder, variable, .. } = agent.dialect().settings_file(false);
    let moved = variable.and_then(|variable| {
        let value = std::path::absolute(variables::plain(variable.name())?).ok()?;
        Some(match variable {
            FolderVariable::Folder(_) => value,
            FolderVariable::Parent(_) => value.join(Path::new(folder).file_name()?),
        })
    });
    moved.unwrap_or_else(|| home::user_dir().join(folder))
}

/// Checks whether an agent is installed or has been run on this machine, or has any of these settings.
pub fn is_found(agent: Agent, targets: &[Target]) -> bool {
    let has_folder = |target: &Target| target.project.is_none() && user_folder(agent).exists();
    is_installed(agent.name()) || targets.iter().any(|target| target.path.exists() || has_folder(target))
}

/// Returns the events that an agent can send.
pub fn events_of(agent: Agent) -> impl Iterator<Item = AgentEvent> {
    AgentEvent::ALL.into_iter().filter(move |event| agent.dialect().event_name(*event).is_some())
}

/// Returns the main checkout of a linked worktree, and any other workspace as it is.
pub fn main_checkout(workspace: &Path) -> PathBuf {
    let checkout = Checkout::around(workspace).filter(|checkout| checkout.root == workspace);
    let main = checkout.map(|checkout| checkout.repository).filter(|main| main.is_dir());
    main.unwrap_or_else(|| workspace.to_owned())
}

impl Target {
    pub fn new(agent: Agent, project: Option<PathBuf>) -> Self {
        let SettingsFile { folder, name, .. } = agent.dialect().settings_file(project.is_some());
        let folder = project.as_ref().map_or_else(|| user_folder(agent), |project| project.join(folder));
        Self { agent, project, path: folder.join(name) }
    }

    /// Returns the settings that apply to every user of the machine, if the agent has any.
    pub fn managed(agent: Agent) -> Option<Self> {
        Some(Self { agent, project: None, path: agent.dialect().managed_settings()?.path })
    }

    /// Returns what the agent says about these settings, if they are its managed ones.
    pub fn as_managed(&self) -> Option<ManagedSettings> {
        self.agent.dialect().managed_settings().filter(|settings| settings.path == self.path)
    }

    pub fn is_managed(&self) -> bool {
        self.as_managed().is_some()
    }

    fn switch(&self) -> Option<Switch> {
        self.as_managed()?.switch
    }

    pub(super) fn plugin_list(&self) -> Option<PluginList> {
        Some(PluginList {
            agent: self.agent,
            config: self.as_managed()?.plugin_list?,
            plugin: self.path.clone(),
        })
    }

    /// Returns the project settings that the agent reads when it works in `workspace`.
    pub fn read_in(agent: Agent, workspace: &Path) -> Self {
        let is_shared = agent.dialect().reads_main_checkout();
        Self::new(agent, Some(if is_shared { main_checkout(workspace) } else { workspace.to_owned() }))
    }

    /// Returns the command that writes these settings.
    pub fn setup_command(&self) -> String {
        let sudo = if self.is_managed() { "sudo " } else { "" };
        format!("{sudo}hookcage setup {} --{}", self.agent, self.scope())
    }

    /// Returns what the person must do before the agent runs the hooks of these settings.
    pub fn last_step(&self) -> Option<&'static str> {
        self.agent.dialect().last_step(self.project.is_some()).filter(|_| !self.is_managed())
    }

    pub fn scope(&self) -> &'static str {
        match self.project {
            Some(_) => "project",
            None if self.is_managed() => "managed",
            None => "user",
        }
    }

    fn text(&self) -> anyhow::Result<Option<String>> {
        let bytes =
            file::optional(file::read(&self.path, SETTINGS_LIMIT)).with_context(|| self.path.shown())?;
        let text = bytes.map(String::from_utf8).transpose();
        text.map_err(|_| {
            anyhow!("{} is not UTF-8; save it as that. It was left untouched", self.path.shown())
        })
    }

    pub fn settings(&self) -> anyhow::Result<AgentSettings> {
        let text = self.text()?.unwrap_or_default();
        let json = if self.agent.plugin().is_some() { plugin::settings_in(&text) } else { &text };
        AgentSettings::parse(self.agent, &self.path, json)
    }

    /// Returns hookcage's entries, or none if the file cannot be read.
    pub fn entries(&self) -> Vec<Entry> {
        self.settings().map(|settings| settings.entries()).unwrap_or_default()
    }

    fn rewritten(
        &self,
        text: &str,
        entries: &BTreeMap<AgentEvent, serde_json::Value>,
    ) -> anyhow::Result<String> {
        if let Some(plugin) = self.agent.plugin() {
            return plugin.rewritten(self.agent.dialect(), &self.path, text, entries);
        }
        let settings = AgentSettings::parse(self.agent, &self.path, text)?;
        let switch = self.switch().filter(|switch| !switch.is_toml() && !entries.is_empty());
        settings
            .set(entries)
            .and_then(|()| switch.iter().try_for_each(|switch| managed::switch_on_in(&settings, switch)))
            .with_context(|| format!("{} was left untouched; mend it", self.path.shown()))?;
        Ok(settings.text())
    }

    /// Returns what `--undo` would make of the file, which now holds `text`.
    fn backup(&self, home: &Home, text: Option<&str>) -> anyhow::Result<Backup> {
        let Some(text) = text else { return Ok(Backup::of_missing_file(&self.path)) };
        match Backup::load(home, &self.path, text) {
            Some(backup) => Ok(backup),
            None if plugin::is_own(text) => Ok(Backup::of_missing_file(&self.path)),
            None if self.agent.plugin().is_some() => Ok(Backup::of_text(text.to_owned())),
            None => Ok(Backup::of_text(self.rewritten(text, &BTreeMap::new())?)),
        }
    }

    /// Returns the file's text with an entry for every event.
    fn wired_text(&self, old: Option<&str>) -> anyhow::Result<String> {
        let mut launch = Launch::new(self.project.is_some())?;
        if let Some(settings) = self.as_managed() {
            // Each user has their own stores.
            launch.home = None;
            launch.program.iter().try_for_each(|program| managed::check_safe(&settings, program))?;
        }
        let entry = |event| {
            let command = launch.entry_command(self.agent, event, self.scope())?;
            Some((event, self.agent.dialect().settings_entry(event, &command)))
        };
        self.rewritten(old.unwrap_or_default(), &AgentEvent::ALL.into_iter().filter_map(entry).collect())
    }

    /// Checks whether [`Self::wire`] would leave the file as it is, and fails where that would.
    pub fn is_up_to_date(&self) -> anyhow::Result<bool> {
        let old = self.text()?;
        Ok(Some(self.wired_text(old.as_deref())?) == old)
    }

    /// Registers every event, so that a hook that is added later needs no change here. Returns whether the
    /// file changed.
    pub async fn wire(&self, home: &Home) -> anyhow::Result<bool> {
        let mut batch = Batch::begin(home).await?;
        batch.discard_old_draft(&self.path);
        let old = self.text()?;
        let new = self.wired_text(old.as_deref())?;
        self.backup(home, old.as_deref())?.stage(&mut batch, home, &self.path, self, old.as_deref(), &new)?;
        let mut is_changed = old.as_ref() != Some(&new);
        if self.is_managed() {
            managed::create_folder(&self.path)?;
        }
        if is_changed {
            batch.shared(&self.path, new.as_bytes())?;
        }
        if let Some(switch) = self.switch().filter(Switch::is_toml) {
            is_changed |= managed::stage_switch(&mut batch, home, &switch)?;
        }
        if let Some(list) = self.plugin_list() {
            is_changed |= list.stage(&mut batch)?;
        }
        batch.commit().map(|()| is_changed)
    }

    /// Removes hookcage's entries, and returns whether the file changed.
    pub async fn unwire(&self, home: &Home) -> anyhow::Result<bool> {
        let mut batch = Batch::begin(home).await?;
        batch.discard_old_draft(&self.path);
        let old = self.text()?;
        let Backup { original, made, .. } = self.backup(home, old.as_deref())?;
        if let Some(switch) = self.switch().filter(Switch::is_toml) {
            managed::restore_switch(home, &switch)?;
        }
        if let Some(list) = self.plugin_list() {
            list.remove()?;
        }
        match &original {
            _ if original == old => {}
            Some(text) => batch.shared(&self.path, text.as_bytes())?,
            None => {
                fs::remove_file(&self.path)
                    .with_context(|| format!("cannot delete {}", self.path.shown()))?;
                // `remove_dir` fails on a folder that is not empty, so such a folder stays.
                for folder in &made {
                    let _ = fs::remove_dir(folder);
                }
            }
        }
        batch.commit()?;
        Backup::delete(home, &self.path)?;
        Ok(original != old)
    }
}

/// Returns the events that the agent must send: those that some hook takes, and always the prompt and the
/// session start, which begin the per-job and per-session counts.
pub fn needed(hook_set: &HookSet, agent: Agent) -> BTreeSet<AgentEvent> {
    let hooks = || hook_set.hooks.iter().filter(|hook| hook.matcher.accepts_agent(agent.name()));
    let is_taken = |kind| hooks().any(|hook| hook.could_take(kind));
    let is_needed = |event: &AgentEvent| match event {
        AgentEvent::SessionStart | AgentEvent::Prompt => true,
        AgentEvent::Stop => is_taken(EventKind::Stop) || is_taken(EventKind::JobEnd),
        // `accept_repeat` has to see whether the model called a tool.
        AgentEvent::BeforeTool if hook_set.settings.stop.accept_repeat && is_taken(EventKind::Stop) => true,
        AgentEvent::BeforeTool if !hook_set.settings.denied_tools.is_empty() => true,
        event => is_taken(event.kind()),
    };
    events_of(agent).filter(is_needed).collect()
}

/// Says how an entry has been edited so that the agent skips some events, or does not wait for the answer.
pub fn narrowing(entry: &Entry) -> Option<String> {
    let has_subject = !matches!(entry.event, AgentEvent::Prompt | AgentEvent::Stop);
    if let Some(matcher) = entry.matcher.as_deref().filter(|_| has_subject)
        && !["", "*", ".*"].contains(&matcher.trim())
    {
        return Some(format!("has the matcher `{matcher}`"));
    }
    let is_set = |key: &&str| entry.hook[key] == true || !json::text(&entry.hook[key]).is_empty();
    ["if", "async", "asyncRewake"].into_iter().find(is_set).map(|key| format!("has `{key}`"))
}

/// Returns a notice if a hook of this job takes an event that the agent does not always send. This happens
/// with settings that were edited by hand, or that the first release wrote.
pub fn missing(hook_set: &HookSet, workspace: &Path, agent: Agent) -> Option<String> {
    let (mut lacking, mut first) = (needed(hook_set, agent), None);
    let project = std::iter::once_with(|| Target::read_in(agent, workspace));
    for target in [Target::new(agent, None)].into_iter().chain(project).chain(Target::managed(agent)) {
        let entries = target.entries();
        for entry in entries.iter().filter(|entry| narrowing(entry).is_none()) {
            lacking.remove(&entry.event);
        }
        if lacking.is_empty() {
            return None;
        }
        first = first.or((!entries.is_empty()).then_some(target));
    }
    let names = Vec::from_iter(lacking.into_iter().filter_map(|event| agent.dialect().event_name(event)));
    Some(format!(
        "Your hooks need {}, which {} is not set up to send in full. Run `{}`.",
        names.join(" and "),
        agent.dialect().title(),
        first?.setup_command()
    ))
}
