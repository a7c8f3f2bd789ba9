//! Changes the grants of an entry, and leaves what it runs as it was pinned and trusted.

use anyhow::{Context, ensure};
use toml::Table;

use super::{
    edit, grant_table,
    target::{self, Accepted, Target},
};
use crate::{
    config::{entry::HookEntry, layer::Layer, lock::Locked, managed_layer, pin::Pin},
    store::home::Home,
    types::{
        command_grant::CommandOffer,
        grant::{HttpOffer, Offer, ReadOffer},
        manifest::Name,
        text::ShowPath,
    },
};

/// Edits an entry's `grant` table. A project's entry must be trusted as it stands, and stays trusted.
pub async fn change(
    home: &Home,
    target: &Target,
    name: &Name,
    edit_grant: impl FnOnce(&mut Table) -> anyhow::Result<()>,
) -> anyhow::Result<Target> {
    let (layer, (index, old)) = (&target.layer, target.entry(name).context("its entry is gone")?);
    let pin_in = |layer: &Layer| layer.lock.hooks.iter().find(|pin| pin.name == *name).cloned();
    let pin: Option<Locked> = pin_in(layer);
    let is_same = |trusted: Layer| {
        target::find(&trusted, name).is_some_and(|(_, entry)| entry == old) && pin_in(&trusted) == pin
    };
    ensure!(
        !layer.is_project() || target.trusted_layer()?.is_some_and(is_same),
        "the entry `{name}` of {} is not trusted as it stands; run `hookcage trust` first",
        layer.path.shown()
    );
    let mut entry = edit::get(&layer.text, index)?;
    let key = edit::spelling(entry.keys().map(String::as_str), "grant");
    let grant = grant_table::get_or_insert(&mut entry, &key, Table::new());
    let grant = grant.as_table_mut().context("its `grant` is not a table")?;
    edit_grant(grant)?;
    if grant.is_empty() {
        entry.remove(&key);
    }
    let edited = Layer::parse(&layer.path, edit::put("", None, &entry)?)?;
    let new = edited.file.hooks.first().context("its entry is gone")?;
    let mut commands = new.grant.iter().flat_map(|offer| &offer.commands);
    let is_unjailed =
        |offer: &CommandOffer| matches!(offer, CommandOffer::Table(table) if table.jail == Some(false));
    if let Some((command, _)) = commands.find(|(_, offer)| is_unjailed(offer)).filter(|_| !layer.is_managed())
    {
        managed_layer::policy()?
            .check_unjailed(&format!("remove `jail = false` from the command `{command}`"))?;
    }
    let mut trusted = target.trusted_hook(name).cloned().unwrap_or_default();
    if new.source.is_some() {
        let is_plugin = trusted.is_plugin
            || pin.as_ref().is_some_and(|pin| pin.is_plugin)
            || layer.source_of(new).is_some_and(|source| source.is_plugin());
        let fits = if is_plugin { new.check_as_process() } else { new.check_as_wasm() };
        fits.map_err(|error| anyhow::anyhow!(error.message))?;
    }
    trusted.pins = Pin::all_keeping(new, layer.dir(), &trusted.pins)?;
    let accepted = Accepted { entry, code: None, pin, trusted, is_another_hook: false };
    target.commit(home, name, Some(&accepted)).await
}

/// Returns the key of each grant that opens something in `new` which it did not in `old`.
pub fn widened(old: &HookEntry, new: &HookEntry) -> Vec<&'static str> {
    let (before, after) = (old.grant.clone().unwrap_or_default(), new.grant.clone().unwrap_or_default());
    let Offer {
        state,
        read,
        status,
        commands,
        notify,
        http,
        model,
        modify,
        permit,
        secrets,
        transcript,
        write,
        home,
        env,
        network,
    } = &after;
    let changes = [
        ("state", *state && !before.state),
        ("status", *status && !before.status),
        ("notify", *notify && !before.notify),
        ("model", *model && !before.model),
        ("modify", *modify && !before.modify),
        ("permit", *permit && !before.permit),
        ("secrets", *secrets && !before.secrets),
        ("transcript", *transcript && !before.transcript),
        ("network", *network && !before.network),
        ("write", has_more(write, &before.write)),
        ("home", has_more(home, &before.home)),
        ("env", has_more(env, &before.env)),
        ("commands", commands.iter().any(|(name, command)| before.commands.get(name) != Some(command))),
        ("read", reads_more(read, &before.read)),
        ("http", reaches_more(http, &before.http)),
    ];
    changes.into_iter().filter(|(_, is_wider)| *is_wider).map(|(key, _)| key).collect()
}

fn has_more<T: PartialEq>(after: &[T], before: &[T]) -> bool {
    after.iter().any(|item| !before.contains(item))
}

fn reads_more(after: &ReadOffer, before: &ReadOffer) -> bool {
    match (after, before) {
        (ReadOffer::AsAsked(false), _) | (_, ReadOffer::AsAsked(true)) => false,
        (ReadOffer::Only(after), ReadOffer::Only(before)) => has_more(after, before),
        _ => true,
    }
}

fn reaches_more(after: &HttpOffer, before: &HttpOffer) -> bool {
    let tokens = |offer: &HttpOffer| match offer {
        HttpOffer::Table(table) => Vec::from_iter(table.tokens.clone()),
        _ => Vec::new(),
    };
    let has_more_hosts = match (after.hosts(), before.hosts()) {
        _ if *after == HttpOffer::default() => false,
        _ if *before == HttpOffer::default() => true,
        (Some(after), Some(before)) => has_more(after, before),
        // No list stands for all that the manifest asks for.
        (after, before) => after.is_none() && before.is_some(),
    };
    has_more_hosts || has_more(&tokens(after), &tokens(before))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_grant_that_opens_more_counts_as_wider() {
        let entry = |grant: &str| HookEntry {
            grant: Some(grant_table::offer(grant).unwrap()),
            ..HookEntry::default()
        };
        for (narrow, wide, key) in [
            ("", "network = true", "network"),
            ("write = ['a']", "write = ['a', 'b']", "write"),
            ("read = ['a']", "read = true", "read"),
            ("http = ['a.example']", "http = true", "http"),
            (
                "http = ['a.example']",
                "http = { hosts = ['a.example'], tokens = { 'a.example' = 'T' } }",
                "http",
            ),
            ("", "commands.test = ['make']", "commands"),
        ] {
            assert_eq!(widened(&entry(narrow), &entry(wide)), [key]);
            assert!(widened(&entry(wide), &entry(narrow)).is_empty(), "{wide}");
        }
    }
}
