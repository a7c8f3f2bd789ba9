//! Finds the arguments of an unknown tool that are plainly a command or a local path.
//!
//! A wrong guess can hold an ordinary call, so a guess needs both a telling name and a fitting value.

use std::collections::HashMap;

use serde_json::{Map, Value};

use super::{
    call::{Call, collect_texts},
    kind::ActionKind,
    list::ActionList,
    paths,
};
use crate::types::{json, text::among};

/// How many levels of objects and lists are searched.
const DEPTH_LIMIT: usize = 5;

/// No name of a tool or an argument is longer.
const NAME_LIMIT: usize = 256;

// Words in the name of a tool.
const RUNS: &str = "run exec execute spawn launch shell bash sh zsh powershell terminal process tmux ssh";
const IS_SHELL: &str = "shell bash sh zsh powershell terminal tmux";
const ON_FILES: &str = "file files dir directory folder fs cat grep rg";
const READS: &str = "read get list search find view show grep open cat stat diff";
const WRITES: &str = "write create save append put touch mkdir overwrite";
const EDITS: &str = "edit update replace patch insert modify";
const DELETES: &str = "delete remove rm rmdir unlink trash";
const MOVES: &str = "move rename mv";
const COPIES: &str = "copy cp";

// Names of arguments, in lower case and without separators.
const COMMANDS: &str =
    "command cmd commands cmds commandline cmdline shellcommand bashcommand shellscript argv";
const TYPED: &str = "script code input text chars keys";
const CONTENTS: &str = "content contents filetext filecontent newstr newstring newtext newcontent";
const FILTERS: &str = "glob globs include includepattern filepattern fileglob";
/// These say that a path belongs to a service, such as a file in a repository on GitHub.
const REMOTE: &str = "owner repo repository reposlug projectid projectkey bucket bucketname container pod host \
    hostname driveid siteid method";

// The last word in the name of an argument.
const PATHS: &str = "path paths file files filename filenames filepath filepaths dir directory folder";
const URLS: &str = "uri url";
const ENDS: &str = "source src from destination dest dst target to";
// The first word in the name of an argument.
const TARGETS: &str = "destination dest dst to output out save new";
const NOT_FILES: &str =
    "json x key field property url api object remote exclude excluded ignore work working";

pub fn add(call: &Call<'_>, tool: &str, list: &mut ActionList) {
    call.patch(list);
    let mut guess = Guess { call, list, words: words(tool), is_telling: HashMap::new() };
    // Some tools do several things, and one argument chooses which.
    for key in ["command", "action", "operation", "mode"] {
        let choice = call.arguments[key].as_str().filter(|choice| !choice.contains(char::is_whitespace));
        guess.words.extend(words(choice.unwrap_or_default()));
    }
    match call.arguments {
        Value::String(text) if guess.says(IS_SHELL) => guess.list.shell(text, call.own_cwd),
        arguments => guess.visit(arguments, false, 0),
    }
}

struct Guess<'a> {
    call: &'a Call<'a>,
    list: &'a mut ActionList,
    /// The words that say what the tool does.
    words: Vec<String>,
    /// Whether each key so far is in one of the lists. The rows of a table repeat their keys.
    is_telling: HashMap<String, bool>,
}

