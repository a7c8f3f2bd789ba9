//! Turns the arguments of a tool call into actions, by what the tool is known to do with them.

use std::{
    borrow::Cow,
    cell::{Cell, OnceCell},
    path::Path,
};

use serde_json::Value;

use super::{base::Base, glob, kind::ActionKind, list::ActionList, patch, paths, tables::Use};
use crate::types::{disk::Disk, json};

// Tools accept more spellings than their schemas show, and one agent may send its arguments under another's
// tool names. So these count beside the argument that a table names.
const PATH_KEYS: &[&str] = &["path", "file_path", "paths", "notebook_path"];
const GLOB_KEYS: &[&str] = &["glob", "include", "include_pattern"];
const CONTENT_KEYS: &[&str] = &["content", "file_text", "contents"];
// Copilot CLI describes the edit in a permission request only by a diff.
pub const NEW_TEXT_KEYS: &[&str] =
    &["new_str", "new_string", "newString", "newText", "new_source", "file_text", "diff"];
pub const OLD_TEXT_KEYS: &[&str] = &["old_str", "old_string", "oldString", "oldText"];

/// How many times one call may have folders searched for a file.
pub const SEARCH_LIMIT: usize = 8;

pub struct Call<'a> {
    /// The agent whose built-in tool is called, if it is one.
    pub agent: Option<&'a str>,
    pub arguments: &'a Value,
    pub base: Base<'a>,
    /// The working directory that the arguments set, if it is not the event's.
    pub own_cwd: Option<&'a Path>,
    pub disk: Option<&'a dyn Disk>,
    pub searches_left: Cell<usize>,
    /// The text that the arguments say an edit replaces.
    pub old_text: OnceCell<String>,
    /// Whether the tool has run. Helpers act on the files that it changed then, so none may be a guess.
    pub has_run: bool,
}

