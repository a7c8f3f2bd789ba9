//! Reads a transcript's file one JSON line at a time, and counts the lines that are passed over.

use std::{
    io::{self, BufRead, BufReader, Read},
    path::Path,
};

use ruzstd::decoding::StreamingDecoder;
use serde::Serialize;
use serde_json::Value;

use crate::{
    platform::files,
    types::{javascript_json, text::ShowPath},
};

/// The longest line that is read. It has room for the largest event that a hook takes, with JSON escapes.
const LINE_LIMIT: usize = 64 << 20;

/// How many places are kept as examples.
const PLACES_LIMIT: usize = 3;

/// Things of one kind that were passed over.
#[derive(Default, Serialize)]
pub struct Tally {
    pub count: u64,
    /// Where the first ones are.
    pub first: Vec<String>,
}

impl Tally {
    pub fn add(&mut self, place: impl FnOnce() -> String) {
        self.count += 1;
        if self.first.len() < PLACES_LIMIT {
            self.first.push(place());
        }
    }
}

#[derive(Default, Serialize)]
pub struct Skipped {
    /// The lines that are no whole JSON object, or are too long.
    pub torn_lines: Tally,
    /// The records of a kind or shape that this release does not know.
    pub unknown_lines: Tally,
    /// The files and folders that cannot be read, or not to their end.
    pub unreadable_files: Tally,
    /// The files that are no agent's transcript.
    pub other_files: Tally,
}

impl Skipped {
    pub fn add_unreadable(&mut self, path: &Path, error: &dyn std::fmt::Display) {
        self.unreadable_files.add(|| format!("{}: {error}", path.shown()));
    }
}

pub fn is_compressed(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "zst")
}

pub struct Records<'a> {
    path: &'a Path,
    lines: BufReader<Box<dyn Read>>,
    number: u64,
}

impl<'a> Records<'a> {
    pub fn open(path: &'a Path) -> io::Result<Self> {
        let file = files::open_without_waiting(path)?;
        if !file.metadata()?.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        let bytes: Box<dyn Read> = if is_compressed(path) {
            Box::new(StreamingDecoder::new(BufReader::new(file)).map_err(io::Error::other)?)
        } else {
            Box::new(file)
        };
        Ok(Self { path, lines: BufReader::with_capacity(64 << 10, bytes), number: 0 })
    }

    /// Returns the file and the number of the latest line.
    pub fn place(&self) -> String {
        format!("{}:{}", self.path.shown(), self.number)
    }

    /// Returns the next JSON object, and counts the other lines before it in `torn`.
    pub fn next(&mut self, torn: &mut Tally) -> io::Result<Option<Value>> {
        loop {
            let mut line = Vec::new();
            if self.lines.by_ref().take(LINE_LIMIT as u64).read_until(b'\n', &mut line)? == 0 {
                return Ok(None);
            }
            self.number += 1;
            if line.len() == LINE_LIMIT && !line.ends_with(b"\n") {
                self.lines.skip_until(b'\n')?;
                torn.add(|| self.place());
                continue;
            }
            let text = String::from_utf8_lossy(&line);
            let text = text.trim_start_matches('\u{feff}').trim();
            match javascript_json::parse(text) {
                Ok(record @ Value::Object(_)) => return Ok(Some(record)),
                _ if text.is_empty() => {}
                _ => torn.add(|| self.place()),
            }
        }
    }
}
