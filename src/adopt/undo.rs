//! Undoes `adopt`. A file that nobody has edited since gets its old bytes, and any other keeps its edits.
//!
//! The agent gets its hooks back before their entries are removed, so that a crash leaves no guard off.

use std::path::PathBuf;

use anyhow::Context;

use super::{
    journal::{Adoption, Journal, OldFile},
    project::Project,
    settings_edit::SettingsEdit,
};
use crate::{
    config::{lock, trust::Trusted},
    dialects::{agent::Agent, hook_sources::protocol},
    hooks::{context::LoadContext, set::HookSet},
    install::{edit, target::Target},
    setup::wiring,
    store::{batch::Batch, home::Home},
    types::text::ShowPath,
};

/// Returns these agents' adoptions for the user and for the current project, newest first.
pub fn plan(home: &Home, agents: &[Agent]) -> anyhow::Result<Vec<Adoption>> {
    let root = Project::here(home)?.root;
    let is_here = |adoption: &Adoption| {
        agents.contains(&adoption.agent) && adoption.project.as_ref().is_none_or(|project| *project == root)
    };
    Ok(Journal::load(home)?.adoptions.into_iter().rev().filter(is_here).collect())
}

/// Checks whether any adopted hook runs through these settings' entries of hookcage.
pub fn relies_on(home: &Home, settings: &wiring::Target) -> bool {
    Journal::load(home)
        .is_ok_and(|journal| journal.adoptions.iter().any(|adoption| runs_through(adoption, settings)))
}

pub fn runs_through(adoption: &Adoption, settings: &wiring::Target) -> bool {
    let project = adoption.project.as_ref().filter(|_| !adoption.needs_user_wiring);
    adoption.agent == settings.agent && !adoption.hooks.is_empty() && project == settings.project.as_ref()
}

/// Undoes one adoption out of `all` that are to be undone, and returns what the person should know.
pub async fn revert(home: &Home, planned: &Adoption, all: &[Adoption]) -> anyhow::Result<Vec<String>> {
    let _lock = Journal::lock(home).await?;
    let (mut journal, mut notes) = (Journal::load(home)?, Vec::new());
    let Some(index) = journal.adoptions.iter().rposition(|stored| stored == planned) else {
        return Ok(notes);
    };
    let mut adoption = journal.adoptions.remove(index);
    let is_heir = |other: &&mut Adoption| {
        other.agent == planned.agent && other.needs_user_wiring && !all.contains(other)
    };
    if let Some(heir) = journal.adoptions.iter_mut().find(is_heir) {
        hand_over_wiring(home, &mut adoption, heir).await?;
    }
    restore_settings(home, &adoption, &mut notes).await?;
    remove_entries(home, &adoption, &mut notes).await?;
    journal.save(home).map(|()| notes)
}

/// Undoes the adoptions in order, and returns what the person should know.
pub async fn undo(context: &LoadContext, adoptions: &[Adoption]) -> anyhow::Result<Vec<String>> {
    let mut notes = Vec::new();
    for adoption in adoptions {
        notes.extend(revert(&context.home, adoption, adoptions).await?);
    }
    let hook_set = HookSet::in_folder(context, &std::env::current_dir()?);
    let unwired =
        adoptions.iter().flat_map(|adoption| adoption.wired.iter().map(|wired| wired.target(adoption.agent)));
    for settings in unwired.filter(|settings| settings.entries().is_empty()) {
        let agent = settings.agent;
        let has_hooks = hook_set.hooks.iter().any(|hook| hook.matcher.accepts_agent(agent.name()));
        if has_hooks && wiring::Target::new(agent, None).entries().is_empty() {
            notes.push(format!(
                "hookcage is no longer in {}, so your other hooks do not run under {}. `{}` wires it again.",
                settings.path.shown(),
                agent.dialect().title(),
                settings.setup_command()
            ));
        }
    }
    Ok(notes)
}

