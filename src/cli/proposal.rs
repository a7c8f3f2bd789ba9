//! Shows and commits the changes of `add`, `update` and `remove`.

use std::path::Path;

use anyhow::anyhow;

use super::{console, progress::Step};
use crate::{
    hooks::hook::Hook,
    inspect::{grants, summary::Summary},
    install::{
        proposal::Proposal,
        target::{Accepted, Target},
    },
    pipeline::host::Host,
    platform::terminal,
    types::{
        address::Address,
        text::{self, ShowPath},
    },
};

pub fn show(proposal: &Proposal, target: &Target) {
    let summary = Summary::of_hook(&proposal.hook);
    console::say(summary.text());
    let Accepted { pin, files, .. } = &proposal.accepted;
    match &pin.key {
        Some(key) => console::say(format!("  signed   by {key}")),
        None if Address::looks_like_address(&pin.source) => {
            console::say("  signed   not checked; --key takes its publisher's minisign key");
        }
        None => {}
    }
    if target.layer.is_project() {
        for file in files {
            console::say(format!("  pinned   {}", text::one_line(&file.path.to_string_lossy())));
        }
        if !files.is_empty() {
            console::say(format!("  note     {}", grants::LOADS_ARE_NOT_PINNED));
        }
        if Path::new(&pin.source).is_absolute() {
            console::say("  note     The file lies outside the project, so a teammate will not have it.");
        }
    }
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

/// Compiles the hook with a spinner, and then writes it into the config.
pub async fn commit(host: &Host, proposal: &Proposal, target: &Target) -> anyhow::Result<Target> {
    compile(host, &proposal.hook).await?;
    proposal.commit(host.context(), target).await
}

/// Compiles a hook, and shows a spinner unless the cache has it.
pub async fn compile(host: &Host, hook: &Hook) -> anyhow::Result<()> {
    let mut loading = std::pin::pin!(hook.backend.compile(host.context()));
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
