//! Collects the notices of one event, and gets each to the person once.

use std::sync::Mutex;

use crate::{
    pipeline::person::Person,
    platform::{desktop, stdio},
    types::{mutex::locked, text},
};

#[derive(Default)]
pub struct Notices {
    all: Mutex<Vec<String>>,
    on_desktop: Mutex<Vec<String>>,
}

impl Person for Notices {
    fn tell(&self, notice: &str) {
        locked(&self.all).push(notice.to_owned());
    }

    fn tell_notified(&self, notice: &str) {
        self.tell(notice);
        locked(&self.on_desktop).push(notice.to_owned());
    }
}

impl Notices {
    pub fn take(&self) -> Vec<String> {
        std::mem::take(&mut locked(&self.all))
    }

    /// Writes the notices to standard error. If the agent does not show them, they also go to the desktop.
    pub fn show(&self, notices: &[String], agent_shows_them: bool) {
        let on_desktop = locked(&self.on_desktop);
        for notice in notices.iter().filter(|notice| !agent_shows_them && !on_desktop.contains(notice)) {
            desktop::show("hookcage", &text::printable(&text::clip(notice, 500)));
        }
        if tracing::enabled!(tracing::Level::WARN) {
            let lines = notices.iter().map(|notice| format!(" WARN {}\n", text::printable(notice)));
            stdio::write_error_or_drop(&lines.collect::<String>());
        }
    }
}
