//! Builds a JavaScript or TypeScript hook: bundles it with the `rolldown` that comes with `jco`, and snapshots QuickJS
//! with the bundle loaded. The build is not reproducible.

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, bail};
use serde::Deserialize;
use serde_json::Value;

use super::{
    base::{self, Base, Recipe},
    inputs::Dependencies,
    js_packages,
    tool::{Finished, Tools, local_tool, require_sdk},
};
use crate::{
    author::sections,
    platform::process,
    store::file,
    types::text::{self, ShowPath},
};

const INSTALL: &str = "npm install --global @bytecodealliance/jco@1.42.0";

/// The files that a hook may start from. The first wins, since it may have been compiled from the second.
const MAIN_FILES: [&str; 2] = ["hook.js", "hook.ts"];

/// The relative path and the contents of each file in `assets/guest/js`.
static GLUE: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/js_glue.rs"));

/// What the bundler prints.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Report {
    Bundled(Bundled),
    Problem(String),
}

#[derive(Deserialize)]
struct Bundled {
    /// The loader's input.
    bundle: Value,
    /// Whether there is an `await` at the top level.
    awaits: bool,
    /// The specifiers of the host's interfaces that the hook imports.
    imports: Vec<String>,
    probes: Value,
    /// The files that were read outside the hook's folder.
    outside: Vec<PathBuf>,
}

pub async fn build(tools: &Tools) -> anyhow::Result<(Vec<u8>, Dependencies)> {
    require_sdk(&tools.dir, "hookcage/exports.js", "js")?;
    // This comes first, because the folder's code could put links into the temporary folder.
    let glue = tools.temporary("glue");
    for (path, text) in GLUE {
        file::replace(&glue.join(path), |file| file.write_all(text.as_bytes()))?;
    }
    let installed = js_packages::install(tools).await?;
    let programs = programs_folder(&tools.dir);
    let bundled = bundle(tools, &programs, &glue).await?;

    let loader = GLUE.iter().filter_map(|(path, text)| Some((path.strip_prefix("loader/")?, *text)));
    let generated = generated_module(&bundled)?;
    let files = loader.chain([("generated.js", generated.as_str())]);
    let recipe = Recipe {
        language: "JavaScript",
        install: INSTALL,
        programs: &programs,
        program: "jco",
        files: files.map(|(path, text)| (path.into(), text.into())).collect(),
        configure: &|jco: &mut Command, work: &Path| {
            jco.arg("componentize").arg(work.join("loader.js")).arg("--cwd").arg(work);
            jco.arg("--wit").arg(work.join(base::WIT)).args(["--world-name", base::WORLD]);
            jco.args(["--backend", "qjs", "--backend-qjs-disable-async"]);
        },
    };
    let base = Base::get(tools, &recipe).await.map_err(|error| explain_import(error, &bundled.imports))?;
    let input = if bundled.awaits { String::new() } else { bundled.bundle.to_string() };
    let mut component = base.snapshot(&input, &[]).await?.component;
    sections::append(&mut component, sections::PROBES, &serde_json::to_vec(&bundled.probes)?);
    Ok((component, Dependencies { paths: bundled.outside, installed, ..Dependencies::default() }))
}

/// Returns the folder in which the hook's own jco would be. That of a workspace counts only if no other is installed,
/// since a project around the hook may have another version for its own use.
fn programs_folder(dir: &Path) -> PathBuf {
    let programs = |folder: &Path| folder.join("node_modules/.bin");
    if process::is_installed("jco") {
        return programs(dir);
    }
    dir.ancestors().map(programs).find(|folder| folder.join("jco").exists()).unwrap_or_else(|| programs(dir))
}

async fn bundle(tools: &Tools, programs: &Path, glue: &Path) -> anyhow::Result<Bundled> {
    let mut mains = MAIN_FILES.into_iter().filter(|name| tools.dir.join(name).exists());
    let main = mains.next().unwrap_or_default();
    if let Some(other) = mains.next() {
        let _ = writeln!(io::stderr(), "The folder has both {main} and {other}, and {main} is built.");
    }
    let script = glue.join("bundler/main.js");
    let script = url::Url::from_file_path(&script).ok().with_context(|| script.shown())?;
    let mut jco = local_tool(programs, "jco");
    jco.arg("--version").env("HOOKCAGE_MAIN_FILE", main);
    jco.env("NODE_OPTIONS", format!("--no-warnings --import={script}"));
    let Finished { failure, stdout, messages, hint } = tools.finish(&jco, INSTALL, false).await?;
    match serde_json::from_slice(&stdout) {
        Ok(Report::Bundled(bundled)) => Ok(bundled),
        Ok(Report::Problem(problem)) => bail!("{}{hint}", text::printable(&problem)),
        Err(_) => bail!(
            "cannot bundle {main} with the rolldown that comes with jco ({}):\n{}{hint}\n\
             A build needs Node.js 20.19 or later, and this jco:\n    {INSTALL}",
            failure.as_deref().unwrap_or("it gave no result"),
            messages.trim_end()
        ),
    }
}

/// Returns the module that gives the loader the host's interfaces, which evaluated code cannot import itself.
fn generated_module(bundled: &Bundled) -> anyhow::Result<String> {
    let mut module = String::from("export const imports = {};\n");
    for (index, specifier) in bundled.imports.iter().enumerate() {
        let specifier = serde_json::to_string(specifier)?;
        module += &format!("import host{index} from {specifier};\nimports[{specifier}] = host{index};\n");
    }
    let early = if bundled.awaits { &bundled.bundle } else { &Value::Null };
    Ok(format!("{module}export const earlyBundle = {early};\n"))
}

/// Replaces jco's error about an interface that the WIT lacks, since it names only generated files.
fn explain_import(error: anyhow::Error, imports: &[String]) -> anyhow::Error {
    let said = format!("{error:#}");
    match imports.iter().find(|specifier| said.contains(&format!("'{specifier}'"))) {
        Some(specifier) => anyhow::anyhow!(
            "the hook imports `{}`, which the world `guest` of hookcage/wit does not; check its name and version",
            text::one_line(specifier)
        ),
        None => error,
    }
}
