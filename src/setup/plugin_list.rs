//! Names hookcage's plugin in the `plugin` list of a managed config. OpenCode loads no plugin from its managed folder
//! that is not on that list.

use std::{fs, path::PathBuf};

use anyhow::Context;
use jsonc_parser::cst::CstInputValue;

use super::settings::{AgentSettings, last_or_append, named};
use crate::{
    dialects::{agent::Agent, obstacle::Obstacle},
    store::{batch::Batch, file},
    types::{json, text::ShowPath},
};

pub struct PluginList {
    pub agent: Agent,
    pub config: PathBuf,
    pub plugin: PathBuf,
}

impl PluginList {
    fn read(&self) -> anyhow::Result<AgentSettings> {
        let text = file::optional(fs::read_to_string(&self.config)).with_context(|| self.config.shown())?;
        AgentSettings::parse(self.agent, &self.config, &text.unwrap_or_default())
    }

    fn entry(&self) -> String {
        self.plugin.to_string_lossy().into_owned()
    }

    fn is_in(&self, settings: &AgentSettings) -> bool {
        json::items(&settings.root.to_serde_value().unwrap_or_default()["plugin"])
            .contains(&self.entry().into())
    }

    /// Adds the plugin to the list, and returns whether that changes the file.
    pub fn stage(&self, batch: &mut Batch) -> anyhow::Result<bool> {
        let settings = self.read()?;
        if self.is_in(&settings) {
            return Ok(false);
        }
        let root = settings.root.object_value_or_create();
        let list = root
            .and_then(|root| last_or_append(&root, "plugin", CstInputValue::Array(Vec::new())).array_value());
        let list = list.with_context(|| {
            format!("{} was left untouched; make its `plugin` a list", self.config.shown())
        })?;
        list.append(CstInputValue::String(self.entry()));
        batch.shared(&self.config, settings.text().as_bytes()).map(|()| true)
    }

    /// Takes the plugin off the list, and deletes a file that holds nothing else.
    pub fn remove(&self) -> anyhow::Result<()> {
        let settings = self.read()?;
        let property = settings.root.object_value().and_then(|root| named(&root, "plugin").pop());
        let Some(property) = property.filter(|_| self.is_in(&settings)) else { return Ok(()) };
        let items = property.array_value().map(|list| list.elements()).unwrap_or_default();
        let (own, others): (Vec<_>, Vec<_>) =
            items.into_iter().partition(|item| item.to_serde_value() == Some(self.entry().into()));
        if others.is_empty() {
            property.remove();
        } else {
            own.into_iter().for_each(|item| item.remove());
        }
        let text = settings.text();
        if text.split_whitespace().collect::<String>() == "{}" && !self.config.is_symlink() {
            return fs::remove_file(&self.config)
                .with_context(|| format!("cannot delete {}", self.config.shown()));
        }
        file::write_shared(&self.config, text.as_bytes())
    }

    pub fn obstacle(&self, setup: &str) -> Option<Obstacle> {
        let cause = match self.read() {
            Ok(settings) if self.is_in(&settings) => return None,
            Ok(_) => format!("The `plugin` list of {} lacks {}.", self.config.shown(), self.plugin.shown()),
            Err(error) => format!("{error:#}."),
        };
        Some(Obstacle::new(cause, setup))
    }
}
