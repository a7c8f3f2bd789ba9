//! Opens and watches things that another process controls, without waiting for that process.

use std::{
    fs::{Metadata, OpenOptions},
    os::unix::fs::{FileTypeExt, OpenOptionsExt},
};

use rustix::{fs::OFlags, process::Pid};

use super::files;

/// Returns options like [`files::private`], with which a FIFO in the file's place cannot block.
pub fn private_file() -> OpenOptions {
    let mut options = files::private();
    options.custom_flags(OFlags::NONBLOCK.bits() as i32);
    options
}

pub fn is_fifo(metadata: &Metadata) -> bool {
    metadata.file_type().is_fifo()
}

/// Returns whether the user has a process with this id.
pub fn is_running(pid: u32) -> bool {
    let pid = i32::try_from(pid).ok().and_then(Pid::from_raw);
    pid.is_some_and(|pid| rustix::process::test_kill_process(pid).is_ok())
}
