//! Turns the argument of `hookcage fuzz` into a hook, its cases, and the place where findings are saved.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};

use crate::{
    author::{
        build::{
            MANIFEST_NAME,
            inputs::{BYPASSES_FOLDER, CASES_FOLDER},
        },
        cases::{case::Case, configured, embedded, runner::HookUnderTest, saving::Label, suite},
        folder::ensure_inside,
        fuzz::targets::hook::{Configured, Target, cases_beside, cases_in, source_folder},
    },
    cli::{build, console, install_flags::CheckFlags, progress::Step},
    config::source::Source,
    install::candidate,
    pipeline::host::{Host, Options},
    types::{manifest::Name, text::ShowPath},
    wasm::file::HookFile,
};

const FINDINGS_FOLDER: &str = "fuzz-findings";

pub struct Flags<'a> {
    pub config: Option<&'a Path>,
    pub cases: Option<&'a Path>,
    pub out: Option<&'a Path>,
    pub checks: &'a CheckFlags,
    pub jail: build::JailFlag,
}

pub struct Choice {
    pub host: Host,
    pub hook: Hook,
    /// The hook's own cases, as they are written.
    pub cases: Vec<Case>,
    pub destination: Destination,
}

pub enum Hook {
    Wasm(Box<Target>),
    /// A script, a plugin or an MCP hook, which has not been started yet.
    Process(Box<HookUnderTest>),
}

/// Where found cases are saved, and how `test` finds their hook.
pub struct Destination {
    pub findings: PathBuf,
    pub bypasses: PathBuf,
    pub label: Label,
    /// The config that `test` must be given.
    config: Option<PathBuf>,
    pub downloaded: Option<HookFile>,
}

impl Hook {
    pub fn name(&self) -> &Name {
        match self {
            Self::Wasm(target) => &target.manifest.name,
            Self::Process(subject) => &subject.hook.name,
        }
    }
}

impl Destination {
    /// `folder` is the hook's own folder, if it has one.
    fn new(flags: &Flags<'_>, source: Option<&Source>, folder: Option<&Path>) -> anyhow::Result<Self> {
        let own_cases = folder.map(|folder| folder.join(CASES_FOLDER));
        if let Some((folder, cases)) = folder.zip(own_cases.as_ref()) {
            ensure_inside(folder, cases)?;
        }
        // A case in the hook's own folder tests whatever is built there. A case saved anywhere else must name its hook.
        let source = source.filter(|_| flags.out.is_some() || folder.is_none()).map(Source::unescaped);
        let findings = flags.out.map(Path::to_owned).or(own_cases).unwrap_or_else(|| FINDINGS_FOLDER.into());
        // `test` runs all that is below a `cases` folder, and only the top of any other.
        let whole = std::path::absolute(&findings)?;
        let cases =
            findings.ancestors().chain(whole.ancestors()).find(|folder| folder.ends_with(CASES_FOLDER));
        let is_of_hook = |cases: &&Path| findings.starts_with(cases) || suite::hook_folder(cases).is_some();
        let bypasses = cases
            .filter(is_of_hook)
            .map_or(findings.join("bypasses"), |cases| cases.with_file_name(BYPASSES_FOLDER));
        if let Some(folder) = folder.filter(|_| flags.out.is_none()) {
            ensure_inside(folder, &bypasses)?;
        }
        Ok(Self {
            findings,
            bypasses,
            label: Label { source, ..Label::default() },
            config: None,
            downloaded: None,
        })
    }

    /// Returns the command that runs the cases saved in `dir`.
    pub fn test_command(&self, dir: &Path) -> String {
        let mut words = vec!["hookcage".into(), "test".into(), dir.to_string_lossy()];
        words.extend(self.config.iter().flat_map(|config| ["--config".into(), config.to_string_lossy()]));
        shell_words::join(words)
    }
}

