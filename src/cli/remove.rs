//! Implements `hookcage remove`, which removes a hook from a config after asking for consent.

use super::{
    console,
    install_flags::{self, PlaceFlags},
    proposal,
    status::Status,
};
use crate::{
    install::target,
    types::{manifest::Name, text::ShowPath},
};

/// Remove a hook from the config, its lock and its trusted copy
#[derive(clap::Args)]
#[command(after_help = "Example:\n  hookcage remove todo-gate")]
pub struct Args {
    /// The hook's name, as `hookcage list` shows it. The nearest config that has it is changed
    name: Name,
    #[command(flatten)]
    place: PlaceFlags,
}

impl Args {
    pub async fn run(self) -> anyhow::Result<Status> {
        let (host, name) = (self.place.host()?, &self.name);
        let targets = self.place.targets(&host)?;
        let target = targets
            .iter()
            .find(|target| target.mentions(name))
            .ok_or_else(|| target::unknown_hook(name, &targets))?;
        let config = target.layer.path.shown();
        if !console::confirm_change(&format!("Remove {name} from {config}?"), self.place.yes).await {
            return Ok(Status::Failure);
        }
        let after = target.commit(&host.context().home, name, None).await?;
        console::say(format!("Removed {name} from {config}."));
        proposal::warn_of_untrusted_changes(&after);
        Ok(Status::passing(install_flags::prepare_managed(&host).await?))
    }
}
