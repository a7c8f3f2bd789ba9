//! What `add`, `update` and `remove` share: their flags, and an entry on its way into a config.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, anyhow, bail};

use super::{console, grants, hook_flags, progress::Step, summary::Summary};
use crate::{
    config::{layers::Layer, pin::Pin, source::Source},
    hooks::{hook::Hook, set::HookSet},
    install::{
        edit,
        fetch::{Checks, Fetched},
        grant_table,
        target::{Accepted, Target},
    },
    pipeline::host::{Host, Options},
    store::file,
    types::{address::Address, digest::Digest, key::Key, keyword, manifest::Name, text},
    wasm::file::HookFile,
};

#[derive(clap::Args)]
#[group(skip)]
pub struct Place {
    /// Change your own config, and not the project's
    #[arg(long)]
    pub user: bool,
    /// Change this config [env: HOOKCAGE_CONFIG]
    #[arg(long, value_name = "FILE", conflicts_with = "user")]
    config: Option<PathBuf>,
    /// Accept without a question
    #[arg(long, short)]
    pub yes: bool,
}

impl Place {
    pub fn host(&self) -> anyhow::Result<Host> {
        let options = Options { config: self.config.clone(), one_shot: true, ..Options::default() };
        if self.user { Host::at(crate::store::home::Home::from_env(), options) } else { Host::new(options) }
    }

    pub fn targets(&self, host: &Host) -> anyhow::Result<Vec<Target>> {
        if self.user { Ok(vec![Target::own(host.context())?]) } else { Target::all(host.context()) }
    }
}

/// The error for a name that none of these configs has.
pub fn unknown_hook(name: &str, targets: &[Target]) -> anyhow::Error {
    let names: Vec<Name> =
        targets.iter().flat_map(|target| &target.layer.file.hooks).map(|entry| entry.name()).collect();
    match names.is_empty() {
        true => anyhow!("there is no hook here; `hookcage add` installs one"),
        false => {
            anyhow!(keyword::unknown("hook", name, &names.iter().map(|name| &**name).collect::<Vec<_>>()))
        }
    }
}

#[derive(clap::Args)]
#[group(skip)]
pub struct Terms {
    /// Refuse a file with any other SHA-256
    #[arg(long, value_name = "HEX")]
    sha256: Option<Digest>,
    /// Refuse a file that this minisign key did not sign, now and in every update: the key, or its file
    #[arg(long, value_name = "KEY")]
    key: Option<String>,
    /// Give an argv or a token, or narrow a grant: 'commands.test=cargo test', read=false
    #[arg(long = "grant", value_name = "KEY[=VALUE]")]
    grants: Vec<String>,
    /// Set one of the hook's own settings: max_items=5
    #[arg(long = "set", value_name = "KEY=VALUE")]
    settings: Vec<String>,
}

impl Terms {
    pub fn are_given(&self) -> bool {
        self.sha256.is_some() || self.key.is_some() || self.change_the_entry()
    }

    pub fn change_the_entry(&self) -> bool {
        !self.grants.is_empty() || !self.settings.is_empty()
    }

    /// `pinned` is the key that this hook is already held to.
    pub fn checks(&self, pinned: Option<&Key>) -> anyhow::Result<Checks> {
        let read = |given: &String| match given.parse::<Key>() {
            Ok(key) => Ok(key),
            Err(why) => {
                let text =
                    file::read_typed(Path::new(given))?.ok_or_else(|| anyhow!("--key: {why}, nor a file"))?;
                text.parse().map_err(|why| anyhow!("{given}: {why}; give the .pub file"))
            }
        };
        let key = self.key.as_ref().map(read).transpose()?;
        if let Some(pinned) = pinned.filter(|pinned| key.as_ref().is_some_and(|key| key != *pinned)) {
            bail!(
                "the hook is pinned to the key {pinned}; to take another, `hookcage remove` it and add it again"
            );
        }
        Ok(Checks { digest: self.sha256, key: key.or(pinned.cloned()) })
    }

    pub fn apply(&self, entry: &mut toml::Table) -> anyhow::Result<()> {
        let grants = hook_flags::grant_lines(&self.grants)?;
        hook_flags::offer(&grants)?;
        grant_table::lay_over(entry, "grant", &grants)?;
        for setting in &self.settings {
            let wrong = || format!("--set {setting}: write it like max_items=5");
            let (key, value) = setting.split_once('=').with_context(wrong)?;
            let value = value.trim().parse().unwrap_or_else(|_| toml::Value::from(value));
            grant_table::lay_over(entry, "config", &format!("{key} = {value}")).with_context(wrong)?;
        }
        Ok(())
    }
}

