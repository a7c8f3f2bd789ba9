//! Implements `hookcage pause`, which turns all hooks, or one, off for a limited time.

use std::time::Duration;

use anyhow::{anyhow, ensure};

use super::{console, status::Status};
use crate::{
    config::pause::{self, HookPause},
    hooks::set::HookSet,
    pipeline::{
        holds::{explanation::managed_note, named_hook::NamedHook},
        host::{Host, Options},
    },
    store::home::Home,
    types::{keyword, quantity::Period},
};

/// Turn all hooks off for a while, or one of them. Managed hooks go on
#[derive(clap::Args)]
#[command(after_help = "Pausing works only at a terminal.\n\nExample:\n  hookcage pause 10m\n  \
    hookcage pause --hook test-gate\n  hookcage pause 3h --hook test-gate\n  hookcage pause off")]
pub struct Args {
    /// How long to pause, at most 24h; with --hook the default is 1h. `off` ends every pause, or that of --hook
    #[arg(required_unless_present = "hook")]
    duration: Option<String>,
    /// Pause only this hook, by its name in `list` or `why`
    #[arg(long, value_name = "NAME")]
    hook: Option<String>,
}

impl Args {
    pub fn run(self) -> anyhow::Result<Status> {
        let word = self.duration.as_deref().unwrap_or("1h");
        let word = if word.eq_ignore_ascii_case("off") { "0s" } else { word };
        let Period(duration) = word.parse().map_err(|why: String| anyhow!(why))?;
        ensure!(
            duration <= pause::LONGEST,
            "a pause lasts at most 24h; remove a hook that you want gone for longer"
        );
        let host = Host::new(Options::default())?;
        let home = &host.context().home;
        let hooks = || HookSet::in_folder(host.context(), &std::env::current_dir().unwrap_or_default());
        match (&self.hook, duration.is_zero()) {
            (None, true) => {
                pause::end(home)?;
                console::say("Hooks run again, from the next prompt.");
            }
            (None, false) => pause_all(home, &hooks(), duration)?,
            (Some(name), true) => resume_one(home, &hooks(), name)?,
            (Some(name), false) => pause_one(home, &hooks(), name, duration)?,
        }
        Ok(Status::Success)
    }
}

fn pause_all(home: &Home, hook_set: &HookSet, duration: Duration) -> anyhow::Result<()> {
    console::require_terminal("pause")?;
    pause::start(home, duration)?;
    let managed =
        Vec::from_iter(hook_set.hooks.iter().filter(|hook| hook.is_managed).map(|hook| &*hook.name));
    let but = if managed.is_empty() {
        String::new()
    } else {
        format!(" but the managed ones ({})", managed.join(", "))
    };
    console::say(format!(
        "All hooks{but} are off for {}, from the next prompt. `hookcage pause off` ends that.",
        Period(duration)
    ));
    Ok(())
}

fn pause_one(home: &Home, hook_set: &HookSet, name: &str, duration: Duration) -> anyhow::Result<()> {
    let NamedHook { name, id, is_managed } = NamedHook::find(home, hook_set, name)?;
    ensure!(!is_managed, managed_note(&name));
    console::require_terminal("pause")?;
    let of = if id.config.is_empty() { String::new() } else { format!(" of {}", id.config) };
    HookPause::start(home, &name, id, duration)?;
    console::say(format!(
        "Hook {name}{of} is off for {}. `hookcage pause off --hook {name}` ends that.",
        Period(duration)
    ));
    Ok(())
}

fn resume_one(home: &Home, hook_set: &HookSet, name: &str) -> anyhow::Result<()> {
    let (named, mut pauses) = (NamedHook::find(home, hook_set, name), HookPause::current(home));
    pauses.retain(|pause| {
        keyword::same_word(&pause.hook, name) || named.as_ref().is_ok_and(|named| named.id == pause.hook_id)
    });
    if pauses.is_empty() {
        console::say(format!("Hook {} has no pause of its own.", named?.name));
    }
    for pause in pauses {
        pause.end(home)?;
        console::say(format!("Hook {} runs again.", pause.hook));
    }
    if let Some(left) = pause::remaining(home) {
        console::say(pause::notice(left));
    }
    Ok(())
}
