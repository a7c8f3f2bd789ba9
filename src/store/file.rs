//! Provides size-limited reads, atomic writes and file locks. A crash during a write leaves either the old
//! file or the new one.

use std::{
    fs::{self, File, TryLockError},
    io::{self, Read, Write},
    path::{Path, PathBuf},
    time::{Duration, Instant, SystemTime},
};

use anyhow::{Context, anyhow};
use serde::{Serialize, de::DeserializeOwned};

use crate::{
    platform::{
        draft::{Draft, Readers},
        files,
        links::Resolver,
        nonblocking,
    },
    types::{
        quantity::Size,
        text::{self, ShowPath},
    },
};

/// The maximum size of a config, lock file, manifest or script, in bytes.
const TEXT_FILE_LIMIT: usize = 1024 * 1024;

/// The maximum size of one of hookcage's own JSON files. It is far above anything that hookcage writes.
const STORE_LIMIT: usize = 1 << 30;

/// Reads a regular file. A file larger than `limit` is rejected without being read.
pub fn read(path: &Path, limit: usize) -> io::Result<Vec<u8>> {
    read_open(&files::open_without_waiting(path)?, limit)
}

pub fn read_open(file: &File, limit: usize) -> io::Result<Vec<u8>> {
    let metadata = file.metadata()?;
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    if metadata.len() > limit as u64 {
        return Err(too_large(limit));
    }
    read_all(file, metadata.len() as usize, limit)
}

/// Reads a stream to its end, and fails if it is longer than `limit`. `expected` is only a capacity hint.
pub fn read_all(stream: impl Read, expected: usize, limit: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(expected + 1);
    stream.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > limit { Err(too_large(limit)) } else { Ok(bytes) }
}

fn too_large(limit: usize) -> io::Error {
    let message = format!("it is too large: the limit is {}", Size(limit as u64));
    io::Error::new(io::ErrorKind::FileTooLarge, message)
}

/// Turns a "file not found" error into `None`.
pub fn optional<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    use io::ErrorKind::{NotADirectory, NotFound};
    match result {
        Err(error) if matches!(error.kind(), NotFound | NotADirectory) => Ok(None),
        result => result.map(Some),
    }
}

/// Reads a text file that a user wrote, accepting UTF-8 or UTF-16 and any line endings. Returns `None` if the
/// file does not exist.
pub fn read_text(path: &Path) -> anyhow::Result<Option<String>> {
    let bytes = optional(read(path, TEXT_FILE_LIMIT)).with_context(|| path.shown())?;
    let text = bytes.map(|bytes| text::decode(&bytes)).transpose();
    let text = text.map_err(|why| anyhow!("{}: {why}", path.shown()))?;
    Ok(text.map(|text| text::without_bare_cr(&text)))
}

/// Reads a file like [`read_text`], but fails if it does not exist.
pub fn require_text(path: &Path) -> anyhow::Result<String> {
    read_text(path)?.with_context(|| format!("{}: no such file; check the path", path.shown()))
}

/// Reads one of hookcage's JSON files. Returns `None` if it does not exist.
pub fn load<T: DeserializeOwned>(path: &Path) -> anyhow::Result<Option<T>> {
    let bytes = optional(read(path, STORE_LIMIT)).with_context(|| format!("cannot read {}", path.shown()))?;
    let value = bytes.map(|bytes| serde_json::from_slice(&bytes)).transpose();
    value.with_context(|| format!("{} is damaged or too new; delete it to start afresh", path.shown()))
}

/// Reads the JSON files of a folder in order of name, skipping any that cannot be read.
pub fn load_all<T: DeserializeOwned>(dir: &Path) -> Vec<T> {
    let mut paths: Vec<PathBuf> =
        fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "json"));
    paths.sort();
    paths.iter().filter_map(|path| load(path).ok()?).collect()
}

/// Writes a value as JSON, and syncs it before the rename so that a power cut cannot damage the file.
pub fn save(path: &Path, value: &impl Serialize) -> anyhow::Result<()> {
    write_durably(path, &serde_json::to_vec(value)?)
}

pub fn write_durably(path: &Path, bytes: &[u8]) -> anyhow::Result<()> {
    replace(path, |file| file.write_all(bytes).and_then(|()| file.sync_data()))
}

/// Writes a file that belongs to the user. A symlink stays a symlink, and the file keeps its permissions.
pub fn write_shared(path: &Path, bytes: &[u8]) -> anyhow::Result<()> {
    let (target, readers) = shared_place(path);
    let draft_path = draft_path(&target, fastrand::u32(..));
    let attempt = || {
        let mut draft = in_folder(&draft_path, |_| Draft::create(&draft_path, &readers))?;
        draft.write_durably(bytes)?;
        draft.rename_to(&target)
    };
    attempt().with_context(|| format!("cannot write {}", target.shown()))
}

