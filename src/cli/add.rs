//! `hookcage add`.

use anyhow::{bail, ensure};

use super::{
    console,
    progress::Step,
    proposal::{self, Place, Proposal, Terms},
    status::Status,
};
use crate::{
    config::{lock, source::Source},
    install::{edit, fetch, grant_table, target::Target},
    types::manifest::{Asks, Name},
};

/// Show what a hook may do, and if you agree add it to the config, pinned to the bytes that were shown
#[derive(clap::Args)]
#[command(after_help = "Example:\n  hookcage add builtin:command-guard --user\n  \
    hookcage add oci://ghcr.io/team/hook:1.0 --key minisign.pub")]
pub struct Args {
    /// builtin:NAME, a .wasm file, an https:// address or an oci:// reference
    source: String,
    /// What messages and the log call it [default: its own name]
    #[arg(long)]
    name: Option<Name>,
    #[command(flatten)]
    place: Place,
    #[command(flatten)]
    terms: Terms,
}

impl Args {
    pub async fn run(self) -> anyhow::Result<Status> {
        let host = self.place.host()?;
        let target =
            if self.place.user { Target::own(host.context())? } else { Target::nearest(host.context())? };
        let written = proposal::as_written(&self.source, target.layer.dir())?;
        let source = Source::parse(&written, target.layer.dir());
        let trusted = target.trusted_layer()?;
        let locks = || trusted.iter().chain([&target.layer]).map(|layer| &layer.lock);
        let key_of = |name: &str| locks().find_map(|lock| lock.key_of(name, &written));
        let checks = self.terms.checks(key_of(self.name.as_deref().unwrap_or_default()))?;
        let fetched = fetch::latest(&source, &checks, &Step::getting(&source).bytes()).await?;
        let name = self.name.clone().unwrap_or_else(|| fetched.file.manifest.name.clone());
        let config = target.layer.path.display();
        // Adding again must be no way around what `update` holds a new version to.
        for layer in trusted.iter().chain([&target.layer]) {
            let Some((_, entry)) = crate::install::target::find(layer, &name) else { continue };
            ensure!(
                entry.source.as_ref() == Some(&written),
                "{config} has another hook `{name}`; `hookcage update {name} --to SOURCE` replaces it, and \
                 --name gives this one another name"
            );
            let accepted = target.trusted.as_ref().and_then(|record| record.hooks.get(&name)?.digest);
            let mut digests = layer.lock.pin_of(entry).map(|pin| pin.digest).into_iter().chain(accepted);
            ensure!(
                digests.all(|digest| digest == fetched.file.digest),
                "{config} has `{name}` with other bytes; `hookcage update {name}` shows what changed"
            );
        }
        if let Some(key) = key_of(&name).filter(|key| checks.key.as_ref() != Some(key)) {
            bail!("`{name}` is pinned to a key; give it with --key {key}");
        }
        let mut entry = match target.entry(&name) {
            Some((index, _)) => edit::get(&target.layer.text, index)?,
            None => {
                let fields = [("name", name.to_string()), ("use", written.clone())];
                let mut entry =
                    fields.map(|(key, value)| (key.to_owned(), value.into())).into_iter().collect();
                grant_table::accept(&mut entry, &Asks::default(), &fetched.file.manifest.grants);
                entry
            }
        };
        self.terms.apply(&mut entry)?;
        let proposal = Proposal::new(&host, &target, entry, &fetched, &[])?;
        proposal.show(&target);
        if !console::agrees(&format!("Add it to {config}?"), self.place.yes).await {
            return Ok(Status::Failure);
        }
        let after = proposal.install(&host, &target).await?;
        console::say(format!(
            "Added {name} to {config}, pinned in {}.",
            lock::path(&after.layer.path).display()
        ));
        proposal::settle(&host, &after);
        Ok(Status::Success)
    }
}
