//! From a hook's folder to one file: the language's toolchain, and then the manifest.

mod js;
mod python;
mod rust;

use std::{
    fs,
    path::{Path, PathBuf},
    process::{Command, Output, Stdio},
};

use anyhow::{Context, bail, ensure};
use wasm_encoder::{ComponentSection, CustomSection};

use crate::{
    config::source::Source,
    store::file,
    types::{
        manifest::{self, Manifest},
        toml_source::TomlSource,
    },
    wasm::file::HookFile,
};

pub const MANIFEST_NAME: &str = "hook.toml";

pub fn read_manifest(dir: &Path) -> anyhow::Result<Manifest> {
    let path = dir.join(MANIFEST_NAME);
    let text = file::read_typed(&path)?
        .with_context(|| format!("{}: no such file; `hookcage new DIR` starts a hook", path.display()))?;
    TomlSource { path: &path, text: &text }.parse()
}

/// Where a folder's hook is written, unless `-o` says otherwise.
pub fn default_output(dir: &Path, manifest: &Manifest) -> PathBuf {
    dir.join(format!("{}.wasm", manifest.name))
}

/// Builds the hook in `dir`. `output` is only what messages call the result.
pub fn build(dir: &Path, manifest: &Manifest, output: &Path) -> anyhow::Result<HookFile> {
    let dir = dir.canonicalize().with_context(|| dir.display().to_string())?;
    let mut component = match () {
        () if dir.join("Cargo.toml").exists() => rust::build(&dir)?,
        () if dir.join("hook.py").exists() => python::build(&dir)?,
        () if dir.join("hook.js").exists() => js::build(&dir)?,
        () => {
            bail!("{} has no Cargo.toml, hook.py or hook.js; `hookcage new DIR` starts a hook", dir.display())
        }
    };
    let data = serde_json::to_vec(manifest)?;
    CustomSection { name: manifest::SECTION.into(), data: data.into() }.append_to_component(&mut component);
    HookFile::from_bytes(&Source::File(output.to_owned()), component)
}

/// Runs a tool, whose own messages go to the person, and gives back its standard output.
/// `install` is the command that installs it.
fn run(command: &mut Command, install: &str) -> anyhow::Result<String> {
    let output = finish(command.stderr(Stdio::inherit()), install)?;
    ensure!(output.status.success(), "{} failed; its messages are above", command.get_program().display());
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

fn finish(command: &mut Command, install: &str) -> anyhow::Result<Output> {
    let program = command.get_program().to_string_lossy().into_owned();
    file::optional(command.stdin(Stdio::null()).output())
        .with_context(|| format!("cannot run {program}"))?
        .with_context(|| format!("{program} is not installed. Install it with:\n    {install}"))
}

/// A tool from the hook's own folder of programs if it is there, and else from `PATH`.
fn local_tool(programs: &Path, name: &str) -> Command {
    let local = programs.join(name);
    Command::new(if local.exists() { local } else { name.into() })
}

/// Fails unless the folder still has a file of the SDK that `new` put there.
fn require_sdk(dir: &Path, file: &str, language: &str) -> anyhow::Result<()> {
    ensure!(
        dir.join(file).exists(),
        "{} is missing; copy the `hookcage` folder from one that `hookcage new DIR --lang {language}` makes",
        dir.join(file).display()
    );
    Ok(())
}

/// Runs a tool that snapshots an interpreter with the hook loaded, and writes the component to `-o`.
/// `explain` takes what concerns the author out of its messages.
fn snapshot(
    command: &mut Command,
    install: &str,
    explain: impl Fn(&str) -> String,
) -> anyhow::Result<Vec<u8>> {
    let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
    let component = scratch.path().join("hook.wasm");
    // Both tools are written in Rust, and their own backtraces would bury the hook's.
    command.arg("-o").arg(&component).env_remove("RUST_BACKTRACE").env_remove("RUST_LIB_BACKTRACE");
    let output = finish(command, install)?;
    let program = command.get_program().display();
    let messages = String::from_utf8_lossy(&output.stderr);
    ensure!(
        output.status.success()
            || !["unknown import: `", "trapping stub"].iter().any(|sign| messages.contains(sign)),
        "the hook calls the host while it is being built: use the log, clocks and grants only inside its methods"
    );
    ensure!(
        output.status.success(),
        "{program} failed ({}):\n{}",
        output.status,
        explain(&messages).trim_end()
    );
    fs::read(&component).with_context(|| format!("{program} made no component"))
}
