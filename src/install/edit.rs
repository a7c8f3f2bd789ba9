//! Changing one `[[hook]]` in a config's text, and nothing else in it.

use anyhow::Context;
use toml_edit::{DocumentMut, Item, RawString, TableLike};

use crate::types::keyword::same_word;

/// What a new config begins with.
pub const EMPTY: &str = "version = 1\n";

/// The key as the table spells it, since any letter case is taken.
pub fn spelling<'a>(keys: impl IntoIterator<Item = &'a str>, key: &str) -> String {
    keys.into_iter().find(|own| same_word(own, key)).unwrap_or(key).to_owned()
}

fn hooks_key(document: &DocumentMut) -> String {
    spelling(document.iter().map(|(key, _)| key), "hook")
}

/// The entry at `index`, as plain data.
pub fn get(text: &str, index: usize) -> anyhow::Result<toml::Table> {
    let root: toml::Table = text.parse()?;
    let hooks = root.get(&spelling(root.keys().map(String::as_str), "hook"));
    hooks.and_then(|hooks| hooks.get(index)?.as_table()).cloned().context("the entry is gone")
}

/// Makes the entry at `index` say what `entry` says, or with no index adds it last.
pub fn put(text: &str, index: Option<usize>, entry: &toml::Table) -> anyhow::Result<String> {
    let mut document: DocumentMut = text.parse()?;
    let key = hooks_key(&document);
    let hooks = document.get_mut(&key);
    match (index, hooks) {
        (Some(index), hooks) => {
            let old = hooks.and_then(|hooks| hooks.get_mut(index)?.as_table_like_mut());
            bring_to(old.context("the entry is gone")?, &get(text, index)?, entry)?;
        }
        (None, Some(Item::Value(toml_edit::Value::Array(inline)))) => {
            inline.push(value(&entry.clone().into())?);
        }
        // As text, so that comments at the end of the file stay above it.
        (None, _) => {
            let mut table = toml_edit::Table::new();
            bring_to(&mut table, &toml::Table::new(), entry)?;
            let gap = if text.is_empty() {
                ""
            } else if text.ends_with('\n') {
                "\n"
            } else {
                "\n\n"
            };
            return Ok(text.to_owned() + &line_ends_of(text, format!("{gap}[[{key}]]\n{table}")));
        }
    }
    Ok(line_ends_of(text, document.to_string()))
}

fn value(value: &toml::Value) -> anyhow::Result<toml_edit::Value> {
    Ok(value.to_string().parse()?)
}

/// Touches only the values that differ, and keeps the comments around those.
fn bring_to(table: &mut dyn TableLike, old: &toml::Table, new: &toml::Table) -> anyhow::Result<()> {
    old.keys().filter(|key| !new.contains_key(*key)).for_each(|key| drop(table.remove(key)));
    for (key, wanted) in new.iter().filter(|(key, wanted)| old.get(*key) != Some(wanted)) {
        let tables = old.get(key).and_then(toml::Value::as_table).zip(wanted.as_table());
        match (table.get_mut(key), tables) {
            (Some(item), Some((old, new))) if item.is_table_like() => {
                item.as_table_like_mut().into_iter().try_for_each(|inner| bring_to(inner, old, new))?;
                // The space before its closing brace would be left before a comma.
                let on_one_line = |inline: &&mut toml_edit::InlineTable| !inline.to_string().contains('\n');
                item.as_inline_table_mut().filter(on_one_line).into_iter().for_each(|inline| inline.fmt());
            }
            (Some(Item::Value(own)), _) => {
                let decor = own.decor().clone();
                *own = value(wanted)?;
                *own.decor_mut() = decor;
            }
            _ => drop(table.insert(key, Item::Value(value(wanted)?))),
        }
    }
    Ok(())
}

/// Takes out the entry at `index`. Comments above it stay, since they may be about more than it.
pub fn remove(text: &str, index: usize) -> anyhow::Result<String> {
    let mut document: DocumentMut = text.parse()?;
    let key = hooks_key(&document);
    match document.get_mut(&key) {
        Some(Item::Value(toml_edit::Value::Array(inline))) if index < inline.len() => {
            drop(inline.remove(index))
        }
        Some(Item::ArrayOfTables(tables)) if index < tables.len() => {
            let gone = tables.remove(index);
            let above = gone.decor().prefix().and_then(RawString::as_str).unwrap_or_default().trim_end();
            if !above.is_empty() {
                keep_comment(&mut document, gone.position(), &format!("{above}\n"));
            }
        }
        _ => anyhow::bail!("the entry is gone"),
    }
    Ok(line_ends_of(text, document.to_string()))
}

/// Puts a comment before the first table after `position`, or else at the end.
fn keep_comment(document: &mut DocumentMut, position: Option<isize>, comment: &str) {
    let before =
        |rest: Option<&RawString>| comment.to_owned() + rest.and_then(RawString::as_str).unwrap_or_default();
    let tables = document.iter_mut().flat_map(|(_, item)| match item {
        Item::Table(table) => vec![table],
        Item::ArrayOfTables(tables) => tables.iter_mut().collect(),
        _ => Vec::new(),
    });
    match tables.filter(|table| table.position() > position).min_by_key(|table| table.position()) {
        Some(next) => {
            let prefix = before(next.decor().prefix());
            next.decor_mut().set_prefix(prefix);
        }
        None => {
            let trailing = before(Some(document.trailing()));
            document.set_trailing(trailing);
        }
    }
}

fn line_ends_of(original: &str, text: String) -> String {
    if original.contains("\r\n") { text.replace("\r\n", "\n").replace('\n', "\r\n") } else { text }
}

/// Encodes the text as UTF-8, with a byte order mark if the file that it replaces had one.
pub fn encoded_like(original: &[u8], text: &str) -> Vec<u8> {
    let mark = if encoding_rs::Encoding::for_bom(original).is_some() { "\u{feff}" } else { "" };
    [mark, text].concat().into_bytes()
}