impl Guess<'_> {
    fn says(&self, list: &str) -> bool {
        self.words.iter().any(|word| among(word, list))
    }

    fn visit(&mut self, value: &Value, is_remote: bool, depth: usize) {
        match value {
            _ if depth >= DEPTH_LIMIT => {}
            Value::Array(items) => items.iter().for_each(|item| self.visit(item, is_remote, depth + 1)),
            Value::Object(fields) => self.visit_fields(fields, is_remote, depth),
            _ => {}
        }
    }

    fn is_telling(&mut self, key: &str) -> bool {
        if let Some(known) = self.is_telling.get(key) {
            return *known;
        }
        let words = words(key);
        let is_telling =
            [REMOTE, CONTENTS, COMMANDS, TYPED, FILTERS].iter().any(|list| among(&words.concat(), list))
                || words.last().is_some_and(|last| [PATHS, ENDS, URLS].iter().any(|list| among(last, list)));
        self.is_telling.insert(key.to_owned(), is_telling);
        is_telling
    }

    fn visit_fields(&mut self, fields: &Map<String, Value>, is_remote: bool, depth: usize) {
        if !fields.keys().any(|key| self.is_telling(key)) {
            return fields.values().for_each(|value| self.visit(value, is_remote, depth + 1));
        }
        let named = |list| fields.iter().filter(move |(key, _)| among(&words(key).concat(), list));
        let is_remote = is_remote
            || named(REMOTE).any(|(_, value)| !value.is_null() && !json::text(value).starts_with(['/', '.']));
        let content = named(CONTENTS).find_map(|(_, value)| value.as_str());
        let args = fields.get("args").or(fields.get("arguments")).map_or(&[][..], json::items);
        for (key, value) in fields {
            let key = words(key);
            let mut texts = Vec::new();
            collect_texts(value, &mut texts);
            match key.concat().as_str() {
                name if among(name, COMMANDS) => self.commands(name, value, &texts, args),
                name if among(name, TYPED) && self.says(IS_SHELL) => {
                    self.call.add(self.list, ActionKind::Shell, value, "")
                }
                name if among(name, FILTERS) && !is_remote && self.says(ON_FILES) => {
                    texts.iter().for_each(|filter| self.call.matches(self.list, ".", filter, true))
                }
                _ => texts.iter().for_each(|text| self.path(&key, text, content, is_remote)),
            }
            self.visit(value, is_remote, depth + 1);
        }
    }

    fn commands(&mut self, name: &str, value: &Value, texts: &[&str], args: &[Value]) {
        let is_argv = value.is_array() && !name.ends_with('s');
        let lines = match texts {
            [] => Vec::new(),
            _ if is_argv && !texts[0].contains(' ') => vec![shell_words::join(texts)],
            [program] if !args.is_empty() => {
                let args = shell_words::join(args.iter().map(json::text));
                if !self.list.reserve(ActionKind::Shell, args.len()) {
                    return;
                }
                vec![format!("{program} {args}")]
            }
            _ => texts.iter().map(|text| (*text).to_owned()).collect(),
        };
        let is_runner = self.says(IS_SHELL);
        for line in lines.iter().filter(|line| !line.trim().is_empty()) {
            // One bare word is usually a choice from a list, such as `"command": "list"`.
            let is_line = line.trim().contains([' ', '\t', '\n', '<', '>', '|', ';', '$']) || self.says(RUNS);
            if is_runner || is_line && has_shell_syntax(line) {
                self.list.shell(line, self.call.own_cwd);
            }
        }
    }

    fn path(&mut self, key: &[String], text: &str, content: Option<&str>, is_remote: bool) {
        let (Some(first), Some(last)) = (key.first(), key.last()) else { return };
        let from_url = paths::of_file_url(text).filter(|_| among(last, URLS) || among(last, PATHS));
        let is_end = among(last, ENDS) && (self.says(MOVES) || self.says(COPIES));
        if from_url.is_none() {
            if !among(last, PATHS) && !is_end || among(first, NOT_FILES) {
                return;
            }
            if text.is_empty() || text.contains('\n') || text.contains("://") {
                return;
            }
            let base = self.call.base;
            let is_here = text.starts_with("~/")
                || [base.cwd, base.home].iter().any(|dir| std::path::Path::new(text).starts_with(dir));
            // A bare `path` such as `spec.env` may also lead into a document.
            let is_file = text.contains('/') || text.starts_with('.') || key != ["path"] && !is_end;
            if !is_here && (is_remote || !(is_file || content.is_some() || self.says(ON_FILES))) {
                return;
            }
        }
        for kind in self.kinds(first, content.is_some()) {
            self.call.file(
                self.list,
                *kind,
                from_url.as_deref().unwrap_or(text),
                content.unwrap_or_default(),
            );
        }
    }

    /// Returns what the tool does to the path in an argument whose name begins with `first`.
    fn kinds(&self, first: &str, has_content: bool) -> &'static [ActionKind] {
        use ActionKind::*;
        let has_two_ends = self.says(MOVES) || self.says(COPIES);
        if among(first, TARGETS) || first == "target" && has_two_ends {
            &[Write]
        } else if self.says(MOVES) {
            &[Read, Delete]
        } else if has_two_ends || among(first, "source src input from") {
            &[Read]
        } else if self.says(EDITS) {
            &[Edit]
        } else if self.says(DELETES) {
            &[Delete]
        } else if self.says(WRITES) || has_content && !self.says(READS) {
            &[Write]
        } else {
            &[Read]
        }
    }
}

/// Checks that a line could be meant for a shell, and is not prose, JSON, SQL or a function call. A guard would
/// hold those for their syntax.
fn has_shell_syntax(line: &str) -> bool {
    let line = line.trim();
    let program = line.split_whitespace().next().unwrap_or_default();
    if program.starts_with(char::is_uppercase) && !program.contains(['=', '/']) || program.starts_with("{\"")
    {
        return false;
    }
    let (mut quote, mut previous, mut chars) = (None, ' ', line.chars().peekable());
    while let Some(c) = chars.next() {
        match (quote, c) {
            (None | Some('"'), '\\') => drop(chars.next()),
            (Some(open), _) if c == open => quote = None,
            (None, '\'' | '"') => quote = Some(c),
            // A shell runs a whole first line, whatever follows it.
            (None, '\n') => return true,
            (None, '#') if previous == ' ' => return true,
            (None, '(') if previous.is_alphanumeric() && chars.peek() != Some(&')') => return false,
            _ => {}
        }
        previous = c;
    }
    quote.is_none()
}

/// Splits a name in snake, kebab or camel case into lower-case words.
fn words(name: &str) -> Vec<String> {
    let (mut spaced, mut previous) = (String::new(), ' ');
    for c in name.chars().take(NAME_LIMIT) {
        if c.is_uppercase() && previous.is_lowercase() {
            spaced.push(' ');
        }
        spaced.push(if c.is_alphanumeric() { c.to_ascii_lowercase() } else { ' ' });
        previous = c;
    }
    spaced.split_whitespace().map(str::to_owned).collect()
}
