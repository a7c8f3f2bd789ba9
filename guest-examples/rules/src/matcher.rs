//! Holds conditions against a subject.

use std::{
    cell::{OnceCell, RefCell},
    ops::Range,
};

use hookcage_sdk::{Error, ErrorKind, Event, Result, state};
use shell_effects::text::{UNKNOWN, shown};

use crate::{
    fit::{Fit, Purpose},
    glob::{self, Case},
    paths::PathPattern,
    regex::RegexSet,
    rule::{Conditions, List, Rule},
    subject::{Item, Kind, Subject, Target, Text},
    url,
};

pub struct Matcher<'a> {
    pub event: &'a Event,
    regexes: Vec<&'a str>,
    /// It is made at the first text, since most calls have none.
    regex_set: RefCell<Option<RegexSet>>,
    prompt: Text<'a>,
    tool_names: OnceCell<[String; 3]>,
    /// Whether each rule that was asked about has matched earlier.
    earlier: RefCell<Vec<(&'a str, bool)>>,
    /// The first thing that went wrong, after which no answer can be relied on.
    error: OnceCell<Error>,
}

impl<'a> Matcher<'a> {
    pub fn new(event: &'a Event, regexes: Vec<&'a str>) -> Self {
        let (regex_set, tool_names, earlier, error) = Default::default();
        Self {
            event,
            regexes,
            regex_set,
            prompt: Text::new(event.input.as_str()),
            tool_names,
            earlier,
            error,
        }
    }

    pub fn check(&self) -> Result<()> {
        self.error.get().cloned().map_or(Ok(()), Err)
    }

    /// Lets `after` see a match of this call, for the subjects that come later in it.
    pub fn note_match(&self, name: &'a str) {
        self.earlier.borrow_mut().insert(0, (name, true));
    }

    /// Matches a rule that is not a permit. Each of the subject's files is exempt, or not, by itself.
    pub fn fit(&self, rule: &Rule<'a>, subject: &Subject) -> Fit {
        let with = |item: Option<&Item>| {
            self.fit_items(&rule.when, subject, item)
                .and(|| self.fit_circumstances(&rule.when, subject))
                .and(|| !self.fit_exceptions(rule, subject, item))
        };
        self.fit_program(&rule.when, subject).and(|| match rule.when.kinds().next() {
            Some(kind) if subject.unreadable.is_none() => {
                Fit::any(subject.items.iter().filter(|item| item.kind == kind).map(|item| with(Some(item))))
            }
            _ => with(None),
        })
    }

    pub fn fit_exceptions(&self, rule: &Rule<'a>, subject: &Subject, item: Option<&Item>) -> Fit {
        Fit::any(rule.except.iter().map(|except| {
            Fit::from(except.event.is_empty() || except.event.texts().any(|name| name == self.event.event))
                .and(|| self.fit_program(except, subject))
                .and(|| self.fit_items(except, subject, item))
                .and(|| self.fit_circumstances(except, subject))
        }))
    }

    fn fit_program(&self, conditions: &Conditions, subject: &Subject) -> Fit {
        match &subject.program {
            _ if !conditions.is_about_program() => Fit::Yes,
            None => Fit::maybe_if(subject.unreadable.is_some()),
            Some(program) => {
                let commands = conditions.command.iter().map(|pattern| program.fit(pattern));
                commands.max().unwrap_or(Fit::Yes).and(|| {
                    conditions.flag.texts().map(|flag| program.has_flag(flag)).max().unwrap_or(Fit::Yes)
                })
            }
        }
    }

    /// Matches the conditions on files and addresses. Those of the kind of `chosen` look at that item alone.
    fn fit_items(&self, conditions: &Conditions<'a>, subject: &Subject, chosen: Option<&Item>) -> Fit {
        let fit_kind = |kind| {
            if let Some(item) = chosen.filter(|item| item.kind == kind) {
                return self.fit_item(conditions, item);
            }
            let items = subject.items.iter().filter(|item| item.kind == kind);
            let fits = items.map(|item| self.fit_item(conditions, item));
            let fit = if conditions.purpose == Purpose::Hold { fits.max() } else { fits.min() };
            fit.unwrap_or(Fit::maybe_if(subject.unreadable.is_some()))
        };
        conditions.kinds().fold(Fit::Yes, |fit, kind| fit.and(|| fit_kind(kind)))
    }

