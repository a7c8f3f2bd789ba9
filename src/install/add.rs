//! Plans `add`: downloads and checks a hook, and drafts its entry.

use anyhow::{bail, ensure};

use super::{
    code::Code,
    detected::{self, ProjectHook},
    edit, grant_table, key_rule, managed,
    progress::StartProgress,
    proposal::{Proposal, as_written},
    requirements,
    target::{self, Target},
    terms::Terms,
};
use crate::{
    config::source::Source,
    detect,
    hooks::context::LoadContext,
    types::{
        json,
        manifest::{Asks, Name},
        text::ShowPath,
    },
};

/// Returns an entry that gives a hook all that it asks for, except for commands and tokens.
pub fn new_entry(target: &Target, name: &Name, source: &str, code: &Code) -> toml::Table {
    let fields = [("name", &**name), ("use", source)];
    let mut entry = fields.map(|(key, value)| (key.to_owned(), value.into())).into_iter().collect();
    grant_table::accept(&mut entry, &Asks::default(), &target.grantable(code.asks()));
    entry
}

/// Fetches a hook and returns the proposed entry for it, or one for each command that is detected for it. `argument`
/// is the source as the user typed it. Nothing is written until a proposal is committed.
pub async fn plan(
    context: &LoadContext,
    target: &Target,
    argument: &str,
    name: Option<Name>,
    terms: &Terms,
    start_progress: StartProgress,
) -> anyhow::Result<Vec<Proposal>> {
    let written = as_written(argument, target.layer.dir())?;
    let source = Source::parse(&written, target.layer.dir());
    let trusted = target.trusted_layer()?;
    let locks = || trusted.iter().chain([&target.layer]).map(|layer| &layer.lock);
    let key_of = |name: &str| key_rule::pinned(locks(), name, &written);
    let checks = terms.checks(key_of(name.as_deref().unwrap_or_default()))?;
    let checks = managed::admit(&target.layer, &source, checks)?;
    let code = Code::latest(&source, &checks, &start_progress(&source)).await?;
    let name = name.unwrap_or_else(|| code.name(&source));
    let config = target.layer.path.shown();
    // Adding a hook again must not bypass the checks that `update` applies to a new version.
    for layer in trusted.iter().chain([&target.layer]) {
        let Some((_, entry)) = target::find(layer, &name) else { continue };
        ensure!(
            entry.source.as_ref() == Some(&written),
            "{config} has another hook `{name}`; `hookcage update {name} --to SOURCE` replaces it, and \
             --name gives this one another name"
        );
        let accepted = target.trusted_hook(&name).and_then(|hook| hook.digest);
        let mut digests = layer.lock.last_pin_of(entry).map(|pin| pin.digest).into_iter().chain(accepted);
        ensure!(
            digests.all(|digest| Some(digest) == code.digest()),
            "{config} has `{name}` with other bytes; `hookcage update {name}` shows what changed"
        );
    }
    if let Err(key) =
        key_rule::check_unchanged(key_of(&name), code.pin(&name, &written).and_then(|pin| pin.key).as_ref())
    {
        bail!("`{name}` is pinned to a key; give it with --key {key}");
    }
    let mut entry = match target.entry(&name) {
        Some((index, _)) => edit::get(&target.layer.text, index)?,
        None => new_entry(target, &name, &written, &code),
    };
    terms.apply(&mut entry)?;
    let mut notes = Vec::new();
    for (command, ask) in &code.asks().commands {
        if ask.suggest.as_ref().is_some_and(|argv| grant_table::give_command(&mut entry, command, argv)) {
            notes.push(format!("The hook suggests the argv of `{command}`. --grant 'commands.{command}=COMMAND' gives another."));
        }
    }
    let proposal = Proposal::new(context, target, entry, code, &[])?.with_notes(notes);
    let is_incomplete = !requirements::unmet(&proposal.hook).is_empty();
    match &source {
        Source::Builtin(bundled) if is_incomplete && let Some(hook) = ProjectHook::named(bundled) => {
            with_detected_commands(context, target, hook, proposal).await
        }
        _ => requirements::check(&proposal.hook, &[]).map(|()| vec![proposal]),
    }
}

/// Makes a copy of an entry that lacks its command for each such command of the project.
async fn with_detected_commands(
    context: &LoadContext,
    target: &Target,
    hook: ProjectHook,
    bare: Proposal,
) -> anyhow::Result<Vec<Proposal>> {
    let dir = target.layer.dir();
    // One project's command would be wrong in all others that the user's own config applies to.
    let packages = if target.layer.is_project() { detect::packages(dir) } else { Vec::new() };
    let endings = json::items(&bare.hook.config["extensions"]);
    let commands = packages.iter().take(1).flat_map(|package| hook.commands(&package.found));
    let mut proposals: Vec<Proposal> = Vec::new();
    for command in
        commands.filter(|command| endings.iter().all(|ending| detected::formats(command, json::text(ending))))
    {
        let mut entry = bare.accepted.entry.clone();
        grant_table::give_command(&mut entry, hook.command_name(), &command.argv);
        if !proposals.is_empty() {
            let is_taken =
                |name: &Name| target.mentions(name) || proposals.iter().any(|other| other.name == *name);
            let name = detected::free_name(&[&format!("{}-{}", bare.name, command.tool)], is_taken);
            *grant_table::get_or_insert(&mut entry, "name", "") = name.to_string().into();
        }
        let code = Code::bundled(hook.name()).await?;
        let notes = vec![format!(
            "Its command was found in the project. --grant 'commands.{}=COMMAND' gives another.",
            hook.command_name()
        )];
        proposals.push(Proposal::new(context, target, entry, code, &[])?.with_notes(notes));
    }
    if proposals.is_empty() {
        let mut why = Vec::new();
        if let [here, nested @ ..] = &packages[..] {
            why.push(format!("No {} command was found in {}.", hook.command_name(), dir.shown()));
            why.extend(here.found.notes.iter().cloned());
            let in_packages = nested.iter().any(|package| !hook.commands(&package.found).is_empty());
            why.extend(in_packages.then(|| "`hookcage init` sets up those of its packages.".to_owned()));
        }
        requirements::check(&bare.hook, &why)?;
    }
    Ok(proposals)
}
