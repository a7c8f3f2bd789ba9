//! Writes the next version of a file beside it. Where the system allows, the draft has no name until it is
//! whole, so a process that is killed while it writes leaves nothing behind.

use std::{
    fs::{self, File, Metadata, OpenOptions},
    io::{self, Write},
    os::unix::fs::{MetadataExt, OpenOptionsExt},
    path::{Path, PathBuf},
};

use rustix::fs::{AtFlags, CWD};

use super::files;

/// Who may read a draft.
pub enum Readers {
    OnlyUser,
    /// Those whom the umask allows to read a new file.
    Usual,
    /// Those who may read the file that the draft replaces.
    Like(Metadata),
}

/// A file that is deleted when it is dropped, unless it has been renamed into place.
pub struct Draft {
    file: File,
    path: PathBuf,
    has_name: bool,
}

impl Draft {
    /// Creates an empty draft whose temporary name is `path`, which must be free.
    pub fn create(path: &Path, readers: &Readers) -> io::Result<Self> {
        let mut options = OpenOptions::new();
        options.write(true).mode(if matches!(readers, Readers::Usual) { 0o644 } else { 0o600 });
        let draft = match path.parent().and_then(|dir| unnamed_in(dir, options.clone())) {
            Some(file) => Self { file, path: path.to_owned(), has_name: false },
            None => {
                Self { file: options.create_new(true).open(path)?, path: path.to_owned(), has_name: true }
            }
        };
        if let Readers::Like(old) = readers {
            // Only root can give a file away, and others can only choose a group that they are in.
            let _ = std::os::unix::fs::fchown(&draft.file, Some(old.uid()), Some(old.gid()));
            draft.file.set_permissions(old.permissions())?;
        }
        Ok(draft)
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    /// Writes the contents, and syncs them so that a power cut after the rename cannot damage the file.
    pub fn write_durably(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.file.write_all(bytes)?;
        self.file.sync_data()
    }

    /// Gives the draft its temporary name. This is the last step that a full disk can stop.
    pub fn link(&mut self) -> io::Result<()> {
        if !self.has_name {
            rustix::fs::linkat(
                CWD,
                files::path_of_open(&self.file),
                CWD,
                &self.path,
                AtFlags::SYMLINK_FOLLOW,
            )?;
            self.has_name = true;
        }
        Ok(())
    }

    pub fn rename_to(mut self, target: &Path) -> io::Result<()> {
        self.link()?;
        fs::rename(&self.path, target)?;
        self.has_name = false;
        Ok(())
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        if self.has_name {
            let _ = fs::remove_file(&self.path);
        }
    }
}

#[cfg(target_os = "linux")]
fn unnamed_in(dir: &Path, mut options: OpenOptions) -> Option<File> {
    let file = options.custom_flags(rustix::fs::OFlags::TMPFILE.bits() as i32).open(dir).ok()?;
    // The file can get a name only through `/proc`, which a container may lack.
    files::path_of_open(&file).exists().then_some(file)
}

#[cfg(not(target_os = "linux"))]
fn unnamed_in(_dir: &Path, _options: OpenOptions) -> Option<File> {
    None
}
