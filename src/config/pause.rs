//! Turns all hooks, or one, off for a limited time. The callers spare managed hooks.

use std::{
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use serde::{Deserialize, Serialize};

use super::{checkout::Checkout, managed};
use crate::{
    store::{file, home::Home},
    types::{digest, quantity::Period, text::ShowPath, toml_source::Version},
};

/// The maximum length of a pause, so that a forgotten pause ends by itself.
pub const LONGEST: Duration = Duration::from_secs(24 * 3600);

#[derive(Serialize, Deserialize)]
struct Pause {
    version: Version,
    /// The end of the pause, as Unix time in seconds.
    until: u64,
}

fn path(home: &Home) -> PathBuf {
    home.data("pause.json")
}

fn end_after(duration: Duration) -> u64 {
    file::now() + duration.as_secs_f64().ceil() as u64
}

fn time_left(until: u64) -> Option<Duration> {
    let left = Duration::from_secs(until.checked_sub(file::now())?);
    (!left.is_zero() && left <= LONGEST + Duration::from_secs(1)).then_some(left)
}

pub fn start(home: &Home, duration: Duration) -> anyhow::Result<()> {
    file::save(&path(home), &Pause { version: Version, until: end_after(duration) })
}

/// Ends the pause of all hooks, and that of each single hook.
pub fn end(home: &Home) -> anyhow::Result<()> {
    file::optional(fs::remove_file(path(home)))?;
    file::optional(fs::remove_dir_all(hook_folder(home)))?;
    Ok(())
}

pub fn notice(left: Duration) -> String {
    let but = if managed::exists() { " but the managed ones" } else { "" };
    format!("All hooks{but} are paused for {}. `hookcage pause off` ends that.", Period(left))
}

/// Returns the time left in the current pause of all hooks, if any. An unreadable pause file counts as no pause.
pub fn remaining(home: &Home) -> Option<Duration> {
    time_left(file::load::<Pause>(&path(home)).ok()??.until)
}

/// Identifies a hook from one session to the next, and in every worktree of a repository. The name in messages would
/// not do, because it gets a number if another config has used it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HookId {
    pub name: String,
    /// The config's path in the main checkout. It is `--hook` or empty for a hook with no config.
    pub config: String,
}

impl HookId {
    pub fn new(entry_name: &str, origin: &str) -> Self {
        let path = Path::new(origin);
        let worktree = path.parent().filter(|dir| dir.is_absolute()).and_then(Checkout::around);
        let config = match worktree.filter(Checkout::is_linked) {
            Some(worktree) => worktree.translate(path, &worktree.repository).shown(),
            None => origin.to_owned(),
        };
        Self { name: entry_name.to_owned(), config }
    }
}

/// The pause of one hook. Each has a file of its own, since release 0.1.0 would read `pause.json` as a pause of all.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HookPause {
    version: Version,
    /// The name under which the person paused the hook.
    pub hook: String,
    pub hook_id: HookId,
    /// The end of the pause, as Unix time in seconds.
    pub until: u64,
}

fn hook_folder(home: &Home) -> PathBuf {
    home.data("paused-hooks")
}

impl HookPause {
    pub fn start(home: &Home, hook: &str, hook_id: HookId, duration: Duration) -> anyhow::Result<()> {
        file::prune(&hook_folder(home), 2 * LONGEST);
        let pause = Self { version: Version, hook: hook.to_owned(), hook_id, until: end_after(duration) };
        file::save(&pause.path(home), &pause)
    }

    pub fn end(&self, home: &Home) -> anyhow::Result<()> {
        file::optional(fs::remove_file(self.path(home)))?;
        Ok(())
    }

    /// Returns the pauses that have not ended. An unreadable file counts as no pause.
    pub fn current(home: &Home) -> Vec<Self> {
        let mut pauses: Vec<Self> = file::load_all(&hook_folder(home));
        pauses.retain(|pause| time_left(pause.until).is_some());
        pauses
    }

    pub fn is_of(&self, entry_name: &str, origin: &str) -> bool {
        self.hook_id.name == entry_name && self.hook_id == HookId::new(entry_name, origin)
    }

    /// The time is in whole minutes, so that a session repeats the notice at most once a minute.
    pub fn notice(&self) -> String {
        let minutes = time_left(self.until).unwrap_or_default().as_secs().div_ceil(60);
        let (hook, left) = (&self.hook, Period(Duration::from_secs(minutes * 60)));
        format!("Hook {hook} is paused for {left}. `hookcage pause off --hook {hook}` ends that.")
    }

    fn path(&self, home: &Home) -> PathBuf {
        let HookId { name, config } = &self.hook_id;
        hook_folder(home).join(digest::key(&[name.as_bytes(), config.as_bytes()]) + ".json")
    }
}
