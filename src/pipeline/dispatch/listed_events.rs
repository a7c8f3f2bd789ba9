//! Remembers which events an MCP hook takes, so that `adapt` does not start its server for the other events.
//!
//! An entry without `events` takes what its server lists, and only a running server can list anything. The
//! record is void once the config, the program or a file on its command line changes. It also expires,
//! because a server's list can depend on more than those.

use std::{
    fs,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use crate::{
    hooks::{hook::Hook, interface::Takes},
    platform::files::Stamp,
    store::{file, home::Home},
    types::{digest, event::EventKind},
};

const MAX_AGE_SECS: u64 = 600;

#[derive(Serialize, Deserialize)]
struct Record {
    files: Vec<Option<Stamp>>,
    listed_at: u64,
    events: Vec<EventKind>,
}

/// Checks whether only starting the hook can tell if it takes this kind of event.
pub fn are_unknown(hook: &Hook, kind: EventKind) -> bool {
    hook.events.is_none() && hook.backend.takes(kind) == Takes::AfterStart
}

/// Checks whether the hook is known not to take this kind of event.
pub fn rule_out(home: &Home, hook: &Hook, kind: EventKind) -> bool {
    // The user can write the record.
    !hook.is_managed
        && file::load::<Record>(&path(home, hook)).ok().flatten().is_some_and(|record| {
            !record.events.contains(&kind)
                && file::now().abs_diff(record.listed_at) < MAX_AGE_SECS
                && record.files == stamps(hook)
        })
}

/// Records the events of a hook whose server has started.
pub fn save(home: &Home, hook: &Hook) {
    let events = EventKind::ALL.iter().copied().filter(|kind| hook.takes(*kind)).collect();
    // A failed write only makes the next event start the server.
    let _ = file::save_quickly(
        &path(home, hook),
        &Record { files: stamps(hook), listed_at: file::now(), events },
    );
}

fn path(home: &Home, hook: &Hook) -> PathBuf {
    let described = hook.backend.describe();
    let values: Vec<_> =
        described.inherited_env.iter().map(|name| std::env::var_os(name).unwrap_or_default()).collect();
    let mut parts = vec![hook.origin.as_bytes(), described.source.as_bytes()];
    parts.extend(values.iter().map(|value| value.as_encoded_bytes()));
    home.cache("listed").join(digest::key(&parts) + ".json")
}

fn stamps(hook: &Hook) -> Vec<Option<Stamp>> {
    let config = Path::new(&hook.origin);
    let mut files = vec![config.to_owned()];
    for argv in hook.backend.argvs() {
        files.extend(argv.first().and_then(|program| which::which(program).ok()));
        files.extend(argv.iter().map(|word| config.parent().unwrap_or(config).join(word)));
    }
    let stamp = |path: &PathBuf| Some(Stamp::of(&fs::metadata(path).ok().filter(fs::Metadata::is_file)?));
    files.iter().map(stamp).collect()
}
