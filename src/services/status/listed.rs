//! Answers `status` from the paths that a test case lists, in place of a repository.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize};
use serde_untagged::UntaggedEnumVisitor;

use super::{
    glob::{ANY_FOLDERS, NameGlob},
    report::{Draft, Kind, Query, Question, Report},
};
use crate::types::keyword::keywords;

keywords! {
    pub enum State {
        Committed = "committed",
        Unstaged = "unstaged",
        Staged = "staged",
        Untracked = "untracked",
        Ignored = "ignored",
        Repository = "repository",
        Link = "link",
        Missing = "missing",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(transparent)]
pub struct States(pub Vec<State>);

impl<'de> Deserialize<'de> for States {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        UntaggedEnumVisitor::new()
            .expecting(
                "a state such as \"untracked\", or a list of states; put quotes around a path with a dot",
            )
            .string(|word| word.parse().map(|state| Self(vec![state])).map_err(serde::de::Error::custom))
            .seq(|words| words.deserialize().map(Self))
            .deserialize(deserializer)
    }
}

/// The states of each path. A folder's path ends with `/`.
pub type Listing = BTreeMap<String, States>;

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Repository {
    Listed(Listing),
    /// `false` is a workspace without a repository, and `true` is one with an empty repository.
    There(bool),
}

impl<'de> Deserialize<'de> for Repository {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        UntaggedEnumVisitor::new()
            .expecting("a table like { \"notes.txt\" = \"untracked\" }, or false")
            .bool(|there| Ok(Self::There(there)))
            .map(|table| table.deserialize().map(Self::Listed))
            .deserialize(deserializer)
    }
}

fn parts(path: &str) -> Vec<&str> {
    let mut kept = Vec::new();
    for part in path.split('/').filter(|part| !matches!(*part, "" | ".")) {
        if part == ".." {
            kept.pop();
        } else {
            kept.push(part);
        }
    }
    kept
}

/// Returns how many of a listed path's first names the query names, if the path is at or below a match.
fn depth_of_match(wanted: &[&str], globs: &[NameGlob], names: &[&str], is_glob: bool) -> Option<usize> {
    let mut depths = vec![0];
    for (index, (part, glob)) in wanted.iter().zip(globs).enumerate() {
        let fits = |name: &&str| if is_glob { glob.matches(name) } else { name == part };
        depths = if is_glob && *part == ANY_FOLDERS && index + 1 < wanted.len() {
            (*depths.first()?..names.len()).collect()
        } else {
            depths.into_iter().filter(|at| names.get(*at).is_some_and(fits)).map(|at| at + 1).collect()
        };
    }
    depths.first().copied()
}

pub fn report(workspace: &str, listing: &Listing, query: &Query) -> Report {
    let asked = query.path.to_string_lossy();
    let (wanted, is_glob) = (parts(&asked), query.question == Question::Glob);
    let globs = NameGlob::each(&wanted);
    let is_one = !is_glob || globs.iter().all(NameGlob::is_literal);
    let is_ignored_folder = |names: &[&str]| {
        listing.get(&(names.join("/") + "/")).is_some_and(|states| states.0.contains(&State::Ignored))
    };
    let mut draft =
        Draft { kind: if wanted.is_empty() { Kind::Folder } else { Kind::Missing }, ..Draft::default() };
    let is_repository = |names: &[&str]| listing.contains_key(&(names.join("/") + "/.git"));
    let nested = (1..=wanted.len()).map(|length| &wanted[..length]).rfind(|names| is_repository(names));
    draft.root = [&[workspace], nested.unwrap_or_default()].concat().join("/");
    let mut are_ignored = true;
    for (path, States(states)) in listing {
        let names = parts(path);
        let Some(depth) = depth_of_match(&wanted, &globs, &names, is_glob) else { continue };
        let has = |state| states.contains(&state);
        draft.committed += u32::from(has(State::Committed) || has(State::Unstaged));
        let shown = |length: usize| {
            names[..length].join("/") + if length < names.len() || path.ends_with('/') { "/" } else { "" }
        };
        draft.staged.extend(has(State::Staged).then(|| shown(names.len())));
        if has(State::Missing) {
            continue;
        }
        draft.kind = draft.kind.max(match has(State::Link) {
            _ if shown(depth).ends_with('/') => Kind::Folder,
            true => Kind::Link,
            false => Kind::File,
        });
        let ignored_from = (1..=names.len()).find(|length| is_ignored_folder(&names[..*length]));
        let ignored_from = ignored_from.or(has(State::Ignored).then_some(names.len()));
        are_ignored &= ignored_from.is_some_and(|from| from <= depth);
        if has(State::Repository) {
            let folder = names.iter().take_while(|name| **name != ".git").copied();
            draft.repositories.insert(folder.chain([".git"]).collect::<Vec<_>>().join("/"));
        } else if let Some(from) = ignored_from.filter(|_| has(State::Ignored)) {
            draft.ignored.insert(shown(from.max(depth + usize::from(is_one)).min(names.len())));
        }
        draft.unstaged.extend(has(State::Unstaged).then(|| shown(names.len())));
        draft.untracked.extend(has(State::Untracked).then(|| shown(names.len())));
    }
    // An ignored folder stands for its contents only if the case lists none.
    if is_one && draft.ignored.len() > 1 {
        draft.ignored.remove(&(wanted.join("/") + "/"));
    }
    draft.is_ignored = are_ignored && !wanted.is_empty() && draft.kind != Kind::Missing;
    draft.map(Into::into)
}
