//! Implements `hookcage update`, which shows how each hook's new version differs and pins it after consent.

use anyhow::ensure;

use super::{
    console,
    install_flags::{self, PlaceFlags, TermFlags},
    progress::Step,
    proposal,
    status::Status,
};
use crate::{
    install::{
        change::Change,
        target::Target,
        terms::Terms,
        update::{self, Update},
    },
    pipeline::host::Host,
    types::{manifest::Name, text::ShowPath},
};

/// Fetch the current version of each pinned hook, show what changed, and pin it if you agree
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  hookcage update\n  hookcage update hook --to oci://ghcr.io/team/hook:2.0"
)]
pub struct Args {
    /// The hooks to update [default: every hook that is pinned, or that has an address]
    #[arg(value_name = "NAME")]
    names: Vec<Name>,
    /// Get the hook from this source from now on, such as a later tag
    #[arg(long, value_name = "SOURCE")]
    to: Option<String>,
    /// With --yes, also accept what is marked NEW or WEAKER, such as a new grant or an older version
    #[arg(long)]
    accept_grants: bool,
    /// Take one of the hook's own settings out of its entry, such as one that the new version has dropped
    #[arg(long, value_name = "KEY")]
    unset: Vec<String>,
    #[command(flatten)]
    place: PlaceFlags,
    #[command(flatten)]
    terms: TermFlags,
}

impl Args {
    pub async fn run(self) -> anyhow::Result<Status> {
        let terms = Terms { unset: self.unset.clone(), ..self.terms.clone().into() };
        ensure!(
            self.names.len() == 1 || self.to.is_none() && !terms.are_given(),
            "--to, --sha256, --key, --grant, --set and --unset are about one hook; give its name"
        );
        let host = self.place.host()?;
        let mut targets = self.place.targets(&host)?;
        let chosen = update::select(&self.names, &targets)?;
        if chosen.is_empty() {
            console::say("No hook is pinned here; `hookcage add` installs one.");
        }
        let mut status = Status::Success;
        for (index, name) in chosen {
            // A source that is down must not stop the other updates.
            match self.update(&host, &mut targets[index], &name, &terms).await {
                Ok(done) => status = status.max(Status::passing(done)),
                Err(error) => {
                    console::note(format!("error: {name} was not updated: {error:#}"));
                    status = Status::Error;
                }
            }
        }
        Ok(status.max(Status::passing(install_flags::prepare_managed(&host).await?)))
    }

    /// Updates one hook. Returns whether it is now up to date.
    async fn update(
        &self,
        host: &Host,
        target: &mut Target,
        name: &Name,
        terms: &Terms,
    ) -> anyhow::Result<bool> {
        let planned = update::plan(host.context(), target, name, self.to.as_deref(), terms, Step::download);
        let Some(Update { proposal, change }) = planned.await? else {
            console::say(format!("{name} is up to date."));
            return Ok(true);
        };
        proposal::show(&proposal, target);
        show(name, &change);
        if !self.confirm(name, &change).await {
            return Ok(false);
        }
        *target = proposal::commit(host, &proposal, target).await?;
        console::say(format!("Updated {name} in {}.", target.layer.path.shown()));
        proposal::warn_of_untrusted_changes(target);
        Ok(true)
    }

    async fn confirm(&self, name: &Name, change: &Change) -> bool {
        if change.needs_consent() {
            proposal::confirm_marked(&format!("Update {name}"), self.place.yes && self.accept_grants).await
        } else {
            console::confirm_change(&format!("Update {name}?"), self.place.yes).await
        }
    }
}

fn show(name: &Name, change: &Change) {
    console::say(format!("\nWhat changes in {name}"));
    proposal::show_change(change);
    if change.gained.is_empty() {
        proposal::row("asks", "for nothing new");
    }
}
