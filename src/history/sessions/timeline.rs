//! Merges the steps of a session and of its subagents by time, since hooks keep one state for all of them.

use std::{path::Path, time::SystemTime};

use super::{
    find::{PastSession, Transcript},
    records::{Records, Skipped},
};
use crate::dialects::past_sessions::{
    Format,
    steps::{self, Parser, Step, Steps},
};

/// How many transcripts are open at once. Further ones wait, even if their steps are then late.
const OPEN_LIMIT: usize = 64;

pub struct Timeline<'a> {
    format: &'static Format,
    unopened: &'a [Transcript],
    /// The open transcripts, each with its next step.
    open: Vec<(Step, Reader<'a>)>,
}

impl<'a> Timeline<'a> {
    pub fn new(session: &'a PastSession) -> Self {
        Self { format: session.format, unopened: &session.transcripts, open: Vec::new() }
    }

    /// Returns the next step, with the path of its transcript.
    pub fn next(&mut self, skipped: &mut Skipped) -> Option<(Step, &'a Path)> {
        while let Some((transcript, rest)) = self.unopened.split_first()
            && self.open.len() < OPEN_LIMIT
            && self.open.iter().all(|(step, _)| transcript.began <= step.time)
        {
            self.unopened = rest;
            match Reader::open(self.format, transcript) {
                Ok(reader) => self.advance(reader, self.open.len(), skipped),
                Err(error) => skipped.add_unreadable(&transcript.path, &error),
            }
        }
        let earliest = (0..self.open.len()).min_by_key(|index| self.open[*index].0.time)?;
        let (step, reader) = self.open.remove(earliest);
        let path = reader.path;
        self.advance(reader, earliest, skipped);
        Some((step, path))
    }

    fn advance(&mut self, mut reader: Reader<'a>, index: usize, skipped: &mut Skipped) {
        if let Some(step) = reader.next(skipped) {
            self.open.insert(index, (step, reader));
        }
    }
}

struct Reader<'a> {
    path: &'a Path,
    /// It is `None` once the file has ended.
    records: Option<Records<'a>>,
    parser: Box<dyn Parser>,
    steps: Steps,
    time: SystemTime,
}

impl<'a> Reader<'a> {
    fn open(format: &Format, Transcript { path, began, .. }: &'a Transcript) -> std::io::Result<Self> {
        let records = Some(Records::open(path)?);
        Ok(Self { path, records, parser: (format.parser)(path), steps: Steps::default(), time: *began })
    }

    fn next(&mut self, skipped: &mut Skipped) -> Option<Step> {
        while let Some(records) = &mut self.records {
            if let Some(step) = self.steps.pop(false) {
                return Some(step);
            }
            match records.next(&mut skipped.torn_lines) {
                Ok(Some(record)) => {
                    self.time = steps::time_of(&record).unwrap_or(self.time);
                    if !self.parser.read(&record, self.time, &mut self.steps) {
                        skipped.unknown_lines.add(|| records.place());
                    }
                }
                Ok(None) => self.records = None,
                Err(error) => {
                    skipped.add_unreadable(self.path, &error);
                    self.records = None;
                }
            }
        }
        self.steps.pop(true)
    }
}
