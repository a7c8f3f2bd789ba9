//! Small jobs that need a process of their own. The program starts itself again for them.

use std::{
    process::Command,
    sync::atomic::{AtomicBool, Ordering},
};

use crate::types::keyword::keywords;

const FLAG: &str = "--hookcage-helper";

static CAN_START_ITSELF: AtomicBool = AtomicBool::new(false);

keywords! {
    pub enum Helper {
        /// Compiles a component, under limits.
        Compile = "compile",
        /// Runs a granted command in the background.
        Run = "run",
        /// Ends our children if we are killed.
        Reap = "reap",
    }
}

impl Helper {
    /// The helper that this process was started as, if any.
    pub fn requested() -> Option<Self> {
        CAN_START_ITSELF.store(true, Ordering::Relaxed);
        let mut args = std::env::args_os().skip(1);
        args.next().filter(|flag| flag == FLAG)?;
        args.next()?.to_str()?.parse().ok()
    }

    /// A program that embeds the library and never looked for the flag must not be started again,
    /// so an installed `hookcage` does the job for it.
    pub fn command(self) -> Command {
        // This link still works after an upgrade has replaced the file.
        const OWN: &str = "/proc/self/exe";
        let mut command = match CAN_START_ITSELF.load(Ordering::Relaxed) {
            true if std::path::Path::new(OWN).exists() => Command::new(OWN),
            true => Command::new(std::env::current_exe().unwrap_or_else(|_| "hookcage".into())),
            false => Command::new("hookcage"),
        };
        std::os::unix::process::CommandExt::arg0(&mut command, "hookcage");
        command.args([FLAG, self.name()]).current_dir("/");
        command
    }
}
