//! Installs the npm packages that a hook's `package.json` lists, if they are missing or the list has changed.

use std::{
    collections::BTreeMap,
    io::{self, Write},
    path::Path,
    process::Command,
    time::SystemTime,
};

use anyhow::{Context, bail, ensure};
use serde::{Deserialize, de::IgnoredAny};

use super::tool::Tools;
use crate::{
    author::folder,
    store::file,
    types::text::{self, ShowPath},
};

const INSTALL: &str = "the installer of Node.js, from https://nodejs.org";

const LIST: &str = "package.json";
const NPM_LOCKS: [&str; 2] = ["package-lock.json", "npm-shrinkwrap.json"];

/// The lock files that npm would not follow, and the programs that do.
const OTHER_LOCKS: [(&str, &str); 4] =
    [("pnpm-lock.yaml", "pnpm"), ("yarn.lock", "yarn"), ("bun.lock", "bun"), ("bun.lockb", "bun")];

/// The file that npm writes last in each installation.
const NPM_RECORD: &str = "node_modules/.package-lock.json";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PackageList {
    dependencies: BTreeMap<String, IgnoredAny>,
    dev_dependencies: BTreeMap<String, IgnoredAny>,
}

/// Returns when the installation ended, if there was one.
pub async fn install(tools: &Tools) -> anyhow::Result<Option<SystemTime>> {
    let dir = &tools.dir;
    let list = read_list(dir)?;
    let missing = list.dependencies.keys().find(|name| !dir.ancestors().any(|dir| has_package(dir, name)));
    if missing.is_none() && (list.dependencies.is_empty() || !has_changed(dir)) {
        return Ok(None);
    }
    if let Some((folder, program)) = other_installer(tools).await? {
        let Some(name) = missing else { return Ok(None) };
        bail!(
            "{} lists {}, which is not installed; run `{program} install` in {folder}",
            dir.join(LIST).shown(),
            text::one_line(name)
        );
    }
    // npm removes what it is told to omit, and the author may have installed these.
    let has_dev = list.dev_dependencies.keys().any(|name| has_package(dir, name));
    let mut npm = Command::new("npm");
    npm.args(["install", "--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error"]);
    npm.arg(if has_dev { "--include=dev" } else { "--omit=dev" });
    let _ = writeln!(io::stderr(), "Installing the hook's npm packages.");
    let installed = tools.run(&npm, INSTALL).await;
    installed.with_context(|| format!("cannot install the packages of {}", dir.join(LIST).shown()))?;
    Ok(Some(SystemTime::now()))
}

fn read_list(dir: &Path) -> anyhow::Result<PackageList> {
    let path = dir.join(LIST);
    folder::ensure_inside(dir, &path)?;
    let Some(text) = file::read_text(&path)? else { return Ok(PackageList::default()) };
    let list: PackageList = serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .map_err(|error| anyhow::anyhow!("{}: {}", path.shown(), text::one_line(&error.to_string())))?;
    for name in list.dependencies.keys().chain(list.dev_dependencies.keys()) {
        let is_name = name.split('/').all(|part| !part.is_empty() && !part.starts_with('.'));
        ensure!(is_name, "{}: `{}` is not the name of a package", path.shown(), text::one_line(name));
    }
    Ok(list)
}

fn has_package(dir: &Path, name: &str) -> bool {
    dir.join("node_modules").join(name).join(LIST).exists()
}

/// Checks whether the list or its lock was written after npm last installed into this folder.
fn has_changed(dir: &Path) -> bool {
    let written = |name: &str| dir.join(name).metadata().and_then(|metadata| metadata.modified()).ok();
    let installed = written(NPM_RECORD);
    installed.is_some() && NPM_LOCKS.into_iter().chain([LIST]).any(|name| written(name) > installed)
}

/// Returns where the author must install and with which program, if the lock file is another program's or a
/// workspace's. The jail lets a build write only to the hook's own folder.
async fn other_installer(tools: &Tools) -> anyhow::Result<Option<(String, &'static str)>> {
    let program_for = |dir: &Path| {
        let is_npm = NPM_LOCKS.iter().any(|name| dir.join(name).exists());
        let other = OTHER_LOCKS.iter().find(|(name, _)| !is_npm && dir.join(name).exists());
        other.map(|(_, program)| *program)
    };
    let root = tools.run(Command::new("npm").arg("prefix"), INSTALL).await?;
    let root = Path::new(root.trim_end_matches('\n'));
    let program = program_for(root).or((root != tools.dir).then_some("npm"));
    Ok(program.map(|program| (root.shown(), program)))
}
