//! The workspace's files. Needs the `read` grant, with globs that match them.

use crate::{Error, ErrorKind, Result, glue::host::workspace};

/// A file's bytes. The path is absolute, or relative to the workspace.
pub fn read(path: &str) -> Result<Vec<u8>> {
    workspace::read(path).map_err(Error::from_host)
}

/// A text file as editors save them, UTF-8 or UTF-16, without its byte order mark.
/// `None` if there is no such file.
pub fn read_text(path: &str) -> Result<Option<String>> {
    let utf16 = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        let units = rest.chunks_exact(2).map(|pair| unit([pair[0], pair[1]]));
        String::from_utf16_lossy(&units.collect::<Vec<_>>())
    };
    match read(path).as_deref() {
        Ok([0xff, 0xfe, rest @ ..]) => Ok(Some(utf16(rest, u16::from_le_bytes))),
        Ok([0xfe, 0xff, rest @ ..]) => Ok(Some(utf16(rest, u16::from_be_bytes))),
        Ok([0xef, 0xbb, 0xbf, text @ ..] | text) => Ok(Some(String::from_utf8_lossy(text).into())),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error.clone()),
    }
}

/// The readable files that match a glob in any letter case, sorted and relative to the workspace.
/// Leaves out what `.gitignore` does.
pub fn find(glob: &str) -> Result<Vec<String>> {
    workspace::find(glob).map_err(Error::from_host)
}

/// A token that changes when a file that `.gitignore` leaves in does.
/// The `commands` grant opens it too.
pub fn revision() -> Result<String> {
    workspace::revision().map_err(Error::from_host)
}
