//! Runs Git or a package manager to its end, under a supervisor.

use std::process::Stdio;

use anyhow::Context;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};

use super::rate_limit;
use crate::{
    jail::{
        process::Supervised,
        report::{Ending, Report},
        task::{Input, Task},
    },
    platform::user_proxy,
    types::text,
};

const STDERR_LIMIT: u64 = 1 << 20;

pub struct Output {
    pub report: Report,
    /// At most one byte more than the limit. A program that writes more loses its pipe.
    pub stdout: Vec<u8>,
    stderr: Vec<u8>,
}

impl Output {
    pub fn is_success(&self) -> bool {
        self.report.ending == Ending::Exited(0)
    }

    /// Returns what the program said about its failure, on one line.
    pub fn complaint(&self) -> String {
        let mut stderr = self.stderr.clone();
        user_proxy::blank_logins(&mut stderr);
        let stderr = String::from_utf8_lossy(&stderr);
        let said = text::one_line(&text::clip_middle(&stderr, 800));
        if said.is_empty() {
            crate::confinement::hook::ending_text(&self.report.ending)
        } else if rate_limit::is_reported_in(&stderr) {
            format!("{said}; the server's rate limit is reached, so try again later")
        } else {
            said
        }
    }
}

pub async fn run(task: &Task, input: &[u8], stdout_limit: u64) -> anyhow::Result<Output> {
    let task = Task { input: Input::Pipe, ..task.clone() };
    let spawned = Supervised::spawn(&task, Stdio::piped(), Stdio::piped()).await;
    let mut child = spawned.with_context(|| format!("cannot start {}", task.argv[0]))?;
    let (stdin, stdout, stderr) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
    let feed = async {
        if let Some(mut stdin) = stdin {
            // A program that ends without reading says why itself.
            let _ = stdin.write_all(input).await;
        }
    };
    let ((), stdout, stderr, report) =
        tokio::join!(feed, read(stdout, stdout_limit + 1), read(stderr, STDERR_LIMIT), child.wait());
    Ok(Output { report, stdout: stdout?, stderr: stderr? })
}

async fn read(pipe: Option<impl AsyncRead + Unpin>, limit: u64) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if let Some(pipe) = pipe {
        pipe.take(limit).read_to_end(&mut bytes).await?;
    }
    Ok(bytes)
}
