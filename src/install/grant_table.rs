//! Builds the `grant` table of a config entry from a manifest's requests and from `--grant` flags.

use anyhow::anyhow;
use toml::{Table, Value};

use super::edit::spelling;
use crate::types::{grant::Offer, grant_kind::GrantKind, manifest::Asks, toml_source::TomlSource};

/// Returns the value under `key`, in any letter case. Inserts `empty` first if there is none.
pub fn get_or_insert<'a>(table: &'a mut Table, key: &str, empty: impl Into<Value>) -> &'a mut Value {
    let key = spelling(table.keys().map(String::as_str), key);
    table.entry(key).or_insert_with(|| empty.into())
}

/// Grants what `new` asks for beyond `old`, so a grant that the user left out earlier stays out. Globs and
/// hosts are written out for readers of the config. An argv or a token is never granted here.
pub fn accept(entry: &mut Table, old: &Asks, new: &Asks) {
    let new_flags = GrantKind::flags().filter(|kind| kind.asked(new) && !kind.asked(old));
    let mut more: Table = new_flags.map(|kind| (kind.to_string(), true.into())).collect();
    let hosts = |asks: &Asks| -> Vec<String> { hosts(asks).into_iter().filter(|host| host != "*").collect() };
    for (name, before, mut after) in [("read", globs(old), globs(new)), ("http", hosts(old), hosts(new))] {
        after.retain(|item| !before.contains(item));
        more.extend((!after.is_empty()).then(|| (name.to_owned(), after.into())));
    }
    if more.is_empty() {
        return;
    }
    if let Some(grant) = get_or_insert(entry, "grant", Table::new()).as_table_mut() {
        for (name, value) in more {
            widen(get_or_insert(grant, &name, false), value);
        }
    }
}

/// Gives an entry the argv of a command, unless it has one. Returns whether it did.
pub fn give_command(entry: &mut Table, name: &str, argv: &[String]) -> bool {
    let grant = get_or_insert(entry, "grant", Table::new()).as_table_mut();
    let commands = grant.and_then(|grant| get_or_insert(grant, "commands", Table::new()).as_table_mut());
    let Some(commands) = commands.filter(|commands| !commands.contains_key(name)) else { return false };
    commands.insert(name.to_owned(), argv.to_vec().into());
    true
}

pub fn globs(asks: &Asks) -> Vec<String> {
    asks.read.iter().flat_map(|ask| &ask.globs).map(|glob| glob.as_str().to_owned()).collect()
}

pub fn hosts(asks: &Asks) -> Vec<String> {
    asks.http.iter().flat_map(|ask| &ask.hosts).map(ToString::to_string).collect()
}

fn widen(given: &mut Value, more: Value) {
    match (given, more) {
        (given @ Value::Boolean(false), more) => *given = more,
        (Value::Array(items), Value::Array(more)) => {
            let new: Vec<Value> = more.into_iter().filter(|item| !items.contains(item)).collect();
            items.extend(new);
        }
        // A table without `hosts`, like `true`, already grants every host that the hook asks for.
        (Value::Table(http), more) => {
            let key = spelling(http.keys().map(String::as_str), "hosts");
            if let Some(hosts) = http.get_mut(&key) {
                widen(hosts, more);
            }
        }
        _ => {}
    }
}

/// Merges the TOML lines of `--grant` or `--set` into the entry's table under `key`.
pub fn merge_lines(entry: &mut Table, key: &str, lines: &str) -> anyhow::Result<()> {
    fn merge(under: &mut Value, over: Value) {
        match (under, over) {
            (Value::Table(under), Value::Table(over)) => {
                for (key, value) in over {
                    merge(get_or_insert(under, &key, false), value);
                }
            }
            (under, over) => *under = over,
        }
    }
    check_depth(&format!("the new `{key}`"), lines)?;
    let over: Table = lines.parse()?;
    if !over.is_empty() {
        merge(get_or_insert(entry, key, Table::new()), over.into());
    }
    Ok(())
}

