//! Caches parsed configs and lock files as JSON, which is several times faster to read than TOML.

use std::{sync::LazyLock, time::Duration};

use serde::de::DeserializeOwned;

use crate::{
    platform::files::Stamp,
    store::{file, home::Home},
    types::{
        digest::{self, Digest},
        toml_source::{Check, TomlSource},
    },
};

const MAX_AGE: Duration = Duration::from_secs(30 * 24 * 3600);

/// A cached value is not checked again, which would take longer than reading it. So it counts only for the program
/// that checked it.
static PROGRAM: LazyLock<Option<Stamp>> =
    LazyLock::new(|| Some(Stamp::of(&std::env::current_exe().and_then(std::fs::metadata).ok()?)));

/// Parses like [`TomlSource::parse`], but uses the cached value if neither the text nor the program has changed.
pub fn parse<T>(home: &Home, source: TomlSource<'_>) -> anyhow::Result<T>
where
    T: DeserializeOwned + Check + PartialEq,
{
    let (dir, digest) = (home.cache("parsed"), Digest::of(source.text));
    // Keep one entry per path, so that text which is removed from a config does not stay in the cache.
    let path = dir.join(digest::record_name(source.path));
    let Some(key) = PROGRAM.map(|program| (digest, program)) else { return source.parse() };
    match file::load::<((Digest, Stamp), T)>(&path) {
        Ok(Some((cached_key, value))) if cached_key == key => return Ok(value),
        _ => drop(std::fs::remove_file(&path)),
    }
    let value: T = source.parse()?;
    // Cache the value only if it survives a round trip. A key in another letter case does not, and neither
    // does a value that JSON cannot represent.
    let table = source.text.parse::<toml::Table>().ok().and_then(|table| serde_json::to_value(table).ok());
    if let Some(json) =
        table.filter(|json| serde_json::from_str(&json.to_string()).is_ok_and(|back: T| back == value))
    {
        file::prune(&dir, MAX_AGE);
        // If this fails, the next call is only slower.
        let _ = file::save_quickly(&path, &(key, json));
    }
    Ok(value)
}
