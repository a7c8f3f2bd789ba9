//! Implements `hookcage pause`, which turns all hooks off for a limited time.

use anyhow::{anyhow, ensure};

use super::{console, status::Status};
use crate::{
    config::{locations::Locations, pause},
    types::quantity::Period,
};

/// Turn all hooks off for a while
#[derive(clap::Args)]
#[command(
    after_help = "Pausing works only at a terminal.\n\nExample:\n  hookcage pause 10m\n  hookcage pause off"
)]
pub struct Args {
    /// How long to pause, at most 24h. `off` ends a pause
    duration: String,
}

impl Args {
    pub fn run(self) -> anyhow::Result<Status> {
        let home = Locations::home();
        let word = if self.duration.eq_ignore_ascii_case("off") { "0s" } else { &self.duration };
        let period: Period = word.parse().map_err(|why: String| anyhow!(why))?;
        if period.0.is_zero() {
            pause::end(&home)?;
            console::say("Hooks run again, from the next prompt.");
            return Ok(Status::Success);
        }
        ensure!(
            period.0 <= pause::LONGEST,
            "a pause lasts at most 24h; remove a hook that you want gone for longer"
        );
        console::require_terminal("pause")?;
        pause::start(&home, period.0)?;
        console::say(format!(
            "All hooks are off for {period}, from the next prompt. `hookcage pause off` ends that."
        ));
        Ok(Status::Success)
    }
}