/// Leaves hookcage's entries in the user's settings, because another project's adopted hooks run through them. That
/// adoption's undo removes them.
async fn hand_over_wiring(home: &Home, adoption: &mut Adoption, heir: &mut Adoption) -> anyhow::Result<()> {
    let path = wiring::Target::new(adoption.agent, None).path;
    let old = adoption.files.extract_if(.., |file| file.path == path).next().filter(OldFile::is_unedited);
    heir.wired.extend(adoption.wired.extract_if(.., |wired| wired.path == path));
    if adoption.settings == path {
        put_back(home, adoption).await?;
    }
    if let Some(old) = old.filter(|_| heir.file(&path).is_none()) {
        heir.files.push(OldFile { written: Vec::new(), ..old });
        heir.track(&path)?.note_written()?;
    }
    Ok(())
}

async fn restore_settings(home: &Home, adoption: &Adoption, notes: &mut Vec<String>) -> anyhow::Result<()> {
    match adoption.file(&adoption.settings).filter(|file| file.is_unedited()) {
        Some(file) => file.restore(home).await?,
        None if put_back(home, adoption).await? => {
            let again =
                protocol::trusts_by_position(adoption.agent).then_some(" Check that the agent trusts them.");
            let path = adoption.settings.shown();
            notes.push(format!(
                "{path} was edited since, and keeps those edits beside its hooks.{}",
                again.unwrap_or_default()
            ));
        }
        None => {}
    }
    // These are settings whose entries `adopt` brought up to date, or added.
    let is_other =
        |file: &&OldFile| !config_files(adoption).contains(&file.path) && file.path != adoption.settings;
    for file in
        adoption.files.iter().filter(is_other).filter(|file| file.bytes.is_some() && file.is_unedited())
    {
        file.restore(home).await?;
    }
    for wired in &adoption.wired {
        let settings = wired.target(adoption.agent);
        if !settings.entries().is_empty() {
            settings.unwire(home).await?;
        }
    }
    Ok(())
}

/// Adds the hooks to the settings as they are now, and returns whether the file changed.
async fn put_back(home: &Home, adoption: &Adoption) -> anyhow::Result<bool> {
    let (mut batch, path) = (Batch::begin(home).await?, &adoption.settings);
    let settings = SettingsEdit::open(adoption.agent, path)?;
    let before = settings.text();
    for moved in &adoption.hooks {
        settings
            .restore(&moved.handler)
            .with_context(|| format!("{} was left untouched; mend it", path.shown()))?;
    }
    let text = settings.text();
    if text != before {
        batch.shared(path, text.as_bytes())?;
    }
    batch.commit().map(|()| text != before)
}

fn config_files(adoption: &Adoption) -> [PathBuf; 2] {
    [adoption.config.clone(), lock::path(&adoption.config)]
}

async fn remove_entries(home: &Home, adoption: &Adoption, notes: &mut Vec<String>) -> anyhow::Result<()> {
    if adoption.hooks.is_empty() {
        return Ok(());
    }
    let (config, paths) = (&adoption.config, config_files(adoption));
    let unedited =
        Vec::from_iter(paths.iter().filter_map(|path| adoption.file(path)).filter(|file| file.is_unedited()));
    let mut target = Target::open(home, config, adoption.project.is_some())?;
    for (name, run) in adoption.hooks.iter().filter_map(|moved| moved.entry.as_ref()) {
        let entry = target.entry(name).map(|(index, _)| edit::get(&target.layer.text, index)).transpose()?;
        if entry.is_some_and(|entry| entry.get("run").is_none_or(|now| now.to_string() != *run)) {
            notes.push(format!("{name} in {} now runs something else, so it stays.", config.shown()));
        } else if target.mentions(name) {
            target = target.commit(home, name, None).await?;
        }
    }
    if !adoption.was_trusted && holds_nothing(&target)? {
        Trusted::revoke(home, config)?;
    }
    for file in unedited {
        file.restore(home).await?;
    }
    Ok(())
}

/// Checks whether a project's trusted copy is left with no setting at all.
fn holds_nothing(target: &Target) -> anyhow::Result<bool> {
    Ok(target.trusted_layer()?.is_some_and(|layer| layer.file == Default::default()))
}
