//! A granted command that outlives its call, under a detached runner with a time cap.
//!
//! One file says which run is the current one, and how it ended. A runner that is no longer
//! named there stops by itself, so no process is ever killed by a number that may be stale.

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

/// How often a runner looks whether it has been replaced.
const WATCH: Duration = Duration::from_millis(100);

/// How long a runner may take to start.
const START_GRACE: u64 = 10;

#[derive(Serialize, Deserialize)]
struct Run {
    version: Version,
    id: u64,
    started: u64,
    command: CommandGrant,
    tree: Tree,
    ended: Option<(Output, String)>,
}

/// A runner holds this lock for as long as it lives.
fn pulse(record: &Path) -> PathBuf {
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
        Some(run) if file::now() < run.started + START_GRACE => Progress::Running,
        Some(_) if Lock::attempt(&pulse(record))?.is_none() => Progress::Running,
        // The runner was killed, or the machine went down.
        Some(_) => Progress::NotStarted,
    })
}

/// The runner's whole life.
pub async fn serve(record: &Path, id: u64) -> anyhow::Result<()> {
    process::detach();
    let current = || file::load::<Run>(record).ok().flatten().filter(|run| run.id == id);
    let replaced = async {
        while current().is_some() {
            tokio::time::sleep(WATCH).await;
        }
    };
    let work = async {
        // This also waits for the run that it replaces to be gone.
        let _pulse = Lock::acquire(&pulse(record)).await?;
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
