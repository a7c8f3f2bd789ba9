//! Runs the cases of an MCP hook in the jail, each with a server and with folders of its own.

use std::{
    path::PathBuf,
    sync::{Arc, Mutex},
};

use super::{
    case::Case,
    scratch::{JailedHook, Scratch},
};
use crate::{
    config::{entry::HookEntry, merged::SecretSources, pin::Pin},
    confinement::{hook::HookJail, places::Places},
    hooks::{hook::Hook, mcp::Setting},
    store::home::Home,
    types::mutex::locked,
};

/// What an MCP hook is made from, again for each case.
#[derive(Clone)]
pub struct ServerUnderTest {
    pub entry: HookEntry,
    pub jail: HookJail,
    /// The folder of the entry's config, in which the server starts.
    pub dir: PathBuf,
    pub secrets: SecretSources,
    pub pins: Vec<Pin>,
    /// Whether even a case without `jail = true` runs in the jail.
    pub jails_all: bool,
    /// If this is set, it keeps the servers that have done well for later cases, since a start can take a second.
    pub idle: Option<Arc<Mutex<Vec<JailedHook>>>>,
}

impl ServerUnderTest {
    pub fn jails(&self, case: &Case) -> bool {
        self.jails_all || case.jail
    }

    pub fn leaves_no_files(case: &Case) -> bool {
        let mut all = case.steps.iter().chain([case]).map(|step| &step.given);
        all.all(|given| given.files.is_empty() && given.links.is_empty())
    }

    pub fn begin(&self, home: &Arc<Home>, case: &Case) -> anyhow::Result<JailedHook> {
        let idle = self.idle.as_ref().filter(|_| Self::leaves_no_files(case));
        if let Some(jailed) = idle.and_then(|idle| locked(idle).pop()) {
            return Ok(jailed);
        }
        let (scratch, mut grants) = (Scratch::new()?, self.jail.grants.clone());
        if !self.jail.is_jailed {
            // Such a server has never needed grants, so it gets those that stay within the case.
            (grants.write, grants.modify) = (Vec::from_iter(".".parse()), true);
        }
        let mut jail = scratch.jail(&self.jail, grants);
        let places = Places::new(home);
        // The jail opens the folder of a script, but `python3 -m NAME` names none.
        if self.entry.mcp.iter().flatten().any(|word| word == "-m")
            && !places.is_store(&places.real(&self.dir))
        {
            jail.roots.push(self.dir.clone());
        }
        let entry = HookEntry { env: None, uses_model: None, ..self.entry.clone() };
        let (dir, workspace, secrets) = (&self.dir, &scratch.workspace, &self.secrets);
        let mut hook = Hook::of_server(&entry, &Setting { home, dir, workspace, jail: &jail, secrets });
        hook.pins.clone_from(&self.pins);
        Ok(JailedHook { hook, scratch })
    }

    /// Ends a case's server, or keeps it if the case has left it clean.
    pub async fn end(&self, jailed: JailedHook, is_clean: bool) {
        match (&self.idle, jailed.hook.backend.server()) {
            (Some(idle), _) if is_clean => locked(idle).push(jailed),
            (_, Some(server)) => server.stop().await,
            (_, None) => {}
        }
    }
}
