//! Implements the `commands` grant. A hook runs a command by name, and the operator fixes its argv.

use std::{collections::VecDeque, path::Path, process::Stdio, time::Duration};

use tokio::{
    io::{AsyncRead, AsyncReadExt},
    process::Command,
};

use super::{
    access::Access,
    refusal::{Refusal, Reply},
    workspace::is_sensitive,
    world::{Output, Progress},
};
use crate::{
    platform::process::{self, Group},
    types::{grant::CommandGrant, text},
};

/// The bytes kept from the start of an output stream, and also from its end.
const KEPT_PER_END: usize = 512 * 1024;
const PATHS_LIMIT: usize = 1000;
const STARTS_LIMIT: u32 = 8;

impl Access {
    fn granted_command(&self, name: &str) -> Reply<&CommandGrant> {
        self.grants.commands.get(name).ok_or_else(|| {
            Refusal::not_granted(format!(
                "the command `{}`; `grant.commands` gives its argv",
                text::clip(name, 80)
            ))
        })
    }

    /// Returns the granted command, with the hook's paths checked and appended to its argv.
    async fn command(&self, name: &str, paths: &[String]) -> Reply<CommandGrant> {
        let mut command = self.granted_command(name)?.clone();
        if !paths.is_empty() && !command.paths {
            return Err(Refusal::not_granted(format!(
                "paths for `{name}`; the manifest must say `paths = true`"
            )));
        }
        if paths.len() > PATHS_LIMIT {
            return Err(Refusal::OverLimit(format!("more than {PATHS_LIMIT} paths")));
        }
        for path in paths {
            let real = self.checked_path(path, |path| !is_sensitive(path)).await?;
            // An absolute path begins with `/`, so no program reads it as an option.
            let absolute = self.workspace.join(real).into_os_string().into_string();
            command.argv.push(absolute.map_err(|_| Refusal::Failed(format!("`{path}` is not UTF-8")))?);
        }
        Ok(command)
    }

    pub async fn run(&self, name: &str, paths: &[String]) -> Reply<Output> {
        self.world.run(name, self.command(name, paths).await?).await
    }

    pub async fn poll(&self, name: &str) -> Reply<Progress> {
        self.granted_command(name)?;
        self.world.poll(name).await
    }
}

/// Starts background commands for one call, and counts them.
#[derive(Default)]
pub struct Starter(u32);

impl Starter {
    pub async fn start(&mut self, access: &Access, name: &str, paths: &[String]) -> Reply<()> {
        let command = access.command(name, paths).await?;
        if !command.background {
            let what = format!("starting `{name}`; the manifest must say `background = true`");
            return Err(Refusal::not_granted(what));
        }
        self.0 += 1;
        if self.0 > STARTS_LIMIT {
            return Err(Refusal::OverLimit(format!("more than {STARTS_LIMIT} starts in one call")));
        }
        access.world.start(name, command).await
    }
}

/// Runs a command until it exits or times out. Its process group is killed when this future completes or is
/// dropped.
pub async fn run(grant: &CommandGrant, workspace: &Path) -> Reply<Output> {
    let (program, arguments) =
        grant.argv.split_first().ok_or_else(|| Refusal::not_granted("an empty argv"))?;
    let mut command = Command::new(program);
    command.args(arguments).current_dir(grant.dir.as_deref().unwrap_or(workspace));
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    process::inherit_only(&mut command, |name| grant.env.iter().any(|listed| listed == name));
    let (mut child, group) = Group::spawn(&mut command).map_err(|error| {
        Refusal::Failed(format!("cannot start `{program}`: {error}; check `grant.commands`"))
    })?;
    let (mut stdout, mut stderr) = (HeadAndTail::default(), HeadAndTail::default());
    let pipes = (child.stdout.take(), child.stderr.take());
    let ended = {
        let reading = futures::future::join(stdout.fill(pipes.0), stderr.fill(pipes.1));
        let mut reading = std::pin::pin!(futures::FutureExt::fuse(reading));
        let mut waiting = std::pin::pin!(tokio::time::timeout(grant.timeout.0, child.wait()));
        let ended = tokio::select! {
            ended = &mut waiting => ended,
            _ = &mut reading => waiting.await,
        };
        drop(group);
        // Wait only briefly, because a process that left the group may hold the pipes open forever.
        if !futures::future::FusedFuture::is_terminated(&*reading) {
            let _ = tokio::time::timeout(Duration::from_millis(100), reading).await;
        }
        ended
    };
    let mut output = Output { status: None, stdout: stdout.into_text(), stderr: stderr.into_text() };
    match ended {
        Ok(status) => output.status = status.map_err(anyhow::Error::from)?.code(),
        Err(_) => output.stderr += &format!("\nhookcage: ended after its time cap of {}\n", grant.timeout),
    }
    Ok(output)
}

/// A bounded capture of a stream, which keeps the start and the end and drops the middle.
#[derive(Default)]
struct HeadAndTail {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    dropped: usize,
}

impl HeadAndTail {
    async fn fill(&mut self, stream: Option<impl AsyncRead + Unpin>) {
        let Some(mut stream) = stream else { return };
        let mut buffer = vec![0; 32 * 1024];
        while let Ok(length @ 1..) = stream.read(&mut buffer).await {
            let (first, rest) = buffer[..length].split_at(length.min(KEPT_PER_END - self.head.len()));
            self.head.extend(first);
            self.tail.extend(rest);
            let excess = self.tail.len().saturating_sub(KEPT_PER_END);
            self.tail.drain(..excess);
            self.dropped += excess;
        }
    }

    fn into_text(mut self) -> String {
        if self.dropped > 0 {
            self.head.extend(text::gap(self.dropped).bytes());
        }
        self.head.extend(self.tail);
        String::from_utf8_lossy(&self.head).into_owned()
    }
}
