//! Numbers, compresses and expires the rotated files of a journal.
//!
//! A rotated file keeps its number and goes through each [`Stage`] in order. The next stage is on disk before
//! the last one is deleted, so neither a crash nor a concurrent reader finds a gap.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write},
    path::{Path, PathBuf},
    process::Stdio,
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};
use flate2::{Compression, read::MultiGzDecoder, write::GzEncoder};

use super::{
    file::{self, Lock},
    holds,
    home::AUDIT_LOG_NAME,
};
use crate::{
    platform::{
        draft::{Draft, Readers},
        files,
        helper::Helper,
    },
    types::text::ShowPath,
};

/// How many rotated files are kept with all of their lines.
const KEPT_WHOLE: usize = 10;

/// How long the holds of an older file of the audit log are kept, and how much room all of those may take.
const HOLDS_MAX_AGE: Duration = Duration::from_secs(365 * 24 * 3600);
const HOLDS_SIZE_LIMIT: u64 = 256 * 1024 * 1024;

/// A longer line is not one that hookcage wrote to the audit log.
const LINE_LIMIT: u64 = 1024 * 1024;

/// How long a helper waits for another one, before it leaves its work to the next rotation.
const LONGEST_WAIT: Duration = Duration::from_secs(600);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    Plain,
    Compressed,
    HoldsOnly,
}

impl Stage {
    const ALL: [Self; 3] = [Self::Plain, Self::Compressed, Self::HoldsOnly];

    fn ending(self) -> &'static str {
        match self {
            Self::Plain => "jsonl",
            Self::Compressed => "jsonl.gz",
            Self::HoldsOnly => "holds.jsonl.gz",
        }
    }
}

/// The rotated files of the journal whose current file is at this path.
#[derive(Clone, Copy)]
pub struct Archive<'a>(pub &'a Path);

