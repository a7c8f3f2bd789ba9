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
use tokio::process::Command;

use super::{
    commands, record_lock,
    refusal::{Reply, blocking},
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

/// How long a runner may take to compute the workspace's revision, so that a walk that hangs does not leave
/// the run unfinished for ever.
const WALK_LIMIT: Duration = Duration::from_secs(120);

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
    start_under(Helper::Run.command().into(), record, command, tree).await
}

/// Replaces the record only once the runner exists, so that a failed start leaves the previous run alone.
async fn start_under(mut runner: Command, record: &Path, command: CommandGrant, tree: Tree) -> Reply<()> {
    let lock = record_lock::acquire(record).await?;
    let id = fastrand::u64(..);
    process::inherit_only(&mut runner, |name| command.env.iter().any(|listed| listed == name));
    runner.arg(record).arg(id.to_string());
    runner.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    runner.spawn().context("cannot start the runner")?;
    let record = record.to_owned();
    blocking(move || {
        let _lock = lock;
        let run = Run { version: Version, id, started: file::now(), command, tree, ended: None };
        Ok(file::save_quickly(&record, &run)?)
    })
    .await
}

pub async fn poll(record: &Path) -> Reply<Progress> {
    let _lock = record_lock::acquire(record).await?;
    let record = record.to_owned();
    blocking(move || progress(&record)).await
}

fn progress(record: &Path) -> Reply<Progress> {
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
    // The host holds this lock until the record names this run.
    drop(Lock::acquire(record).await?);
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
        let revision = tokio::time::timeout(WALK_LIMIT, run.tree.clone().walk(Tree::revision)).await;
        let revision = revision.ok().and_then(Result::ok).unwrap_or_default();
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[tokio::test]
    async fn a_runner_that_cannot_start_leaves_the_previous_result() {
        let dir = tempfile::tempdir().unwrap();
        let (record, root) = (dir.path().join("run.json"), dir.path().to_owned());
        let grant =
            json!({ "argv": ["true"], "env": [], "timeout": "1s", "paths": false, "background": true });
        let command: CommandGrant = serde_json::from_value(grant).unwrap();
        let tree = Tree { skipped: root.join("data"), root };
        let ended = Some((Output::default(), "before".to_owned()));
        let run =
            Run { version: Version, id: 1, started: 0, command: command.clone(), tree: tree.clone(), ended };
        file::save_quickly(&record, &run).unwrap();
        let refusal = start_under(Command::new(dir.path().join("missing")), &record, command, tree).await;
        assert!(refusal.unwrap_err().message().starts_with("cannot start the runner"));
        let progress = poll(&record).await.unwrap();
        assert!(matches!(progress, Progress::Finished { revision, .. } if revision == "before"));
    }
}
