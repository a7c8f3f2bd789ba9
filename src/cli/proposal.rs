//! Shows and commits the changes of `add`, `update` and `remove`.

use std::path::Path;

use anyhow::anyhow;

use super::{console, progress::Step};
use crate::{
    hooks::hook::Hook,
    inspect::{grants, summary::Summary},
    install::{
        change::Change,
        dependencies::{downloads::Downloads, needs::Need},
        proposal::Proposal,
        target::{Accepted, Target},
    },
    pipeline::host::Host,
    platform::terminal,
    types::{
        address::Address,
        manifest::Name,
        text::{self, ShowPath},
    },
};

pub fn show(proposal: &Proposal, target: &Target) {
    let summary = Summary::of_hook(&proposal.hook);
    console::say(summary.text());
    let Accepted { pin, trusted, code, .. } = &proposal.accepted;
    let source = pin.as_ref().map_or("", |pin| &pin.source);
    match pin.as_ref().and_then(|pin| pin.key.as_ref()) {
        Some(key) => console::say(format!("  signed   by {key}")),
        None if !trusted.is_plugin && Address::looks_like_address(source) => {
            console::say("  signed   not checked; --key takes its publisher's minisign key");
        }
        None => {}
    }
    if let Some(plugin) = code.as_ref().and_then(|code| code.plugin()) {
        plugin.resolved.iter().for_each(|resolved| row("at", resolved));
        proposal
            .hook
            .backend
            .missing()
            .iter()
            .for_each(|missing| row("warning", &plugin.without_folder(missing)));
    }
    show_dependencies(&proposal.dependencies);
    if target.layer.is_project() {
        for file in &trusted.pins {
            console::say(format!("  pinned   {}", text::one_line(&file.path.to_string_lossy())));
        }
        if !trusted.pins.is_empty() {
            console::say(format!("  note     {}", grants::LOADS_ARE_NOT_PINNED));
        }
        if Path::new(source).is_absolute() {
            console::say("  note     The file lies outside the project, so a teammate will not have it.");
        }
        if proposal.hook.backend.grants().is_some_and(|state| state.asks.permit.is_some()) {
            row(
                "note",
                "It does not get `permit`, which counts only in your own config; `--user` adds it there.",
            );
        }
    }
    proposal.notes.iter().for_each(|note| row("note", note));
    for asked in summary.grants.iter().filter(|asked| asked.granted == Some(false)) {
        let value = match &*asked.grant {
            "http" => "=HOST",
            grant if grant.starts_with("commands.") => "=COMMAND",
            _ => continue,
        };
        console::say(format!("  note     Only you can name that: --grant '{}{value}'", asked.grant));
    }
    console::say(format!("\n{}", grants::ANY_HOOK_NOTE));
}

pub fn row(label: &str, value: &str) {
    // The indentation of a changed line matters, so only a labelled row is put on one line.
    let value = text::clip(value, if label.is_empty() { 2000 } else { 300 });
    console::say(format!(
        "  {label:<9}{}",
        if label.is_empty() { value.to_string() } else { text::one_line(&value) }
    ));
}

pub fn show_change(change: &Change) {
    change.details.iter().for_each(|(label, value)| row(label, value));
    for (label, lines) in [("dropped", &change.lost), ("WEAKER", &change.weakened), ("NEW", &change.gained)] {
        // What needs consent is shown whole, or its end could hide the part that matters.
        lines.iter().for_each(|line| console::say(format!("  {label:<9}{}", text::one_line(line))));
    }
}

pub fn show_dependencies(needs: &[Need]) {
    for need in needs {
        console::say(format!("  fetches  {need}"));
    }
}

/// Fetches a hook's dependencies with a spinner, if it has any, and prints the warnings.
pub async fn fetch(
    name: &Name,
    needs: &[Need],
    fetching: impl Future<Output = anyhow::Result<Downloads>>,
) -> anyhow::Result<Downloads> {
    let step = (!needs.is_empty()).then(|| Step::begin(&format!("Fetching the dependencies of {name}")));
    let downloads = fetching.await?;
    drop(step);
    for warning in &downloads.warnings {
        console::note(format!("warning: {warning}"));
    }
    Ok(downloads)
}

/// Asks for consent to a change that `--yes` alone does not accept. `is_accepted` is whether the flags do.
pub async fn confirm_marked(action: &str, is_accepted: bool) -> bool {
    let question = format!("{action}, with all that is marked NEW or WEAKER?");
    let answer = if is_accepted { Some(true) } else { terminal::confirm(&question).await };
    match answer {
        Some(true) => {}
        Some(false) => console::note("Nothing was changed."),
        None => console::note(
            "Nothing was changed: it asks for more than before or may guard less, which --yes alone never \
             accepts. Run this at a terminal, or with --yes --accept-grants.",
        ),
    }
    answer == Some(true)
}

/// Compiles the hook and fetches its dependencies, and then writes it into the config.
pub async fn commit(host: &Host, proposal: &Proposal, target: &Target) -> anyhow::Result<Target> {
    compile(host, &proposal.hook).await?;
    let downloads = fetch(&proposal.name, &proposal.dependencies, proposal.fetch(host.context())).await?;
    proposal.commit_with(host.context(), target, &downloads).await
}

/// Compiles a hook, and shows a spinner unless the cache has it.
pub async fn compile(host: &Host, hook: &Hook) -> anyhow::Result<()> {
    let mut loading = std::pin::pin!(async {
        if let Some(file) = hook.backend.file() {
            host.context().runtime()?.compile_whole(file).await.map_err(|error| format!("{error:#}"))?;
        }
        hook.backend.compile(host.context()).await
    });
    let loaded = match futures::poll!(&mut loading) {
        std::task::Poll::Ready(cached) => cached,
        std::task::Poll::Pending => {
            let _step = Step::begin(&format!("Compiling {}", hook.name));
            loading.await
        }
    };
    loaded.map_err(|why| anyhow!(why))
}

/// Warns if the rest of the config is not trusted. Call it after every change to a config.
pub fn warn_of_untrusted_changes(target: &Target) {
    if target.has_untrusted_changes() {
        console::say(format!(
            "The rest of {} is not as it was trusted; `hookcage trust` reviews it.",
            target.layer.path.shown()
        ));
    }
}