impl Choice {
    pub async fn of(argument: &str, flags: &Flags<'_>) -> anyhow::Result<Self> {
        let given = flags.cases.map(given_cases).transpose()?;
        let source = candidate::source_of(argument);
        let name = argument.parse::<Name>().ok();
        match (&source, name) {
            (Source::File(path), Some(name))
                if path.symlink_metadata().is_err() && !suite::is_hook_file(path) =>
            {
                flags.checks.refuse()?;
                Self::of_name(&name, given, flags)
            }
            (Source::File(dir), _) if dir.is_dir() => {
                flags.checks.refuse()?;
                if suite::is_plugin(dir) && !dir.join(MANIFEST_NAME).exists() {
                    return Self::of_plugin(dir, given, flags);
                }
                ensure!(
                    suite::hook_folder(dir).is_some(),
                    "{} is a folder with neither hook.toml nor a plugin. If you mean a hook of that name, run this \
                     from another folder",
                    dir.shown()
                );
                Self::of_file(Source::File(build::if_stale(dir, flags.jail).await?), given, flags).await
            }
            _ => Self::of_file(source, given, flags).await,
        }
    }

    async fn of_file(source: Source, given: Option<Vec<Case>>, flags: &Flags<'_>) -> anyhow::Result<Self> {
        let host = candidate::host_for(&source, Options::default())?;
        let file = candidate::open(&source, &flags.checks.checks()?, Step::download).await?;
        let folder = source_folder(&source, &file);
        let mut destination = Destination::new(flags, Some(&source), folder.as_deref())?;
        destination.downloaded = matches!(source, Source::Remote(_)).then(|| file.clone());
        let cases = match (given, folder.as_deref().filter(|folder| folder.join(CASES_FOLDER).is_dir())) {
            (Some(given), _) => given,
            // The cases beside a hook's source are newer than those in its file.
            (None, Some(folder)) => cases_in(folder)?,
            (None, None) => embedded_cases(&file),
        };
        let hook = Hook::Wasm(Box::new(Target::of_file(file, folder.as_deref(), cases.clone())));
        Ok(Self { host, hook, cases, destination })
    }

    fn of_plugin(folder: &Path, given: Option<Vec<Case>>, flags: &Flags<'_>) -> anyhow::Result<Self> {
        let destination = Destination::new(flags, Some(&Source::File(folder.to_owned())), Some(folder))?;
        let cases = given.map_or_else(|| cases_beside(folder), Ok)?;
        let hook = Hook::Process(Box::new(configured::plugin(folder)?));
        Ok(Self { host: Host::new(Options::default())?, hook, cases, destination })
    }

    fn of_name(name: &Name, given: Option<Vec<Case>>, flags: &Flags<'_>) -> anyhow::Result<Self> {
        let host = Host::new(Options { config: flags.config.map(Path::to_owned), ..Options::default() })?;
        let found = Configured::find(&host, name)?;
        found.notices.iter().for_each(console::note);
        let mut destination = Destination::new(flags, None, None)?;
        destination.label.hook = Some(name.clone());
        // Without --config, `test` would run a project's trusted copy, and not see the mended file.
        let is_copy = found.subject.hook.is_of_project && found.entry.name() == *name;
        destination.config = flags.config.or(is_copy.then_some(&*found.config)).map(Path::to_owned);
        let file = found.subject.hook.backend.file().cloned();
        let cases = given.unwrap_or_else(|| {
            // The entry's settings apply, and not those that the hook's author has tested.
            let embedded = file.iter().flat_map(embedded_cases).map(Case::without_config);
            or_warn(found.cases()).into_iter().chain(embedded).collect()
        });
        let hook = match file {
            Some(file) => Hook::Wasm(Box::new(Target::of_entry(&found, file, cases.clone()))),
            None => Hook::Process(Box::new(found.subject)),
        };
        Ok(Self { host, hook, cases, destination })
    }
}

fn given_cases(path: &Path) -> anyhow::Result<Vec<Case>> {
    let cases = cases_in(path).context("--cases")?;
    ensure!(
        !cases.is_empty(),
        "--cases: {} holds no case; add a .toml file with `event` and `expect`",
        path.shown()
    );
    Ok(cases)
}

fn embedded_cases(file: &HookFile) -> Vec<Case> {
    or_warn(embedded::load(file).map(|cases| cases.into_iter().map(|(_, case)| case).collect()))
}

/// Bad cases must not let a hook escape the fuzzer.
fn or_warn(cases: anyhow::Result<Vec<Case>>) -> Vec<Case> {
    cases.unwrap_or_else(|why| {
        console::note(format!("warning: {why:#}"));
        Vec::new()
    })
}
