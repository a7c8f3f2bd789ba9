//! Plans which agents' settings `init` wires.

use std::path::Path;

use crate::{
    config::project::real_path,
    dialects::{agent::Agent, obstacle::Certainty},
    setup::{
        health::{self, Site},
        wiring::{self, Target},
    },
    store::file,
    types::text::ShowPath,
};

#[derive(Default)]
pub struct AgentPlan {
    pub to_wire: Vec<Target>,
    /// The settings that make an agent call hookcage here already.
    pub wired: Vec<Target>,
    /// Why an agent that was found is left out.
    pub skipped: Vec<String>,
}

impl AgentPlan {
    /// Reads the settings of each agent that is found, and fails if one cannot be parsed. Without a `project`, the
    /// user's own settings are the ones to wire.
    pub fn new(project: Option<&Path>, site: &Site) -> anyhow::Result<Self> {
        let mut plan = Self::default();
        for &agent in Agent::ALL {
            let (user, own) = (Target::new(agent, None), project.map(|root| Target::read_in(agent, root)));
            let has_mark = |root: &Path| agent.project_marks().iter().any(|mark| root.join(mark).exists());
            let targets = Vec::from_iter([user.clone()].into_iter().chain(own.clone()));
            if !wiring::is_found(agent, &targets) && !project.is_some_and(has_mark) {
                continue;
            }
            if let Some(own) = &own {
                let (is_covered, obstacle) = (works(&user, site)?, why_not_writable(own));
                if is_covered && (obstacle.is_some() || own.settings()?.entries().is_empty()) {
                    plan.wired.push(user);
                    continue;
                }
                if let Some(why) = obstacle {
                    let title = agent.dialect().title();
                    plan.skipped
                        .push(format!("{why}, so {title} is not wired. Run `{}`.", user.setup_command()));
                    continue;
                }
            }
            let target = own.unwrap_or(user);
            if target.is_up_to_date()? { &mut plan.wired } else { &mut plan.to_wire }.push(target);
        }
        Ok(plan)
    }

    pub fn is_empty(&self) -> bool {
        self.to_wire.is_empty() && self.wired.is_empty() && self.skipped.is_empty()
    }
}

/// Checks whether these settings send every event to a hookcage that is there.
fn works(target: &Target, site: &Site) -> anyhow::Result<bool> {
    let health = health::check(target, site)?;
    Ok(wiring::events_of(target.agent).all(|event| health.events.contains(&event))
        && health.no_binary.is_none()
        && health.obstacles.iter().all(|obstacle| obstacle.certainty != Certainty::Certain))
}

fn why_not_writable(target: &Target) -> Option<String> {
    let root = target.project.as_ref()?;
    let nearest = target.path.ancestors().find(|path| path.symlink_metadata().is_ok())?;
    if !stays_inside(nearest, root) {
        return Some(format!("{} is a link that leaves the project", nearest.shown()));
    }
    (nearest != target.path && !nearest.is_dir()).then(|| format!("{} is not a folder", nearest.shown()))
}

/// A project chooses which of its files `init` writes, and must not reach any other of the user's through a link.
pub fn stays_inside(path: &Path, root: &Path) -> bool {
    real_path(&file::link_target(path)).starts_with(root)
}
