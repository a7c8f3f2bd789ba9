//! Lists the packages that an entry's handlers need. It reads their commands and scripts, and runs nothing.

use std::{
    fmt,
    path::{Path, PathBuf},
};

use serde_json::{Map, Value};

use super::command_line::{self, Launch};
use crate::{
    config::{entry::HookEntry, layer::Layer, plugin_address::Package, project::workspace_of},
    install::{grant_table, loaded_files},
    plugin::{
        caches::Caches,
        manifest::{Files, Folder},
        stored::Record,
    },
    script::{
        command::{self, Places},
        source::ScriptSource,
    },
    store::{
        file,
        home::{self, Home},
    },
    types::{digest, text},
};

/// The most files that are searched, and the most bytes of each.
const FILE_COUNT_LIMIT: usize = 256;
const TEXT_LIMIT: usize = 16 << 20;

/// The most needs of one entry, each of which starts a package manager.
const COUNT_LIMIT: usize = 32;

#[derive(Clone, Debug)]
pub struct Need {
    pub packages: Packages,
    /// Whether a handler is known to fail without it. Any other need may lie on a path that never runs.
    pub is_required: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Packages {
    Launched(Launch),
    /// The inline metadata of a Python script, with the lock file beside it.
    Inline {
        names: Vec<String>,
        block: String,
        /// Whether the block has a `[tool]` table, which can name other indexes and sources.
        has_settings: bool,
        lock: Option<Vec<u8>>,
    },
    /// The `dependencies` of a plugin's `package.json`, with its lock file.
    Modules {
        versions: Map<String, Value>,
        lock: Option<Vec<u8>>,
    },
}

impl Need {
    /// Returns the text by which a receipt knows the need.
    pub fn key(&self) -> String {
        let Packages::Inline { block, lock, .. } = &self.packages else { return self.to_string() };
        format!("{self} {}", digest::key(&[block.as_bytes(), lock.as_deref().unwrap_or_default()]))
    }

    /// Checks whether the packages go beside the plugin's tree, and not into the entry's caches.
    pub fn is_for_modules(&self) -> bool {
        matches!(self.packages, Packages::Modules { .. })
    }
}

impl fmt::Display for Need {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (names, origin) = match &self.packages {
            Packages::Launched(Launch::Uv { requirements, python: Some(python) }) => {
                (requirements.clone(), format!("Python {python}"))
            }
            Packages::Inline { names, has_settings: true, .. } => {
                (names.clone(), "Python, from where the script's own `[tool.uv]` says".to_owned())
            }
            Packages::Launched(Launch::Uv { requirements: names, .. }) | Packages::Inline { names, .. } => {
                (names.clone(), "Python".to_owned())
            }
            Packages::Launched(Launch::Npx { packages }) => (packages.clone(), "npx".to_owned()),
            Packages::Modules { versions, .. } => {
                let spec = |(name, version): (&String, &Value)| {
                    format!("{name}@{}", version.as_str().unwrap_or("*"))
                };
                (versions.iter().map(spec).collect(), "its package.json".to_owned())
            }
        };
        f.write_str(&text::one_line(&format!("{} (for {origin})", names.join(", "))))
    }
}

/// Returns what must be fetched for an entry. Caches are filled anew, so if one need is unmet, all of theirs are.
pub fn unmet(home: &Home, layer: &Layer, entry: &HookEntry, source: &ScriptSource) -> Vec<Need> {
    let (mut modules, mut cached): (Vec<_>, Vec<_>) =
        find(home, layer, source).into_iter().partition(Need::is_for_modules);
    let receipt = Caches::of(home, layer, entry).receipt().ok().flatten();
    let is_met = |need: &Need| receipt.as_ref().is_some_and(|receipt| receipt.fetched.contains(&need.key()));
    // A hook without a jail uses the user's own caches.
    if entry.jail == Some(false) || cached.iter().all(is_met) {
        cached.clear();
    }
    cached.retain(|need| need.is_required || !layer.is_managed());
    // A folder that runs in place has no stored tree, beside which packages could lie.
    if source.digest.is_none_or(|digest| Record::open(home, digest).is_ok_and(|record| record.has_modules)) {
        modules.clear();
    }
    [modules, cached].concat()
}

fn find(home: &Home, layer: &Layer, source: &ScriptSource) -> Vec<Need> {
    let cwd = std::env::current_dir().unwrap_or_default();
    let project = workspace_of(home, if layer.is_project() { layer.dir() } else { &cwd });
    let plugin_root = source.plugin.as_ref().map(|plugin| plugin.root.as_path());
    let base = if plugin_root.is_some() { &project } else { layer.dir() };
    let places = Places { base, project: &project, home: &home::user_dir(), plugin_root };
    let (mut launches, mut named) = (Vec::new(), Vec::new());
    for handler in &source.handlers {
        let resolved = command::resolve(&handler.run, &places, &|script| source.relocate(script));
        // In a longer line, a launch may be on a branch that never runs.
        let launched = command_line::in_argv(&handler.run.argv());
        launches.extend(launched.into_iter().map(|launch| (launch, resolved.is_simple)));
        named.extend(resolved.scripts);
    }
    named.retain(|script| plugin_root.is_none_or(|root| script.starts_with(root)));
    let mut texts = Vec::new();
    for path in loaded(&named, source) {
        texts.extend(
            file::read(&path, TEXT_LIMIT)
                .ok()
                .map(|bytes| (path, String::from_utf8_lossy(&bytes).into_owned())),
        );
    }
    for (path, text) in &texts {
        launches.extend(launches_of_script(path, text, named.contains(path)));
    }

    let mut needs = Vec::from_iter(plugin_root.and_then(|root| modules(root, &texts)));
    let mut add =
        |packages: Packages, is_required| match needs.iter_mut().find(|need| need.packages == packages) {
            Some(need) => need.is_required |= is_required,
            None => needs.push(Need { packages, is_required }),
        };
    if launches.iter().any(|(launch, _)| matches!(launch, Launch::Uv { .. })) {
        for (path, text) in &texts {
            if let Some(packages) = inline_metadata(path, text) {
                add(packages, named.contains(path));
            }
        }
    }
    for (launch, is_required) in launches {
        let is_at_hand = match &launch {
            Launch::Uv { requirements, .. } => requirements.is_empty(),
            // npx prefers the project's own program, whose name may be that of another package.
            Launch::Npx { packages } => {
                packages.iter().all(|name| project.join("node_modules/.bin").join(name).exists())
            }
        };
        if !is_at_hand {
            add(Packages::Launched(launch), is_required);
        }
    }
    needs.sort_by_key(|need| !need.is_required);
    needs.truncate(COUNT_LIMIT);
    needs
}

