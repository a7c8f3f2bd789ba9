//! Prepares and commits a `Proposal`: an entry that `add` or `update` has checked, and that needs the user's
//! consent.

use std::{path::Path, sync::Arc};

use anyhow::{Context, anyhow, ensure};

use super::{
    code::{self, Code},
    dependencies::{
        downloads::Downloads,
        needs::{self, Need},
    },
    edit,
    script_copy::ScriptCopy,
    target::{Accepted, Target},
};
use crate::{
    config::{layer::Layer, pin::Pin, plugin_address::PluginAddress, source::Source},
    hooks::{context::LoadContext, hook::Hook, set::HookSet},
    types::{address::Address, event::EventKind, manifest::Name},
    wasm::file::HookFile,
};

/// Converts a source from the command line into the value of `use` for a config in `dir`.
pub fn as_written(argument: &str, dir: &Path) -> anyhow::Result<String> {
    let source = Source::from_argument(argument);
    let Source::File(path) = &source else {
        return if PluginAddress::looks_like_one(argument) {
            argument.parse().map(|address: PluginAddress| address.to_string()).map_err(|why| anyhow!(why))
        } else if Address::looks_like_address(argument) {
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
    let relative = relative.map(|path| if path.as_os_str().is_empty() { ".".into() } else { path });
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
    /// What is fetched once the user agrees.
    pub dependencies: Vec<Need>,
    /// Where each command comes from that the user did not give.
    pub notes: Vec<String>,
    /// A config that holds only this entry.
    layer: Arc<Layer>,
}

const HINT: &str = "the entry would not work; --set and --grant fill it in";

impl Proposal {
    /// Checks the entry against its code. `kept` lists the project files that keep their trusted pins instead of
    /// being pinned again.
    pub fn new(
        context: &LoadContext,
        target: &Target,
        entry: toml::Table,
        code: Code,
        kept: &[Pin],
    ) -> anyhow::Result<Self> {
        let mut layer = layer_with(target, &entry)?;
        let first = layer.file.hooks.first().context(HINT)?;
        let pin = code.pin(&first.name(), first.source.as_deref().unwrap_or_default());
        layer.lock.hooks.extend(pin.clone());
        let layer = Arc::new(layer);
        let parsed = layer.file.hooks.first().context(HINT)?;
        target.check_permit(parsed)?;
        let (name, hook_set) = (parsed.name(), code::hooks_for_review(context, &layer, |_| Some(&code)));
        if let Some(error) = hook_set.load_errors().pop() {
            return Err(anyhow!(error).context(HINT));
        }
        code.check_options(parsed).context(HINT)?;
        check_guards(context, &layer, &code)?;
        let hook = hook_set.hooks.first().context(HINT)?.clone();
        let unmet = |source| needs::unmet(&context.home, &layer, parsed, source);
        let dependencies = hook.backend.script().map(unmet).unwrap_or_default();
        let trusted = code.trusted(Pin::all_keeping(parsed, layer.dir(), kept)?);
        let accepted = Accepted { entry, code: Some(code), pin, trusted, is_another_hook: false };
        Ok(Self { name, hook, accepted, dependencies, notes: Vec::new(), layer })
    }

    pub fn with_notes(self, notes: Vec<String>) -> Self {
        Self { notes, ..self }
    }

    /// Proposes a `run` entry, with the project's files that it loads as they are now.
    pub fn of_script(context: &LoadContext, target: &Target, entry: toml::Table) -> anyhow::Result<Self> {
        let layer = layer_with(target, &entry)?;
        let copy = ScriptCopy::take(&context.home, &layer, layer.file.hooks.first().context(HINT)?)?;
        Self::new(context, target, entry, Code::Script(copy), &[])
    }

    /// Fetches the dependencies. Call it only after the user has agreed.
    pub async fn fetch(&self, context: &LoadContext) -> anyhow::Result<Downloads> {
        let entry = self.layer.file.hooks.first().context(HINT)?;
        Downloads::fetch(&context.home, &self.layer, entry, &self.dependencies).await
    }

    /// Fetches the dependencies, and writes the entry, its pin and its trusted copy. Returns the target as it is
    /// afterwards.
    pub async fn commit(&self, context: &LoadContext, target: &Target) -> anyhow::Result<Target> {
        self.commit_with(context, target, &self.fetch(context).await?).await
    }

    pub async fn commit_with(
        &self,
        context: &LoadContext,
        target: &Target,
        downloads: &Downloads,
    ) -> anyhow::Result<Target> {
        // A hook that cannot run must never be written into a config.
        self.hook.backend.compile(context).await.map_err(|why| anyhow!(why))?;
        let target = target.commit_with(&context.home, &self.name, Some(&self.accepted), downloads).await?;
        // Opening the stored copy caches its digest, so that the first call need not hash it.
        if let Some(file) = self.hook.backend.file() {
            HookFile::stored(&context.home, &Source::File(file.label.clone().into()), file.digest);
        }
        Ok(target)
    }
}

fn layer_with(target: &Target, entry: &toml::Table) -> anyhow::Result<Layer> {
    let layer = Layer::parse(&target.layer.path, edit::put("", None, entry)?).context(HINT)?;
    Ok(if target.layer.is_project() { layer.under_review() } else { layer })
}

/// Refuses a plugin with a handler that may be a guard and that cannot start, since it would hold every call.
fn check_guards(context: &LoadContext, layer: &Arc<Layer>, code: &Code) -> anyhow::Result<()> {
    let Some((plugin, entry)) = code.plugin().zip(layer.file.hooks.first()) else { return Ok(()) };
    let mut source = plugin.source.clone();
    source.handlers.retain(|handler| {
        !handler.is_async && matches!(handler.event.kind(), EventKind::PreToolCall | EventKind::JobStart)
    });
    let guards = HookSet::for_review(context, layer.clone(), &[].into(), &[(entry.name(), source)].into());
    let missing = Vec::from_iter(guards.hooks.iter().flat_map(|hook| hook.backend.missing()));
    ensure!(
        missing.is_empty(),
        "{} cannot run: {}",
        entry.name(),
        plugin.without_folder(&missing.join("; "))
    );
    Ok(())
}
