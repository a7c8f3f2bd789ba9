//! Finds the grants that a hook's manifest requires and that its entry does not give.

use anyhow::bail;

use crate::{
    hooks::hook::Hook,
    types::{grant::Grants, grant_kind::GrantKind, manifest::Asks, text::one_line},
};

pub struct Unmet {
    /// A sentence without its full stop, which names the hook and the grant.
    pub text: String,
    /// The argument of `--grant` that would meet it, quoted for a shell.
    pub grant: String,
}

impl Unmet {
    pub fn fix(&self, hook: &Hook) -> String {
        format!("hookcage update {} --grant {}", hook.name, self.grant)
    }
}

pub fn unmet(hook: &Hook) -> Vec<Unmet> {
    let Some((file, state)) = hook.backend.file().zip(hook.backend.grants()) else { return Vec::new() };
    let missing = file.manifest.requires.iter().map(|requirement| &requirement.0);
    let missing = missing.filter(|names| !names.iter().any(|name| is_granted(name, state.grants)));
    let describe = |names: &Vec<String>| {
        Some(Unmet {
            text: format!("{} cannot work without the grant `{}`", hook.name, names.join("` or `")),
            grant: one_line(&shell_words::quote(&argument(names.first()?, state.asks))),
        })
    };
    missing.filter_map(describe).collect()
}

/// Checks whether the manifest requires one of several grants, `name` among them, and the entry gives one.
pub fn has_alternative(hook: &Hook, name: &str) -> bool {
    let Some((file, state)) = hook.backend.file().zip(hook.backend.grants()) else { return false };
    let mut groups = file.manifest.requires.iter().map(|requirement| &requirement.0);
    groups.any(|names| {
        names.iter().any(|other| other == name) && names.iter().any(|other| is_granted(other, state.grants))
    })
}

/// Fails if the hook lacks a grant that it requires. `why` says why none was found.
pub fn check(hook: &Hook, why: &[String]) -> anyhow::Result<()> {
    let Some(Unmet { text, grant }) = unmet(hook).into_iter().next() else { return Ok(()) };
    bail!(
        "{text}; give it with --grant {grant}{}",
        String::from_iter(why.iter().map(|why| format!("\n{why}")))
    )
}

fn is_granted(name: &str, grants: &Grants) -> bool {
    match name.strip_prefix("commands.") {
        Some(command) => grants.commands.contains_key(command),
        None => name.parse().is_ok_and(|kind: GrantKind| kind.granted(grants)),
    }
}

fn argument(name: &str, asks: &Asks) -> String {
    match name.strip_prefix("commands.").and_then(|command| asks.commands.get(command)) {
        Some(ask) => {
            format!("{name}={}", ask.suggest.as_ref().map_or("COMMAND".to_owned(), shell_words::join))
        }
        None if name == GrantKind::Http.name() => format!("{name}=HOST"),
        None => name.to_owned(),
    }
}
