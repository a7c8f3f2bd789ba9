//! Chooses the files that a command gets.

use std::{collections::BTreeSet, path::Path};

use hookcage_sdk::{Error, Event, Result, log};

/// The endings of data files. A formatter of code may read one as code without an error, and leave it invalid.
const DATA: &str = "json jsonc json5 jsonl ndjson geojson ipynb yaml yml toml lock xml svg plist csv tsv ini cfg conf \
    properties snap";

/// The changed files that this command is to get, each once.
pub fn for_command<'a>(event: &'a Event, command: &str) -> Result<Vec<&'a str>> {
    let listed = extensions(event)?;
    let known = event.file_types[command].as_array();
    let known = known.map(|types| Vec::from_iter(types.iter().filter_map(|one| one.as_str())));
    let is_wanted = |path: &&str| {
        let name = path.rsplit('/').next().unwrap_or(path).to_ascii_lowercase();
        let is_listed = listed.iter().any(|ending| name.ends_with(ending));
        match &known {
            Some(types) if listed.is_empty() => types.iter().any(|one| match one.strip_prefix('*') {
                Some(ending) => name.ends_with(ending),
                None => name.eq_ignore_ascii_case(one),
            }),
            // A plugin may teach a tool more types. But a list that is there for the linter must not ruin data.
            Some(types) if command == "format" && !types.contains(&"*.json") => {
                is_listed
                    && (!is_data(&name)
                        || types.iter().any(|one| name.ends_with(one.trim_start_matches('*'))))
            }
            None if listed.is_empty() && is_data(&name) => {
                log::info(format!("`{command}` gets {name} only if `extensions` lists its ending"));
                false
            }
            _ => is_listed || listed.is_empty(),
        }
    };
    // One patch may change files of several packages, each of which has its own config.
    let is_own = |path: &&str| Path::new(path).starts_with(&event.base) || event.base == event.workspace;
    Ok(Vec::from_iter(event.written_paths().filter(is_own).filter(is_wanted).collect::<BTreeSet<_>>()))
}

/// The endings that the config lists, each with its dot.
fn extensions(event: &Event) -> Result<Vec<String>> {
    let listed = event.config["extensions"].as_array().into_iter().flatten().filter_map(|one| one.as_str());
    let endings: Vec<String> =
        listed.map(|one| format!(".{}", one.trim_start_matches(['*', '.']).to_ascii_lowercase())).collect();
    if endings.iter().any(|ending| ending == "." || ending.contains(['*', '/', ',', ' '])) {
        return Err(Error::new("`extensions` takes one ending in each string, like [\"py\", \"pyi\"]"));
    }
    Ok(endings)
}

/// A name like `.babelrc` is that of a tool's settings, which are often JSON.
fn is_data(name: &str) -> bool {
    let Some((stem, ending)) = name.rsplit_once('.') else { return false };
    stem.is_empty() || DATA.split(' ').any(|data| data == ending)
}
