//! Plans what `init` adds to one config, and which of its entries it trusts.

use crate::{
    config::{
        entry::{HookEntry, Mode},
        layer::Layer,
        trust,
    },
    detect::found::Found,
    hooks::context::LoadContext,
    install::{
        add,
        code::Code,
        detected::{self, ProjectHook},
        edit, grant_table,
        proposal::Proposal,
        target::{self, Target},
    },
    types::{command_grant::CommandOffer, manifest::Name},
};

pub const GUARDS: [&str; 3] = ["command-guard", "protect-paths", "redact-secrets"];

pub struct ConfigPlan {
    pub target: Target,
    trusted: Option<Layer>,
    /// The entries that the config has and that become trusted, in their order, and then the new ones.
    pub proposals: Vec<Proposal>,
}

impl ConfigPlan {
    /// Proposes to trust those entries of a project's config that `init` could have written itself, as in a
    /// teammate's clone. Any other entry, and any change to a trusted one, is left for `trust` to review.
    pub async fn new(context: &LoadContext, target: Target) -> anyhow::Result<Self> {
        let mut proposals = Vec::new();
        for (index, entry) in target.layer.file.hooks.iter().enumerate() {
            let is_new = target.layer.is_project() && target.trusted_hook(&entry.name()).is_none();
            let Some(hook) = detected::bundled_name(entry).filter(|hook| is_new && is_plain(hook, entry))
            else {
                continue;
            };
            let table = edit::get(&target.layer.text, index)?;
            let mut proposal = Proposal::new(context, &target, table, Code::bundled(&hook).await?, &[])?;
            // A teammate's release may bundle other bytes. The lock stays as it is, since each release runs its own.
            if let Some(pin) = target.layer.lock.hooks.iter().find(|pin| pin.name == proposal.name) {
                proposal.accepted.pin = Some(pin.clone());
            }
            proposals.push(proposal);
        }
        Ok(Self { trusted: target.trusted_layer()?, target, proposals })
    }

    pub fn is_new(&self, proposal: &Proposal) -> bool {
        self.target.entry(&proposal.name).is_none()
    }

    pub fn is_ignored(&self, context: &LoadContext) -> bool {
        self.target.trusted.is_none() && trust::is_ignored(&context.home, &self.target.layer.path)
    }

    /// Checks whether the config has a bundled hook. One that an edit has removed still runs from the trusted copy,
    /// perhaps with stricter settings, so it counts until `trust` has reviewed that.
    pub fn uses(&self, hook: &str) -> bool {
        let trusted = self.trusted.iter().filter(|_| self.target.layer.path.exists());
        let mut entries = trusted.chain([&self.target.layer]).flat_map(|layer| &layer.file.hooks);
        entries.any(|entry| detected::uses(entry, hook))
    }

    pub async fn add_guard(&mut self, context: &LoadContext, guard: &str) -> anyhow::Result<()> {
        self.add(context, guard, &[guard], None).await
    }

    /// Adds a hook for each command that no entry of this config, nor one of `outer`, already stands for. `suffix`
    /// tells a package's hooks from the root's.
    pub async fn add_commands(
        &mut self,
        context: &LoadContext,
        found: &Found,
        outer: &[&HookEntry],
        suffix: &str,
    ) -> anyhow::Result<()> {
        for hook in ProjectHook::ALL {
            for command in hook.commands(found) {
                let mut entries = self.target.layer.file.hooks.iter().chain(outer.iter().copied());
                if !entries.any(|entry| hook.is_done_by(entry, command)) {
                    let name = format!("{}{suffix}", hook.name());
                    let names = [&*name, &format!("{name}-{}", command.tool)];
                    self.add(context, hook.name(), &names, Some((hook.command_name(), &command.argv)))
                        .await?;
                }
            }
        }
        Ok(())
    }

    async fn add(
        &mut self,
        context: &LoadContext,
        hook: &str,
        names: &[&str],
        command: Option<(&str, &[String])>,
    ) -> anyhow::Result<()> {
        let is_taken = |name: &Name| {
            let trusted = self.trusted.as_ref().and_then(|layer| target::find(layer, name));
            self.target.entry(name).is_some()
                || trusted.is_some_and(|(_, entry)| !detected::uses(entry, hook))
                || self.proposals.iter().any(|proposal| proposal.name == *name)
        };
        let (name, code) = (detected::free_name(names, is_taken), Code::bundled(hook).await?);
        let mut entry = add::new_entry(&self.target, &name, &format!("builtin:{hook}"), &code);
        if let Some((name, argv)) = command {
            grant_table::give_command(&mut entry, name, argv);
        }
        self.proposals.push(Proposal::new(context, &self.target, entry, code, &[])?);
        Ok(())
    }
}

/// Checks whether an entry is one of the hooks that `init` installs, with no command whose jail is widened.
fn is_plain(hook: &str, entry: &HookEntry) -> bool {
    let mut commands = entry.grant.iter().flat_map(|grant| grant.commands.values());
    (GUARDS.contains(&hook) || ProjectHook::named(hook).is_some())
        && commands.all(|command| matches!(command, CommandOffer::Argv(_)))
}

/// Checks whether an entry's answers count, for all that its hook takes.
pub fn is_in_full_force(entry: &HookEntry) -> bool {
    entry.mode != Some(Mode::Monitor) && entry.matcher.is_none() && entry.events.is_none()
}
