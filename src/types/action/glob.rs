//! Turns the file filter of a search into globs of the form that a shell has, with only `*`, `?` and `[…]`.

use super::{kind::ActionKind, list::ActionList};

/// Calls `each` with every plain glob that a filter may stand for. The work counts against the list's limits,
/// because braces multiply.
pub fn for_each(filter: &str, list: &mut ActionList, mut each: impl FnMut(&mut ActionList, &str)) {
    // Claude Code splits a filter into several, and the other agents take it whole.
    let parts = split_outside_braces(filter, |c| c == ',' || c.is_whitespace());
    let parts = parts.filter(|part| !part.is_empty() && part.len() < filter.len());
    for pattern in [filter].into_iter().chain(parts) {
        if pattern.is_empty() || pattern.starts_with('!') && !pattern.starts_with("!(") {
            continue;
        }
        let mut pending = vec![groups_as_braces(without_pathspec_magic(pattern))];
        while let Some(glob) = pending.pop() {
            if !list.reserve(ActionKind::Read, glob.len()) {
                return;
            }
            let Some((before, choices, after)) = first_braces(&glob) else {
                readings(&glob).iter().for_each(|glob| each(list, glob));
                continue;
            };
            // A range such as `{a..z}` stands for any text.
            let choices = if choices.contains("..") && !choices.contains([',', '/']) { "*" } else { choices };
            let first = pending.len();
            for choice in split_outside_braces(choices, |c| c == ',') {
                if !list.reserve(ActionKind::Read, before.len() + choice.len() + after.len() + 16) {
                    return;
                }
                pending.push([before, choice, after].concat());
            }
            pending[first..].reverse();
        }
    }
}

/// Returns the glob as it matches at the least depth. With `**/` left in, every search of a project would seem
/// to name each protected folder in it.
pub fn shallowest(glob: &str) -> String {
    let parts = glob.split_inclusive('/').filter(|part| *part != "**/");
    parts.collect()
}

/// For a glob that matches one literal file name at any depth, returns the folder to look in, and the name.
pub fn name_at_any_depth(glob: &str) -> Option<(&str, &str)> {
    let (folders, name) = glob.rsplit_once('/').unwrap_or(("**", glob));
    let (start, _) = folders.split_once("**")?;
    let is_literal = |text: &str| !text.contains(['*', '?', '[']);
    (is_literal(start) && is_literal(name) && !name.is_empty()).then_some((start, name))
}

/// Returns the glob, and what else it means to some search tool but not to a shell.
fn readings(glob: &str) -> Vec<String> {
    let mut readings = if glob.contains('\\') {
        // A backslash is an escape to ripgrep, and a separator to Gemini CLI.
        vec![glob.replace('\\', ""), glob.replace('\\', "/")]
    } else {
        vec![glob.to_owned()]
    };
    readings.extend(as_hidden_file(&readings[0]));
    readings
}

/// A search's wildcard matches the dot that begins a name, and a shell's does not. Returns the glob with that
/// dot spelled out, unless the name is only an extension or a wildcard.
fn as_hidden_file(glob: &str) -> Option<String> {
    let (folders, name) = glob.split_at(glob.rfind('/').map_or(0, |slash| slash + 1));
    let rest = name.trim_start_matches('*');
    let hidden = match name.as_bytes().first()? {
        b'?' => format!(".{}", &name[1..]),
        b'[' => format!(".{}", name.split_once(']').filter(|(class, _)| class.contains(['.', '!', '^']))?.1),
        b'*' if rest.starts_with('.') => rest[1..].contains('.').then(|| rest.to_owned())?,
        b'*' => format!(".*{rest}"),
        _ => return None,
    };
    hidden.contains(char::is_alphanumeric).then(|| [folders, &hidden].concat())
}

/// Gemini CLI may hand the filter to `git grep`, which takes prefixes such as `:(glob)` and `:/`.
fn without_pathspec_magic(pattern: &str) -> &str {
    match pattern.strip_prefix(":(").and_then(|rest| rest.split_once(')')) {
        Some((magic, _)) if magic.contains("exclude") => "*",
        Some((_, rest)) => rest,
        None => pattern.strip_prefix(':').map_or(pattern, |rest| rest.trim_start_matches(['/', ':'])),
    }
}

/// Rewrites the groups of an extended glob, such as `@(a|b)`, as braces.
fn groups_as_braces(pattern: &str) -> String {
    let (mut glob, mut closers) = (String::with_capacity(pattern.len()), Vec::new());
    let mut chars = pattern.chars().peekable();
    while let Some(c) = chars.next() {
        match c {
            '@' | '+' | '?' | '*' if chars.next_if_eq(&'(').is_some() => {
                glob.push('{');
                closers.push(if matches!(c, '?' | '*') { ",}" } else { "}" });
            }
            // A negated group matches almost any text.
            '!' if chars.next_if_eq(&'(').is_some() => {
                glob.push('*');
                chars.find(|c| *c == ')');
            }
            '|' if !closers.is_empty() => glob.push(','),
            ')' => glob.push_str(closers.pop().unwrap_or(")")),
            c => glob.push(c),
        }
    }
    glob
}

/// Splits a glob around the pair of braces that closes first.
fn first_braces(glob: &str) -> Option<(&str, &str, &str)> {
    let first_open = glob.find('{')?;
    let close = first_open + glob[first_open..].find('}')?;
    let open = glob[..close].rfind('{')?;
    Some((&glob[..open], &glob[open + 1..close], &glob[close + 1..]))
}

fn split_outside_braces(text: &str, is_separator: fn(char) -> bool) -> impl Iterator<Item = &str> {
    let mut depth = 0_usize;
    text.split(move |c| {
        match c {
            '{' => depth += 1,
            '}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth == 0 && is_separator(c)
    })
}