impl Archive<'_> {
    fn path(self, number: u32, stage: Stage) -> PathBuf {
        let stem = self.0.file_stem().unwrap_or_default().to_string_lossy();
        self.0.with_file_name(format!("{stem}-{number:06}.{}", stage.ending()))
    }

    fn dir(&self) -> &Path {
        self.0.parent().unwrap_or(Path::new("."))
    }

    /// Returns the number and the earliest stage of each rotated file, oldest first.
    fn list(self) -> io::Result<Vec<(u32, Stage)>> {
        let mut found = BTreeMap::new();
        for entry in file::optional(fs::read_dir(self.dir()))?.into_iter().flatten() {
            let path = entry?.path();
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let Some(number) = name.split(['-', '.']).nth(1).and_then(|digits| digits.parse().ok()) else {
                continue;
            };
            if let Some(stage) = Stage::ALL.into_iter().find(|stage| self.path(number, *stage) == path) {
                let earliest = found.entry(number).or_insert(stage);
                *earliest = stage.min(*earliest);
            }
        }
        Ok(found.into_iter().collect())
    }

    pub fn numbers(self) -> io::Result<Vec<u32>> {
        Ok(self.list()?.into_iter().map(|(number, _)| number).collect())
    }

    /// Returns the paths of the files that the next rotation numbers, oldest first: the three that release
    /// 0.1.0 rotated, and the current one.
    pub fn unnumbered(self) -> [PathBuf; 4] {
        let aged = |age: u32| self.0.with_extension(format!("{age}.jsonl"));
        [aged(3), aged(2), aged(1), self.0.to_owned()]
    }

    /// Opens the lines of a rotated file in whichever stage it is, or returns `None` if it has expired.
    pub fn open(self, number: u32) -> io::Result<Option<Box<dyn Read + Send>>> {
        for stage in Stage::ALL {
            match file::optional(files::open_without_waiting(&self.path(number, stage)))? {
                Some(file) if stage == Stage::Plain => return Ok(Some(Box::new(file))),
                Some(file) => return Ok(Some(Box::new(MultiGzDecoder::new(file)))),
                None => {}
            }
        }
        Ok(None)
    }

    /// Gives the current file the next number. The caller must hold that file's lock.
    pub fn rotate(self) -> io::Result<()> {
        let mut last = self.numbers()?.pop().unwrap_or(0);
        for path in self.unnumbered() {
            let next =
                last.checked_add(1).ok_or_else(|| io::Error::other("its old files have no number left"))?;
            if file::optional(fs::rename(path, self.path(next, Stage::Plain)))?.is_some() {
                last = next;
            }
        }
        Ok(())
    }

    /// Starts a helper that runs [`Self::compact`], so that no hook call waits for it.
    pub fn compact_later(self) {
        // If helpers never get to finish here, the disk must still not fill up. This costs one file's reading.
        let plain = self.list().unwrap_or_default().into_iter().filter(|(_, stage)| *stage == Stage::Plain);
        if plain.count() > KEPT_WHOLE
            && let Ok(Some(_lock)) = Lock::attempt(self.0)
            && let Err(error) = self.expire()
        {
            tracing::warn!("cannot delete old files of {}: {error}", self.0.shown());
        }
        let mut helper = Helper::Compact.command();
        helper.arg(self.0).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        match helper.spawn() {
            // A long-lived host has to wait for its child, which would otherwise stay a zombie.
            Ok(mut child) => drop(std::thread::Builder::new().spawn(move || child.wait())),
            Err(error) => tracing::warn!("cannot compress old files of {}: {error}", self.0.shown()),
        }
    }

    /// Expires and compresses the rotated files. It also finishes the work of a helper that was killed.
    pub fn compact(self) -> anyhow::Result<()> {
        let began = Instant::now();
        let _lock = loop {
            match Lock::attempt(self.0)? {
                Some(lock) => break lock,
                None => std::thread::sleep(file::poll_interval(began)),
            }
            ensure!(began.elapsed() < LONGEST_WAIT, "another process is compressing {}", self.0.shown());
        };
        // Expiring comes first, because it makes room on a full disk.
        let expired = self.expire();
        for (number, _) in self.list()?.into_iter().filter(|(_, stage)| *stage == Stage::Plain) {
            self.compress(number).with_context(|| self.path(number, Stage::Plain).shown())?;
        }
        Ok(expired?)
    }

    fn compress(self, number: u32) -> io::Result<()> {
        let path = self.path(number, Stage::Plain);
        let mut plain = files::open_without_waiting(&path)?;
        loop {
            plain.rewind()?;
            let (draft, length) = self.draft(|out| io::copy(&mut plain, out))?;
            self.publish(draft, number, Stage::Compressed)?;
            file::optional(fs::remove_file(&path))?;
            // A writer that could not get the journal's lock may have appended a line meanwhile.
            if plain.metadata()?.len() == length {
                return Ok(());
            }
        }
    }

    /// Reduces all but the newest files to their holds, and deletes the holds that are past a limit.
    fn expire(self) -> io::Result<()> {
        let mut room = HOLDS_SIZE_LIMIT;
        for (number, stage) in self.list()?.into_iter().rev().skip(KEPT_WHOLE) {
            if stage != Stage::HoldsOnly {
                if self.0.ends_with(AUDIT_LOG_NAME) {
                    self.save_holds(number, stage)?;
                }
                for whole in [Stage::Plain, Stage::Compressed] {
                    file::optional(fs::remove_file(self.path(number, whole)))?;
                }
            }
            let path = self.path(number, Stage::HoldsOnly);
            let Some(metadata) = file::optional(fs::metadata(&path))? else { continue };
            room = room.saturating_sub(metadata.len());
            if room == 0 || metadata.modified()?.elapsed().is_ok_and(|age| age > HOLDS_MAX_AGE) {
                fs::remove_file(path)?;
            }
        }
        Ok(())
    }

    fn save_holds(self, number: u32, stage: Stage) -> io::Result<()> {
        let Some(lines) = self.open(number)? else { return Ok(()) };
        match self.draft(|out| copy_holds(BufReader::new(lines), out)) {
            Ok((draft, count)) if count > 0 => self.publish(draft, number, Stage::HoldsOnly),
            Ok(_) => Ok(()),
            // A damaged file is kept as it is, since other tools may get more out of it.
            Err(error) if stage == Stage::Compressed && is_damage(&error) => {
                fs::rename(self.path(number, stage), self.path(number, Stage::HoldsOnly))
            }
            Err(error) => Err(error),
        }
    }

    /// Compresses what `fill` writes, and returns that with the result of `fill`.
    fn draft(self, fill: impl FnOnce(&mut dyn Write) -> io::Result<u64>) -> io::Result<(Draft, u64)> {
        let path = file::draft_path(self.0, 0);
        file::optional(fs::remove_file(&path))?;
        let draft = Draft::create(&path, &Readers::OnlyUser)?;
        let mut out = BufWriter::new(GzEncoder::new(draft.file(), Compression::default()));
        let result = fill(&mut out)?;
        out.into_inner()?.finish()?.sync_data()?;
        Ok((draft, result))
    }

    fn publish(self, draft: Draft, number: u32, stage: Stage) -> io::Result<()> {
        draft.rename_to(&self.path(number, stage))?;
        // The new name should reach the disk before the old file is deleted. Some file systems cannot do this.
        let _ = File::open(self.dir()).and_then(|dir| dir.sync_all());
        Ok(())
    }
}

/// Checks whether an error says that a compressed file is damaged or cut short.
pub fn is_damage(error: &io::Error) -> bool {
    use io::ErrorKind::{InvalidData, InvalidInput, UnexpectedEof};
    matches!(error.kind(), InvalidData | InvalidInput | UnexpectedEof)
}

/// Copies the lines that outlast the others, and returns their number.
fn copy_holds(mut lines: impl BufRead, out: &mut dyn Write) -> io::Result<u64> {
    let (mut line, mut count) = (Vec::new(), 0);
    while lines.by_ref().take(LINE_LIMIT).read_until(b'\n', &mut line)? > 0 {
        if !line.ends_with(b"\n") {
            lines.skip_until(b'\n')?;
            line.push(b'\n');
        }
        if holds::is_kept(&line) {
            out.write_all(&line)?;
            count += 1;
        }
        line.clear();
    }
    Ok(count)
}
