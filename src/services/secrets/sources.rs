//! Reads secret values from the environment variables and files that `[secrets]` lists.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use super::{file_formats, finder::SHORTEST};
use crate::{
    config::{merged::SecretSources, variables},
    store::file,
    types::{quantity::Size, secret_shapes, text::ShowPath},
};

/// The longest secret, in bytes.
const LENGTH_LIMIT: usize = 64 * 1024;

/// The most bytes of all secrets together. The finder needs up to 60 times as much memory.
const TOTAL_LIMIT: usize = 1024 * 1024;

#[derive(Default)]
pub struct Read {
    pub secrets: Vec<(String, String)>,
    pub unreadable: Vec<String>,
    pub skipped: Vec<String>,
    pub missing: Vec<PathBuf>,
}

/// Returns the names and values of the listed variables that are set.
pub fn variables(sources: &SecretSources) -> Vec<(String, String)> {
    let value = |name: &String| Some((name.clone(), variables::plain(name)?.trim().to_owned()));
    sources.env.iter().filter_map(value).filter(|(_, value)| value.len() >= SHORTEST).collect()
}

pub fn read(sources: &SecretSources, variables: Vec<(String, String)>) -> Read {
    let mut read = Read::default();
    read.skipped
        .extend(sources.env.iter().filter(|name| variables.iter().all(|(set, _)| set != *name)).cloned());
    for (name, value) in variables {
        // A URL's password can also appear without the URL.
        let inside = secret_shapes::find_tokens(&value).into_iter().map(|(range, _)| &value[range]);
        let parts = inside.filter(|part| file_formats::is_telling(part) && !part.contains('\n'));
        let parts: Vec<_> = parts.map(|part| (name.clone(), part.to_owned())).collect();
        read.add([(name, value)].into_iter().chain(parts), "the environment");
    }
    for path in &sources.files {
        let secrets =
            read_file(path).and_then(|text| text.map(|text| file_formats::parse(path, &text)).transpose());
        match secrets {
            Ok(None) => read.missing.push(path.clone()),
            Ok(Some(secrets)) => read.add(secrets, &path.shown()),
            Err(error) => read.unreadable.push(format!("a file of [secrets] cannot be read: {error:#}")),
        }
    }
    let (mut seen, mut total) = (HashSet::new(), 0);
    read.secrets.retain(|(_, value)| {
        let is_new = seen.insert(value.clone());
        total += if is_new { value.len() } else { 0 };
        is_new && total <= TOTAL_LIMIT
    });
    if total > TOTAL_LIMIT {
        let limit = Size(TOTAL_LIMIT as u64);
        read.unreadable.push(format!("the values of [secrets] pass the limit of {limit} in all; list fewer"));
    }
    read
}

impl Read {
    fn add(&mut self, secrets: impl IntoIterator<Item = (String, String)>, source: &str) {
        for (name, mut value) in secrets {
            if value.len() > LENGTH_LIMIT {
                let limit = Size(LENGTH_LIMIT as u64);
                self.unreadable.push(format!(
                    "the secret {name} in {source} is longer than the limit of {limit}; take it out of [secrets]"
                ));
                value.truncate(value.floor_char_boundary(LENGTH_LIMIT));
            }
            self.secrets.push((name, value));
        }
    }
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
