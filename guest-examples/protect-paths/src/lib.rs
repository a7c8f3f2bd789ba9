//! Denies reading secrets, writing to listed paths, and changing which hooks run. Asks before an env file is
//! replaced.

mod defaults;
mod env_files;
mod names;
mod pattern;
mod rules;
mod secret_files;
#[cfg(test)]
mod tests;

use hookcage_sdk::{Action, Decision, Event, Hook, Result};
use shell_effects::{Access, Alias, Place, text::shown};

use env_files::EnvFiles;
use pattern::Extent;
use rules::Rules;

struct ProtectPaths;

impl Hook for ProtectPaths {
    fn pre_tool_call(event: &Event) -> Result<Decision> {
        let place = place_of(event, &event.cwd);
        let rules = Rules::new(event, &place);
        let (mut doubt, mut loss) = (None, None);
        for action in &event.actions {
            if let Action::Write { path, .. } | Action::Delete { path, .. } = action
                && loss.is_none()
                && env_files::is_endangered(path, &place)
                && !rules.is_excepted(path)
            {
                loss = Some(env_files::question(path));
            }
            let refusal = match action {
                Action::Read { path, .. } => rules.read(path),
                Action::Write { path, .. } => rules.file(Access::Overwrite, path, Extent::Path, true),
                // An edit tool shows the lines around its change.
                Action::Edit { path, .. } => [Access::Change, Access::Read]
                    .into_iter()
                    .find_map(|access| rules.file(access, path, Extent::Path, true)),
                Action::Delete { path, .. } => rules.file(Access::Delete, path, Extent::Tree, false),
                Action::Shell { command, cwd, .. } => {
                    let own_place = cwd.as_ref().map(|cwd| place_of(event, cwd));
                    let (mut refusal, mut env_files) = (None, EnvFiles::of_command(command));
                    let traced =
                        shell_effects::trace(command, own_place.as_ref().unwrap_or(&place), &mut |step| {
                            if refusal.is_none() {
                                refusal = rules.step(step, &env_files);
                            }
                            let endangered = env_files.note(step, &place);
                            if loss.is_none() {
                                let file = endangered.into_iter().find(|file| !rules.is_excepted(file));
                                loss = file.map(env_files::question);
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
        let doubt = doubt.map(|why| format!("Which files the command touches cannot be told, since {why}."));
        Ok(loss.or(doubt).map_or(Decision::Allow, Decision::escalate))
    }

    fn job_start(event: &Event) -> Result<Decision> {
        let place = place_of(event, &event.cwd);
        let rules = Rules::new(event, &place);
        let refusal = event.mentions().find_map(|path| match path.strip_prefix("~/") {
            Some(rest) => rules.read(&format!("{}/{rest}", event.home)).map(|_| path),
            None => rules.read(path).map(|_| path),
        });
        Ok(refusal.map_or(Decision::Allow, |path| {
            Decision::escalate(format!(
                "The prompt mentions @{}, so the model would get that protected file.",
                shown(path)
            ))
        }))
    }
}

fn place_of<'a>(event: &'a Event, cwd: &str) -> Place<'a> {
    Place {
        aliases: event.aliases.iter().filter_map(|alias| Alias::new(&alias.path, &alias.target)).collect(),
        variables: defaults::VARIABLES,
        ..Place::new(&event.home, &event.workspace, cwd)
    }
}

hookcage_sdk::export!(ProtectPaths);
