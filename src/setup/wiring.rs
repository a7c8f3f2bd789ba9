//! Registers the events that hooks need in an agent's settings file, and keeps a record with which the change
//! can be updated or undone.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, anyhow};
use serde::{Deserialize, Serialize};

use super::settings::AgentSettings;
use crate::{
    config::{trust::Trusted, variables},
    dialects::{agent::Agent, dialect::SettingsFile, event::AgentEvent},
    hooks::{
        context::{LoadContext, Site},
        set::HookSet,
    },
    store::{
        file,
        home::{self, Home},
    },
    types::{
        digest::{self, Digest},
        event::EventKind,
        toml_source::Version,
    },
};

const SETTINGS_LIMIT: usize = 16 * 1024 * 1024;

/// One agent's settings, for the user or for one project.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Target {
    pub agent: Agent,
    pub project: Option<PathBuf>,
    pub path: PathBuf,
}

#[derive(Serialize, Deserialize)]
struct Record {
    version: Version,
    target: Target,
    /// The program and home folder in the registered command line.
    command: Command,
    /// The file's text without hookcage's entries, or `None` if there was no file.
    original: Option<String>,
    /// The digest of the file as `setup` wrote it. While it matches, `original` can be restored byte for
    /// byte.
    written: Digest,
    /// The folders that `setup` created for the file, innermost first.
    made: Vec<PathBuf>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Command {
    pub program: PathBuf,
    /// The value of `HOOKCAGE_HOME`, which the agent's own environment may lack.
    pub home: Option<PathBuf>,
}

impl Command {
    pub fn current() -> anyhow::Result<Self> {
        let home = variables::plain("HOOKCAGE_HOME").map(std::path::absolute).transpose()?;
        Ok(Self {
            program: std::env::current_exe().context("cannot tell where hookcage is installed")?,
            home,
        })
    }

    fn line(&self, target: &Target, event: &str) -> String {
        let (program, home) =
            (self.program.to_string_lossy(), self.home.as_ref().map(|home| home.to_string_lossy()));
        let mut words = vec![&*program, "adapt", target.agent.name(), event, "--scope", target.scope()];
        words.extend(home.iter().flat_map(|home| ["--home", home]));
        shell_words::join(words)
    }
}

impl Target {
    pub fn new(agent: Agent, project: Option<PathBuf>) -> Self {
        let SettingsFile { folder, variable, name } = agent.dialect().settings_file(project.is_some());
        let folder = match &project {
            Some(project) => project.join(folder),
            None => variable
                .and_then(variables::plain)
                .map_or_else(|| home::user_dir().join(folder), PathBuf::from),
        };
        Self { agent, project, path: folder.join(name) }
    }

    /// Returns what the person must do before the agent runs the hooks of these settings.
    pub fn last_step(&self) -> Option<&'static str> {
        self.agent.dialect().last_step(self.project.is_some())
    }

