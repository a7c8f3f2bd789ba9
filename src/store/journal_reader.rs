//! Reads a journal from its oldest line, in bounded memory, while other processes append to it and rotate it.

use std::{
    collections::VecDeque,
    fs::File,
    io::{self, BufRead, BufReader, Read},
    path::{Path, PathBuf},
};

use anyhow::Context;
use serde::de::DeserializeOwned;

use super::{
    archive::{self, Archive},
    file,
};
use crate::{platform::files, types::text::ShowPath};

pub struct Reader {
    path: PathBuf,
    line_limit: usize,
    /// The files left to read, oldest first. The last one stays open, because it may still grow.
    parts: VecDeque<Part>,
    /// The number of the newest rotated file that has been queued.
    last_number: u32,
    /// The queued files that had no number yet. They get the numbers after `last_number`, in order.
    unnumbered: Vec<File>,
    line: Vec<u8>,
    /// The number of lines that were skipped as incomplete, too long, or in a later format.
    pub skipped: u64,
}

enum Part {
    /// A rotated file. It is opened only when its turn comes, because there may be hundreds.
    Numbered(u32),
    Open(BufReader<Box<dyn Read + Send>>),
}

impl Part {
    fn open(lines: Box<dyn Read + Send>) -> Self {
        Self::Open(BufReader::with_capacity(64 * 1024, lines))
    }
}

/// Returns the numbers of the rotated files and the files that have no number, as they were at one moment.
fn snapshot(archive: Archive<'_>) -> io::Result<(Vec<u32>, Vec<File>)> {
    loop {
        let (numbers, mut unnumbered) = (archive.numbers()?, Vec::new());
        for path in archive.unnumbered() {
            let found = file::optional(files::open_without_waiting(&path))?;
            unnumbered.extend(found.filter(|file| file.metadata().is_ok_and(|metadata| metadata.is_file())));
        }
        if archive.numbers()? == numbers {
            return Ok((numbers, unnumbered));
        }
    }
}

impl Reader {
    pub fn open(path: &Path, line_limit: usize) -> anyhow::Result<Self> {
        let (parts, last_number, unnumbered, line, skipped) = Default::default();
        let mut reader =
            Self { path: path.to_owned(), line_limit, parts, last_number, unnumbered, line, skipped };
        reader.catch_up().map(|()| reader)
    }

    /// Queues the journal's files that are newer than those already queued.
    pub fn catch_up(&mut self) -> anyhow::Result<()> {
        let (numbers, unnumbered) =
            snapshot(Archive(&self.path)).with_context(|| format!("cannot read {}", self.path.shown()))?;
        let last_queued = u64::from(self.last_number) + self.unnumbered.len() as u64;
        let newer = numbers.iter().filter(|number| u64::from(**number) > last_queued);
        self.parts.extend(newer.copied().map(Part::Numbered));
        for file in &unnumbered {
            let metadata = file.metadata()?;
            let is_same =
                |other: &File| other.metadata().is_ok_and(|other| files::is_same(&other, &metadata));
            if !self.unnumbered.iter().any(is_same) {
                self.parts.push_back(Part::open(Box::new(file.try_clone()?)));
            }
        }
        (self.last_number, self.unnumbered) = (numbers.last().copied().unwrap_or(0), unnumbered);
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
                None if !is_complete && self.parts.len() <= 1 => return Ok(None),
                None => {
                    self.skipped += u64::from(!self.line.trim_ascii().is_empty());
                    self.line.clear();
                    self.parts.pop_front_if(|_| !is_complete);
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
        let Some(part) = self.parts.front_mut() else { return Ok(false) };
        if let Part::Numbered(number) = *part {
            *part = Part::open(Archive(&self.path).open(number)?.unwrap_or_else(|| Box::new(io::empty())));
        }
        let Part::Open(lines) = part else { return Ok(false) };
        match read_part_of_line(lines, &mut self.line, self.line_limit) {
            // The rest of a damaged file counts as one torn line, and must not hide the files after it.
            Err(error) if archive::is_damage(&error) => {
                *part = Part::open(Box::new(io::empty()));
                self.skipped += 1;
                self.line.clear();
                Ok(false)
            }
            result => result,
        }
    }
}

fn read_part_of_line(lines: &mut impl BufRead, line: &mut Vec<u8>, limit: usize) -> io::Result<bool> {
    let room = (limit + 1).saturating_sub(line.len());
    lines.by_ref().take(room as u64).read_until(b'\n', line)?;
    match line.last() {
        Some(b'\n') => Ok(true),
        _ if line.len() > limit => Ok(lines.skip_until(b'\n')? > 0),
        _ => Ok(false),
    }
}
