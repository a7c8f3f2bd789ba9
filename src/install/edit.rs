//! Edits one `[[hook]]` entry in a config's text, and preserves the rest, including comments and line
//! endings.

use anyhow::Context;
use toml_edit::{DocumentMut, Item, RawString, TableLike};

use crate::types::keyword::same_word;

/// The initial text of a new config.
pub const EMPTY: &str = "version = 1\n";

/// Returns `key` as it is spelled in `keys`, or unchanged if it is not there. Config keys are
/// case-insensitive.
pub fn spelling<'a>(keys: impl IntoIterator<Item = &'a str>, key: &str) -> String {
    keys.into_iter().find(|existing| same_word(existing, key)).unwrap_or(key).to_owned()
}

fn hooks_key(document: &DocumentMut) -> String {
    spelling(document.iter().map(|(key, _)| key), "hook")
}

/// Returns the entry at `index` as a plain TOML table.
pub fn get(text: &str, index: usize) -> anyhow::Result<toml::Table> {
    let root: toml::Table = text.parse()?;
    let hooks = root.get(&spelling(root.keys().map(String::as_str), "hook"));
    hooks.and_then(|hooks| hooks.get(index)?.as_table()).cloned().context("the entry is gone")
}

/// Replaces the entry at `index` with `entry`, or appends `entry` if there is no index.
pub fn put(text: &str, index: Option<usize>, entry: &toml::Table) -> anyhow::Result<String> {
    let mut document: DocumentMut = text.parse()?;
    let key = hooks_key(&document);
    let hooks = document.get_mut(&key);
    match (index, hooks) {
        (Some(index), _) if get(text, index)? == *entry => return Ok(text.to_owned()),
        (Some(index), hooks) => {
            let old = hooks.and_then(|hooks| hooks.get_mut(index)?.as_table_like_mut());
            update_table(old.context("the entry is gone")?, &get(text, index)?, entry)?;
        }
        (None, Some(Item::Value(toml_edit::Value::Array(inline)))) => {
            inline.push(value(&entry.clone().into())?);
        }
        // Append the entry as text, so that comments at the end of the file stay above it.
        (None, _) => {
            let mut table = toml_edit::Table::new();
            update_table(&mut table, &toml::Table::new(), entry)?;
            let gap = if text.is_empty() {
                ""
            } else if text.ends_with('\n') {
                "\n"
            } else {
                "\n\n"
            };
            return Ok(text.to_owned() + &match_line_endings(text, format!("{gap}[[{key}]]\n{table}")));
        }
    }
    Ok(match_line_endings(text, document.to_string()))
}

fn value(value: &toml::Value) -> anyhow::Result<toml_edit::Value> {
    Ok(value.to_string().parse()?)
}

/// Changes `table` from `old` to `new`. It rewrites only the values that differ, and keeps their comments.
fn update_table(table: &mut dyn TableLike, old: &toml::Table, new: &toml::Table) -> anyhow::Result<()> {
    for key in old.keys().filter(|key| !new.contains_key(*key)) {
        table.remove(key);
    }
    for (key, wanted) in new.iter().filter(|(key, wanted)| old.get(*key) != Some(wanted)) {
        let tables = old.get(key).and_then(toml::Value::as_table).zip(wanted.as_table());
        match (table.get_mut(key), tables) {
            (Some(item), Some((old, new))) if item.is_table_like() => {
                if let Some(inner) = item.as_table_like_mut() {
                    update_table(inner, old, new)?;
                }
                // Reformat a one-line inline table. Otherwise, after a key is added, the space before the
                // closing brace would end up before a comma.
                let on_one_line = |inline: &&mut toml_edit::InlineTable| !inline.to_string().contains('\n');
                if let Some(inline) = item.as_inline_table_mut().filter(on_one_line) {
                    inline.fmt();
                }
            }
            (Some(Item::Value(existing)), _) => {
                let decor = existing.decor().clone();
                *existing = value(wanted)?;
                *existing.decor_mut() = decor;
            }
            _ => drop(table.insert(key, Item::Value(value(wanted)?))),
        }
    }
    Ok(())
}

/// Removes the entry at `index`. Comments above it are kept, because they may apply to more than this entry.
pub fn remove(text: &str, index: usize) -> anyhow::Result<String> {
    let mut document: DocumentMut = text.parse()?;
    let key = hooks_key(&document);
    match document.get_mut(&key) {
        Some(Item::Value(toml_edit::Value::Array(inline))) if index < inline.len() => {
            drop(inline.remove(index))
        }
        Some(Item::ArrayOfTables(tables)) if index < tables.len() => {
            let removed = tables.remove(index);
            let above = removed.decor().prefix().and_then(RawString::as_str).unwrap_or_default().trim_end();
            if !above.is_empty() {
                keep_comment(&mut document, removed.position(), &format!("{above}\n"));
            }
        }
        _ => anyhow::bail!("the entry is gone"),
    }
    Ok(match_line_endings(text, document.to_string()))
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

fn match_line_endings(original: &str, text: String) -> String {
    if original.contains("\r\n") { text.replace("\r\n", "\n").replace('\n', "\r\n") } else { text }
}

/// Encodes the text as UTF-8, with a byte order mark if the file that it replaces had one.
pub fn encoded_like(original: &[u8], text: &str) -> Vec<u8> {
    let mark = if encoding_rs::Encoding::for_bom(original).is_some() { "\u{feff}" } else { "" };
    [mark, text].concat().into_bytes()
}
