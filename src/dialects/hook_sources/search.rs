//! Reads the files that may hold an agent's hooks, and collects their handlers and the files that cannot be read.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use jsonc_parser::{ParseOptions, cst::CstRootNode};
use serde::Serialize;
use serde_json::Value;

use super::{frontmatter, handler::NativeHandler};
use crate::{
    dialects::obstacle::SETTINGS_LIMIT,
    store::file,
    types::{text, toml_source::TomlSource},
};

/// How many folders deep skills and subagents are looked for.
const FRONTMATTER_DEPTH: usize = 4;

/// The folders from which an agent's hooks are found.
#[derive(Clone, Copy)]
pub struct Folders<'a> {
    /// The user's settings folder of this agent.
    pub user: &'a Path,
    /// The folders in which the agent may be started for this project, from its root down.
    pub projects: &'a [PathBuf],
    /// The repository's main checkout. It differs from the project's root in a linked worktree.
    pub main_checkout: &'a Path,
    /// The folder below which the machine's managed settings are, which is `/` outside tests.
    pub system_root: &'a Path,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Origin {
    User,
    /// The settings of the project in this folder.
    Project(PathBuf),
    Managed,
    Plugin {
        id: String,
        root: PathBuf,
    },
    /// The frontmatter of a skill or a subagent.
    Frontmatter,
}

pub struct NativeHook {
    pub file: PathBuf,
    pub origin: Origin,
    pub handler: NativeHandler,
}

/// A file or folder that may hold hooks, and cannot be read.
#[derive(Debug, PartialEq, Serialize)]
pub struct Unreadable {
    pub file: PathBuf,
    pub error: String,
}

#[derive(Default)]
pub struct Search {
    pub hooks: Vec<NativeHook>,
    pub unreadable: Vec<Unreadable>,
    /// The real paths that have been searched, so that a file with two names counts once.
    seen: BTreeSet<PathBuf>,
}

impl Search {
    fn fail(&mut self, path: &Path, error: impl ToString) {
        if !self.unreadable.iter().any(|known| known.file == path) {
            self.unreadable.push(Unreadable { file: path.to_owned(), error: error.to_string() });
        }
    }

    pub(super) fn text(&mut self, path: &Path) -> Option<String> {
        let bytes = file::optional(file::read(path, SETTINGS_LIMIT)).map_err(|error| self.fail(path, error));
        text::decode(&bytes.ok()??).map_err(|error| self.fail(path, error)).ok()
    }

    /// Reads a JSON or TOML file. A file that is missing or cannot be read holds null.
    pub(super) fn read(&mut self, path: &Path) -> Value {
        let Some(text) = self.text(path) else { return Value::Null };
        let parsed = if path.extension().is_some_and(|extension| extension == "toml") {
            parse_toml(path, &text)
        } else {
            CstRootNode::parse(&text, &ParseOptions::default())
                .map(|root| root.to_serde_value().unwrap_or_default())
                .map_err(|error| format!("line {}: {}", error.line_display(), error.kind()))
        };
        match parsed {
            Ok(value) if value.is_object() || value.is_null() => return value,
            Ok(_) => self.fail(path, "it is not a JSON object"),
            Err(error) => self.fail(path, error),
        }
        Value::Null
    }

    /// Returns the paths in a folder, in order of name.
    pub(super) fn list(&mut self, folder: &Path) -> Vec<PathBuf> {
        let listed = file::optional(fs::read_dir(folder)).map_err(|error| self.fail(folder, error));
        let entries = listed.ok().flatten().into_iter().flatten().flatten();
        let mut paths = Vec::from_iter(entries.map(|entry| entry.path()));
        paths.sort();
        paths
    }

    pub(super) fn is_new(&mut self, path: &Path) -> bool {
        self.seen.insert(path.canonicalize().unwrap_or_else(|_| path.to_owned()))
    }

    /// Adds the hooks of a settings file, and returns all that the file holds.
    pub(super) fn settings(&mut self, path: &Path, origin: &Origin) -> Value {
        let value = self.read(path);
        if self.is_new(path) {
            self.add(path, origin, &value["hooks"]);
        }
        value
    }

    /// Does the same as [`Self::settings`] for each JSON file in a folder.
    pub(super) fn settings_in(&mut self, folder: &Path, origin: &Origin) -> Vec<Value> {
        let mut paths = self.list(folder);
        paths.retain(|path| path.extension().is_some_and(|extension| extension == "json"));
        paths.iter().map(|path| self.settings(path, origin)).collect()
    }

    pub(super) fn add(&mut self, path: &Path, origin: &Origin, hooks: &Value) {
        let (handlers, error) = NativeHandler::all(hooks);
        self.extend(path, origin, handlers);
        if let Some(error) = error {
            self.fail(path, error);
        }
    }

    fn extend(&mut self, path: &Path, origin: &Origin, handlers: Vec<NativeHandler>) {
        let hook = |handler| NativeHook { file: path.to_owned(), origin: origin.clone(), handler };
        self.hooks.extend(handlers.into_iter().map(hook));
    }

    /// Adds the hooks of the Markdown files below a folder whose names end in `suffix`.
    pub(super) fn frontmatter_in(&mut self, folder: &Path, suffix: &str) {
        let mut pending = vec![(folder.to_owned(), 0)];
        while let Some((path, depth)) = pending.pop() {
            if path.is_dir() {
                // The files beside a skill are its data, and may be many.
                let skill = path.join("SKILL.md");
                let inside = if skill.is_file() { vec![skill] } else { self.list(&path) };
                let inside = inside.into_iter().rev().filter(|_| depth < FRONTMATTER_DEPTH);
                pending.extend(inside.map(|path| (path, depth + 1)));
            } else if path.to_string_lossy().ends_with(suffix) && self.is_new(&path) {
                let text = self.text(&path).unwrap_or_default();
                self.extend(&path, &Origin::Frontmatter, frontmatter::handlers(&text));
            }
        }
    }
}

fn parse_toml(path: &Path, text: &str) -> Result<Value, String> {
    TomlSource { path, text }.check_depth().map_err(|error| error.to_string())?;
    toml::from_str(text).map_err(|error| {
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
        format!("line {}: {}", before.split('\n').count(), error.message())
    })
}
