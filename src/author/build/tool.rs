//! Runs a language's build tools, and explains their failures.

use std::{
    fs,
    path::Path,
    process::{Command, Output, Stdio},
};

use anyhow::{Context, ensure};

use crate::{store::file, types::text::ShowPath};

/// Runs a tool and returns its standard output. Its standard error is passed through to the user. `install`
/// is the command to suggest if the tool is missing.
pub fn run(command: &mut Command, install: &str) -> anyhow::Result<String> {
    let output = output_of(command.stderr(Stdio::inherit()), install)?;
    ensure!(
        output.status.success(),
        "{} failed; its messages are above",
        Path::new(command.get_program()).shown()
    );
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

fn output_of(command: &mut Command, install: &str) -> anyhow::Result<Output> {
    let program = command.get_program().to_string_lossy().into_owned();
    file::optional(command.stdin(Stdio::null()).output())
        .with_context(|| format!("cannot run {program}"))?
        .with_context(|| format!("{program} is not installed. Install it with:\n    {install}"))
}

/// Returns a command for the tool in the hook's `programs` folder if it is there, or else for the one on
/// `PATH`.
pub fn local_tool(programs: &Path, name: &str) -> Command {
    let local = programs.join(name);
    Command::new(if local.exists() { local } else { name.into() })
}

/// Checks that the folder still has an SDK file that `hookcage new` created.
pub fn require_sdk(dir: &Path, file: &str, language: &str) -> anyhow::Result<()> {
    ensure!(
        dir.join(file).exists(),
        "{} is missing; copy the `hookcage` folder from one that `hookcage new DIR --lang {language}` makes",
        dir.join(file).shown()
    );
    Ok(())
}

/// Runs a tool that snapshots an interpreter with the hook loaded, and returns the component that it writes
/// to `-o`. On failure, `explain` extracts the part of the tool's output that concerns the author.
pub fn snapshot(
    command: &mut Command,
    install: &str,
    explain: impl Fn(&str) -> String,
) -> anyhow::Result<Vec<u8>> {
    let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
    let component = scratch.path().join("hook.wasm");
    // Both tools are written in Rust, and their own backtraces would bury the hook's.
    command.arg("-o").arg(&component).env_remove("RUST_BACKTRACE").env_remove("RUST_LIB_BACKTRACE");
    let output = output_of(command, install)?;
    let program = Path::new(command.get_program()).shown();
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
