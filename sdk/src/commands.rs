//! Commands whose argv the operator fixed. Needs the `commands` grant, by name.

use crate::{Error, Result, glue::host::commands};

/// How a command ended.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Output {
    /// The exit status; `None` if a signal or the time cap ended it.
    pub status: Option<i32>,
    /// Past 1 MiB, the middle is dropped.
    pub stdout: String,
    /// Past 1 MiB, the middle is dropped.
    pub stderr: String,
}

impl Output {
    /// Whether it exited with 0.
    pub fn success(&self) -> bool {
        self.status == Some(0)
    }

    fn from_host(commands::Output { status, stdout, stderr }: commands::Output) -> Self {
        Self { status, stdout, stderr }
    }
}

/// How a run in the background is doing.
#[derive(Clone, Debug, PartialEq)]
pub enum Progress {
    /// It was never started in this workspace.
    NotStarted,
    /// It has not ended yet.
    Running,
    /// It has ended.
    Finished {
        /// How.
        output: Output,
        /// What [`workspace::revision`](crate::workspace::revision) was at that moment. It is empty if
        /// somebody else may have changed a file during the run, or if any file has changed since, even an ignored one.
        revision: String,
    },
}

fn owned(paths: &[&str]) -> Vec<String> {
    paths.iter().map(|path| path.to_string()).collect()
}

/// Runs a command and waits for it. `paths` follow its argv; they must lie in the workspace, and
/// the manifest must say `paths = true`.
pub fn run(name: &str, paths: &[&str]) -> Result<Output> {
    commands::run(name, &owned(paths)).map(Output::from_host).map_err(Error::from_host)
}

/// Starts a command that outlives this call, in place of its last run in this workspace.
/// The manifest must say `background = true`.
pub fn start(name: &str, paths: &[&str]) -> Result<()> {
    commands::start(name, &owned(paths)).map_err(Error::from_host)
}

/// How the run that [`start`] began last is doing.
pub fn poll(name: &str) -> Result<Progress> {
    Ok(match commands::poll(name).map_err(Error::from_host)? {
        commands::Progress::NotStarted => Progress::NotStarted,
        commands::Progress::Running => Progress::Running,
        commands::Progress::Finished(run) => {
            Progress::Finished { output: Output::from_host(run.output), revision: run.revision }
        }
    })
}
