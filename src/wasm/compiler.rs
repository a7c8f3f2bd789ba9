//! Compiles a component in a child process with limits on processor time and memory, because a few kilobytes
//! of Wasm can keep a compiler busy for minutes.
//!
//! Wall time is not limited. It depends on how busy the machine is, and so says nothing about the component.

use std::{
    io::{Read, Write},
    process::Stdio,
    time::Duration,
};

use anyhow::{Context, ensure};
use tokio::{io::AsyncWriteExt, process::Command, sync::Semaphore};

use super::{engine, unsupported};
use crate::{
    config::variables,
    platform::{
        helper::Helper,
        process::{self, Group},
    },
    types::{quantity::Period, text},
};

const MEMORY_LIMIT: u64 = 4 << 30;
const BASE_SECS: u64 = 30;
const SECS_PER_MIB: u64 = 15;

/// Limits concurrent compilations. Each uses every core, so more would only take more memory.
static COMPILERS: Semaphore = Semaphore::const_new(4);

/// The exit code with which the child reports an invalid component.
const EXIT_INVALID: i32 = 3;
const EXIT_OUT_OF_MEMORY: i32 = 4;
/// The component is sound, and the child's message names what it needs.
const EXIT_UNSUPPORTED: i32 = 5;

/// Returns the processor time, summed over all threads, that compiling a component of `size` bytes may take.
/// The default grows with the size, since a Python hook holds a whole interpreter.
pub fn time_limit(size: usize) -> Duration {
    let default = BASE_SECS + SECS_PER_MIB * (size as u64 >> 20);
    Duration::from_secs(variables::COMPILE_TIMEOUT_SECS.or(default))
}

pub enum Compiled {
    Code(Vec<u8>),
    /// The component is invalid or exceeds a limit, so a retry would fail too.
    Refused(String),
}

/// Compiles a component. An error is a failure of this machine or this moment, which a retry may not meet.
pub async fn compile(component: &[u8], limit: Duration) -> anyhow::Result<Compiled> {
    let _permit = COMPILERS.acquire().await;
    let mut command = Command::from(Helper::Compile.command());
    command.arg(limit.as_secs().to_string());
    command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let (mut child, _group) = Group::spawn(&mut command).context("cannot start the compiler")?;
    let mut input = child.stdin.take().context("the compiler has no input")?;
    let feed = async move { input.write_all(component).await };
    let (_, output) = futures::future::join(feed, child.wait_with_output()).await;
    let output = output.context("lost the compiler")?;
    let said = text::one_line(&text::clip(&String::from_utf8_lossy(&output.stderr), 600));
    Ok(match output.status.code() {
        Some(0) => Compiled::Code(output.stdout),
        Some(EXIT_INVALID) => {
            Compiled::Refused(format!("it is not a valid component ({said}); build or download it again"))
        }
        Some(EXIT_UNSUPPORTED) => Compiled::Refused(said),
        _ if process::ran_out_of_processor_time(output.status) => {
            ensure!(
                process::may_use_processor_time(limit),
                "the compiler was stopped early; raise `ulimit -t`"
            );
            Compiled::Refused(format!(
                "it takes more than {} of processor time to compile; if you trust it, raise \
                 HOOKCAGE_COMPILE_TIMEOUT_SECS",
                Period(limit)
            ))
        }
        code if code == Some(EXIT_OUT_OF_MEMORY) || said.contains("memory allocation") => {
            ensure!(
                !process::address_space_is_limited(),
                "there is no room to compile it; raise `ulimit -v`"
            );
            ensure!(
                can_reserve(MEMORY_LIMIT),
                "this machine has too little memory to compile it; free some, or raise `ulimit -d`"
            );
            Compiled::Refused("it takes more than 4 GiB of memory to compile; make it simpler".to_owned())
        }
        _ => anyhow::bail!("the compiler ended with {}: {said}", output.status),
    })
}

/// Checks whether the system would give a process this much memory. If not, it was the system and not our
/// limit that refused the compiler. The pages are never touched, so they cost nothing.
fn can_reserve(bytes: u64) -> bool {
    let mut block = Vec::<u8>::new();
    let is_reserved = usize::try_from(bytes).is_ok_and(|bytes| block.try_reserve_exact(bytes).is_ok());
    std::hint::black_box(&mut block);
    is_reserved
}

/// Runs the compile helper: reads a component from stdin, writes its native code to stdout, and returns the
/// exit code.
pub fn serve() -> anyhow::Result<i32> {
    let seconds = std::env::args().nth(3).context("no time limit")?.parse()?;
    process::limit_self(MEMORY_LIMIT, Duration::from_secs(seconds));
    let mut component = Vec::new();
    std::io::stdin().read_to_end(&mut component)?;
    match engine::plain()?.precompile_component(&component) {
        Ok(code) => {
            Ok(std::io::stdout().write_all(&code).and_then(|()| std::io::stdout().flush()).map(|()| 0)?)
        }
        Err(error) => {
            let (code, why) = if error.is::<wasmtime::OutOfMemory>() {
                (EXIT_OUT_OF_MEMORY, format!("{error:#}"))
            } else if let Some(why) = unsupported::feature(&component, &error) {
                (EXIT_UNSUPPORTED, why)
            } else {
                (EXIT_INVALID, format!("{error:#}"))
            };
            eprint!("{why}");
            Ok(code)
        }
    }
}
