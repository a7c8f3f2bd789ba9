//! Handles file permissions, safe ways to open a file, and detection of changed files.

use std::{
    fs::{DirBuilder, File, Metadata, OpenOptions},
    io,
    os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt},
    path::Path,
    time::{Duration, SystemTime},
};

use cap_std::fs::OpenOptionsExt as _;
use rustix::fs::OFlags;
use serde::{Deserialize, Serialize};

/// Returns options that create a file which only the user can read.
pub fn private() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.create(true).mode(0o600);
    options
}

/// Returns the permissions for an executable script.
pub fn program_mode() -> std::fs::Permissions {
    std::os::unix::fs::PermissionsExt::from_mode(0o755)
}

/// Returns the permissions for a folder that only the user can enter.
pub fn private_dir_mode() -> std::fs::Permissions {
    std::os::unix::fs::PermissionsExt::from_mode(0o700)
}

pub fn create_private_dir(dir: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(dir)
}

/// Returns whether the user owns the file or folder and nobody else can write to it.
pub fn is_private(metadata: &Metadata) -> bool {
    metadata.uid() == rustix::process::geteuid().as_raw() && !others_can_write(metadata)
}

pub fn is_roots(metadata: &Metadata) -> bool {
    metadata.uid() == 0
}

pub fn others_can_write(metadata: &Metadata) -> bool {
    metadata.mode() & 0o022 != 0
}

/// Checks whether a folder lets only an entry's owner replace it, as `/tmp` does.
pub fn is_sticky(metadata: &Metadata) -> bool {
    metadata.mode() & 0o1000 != 0
}

/// Lets everyone read what this process creates from now on, unless that is made private.
pub fn create_for_everyone() {
    rustix::process::umask(rustix::fs::Mode::from_raw_mode(0o022));
}

/// Lets everyone read a file or a folder, and only its owner write it. One that is so already keeps its [`Stamp`].
pub fn share(path: &Path) -> io::Result<()> {
    let mode = path.metadata()?.mode() & 0o7777;
    let shared = mode & 0o700 | if mode & 0o100 == 0 { 0o044 } else { 0o055 };
    if mode == shared {
        return Ok(());
    }
    std::fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(shared))
}

/// Checks whether every user can reach and run a program.
pub fn everyone_can_run(path: &Path) -> bool {
    let is_open = |part: &Path| part.metadata().is_ok_and(|metadata| metadata.mode() & 0o001 != 0);
    path.ancestors().all(is_open) && path.canonicalize().is_ok_and(|real| real.ancestors().all(is_open))
}

/// Checks whether a folder takes new files, and creates it if it is missing.
pub fn can_store_in(dir: &Path) -> bool {
    let is_writable =
        || rustix::fs::access(dir, rustix::fs::Access::WRITE_OK | rustix::fs::Access::EXEC_OK).is_ok();
    dir.is_dir() && is_writable() || create_private_dir(dir).is_ok() && is_writable()
}

/// Removes a file's group and other permissions, which a copy restored from a backup may have.
pub fn keep_private(file: &File, metadata: &Metadata) -> io::Result<()> {
    if metadata.is_file() && metadata.mode() & 0o077 != 0 {
        file.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o600))
    } else {
        Ok(())
    }
}

/// Opens a file for reading without blocking. A plain open of a FIFO would wait forever for a writer.
pub fn open_without_waiting(path: &Path) -> io::Result<File> {
    OpenOptions::new().read(true).custom_flags(OFlags::NONBLOCK.bits() as i32).open(path)
}

/// Opens a file like [`open_without_waiting`], but fails if the path or a symlink leads out of `root`.
pub fn open_beneath(root: &Path, path: &Path) -> io::Result<File> {
    let mut options = cap_std::fs::OpenOptions::new();
    options.read(true).custom_flags((OFlags::NONBLOCK | OFlags::NOFOLLOW).bits() as i32);
    let root = cap_std::fs::Dir::open_ambient_dir(root, cap_std::ambient_authority())?;
    Ok(root.open_with(path, &options)?.into_std())
}

pub fn is_same(a: &Metadata, b: &Metadata) -> bool {
    (a.dev(), a.ino()) == (b.dev(), b.ino())
}

/// Returns how many names a file has.
pub fn link_count(metadata: &Metadata) -> u64 {
    metadata.nlink()
}

/// Returns when a file's contents or name last changed. Unlike the modification time, that cannot be set back.
pub fn changed_at(metadata: &Metadata) -> SystemTime {
    let since_epoch = Duration::new(metadata.ctime().max(0) as u64, metadata.ctime_nsec() as u32);
    SystemTime::UNIX_EPOCH + since_epoch
}

pub fn byte_at(file: &File, offset: u64) -> io::Result<u8> {
    let mut byte = [0];
    file.read_exact_at(&mut byte, offset).map(|()| byte[0])
}

pub fn write_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<()> {
    file.write_all_at(bytes, offset)
}

/// A file's inode, length and change time, which detect a change without reading the file. It uses the change
/// time because, unlike the modification time, that cannot be set back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Stamp {
    inode: u64,
    length: u64,
    changed: (i64, i64),
}

impl Stamp {
    pub fn of(metadata: &Metadata) -> Self {
        let changed = (metadata.ctime(), metadata.ctime_nsec());
        Self { inode: metadata.ino(), length: metadata.len(), changed }
    }

    /// Returns the stamp, or `None` if the file changed so recently that another write could get the same
    /// timestamp from a coarse clock.
    pub fn if_stable(metadata: &Metadata) -> Option<Self> {
        let now = SystemTime::UNIX_EPOCH.elapsed().ok()?.as_secs_f64();
        let tick = if metadata.ctime_nsec() == 0 { 2.0 } else { 0.05 };
        let changed = metadata.ctime() as f64 + metadata.ctime_nsec() as f64 / 1e9;
        (now - changed > tick).then(|| Self::of(metadata))
    }
}

/// Returns a path to an open file's descriptor. It opens the same file even after a rename or deletion.
pub fn path_of_open(file: &File) -> std::path::PathBuf {
    let dir = if cfg!(target_os = "linux") { "/proc/self/fd" } else { "/dev/fd" };
    format!("{dir}/{}", std::os::fd::AsRawFd::as_raw_fd(file)).into()
}

/// Checks whether a folder is tagged as a cache. A virtual environment is too, but programs import from it.
pub fn is_cache_dir(folder: &Path) -> bool {
    folder.join("CACHEDIR.TAG").exists() && !folder.join("pyvenv.cfg").exists()
}
