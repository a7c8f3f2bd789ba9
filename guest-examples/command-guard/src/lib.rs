//! Sends a shell command to a person when it could destroy something that cannot be brought back.
//!
//! `shell_effects` says which programs a command would start. Each module here knows one kind of harm.
//! For files in the project, `work` asks `status` what would be lost, and `names` stands in when it cannot.

mod changes;
mod databases;
mod discards;
mod files;
mod git;
mod hosting;
mod names;
mod places;
mod secret_files;
mod system;
#[cfg(test)]
mod tests;
mod work;

use hookcage_sdk::{Action, Decision, Event, Hook, Result};
use shell_effects::{Alias, Place, Step, path, text::shown};

use git::{Branches, Git};
use work::Workspace;

struct CommandGuard;

impl Hook for CommandGuard {
    fn pre_tool_call(event: &Event) -> Result<Decision> {
        let list = |key: &str| {
            event.config[key].as_array().into_iter().flatten().filter_map(|item| item.as_str()).collect()
        };
        let settings = Settings {
            allow: list("allow"),
            hold: list("hold"),
            shared_branches: list("shared_branches"),
            branch: &event.branch,
            uses_status: true,
        };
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
    /// The branch that is checked out, if it is known.
    branch: &'a str,
    /// Without this, as in the unit tests, no host is called and every path is judged by name.
    uses_status: bool,
}

impl Settings<'_> {
    /// Why a person should look at this command.
    fn concern(&self, command: &str, place: &Place) -> Option<String> {
        let vouched_for = self.allow.contains(&command.trim());
        let mut workspace = Workspace::new(place, self.uses_status);
        let mut branches = Branches { shared: &self.shared_branches, current: self.branch.to_owned() };
        let mut concern = None;
        let traced = shell_effects::trace(command, place, &mut |step| {
            let fits = |globs: &[&str]| globs.iter().any(|glob| path::matches(glob, &step.line()));
            if concern.is_some() {
                return;
            }
            let git = if step.program == "git" { Git::of(step, place) } else { None };
            if fits(&self.hold) {
                concern = Some(format!("`{}` is on the `hold` list.", shown(&step.line())));
            } else if !vouched_for && !fits(&self.allow) {
                concern = harm(step, git.as_ref(), &branches, &mut workspace);
            }
            match git {
                Some(git) => git.note(&mut branches, &mut workspace.changes, place),
                None => workspace.changes.note(step, place),
            }
        });
        let unreadable = traced.err().filter(|_| !vouched_for);
        concern.or(unreadable.map(|why| format!("The command cannot be judged, since {why}.")))
    }
}

fn harm(step: &Step, git: Option<&Git>, branches: &Branches, workspace: &mut Workspace) -> Option<String> {
    if step.runs_foreign_code() {
        return Some("The command runs downloaded or encoded code that nobody has read.".to_owned());
    }
    let harm = match git {
        Some(git) => git.harm(branches, workspace),
        None if changes::is_plain(step) => None,
        None => databases::harm(step)
            .or_else(|| system::harm(step))
            .or_else(|| hosting::harm(step))
            .map(str::to_owned),
    };
    let harm = harm.or_else(|| files::harm(step, workspace))?;
    Some(format!("`{}` {harm}.", shown(&step.line())))
}

hookcage_sdk::export!(CommandGuard);
