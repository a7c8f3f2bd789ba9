//! Compiles a component in a child process with time and memory limits, because a few kilobytes of Wasm can
//! keep a compiler busy for minutes.

use std::{
    io::{Read, Write},
    process::Stdio,
    time::Duration,
};

use anyhow::Context;
use tokio::{io::AsyncWriteExt, process::Command, sync::Semaphore};

use super::engine;
use crate::{
    config::variables,
    platform::{
        helper::Helper,
        process::{self, Group},
    },
    types::{quantity::Period, text},
};

const MEMORY_LIMIT: u64 = 4 << 30;

/// Limits concurrent compilations. More would slow each other down until valid hooks hit the time limit.
static COMPILERS: Semaphore = Semaphore::const_new(4);

/// The exit code with which the child reports an invalid component.
const EXIT_INVALID: i32 = 3;

pub fn time_limit() -> Duration {
    Duration::from_secs(variables::COMPILE_TIMEOUT_SECS.get().unwrap_or(60).into())
}

pub enum Compiled {
    Code(Vec<u8>),
    /// The component is invalid or exceeds a limit, so a retry would fail too.
    Refused(String),
}

pub async fn compile(component: &[u8], limit: Duration) -> anyhow::Result<Compiled> {
    let _permit = COMPILERS.acquire().await;
    let mut command = Command::from(Helper::Compile.command());
    command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let (mut child, _group) = Group::spawn(&mut command).context("cannot start the compiler")?;
    let mut input = child.stdin.take().context("the compiler has no input")?;
    let feed = async move { input.write_all(component).await };
    let Ok((_, output)) =
        tokio::time::timeout(limit, futures::future::join(feed, child.wait_with_output())).await
    else {
        return Ok(Compiled::Refused(format!(
            "it takes more than {} to compile; if you trust it, raise HOOKCAGE_COMPILE_TIMEOUT_SECS",
            Period(limit)
        )));
    };
    let output = output.context("lost the compiler")?;
    let said = text::one_line(&text::clip(&String::from_utf8_lossy(&output.stderr), 600));
    Ok(match output.status.code() {
        Some(0) => Compiled::Code(output.stdout),
        Some(EXIT_INVALID) => {
            Compiled::Refused(format!("it is not a valid component ({said}); build or download it again"))
        }
        _ if said.contains("memory allocation") => {
            anyhow::ensure!(
                !process::address_space_is_limited(),
                "there is no room to compile it; raise `ulimit -v`"
            );
            Compiled::Refused("it takes more than 4 GiB of memory to compile; make it simpler".to_owned())
        }
        _ => anyhow::bail!("the compiler ended with {}: {said}", output.status),
    })
}

/// Runs the compile helper: reads a component from stdin, writes its native code to stdout, and returns the
/// exit code.
pub fn serve() -> anyhow::Result<i32> {
    process::limit_self(MEMORY_LIMIT);
    let mut component = Vec::new();
    std::io::stdin().read_to_end(&mut component)?;
    match engine::plain()?.precompile_component(&component) {
        Ok(code) => {
            Ok(std::io::stdout().write_all(&code).and_then(|()| std::io::stdout().flush()).map(|()| 0)?)
        }
        Err(error) => {
            eprintln!("{error:#}");
            Ok(EXIT_INVALID)
        }
    }
}
