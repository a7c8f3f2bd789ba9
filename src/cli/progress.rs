//! Shows the progress of a slow step, such as a download or a compilation.

use std::{io::IsTerminal, time::Duration};

use indicatif::{ProgressBar, ProgressStyle};

use super::console;
use crate::{
    config::source::Source,
    types::{quantity::Size, text},
};

/// A spinner that is cleared on drop. If standard error is not a terminal, one line is printed instead.
pub struct Step(ProgressBar);

impl Step {
    pub fn begin(doing: &str) -> Self {
        let doing = text::one_line(doing);
        if !std::io::stderr().is_terminal() {
            console::note(format!("{doing}…"));
            return Self(ProgressBar::hidden());
        }
        let style = ProgressStyle::with_template("{spinner} {prefix} {msg} {elapsed}");
        let bar = ProgressBar::new_spinner().with_prefix(doing);
        if let Ok(style) = style {
            bar.set_style(style);
        }
        bar.enable_steady_tick(Duration::from_millis(100));
        Self(bar)
    }

    /// Returns a callback that shows the progress of a download. It shows nothing for a local source.
    pub fn download(source: &Source) -> Box<dyn Fn(u64, Option<u64>) + Sync> {
        let step = match source {
            Source::Remote(address) => Self::begin(&format!("Getting {address}")),
            _ => Self(ProgressBar::hidden()),
        };
        Box::new(move |done, all| step.show_bytes(done, all))
    }

    fn show_bytes(&self, done: u64, all: Option<u64>) {
        let of = all.map(|all| format!(" of {}", Size(all))).unwrap_or_default();
        self.0.set_message(format!("{}{of}", Size(done)));
    }
}

impl Drop for Step {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}
