//! Caches compiled hooks on disk, keyed by the component's digest and the engine's fingerprint.
//!
//! A compiled file is native code, which wasmtime cannot validate. So each file has a receipt with the
//! [`Stamp`] that it had when this host wrote it. If the stamp differs, the hook is compiled again.

use std::{
    fs::{self, File},
    hash::{DefaultHasher, Hash, Hasher},
    io::Write,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, anyhow};
use serde::{Deserialize, Serialize};
use wasmtime::{Engine, component::Component};

use super::compiler::{self, Compiled};
use crate::{
    config::managed,
    platform::files::{self, Stamp},
    store::{
        file::{self, Lock},
        home::Home,
    },
    types::{digest::Digest, text::ShowPath},
};

/// The age at which a compiled file is deleted, so that code for old hooks and engines does not pile up.
const MAX_AGE: Duration = Duration::from_secs(90 * 24 * 3600);

/// How long to wait for another process that is compiling the same hook. That process may be suspended, so
/// this one then compiles the hook too.
const LOCK_WAIT: Duration = Duration::from_secs(5);
const LOCK_WAIT_PER_MIB: Duration = Duration::from_secs(3);

#[derive(Serialize, Deserialize)]
enum Receipt {
    Written(Stamp),
    /// The name `Refused` is not free: receipts with that name may stem from a limit on wall time, and must
    /// not be believed.
    Rejected {
        why: String,
        size: usize,
        processor_time: Duration,
    },
}

/// Native code that this host compiled.
pub struct Code(Storage);

enum Storage {
    /// The handle of the file that was checked. It stays valid even if the path is renamed or replaced.
    File(File),
    Memory(Vec<u8>),
}

impl Code {
    #[expect(unsafe_code, reason = "wasmtime cannot check native code; a `Code` is only ever our compiler's")]
    pub fn load(&self, engine: &Engine) -> anyhow::Result<Component> {
        // SAFETY: the bytes came from our compiler, either directly or through a file that only the user or
        // root can write and whose stamp is unchanged. Files are replaced by renaming, never written in place.
        Ok(unsafe {
            match &self.0 {
                Storage::File(file) => Component::deserialize_file(engine, files::path_of_open(file)),
                Storage::Memory(bytes) => Component::deserialize(engine, bytes),
            }
        }?)
    }
}

/// A hash of an engine's settings. Engines that can run each other's code have the same fingerprint.
#[derive(Clone, Copy)]
pub struct Fingerprint(u64);

impl Fingerprint {
    pub fn of(engine: &Engine) -> Self {
        let mut hasher = DefaultHasher::new();
        engine.precompile_compatibility_hash().hash(&mut hasher);
        Self(hasher.finish())
    }
}

pub struct Entry<'a> {
    /// The name of the component in messages.
    label: &'a str,
    dir: PathBuf,
    code: PathBuf,
    receipt: PathBuf,
    /// Whether the entry is in the managed store, which root fills for every user.
    is_shared: bool,
}

impl<'a> Entry<'a> {
    pub fn new(home: &Home, fingerprint: Fingerprint, digest: Digest, label: &'a str) -> Self {
        let dir = home.cache("compiled");
        let code = dir.join(format!("{}-{:016x}.cwasm", digest.hex(), fingerprint.0));
        Self { label, receipt: code.with_extension("json"), code, dir, is_shared: *home == managed::store() }
    }

    /// Returns the code that root has compiled for every user, if there is any.
    pub fn shared_code(fingerprint: Fingerprint, digest: Digest) -> Option<Code> {
        Entry::new(&managed::store(), fingerprint, digest, "").look_up().ok()?
    }

    fn is_safe(&self, metadata: &fs::Metadata) -> bool {
        if self.is_shared {
            files::is_roots(metadata) && !files::others_can_write(metadata)
        } else {
            files::is_private(metadata)
        }
    }

    pub fn path(&self) -> &Path {
        &self.code
    }

    /// Deletes the entry. A process that has loaded the code keeps it.
    pub fn remove(&self) {
        for path in [&self.receipt, &self.code, &self.code.with_extension("cwasm.lock")] {
            let _ = fs::remove_file(path);
        }
    }