    pub fn fit_item(&self, conditions: &Conditions<'a>, item: &Item) -> Fit {
        let file = match &item.target {
            Target::File(file) => file,
            Target::Url(address) => {
                return conditions
                    .url
                    .texts()
                    .any(|glob| url::matches(glob, address, conditions.purpose))
                    .into();
            }
        };
        let is_write = item.kind == Kind::Write;
        let patterns = conditions.paths[usize::from(is_write)].get_or_init(|| {
            let texts =
                if is_write { conditions.write } else { conditions.read }.texts().flat_map(glob::forms);
            texts.map(|text| PathPattern::new(text, self.event, conditions.purpose)).collect()
        });
        patterns.iter().map(|pattern| pattern.fit(file)).max().unwrap_or(Fit::Yes).and(|| {
            let has_content =
                || item.text.get().is_some_and(|text| self.has_match(text, &conditions.content));
            Fit::from(!is_write || conditions.content.is_empty() || has_content())
        })
    }

    /// Matches the conditions that are not about what the subject does.
    pub fn fit_circumstances(&self, conditions: &Conditions<'a>, subject: &Subject) -> Fit {
        let branch = match &subject.branch {
            _ if conditions.branch.is_empty() => Fit::Yes,
            None => Fit::Maybe,
            Some(branch) => {
                let is_listed =
                    conditions.branch.texts().any(|glob| glob::matches(glob, branch, Case::Exact));
                Fit::from(is_listed && !branch.is_empty()).max(Fit::maybe_if(branch.chars().eq([UNKNOWN])))
            }
        };
        branch.and(|| {
            Fit::from(
                (conditions.tool.is_empty() || self.has_tool(conditions))
                    && (conditions.prompt.is_empty() || self.has_match(&self.prompt, &conditions.prompt))
                    && (conditions.after.is_empty() || self.follows(conditions.after)),
            )
        })
    }

    fn has_tool(&self, conditions: &Conditions) -> bool {
        let (source, name) = self.event.tool.split_once('.').unwrap_or(("", &self.event.tool));
        let names = self.tool_names.get_or_init(|| {
            [self.event.tool.clone(), format!("{source}__{name}"), format!("mcp__{source}__{name}")]
        });
        // Any server can call a tool `Read`, so a bare name lets only the agent's own tool through.
        let bare = (conditions.purpose == Purpose::Hold || source == self.event.agent).then_some(name);
        let mut names = names.iter().map(String::as_str).chain(bare);
        names.any(|name| conditions.tool.texts().any(|glob| glob::matches(glob, name, Case::Any)))
    }

    fn has_match(&self, text: &Text, regexes: &Range<usize>) -> bool {
        let matches = text.matches.get_or_init(|| {
            let set = &mut *self.regex_set.borrow_mut();
            if set.is_none() {
                let fail = |(pattern, why): (&str, &str)| {
                    self.error.get_or_init(|| Error::new(format!("`{}`: {why}", shown(pattern))));
                };
                *set = RegexSet::new(&self.regexes).map_err(fail).ok();
            }
            set.as_mut().map(|set| set.matches(&text.text)).unwrap_or_default()
        });
        matches.get(regexes.clone()).is_some_and(|matches| matches.contains(&true))
    }

    fn follows(&self, names: List<'a>) -> bool {
        let earlier = &mut *self.earlier.borrow_mut();
        names.texts().any(|name| {
            if let Some((_, has_matched)) = earlier.iter().find(|(known, _)| *known == name) {
                return *has_matched;
            }
            let stored = state::session().get::<bool>(name).unwrap_or_else(|error| {
                // A config that is not trusted has no state.
                if error.kind() != ErrorKind::NotGranted {
                    self.error.get_or_init(|| error);
                }
                None
            });
            earlier.push((name, stored.is_some()));
            stored.is_some()
        })
    }
}
