//! Runs a command under a helper process that ends all of the command's descendants.
//!
//! Killing a process group misses the processes that leave it, as under `timeout` or `setsid`. On Linux the helper
//! is a subreaper, so each orphan becomes its child. Its standard input is a socket to the host. The end of that
//! socket tells it to stop, and it answers there how the command ended.

use std::{
    fs::{self, File},
    io::{self, Read, Write},
    net::Shutdown,
    os::{
        fd::{AsFd, OwnedFd},
        unix::{net::UnixStream, process::CommandExt},
    },
    path::{Path, PathBuf},
    process::Stdio,
    time::{Duration, Instant},
};

use rustix::process::{Pid, Signal, WaitOptions};
use serde::{Deserialize, Serialize};
use tokio::process::{Child, Command};

use super::{helper::Helper, process};

/// How long the helper tries to end the descendants. One that runs as another user cannot be killed.
const KILL_LIMIT: Duration = Duration::from_secs(2);

/// How long a cancelled call waits for the helper, so that nothing runs on after the hook's answer.
const CANCEL_WAIT: Duration = Duration::from_millis(200);

#[derive(Default, Serialize, Deserialize)]
pub struct Task {
    pub argv: Vec<String>,
    /// The file that is the command's standard input.
    pub input: Option<PathBuf>,
    /// The folders that the helper deletes if it is stopped, since the host may be dead by then.
    pub scratch: Vec<PathBuf>,
}

/// The command's exit status, which is `None` after a signal, or else why it did not start.
pub type Ending = Result<Option<i32>, String>;

/// The host's end of the socket. Dropping it ends the command.
pub struct Supervisor(UnixStream);

impl Supervisor {
    /// Starts the helper in `dir`. `prepare` sets the environment and the output, which the command inherits.
    pub async fn spawn(
        task: &Task,
        dir: &Path,
        prepare: impl FnOnce(&mut Command),
    ) -> io::Result<(Child, Self)> {
        let (mut ours, theirs) = tokio::net::UnixStream::pair()?;
        let (mut command, theirs) = (Command::from(Helper::Supervise.command()), theirs.into_std()?);
        theirs.set_nonblocking(false)?;
        prepare(command.current_dir(dir).process_group(0).stdin(OwnedFd::from(theirs)));
        let child = command.spawn()?;
        drop(command);
        tokio::io::AsyncWriteExt::write_all(&mut ours, &serde_json::to_vec(task)?).await?;
        let ours = ours.into_std()?;
        ours.set_nonblocking(false)?;
        ours.set_read_timeout(Some(CANCEL_WAIT))?;
        Ok((child, Self(ours)))
    }

    pub fn stop(&self) {
        let _ = self.0.shutdown(Shutdown::Write);
    }

    /// Returns how the command ended. Call it once the helper has exited.
    pub fn ending(&mut self) -> Ending {
        let mut report = Vec::new();
        let _ = self.0.read_to_end(&mut report);
        serde_json::from_slice(&report).unwrap_or(Ok(None))
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        self.stop();
        let _ = self.ending();
    }
}

/// Runs the helper.
pub fn serve() -> anyhow::Result<()> {
    let mut host = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let task = Task::deserialize(&mut serde_json::Deserializer::from_reader(io::BufReader::new(&host)))?;
    #[cfg(target_os = "linux")]
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let ending: Ending = match start(&task) {
        Ok(command) => {
            let ended = runtime.block_on(wait(command, host.try_clone()?));
            let _ = rustix::process::kill_process_group(command, Signal::KILL);
            kill_descendants();
            for folder in task.scratch.iter().filter(|_| ended.is_none()) {
                let _ = fs::remove_dir_all(folder);
            }
            Ok(ended.flatten())
        }
        Err(error) => Err(error.to_string()),
    };
    runtime.shutdown_background();
    // A host that has died needs no answer.
    let _ = host.write_all(&serde_json::to_vec(&ending)?);
    Ok(())
}

fn start(task: &Task) -> io::Result<Pid> {
    let (program, arguments) = task.argv.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let input = task.input.as_ref().map(File::open).transpose()?.map_or_else(Stdio::null, Stdio::from);
    Ok(Pid::from_child(
        &std::process::Command::new(program).args(arguments).stdin(input).process_group(0).spawn()?,
    ))
}

/// Returns the command's exit status, or `None` if the host or a signal stops this process first.
async fn wait(command: Pid, mut host: UnixStream) -> Option<Option<i32>> {
    let reap = async {
        let mut exits = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::child()).ok()?;
        loop {
            // Orphans are reaped as they end, or the command would take them for alive.
            while let Some((pid, status)) = rustix::process::wait(WaitOptions::NOHANG).ok()? {
                if pid == command {
                    return Some(status.exit_status());
                }
            }
            exits.recv().await;
        }
    };
    tokio::select! {
        status = reap => status,
        _ = tokio::task::spawn_blocking(move || host.read(&mut [0])) => None,
        () = process::interrupted() => None,
    }
}

/// Kills this process's children until it has none. The children of each then become its own.
fn kill_descendants() {
    let limit = Instant::now() + KILL_LIMIT;
    while let Ok(ended) = rustix::process::wait(WaitOptions::NOHANG)
        && Instant::now() < limit
    {
        if ended.is_none() {
            for child in process::all_pids().filter(|pid| parent_of(*pid) == Some(std::process::id())) {
                let _ = rustix::process::kill_process(child, Signal::KILL);
            }
            std::thread::sleep(Duration::from_micros(500));
        }
    }
}

fn parent_of(pid: Pid) -> Option<u32> {
    let stat = fs::read(format!("/proc/{}/stat", pid.as_raw_nonzero())).ok()?;
    // The program's name, in brackets, comes before the state and the parent, and may hold anything.
    String::from_utf8_lossy(&stat).rsplit_once(") ")?.1.split(' ').nth(1)?.parse().ok()
}
