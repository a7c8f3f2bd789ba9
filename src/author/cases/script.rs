//! Runs the cases of a script or a plugin. Each case gets a real workspace and a private home folder of its own, and
//! always runs in the jail, with nothing that leads out of those.

use std::path::Path;

use anyhow::anyhow;

use super::{
    case::Case,
    scratch::{JailedHook, Scratch},
};
use crate::{
    config::entry::HookEntry,
    confinement::{grants::JailGrants, hook::HookJail},
    hooks::hook::Hook,
    script::{hook::Folders, source::ScriptSource},
};

/// What a script hook is made from, again for each case.
#[derive(Clone)]
pub struct ScriptUnderTest {
    pub entry: HookEntry,
    pub source: ScriptSource,
    pub jail: HookJail,
    pub folders: Folders,
    /// Whether the hook has no entry. It then gets each grant that stays within the case.
    pub gets_all_grants: bool,
}

impl ScriptUnderTest {
    pub fn begin(&self, case: &Case) -> anyhow::Result<JailedHook> {
        let scratch = Scratch::new()?;
        let workspace = &scratch.workspace;
        let real = &self.folders.workspace;
        let moved = |path: &Path| Some(workspace.join(path.strip_prefix(real).ok()?));
        let start = self.folders.start.as_deref().and_then(moved);
        start.iter().try_for_each(std::fs::create_dir_all)?;

        let mut source = self.source.clone();
        // Such a handler cannot answer, and would outlive the case.
        source.handlers.retain(|handler| !handler.is_async);
        if source.plugin.is_none() {
            // A script that is named by `$CLAUDE_PROJECT_DIR` is still the one in the real project.
            let originals = [real].into_iter().chain(self.source.copies.keys());
            source
                .copies
                .extend(originals.filter_map(|path| Some((moved(path)?, self.source.relocate(path)))));
        }
        let jail = scratch.jail(&self.jail, self.grants(case));
        let folders = Folders { config: self.folders.config.clone(), workspace: workspace.clone(), start };
        let entry = HookEntry {
            events: self.entry.events.clone().filter(|_| source.plugin.is_none()),
            ..self.entry.clone()
        };
        let mut hook =
            Hook::of_script(&entry, source, jail, folders).map_err(|error| anyhow!(error.message))?;
        hook.events = self.entry.events.clone().or(hook.events);
        Ok(JailedHook { hook, scratch })
    }

    /// Names each handler that no case can reach.
    pub fn untested(&self) -> Vec<String> {
        let in_background = self.source.handlers.iter().filter(|handler| handler.is_async);
        let in_background = in_background
            .map(|handler| format!("the `async` handler on {} is not run in a case", handler.event.name()));
        let all = self.source.skipped.iter().map(ToString::to_string).chain(in_background);
        all.map(|why| format!("Hook {}: {why}.", self.jail.name)).collect()
    }

    fn grants(&self, case: &Case) -> JailGrants {
        let JailGrants { mut read, mut write, mut modify, .. } = self.jail.grants.clone();
        if self.gets_all_grants {
            let paths = case.steps.iter().chain([case]).flat_map(|step| step.given.files.keys());
            read = paths.filter_map(|path| path.parse().ok()).collect();
            (write, modify) = (Vec::from_iter(".".parse()), true);
        }
        JailGrants { read, write, modify, ..JailGrants::default() }
    }
}
