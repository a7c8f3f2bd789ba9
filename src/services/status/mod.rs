//! Implements the `status` grant, which tells what is at a workspace path and what of it git could not restore.

mod git;
mod glob;
pub mod listed;
pub mod report;
mod survey;
mod targets;

use std::{
    collections::{BTreeMap, HashMap},
    path::{Path, PathBuf},
};

use tokio_util::sync::CancellationToken;

use super::refusal::{Refusal, Reply, cancellable, check_cancelled};
use crate::config::checkout::below_home;
use report::{Draft, Kind, Query, Question, Report, no_repository};
use survey::Survey;
use targets::Targets;

/// The most repositories that the matches of one glob may be in.
const REPOSITORY_LIMIT: usize = 32;

pub async fn of(workspace: &Path, query: &Query) -> Reply<Report> {
    let (owned, query) = (workspace.to_owned(), query.clone());
    let (mut draft, is_one, checkouts) = cancellable(move |cancel| {
        let targets = targets::find(&owned, &query, cancel)?;
        let mut draft =
            Draft { kind: targets.values().copied().max().unwrap_or_default(), ..Draft::default() };
        let is_one = targets.len() == 1;
        let checkouts = match query.question {
            Question::Kind => BTreeMap::new(),
            Question::Path | Question::Glob => by_checkout(&owned, targets, &mut draft, cancel)?,
        };
        Ok((draft, is_one, checkouts))
    })
    .await?;
    for (root, targets) in checkouts.into_iter().filter(|(_, targets)| !targets.is_empty()) {
        draft = Survey::add(workspace, &root, targets, is_one, draft).await?;
    }
    Ok(draft.map(Into::into))
}

/// Groups targets by the top folder of the nearest checkout. One that is in a `.git` goes straight into the report.
fn by_checkout(
    workspace: &Path,
    targets: Targets,
    draft: &mut Draft,
    cancel: &CancellationToken,
) -> Reply<BTreeMap<PathBuf, Targets>> {
    let (mut checkouts, mut are_tops) = (BTreeMap::<PathBuf, Targets>::new(), HashMap::new());
    draft.is_ignored = draft.kind != Kind::Missing;
    for (path, kind) in targets {
        check_cancelled(cancel)?;
        let inside = path.strip_prefix(workspace).unwrap_or(&path);
        let is_dot_git =
            |path: &&Path| path.file_name().is_some_and(|name| name.eq_ignore_ascii_case(".git"));
        let dot_git = inside.ancestors().filter(is_dot_git).last();
        // A link to a checkout is not that checkout.
        let root = below_home(&path).skip(usize::from(kind != Kind::Folder)).find(|folder| {
            *are_tops
                .entry(folder.to_path_buf())
                .or_insert_with(|| folder.join(".git").symlink_metadata().is_ok())
        });
        let group = checkouts.entry(root.ok_or_else(no_repository)?.to_owned()).or_default();
        if let Some(dot_git) = dot_git {
            draft
                .repositories
                .extend((kind != Kind::Missing).then(|| dot_git.to_string_lossy().into_owned()));
            draft.is_ignored = false;
        } else {
            group.insert(path, kind);
        }
    }
    if checkouts.len() > REPOSITORY_LIMIT {
        return Err(Refusal::OverLimit(format!(
            "the glob matches in more than {REPOSITORY_LIMIT} repositories"
        )));
    }
    draft.root = checkouts.keys().next().map(|root| root.to_string_lossy().into_owned()).unwrap_or_default();
    Ok(checkouts)
}
