//! File modes and identities.

use std::{
    fs::{DirBuilder, File, Metadata, OpenOptions},
    io,
    os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt},
    path::Path,
    time::SystemTime,
};

use cap_std::fs::OpenOptionsExt as _;
use rustix::fs::OFlags;
use serde::{Deserialize, Serialize};

/// Options that create a file which only the user can read.
pub fn private() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.create(true).mode(0o600);
    options
}

/// The mode of a new file that others may read.
pub fn ordinary_mode() -> std::fs::Permissions {
    std::os::unix::fs::PermissionsExt::from_mode(0o644)
}

/// The mode of a script.
pub fn program_mode() -> std::fs::Permissions {
    std::os::unix::fs::PermissionsExt::from_mode(0o755)
}

pub fn create_private_dir(dir: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(dir)
}

/// Whether it is the user's, and nobody else can write to it.
pub fn is_private(metadata: &Metadata) -> bool {
    metadata.uid() == rustix::process::geteuid().as_raw() && metadata.mode() & 0o022 == 0
}

/// Takes away any rights that others have to a file, as a copy from a backup may give them.
pub fn keep_private(file: &File, metadata: &Metadata) -> io::Result<()> {
    match metadata.is_file() && metadata.mode() & 0o077 != 0 {
        true => file.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o600)),
        false => Ok(()),
    }
}

/// Opens for reading. A plain open of a FIFO would wait for a writer for ever.
pub fn open_without_waiting(path: &Path) -> io::Result<File> {
    OpenOptions::new().read(true).custom_flags(OFlags::NONBLOCK.bits() as i32).open(path)
}

/// As [`open_without_waiting`], but no path or symlink leads out of `root`.
pub fn open_beneath(root: &Path, path: &Path) -> io::Result<File> {
    let mut options = cap_std::fs::OpenOptions::new();
    options.read(true).custom_flags((OFlags::NONBLOCK | OFlags::NOFOLLOW).bits() as i32);
    let root = cap_std::fs::Dir::open_ambient_dir(root, cap_std::ambient_authority())?;
    Ok(root.open_with(path, &options)?.into_std())
}

pub fn is_same(a: &Metadata, b: &Metadata) -> bool {
    (a.dev(), a.ino()) == (b.dev(), b.ino())
}

pub fn is_unlinked(metadata: &Metadata) -> bool {
    metadata.nlink() == 0
}

pub fn byte_at(file: &File, offset: u64) -> io::Result<u8> {
    let mut byte = [0];
    file.read_exact_at(&mut byte, offset).map(|()| byte[0])
}

pub fn write_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<()> {
    file.write_all_at(bytes, offset)
}

/// Tells a file from its earlier self without reading it. Unlike the modification time, the
/// change time in it cannot be set back.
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

    /// `None` for a file so fresh that another write could fall in the same tick of a coarse clock.
    pub fn settled(metadata: &Metadata) -> Option<Self> {
        let now = SystemTime::UNIX_EPOCH.elapsed().ok()?.as_secs_f64();
        let tick = if metadata.ctime_nsec() == 0 { 2.0 } else { 0.05 };
        let changed = metadata.ctime() as f64 + metadata.ctime_nsec() as f64 / 1e9;
        (now - changed > tick).then(|| Self::of(metadata))
    }
}

/// A path that opens the very file that is open, whatever has happened to its name.
pub fn path_of_open(file: &File) -> std::path::PathBuf {
    let dir = if cfg!(target_os = "linux") { "/proc/self/fd" } else { "/dev/fd" };
    format!("{dir}/{}", std::os::fd::AsRawFd::as_raw_fd(file)).into()
}
