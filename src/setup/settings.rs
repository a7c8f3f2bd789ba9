//! Edits hookcage's entries in an agent's settings file. Every other key, comment and hook is kept.

use std::{collections::BTreeMap, path::Path};

use anyhow::{Context, anyhow};
use jsonc_parser::{
    ParseOptions,
    cst::{CstArray, CstInputValue, CstNode, CstObject, CstRootNode},
};
use serde_json::Value;

use crate::{
    dialects::{agent::Agent, event::AgentEvent},
    types::json,
};

pub struct AgentSettings {
    agent: Agent,
    root: CstRootNode,
    has_bom: bool,
}

fn to_cst(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(to_cst).collect()),
        Value::Object(fields) => {
            CstInputValue::Object(fields.iter().map(|(key, field)| (key.clone(), to_cst(field))).collect())
        }
    }
}

impl AgentSettings {
    pub fn parse(agent: Agent, path: &Path, text: &str) -> anyhow::Result<Self> {
        let options = ParseOptions {
            allow_loose_object_property_names: false,
            allow_missing_commas: false,
            allow_single_quoted_strings: false,
            ..ParseOptions::default()
        };
        let root = CstRootNode::parse(text.trim_start_matches('\u{feff}'), &options).map_err(|error| {
            anyhow!(
                "{}:{}: {}; mend that line. The file was left untouched",
                path.display(),
                error.line_display(),
                error.kind()
            )
        })?;
        Ok(Self { agent, root, has_bom: text.starts_with('\u{feff}') })
    }

    pub fn text(&self) -> String {
        format!("{}{}", if self.has_bom { "\u{feff}" } else { "" }, self.root)
    }

    /// Returns the words of a hook's command, if `setup` wrote it. The command is recognized by its
    /// arguments, because the program may have any name.
    fn own_words(&self, hook: &Value) -> Option<Vec<String>> {
        let words = shell_words::split(hook["command"].as_str().or(hook["bash"].as_str())?).ok()?;
        (words.get(1..3)? == ["adapt", self.agent.name()] && words.iter().any(|word| word == "--scope"))
            .then_some(words)
    }

    /// Returns each event that has a hookcage entry, with the program that the entry runs.
    pub fn wired(&self) -> BTreeMap<AgentEvent, String> {
        let all = self.root.to_serde_value().unwrap_or_default();
        let program = |event| {
            let entries = json::items(&all["hooks"][self.agent.dialect().event_name(event)?]).iter();
            let mut hooks = entries.flat_map(|entry| json::items(&entry["hooks"]).iter().chain([entry]));
            hooks.find_map(|hook| self.own_words(hook)).map(|mut words| (event, words.swap_remove(0)))
        };
        AgentEvent::ALL.into_iter().filter_map(program).collect()
    }

    /// Checks whether one of the agent's own settings turns off all of its hooks.
    pub fn disables_hooks(&self) -> bool {
        let all = self.root.to_serde_value().unwrap_or_default();
        all["disableAllHooks"] == true || all["hooksConfig"]["enabled"] == false
    }

    /// Replaces hookcage's entries with `wanted`. An entry that is already correct keeps its position and
    /// formatting.
    pub fn set(&self, wanted: &BTreeMap<AgentEvent, Value>) -> anyhow::Result<()> {
        if wanted.is_empty() && self.wired().is_empty() {
            return Ok(());
        }
        let root = self.root.object_value_or_create().context("it is not a JSON object")?;
        if let Some(version) = self.agent.dialect().settings_version()
            && root.get("version").is_none()
        {
            root.append("version", to_cst(&version.into()));
        }
        let hooks = root.object_value_or_create("hooks").context("its `hooks` is not an object")?;
        for (event, name) in AgentEvent::ALL
            .into_iter()
            .filter_map(|event| Some((event, self.agent.dialect().event_name(event)?)))
        {
            let list = hooks.array_value(name);
            let (is_there, removed) =
                list.as_ref().map_or((false, false), |list| self.remove_own_hooks(list, wanted.get(&event)));
            match wanted.get(&event) {
                Some(entry) if !is_there => {
                    hooks
                        .array_value_or_create(name)
                        .with_context(|| format!("its `hooks.{name}` is not a list"))?
                        .append(to_cst(entry));
                }
                None if removed && list.is_some_and(|list| list.elements().is_empty()) => {
                    remove(&hooks, name)
                }
                _ => {}
            }
        }
        if hooks.properties().is_empty() {
            remove(&root, "hooks");
        }
        Ok(())
    }

    /// Removes hookcage's hooks from a list, except for one entry that equals `kept`. Returns whether that
    /// entry was found, and whether anything was removed.
    fn remove_own_hooks(&self, list: &CstArray, kept: Option<&Value>) -> (bool, bool) {
        let is_own =
            |node: &CstNode| node.to_serde_value().is_some_and(|hook| self.own_words(&hook).is_some());
        let (mut is_there, mut removed) = (false, false);
        for entry in list.elements() {
            if !is_there && kept.is_some() && entry.to_serde_value().as_ref() == kept {
                is_there = true;
                continue;
            }
            // The user may have added another hook to hookcage's group, and that hook must stay.
            let group =
                entry.as_object().and_then(|entry| entry.array_value("hooks")).map(|hooks| hooks.elements());
            let (own, others): (Vec<_>, Vec<_>) = group.into_iter().flatten().partition(is_own);
            removed |= is_own(&entry) || !own.is_empty();
            if is_own(&entry) || !own.is_empty() && others.is_empty() {
                entry.remove();
            } else {
                for hook in own {
                    hook.remove();
                }
            }
        }
        (is_there, removed)
    }
}

fn remove(object: &CstObject, key: &str) {
    if let Some(property) = object.get(key) {
        property.remove();
    }
}