    pub fn is_usable(&self) -> bool {
        fs::metadata(&self.dir).is_ok_and(|metadata| self.is_safe(&metadata))
    }

    /// Returns the cached code, or `None` if there is none that can be trusted. Fails if the hook was refused
    /// before and the compile time limit has not been raised since.
    pub fn look_up(&self) -> anyhow::Result<Option<Code>> {
        Ok(match file::load(&self.receipt).ok().flatten().filter(|_| self.is_usable()) {
            Some(Receipt::Written(stamp)) => {
                let is_ours = |file: &File| {
                    file.metadata()
                        .is_ok_and(|metadata| self.is_safe(&metadata) && Stamp::of(&metadata) == stamp)
                };
                files::open_without_waiting(&self.code).ok().filter(is_ours).map(Storage::File).map(Code)
            }
            Some(Receipt::Rejected { why, size, processor_time })
                if processor_time >= compiler::time_limit(size) =>
            {
                return Err(self.refusal(&why));
            }
            _ => None,
        })
    }

    /// Compiles the hook and caches the result, unless another process does so first. If the cache is
    /// unusable, the code is returned from memory.
    pub async fn fill(&self, component: &[u8], is_good: impl Fn(&Code) -> bool) -> anyhow::Result<Code> {
        let limit = compiler::time_limit(component.len());
        let wait = LOCK_WAIT + LOCK_WAIT_PER_MIB * (component.len() >> 20) as u32;
        // Do not lock in a folder that others can write to: the lock file could be a symlink to any of the
        // user's files.
        let lock = match self.make_dir() {
            Ok(()) => tokio::time::timeout(wait, Lock::acquire(&self.code)).await.ok(),
            Err(_) => None,
        };
        if let Some(code) = self.look_up()?.filter(is_good) {
            return Ok(code);
        }
        let compiled = compiler::compile(component, limit).await.with_context(|| self.label.to_owned())?;
        if let Err(error) = self.save(&compiled, component.len(), limit)
            && !self.dir.starts_with(crate::platform::NOWHERE)
        {
            tracing::warn!("{} is compiled anew for each process: {error:#}", self.label);
        }
        drop(lock);
        match compiled {
            Compiled::Code(bytes) => Ok(self.look_up()?.unwrap_or(Code(Storage::Memory(bytes)))),
            Compiled::Refused(why) => Err(self.refusal(&why)),
        }
    }

    fn make_dir(&self) -> anyhow::Result<()> {
        files::create_private_dir(&self.dir).with_context(|| format!("cannot make {}", self.dir.shown()))?;
        anyhow::ensure!(self.is_usable(), "others can write to {}; run `chmod 700` on it", self.dir.shown());
        Ok(())
    }

    fn save(&self, compiled: &Compiled, size: usize, processor_time: Duration) -> anyhow::Result<()> {
        self.make_dir()?;
        if !self.is_shared {
            file::prune(&self.dir, MAX_AGE);
        }
        let receipt = match compiled {
            Compiled::Code(bytes) => {
                file::replace(&self.code, |file| file.write_all(bytes).and_then(|()| file.sync_data()))?;
                if self.is_shared {
                    files::share(&self.code)?;
                }
                Receipt::Written(Stamp::of(&fs::metadata(&self.code)?))
            }
            Compiled::Refused(why) => Receipt::Rejected { why: why.clone(), size, processor_time },
        };
        file::save_quickly(&self.receipt, &receipt)
    }

    fn refusal(&self, why: &str) -> anyhow::Error {
        anyhow!("{}: {why}", self.label)
    }
}

/// Deletes the compiled code of every hook but these.
pub fn keep_only(home: &Home, digests: &[Digest]) {
    for entry in fs::read_dir(home.cache("compiled")).into_iter().flatten().flatten() {
        if !digests.iter().any(|digest| entry.file_name().to_string_lossy().starts_with(&digest.hex())) {
            let _ = fs::remove_file(entry.path());
        }
    }
}
