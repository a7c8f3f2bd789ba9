//! Sends a shell command to a person when it could destroy something that cannot be brought back.
//!
//! `shell_effects` says which programs a command would start. Each module here knows one kind of harm.

mod databases;
mod files;
mod git;
mod places;
mod system;
#[cfg(test)]
mod tests;

use hookcage_sdk::{Action, Decision, Event, Hook, Result};
use shell_effects::{Alias, Place, Step, path, text::shown};

struct CommandGuard;

impl Hook for CommandGuard {
    fn pre_tool_call(event: &Event) -> Result<Decision> {
        let list = |key: &str| {
            event.config[key].as_array().into_iter().flatten().filter_map(|item| item.as_str()).collect()
        };
        let settings =
            Settings { allow: list("allow"), hold: list("hold"), shared_branches: list("shared_branches") };
        let concern = event.actions.iter().find_map(|action| {
            let Action::Shell { command, cwd, .. } = action else { return None };
            let mut place = Place::new(&event.home, &event.workspace, cwd.as_ref().unwrap_or(&event.cwd));
            for alias in &event.aliases {
                if let Some(alias) = Alias::new(&alias.path, &alias.target) {
                    place.aliases.push(alias);
                }
            }
            settings.concern(command, &place)
        });
        Ok(concern.map_or(Decision::Allow, Decision::escalate))
    }
}

#[derive(Default)]
struct Settings<'a> {
    allow: Vec<&'a str>,
    hold: Vec<&'a str>,
    shared_branches: Vec<&'a str>,
}

impl Settings<'_> {
    /// Why a person should look at this command.
    fn concern(&self, command: &str, place: &Place) -> Option<String> {
        let vouched_for = self.allow.contains(&command.trim());
        let mut concern = None;
        let traced = shell_effects::trace(command, place, &mut |step| {
            let fits = |globs: &[&str]| globs.iter().any(|glob| path::matches(glob, &step.line()));
            if concern.is_some() {
                return;
            }
            if fits(&self.hold) {
                concern = Some(format!("`{}` is on the `hold` list.", shown(&step.line())));
            } else if !vouched_for {
                concern = self.harm(step, place).filter(|_| !fits(&self.allow));
            }
        });
        let unreadable = traced.err().filter(|_| !vouched_for);
        concern.or(unreadable.map(|why| format!("The command cannot be judged, since {why}.")))
    }

    fn harm(&self, step: &Step, place: &Place) -> Option<String> {
        if step.runs_foreign_code() {
            return Some("The command runs downloaded or encoded code that nobody has read.".to_owned());
        }
        let harm = git::harm(step, place, &self.shared_branches)
            .or_else(|| databases::harm(step))
            .or_else(|| system::harm(step))
            .map(str::to_owned)
            .or_else(|| files::harm(step, place))?;
        Some(format!("`{}` {harm}.", shown(&step.line())))
    }
}

hookcage_sdk::export!(CommandGuard);
