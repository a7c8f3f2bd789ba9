//! `hookcage remove`.

use super::{
    console,
    proposal::{self, Place},
    status::Status,
};
use crate::{install::target::Target, types::manifest::Name};

/// Take a hook out of the config, its lock and its trusted copy
#[derive(clap::Args)]
#[command(after_help = "Example:\n  hookcage remove todo-gate")]
pub struct Args {
    /// The hook's name, as `hookcage list` shows it. The nearest config that has it is changed
    name: Name,
    #[command(flatten)]
    place: Place,
}

impl Args {
    pub async fn run(self) -> anyhow::Result<Status> {
        let (host, name) = (self.place.host()?, &self.name);
        let targets = self.place.targets(&host)?;
        let has_it = |target: &&Target| {
            target.entry(name).is_some()
                || target.trusted.as_ref().is_some_and(|record| record.hooks.contains_key(name))
                || target.layer.lock.hooks.iter().any(|pin| pin.name == *name)
        };
        let target = targets.iter().find(has_it).ok_or_else(|| proposal::unknown_hook(name, &targets))?;
        let config = target.layer.path.display();
        if !console::agrees(&format!("Remove {name} from {config}?"), self.place.yes).await {
            return Ok(Status::Failure);
        }
        let after = target.commit(&host.context().home, name, None).await?;
        console::say(format!("Removed {name} from {config}."));
        proposal::settle(&host, &after);
        Ok(Status::Success)
    }
}