    pub fn scope(&self) -> &'static str {
        if self.project.is_some() { "project" } else { "user" }
    }

    fn record_path(&self, home: &Home) -> PathBuf {
        home.data("setup").join(digest::record_name(&self.path))
    }

    fn text(&self) -> anyhow::Result<Option<String>> {
        let bytes = file::optional(file::read(&self.path, SETTINGS_LIMIT))
            .with_context(|| self.path.display().to_string())?;
        let text = bytes.map(String::from_utf8).transpose();
        text.map_err(|_| {
            anyhow!("{} is not UTF-8; save it as that. It was left untouched", self.path.display())
        })
    }

    pub fn settings(&self) -> anyhow::Result<AgentSettings> {
        AgentSettings::parse(self.agent, &self.path, &self.text()?.unwrap_or_default())
    }

    fn rewritten(
        &self,
        text: &str,
        entries: &BTreeMap<AgentEvent, serde_json::Value>,
    ) -> anyhow::Result<String> {
        let settings = AgentSettings::parse(self.agent, &self.path, text)?;
        settings
            .set(entries)
            .with_context(|| format!("{} was left untouched; mend it", self.path.display()))?;
        Ok(settings.text())
    }

    /// Returns the file's text without hookcage's entries, and the folders that `setup` created or has to
    /// create for the file.
    fn without_own_entries(
        &self,
        home: &Home,
        text: Option<&str>,
    ) -> anyhow::Result<(Option<String>, Vec<PathBuf>)> {
        let Some(text) = text else {
            let missing = self.path.ancestors().skip(1).take_while(|folder| !folder.exists());
            return Ok((None, missing.map(Path::to_owned).collect()));
        };
        match file::load::<Record>(&self.record_path(home)).ok().flatten() {
            Some(record) if record.written == Digest::of(text) => Ok((record.original, record.made)),
            _ => Ok((Some(self.rewritten(text, &BTreeMap::new())?), Vec::new())),
        }
    }

    /// Registers exactly these events, and returns whether the file changed.
    pub fn wire(&self, home: &Home, events: &BTreeSet<AgentEvent>, command: Command) -> anyhow::Result<bool> {
        let dialect = self.agent.dialect();
        let entry = |&event: &AgentEvent| {
            Some((event, dialect.settings_entry(event, &command.line(self, dialect.event_name(event)?))))
        };
        let old = self.text()?;
        let new =
            self.rewritten(old.as_deref().unwrap_or_default(), &events.iter().filter_map(entry).collect())?;
        let (original, made) = self.without_own_entries(home, old.as_deref())?;
        let record = Record {
            version: Version,
            target: self.clone(),
            command,
            original,
            written: Digest::of(&new),
            made,
        };
        file::save(&self.record_path(home), &record)?;
        let is_changed = old.as_ref() != Some(&new);
        if is_changed {
            file::write_shared(&self.path, new.as_bytes())?;
        }
        Ok(is_changed)
    }

    /// Removes hookcage's entries, and returns whether the file changed.
    pub fn unwire(&self, home: &Home) -> anyhow::Result<bool> {
        let old = self.text()?;
        let (original, made) = self.without_own_entries(home, old.as_deref())?;
        match &original {
            _ if original == old => {}
            Some(text) => file::write_shared(&self.path, text.as_bytes())?,
            None => {
                fs::remove_file(self.path.canonicalize()?)?;
                // `remove_dir` fails on a folder that is not empty, so such a folder stays.
                for folder in &made {
                    let _ = fs::remove_dir(folder);
                }
            }
        }
        file::optional(fs::remove_file(self.record_path(home)))?;
        Ok(original != old)
    }

    /// Returns the hook sets that may apply where these settings do: the user's, and each trusted project's.
    pub fn hook_sets(&self, context: &LoadContext) -> Vec<HookSet> {
        let trusted = Trusted::all(&context.home)
            .into_iter()
            .filter_map(|trusted| trusted.path.parent().map(Path::to_owned));
        let within =
            trusted.filter(|dir| self.project.as_ref().is_none_or(|project| dir.starts_with(project)));
        let hook_set = |dirs: &[&Path]| {
            let site = Site { workspace: dirs.first().copied().unwrap_or(Path::new("/")), dirs };
            HookSet::of(context, context.layers(dirs), site)
        };
        within.chain(self.project.clone()).map(|dir| hook_set(&[&dir])).chain([hook_set(&[])]).collect()
    }

    pub fn wanted(&self, context: &LoadContext) -> BTreeSet<AgentEvent> {
        self.hook_sets(context).iter().flat_map(|hook_set| needed(hook_set, self.agent)).collect()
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
    AgentEvent::ALL
        .into_iter()
        .filter(|event| agent.dialect().event_name(*event).is_some())
        .filter(is_needed)
        .collect()
}

/// Updates every settings file that `setup` wrote to match the current hooks. Returns a message for each file
/// that changed or could not be updated.
pub fn refresh(context: &LoadContext) -> Vec<String> {
    let records = file::load_all::<Record>(&context.home.data("setup"));
    let update = |Record { target, command, .. }: Record| {
        // If the user removed all of hookcage's entries by hand, do not put them back.
        let changed = target.settings().and_then(|settings| {
            if settings.wired().is_empty() {
                Ok(false)
            } else {
                target.wire(&context.home, &target.wanted(context), command)
            }
        });
        let again =
            target.agent.dialect().step_after_change().map(|step| format!(" {step}")).unwrap_or_default();
        match changed {
            Ok(changed) => {
                changed.then(|| format!("Updated the events in {}.{again}", target.path.display()))
            }
            Err(error) => {
                Some(format!("Cannot update {}'s settings: {error:#}", target.agent.dialect().title()))
            }
        }
    };
    records.into_iter().filter_map(update).collect()
}

/// Returns a notice if a hook of this job takes an event that the agent does not send. This happens after a
/// config is edited by hand.
pub fn missing(hook_set: &HookSet, workspace: &Path, agent: Agent) -> Option<String> {
    let targets = [None, Some(workspace.to_owned())].map(|project| Target::new(agent, project));
    let wired = targets
        .each_ref()
        .map(|target| target.settings().map(|settings| settings.wired()).unwrap_or_default());
    let (target, _) = targets.iter().zip(&wired).find(|(_, wired)| !wired.is_empty())?;
    let lacking = needed(hook_set, agent)
        .into_iter()
        .find(|event| wired.iter().all(|wired| !wired.contains_key(event)))?;
    Some(format!(
        "A hook takes {}, which is not being sent. Run `hookcage setup {agent} --{}`.",
        lacking.kind(),
        target.scope()
    ))
}
