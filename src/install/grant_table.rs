//! The `grant` of an entry that is being written.

use toml::{Table, Value};

use super::edit::spelling;
use crate::types::{grant_kind::GrantKind, manifest::Asks};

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
