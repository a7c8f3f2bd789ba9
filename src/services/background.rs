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
use serde_json::json;
use tokio::{io::AsyncWriteExt, process::Command};
use tokio_util::sync::CancellationToken;

use super::{
    commands, record_lock,
    refusal::{Reply, blocking},
    secrets::{KnownSecrets, sources},
    tree::{Changes, Tree},
    world::{Output, Progress},
};
use crate::{
    config::{merged::SecretSources, variables},
    platform::{helper::Helper, process},
    store::file::{self, Lock},
    types::{digest::Digest, grant::CommandGrant, toml_source::Version},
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
    /// The digest of the command. A result says nothing about another command.
    command: Digest,
    /// What changed during the last run that ended.
    changes: Option<Changes>,
    ended: Option<Ended>,
}

#[derive(Serialize, Deserialize)]
struct Ended {
    output: Output,
    /// The revision at the end, or nothing if somebody else may have changed a file during the run.
    revision: String,
    surroundings: String,
}

/// What a runner reads from its standard input. It holds secrets, so it is never stored.
#[derive(Serialize, Deserialize)]
struct Orders {
    command: CommandGrant,
    tree: Tree,
    secrets: SecretSources,
    variables: Vec<(String, String)>,
}

/// Returns the path of the lock that a runner holds for as long as it is alive.
fn liveness_lock(record: &Path) -> PathBuf {
    record.with_added_extension("pulse")
}

fn digest_of(command: &CommandGrant) -> Digest {
    let values: Vec<_> = command.env.iter().map(|name| (name, variables::plain(name))).collect();
    Digest::of_json(&json!([command.argv, command.dir, command.timeout, values]))
}

pub async fn start(record: &Path, command: CommandGrant, tree: Tree, secrets: &SecretSources) -> Reply<()> {
    let orders = Orders { command, tree, variables: sources::variables(secrets), secrets: secrets.clone() };
    start_under(Helper::Run.command().into(), record, orders).await
}

/// Replaces the record only once the runner exists, so that a failed start leaves the previous run alone.
async fn start_under(mut runner: Command, record: &Path, orders: Orders) -> Reply<()> {
    let lock = record_lock::acquire(record).await?;
    let id = fastrand::u64(..);
    process::inherit_only(&mut runner, |name| orders.command.env.iter().any(|listed| listed == name));
    runner.arg(record).arg(id.to_string());
    runner.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    let started = async {
        let mut input = runner.spawn()?.stdin.take().context("it has no input")?;
        anyhow::Ok(input.write_all(&serde_json::to_vec(&orders)?).await?)
    };
    started.await.context("cannot start the runner")?;
    let (record, command) = (record.to_owned(), digest_of(&orders.command));
    blocking(move || {
        let _lock = lock;
        let changes = file::load::<Run>(&record).unwrap_or_default().and_then(|earlier| earlier.changes);
        let run = Run { version: Version, id, started: file::now(), command, changes, ended: None };
        Ok(file::save_quickly(&record, &run)?)
    })
    .await
}

pub async fn poll(record: &Path, command: &CommandGrant, tree: Tree) -> Reply<Progress> {
    let (lock, record, command) =
        (record_lock::acquire(record).await?, record.to_owned(), digest_of(command));
    tree.walk(move |tree, cancel| {
        let Some(mut run) =
            file::load::<Run>(&record).unwrap_or_default().filter(|run| run.command == command)
        else {
            return Ok(Progress::NotStarted);
        };
        if let Some(ended) = run.ended.as_mut().filter(|ended| !ended.revision.is_empty()) {
            drop(lock);
            if tree.surroundings(cancel)? != ended.surroundings {
                ended.revision.clear();
                // This only saves later polls the walk.
                let _ = save_unless_replaced(&record, &run);
            }
        }
        Ok(match run.ended {
            Some(Ended { output, revision, .. }) => Progress::Finished { output, revision },
            None if file::now() < run.started + START_GRACE_SECS => Progress::Running,
            None if Lock::attempt(&liveness_lock(&record))?.is_none() => Progress::Running,
            // The runner was killed, or the machine went down.
            None => Progress::NotStarted,
        })
    })
    .await
}

fn save_unless_replaced(record: &Path, run: &Run) -> anyhow::Result<()> {
    let _lock = Lock::attempt(record)?.context("the record is in use")?;
    let is_current = file::load::<Run>(record)?.is_some_and(|current| current.id == run.id);
    if is_current { file::save_quickly(record, run) } else { Ok(()) }
}

