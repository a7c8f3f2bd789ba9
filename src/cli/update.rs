//! `hookcage update`.

use anyhow::{Context, ensure};

use super::{
    console,
    progress::Step,
    proposal::{self, Place, Proposal, Terms},
    status::Status,
};
use crate::{
    config::{entry::HookEntry, lock::Locked, source::Source, trust::TrustedHook},
    install::{
        change::Change,
        edit, fetch, grant_table,
        target::{self, Target},
    },
    pipeline::host::Host,
    types::{address::Address, digest::Digest, key::Key, manifest::Name, text},
    wasm::file::HookFile,
};

/// Get what each pinned hook's source holds now, show what changed, and pin it if you agree
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  hookcage update\n  hookcage update hook --to oci://ghcr.io/team/hook:2.0"
)]
pub struct Args {
    /// [default: every hook that is pinned, or that has an address]
    #[arg(value_name = "NAME")]
    names: Vec<Name>,
    /// Take it from this source from now on, such as a later tag
    #[arg(long, value_name = "SOURCE")]
    to: Option<String>,
    /// With --yes, also accept new grants and events
    #[arg(long)]
    accept_grants: bool,
    #[command(flatten)]
    place: Place,
    #[command(flatten)]
    terms: Terms,
}

/// What was last accepted of an entry.
struct Standing {
    pin: Option<Locked>,
    digest: Option<Digest>,
    key: Option<Key>,
    trusted: TrustedHook,
}

impl Standing {
    /// In a project that is the trusted copy: the files there may have come with a pull.
    fn of(target: &Target, entry: &HookEntry) -> anyhow::Result<Self> {
        let (name, copy) = (entry.name(), target.trusted_layer()?);
        let same =
            |trusted: &HookEntry| *trusted == HookEntry { source: trusted.source.clone(), ..entry.clone() };
        ensure!(
            !target.layer.is_project()
                || copy.iter().filter_map(|copy| target::find(copy, &name)).any(|(_, trusted)| same(trusted)),
            "its entry in {} is not trusted as it stands; run `hookcage trust` first",
            target.layer.path.display()
        );
        let lock = &copy.as_ref().unwrap_or(&target.layer).lock;
        let pin = lock.pin_of(entry).or(lock.hooks.iter().find(|pin| pin.name == name)).cloned();
        let trusted =
            target.trusted.as_ref().and_then(|record| record.hooks.get(&name)).cloned().unwrap_or_default();
        let source = entry.source.as_deref().unwrap_or_default();
        Ok(Self {
            digest: pin.as_ref().map(|pin| pin.digest).or(trusted.digest),
            key: lock.key_of(&name, source).or(target.layer.lock.key_of(&name, source)).cloned(),
            pin,
            trusted,
        })
    }
}

impl Args {
    pub async fn run(self) -> anyhow::Result<Status> {
        ensure!(
            self.names.len() == 1 || self.to.is_none() && !self.terms.are_given(),
            "--to, --sha256, --key, --grant and --set are about one hook; give its name"
        );
        let host = self.place.host()?;
        let mut targets = self.place.targets(&host)?;
        let chosen = self.chosen(&targets)?;
        if chosen.is_empty() {
            console::say("No hook is pinned here; `hookcage add` installs one.");
        }
        let mut status = Status::Success;
        for (place, name) in chosen {
            // One source that is down must not hold back the others.
            match self.update(&host, &mut targets[place], &name).await {
                Ok(done) => status = status.max(Status::passing(done)),
                Err(error) => {
                    console::note(format!("error: {name} was not updated: {error:#}"));
                    status = Status::Error;
                }
            }
        }
        Ok(status)
    }

    /// Each hook to update, with the place of its config.
    fn chosen(&self, targets: &[Target]) -> anyhow::Result<Vec<(usize, Name)>> {
        let nearest = |name: &Name| {
            let place = targets.iter().position(|target| target.entry(name).is_some());
            Ok((place.ok_or_else(|| proposal::unknown_hook(name, targets))?, name.clone()))
        };
        if !self.names.is_empty() {
            return self.names.iter().map(nearest).collect();
        }
        let installed = targets.iter().enumerate().flat_map(|(place, Target { layer, .. })| {
            let is_installed = |entry: &&HookEntry| {
                entry.source.as_deref().is_some_and(Address::is_meant)
                    || layer.lock.pin_of(entry).is_some()
                    || layer.lock.hooks.iter().any(|pin| pin.name == entry.name())
            };
            layer.file.hooks.iter().filter(is_installed).map(move |entry| (place, entry.name()))
        });
        Ok(installed.collect())
    }

