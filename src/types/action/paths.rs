//! Finds the other files that a path may mean, since agents rewrite a path after the hooks have judged it.

use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;

use super::base::{Base, normalize};
use crate::types::disk::Disk;

/// No file system takes a longer path, even with each byte written as a percent escape.
const LENGTH_LIMIT: usize = 4 * 4096;

/// Returns the path of a `file:` URL.
pub fn of_file_url(url: &str) -> Option<String> {
    let rest = url.get(..5).filter(|scheme| scheme.eq_ignore_ascii_case("file:")).map(|_| &url[5..])?;
    let path = rest.strip_prefix("//").map_or(Some(rest), |host| host.find('/').map(|at| &host[at..]))?;
    Some(decode(path.split(['?', '#']).next()?))
}

/// Returns what any tool may make of a path.
pub fn common(path: &str, base: Base<'_>) -> Vec<PathBuf> {
    let mut meant = Vec::from_iter(of_file_url(path).map(|path| base.resolve(&path)));
    // Claude Code trims a path, and JavaScript counts a byte order mark as a space.
    let trimmed = path.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
    if trimmed != path {
        meant.push(base.resolve(trimmed));
    }
    // To most agents `~` is a name like any other, so `~/../a` is in the working directory.
    if path.starts_with("~/") && path.contains("..") {
        meant.push(normalize(&base.cwd.join(path)));
    }
    meant
}

/// Returns what Gemini CLI may make of a path. It drops NUL bytes and a leading `@`, and decodes percent escapes.
/// With `may_search`, it also looks for a missing file in the folders below.
pub fn gemini(path: &str, base: Base<'_>, disk: Option<&dyn Disk>, may_search: bool) -> Vec<PathBuf> {
    let exists = |path: &str| disk.is_some_and(|disk| disk.exists(&base.cwd.join(path)));
    let clean = path.replace('\0', "");
    let mut relative = clean.as_str();
    if let Some(rest) = clean.strip_prefix('@') {
        let first_part = clean.split(['/', '\\']).next().filter(|part| *part != "@");
        if !exists(&clean) && !first_part.is_some_and(exists) {
            relative = rest.trim_start_matches(['/', '\\']);
        }
    }
    let start = if relative.starts_with('/') { Path::new("") } else { base.cwd };
    let mut meant = Vec::new();
    if relative != path {
        meant.push(normalize(&start.join(relative)));
    }
    // Each of its steps decodes the path again.
    let mut encoded = normalize(&start.join(relative)).to_string_lossy().into_owned();
    for _ in 0..3 {
        let decoded = decode(&encoded);
        if decoded == encoded {
            break;
        }
        encoded = normalize(Path::new(&decoded)).to_string_lossy().into_owned();
        meant.push(PathBuf::from(&encoded));
    }
    let is_missing = || !relative.starts_with('/') && relative.len() <= LENGTH_LIMIT && !exists(relative);
    if let Some(disk) = disk.filter(|_| may_search && is_missing()) {
        let found = disk.find(base.cwd, relative.rsplit('/').next().unwrap_or_default());
        // It compares text, not parts, so `b/a.txt` also finds `sub/a.txt`.
        let ending = relative.replace('\\', "/");
        meant.extend(
            found.into_iter().filter(|file| file.to_string_lossy().replace('\\', "/").ends_with(&ending)),
        );
    }
    meant
}

/// Returns what Pi makes of a path, if that is another one. It drops a leading `@`, and makes odd spaces plain.
pub fn pi(path: &str, base: Base<'_>) -> Option<PathBuf> {
    let is_space = |c| matches!(c, '\u{a0}' | '\u{2000}'..='\u{200a}' | '\u{202f}' | '\u{205f}' | '\u{3000}');
    let plain = path.strip_prefix('@').unwrap_or(path).replace(is_space, " ");
    (plain != path).then(|| base.resolve(&of_file_url(&plain).unwrap_or(plain)))
}

fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}