/// Checks whether the changes during a run are the command's own, as far as the run before it shows.
fn are_own(changes: &Changes, earlier: Option<&Changes>) -> bool {
    let was_written =
        |path| earlier.is_some_and(|earlier| earlier.old.contains(path) || earlier.new.contains(path));
    // Reports often get a new name each time.
    let makes_files = earlier.is_none_or(|earlier| !earlier.new.is_empty());
    changes.old.iter().all(was_written) && (makes_files || changes.new.iter().all(was_written))
}

async fn look<T: Send + 'static>(tree: &Tree, walk: fn(&Tree, &CancellationToken) -> Reply<T>) -> Option<T> {
    tokio::time::timeout(WALK_LIMIT, tree.clone().walk(walk)).await.ok()?.ok()
}

async fn execute(orders: Orders, run: Run) -> Run {
    let Orders { command, tree, secrets, variables } = orders;
    let before = look(&tree, Tree::snapshot).await;
    let output = commands::run(&command, &tree.root).await;
    let mut output =
        output.unwrap_or_else(|why| Output { stderr: why.message().to_owned(), ..Output::default() });
    // In this order, a file that changes between the two walks voids the result.
    let surroundings = look(&tree, Tree::surroundings).await.unwrap_or_default();
    let after = look(&tree, Tree::snapshot).await;
    let changes = after.as_ref().zip(before).map(|(after, before)| after.changes_since(before));
    let is_sure = changes.as_ref().is_some_and(|changes| are_own(changes, run.changes.as_ref()));
    let revision = after.filter(|_| is_sure).map(|after| after.revision()).unwrap_or_default();
    let known = KnownSecrets::load_with(&secrets, variables);
    (output.stdout, output.stderr) = match known.unreadable.first() {
        None => (known.redact(&output.stdout), known.redact(&output.stderr)),
        Some(problem) => (String::new(), format!("hookcage: the output is withheld, because {problem}")),
    };
    Run { changes, ended: Some(Ended { output, revision, surroundings }), ..run }
}

/// Runs the background helper: executes the command of run `id` and saves the result in `record`. Stops early
/// if a newer run replaces it or a signal arrives.
pub async fn serve(record: &Path, id: u64) -> anyhow::Result<()> {
    process::detach();
    let orders: Orders = serde_json::from_reader(std::io::stdin().lock())?;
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
        let run = execute(orders, run).await;
        let _lock = Lock::acquire(record).await?;
        match current() {
            Some(_) => file::save_quickly(record, &run),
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
    use super::*;

    #[tokio::test]
    async fn a_runner_that_cannot_start_leaves_the_previous_result() {
        let dir = tempfile::tempdir().unwrap();
        let (record, root) = (dir.path().join("run.json"), dir.path().to_owned());
        let flags = r#""paths": false, "rewrites": false, "background": true"#;
        let grant = format!(r#"{{ "argv": ["true"], "env": [], "files": [], "timeout": "1s", {flags} }}"#);
        let command: CommandGrant = serde_json::from_str(&grant).unwrap();
        let tree = Tree { skipped: root.join("data"), root };
        let output = Output { status: Some(7), ..Output::default() };
        let ended = Some(Ended { output, revision: String::new(), surroundings: String::new() });
        let run =
            Run { version: Version, id: 1, started: 0, command: digest_of(&command), changes: None, ended };
        file::save_quickly(&record, &run).unwrap();
        let (secrets, variables) = Default::default();
        let orders = Orders { command: command.clone(), tree: tree.clone(), secrets, variables };
        let refusal = start_under(Command::new(dir.path().join("missing")), &record, orders).await;
        assert!(refusal.unwrap_err().message().starts_with("cannot start the runner"));
        let progress = poll(&record, &command, tree).await.unwrap();
        assert!(matches!(progress, Progress::Finished { output, .. } if output.status == Some(7)));
    }

    #[test]
    fn a_change_is_the_command_s_own_only_if_the_run_before_made_it_too() {
        let changes = |old: &[u64], new: &[u64]| Changes {
            old: old.iter().copied().collect(),
            new: new.iter().copied().collect(),
        };
        assert!(are_own(&changes(&[], &[1]), None) && !are_own(&changes(&[1], &[]), None));
        assert!(are_own(&changes(&[1], &[2]), Some(&changes(&[], &[1]))));
        assert!(!are_own(&changes(&[1, 2], &[]), Some(&changes(&[1], &[]))));
        assert!(!are_own(&changes(&[1], &[2]), Some(&changes(&[1], &[]))));
    }
}
