//! Configs and locks, remembered as JSON, which is read several times faster than TOML.

use std::time::Duration;

use serde::de::DeserializeOwned;

use crate::{
    store::{file, home::Home},
    types::{
        digest::{self, Digest},
        toml_source::{Check, TomlSource},
    },
};

const LIFE: Duration = Duration::from_secs(30 * 24 * 3600);

/// As [`TomlSource::parse`].
pub fn parse<T>(home: &Home, source: TomlSource<'_>) -> anyhow::Result<T>
where
    T: DeserializeOwned + Check + PartialEq,
{
    let (dir, digest) = (home.cache("parsed"), Digest::of(source.text));
    // One copy for each file, so that what is taken out of a config does not linger here.
    let path = dir.join(digest::record_name(source.path));
    match file::load::<(Digest, T)>(&path) {
        Ok(Some((of, value))) if of == digest && value.check().is_ok() => return Ok(value),
        _ => drop(std::fs::remove_file(&path)),
    }
    let value: T = source.parse()?;
    // A key in another letter case, or a value that JSON lacks, would not come back the same.
    let table = source.text.parse::<toml::Table>().ok().and_then(|table| serde_json::to_value(table).ok());
    if let Some(json) =
        table.filter(|json| serde_json::from_str(&json.to_string()).is_ok_and(|back: T| back == value))
    {
        file::prune(&dir, LIFE);
        // Without it the next call is only slower.
        let _ = file::save_quickly(&path, &(digest, json));
    }
    Ok(value)
}
