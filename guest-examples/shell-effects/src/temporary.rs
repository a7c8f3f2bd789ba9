//! Variables such as `TMPDIR`, which name a temporary folder if they are set at all.

use std::borrow::Cow;

use crate::{
    path,
    text::{UNSET, among},
};

/// The value of such a variable when the command does not set it. It ends with [`UNSET`], as it may be empty.
pub const FOLDER: &str = "/tmp/./\u{FDD1}";

const WORDS: &str = "tmp temp tmpdir tempdir tempdirectory scratch";
const QUALIFIERS: &str = "dir directory folder path root base runner agent test build work my";

const SYSTEM_FOLDERS: &str =
    "bin boot dev etc home lib lib64 mnt opt root sbin srv usr var Applications Library System Users";

pub fn is_variable(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    name.split('_').any(|word| among(word, WORDS))
        && name.split('_').all(|word| among(word, WORDS) || among(word, QUALIFIERS))
}

/// Decides what the variable at the start of a path stands for. `$TMPDIR/build` is temporary, since there is no
/// `/build` to lose. In `$TMPDIR/*` and `$TMPDIR/usr` it counts as empty.
pub fn settle(file: &str) -> Cow<'_, str> {
    let Some(rest) = file.strip_prefix(FOLDER) else { return file.into() };
    let is_risky = path::parts(rest).next().is_none_or(|first| {
        let first = first.replace(UNSET, "");
        first.is_empty() || first == ".." || path::is_wildcard(&first) || among(&first, SYSTEM_FOLDERS)
    });
    if is_risky { format!("{UNSET}{rest}") } else { format!("/tmp/{rest}") }.into()
}
