//! Prints `tracing` events to standard error. It has its own subscriber because hookcage uses no spans, and
//! the registry of `tracing-subscriber` would cost each hook call 32 KiB of fresh pages.

use std::fmt::Debug;

use tracing::{
    Event, Level, Metadata, Subscriber,
    field::Field,
    span::{Attributes, Id, Record},
};

use super::console;
use crate::config::variables;

pub fn start() {
    let level = variables::plain("HOOKCAGE_LOG").and_then(|level| level.parse().ok());
    let _ = tracing::subscriber::set_global_default(StderrSubscriber(level.unwrap_or(Level::WARN)));
}

struct StderrSubscriber(Level);

impl Subscriber for StderrSubscriber {
    /// Other crates' events may quote a hook's data, so they are left out.
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        *metadata.level() <= self.0 && metadata.target().starts_with("hookcage")
    }

    fn event(&self, event: &Event<'_>) {
        let mut line = format!("{:>5}", event.metadata().level());
        event.record(&mut |_: &Field, value: &dyn Debug| line += &format!(" {value:?}"));
        console::note(line);
    }

    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}

    fn record_follows_from(&self, _: &Id, _: &Id) {}

    fn enter(&self, _: &Id) {}

    fn exit(&self, _: &Id) {}
}
