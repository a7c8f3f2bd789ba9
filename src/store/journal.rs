//! Appends records to a JSON Lines file that many processes share, and rotates the file by size.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::PathBuf,
    sync::{
        Mutex,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use anyhow::Context;
use serde::Serialize;

use super::{archive::Archive, file, home::AUDIT_LOG_NAME, tail_links};
use crate::{
    platform::{files, nonblocking},
    types::{json, mutex::locked, text::ShowPath},
};

/// The size at which the current file goes into the [`Archive`].
const ROTATE_AT: u64 = 32 * 1024 * 1024;

/// The size up to which the current file still grows while a stuck lock prevents its rotation.
const SIZE_LIMIT: u64 = 2 * ROTATE_AT;

/// How long a writer waits for the lock. Every other writer holds it for microseconds.
const LOCK_TIMEOUT: Duration = Duration::from_millis(500);

pub struct Journal {
    path: PathBuf,
    open: Mutex<Option<OpenFile>>,
    /// Whether the last attempt to lock the file failed. Later attempts then do not wait.
    is_stuck: AtomicBool,
}

struct OpenFile {
    file: File,
    /// The file's length after our last write. If it is unchanged, the file ends with a complete line.
    length: u64,
}

impl Journal {
    pub fn new(path: PathBuf) -> Self {
        Self { path, open: Mutex::new(None), is_stuck: AtomicBool::new(false) }
    }

    pub fn append(&self, record: &impl Serialize) -> anyhow::Result<()> {
        let mut line = Vec::with_capacity(512);
        line.push(b'\n');
        serde_json::to_writer(&mut line, record)?;
        let mut line = json::escape_controls(line);
        line.push(b'\n');
        let mut open = locked(&self.open);
        let written = self.write(open.take(), &line);
        *open = Some(written.with_context(|| format!("cannot write {}", self.path.shown()))?);
        Ok(())
    }

    /// Returns a notice for the person if the last record was appended without the lock.
    pub fn lock_notice(&self) -> Option<String> {
        self.is_stuck.load(Ordering::Relaxed).then(|| {
            format!(
                "Another process keeps {} locked. That slows each hook call and stops rotation; end that process.",
                self.path.shown()
            )
        })
    }

    /// Returns whether the lock could be taken in time.
    fn lock(&self, file: &File) -> io::Result<bool> {
        let (began, was_stuck) = (Instant::now(), self.is_stuck.load(Ordering::Relaxed));
        let mut is_locked = file::try_lock(file)?;
        while !is_locked && !was_stuck && began.elapsed() < LOCK_TIMEOUT {
            std::thread::sleep(Duration::from_micros(fastrand::u64(100..2000)));
            is_locked = file::try_lock(file)?;
        }
        self.is_stuck.store(!is_locked, Ordering::Relaxed);
        Ok(is_locked)
    }

    /// Appends `line`, which must begin with an extra newline. That newline is written only if the file ends
    /// with an incomplete line.
    fn write(&self, mut cached: Option<OpenFile>, line: &[u8]) -> io::Result<OpenFile> {
        loop {
            let OpenFile { file, length } = match cached.take() {
                Some(open) => open,
                None => OpenFile { file: self.open()?, length: 0 },
            };
            // A single appending write is whole even without the lock. Only rotation needs it.
            let is_locked = self.lock(&file)?;
            let metadata = file.metadata()?;
            if nonblocking::is_fifo(&metadata) {
                return Err(io::Error::other("it is not a regular file"));
            }
            let is_current = || fs::metadata(&self.path).is_ok_and(|now| files::is_same(&now, &metadata));
            let (is_full, links) = (metadata.len() >= ROTATE_AT, files::link_count(&metadata));
            // With fewer names, the file is new or the user has deleted one of them.
            let lacks_name = links < 1 + u64::from(self.path.ends_with(AUDIT_LOG_NAME));
            // The first process to get the lock rotates. The others find a new file at the path.
            if (is_full || lacks_name) && !is_current() {
                continue;
            }
            if is_full {
                if is_locked {
                    Archive(&self.path).rotate()?;
                    drop(file);
                    Archive(&self.path).compact_later();
                    continue;
                }
                if metadata.len() >= SIZE_LIMIT {
                    return Err(io::Error::other("it is full, and another process keeps it locked"));
                }
            }
            files::keep_private(&file, &metadata)?;
            if lacks_name && is_locked && metadata.is_file() && self.path.ends_with(AUDIT_LOG_NAME) {
                // The log itself must go on where there are no hard links.
                if let Err(error) = tail_links::link(&self.path, &metadata, ROTATE_AT) {
                    tracing::warn!("cannot link {} for log shippers: {error}", self.path.shown());
                }
            }
            let ends_with_newline = metadata.len() == length
                || metadata.len() == 0
                || files::byte_at(&file, metadata.len() - 1)? == b'\n';
            let line = &line[usize::from(ends_with_newline)..];
            (&file).write_all(line)?;
            file.unlock()?;
            // Without the lock, the file may have been rotated, compressed and deleted since it was checked.
            if !is_locked && files::link_count(&file.metadata()?) < links {
                continue;
            }
            return Ok(OpenFile { file, length: metadata.len() + line.len() as u64 });
        }
    }

    fn open(&self) -> io::Result<File> {
        file::in_folder(&self.path, |_| nonblocking::private_file().read(true).append(true).open(&self.path))
    }
}
