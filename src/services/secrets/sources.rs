//! Reads secret values from the environment variables and files that `[secrets]` lists.

use std::path::{Path, PathBuf};

use crate::{
    config::{merged::SecretSources, variables},
    store::file,
    types::text::ShowPath,
};

/// The minimum length of a secret from an environment variable. A shorter value would match everywhere.
const SHORTEST_VARIABLE: usize = 4;

/// The minimum length of a secret from a file. It is higher because the user lists the whole file, and many
/// of its lines are like `DEBUG=true` or `PORT=3000`.
const SHORTEST_IN_FILE: usize = 8;

const PEM_FENCE: &str = "-----";

#[derive(Default)]
pub struct Read {
    pub secrets: Vec<(String, String)>,
    pub unreadable: Vec<String>,
    pub skipped: Vec<String>,
    pub missing: Vec<PathBuf>,
}

pub fn read(sources: &SecretSources) -> Read {
    let mut read = Read::default();
    for name in &sources.env {
        let value = variables::plain(name).map(|value| value.trim().to_owned());
        match value.filter(|value| value.len() >= SHORTEST_VARIABLE) {
            Some(value) => read.secrets.push((name.clone(), value)),
            None => read.skipped.push(name.clone()),
        }
    }
    for path in &sources.files {
        match read_file(path) {
            Ok(None) => read.missing.push(path.clone()),
            Ok(Some(text)) => {
                let all = in_file(path, &text).into_iter();
                read.secrets.extend(all.filter(|(_, value)| value.len() >= SHORTEST_IN_FILE));
            }
            Err(error) => read.unreadable.push(format!("a file of [secrets] cannot be read: {error:#}")),
        }
    }
    read
}

/// Returns the text of a file, or `None` if there is no such file. A link that leads nowhere is an error,
/// because it shows that there are secrets, perhaps on a volume that is not mounted.
fn read_file(path: &Path) -> anyhow::Result<Option<String>> {
    let is_dangling = |path: &&Path| path.is_symlink() && !path.exists();
    match file::read_text(path) {
        Ok(Some(text)) => Ok(Some(text)),
        other => match path.ancestors().find(is_dangling) {
            Some(link) => anyhow::bail!("{} is a link that leads nowhere; mend or remove it", link.shown()),
            None => other,
        },
    }
}

pub fn in_file(path: &Path, text: &str) -> Vec<(String, String)> {
    let assignments = assignments(&text.replace("\r\n", "\n"));
    if !assignments.is_empty() && !text.trim_start().starts_with(PEM_FENCE) {
        return assignments;
    }
    // The whole file is one secret, such as a token or a key. Each line counts too, as it reveals a part.
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let lines = text
        .lines()
        .map(str::trim)
        .filter(|line| !line.starts_with('#') && !line.starts_with(PEM_FENCE) && !line.is_empty());
    let mut values: Vec<&str> = lines.collect();
    if values.len() > 1 {
        values.push(text.trim());
    }
    values.into_iter().map(|value| (name.to_string(), value.to_owned())).collect()
}

/// Parses `NAME=value` and `NAME: value` lines. Dotenv parsers disagree on escapes and comments, so each
/// reading of a value is returned. They also disagree on variable expansion, which is not attempted.
fn assignments(text: &str) -> Vec<(String, String)> {
    let mut found = Vec::new();
    let mut rest = text;
    while !rest.is_empty() {
        let (line, after_line) = rest.split_once('\n').unwrap_or((rest, ""));
        let start = std::mem::replace(&mut rest, after_line);
        let Some(at) = line.find('=').into_iter().chain(line.find(": ")).min() else { continue };
        let written = &line[at + 1..];
        let name = match line[..at].trim().split_once([' ', '\t']) {
            Some(("export", name)) => name.trim(),
            _ => line[..at].trim(),
        };
        let is_name =
            !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c));
        // A line of base64 may end in `=` padding, which is not an assignment.
        let is_padding = written.trim().trim_matches('=').is_empty()
            && (written.contains('=') || name.contains(char::is_lowercase));
        if !is_name || is_padding {
            continue;
        }
        let mut add = |value: &str| found.push((name.to_owned(), value.to_owned()));
        match quoted(&start[line.len() - written.trim_start().len()..]) {
            Some((value, after)) => {
                add(value);
                add(&value.replace("\\n", "\n").replace("\\\"", "\"").replace("\\\\", "\\"));
                rest = after.split_once('\n').map_or("", |(_, next)| next);
            }
            None => {
                let spaced = written.find(" #").into_iter().chain(written.find("\t#")).min();
                for comment in [spaced, written.find('#')] {
                    add(written[..comment.unwrap_or(written.len())].trim());
                }
            }
        }
    }
    found
}

/// Splits a text that starts with a quoted string into the string's content and the rest.
fn quoted(text: &str) -> Option<(&str, &str)> {
    let quote = text.chars().next().filter(|c| matches!(c, '"' | '\'' | '`'))?;
    let inside = &text[1..];
    let mut escaped = false;
    let end = inside.find(|c| {
        let closes = c == quote && !escaped;
        escaped = c == '\\' && quote == '"' && !escaped;
        closes
    })?;
    Some((&inside[..end], &inside[end + 1..]))
}
