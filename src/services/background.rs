//! Runs a granted command in the background, under a detached runner process that enforces its timeout.
//!
//! A record file names the current run and holds its result. A runner stops by itself once the record names
//! another run, so no process is ever killed by a PID that may be stale.

use std::{
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use anyhow::Context;
use serde::{Deserialize, Serialize};

use super::{
    commands,
    refusal::Reply,
    tree::Tree,
    world::{Output, Progress},
};
use crate::{
    platform::{helper::Helper, process},
    store::file::{self, Lock},
    types::{grant::CommandGrant, toml_source::Version},
};

/// How often a runner checks whether a newer run has replaced it.
const WATCH_INTERVAL: Duration = Duration::from_millis(100);

/// The seconds that a runner may take to start. Until then, it counts as running even without its lock.
const START_GRACE_SECS: u64 = 10;

#[derive(Serialize, Deserialize)]
struct Run {
    version: Version,
    id: u64,
    started: u64,
    command: CommandGrant,
    tree: Tree,
    ended: Option<(Output, String)>,
}

/// Returns the path of the lock that a runner holds for as long as it is alive.
fn liveness_lock(record: &Path) -> PathBuf {
    record.with_added_extension("pulse")
}

pub async fn start(record: &Path, command: CommandGrant, tree: Tree) -> Reply<()> {
    let _lock = Lock::acquire(record).await?;
    let mut runner = tokio::process::Command::from(Helper::Run.command());
    process::inherit_only(&mut runner, |name| command.env.iter().any(|listed| listed == name));
    let id = fastrand::u64(..);
    file::save_quickly(
        record,
        &Run { version: Version, id, started: file::now(), command, tree, ended: None },
    )?;
    runner.arg(record).arg(id.to_string());
    runner.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    runner.spawn().context("cannot start the runner")?;
    Ok(())
}

pub async fn poll(record: &Path) -> Reply<Progress> {
    let _lock = Lock::acquire(record).await?;
    Ok(match file::load::<Run>(record).unwrap_or_default() {
        None => Progress::NotStarted,
        Some(Run { ended: Some((output, revision)), .. }) => Progress::Finished { output, revision },
        Some(run) if file::now() < run.started + START_GRACE_SECS => Progress::Running,
        Some(_) if Lock::attempt(&liveness_lock(record))?.is_none() => Progress::Running,
        // The runner was killed, or the machine went down.
        Some(_) => Progress::NotStarted,
    })
}

/// Runs the background helper: executes the command of run `id` and saves the result in `record`. Stops early
/// if a newer run replaces it or a signal arrives.
pub async fn serve(record: &Path, id: u64) -> anyhow::Result<()> {
    process::detach();
    let current = || file::load::<Run>(record).ok().flatten().filter(|run| run.id == id);
    let replaced = async {
        while current().is_some() {
            tokio::time::sleep(WATCH_INTERVAL).await;
        }
    };
    let work = async {
        // Taking the lock also waits for the previous runner to exit.
        let _alive = Lock::acquire(&liveness_lock(record)).await?;
        let Some(run) = current() else { return Ok(()) };
        let output = commands::run(&run.command, &run.tree.root).await;
        let output =
            output.unwrap_or_else(|why| Output { stderr: why.message().to_owned(), ..Output::default() });
        let revision = run.tree.clone().walk(Tree::revision).await.unwrap_or_default();
        let _lock = Lock::acquire(record).await?;
        match current() {
            Some(_) => file::save_quickly(record, &Run { ended: Some((output, revision)), ..run }),
            None => Ok(()),
        }
    };
    tokio::select! {
        done = work => done,
        () = replaced => Ok(()),
        () = process::interrupted() => Ok(()),
    }
}
