//! Finds the pauses of single hooks and the exceptions that apply in a folder, for `list` and `doctor`.

use std::path::Path;

use super::exceptions::{self, Exception};
use crate::{
    config::{pause::HookPause, project::workspace_of},
    hooks::set::HookSet,
    store::home::Home,
    types::text,
};

pub struct InForce {
    pub pauses: Vec<HookPause>,
    pub exceptions: Vec<Exception>,
}

impl InForce {
    /// `hook_set` has the hooks of `dir`.
    pub fn at(home: &Home, dir: &Path, hook_set: &HookSet) -> Self {
        let repository = exceptions::repository_of(&workspace_of(home, dir));
        let (mut pauses, mut exceptions) = (HookPause::current(home), exceptions::all(home));
        pauses.retain(|pause| {
            // A nested config's hook, or one that an agent's flag adds, is not in the set.
            let config = Path::new(&pause.hook_id.config);
            config.starts_with(&repository)
                || !config.is_absolute()
                || hook_set
                    .hooks
                    .iter()
                    .any(|hook| !hook.is_managed && pause.is_of(&hook.entry_name, &hook.origin))
        });
        exceptions.retain(|exception| exception.repository == repository);
        Self { pauses, exceptions }
    }

    /// Names the exceptions in one line, if there are any.
    pub fn exceptions_in_short(&self) -> Option<String> {
        let named = Vec::from_iter(
            self.exceptions.iter().map(|exception| format!("{} of {}", exception.id, exception.hook)),
        );
        let count = text::count(named.len(), "lasting exception");
        let named = text::one_line(&text::clip(&named.join(", "), 200));
        (!named.is_empty()).then(|| format!("You have {count} here: {named}. `hookcage approve` shows each."))
    }
}
