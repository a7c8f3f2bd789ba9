//! Finds the hook that a person means by a name.

use anyhow::anyhow;

use super::record::{CauseKind, Hold, Owner};
use crate::{config::pause::HookId, hooks::set::HookSet, store::home::Home, types::keyword};

pub struct NamedHook {
    pub name: String,
    pub id: HookId,
    pub is_managed: bool,
}

impl NamedHook {
    /// Looks among the hooks of a folder, and then among those of the latest holds. Those may be of another folder, of
    /// a nested config, or of a flag that only the agent was given.
    pub fn find(home: &Home, here: &HookSet, name: &str) -> anyhow::Result<Self> {
        let configured = here.hooks.iter().filter(|hook| !hook.origin.is_empty());
        let mut known = Vec::from_iter(configured.map(|hook| Self {
            name: hook.name.to_string(),
            id: HookId::new(&hook.entry_name, &hook.origin),
            is_managed: hook.is_managed,
        }));
        for cause in Hold::all(home).into_iter().flat_map(|hold| hold.causes) {
            if cause.kind == CauseKind::Hook && known.iter().all(|hook| hook.name != cause.hook) {
                let is_managed = cause.owner == Owner::Managed;
                known.push(Self { name: cause.hook, id: cause.hook_id, is_managed });
            }
        }
        let exact = known.iter().position(|hook| hook.name == name);
        match exact.or_else(|| known.iter().position(|hook| keyword::same_word(&hook.name, name))) {
            Some(index) => Ok(known.swap_remove(index)),
            None => {
                let names = Vec::from_iter(known.iter().map(|hook| hook.name.as_str()));
                Err(anyhow!(keyword::unknown("hook", name, &names)))
            }
        }
    }
}
