//! Writes and reads the plugin through which an agent without command hooks runs `hookcage adapt`.
//!
//! The plugin is one JavaScript file. It holds a `hooks` object like that of any other agent's settings, and the
//! code from `assets/plugins/` that runs those commands.

use std::{collections::BTreeMap, path::Path};

use anyhow::bail;
use serde_json::{Value, json};

use super::{
    dialect::Dialect,
    event::AgentEvent,
    obstacle::{Certainty, Obstacle, SETTINGS_LIMIT, Wiring},
    reply::{Hold, Reply, as_text},
};
use crate::{store::file, types::text::ShowPath};

/// Raise this with every change to the code. `doctor` takes other code of the same version for an edit.
const VERSION: u32 = 1;

const FIRST_WORDS: &str = "// hookcage plugin, version ";
const NOTE: &str =
    "// `hookcage setup` writes this file, and `--undo` deletes it. Put your rules in hookcage.toml.";

const ADAPTER: &str = include_str!("../../assets/plugins/adapter.js");
const SETTINGS_START: &str = "\nconst SETTINGS = ";
const NO_SETTINGS: &str = r#"{ "hooks": {} }"#;

/// The part of a plugin's code that is particular to one agent.
#[derive(Clone, Copy)]
pub struct Plugin(pub(super) &'static str);

/// A file that `setup` wrote, in this release or another.
struct Written<'a> {
    version: u32,
    settings: &'a str,
}

impl<'a> Written<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        let first_line = text.trim_start_matches('\u{feff}').lines().next()?;
        let version = first_line.strip_prefix(FIRST_WORDS)?.trim().parse().ok()?;
        let rest = text.split_once(SETTINGS_START).map_or("", |(_, rest)| rest);
        let mut values = serde_json::Deserializer::from_str(rest).into_iter::<Value>();
        let is_valid = values.next().is_some_and(|settings| settings.is_ok());
        Some(Self { version, settings: if is_valid { &rest[..values.byte_offset()] } else { "" } })
    }
}

/// Checks whether `setup` wrote this file.
pub fn is_own(text: &str) -> bool {
    Written::parse(text).is_some()
}

/// Returns the JSON with the plugin's entries. It is empty if the file is not hookcage's, or is damaged.
pub fn settings_in(text: &str) -> &str {
    Written::parse(text).map_or("", |written| written.settings)
}

impl Plugin {
    fn text(self, settings: &str) -> String {
        let adapter = ADAPTER.replacen(NO_SETTINGS, settings, 1);
        let own = self.0.split_inclusive('\n').filter(|line| !line.ends_with("from \"./adapter.js\";\n"));
        format!("{FIRST_WORDS}{VERSION}\n{NOTE}\n\n{adapter}\n{}", own.collect::<String>().trim_start())
    }

    /// Returns the plugin with these entries, to be written in place of `old`.
    pub fn rewritten(
        self,
        dialect: &dyn Dialect,
        path: &Path,
        old: &str,
        entries: &BTreeMap<AgentEvent, Value>,
    ) -> anyhow::Result<String> {
        match Written::parse(old) {
            // A teammate with a later release may have committed it.
            Some(written) if written.version > VERSION => return Ok(old.to_owned()),
            None if !old.trim().is_empty() => {
                bail!("{} is not hookcage's plugin, so it was left untouched; rename it", path.shown())
            }
            _ => {}
        }
        let hooks = Value::from_iter(
            entries.iter().filter_map(|(event, entry)| Some((dialect.event_name(*event)?, json!([entry])))),
        );
        let new = self.text(&format!("{:#}", json!({ "hooks": hooks })));
        Ok(if plain(old) == new { old.to_owned() } else { new })
    }

    /// Checks whether a file holds this release's code and nothing else.
    pub(super) fn is_intact(self, text: &str) -> bool {
        let text = plain(text);
        text == self.text(settings_in(&text))
    }

    /// Returns an obstacle if the code is not what `setup` would write.
    pub(super) fn obstacle(self, wiring: &Wiring<'_>, agent: &str) -> Option<Obstacle> {
        let text = String::from_utf8(file::read(wiring.path, SETTINGS_LIMIT).ok()?).ok()?;
        let (version, path) = (Written::parse(&text)?.version, wiring.path.shown());
        let scope = wiring.entries.first()?.command.split(" --scope ").last()?.split(';').next()?;
        let setup =
            format!("{}hookcage setup {agent} --{scope}", if scope == "managed" { "sudo " } else { "" });
        if version == VERSION {
            let cause = format!("The code in {path} has been changed, so it may not run the hooks.");
            return (!self.is_intact(&text)).then(|| Obstacle::new(cause, setup));
        }
        let fix = if version < VERSION { setup } else { "upgrade hookcage".to_owned() };
        Some(Obstacle::new(format!("Another release wrote {path}."), fix).with(Certainty::Possible))
    }
}

/// Undoes what git or an editor may do to any text file.
fn plain(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n")
}

pub(super) fn entry(event: AgentEvent, command: &str) -> Value {
    json!({ "command": command, "timeout": event.agent_timeout() })
}

/// Returns a reply as the `Reply` type of `adapter.js`.
pub(super) fn render(event: AgentEvent, reply: &Reply) -> Value {
    let mut answer = match &reply.hold {
        Hold::Block(why) => json!({ "deny": why }),
        Hold::Ask(question) => json!({ "ask": question }),
        Hold::None if reply.permit => json!({ "permit": true }),
        Hold::None => json!({}),
    };
    if let Some(value) = &reply.value {
        answer["value"] = if event == AgentEvent::BeforeTool { value.clone() } else { as_text(value).into() };
    }
    if let Some(context) = reply.context() {
        answer["context"] = context.into();
    }
    answer
}