/// Returns the scripts and the code that they load.
fn loaded(named: &[PathBuf], source: &ScriptSource) -> Vec<PathBuf> {
    let mut all = named.to_vec();
    let mut follow = |root: &Path, scripts| {
        let found = loaded_files::find(root, scripts, FILE_COUNT_LIMIT).paths;
        all.extend(found.iter().map(|path| root.join(path)));
    };
    match &source.plugin {
        Some(plugin) => follow(&plugin.root, loaded_files::named_by(&plugin.root, &source.handlers)),
        None => {
            for script in named.iter().filter_map(|script| script.canonicalize().ok()) {
                if let Some((folder, name)) = script.parent().zip(script.file_name()) {
                    follow(folder, vec![name.into()]);
                }
            }
        }
    }
    all.sort();
    all.dedup();
    all
}

/// Returns the launches in a script's first line, and those in the other lines of a shell script.
fn launches_of_script(path: &Path, text: &str, is_named: bool) -> Vec<(Launch, bool)> {
    let first = text.lines().next().and_then(|line| line.strip_prefix("#!")).unwrap_or_default();
    let mut launches =
        Vec::from_iter(command_line::in_line(first).into_iter().map(|launch| (launch, is_named)));
    if first.trim_end().ends_with("sh") || path.extension().is_some_and(|extension| extension == "sh") {
        let lines = text.lines().filter(|line| ["uv", "npx", "npm"].iter().any(|name| line.contains(name)));
        launches.extend(lines.flat_map(command_line::in_line).map(|launch| (launch, false)));
    }
    launches
}

/// Reads the `# /// script` block of PEP 723, if it names any package.
fn inline_metadata(path: &Path, text: &str) -> Option<Packages> {
    let after = text
        .lines()
        .map(|line| line.trim_start_matches('\u{feff}'))
        .skip_while(|line| *line != "# /// script");
    let lines = Vec::from_iter(after.skip(1).take_while(|line| line.starts_with('#') && *line != "# ///"));
    let table = Vec::from_iter(lines.iter().map(|line| &line[1..])).join("\n");
    grant_table::check_depth("its metadata", &table).ok()?;
    let table: toml::Table = table.parse().ok()?;
    let names =
        table.get("dependencies")?.as_array()?.iter().filter_map(|name| Some(name.as_str()?.to_owned()));
    let names = Some(Vec::from_iter(names)).filter(|names| !names.is_empty())?;
    let lock = file::read(&path.with_added_extension("lock"), TEXT_LIMIT)
        .ok()
        .filter(|_| !path.with_added_extension("lock").is_symlink());
    Some(Packages::Inline {
        names,
        has_settings: table.contains_key("tool"),
        block: format!("# /// script\n{}\n# ///\n", lines.join("\n")),
        lock,
    })
}

/// Returns the registry packages of a plugin's `package.json`, unless the plugin brings its own.
fn modules(root: &Path, texts: &[(PathBuf, String)]) -> Option<Need> {
    let files = Folder(root);
    let package = files.json("package.json").ok()?.filter(|_| !files.has("node_modules"))?;
    let mut versions = package["dependencies"].as_object()?.clone();
    versions.retain(|name, version| {
        version.as_str().is_some_and(|version| format!("{name}@{version}").parse::<Package>().is_ok())
    });
    let is_imported = |name: &String| {
        let imports = ["require(", "import(", "from ", "import "].into_iter().flat_map(|keyword| {
            ['\'', '"']
                .map(|quote| [format!("{keyword}{quote}{name}{quote}"), format!("{keyword}{quote}{name}/")])
        });
        // An indented import may be one that the script can do without.
        let imports = Vec::from_iter(imports.flatten());
        let lines =
            texts.iter().flat_map(|(_, text)| text.lines()).filter(|line| !line.starts_with([' ', '\t']));
        lines
            .filter(|line| line.contains(name.as_str()))
            .any(|line| imports.iter().any(|import| line.contains(import)))
    };
    let is_required = versions.keys().any(is_imported);
    let locks = ["npm-shrinkwrap.json", "package-lock.json"];
    let lock = locks.iter().find_map(|name| files.read(name, TEXT_LIMIT).ok()?);
    (!versions.is_empty()).then_some(Need { packages: Packages::Modules { versions, lock }, is_required })
}
