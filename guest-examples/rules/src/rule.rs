//! Reads the rules from the hook's settings. The host has checked them, so what does not fit is passed over.

use std::{cell::OnceCell, ops::Range};

use hookcage_sdk::{Event, Value};

use crate::{fit::Purpose, paths::PathPattern, program::CommandPattern, subject::Kind};

/// One text, or a list of them.
#[derive(Clone, Copy, Default)]
pub struct List<'a>(&'a [Value]);

impl<'a> List<'a> {
    fn of(value: &'a Value) -> Self {
        Self(value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice))
    }

    pub fn is_empty(self) -> bool {
        self.0.is_empty()
    }

    pub fn texts(self) -> impl Iterator<Item = &'a str> {
        self.0.iter().filter_map(Value::as_str)
    }
}

pub struct Conditions<'a> {
    pub purpose: Purpose,
    pub command: Vec<CommandPattern<'a>>,
    pub flag: List<'a>,
    pub read: List<'a>,
    pub write: List<'a>,
    pub url: List<'a>,
    pub tool: List<'a>,
    pub branch: List<'a>,
    pub event: List<'a>,
    pub after: List<'a>,
    /// Places among the regular expressions of all rules.
    pub content: Range<usize>,
    pub prompt: Range<usize>,
    /// `read` and `write`, once a call has a file.
    pub paths: [OnceCell<Vec<PathPattern<'a>>>; 2],
}

impl<'a> Conditions<'a> {
    fn new(purpose: Purpose) -> Self {
        let [flag, read, write, url, tool, branch, event, after] = Default::default();
        let (command, content, prompt, paths) = Default::default();
        Self { purpose, command, flag, read, write, url, tool, branch, event, after, content, prompt, paths }
    }

    fn set(&mut self, key: &str, value: &'a Value, regexes: &mut Vec<&'a str>) {
        let list = List::of(value);
        let mut add_regexes = || {
            let start = regexes.len();
            regexes.extend(list.texts());
            start..regexes.len()
        };
        match key {
            "command" => self.command = list.texts().map(CommandPattern::new).collect(),
            "flag" => self.flag = list,
            "read" => self.read = list,
            "write" => self.write = list,
            "url" => self.url = list,
            "tool" => self.tool = list,
            "branch" => self.branch = list,
            "event" => self.event = list,
            "after" => self.after = list,
            "content" => self.content = add_regexes(),
            "prompt" => self.prompt = add_regexes(),
            _ => {}
        }
    }

    pub fn is_about_program(&self) -> bool {
        !self.command.is_empty() || !self.flag.is_empty()
    }

    pub fn is_about(&self, kind: Kind) -> bool {
        match kind {
            Kind::Read => !self.read.is_empty(),
            Kind::Write => !self.write.is_empty() || !self.content.is_empty(),
            Kind::Fetch => !self.url.is_empty(),
        }
    }

    /// Returns the kinds of item on which there is a condition.
    pub fn kinds(&self) -> impl Iterator<Item = Kind> {
        [Kind::Write, Kind::Read, Kind::Fetch].into_iter().filter(|kind| self.is_about(*kind))
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Outcome<'a> {
    Deny(&'a str),
    Ask(&'a str),
    Advise(&'a str),
    AdviseFile(&'a str),
    Permit,
    /// The rule is there only for an `after` to name.
    Nothing,
}

pub struct Rule<'a> {
    pub name: Option<&'a str>,
    line: Option<u64>,
    pub when: Conditions<'a>,
    pub except: Vec<Conditions<'a>>,
    pub outcome: Outcome<'a>,
}

impl<'a> Rule<'a> {
    /// Returns the rules that take this event, and adds their regular expressions to `regexes`.
    pub fn all(event: &'a Event, regexes: &mut Vec<&'a str>) -> Vec<Self> {
        let tables = tables(event);
        let mut rules = Vec::with_capacity(tables.len());
        for table in tables {
            let known = regexes.len();
            match Self::of(table, regexes).filter(|rule| rule.takes(&event.event)) {
                Some(rule) => rules.push(rule),
                None => regexes.truncate(known),
            }
        }
        rules
    }

    fn of(table: &'a Value, regexes: &mut Vec<&'a str>) -> Option<Self> {
        let when = Conditions::new(Purpose::Hold);
        let mut rule = Self { name: None, line: None, when, except: Vec::new(), outcome: Outcome::Nothing };
        let mut exceptions = List::default();
        for (key, value) in table.as_object()? {
            match (key.as_str(), value) {
                ("name", _) => rule.name = value.as_str(),
                ("line", _) => rule.line = value.as_u64(),
                ("except", _) => exceptions = List::of(value),
                ("deny", Value::String(text)) => rule.outcome = Outcome::Deny(text),
                ("ask", Value::String(text)) => rule.outcome = Outcome::Ask(text),
                ("advise", Value::String(text)) => rule.outcome = Outcome::Advise(text),
                ("advise_file", Value::String(path)) => rule.outcome = Outcome::AdviseFile(path),
                ("permit", Value::Bool(true)) => {
                    (rule.outcome, rule.when.purpose) = (Outcome::Permit, Purpose::Permit)
                }
                (key, _) => rule.when.set(key, value, regexes),
            }
        }
        for table in exceptions.0.iter().filter_map(Value::as_object) {
            let purpose = if rule.outcome == Outcome::Permit { Purpose::Hold } else { Purpose::Exempt };
            let mut exception = Conditions::new(purpose);
            table.iter().for_each(|(key, value)| exception.set(key, value, regexes));
            rule.except.push(exception);
        }
        Some(rule)
    }

    fn takes(&self, event: &str) -> bool {
        match (self.when.event.is_empty(), self.when.prompt.is_empty()) {
            (false, _) => self.when.event.texts().any(|name| name == event),
            (true, false) => event == "job_start",
            (true, true) => event == "pre_tool_call",
        }
    }

    /// Names the rule for a person: `Rule no-pip (/work/hookcage.toml:12)`.
    pub fn label(&self, event: &Event) -> String {
        let name = self.name.map(|name| format!(" {name}")).unwrap_or_default();
        let line = self.line.map(|line| format!(":{line}")).unwrap_or_default();
        format!("Rule{name} ({}{line})", event.config["file"].as_str().unwrap_or_default())
    }
}

fn tables(event: &Event) -> &[Value] {
    event.config["rules"].as_array().map_or(&[], Vec::as_slice)
}

/// Checks whether the `after` of a rule of any event has this name.
pub fn is_awaited(name: &str, event: &Event) -> bool {
    let mut all = tables(event).iter().flat_map(|rule| List::of(&rule["except"]).0.iter().chain([rule]));
    all.any(|conditions| List::of(&conditions["after"]).texts().any(|awaited| awaited == name))
}
