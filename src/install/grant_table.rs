//! The `grant` of an entry that is being written.

use anyhow::anyhow;
use toml::{Table, Value};

use super::edit::spelling;
use crate::types::{grant::Offer, grant_kind::GrantKind, manifest::Asks, toml_source::TomlSource};

/// The value under a key in any letter case, which is `empty` if there was none.
pub fn slot<'a>(table: &'a mut Table, key: &str, empty: impl Into<Value>) -> &'a mut Value {
    let key = spelling(table.keys().map(String::as_str), key);
    table.entry(key).or_insert_with(|| empty.into())
}

/// Says yes to what `new` asks beyond `old`, so what the operator once left out stays out. Globs
/// and hosts are written out, for whoever reads the config. An argv or a token is never given.
pub fn accept(entry: &mut Table, old: &Asks, new: &Asks) {
    let new_flags = GrantKind::flags().filter(|kind| kind.asked(new) && !kind.asked(old));
    let mut more: Table = new_flags.map(|kind| (kind.to_string(), true.into())).collect();
    let hosts = |asks: &Asks| -> Vec<String> { hosts(asks).into_iter().filter(|host| host != "*").collect() };
    for (name, was, mut is) in [("read", globs(old), globs(new)), ("http", hosts(old), hosts(new))] {
        is.retain(|item| !was.contains(item));
        more.extend((!is.is_empty()).then(|| (name.to_owned(), is.into())));
    }
    if let Some(grant) =
        (!more.is_empty()).then(|| slot(entry, "grant", Table::new())).and_then(Value::as_table_mut)
    {
        more.into_iter().for_each(|(name, value)| widen(slot(grant, &name, false), value));
    }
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
        // With no list of hosts, as with `true`, it has all that it asks for.
        (Value::Table(http), more) => {
            let key = spelling(http.keys().map(String::as_str), "hosts");
            http.get_mut(&key).into_iter().for_each(|hosts| widen(hosts, more.clone()));
        }
        _ => {}
    }
}

/// Lays the lines of `--grant` or `--set` over the table under `key`.
pub fn lay_over(entry: &mut Table, key: &str, lines: &str) -> anyhow::Result<()> {
    fn merge(under: &mut Value, over: Value) {
        match (under, over) {
            (Value::Table(under), Value::Table(over)) => {
                over.into_iter().for_each(|(key, value)| merge(slot(under, &key, false), value));
            }
            (under, over) => *under = over,
        }
    }
    let over: Table = lines.parse()?;
    if !over.is_empty() {
        merge(slot(entry, key, Table::new()), over.into());
    }
    Ok(())
}

/// `--grant` flags, as the lines of a `grant` table.
pub fn grant_lines(flags: &[String]) -> anyhow::Result<String> {
    let line = |flag: &String| {
        let (key, value) =
            flag.split_once('=').map_or((flag.trim(), "true"), |(key, value)| (key.trim(), value.trim()));
        // Beside a flag for one of its keys, the short form becomes a key of that table too.
        let has_keys = flags.iter().any(|other| other.trim().starts_with(&format!("{key}.")));
        let key = &match key {
            "http" if has_keys && value == "true" => return Ok(String::new()),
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
            ["read" | "http"] | [.., "hosts" | "env"] => toml::Value::from(items(value)).to_string(),
            _ => toml::Value::from(value).to_string(),
        };
        // A host's name has dots of its own.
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
    let divides = |c| {
        depth += i32::from(c == '{') - i32::from(c == '}');
        c == ',' && depth == 0
    };
    list.split(divides).map(str::trim).collect()
}

pub fn offer(lines: &str) -> anyhow::Result<Offer> {
    TomlSource { path: "--grant".as_ref(), text: lines }.parse()
}
