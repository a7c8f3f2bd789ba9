//! The jail on Linux.
//!
//! Landlock cannot hide a path inside an allowed folder, tell hosts apart, or say what it refused. So a seccomp
//! filter hands each call that opens, changes, connects or signals to the broker, a thread of the supervisor. The
//! broker copies the arguments, checks the copy, and makes the call itself. It lets a process's own call go on only
//! if registers decide, or if Landlock still does. Landlock also confines the broker, in case it has a bug.

mod broker;
mod caller;
mod changes;
mod dispatch;
mod filter;
mod open;
mod processes;
mod resolve;
mod ruleset;
mod socket_copies;
mod sockets;
mod sys;
mod usage;

use std::{
    fs,
    process::Command,
    sync::{Arc, atomic::Ordering, mpsc},
    thread,
};

use rustix::{
    process::Pid,
    thread::{CapabilitySet, CapabilitySets},
};

use super::{
    policy::Policy,
    report::{Ending, Limit},
    reporter::Reporter,
};
use broker::Broker;

/// Says what enforces the jail here, or why there is none.
pub fn check() -> Result<String, String> {
    landlock_abi().map(|abi| format!("Landlock ABI {abi} and seccomp"))
}

/// Returns the Landlock ABI to use, if the kernel has all that the jail needs.
fn landlock_abi() -> Result<i32, String> {
    let forced = std::env::var("HOOKCAGE_LANDLOCK_ABI").ok().and_then(|abi| abi.parse().ok());
    // The variable must not keep a managed hook from starting.
    let forced = forced.filter(|_| !crate::config::managed::exists());
    let abi = sys::landlock_abi().min(forced.unwrap_or(i32::MAX));
    let Ok(release) = fs::read_to_string("/proc/sys/kernel/osrelease") else {
        return Err("the jail needs /proc".to_owned());
    };
    let version = Vec::from_iter(release.split(['.', '-']).take(2).map(|part| part.parse().unwrap_or(0)));
    let ptrace_scope = fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
    Err(if filter::ARCHITECTURE.is_none() {
        "the jail needs an x86-64 or 64-bit Arm processor"
    } else if version < vec![5, 14] {
        "the jail needs Linux 5.14 or later"
    } else if abi < 1 {
        "the kernel has no Landlock; add `landlock` to its `lsm=` setting"
    } else if ["2", "3"].contains(&ptrace_scope.trim()) || !sys::can_read_memory() {
        "the jail must read its own children's memory; set kernel.yama.ptrace_scope to 1"
    } else {
        return Ok(abi);
    }
    .to_owned())
}

pub struct Jail(Arc<Broker>);

impl Jail {
    pub fn argv(_: &Policy, argv: &[String]) -> Result<Vec<String>, String> {
        Ok(argv.to_vec())
    }

    /// Starts the command. Landlock, seccomp and capabilities belong to a thread, so the calling thread stays free
    /// to measure and to kill.
    pub fn start(policy: Policy, command: Command, reporter: Arc<Reporter>) -> Result<(Pid, Self), Ending> {
        let abi = landlock_abi().map_err(Ending::NoJail)?;
        usage::set_resource_limits(policy.limits);
        sys::close_inherited_on_exec().map_err(no_jail)?;
        let broker = Arc::new(Broker::new(policy, reporter).map_err(no_jail)?);
        let (started, start) = mpsc::channel();
        let shared = broker.clone();
        let serve = move || {
            if let Err(error) = confine_and_serve(&shared, abi, command, started.clone()) {
                let _ = started.send(Err(no_jail(error)));
            }
        };
        thread::Builder::new().spawn(serve).map_err(no_jail)?;
        let child = start.recv().map_err(no_jail)??;
        usage::raise_open_files_limit();
        Ok((child, Self(broker)))
    }

    pub async fn over_limit(&self) -> Limit {
        self.0.usage.over_limit().await
    }

    /// Leaves all further calls unanswered, so that no process can change its group while the groups are killed.
    pub fn close(&self) {
        self.0.is_closed.store(true, Ordering::SeqCst);
    }

    /// Returns the bytes written, and corrects the ending of a task that passed its limit since the last look.
    pub fn finish(&self, ending: &mut Ending) -> u64 {
        let written = self.0.usage.written();
        if self.0.usage.is_too_much(written) && *ending != Ending::Stopped {
            *ending = Ending::OverLimit(Limit::Disk);
        }
        written
    }
}

fn no_jail(error: impl std::fmt::Display) -> Ending {
    Ending::NoJail(format!("{error:#}"))
}

fn confine_and_serve(
    broker: &Arc<Broker>,
    abi: i32,
    mut command: Command,
    started: mpsc::Sender<Result<Pid, Ending>>,
) -> anyhow::Result<()> {
    let policy = &broker.rules.policy;
    let (own_rules, task_rules) = ruleset::build(policy, abi)?;
    let program = filter::program(policy, abi, broker.checks_sends());
    drop_capabilities()?;
    own_rules.map(ruleset::enforce).transpose()?;
    let (confined, confinement) = mpsc::channel();
    // This thread shares its descriptors with the broker, so the listener need not be sent through a socket.
    thread::Builder::new().spawn(move || {
        let listener = ruleset::enforce(task_rules).and_then(|()| sys::Listener::install(&program));
        let is_confined = listener.is_ok();
        if confined.send(listener).is_ok() && is_confined {
            let child = command.spawn().map_err(|error| Ending::NotStarted(error.to_string()));
            let _ = started.send(child.map(|child| Pid::from_child(&child)));
        }
    })?;
    dispatch::serve(broker, confinement.recv()??);
    Ok(())
}

/// Root keeps only its right to other users' files, which it needs for a workspace mounted into a container.
fn drop_capabilities() -> rustix::io::Result<()> {
    let kept =
        rustix::thread::capabilities(None)?.effective & (CapabilitySet::DAC_OVERRIDE | CapabilitySet::FOWNER);
    let sets = CapabilitySets { effective: kept, permitted: kept, inheritable: CapabilitySet::empty() };
    rustix::thread::set_capabilities(None, sets)?;
    rustix::thread::set_no_new_privs(true)
}
