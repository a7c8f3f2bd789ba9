//! Prepares and commits a `Proposal`: an entry that `add` or `update` has checked, and that needs the user's
//! consent.

use std::{collections::BTreeMap, path::Path, sync::Arc};

use anyhow::{Context, anyhow};

use super::{
    edit,
    fetch::Fetched,
    target::{Accepted, Target},
};
use crate::{
    config::{layer::Layer, pin::Pin, source::Source},
    hooks::{context::LoadContext, hook::Hook, set::HookSet},
    types::{address::Address, manifest::Name},
    wasm::file::HookFile,
};

/// Converts a source from the command line into the value of `use` for a config in `dir`.
pub fn as_written(argument: &str, dir: &Path) -> anyhow::Result<String> {
    let source = Source::from_argument(argument);
    let Source::File(path) = &source else {
        return if Address::looks_like_address(argument) {
            argument.parse().map(|address: Address| address.to_string()).map_err(|why| anyhow!(why))
        } else {
            Ok(source.unescaped())
        };
    };
    if let Some(reference) = Address::bare(argument).filter(|_| !path.exists()) {
        return Ok(reference.to_string());
    }
    let root = dir.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(dir);
    // Within a checkout a relative path works for everyone who has it.
    let relative =
        dir.ancestors().take_while(|folder| folder.starts_with(root)).enumerate().find_map(|(up, folder)| {
            Some(Path::new(&"../".repeat(up)).join(path.strip_prefix(folder).ok()?))
        });
    let written = relative.filter(|short| Source::parse(&short.to_string_lossy(), dir) == source);
    written
        .as_ref()
        .unwrap_or(path)
        .to_str()
        .map(str::to_owned)
        .context("the path is not UTF-8; rename the file")
}

pub struct Proposal {
    pub name: Name,
    pub hook: Arc<Hook>,
    pub accepted: Accepted,
}

impl Proposal {
    /// Checks the entry against the hook's manifest. `kept` lists the project files that keep their trusted
    /// pins instead of being pinned again.
    pub fn new(
        context: &LoadContext,
        target: &Target,
        entry: toml::Table,
        fetched: &Fetched,
        kept: &[Pin],
    ) -> anyhow::Result<Self> {
        let hint = "the entry would not work; --set and --grant fill it in";
        let layer = Layer::parse(&target.layer.path, edit::put("", None, &entry)?).context(hint)?;
        let layer = Arc::new(if target.layer.is_project() { layer.under_review() } else { layer });
        let parsed = layer.file.hooks.first().context(hint)?;
        let (name, file) = (parsed.name(), fetched.file.clone());
        let hook_set =
            HookSet::for_review(context, layer.clone(), &BTreeMap::from([(name.clone(), file.clone())]));
        if let Some(error) = hook_set.load_errors().pop() {
            return Err(anyhow!(error).context(hint));
        }
        let mut files = Pin::all(parsed, layer.dir())?;
        for pin in &mut files {
            if let Some(old) = kept.iter().find(|old| old.path == pin.path) {
                pin.clone_from(old);
            }
        }
        let pin = fetched.pin(&name, parsed.source.as_deref().unwrap_or_default());
        let hook = hook_set.hooks.first().context(hint)?.clone();
        Ok(Self { name, hook, accepted: Accepted { entry, file, pin, files, is_another_hook: false } })
    }

    /// Writes the entry, its pin and its trusted copy. Returns the target as it is afterwards.
    pub async fn commit(&self, context: &LoadContext, target: &Target) -> anyhow::Result<Target> {
        // A hook that cannot run must never be written into a config.
        self.hook.backend.compile(context).await.map_err(|why| anyhow!(why))?;
        let target = target.commit(&context.home, &self.name, Some(&self.accepted)).await?;
        // Opening the stored copy caches its digest, so that the first call need not hash it.
        let file = &self.accepted.file;
        HookFile::stored(&context.home, &Source::File(file.label.clone().into()), file.digest);
        Ok(target)
    }
}
