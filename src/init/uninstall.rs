//! Finds everything that `init`, `setup` and `adopt` have put into agents' settings, and takes it out.

use std::path::PathBuf;

use crate::{
    adopt::{
        journal::{Adoption, Journal},
        undo,
    },
    config::project::workspace_of,
    dialects::agent::Agent,
    setup::{backup::Backup, buzz, wiring::Target},
    store::home::Home,
};

pub struct Removal {
    /// All adoptions, newest first.
    adoptions: Vec<Adoption>,
    /// The settings that have entries of hookcage, or that may have and cannot be read.
    pub settings: Vec<Target>,
    pub launchers: Vec<PathBuf>,
}

impl Removal {
    /// Looks at every place that has a record, and also at the user's and this project's settings, whose record may
    /// have been deleted.
    pub fn plan(home: &Home) -> anyhow::Result<Self> {
        let workspace = workspace_of(home, &std::env::current_dir()?);
        let mut adoptions = Journal::load(home)?.adoptions;
        adoptions.reverse();
        let recorded = Backup::targets::<Target>(home).into_iter().map(|target| (target, true));
        let usual = Agent::ALL.iter().flat_map(|&agent| {
            [None, Some(workspace.clone())].map(|place| (Target::new(agent, place), false))
        });
        let mut settings: Vec<Target> = Vec::new();
        for (target, is_recorded) in recorded.chain(usual) {
            let is_wired = target.settings().map_or(is_recorded, |settings| !settings.entries().is_empty());
            if is_wired && !settings.iter().any(|known| known.path == target.path) {
                settings.push(target);
            }
        }
        settings.sort_by(|a, b| a.path.cmp(&b.path));
        let mut launchers = buzz::recorded(home);
        launchers.extend([None, Some(&*workspace)].map(|project| buzz::launcher(home, project)));
        launchers.retain(|path| buzz::is_own(path));
        launchers.sort();
        launchers.dedup();
        Ok(Self { adoptions, settings, launchers })
    }

    /// Returns the adoptions to undo. Undoing that of a deleted project would make its folder again.
    pub fn adoptions(&self) -> impl Iterator<Item = &Adoption> {
        self.adoptions
            .iter()
            .filter(|adoption| adoption.project.as_ref().is_none_or(|project| project.is_dir()))
    }

    pub fn is_empty(&self) -> bool {
        self.adoptions().next().is_none() && self.settings.is_empty() && self.launchers.is_empty()
    }

    /// Undoes all that can be undone. Returns what the person should know, and an error for each place that is left.
    pub async fn apply(&self, home: &Home) -> (Vec<String>, Vec<anyhow::Error>) {
        let (mut notes, mut errors, mut failed) = (Vec::new(), Vec::new(), Vec::new());
        for adoption in self.adoptions() {
            match undo::revert(home, adoption, &self.adoptions).await {
                Ok(more) => notes.extend(more),
                Err(error) => {
                    errors.push(error);
                    failed.push(adoption);
                }
            }
        }
        // The hooks that an agent did not get back still run through these entries.
        let is_needed = |target: &Target| failed.iter().any(|adoption| undo::runs_through(adoption, target));
        for target in self.settings.iter().filter(|target| !is_needed(target)) {
            errors.extend(target.unwire(home).await.err());
        }
        errors.extend(self.launchers.iter().filter_map(|path| buzz::remove(home, path).err()));
        (notes, errors)
    }
}