pub fn check_depth(origin: &str, text: &str) -> anyhow::Result<()> {
    TomlSource { path: origin.as_ref(), text }.check_depth()
}

/// Converts `--grant` flags into the TOML lines of a `grant` table.
pub fn grant_lines(flags: &[String]) -> anyhow::Result<String> {
    let line = |flag: &String| {
        let (key, value) =
            flag.split_once('=').map_or((flag.trim(), "true"), |(key, value)| (key.trim(), value.trim()));
        // If another flag sets a subkey, such as `http.tokens`, this key must be a table. Its short form then
        // becomes a subkey too.
        let has_keys = flags.iter().any(|other| other.trim().starts_with(&format!("{key}.")));
        let key = &match key {
            "http" if has_keys && value == "true" => return Ok(String::new()),
            "http" if has_keys && value == "false" => {
                return Err(anyhow!(
                    "--grant {flag} turns HTTP off, but another --grant sets it up; remove one"
                ));
            }
            "http" if has_keys => "http.hosts".to_owned(),
            _ if has_keys && key.starts_with("commands.") && flag.contains('=') => format!("{key}.run"),
            _ => key.to_owned(),
        };
        let is_toml = value.starts_with('[')
            || value.starts_with('{') && key != "read"
            || !key.contains('.') && matches!(value, "true" | "false");
        let value = match key.split('.').collect::<Vec<_>>()[..] {
            _ if is_toml => value.to_owned(),
            ["commands", _] if !flag.contains('=') => {
                return Err(anyhow!("--grant {flag} needs an argv: '{flag}=make test'"));
            }
            ["commands", _] | ["commands", _, "run"] => {
                toml::Value::from(shell_words::split(value).map_err(|why| anyhow!("--grant {flag}: {why}"))?)
                    .to_string()
            }
            ["read" | "http" | "write" | "home"] | [.., "hosts" | "env"] => {
                toml::Value::from(items(value)).to_string()
            }
            _ => toml::Value::from(value).to_string(),
        };
        // A host name contains dots, so it must be quoted as a TOML key.
        let key = match key.strip_prefix("http.tokens.") {
            Some(host) => format!("http.tokens.{}", toml::Value::from(host.trim_matches('"'))),
            None => key.to_owned(),
        };
        Ok(format!("{key} = {value}\n"))
    };
    flags.iter().map(line).collect()
}

/// Splits at the commas that are not inside a glob's braces.
fn items(list: &str) -> Vec<&str> {
    let mut depth = 0;
    let is_separator = |c| {
        depth += i32::from(c == '{') - i32::from(c == '}');
        c == ',' && depth == 0
    };
    list.split(is_separator).map(str::trim).collect()
}

pub fn offer(lines: &str) -> anyhow::Result<Offer> {
    TomlSource { path: "--grant".as_ref(), text: lines }.parse()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_update_does_not_restore_a_grant_that_the_user_left_out() {
        let old: Asks = toml::from_str("state.why = ''").unwrap();
        let new: Asks = toml::from_str("state.why = ''\nnotify.why = ''").unwrap();
        let mut entry = Table::new();
        accept(&mut entry, &old, &new);
        assert_eq!(entry, "grant.notify = true".parse::<Table>().unwrap());
    }

    #[test]
    fn turning_http_off_and_setting_it_up_at_once_is_refused() {
        let lines = |first: &str| grant_lines(&[first, "http.tokens.example.com=TOKEN"].map(str::to_owned));
        assert!(lines("http=false").unwrap_err().to_string().contains("remove one"));
        assert!(lines("http=example.com").unwrap().starts_with("http.hosts = [\"example.com\"]"));
    }

    #[test]
    fn a_comma_inside_a_globs_braces_does_not_split_a_list() {
        assert_eq!(items("*.{rs,toml}, docs/**"), ["*.{rs,toml}", "docs/**"]);
    }
}