impl Call<'_> {
    pub fn add_use(&self, list: &mut ActionList, tool_use: Use) {
        use ActionKind::*;
        match tool_use {
            Use::WorkIn(_) | Use::Other => {}
            Use::Run(_) if self.arguments.is_string() => self.add(list, Shell, self.arguments, ""),
            Use::Run(key) => self.add(list, Shell, self.get(key), ""),
            Use::Type(key) => match json::text(self.get(key)) {
                "" => {}
                keys => list.shell(&keys.replace("{enter}", "\n").replace('\r', "\n"), self.own_cwd),
            },
            Use::Read(key) => self.files(list, Read, key, ""),
            Use::Upload(key) => self.add(list, Read, self.get(key), ""),
            Use::ReadGlobs(key) => self
                .texts(key, PATH_KEYS)
                .into_iter()
                .for_each(|filter| self.matches(list, ".", filter, false)),
            Use::Search(folders, filter) => self.search(list, folders, &self.texts(filter, GLOB_KEYS)),
            Use::List(folders) => self.search(list, folders, &[]),
            Use::Write(key, content) => {
                self.files(list, Write, key, &joined(self.texts(content, CONTENT_KEYS)))
            }
            // Through Claude Code's settings, Copilot CLI sends a patch under the name `Edit`.
            Use::Edit(..) if self.arguments.is_string() => self.patch(list),
            Use::Edit(key, text) => self.files(list, Edit, key, &self.edit_text(text, NEW_TEXT_KEYS)),
            Use::Editor(key) => match json::text(self.get("command")) {
                "view" => self.add_use(list, Use::Read(key)),
                "create" => self.add_use(list, Use::Write(key, "file_text")),
                _ => self.add_use(list, Use::Edit(key, "new_str")),
            },
            Use::SaveIn(_) if self.has_run => {}
            Use::SaveIn(key) => self.add(list, Write, self.get(key), ""),
            Use::Delete(key) => self.files(list, Delete, key, ""),
            Use::Move(from, to) => {
                for (kind, key) in [(Read, from), (Delete, from), (Write, to)] {
                    self.add(list, kind, self.get(key), "");
                }
            }
            Use::Copy(from, to) => {
                self.add(list, Read, self.get(from), "");
                self.add(list, Write, self.get(to), "");
            }
            Use::Patch => self.patch(list),
            Use::Fetch(key) => self.add(list, Fetch, self.get(key), ""),
            Use::FetchEach(key) => {
                self.add(list, Fetch, self.get("url"), "");
                for word in json::text(self.get(key)).split_whitespace().filter(|word| word.contains("://")) {
                    self.fetch(list, word.trim_matches(|c| "\"'()<>,.".contains(c)));
                }
            }
            Use::Image(key) => match self.get(key).as_str() {
                Some(source) if source.starts_with("data:") => {}
                Some(source) if source.contains("://") => self.fetch(list, source),
                _ => self.add(list, Read, self.get(key), ""),
            },
            Use::Resource(key) => self.file_url(list, json::text(self.get(key))),
            Use::Todo(key) => self.add(list, Todo, self.get(key), ""),
        }
    }

    /// Adds the actions for an argument that holds commands, paths, URLs or items.
    pub fn add(&self, list: &mut ActionList, kind: ActionKind, subject: &Value, content: &str) {
        match (kind, subject) {
            (ActionKind::Todo, Value::Array(items)) => list.todo(items),
            (ActionKind::Todo | ActionKind::Unknown, _) => {}
            (ActionKind::Shell, Value::Array(words)) => {
                list.shell(&shell_words::join(words.iter().map(json::text)), self.own_cwd)
            }
            (_, Value::Array(many)) => many.iter().for_each(|one| self.add(list, kind, one, content)),
            (ActionKind::Shell, Value::String(command)) => list.shell(command, self.own_cwd),
            (ActionKind::Fetch, Value::String(url)) => self.fetch(list, url),
            (_, Value::String(path)) => self.file(list, kind, path, content),
            _ => {}
        }
    }

    /// Adds an operation on a path, and on each other file that the tool may take the path for.
    pub fn file(&self, list: &mut ActionList, kind: ActionKind, path: &str, content: &str) {
        let old = || self.old_text.get_or_init(|| self.edit_text("old_str", OLD_TEXT_KEYS).into_owned());
        self.file_replacing(list, kind, path, content, if kind == ActionKind::Edit { old() } else { "" });
    }

    fn file_replacing(&self, list: &mut ActionList, kind: ActionKind, path: &str, content: &str, old: &str) {
        list.file(kind, self.base, path, content, old);
        // A path with a `~` may also start at the working directory.
        if !list.reserve(kind, if path.starts_with('~') { self.base.cwd.as_os_str().len() } else { 0 }) {
            return;
        }
        let mut others = paths::common(path, self.base);
        if self.agent == Some("gemini") {
            let may_search = kind == ActionKind::Edit && self.get("old_string") != "" && self.take_search();
            others.extend(paths::gemini(path, self.base, self.disk, may_search));
        }
        if self.agent == Some("pi") {
            others.extend(paths::pi(path, self.base));
        }
        others.dedup();
        if self.has_run && kind != ActionKind::Read {
            others.retain(|other| self.disk.is_some_and(|disk| disk.exists(other)));
            if others.len() > 1 {
                return;
            }
        }
        for other in others {
            list.file(kind, self.base, &other.to_string_lossy(), content, old);
        }
    }

    fn files(&self, list: &mut ActionList, kind: ActionKind, key: &str, content: &str) {
        self.texts(key, PATH_KEYS).into_iter().for_each(|path| self.file(list, kind, path, content));
    }

    fn fetch(&self, list: &mut ActionList, url: &str) {
        list.fetch(url);
        self.file_url(list, url);
    }

    fn file_url(&self, list: &mut ActionList, url: &str) {
        if let Some(path) = paths::of_file_url(url) {
            list.read(self.base, &path);
        }
    }

    pub fn patch(&self, list: &mut ActionList) {
        for text in patch_texts(self.arguments) {
            patch::for_each_file(text, |file| {
                if let Some(source) = file.source {
                    // A move also counts as a read, because the file can be read under its new name.
                    self.file(list, ActionKind::Read, source, "");
                    self.file(list, ActionKind::Delete, source, "");
                }
                self.file_replacing(list, file.kind, file.path, &file.lines_with('+'), &file.lines_with('-'));
            });
        }
    }

    /// Adds a search as reads, because it prints the contents of files.
    fn search(&self, list: &mut ActionList, key: &str, filters: &[&str]) {
        let mut folders = Vec::new();
        for path in self.texts(key, PATH_KEYS) {
            folders.push(path);
            // Copilot CLI splits a path that does not exist at its spaces.
            if path.contains(char::is_whitespace) && !self.exists(list, path) {
                folders.extend(path.split_whitespace());
            }
        }
        if folders.is_empty() {
            folders.push(".");
        }
        for folder in folders {
            // A filter does not apply to a file that is named outright.
            self.file(list, ActionKind::Read, folder, "");
            for filter in filters {
                if !list.reserve(ActionKind::Read, filter.len() + 1) {
                    return;
                }
                self.matches(list, folder.trim(), filter, true);
            }
        }
    }

    /// Adds a read for each glob of a filter. In a search, a glob without a slash matches at any depth.
    pub fn matches(&self, list: &mut ActionList, folder: &str, filter: &str, is_search: bool) {
        if !list.reserve(ActionKind::Read, self.base.resolved_length(folder)) {
            return;
        }
        let base = Base { cwd: &self.base.resolve(folder), ..self.base };
        glob::for_each(filter, list, |list, glob| {
            let shallowest = glob::shallowest(glob);
            // A search with a filter that takes every file is a search of its folder.
            if is_search && matches!(shallowest.as_str(), "*" | "**") {
                return;
            }
            // To these tools, a leading slash means the folder.
            list.read(base, &format!("./{shallowest}"));
            if glob.starts_with('/') {
                list.read(base, &shallowest);
            }
            if let Some((disk, (start, name))) = self.disk.zip(glob::name_at_any_depth(glob))
                && (is_search || glob.contains("**"))
                && self.take_search()
            {
                for file in disk.find(&base.resolve(&format!("./{start}")), name) {
                    list.read(base, &file.to_string_lossy());
                }
            }
        });
    }

    fn exists(&self, list: &mut ActionList, path: &str) -> bool {
        list.reserve(ActionKind::Read, self.base.resolved_length(path))
            && self.disk.is_some_and(|disk| disk.exists(&self.base.resolve(path)))
    }

    fn take_search(&self) -> bool {
        self.searches_left.replace(self.searches_left.get().saturating_sub(1)) > 0
    }

    fn get(&self, key: &str) -> &Value {
        key.split('.').fold(self.arguments, |value, part| &value[part])
    }

    /// Returns the strings in the argument `key`, and in those with one of its other spellings.
    fn texts(&self, key: &str, spellings: &[&str]) -> Vec<&str> {
        let mut texts = Vec::new();
        for key in [key].iter().chain(spellings.iter().filter(|other| **other != key)) {
            collect_texts(self.get(key), &mut texts);
        }
        texts
    }

    /// Returns the text that an edit, or a list of edits, has under these keys.
    fn edit_text(&self, key: &str, spellings: &[&str]) -> Cow<'_, str> {
        let mut texts = self.texts(key, spellings);
        for edit in json::items(self.get("edits")) {
            texts.extend(spellings.iter().filter_map(|key| edit[key].as_str()));
        }
        joined(texts)
    }
}

/// Returns the arguments that may hold a patch.
pub fn patch_texts(arguments: &Value) -> impl Iterator<Item = &str> {
    let named = ["command", "input", "patch", "patchText"].map(|key| &arguments[key]);
    named.into_iter().chain([arguments]).filter_map(Value::as_str)
}

/// Collects a string, or the strings of a list.
pub fn collect_texts<'a>(value: &'a Value, texts: &mut Vec<&'a str>) {
    match value {
        Value::String(text) => texts.push(text),
        Value::Array(items) => items.iter().for_each(|item| collect_texts(item, texts)),
        _ => {}
    }
}

fn joined(texts: Vec<&str>) -> Cow<'_, str> {
    match texts[..] {
        [text] => text.into(),
        _ => texts.join("\n").into(),
    }
}
