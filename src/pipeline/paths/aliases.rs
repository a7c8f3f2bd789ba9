//! Builds an event's `aliases`: the other names of the paths that a call touches. A guard cannot look at the
//! disk, and needs them to see that a path is one that it protects.

use std::path::{Path, PathBuf};

use indexmap::IndexSet;
use serde_json::{Value, json};

use super::named::{NamedPaths, is_glob};
use crate::{
    config::variables,
    hooks::{context::LoadContext, set::HookSet},
    store::home,
    types::action::Base,
};

const LIMIT: usize = 256;

/// The credentials and settings that people keep elsewhere and link to, as dotfile managers do.
const OFTEN_LINKED: &str = "~/.ssh ~/.gnupg ~/.aws/credentials ~/.npmrc ~/.netrc ~/.pgpass ~/.pypirc \
    ~/.git-credentials ~/.kube/config ~/.docker/config.json ~/.config/gh/hosts.yml ~/.config/gcloud \
    ~/.cargo/credentials.toml ~/.claude/settings.json ~/.claude/.credentials.json ~/.codex/auth.json \
    ~/.codex/hooks.json ~/.codex/config.toml ~/.gemini/settings.json ~/.copilot/hooks ~/.cursor/hooks.json \
    ~/.config/hookcage/hookcage.toml .env .env.local .envrc hookcage.toml .claude/settings.json \
    .claude/settings.local.json .codex/hooks.json .gemini/settings.json .github/hooks .cursor/hooks.json \
    ~/.config/opencode/opencode.json ~/.config/opencode/plugins/hookcage.js ~/.pi/agent/settings.json \
    ~/.pi/agent/extensions/hookcage.js .opencode/plugins .pi/extensions";

/// Each variable that moves an agent's settings, the folder below it, and the usual folder below the home.
const MOVED_BY_VARIABLE: [(&str, &str, &str); 6] = [
    ("CLAUDE_CONFIG_DIR", "", ".claude"),
    ("CODEX_HOME", "", ".codex"),
    ("COPILOT_HOME", "", ".copilot"),
    ("GEMINI_CLI_HOME", ".gemini", ".gemini"),
    ("XDG_CONFIG_HOME", "opencode", ".config/opencode"),
    ("PI_CODING_AGENT_DIR", "", ".pi/agent"),
];

/// Returns the links in the call's own paths, and those from protected places that lead to one of its paths.
/// Other links are left out, because a hook may learn about the disk only what concerns this call.
pub fn of(
    named: &mut NamedPaths,
    context: &LoadContext,
    hook_set: &HookSet,
    workspace: &Path,
) -> Option<Value> {
    let user = home::real_user_dir();
    let base = Base { cwd: workspace, home: user };
    let mut places: Vec<PathBuf> = OFTEN_LINKED.split(' ').map(|place| base.resolve(place)).collect();
    places.extend(hook_set.settings.secrets.files.iter().cloned());
    for hook in &hook_set.hooks {
        let cwd = hook.base.as_ref().or(hook.workspace.as_ref()).map_or(workspace, PathBuf::as_path);
        // Only the entry's own settings count. A manifest's defaults would let a hook probe the disk.
        let values = hook
            .stated
            .config
            .values()
            .flat_map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice));
        places.extend(values.filter_map(Value::as_str).map(|text| Base { cwd, ..base }.resolve(text)));
    }
    let mut incoming = Vec::new();
    for (usual, moved) in moved_places(context) {
        let (usual, moved) = (user.join(usual), named.resolver.resolve(&moved).real);
        // A store that holds the workspace would put every file out of reach.
        if usual != moved && !workspace.starts_with(&moved) {
            incoming.push((usual, moved));
        }
    }
    incoming.extend(places.iter().flat_map(|place| named.resolver.resolve(place).links));
    incoming.retain(|(_, target)| {
        let mut touched = named.paths.iter().map(|path| &path.resolved);
        touched.any(|path| {
            path.real.starts_with(target)
                || target.starts_with(&path.real) && !named.cwd.starts_with(&path.real)
                || is_glob(&path.real) && target.starts_with(&path.folder)
        })
    });
    let own = named.paths.iter().flat_map(|path| &path.resolved.links);
    let all: IndexSet<_> = incoming.iter().chain(own).filter(|(link, target)| link != target).collect();
    let alias = |(link, target): &(PathBuf, PathBuf)| json!({ "path": link.to_string_lossy(), "target": target.to_string_lossy() });
    (!all.is_empty()).then(|| all.into_iter().take(LIMIT).map(alias).collect())
}

/// Returns the usual place of each config and store below the home folder, with the place that is in use.
fn moved_places(context: &LoadContext) -> Vec<(&'static str, PathBuf)> {
    let (home, config) = (&context.home, context.home.config_file());
    let mut places = vec![
        (".config/hookcage", config.parent().unwrap_or(&config).to_owned()),
        (".local/share/hookcage", home.data_dir().to_owned()),
        (".cache/hookcage", home.cache("")),
    ];
    places.extend(
        context
            .config
            .as_ref()
            .and_then(|path| Some((".config/hookcage/hookcage.toml", std::path::absolute(path).ok()?))),
    );
    for (variable, below, usual) in MOVED_BY_VARIABLE {
        places.extend(
            variables::plain(variable)
                .and_then(|dir| Some((usual, std::path::absolute(dir).ok()?.join(below)))),
        );
    }
    places
}
