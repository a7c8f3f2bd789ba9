//! Paths and globs, as text. Symbolic links are not followed.

/// No system takes a longer path.
pub const LIMIT: usize = 4096;

pub fn parts(path: &str) -> impl DoubleEndedIterator<Item = &str> {
    path.split('/').filter(|part| !matches!(*part, "" | "."))
}

pub fn file_name(path: &str) -> &str {
    parts(path).next_back().unwrap_or(path)
}

/// Makes `path` absolute, with no `.` or `..`.
pub fn resolve(cwd: &str, path: &str) -> String {
    let base = if path.starts_with('/') { "" } else { cwd };
    let mut kept = Vec::new();
    for part in parts(base).chain(parts(path)) {
        match part {
            ".." => drop(kept.pop()),
            part => kept.push(part),
        }
    }
    format!("/{}", kept.join("/"))
}

/// The rest of `path`, if it is `folder` or lies in it.
pub fn below<'a>(folder: &str, path: &'a str) -> Option<&'a str> {
    let rest = path.strip_prefix(folder.trim_end_matches('/'))?;
    if rest.is_empty() { Some(rest) } else { rest.strip_prefix('/') }
}

/// Whether the glob `path` could name `target` or a folder above it.
pub fn covers(path: &str, target: &str) -> bool {
    let mut target = parts(target);
    parts(path).all(|glob| target.next().is_some_and(|name| expands_to(glob, name)))
}

/// Whether a shell would expand `glob` to `name`: only a dot matches a leading dot.
pub fn expands_to(glob: &str, name: &str) -> bool {
    glob == name || ((glob.starts_with('.') || !name.starts_with('.')) && matches(glob, name))
}

/// Whether a part of a path picks out no name in particular, as `*` and `.[!.]*` do.
pub fn is_wildcard(part: &str) -> bool {
    part.contains('*') && part.bytes().all(|byte| b"*?.[]!^".contains(&byte))
}

/// Matches `*`, `?` and `[…]`. A class counts as any one character.
pub fn matches(glob: &str, text: &str) -> bool {
    let (mut glob, mut text) = (glob.as_bytes(), text.as_bytes());
    let mut retry = None;
    loop {
        match (glob, text) {
            ([b'*'], _) | ([], []) => return true,
            ([b'*', rest @ ..], _) => (glob, retry) = (rest, Some((rest, text))),
            ([b'[', rest @ ..], [_, more @ ..])
                if let Some(end) = rest.iter().take(16).position(|byte| *byte == b']') =>
            {
                (glob, text) = (&rest[end + 1..], more);
            }
            ([wanted, rest @ ..], [byte, more @ ..]) if wanted == byte || *wanted == b'?' => {
                (glob, text) = (rest, more);
            }
            _ => match retry {
                Some((rest, [_, more @ ..])) => (glob, text, retry) = (rest, more, Some((rest, more))),
                _ => return false,
            },
        }
    }
}
