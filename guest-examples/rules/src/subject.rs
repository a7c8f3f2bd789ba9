//! Splits an event into the things that a rule is held against. All conditions of a rule must hold for one of them.

use std::{borrow::Cow, cell::OnceCell, rc::Rc};

use hookcage_sdk::{Action, Event};
use shell_effects::{Alias, Place, Unreadable, path};

use crate::{glob, paths::File, program::Program, shell};

/// One program of a command line, one redirection, one file of a file tool, or else the event as a whole.
#[derive(Default)]
pub struct Subject<'a> {
    pub program: Option<Program>,
    pub items: Vec<Rc<Item<'a>>>,
    /// The branch when it runs, or `None` if that is not known.
    pub branch: Option<Rc<str>>,
    /// Set if this stands for the part of a command that cannot be read.
    pub unreadable: Option<Unreadable>,
    /// The place of its action among the event's.
    pub action: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Read,
    Write,
    Fetch,
}

pub enum Target {
    File(File),
    Url(String),
}

/// A file or an address that a subject uses.
pub struct Item<'a> {
    pub kind: Kind,
    pub target: Target,
    /// What is written, as far as that is known.
    pub text: OnceCell<Rc<Text<'a>>>,
    pub is_redirection: bool,
}

impl Item<'_> {
    pub fn new(kind: Kind, target: Target) -> Self {
        Self { kind, target, text: OnceCell::new(), is_redirection: false }
    }
}

pub struct Text<'a> {
    pub text: Cow<'a, str>,
    /// Whether each of the rules' regular expressions matches it.
    pub matches: OnceCell<Vec<bool>>,
}

impl<'a> Text<'a> {
    pub fn new(text: impl Into<Cow<'a, str>>) -> Self {
        Self { text: text.into(), matches: OnceCell::new() }
    }
}

pub fn place_of<'a>(event: &'a Event, cwd: &str) -> Place<'a> {
    Place {
        aliases: event.aliases.iter().filter_map(|alias| Alias::new(&alias.path, &alias.target)).collect(),
        ..Place::new(&event.home, &event.workspace, cwd)
    }
}

/// Returns the names of a file: as it is written, where its links lead, and by the links that lead to it.
pub fn names_of(file: &str, follows_link: bool, place: &Place) -> Vec<String> {
    let mut names = vec![file.to_owned()];
    if place.aliases.is_empty() {
        return names;
    }
    let real = place.real(file, follows_link);
    let linked = place.aliases.iter().filter_map(|alias| {
        // A link on the way to the workspace gives every file a second name, which no rule is about.
        let rest = path::below(alias.target, &real)
            .filter(|_| path::below(alias.target, &place.workspace).is_none())?;
        Some(path::resolve(alias.path, rest))
    });
    for name in [real.clone()].into_iter().chain(linked) {
        if !names.contains(&name) {
            names.push(name);
        }
    }
    names
}

/// Returns at least one subject for each action. `needs_texts` says whether a rule looks at what is written.
pub fn of_event(event: &Event, needs_texts: bool) -> Vec<Subject<'_>> {
    let place = place_of(event, &event.cwd);
    // The event's branch is that of the agent's folder, and a project's rules also meet calls from other checkouts.
    let branch = path::below(&place.workspace, &place.cwd).map(|_| Rc::<str>::from(event.branch.as_str()));
    let mut subjects = Vec::new();
    for (number, action) in event.actions.iter().enumerate() {
        let mut found = match action {
            Action::Shell { command, cwd, .. } => {
                shell::subjects(command, event, cwd.as_ref().unwrap_or(&event.cwd), needs_texts)
            }
            other => vec![match items_of(other, &place) {
                Ok(items) => Subject { items, branch: branch.clone(), ..Subject::default() },
                Err(why) => Subject { unreadable: Some(why), ..Subject::default() },
            }],
        };
        if found.is_empty() {
            found.push(Subject { branch: branch.clone(), ..Subject::default() });
        }
        subjects.extend(found.into_iter().map(|subject| Subject { action: number, ..subject }));
    }
    if subjects.is_empty() {
        subjects.push(Subject { branch: Some(event.branch.as_str().into()), ..Subject::default() });
    }
    subjects
}

/// Returns the files or the address of an action that is no command.
fn items_of<'a>(action: &'a Action, place: &Place) -> Result<Vec<Rc<Item<'a>>>, Unreadable> {
    let (kind, file, text) = match action {
        Action::Read { path, .. } => (Kind::Read, path, None),
        Action::Write { path, content, .. } | Action::Edit { path, content, .. } => {
            (Kind::Write, path, Some(Rc::new(Text::new(content.as_str()))))
        }
        Action::Delete { path, .. } => (Kind::Write, path, None),
        Action::Fetch { url, .. } => {
            return Ok(vec![Rc::new(Item::new(Kind::Fetch, Target::Url(url.clone())))]);
        }
        _ => return Ok(Vec::new()),
    };
    if file.len() > path::LIMIT {
        return Err(Unreadable::TooLarge);
    }
    let (is_deleted, mut forms) = (matches!(action, Action::Delete { .. }), vec![file.as_str()]);
    // A search names its files by a glob, which may hold choices.
    if kind == Kind::Read && file.contains('{') {
        forms.extend(glob::try_forms(file).ok_or(Unreadable::TooLarge)?);
    }
    let names = forms.iter().flat_map(|form| names_of(&path::resolve(&place.cwd, form), !is_deleted, place));
    let item = |name: String| {
        let target = Target::File(File::new(&name, is_deleted, kind == Kind::Read));
        Rc::new(Item {
            text: text.clone().map(OnceCell::from).unwrap_or_default(),
            ..Item::new(kind, target)
        })
    };
    Ok(names.map(item).collect())
}
