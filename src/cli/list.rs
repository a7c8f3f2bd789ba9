//! Implements `hookcage list`, which prints a summary of each hook that runs in the current folder.

use serde_json::json;

use super::{console, hook_flags::HookFlags, status::Status};
use crate::{
    config::pause,
    hooks::set::HookSet,
    inspect::{grants, summary::Summary},
    pipeline::{holds::in_force::InForce, host::Host},
    types::text::ShowPath,
    wasm::builtin,
};

/// Show the hooks that run in this folder, in order, and what each may do
#[derive(clap::Args)]
#[command(after_help = "Example:\n  hookcage list")]
pub struct Args {
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    hooks: HookFlags,
}

impl Args {
    pub fn run(self) -> anyhow::Result<Status> {
        let host = Host::new(self.hooks.options()?)?;
        let cwd = std::env::current_dir()?;
        let mut hook_set = HookSet::in_folder(host.context(), &cwd);
        if let Some(error) =
            hook_set.configs.managed_error.as_ref().or(hook_set.errors.first().map(|(error, _)| error))
        {
            anyhow::bail!("{error}");
        }
        let paused = pause::remaining(&host.context().home);
        hook_set.notices.extend(paused.map(pause::notice));
        let InForce { pauses, exceptions } = InForce::at(&host.context().home, &cwd, &hook_set);
        hook_set.notices.extend(pauses.iter().map(pause::HookPause::notice));
        let ignored = hook_set
            .configs
            .ignored
            .iter()
            .map(|path| format!("{} is turned off. `hookcage trust` turns it on again.", path.shown()));
        hook_set.notices.extend(ignored);
        let hooks: Vec<Summary> = hook_set.hooks.iter().map(|hook| Summary::of_hook(hook)).collect();
        let denied_tools: Vec<&str> =
            hook_set.settings.denied_tools.iter().map(|tool| tool.0.as_str()).collect();
        let (managed, policy) =
            (hook_set.configs.managed_layer().map(|layer| layer.path.shown()), &hook_set.configs.policy);
        if self.json {
            console::say_json(&json!({
                "hooks": hooks, "denied_tools": denied_tools, "managed": managed, "policy": policy,
                "notices": hook_set.notices, "paused": paused.is_some(), "paused_hooks": pauses,
                "exceptions": exceptions,
            }))?;
            return Ok(Status::Success);
        }
        for hook in &hooks {
            console::say(hook.text() + "\n");
        }
        if hooks.is_empty() {
            // That one is installed by writing a `[[rule]]`.
            let bundled = Vec::from_iter(
                builtin::ALL.iter().map(|builtin| builtin.name).filter(|name| *name != "rules"),
            );
            console::say(format!(
                "No hook runs here; `hookcage add` installs one. Your own config is {}.",
                host.context().home.config_file().shown()
            ));
            console::say(format!("Bundled, as builtin:NAME: {}.", bundled.join(", ")));
        } else {
            console::say(grants::EVERY_HOOK_NOTE);
        }
        if !denied_tools.is_empty() {
            console::say(format!("Refused before any hook sees them: {}", denied_tools.join(", ")));
        }
        if let Some(managed) = managed.filter(|_| !policy.summary().is_empty()) {
            console::say(format!("The policy of {managed}: {}.", policy.summary().join("; ")));
        }
        for exception in &exceptions {
            console::say(exception.summary());
        }
        for notice in &hook_set.notices {
            console::say(notice);
        }
        Ok(Status::Success)
    }
}