/// A command-line argument, as `use` says it in a config in `dir`.
pub fn as_written(argument: &str, dir: &Path) -> anyhow::Result<String> {
    let source = Source::from_argument(argument);
    let Source::File(path) = &source else {
        return match Address::is_meant(argument) {
            true => argument.parse().map(|address: Address| address.to_string()).map_err(|why| anyhow!(why)),
            false => Ok(source.to_string()),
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
    name: Name,
    hook: Arc<Hook>,
    accepted: Accepted,
}

impl Proposal {
    /// Checks the entry against the hook's manifest. `kept` are the project files that stay pinned
    /// as they were trusted.
    pub fn new(
        host: &Host,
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
        let hook_set = HookSet::for_review(
            host.context(),
            layer.clone(),
            &BTreeMap::from([(name.clone(), file.clone())]),
        );
        if let Some(error) = hook_set.load_errors().pop() {
            return Err(anyhow!(error).context(hint));
        }
        let mut files = Pin::all(parsed, layer.dir())?;
        for pin in &mut files {
            kept.iter().find(|old| old.path == pin.path).into_iter().for_each(|old| pin.clone_from(old));
        }
        let pin = fetched.pin(&name, parsed.source.as_deref().unwrap_or_default());
        let hook = hook_set.hooks.first().context(hint)?.clone();
        Ok(Self { name, hook, accepted: Accepted { entry, file, pin, files } })
    }

    pub fn show(&self, target: &Target) {
        let summary = Summary::of_hook(&self.hook);
        console::say(summary.text());
        let Accepted { pin, files, .. } = &self.accepted;
        match &pin.key {
            Some(key) => console::say(format!("  signed   by {key}")),
            None if Address::is_meant(&pin.source) => {
                console::say("  signed   not checked; --key takes its publisher's minisign key");
            }
            None => {}
        }
        if target.layer.is_project() {
            for file in files {
                console::say(format!("  pinned   {}", text::one_line(&file.path.to_string_lossy())));
            }
            if !files.is_empty() {
                console::say(format!("  note     {}", grants::LOADS_ARE_NOT_PINNED));
            }
            if Path::new(&pin.source).is_absolute() {
                console::say("  note     The file lies outside the project, so a teammate will not have it.");
            }
        }
        for asked in summary.grants.iter().filter(|asked| asked.granted == Some(false)) {
            let value = match &*asked.grant {
                "http" => "=HOST",
                grant if grant.starts_with("commands.") => "=COMMAND",
                _ => continue,
            };
            console::say(format!("  note     Only you can name that: --grant '{}{value}'", asked.grant));
        }
        console::say(format!("\n{}", grants::ALWAYS));
    }

    /// Compiles first, so that a hook which cannot run is never written in.
    pub async fn install(&self, host: &Host, target: &Target) -> anyhow::Result<Target> {
        compile(host, &self.hook).await?;
        let target = target.commit(&host.context().home, &self.name, Some(&self.accepted)).await?;
        // So that the first call need not read and hash it.
        let file = &self.accepted.file;
        HookFile::stored(&host.context().home, &Source::File(file.label.clone().into()), file.digest);
        Ok(target)
    }
}

pub async fn compile(host: &Host, hook: &Hook) -> anyhow::Result<()> {
    let mut loading = std::pin::pin!(hook.backend.compile(host.context()));
    let loaded = match futures::poll!(&mut loading) {
        std::task::Poll::Ready(cached) => cached,
        std::task::Poll::Pending => {
            let _step = Step::begin(&format!("Compiling {}", hook.name));
            loading.await
        }
    };
    loaded.map_err(|why| anyhow!(why))
}

/// What follows any change: the agents' settings get the events that are now needed.
pub fn settle(host: &Host, target: &Target) {
    crate::setup::wiring::refresh(host.context()).iter().for_each(console::say);
    if target.has_untrusted_rest() {
        console::say(format!(
            "The rest of {} is not as it was trusted; `hookcage trust` reviews it.",
            target.layer.path.display()
        ));
    }
}
