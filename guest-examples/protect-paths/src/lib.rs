//! Denies reading secrets, writing to listed paths, and changing which hooks run.

mod pattern;
mod rules;
#[cfg(test)]
mod tests;

use std::cell::LazyCell;

use hookcage_sdk::{Action, Decision, Event, Hook, Result};
use shell_effects::{Access, Place};

use rules::Rules;

struct ProtectPaths;

impl Hook for ProtectPaths {
    fn pre_tool_call(event: &Event) -> Result<Decision> {
        // Most commands name no file, and making the patterns would be most of their cost.
        let rules = LazyCell::new(|| Rules::new(event));
        let mut doubt = None;
        for action in &event.actions {
            let refusal = match action {
                Action::Read { path, .. } => rules.file(Access::Read, path, false),
                Action::Write { path, .. } => rules.file(Access::Overwrite, path, false),
                // An edit tool shows the lines around its change.
                Action::Edit { path, .. } => {
                    rules.file(Access::Change, path, false).or_else(|| rules.file(Access::Read, path, false))
                }
                Action::Delete { path, .. } => rules.file(Access::Delete, path, true),
                Action::Shell { command, cwd, .. } => {
                    let place = Place::new(&event.home, &event.workspace, cwd.as_ref().unwrap_or(&event.cwd));
                    let mut refusal = None;
                    let traced = shell_effects::trace(command, &place, &mut |step| {
                        if refusal.is_none() && Rules::may_concern(step) {
                            refusal = rules.step(step);
                        }
                    });
                    doubt = doubt.or(traced.err());
                    refusal
                }
                _ => None,
            };
            if let Some(reason) = refusal {
                return Ok(Decision::deny(reason));
            }
        }
        Ok(doubt.map_or(Decision::Allow, |why| {
            Decision::escalate(format!("Which files the command touches cannot be told, since {why}."))
        }))
    }
}

hookcage_sdk::export!(ProtectPaths);
