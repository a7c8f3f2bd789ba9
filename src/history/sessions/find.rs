//! Finds transcripts, and groups those of a session with those of its subagents.

use std::{
    collections::BTreeSet,
    io,
    path::{Path, PathBuf},
    time::SystemTime,
};

use anyhow::{Context, bail};
use indexmap::IndexMap;

use super::records::{Records, Skipped, Tally};
use crate::{
    dialects::past_sessions::{FORMATS, Format, steps},
    setup::wiring,
    types::text::ShowPath,
};

pub struct Transcript {
    pub path: PathBuf,
    /// The time of the first record that has one.
    pub began: SystemTime,
    created: Option<SystemTime>,
    pub modified: Option<SystemTime>,
}

pub struct PastSession {
    pub format: &'static Format,
    pub id: String,
    /// The transcripts, in the order in which they began.
    pub transcripts: Vec<Transcript>,
}

/// Returns the folders in which the agents keep their transcripts.
pub fn usual_folders() -> Vec<PathBuf> {
    let below = |format: &'static Format| {
        format.folders.iter().map(|folder| wiring::user_folder(format.agent).join(folder))
    };
    FORMATS.iter().flat_map(below).collect()
}

/// Returns the agents whose transcripts can be read, for messages.
pub fn titles() -> String {
    FORMATS.each_ref().map(|format| format.agent.dialect().title()).join(" or ")
}

/// Returns the sessions in these files and folders, or else in the usual ones. The oldest comes first, because a fork
/// repeats the steps of its original less exactly.
pub fn sessions(named: &[PathBuf], skipped: &mut Skipped) -> anyhow::Result<Vec<PastSession>> {
    let (mut paths, mut named_files) = (BTreeSet::new(), BTreeSet::new());
    for path in named {
        let real = path.canonicalize().with_context(|| format!("cannot read {}", path.shown()))?;
        if real.is_dir() {
            add_folder(&real, &mut paths, skipped);
        } else {
            named_files.insert(real);
        }
    }
    if named.is_empty() {
        for folder in usual_folders().iter().filter(|folder| !matches!(folder.try_exists(), Ok(false))) {
            add_folder(folder, &mut paths, skipped);
        }
    }
    paths.extend(named_files.iter().cloned());
    let mut found = Vec::new();
    for path in paths {
        match (identify(&path), named_files.contains(&path)) {
            (Ok(Some(transcript)), _) => found.push(transcript),
            (Ok(None), true) => bail!("{} is not a transcript of {}", path.shown(), titles()),
            (Ok(None), false) => skipped.other_files.add(|| path.shown()),
            (Err(error), true) => bail!("cannot read {}: {error}", path.shown()),
            (Err(error), false) => skipped.add_unreadable(&path, &error),
        }
    }
    found.sort_by_key(|(_, _, transcript)| (transcript.began, transcript.created));
    let mut sessions = IndexMap::new();
    for (format, id, transcript) in found {
        let new = || PastSession { format, id: id.clone(), transcripts: Vec::new() };
        sessions.entry((format.agent.name(), id.clone())).or_insert_with(new).transcripts.push(transcript);
    }
    Ok(sessions.into_values().collect())
}

fn add_folder(folder: &Path, paths: &mut BTreeSet<PathBuf>, skipped: &mut Skipped) {
    for entry in ignore::WalkBuilder::new(folder).standard_filters(false).follow_links(true).build() {
        match entry {
            Ok(entry) => {
                let name = entry.file_name().to_string_lossy().to_ascii_lowercase();
                if (name.ends_with(".jsonl") || name.ends_with(".jsonl.zst")) && !entry.path().is_dir() {
                    paths.insert(entry.path().canonicalize().unwrap_or_else(|_| entry.into_path()));
                }
            }
            Err(error) => skipped.unreadable_files.add(|| error.to_string()),
        }
    }
}

/// Reads the start of a file, and returns its format, its session's id and its times.
fn identify(path: &Path) -> io::Result<Option<(&'static Format, String, Transcript)>> {
    let (mut records, mut session, mut began) = (Records::open(path)?, None, None);
    while (session.is_none() || began.is_none())
        && let Some(record) = records.next(&mut Tally::default())?
    {
        let in_format = |format: &'static Format| Some((format, (format.session_of)(&record)?.to_owned()));
        session = session.or_else(|| FORMATS.iter().find_map(in_format));
        began = began.or_else(|| steps::time_of(&record));
    }
    let Some((format, mut id)) = session else { return Ok(None) };
    if id.is_empty() {
        id = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    }
    let metadata = path.metadata()?;
    let (created, modified) = (metadata.created().ok(), metadata.modified().ok());
    let began = began.or(modified).unwrap_or(SystemTime::UNIX_EPOCH);
    Ok(Some((format, id, Transcript { path: path.to_owned(), began, created, modified })))
}
