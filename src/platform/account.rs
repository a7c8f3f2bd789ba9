//! Reads the system's record of the user's account.

use std::path::PathBuf;

use uzers::os::unix::UserExt;

/// Returns the account's home folder, whatever `HOME` says.
pub fn home_dir() -> Option<PathBuf> {
    Some(uzers::get_user_by_uid(uzers::get_effective_uid())?.home_dir().to_owned())
}

pub fn id() -> u32 {
    uzers::get_effective_uid()
}

pub fn is_root() -> bool {
    id() == 0
}