/// Returns the real path of a user's file, and who may read its replacement.
pub fn shared_place(path: &Path) -> (PathBuf, Readers) {
    let path = link_target(path);
    let readers = fs::metadata(&path).map_or(Readers::Usual, Readers::Like);
    (path, readers)
}

/// Returns the file that a write to `path` changes or creates, even through a link whose target is missing.
pub fn link_target(path: &Path) -> PathBuf {
    let absolute = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    absolute.canonicalize().unwrap_or_else(|_| Resolver::default().resolve(&absolute).real)
}

/// Returns the temporary name of a new version of `target`.
pub fn draft_path(target: &Path, number: u32) -> PathBuf {
    let name = target.file_name().unwrap_or_default().to_string_lossy();
    target.with_file_name(format!(".{name}.{number}.draft"))
}

/// Writes a value as JSON without syncing it to disk. This is for data that can be regenerated.
pub fn save_quickly(path: &Path, value: &impl Serialize) -> anyhow::Result<()> {
    let bytes = serde_json::to_vec(value)?;
    replace(path, |file| file.write_all(&bytes))
}

/// Atomically replaces `path` with a new file that only the user can read. `fill` writes the contents.
pub fn replace(path: &Path, fill: impl FnOnce(&mut File) -> io::Result<()>) -> anyhow::Result<()> {
    let attempt = || {
        let mut temp_file = in_folder(path, |dir| tempfile::NamedTempFile::new_in(dir))?;
        fill(temp_file.as_file_mut())?;
        temp_file.persist(path).map(drop).map_err(|error| error.error)
    };
    attempt().with_context(|| format!("cannot write {}", path.shown()))
}

/// Calls `make` with the file's folder. If that fails with `NotFound`, creates the folder and tries again.
pub fn in_folder<T>(path: &Path, make: impl Fn(&Path) -> io::Result<T>) -> io::Result<T> {
    let dir = path.parent().filter(|dir| !dir.as_os_str().is_empty()).unwrap_or(Path::new("."));
    match make(dir) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            files::create_private_dir(dir)?;
            make(dir)
        }
        made => made,
    }
}

/// Deletes the files of a folder that were last written longer ago than `age`.
pub fn prune(dir: &Path, age: Duration) {
    for entry in fs::read_dir(dir).into_iter().flatten().flatten() {
        let modified = entry.metadata().and_then(|metadata| metadata.modified());
        if modified.is_ok_and(|at| at.elapsed().is_ok_and(|elapsed| elapsed > age)) {
            let _ = fs::remove_file(entry.path());
        }
    }
}

/// Returns the current Unix time in seconds.
pub fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}

/// An exclusive lock on a stored file, across processes. The kernel releases it if the holder dies.
pub struct Lock(#[expect(dead_code, reason = "closing it lets go")] File);

impl Lock {
    /// Waits for the lock without blocking a thread, so that a deadline or a cancellation can end the wait.
    pub async fn acquire(store: &Path) -> anyhow::Result<Self> {
        let file = Self::open(store)?;
        wait_for_lock(&file).await.with_context(|| format!("cannot lock {}", store.shown()))?;
        Ok(Self(file))
    }

    /// Takes the lock without waiting. Returns `None` if it is already held.
    pub fn attempt(store: &Path) -> anyhow::Result<Option<Self>> {
        let file = Self::open(store)?;
        let is_acquired = try_lock(&file).with_context(|| format!("cannot lock {}", store.shown()))?;
        Ok(is_acquired.then_some(Self(file)))
    }

    fn open(store: &Path) -> anyhow::Result<File> {
        let path = store.with_added_extension("lock");
        // Truncating updates the modification time, so that `prune` does not delete a lock that is in use.
        in_folder(&path, |_| nonblocking::private_file().write(true).truncate(true).open(&path))
            .with_context(|| format!("cannot lock {}", store.shown()))
    }
}

/// Takes a file's lock without waiting, and returns whether that was possible.
pub fn try_lock(file: &File) -> io::Result<bool> {
    match file.try_lock() {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

/// Returns how long to sleep in a wait that `began` then. It grows with the wait, so that a crowd of waiters does
/// not take the processor from the process that they wait for.
pub fn poll_interval(began: Instant) -> Duration {
    Duration::from_millis(fastrand::u64(1..8)) + (began.elapsed() / 16).min(Duration::from_millis(200))
}

pub async fn wait_for_lock(file: &File) -> io::Result<()> {
    let began = Instant::now();
    while !try_lock(file)? {
        tokio::time::sleep(poll_interval(began)).await;
    }
    Ok(())
}
