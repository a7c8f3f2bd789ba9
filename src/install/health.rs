//! Finds what is wrong with an entry's stored copies and dependencies, more thoroughly than a hook call can.

use super::{dependencies::needs, plugin::store};
use crate::{
    config::{entry::HookEntry, layer::Layer},
    hooks::script_file,
    store::home::Home,
};

/// Returns each problem with its fix. An entry that cannot load at all has none here, since loading reports that.
pub fn problems(home: &Home, layer: &Layer, entry: &HookEntry) -> Vec<String> {
    let home = &*layer.code_store(home);
    let opened = script_file::open(home, entry, Some((layer, 0)), layer.dir(), &mut Vec::new());
    let Ok(Some(source)) = opened else { return Vec::new() };
    let mut problems = Vec::new();
    if source.plugin.is_some() && source.digest.is_some_and(|digest| store::intact(home, digest).is_none()) {
        problems.push(format!(
            "its stored copy is missing or damaged; `{}` gets it again",
            layer.command("trust")
        ));
    }
    for need in needs::unmet(home, layer, entry, &source).iter().filter(|need| need.is_required) {
        problems.push(format!("it needs {need}; `{}` fetches that", layer.command("trust")));
    }
    problems
}