    /// Whether the hook is now what its source holds.
    async fn update(&self, host: &Host, target: &mut Target, name: &Name) -> anyhow::Result<bool> {
        let (index, entry) = target.entry(name).context("its entry is gone")?;
        let (standing, dir) = (Standing::of(target, entry)?, target.layer.dir());
        let before = entry.source.as_ref().context("it is an MCP hook, which hookcage does not install")?;
        let written = self.to.as_ref().map_or(Ok(before.clone()), |to| proposal::as_written(to, dir))?;
        let source = Source::parse(&written, dir);
        let checks = self.terms.checks(standing.key.as_ref())?;
        let fetched = fetch::latest(&source, &checks, &Step::getting(&source).bytes()).await?;
        let (pin, new) = (fetched.pin(name, &written), &fetched.file);
        let old = match standing.digest {
            Some(digest) => HookFile::stored(&host.context().home, &source, digest),
            // It is not pinned, so what is there has been running.
            None => HookFile::open(&host.context().home, &Source::parse(before, dir)).ok(),
        };
        let is_pinned = standing.pin.as_ref() == Some(&pin) && target.layer.lock.pin_of(entry) == Some(&pin);
        if is_pinned && old.is_some() && !self.terms.change_the_entry() {
            console::say(format!("{name} is up to date."));
            return Ok(true);
        }
        let old = old.or_else(|| Some(new.clone()).filter(|new| Some(new.digest) == standing.digest));
        let mut table = edit::get(&target.layer.text, index)?;
        *grant_table::slot(&mut table, "use", "") = written.into();
        // Without this its name would follow the new file's.
        if entry.name.is_none() && self.to.is_some() {
            table.insert("name".to_owned(), name.to_string().into());
        }
        let asked = old.as_ref().map(|old| old.manifest.grants.clone()).unwrap_or_default();
        grant_table::accept(&mut table, &asked, &new.manifest.grants);
        self.terms.apply(&mut table)?;
        let proposal = Proposal::new(host, target, table, &fetched, &standing.trusted.pins)?;
        proposal.show(target);
        let change = Change::between(old.as_ref().map(|old| &old.manifest), &new.manifest);
        show(name, old.as_ref(), new, &change);
        if !self.agrees(name, &change).await {
            return Ok(false);
        }
        *target = proposal.install(host, target).await?;
        console::say(format!("Updated {name} in {}.", target.layer.path.display()));
        proposal::settle(host, target);
        Ok(true)
    }

    async fn agrees(&self, name: &Name, change: &Change) -> bool {
        if change.gained.is_empty() || self.place.yes && self.accept_grants {
            return console::agrees(&format!("Update {name}?"), self.place.yes).await;
        }
        let answer = crate::agent::terminal::confirm(&format!("Update {name}, with all that is NEW?")).await;
        match answer {
            Some(true) => {}
            Some(false) => console::note("Nothing was changed."),
            None => console::note(
                "Nothing was changed: it asks for more than before, which --yes alone never accepts. Run this \
                 at a terminal, or with --yes --accept-grants.",
            ),
        }
        answer == Some(true)
    }
}

fn show(name: &Name, old: Option<&HookFile>, new: &HookFile, change: &Change) {
    let row = |label: &str, value: &str| {
        console::say(format!("  {label:<9}{}", text::one_line(&text::clip(value, 300))))
    };
    console::say(format!("\nWhat changes in {name}"));
    match old {
        None => row("before", "no earlier version is at hand, so all of it counts as new"),
        Some(old) => {
            let facts = |file: &HookFile| {
                let manifest = &file.manifest;
                [manifest.name.to_string(), manifest.version.clone(), file.digest.to_string()]
            };
            for ((label, was), is) in
                ["name", "version", "digest"].into_iter().zip(facts(old)).zip(facts(new))
            {
                if was != is {
                    row(label, &format!("{was} -> {is}"));
                }
            }
            if old.manifest.config != new.manifest.config {
                row("config", "its settings or their defaults differ; `hookcage inspect` lists them");
            }
        }
    }
    change.lost.iter().for_each(|lost| row("dropped", lost));
    change.gained.iter().for_each(|gained| row("NEW", gained));
    if change.gained.is_empty() {
        row("asks", "for nothing new");
    }
}
