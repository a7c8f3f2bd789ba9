//! Applies the `KEY=VALUE` and `KEY+=VALUE` arguments of `hookcage grant` to an entry's `grant` table.

use anyhow::{Context, bail, ensure};
use toml::{Table, Value};

use super::{edit, grant_table, grants, target::Target};
use crate::{config::entry::HookEntry, confinement::grants::JailGrants, types::manifest::Name};

/// The lists that are off when they are empty, rather than `false`.
const PLAIN_LISTS: [&str; 3] = ["write", "home", "env"];

#[derive(Default)]
pub struct Pairs {
    /// The values that replace the entry's, as TOML lines.
    set: String,
    /// The items that join the entry's lists.
    added: Vec<(String, Value)>,
}

impl Pairs {
    pub fn parse(arguments: &[String]) -> anyhow::Result<Self> {
        let (mut pairs, mut flags) = (Self::default(), Vec::new());
        for argument in arguments {
            let (key, value) = argument.split_once('=').unwrap_or((argument, "true"));
            let (key, value) = (key.trim(), value.trim());
            if let Some(key) = key.strip_suffix('+') {
                let lines = grant_table::grant_lines(&[format!("{key}={value}")])?;
                grant_table::offer(&lines)?;
                let Some(Value::Array(items)) = lines.parse::<Table>()?.remove(key) else {
                    bail!("`{key}` is not a list, so `+=` cannot add to it; use `{key}=`");
                };
                pairs.added.extend(items.into_iter().map(|item| (key.to_owned(), item)));
            } else if PLAIN_LISTS.contains(&key) && ["", "false"].contains(&value) {
                flags.push(format!("{key}=[]"));
            } else {
                flags.push(argument.clone());
            }
        }
        pairs.set = grant_table::grant_lines(&flags)?;
        Ok(pairs)
    }

    /// Adds an item to a list, or turns a grant on if there is no item.
    pub fn add(&mut self, key: &str, item: &str) {
        self.added.push((key.to_owned(), if item.is_empty() { true.into() } else { item.into() }));
    }

    pub fn is_empty(&self) -> bool {
        self.set.is_empty() && self.added.is_empty()
    }

    pub fn names(&self, key: &str) -> bool {
        let is_set = self.set.lines().any(|line| line.split([' ', '.']).next() == Some(key));
        is_set || self.added.iter().any(|(added, _)| added == key)
    }

    pub fn apply(&self, grant: &mut Table) -> anyhow::Result<()> {
        let mut entry = Table::from_iter([("grant".to_owned(), std::mem::take(grant).into())]);
        grant_table::merge_lines(&mut entry, "grant", &self.set)?;
        *grant = entry["grant"].as_table().cloned().unwrap_or_default();
        for (key, item) in &self.added {
            let mut given = grant_table::get_or_insert(grant, key, false);
            if let Value::Table(http) = given {
                given = grant_table::get_or_insert(http, "hosts", Vec::<Value>::new());
            }
            match given {
                Value::Array(items) if items.contains(item) => {}
                Value::Array(items) => items.push(item.clone()),
                Value::Boolean(false) if item.is_bool() => *given = item.clone(),
                Value::Boolean(false) => *given = vec![item.clone()].into(),
                // `true` already grants all that the manifest asks for.
                _ => {}
            }
        }
        grant.retain(|_, value| {
            *value != Value::Boolean(false) && value.as_array().is_none_or(|list| !list.is_empty())
        });
        Ok(())
    }

    /// Returns the `grant` table that an entry would have, and whether that opens anything new.
    pub fn preview(&self, target: &Target, name: &Name) -> anyhow::Result<(Table, bool)> {
        let (index, old) = target.entry(name).context("the entry is gone")?;
        let mut entry = edit::get(&target.layer.text, index)?;
        let given = grant_table::get_or_insert(&mut entry, "grant", Table::new());
        let mut grant = given.as_table().cloned().unwrap_or_default();
        self.apply(&mut grant)?;
        let offer = grant_table::offer(&grant.to_string())?;
        let problems = if self.names("write") { JailGrants::of(&offer).problems() } else { Vec::new() };
        ensure!(problems.is_empty(), "{}", problems.join("; "));
        let new = HookEntry { grant: Some(offer), ..old.clone() };
        target.check_permit(&new)?;
        Ok((grant, !grants::widened(old, &new).is_empty()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(grant: &str, arguments: &[&str]) -> Table {
        let mut grant = grant.parse().unwrap();
        let arguments = Vec::from_iter(arguments.iter().map(ToString::to_string));
        Pairs::parse(&arguments).unwrap().apply(&mut grant).unwrap();
        grant
    }

    #[test]
    fn a_pair_replaces_a_list_and_a_plus_adds_to_it() {
        for (before, arguments, expected) in [
            ("write = ['a']", &["write=b,c"][..], "write = ['b', 'c']"),
            ("write = ['a']", &["write+=a,b", "modify"], "write = ['a', 'b']\nmodify = true"),
            ("write = ['a']\nnetwork = true", &["write=false", "network=false"], ""),
            ("http.hosts = ['a.example']", &["http+=b.example"], "http.hosts = ['a.example', 'b.example']"),
        ] {
            assert_eq!(after(before, arguments), expected.parse::<Table>().unwrap(), "{arguments:?}");
        }
    }
}
