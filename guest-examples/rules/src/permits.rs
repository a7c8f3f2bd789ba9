//! Decides whether the `permit` rules cover all that a call does.

use hookcage_sdk::{Action, Event, Value};
use shell_effects::{path, text::among};

use crate::{
    fit::Fit,
    glob::is_glob,
    matcher::Matcher,
    plain,
    program::Program,
    rule::Rule,
    subject::{Item, Subject, place_of},
};

/// The most links that an event lists. With that many, it may lack one.
const ALIAS_LIMIT: usize = 256;

/// The arguments of file tools that hold text, and no path.
const TEXT_KEYS: &str = "content new_string old_string file_text new_str old_str new_source edits pattern";

pub struct Permits<'a, 'r> {
    pub matcher: &'r Matcher<'a>,
    pub rules: Vec<&'r Rule<'a>>,
}

impl<'a, 'r> Permits<'a, 'r> {
    /// Returns the rules that together cover the call, or `None` if any part of it is not covered.
    pub fn covering(&self, subjects: &[Subject]) -> Option<Vec<&'r Rule<'a>>> {
        let (event, mut used) = (self.matcher.event, Vec::new());
        if event.aliases.len() >= ALIAS_LIMIT
            || event.actions.is_empty()
            || subjects.iter().any(|subject| subject.unreadable.is_some())
        {
            return None;
        }
        let mut rest = None;
        for own in subjects.chunk_by(|one, next| one.action == next.action) {
            match &event.actions[own[0].action] {
                Action::Shell { command, cwd, .. } => {
                    used.extend(self.for_command(command, cwd.as_ref().unwrap_or(&event.cwd), own)?);
                }
                _ if own[0].items.is_empty() => rest = Some(&own[0]),
                _ => {
                    for item in &own[0].items {
                        used.push(self.find(|rule| self.covers_item(rule, &own[0], item))?);
                    }
                }
            }
        }
        // What hookcage has no word for is covered only by a rule that names the tool.
        if let Some(subject) = rest {
            let is_for_all =
                |rule: &Rule| !rule.when.is_about_program() && rule.when.kinds().next().is_none();
            let rule = self.find(|rule| {
                let is_used = used.iter().any(|other| std::ptr::eq(*other, rule));
                !rule.when.tool.is_empty()
                    && (is_used || is_for_all(rule) && self.applies(rule, subject, None))
            })?;
            used.push(rule);
        }
        (!has_path_that_goes_up(event)).then_some(used)
    }

    fn find(&self, covers: impl Fn(&Rule<'a>) -> bool) -> Option<&'r Rule<'a>> {
        self.rules.iter().copied().find(|rule| covers(rule))
    }

    fn applies(&self, rule: &Rule<'a>, subject: &Subject, item: Option<&Item>) -> bool {
        self.matcher.fit_circumstances(&rule.when, subject) == Fit::Yes
            && self.matcher.fit_exceptions(rule, subject, item) == Fit::No
    }

    /// Checks a file or an address that no program opens: that of a tool, or of a redirection.
    fn covers_item(&self, rule: &Rule<'a>, subject: &Subject, item: &Item) -> bool {
        let is_covered = match Vec::from_iter(rule.when.kinds())[..] {
            [] => !rule.when.tool.is_empty() && !item.is_redirection,
            [kind] => kind == item.kind && self.matcher.fit_item(&rule.when, item) == Fit::Yes,
            _ => false,
        };
        is_covered && !rule.when.is_about_program() && self.applies(rule, subject, Some(item))
    }

    fn for_command(&self, command: &str, cwd: &str, subjects: &[Subject]) -> Option<Vec<&'r Rule<'a>>> {
        let (event, count) = (self.matcher.event, plain::count_programs(command)?);
        let place = place_of(event, cwd);
        let is_inside = |folder: &str| path::below(&place.workspace, &place.real(folder, true)).is_some();
        // PowerShell reads the same words in another way.
        if count == 0 || !is_inside(&place.cwd) || event.tool.to_ascii_lowercase().contains("powershell") {
            return None;
        }
        let is_inner = |subject: &Subject| subject.program.as_ref().is_some_and(|program| program.depth > 1);
        let (mut used, mut programs, mut folder) = (Vec::new(), 0, place.cwd.clone());
        for group in subjects.chunk_by(|_, next| is_inner(next)) {
            let mut own_rule = None;
            if let Some(program) = &group[0].program {
                match (program.word.as_str(), &program.args[..]) {
                    ("cd", [target]) if !target.starts_with('-') => folder = path::resolve(&folder, target),
                    ("cd" | "", _) => return None,
                    ("printf", [option, ..]) if option.starts_with("-v") => return None,
                    _ => {}
                }
                own_rule = Some(self.find(|rule| self.covers_program(rule, program, group))?);
                programs += 1;
            }
            if !is_inside(&folder) {
                return None;
            }
            used.extend(own_rule);
            for subject in group {
                for item in subject.items.iter().filter(|item| item.is_redirection) {
                    // The program's own rule has been held against every file of a kind that it names.
                    if !own_rule.is_some_and(|rule| rule.when.is_about(item.kind)) {
                        used.push(self.find(|rule| self.covers_item(rule, subject, item))?);
                    }
                }
            }
        }
        (programs == count).then_some(used)
    }

    /// `group` holds the program's subject, and those of the programs that it starts.
    fn covers_program(&self, rule: &Rule<'a>, program: &Program, group: &[Subject]) -> bool {
        // `uv run pytest` covers `pytest`, since it spells that out. `uv run` and `xargs` cover nothing that they start.
        let names_all = |words: Vec<&str>| {
            group[1..].iter().filter_map(|subject| subject.program.as_ref()).all(|inner| {
                let word = program.args.len().checked_sub(inner.args.len() + 1).and_then(|at| words.get(at));
                word.is_some_and(|word| *word == inner.word && !is_glob(word))
            })
        };
        let covers_kind = |kind| {
            let items = group.iter().flat_map(|subject| &subject.items).filter(|item| item.kind == kind);
            items.map(|item| self.matcher.fit_item(&rule.when, item)).min() == Some(Fit::Yes)
        };
        let flag = rule.when.flag;
        rule.when.command.iter().any(|pattern| program.bare_match(pattern).is_some_and(names_all))
            && (flag.is_empty() || flag.texts().any(|flag| program.has_flag(flag) == Fit::Yes))
            && rule.when.kinds().all(covers_kind)
            && group.iter().all(|subject| self.applies(rule, subject, None))
    }
}

/// An action's path has lost its `..`, so the tool's own arguments are searched for one.
fn has_path_that_goes_up(event: &Event) -> bool {
    fn search(value: &Value) -> bool {
        match value {
            // The lines of a patch that start with a sign or a space are the file's text.
            Value::String(text) => text.lines().any(|line| {
                (!line.starts_with(['+', '-', ' ']) || line.trim_start().starts_with("***") || line == text)
                    && plain::goes_up(line)
            }),
            Value::Array(items) => items.iter().any(search),
            Value::Object(fields) => {
                fields.iter().any(|(key, value)| !among(key, TEXT_KEYS) && search(value))
            }
            _ => false,
        }
    }
    event.arguments.json().contains("..") && search(&event.arguments)
}
