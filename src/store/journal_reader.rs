//! Reads a journal from its oldest line, in bounded memory, while other processes append to it and rotate it.

use std::{
    collections::VecDeque,
    fs::File,
    io::{self, BufRead, BufReader, Read},
    path::{Path, PathBuf},
};

use anyhow::Context;
use serde::de::DeserializeOwned;

use super::{file, journal};
use crate::{platform::files, types::text::ShowPath};

pub struct Reader {
    path: PathBuf,
    line_limit: usize,
    /// The files left to read, oldest first. The last one stays open, because it may still grow.
    open: VecDeque<BufReader<File>>,
    line: Vec<u8>,
    /// The number of lines that were skipped as incomplete, too long, or in a later format.
    pub skipped: u64,
}

impl Reader {
    pub fn open(path: &Path, line_limit: usize) -> anyhow::Result<Self> {
        let mut reader =
            Self { path: path.to_owned(), line_limit, open: VecDeque::new(), line: Vec::new(), skipped: 0 };
        reader.catch_up().map(|()| reader)
    }

    /// Opens any journal files that are newer than the ones already open.
    pub fn catch_up(&mut self) -> anyhow::Result<()> {
        let mut newer: Vec<File> = Vec::new();
        // Start from the newest file, so that a concurrent rotation can show a file twice but never hide one.
        for age in 0..=journal::KEPT {
            let path = journal::aged(&self.path, age);
            let found = file::optional(files::open_without_waiting(&path));
            let Some(found) = found.with_context(|| format!("cannot read {}", path.shown()))? else {
                continue;
            };
            let metadata = found.metadata()?;
            let is_same =
                |other: &File| other.metadata().is_ok_and(|other| files::is_same(&other, &metadata));
            if self.open.back().is_some_and(|last| is_same(last.get_ref())) {
                break;
            }
            if metadata.is_file() && !newer.iter().any(is_same) {
                newer.push(found);
            }
            // The open file was deleted, and the older ones have been read.
            if self
                .open
                .back()
                .is_some_and(|last| last.get_ref().metadata().is_ok_and(|last| files::is_unlinked(&last)))
            {
                break;
            }
        }
        self.open.extend(newer.into_iter().rev().map(|file| BufReader::with_capacity(64 * 1024, file)));
        Ok(())
    }

    /// Returns the next record with its raw line, or `None` at the end of what has been written so far.
    pub fn next<T: DeserializeOwned>(&mut self) -> anyhow::Result<Option<(T, Vec<u8>)>> {
        loop {
            let is_complete =
                self.read_line().with_context(|| format!("cannot read {}", self.path.shown()))?;
            // Accept a last line that lacks only its newline. One that does not parse may still be being
            // written.
            let parsed =
                serde_json::from_slice(&self.line).ok().filter(|_| self.line.len() <= self.line_limit);
            match parsed {
                Some(record) => return Ok(Some((record, std::mem::take(&mut self.line)))),
                None if !is_complete && self.open.len() <= 1 => return Ok(None),
                None => {
                    self.skipped += u64::from(!self.line.trim_ascii().is_empty());
                    self.line.clear();
                    self.open.pop_front_if(|_| !is_complete);
                }
            }
        }
    }

    /// Returns the number of skipped lines, including an incomplete last line.
    pub fn total_skipped(&self) -> u64 {
        self.skipped + u64::from(!self.line.trim_ascii().is_empty())
    }

    /// Reads more of the current line, discarding the part past the limit. Returns whether the line has
    /// ended.
    fn read_line(&mut self) -> io::Result<bool> {
        let Some(file) = self.open.front_mut() else { return Ok(false) };
        let room = (self.line_limit + 1).saturating_sub(self.line.len());
        file.take(room as u64).read_until(b'\n', &mut self.line)?;
        match self.line.last() {
            Some(b'\n') => Ok(true),
            _ if self.line.len() > self.line_limit => Ok(file.skip_until(b'\n')? > 0),
            _ => Ok(false),
        }
    }
}
