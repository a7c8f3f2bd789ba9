//! Chooses the agents and the settings files that `doctor` checks.

use crate::{
    dialects::agent::Agent,
    setup::{
        health::{self, Site},
        wiring::{self, Target},
    },
};

pub struct Selection {
    /// Only this agent, whether or not it is found on this machine.
    pub agent: Option<Agent>,
    pub user: bool,
    pub project: bool,
    /// Whether to report only what is managed.
    pub only_managed: bool,
}

impl Selection {
    /// Returns each agent to check, with its settings files.
    pub(super) fn agents(&self, site: &Site) -> Vec<(Agent, Vec<Target>)> {
        let mut found = Vec::new();
        for &agent in Agent::ALL.iter().filter(|agent| self.agent.is_none_or(|only| only == **agent)) {
            let user = self.user.then(|| Target::new(agent, None));
            let project = self.project.then(|| Target::read_in(agent, &site.workspace));
            let managed = Target::managed(agent)
                .filter(|target| self.user && self.project && !target.entries().is_empty());
            let mut targets = Vec::from_iter(managed.into_iter().chain(user).chain(project));
            targets.dedup_by(|a, b| a.path == b.path);
            if self.agent.is_some()
                || wiring::is_found(agent, &targets)
                || health::wired_elsewhere(agent, site).is_some()
            {
                found.push((agent, targets));
            }
        }
        found
    }
}
