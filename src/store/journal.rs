//! A file of JSON lines that many processes append to, rotated by size.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
    sync::Mutex,
};

use anyhow::Context;
use serde::Serialize;

use super::file;
use crate::{
    platform::files,
    types::{json, mutex::locked},
};

/// A file that has reached this size becomes `NAME.1.jsonl`.
const ROTATE_AT: u64 = 32 * 1024 * 1024;

/// How many rotated files are kept.
pub const KEPT: u32 = 3;

pub struct Journal {
    path: PathBuf,
    open: Mutex<Option<Open>>,
}

struct Open {
    file: File,
    /// The length after our last line. If it still holds, the file ends in a whole line.
    length: u64,
}

impl Journal {
    pub fn new(path: PathBuf) -> Self {
        Self { path, open: Mutex::new(None) }
    }

    pub fn append(&self, record: &impl Serialize) -> anyhow::Result<()> {
        let mut line = Vec::with_capacity(512);
        line.push(b'\n');
        serde_json::to_writer(&mut line, record)?;
        let mut line = json::inert(line);
        line.push(b'\n');
        let mut open = locked(&self.open);
        let written = self.write(open.take(), &line);
        *open = Some(written.with_context(|| format!("cannot write {}", self.path.display()))?);
        Ok(())
    }

    /// `line` begins with a spare newline, which is used only to close a torn line.
    fn write(&self, mut kept: Option<Open>, line: &[u8]) -> io::Result<Open> {
        loop {
            let Open { file, length } = match kept.take() {
                Some(open) => open,
                None => Open { file: self.open()?, length: 0 },
            };
            file.lock()?;
            let metadata = file.metadata()?;
            let is_current = || fs::metadata(&self.path).is_ok_and(|now| files::is_same(&now, &metadata));
            if metadata.len() >= ROTATE_AT || files::is_unlinked(&metadata) {
                // Whoever holds the lock first rotates; the others find another file at the path.
                if is_current() {
                    self.rotate()?;
                }
                continue;
            }
            files::keep_private(&file, &metadata)?;
            let whole = metadata.len() == length
                || metadata.len() == 0
                || files::byte_at(&file, metadata.len() - 1)? == b'\n';
            let line = &line[usize::from(whole)..];
            (&file).write_all(line)?;
            file.unlock()?;
            return Ok(Open { file, length: metadata.len() + line.len() as u64 });
        }
    }

    fn open(&self) -> io::Result<File> {
        file::in_folder(&self.path, |_| files::private().read(true).append(true).open(&self.path))
    }

    fn rotate(&self) -> io::Result<()> {
        for age in (0..KEPT).rev() {
            file::optional(fs::rename(aged(&self.path, age), aged(&self.path, age + 1)))?;
        }
        Ok(())
    }
}

/// The journal's file, or one of those that it was before.
pub fn aged(path: &Path, age: u32) -> PathBuf {
    match age {
        0 => path.to_owned(),
        _ => path.with_extension(format!("{age}.jsonl")),
    }
}
