//! Turns all hooks off for a limited time, as a last resort when they block the user.

use std::{path::PathBuf, time::Duration};

use serde::{Deserialize, Serialize};

use crate::{
    store::{file, home::Home},
    types::{quantity::Period, toml_source::Version},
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

pub fn start(home: &Home, duration: Duration) -> anyhow::Result<()> {
    let until = file::now() + duration.as_secs_f64().ceil() as u64;
    file::save(&path(home), &Pause { version: Version, until })
}

pub fn end(home: &Home) -> anyhow::Result<()> {
    file::optional(std::fs::remove_file(path(home)))?;
    Ok(())
}

pub fn notice(left: Duration) -> String {
    format!("All hooks are paused for {}. `hookcage pause off` ends that.", Period(left))
}

/// Returns the time left in the current pause, if any. An unreadable pause file counts as no pause.
pub fn remaining(home: &Home) -> Option<Duration> {
    let pause: Pause = file::load(&path(home)).ok()??;
    let left = Duration::from_secs(pause.until.checked_sub(file::now())?);
    (!left.is_zero() && left <= LONGEST + Duration::from_secs(1)).then_some(left)
}
