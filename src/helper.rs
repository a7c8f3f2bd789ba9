//! The entry point of the helper processes that compile hooks, run background commands and kill orphans.

use std::path::PathBuf;

use anyhow::Context;

use crate::{
    platform::{helper::Helper, process},
    services::background,
    wasm::compiler,
};

/// Runs this process as a helper and exits, if the pipeline started it as one. Otherwise it returns at once.
/// Call it first in `main`.
///
/// Helpers compile hooks and supervise child processes. A program that never calls this function needs
/// `hookcage` on its `PATH`.
pub fn run_helper() {
    let Some(helper) = Helper::requested() else { return };
    let status = match helper {
        Helper::Compile => compiler::serve(),
        Helper::Run => run_in_background().map(|()| 0),
        Helper::Reap => {
            process::reap();
            Ok(0)
        }
    };
    std::process::exit(status.unwrap_or_else(|error| {
        eprintln!("{error:#}");
        2
    }));
}

fn run_in_background() -> anyhow::Result<()> {
    let mut args = std::env::args_os().skip(3);
    let record = PathBuf::from(args.next().context("no record")?);
    let id = args.next().context("no id")?.to_string_lossy().parse()?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let done = runtime.block_on(background::serve(&record, id));
    runtime.shutdown_background();
    process::kill_children();
    done
}
