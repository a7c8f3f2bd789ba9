//! Lists the settings files in which each agent looks for hooks.

use std::path::PathBuf;

use super::{
    modules, plugins,
    search::{Folders, Origin, Search},
};
use crate::{config::variables, dialects::agent::Agent, store::home, types::json};

/// Finds the hooks that an agent would run in a project. A file that several agents read is found only for the
/// agent that it belongs to.
pub fn search(agent: Agent, folders: Folders<'_>) -> Search {
    let mut search = Search::default();
    match agent {
        Agent::Claude => claude(&mut search, folders),
        Agent::Codex => codex(&mut search, folders),
        Agent::Gemini => gemini(&mut search, folders),
        Agent::Copilot => copilot(&mut search, folders),
        Agent::Cursor => cursor(&mut search, folders),
        Agent::OpenCode => opencode(&mut search, folders),
        Agent::Pi => pi(&mut search, folders),
    }
    search
}

fn managed_folder(folders: Folders<'_>, linux: &str, macos: &str) -> PathBuf {
    let (parent, name) =
        if cfg!(target_os = "macos") { ("Library/Application Support", macos) } else { ("etc", linux) };
    folders.system_root.join(parent).join(name)
}

/// Returns an agent's settings folder in each folder of the project, and in the main checkout if it reads that.
fn in_projects(folders: Folders<'_>, name: &str, with_main_checkout: bool) -> Vec<(PathBuf, Origin)> {
    let main = with_main_checkout.then_some(folders.main_checkout);
    let projects = folders.projects.iter().map(PathBuf::as_path).chain(main);
    projects.map(|project| (project.join(name), Origin::Project(project.to_owned()))).collect()
}

fn claude(search: &mut Search, folders: Folders<'_>) {
    // The settings are in order of precedence, which decides whether a plugin is enabled.
    let mut settings = vec![search.settings(&folders.user.join("settings.json"), &Origin::User)];
    for (name, is_shared) in [("settings.json", false), ("settings.local.json", true)] {
        for (folder, origin) in in_projects(folders, ".claude", is_shared) {
            settings.push(search.settings(&folder.join(name), &origin));
        }
    }
    let managed = managed_folder(folders, "claude-code", "ClaudeCode");
    settings.push(search.settings(&managed.join("managed-settings.json"), &Origin::Managed));
    settings.extend(search.settings_in(&managed.join("managed-settings.d"), &Origin::Managed));
    settings.push(search.settings(&folders.user.join("remote-settings.json"), &Origin::Managed));
    plugins::claude(search, folders, &settings);
    let projects = folders.projects.iter().map(|project| project.join(".claude"));
    for folder in [folders.user.to_owned(), managed.join(".claude")].into_iter().chain(projects) {
        for (name, suffix) in [("skills", "SKILL.md"), ("agents", ".md"), ("commands", ".md")] {
            search.frontmatter_in(&folder.join(name), suffix);
        }
    }
}

fn codex(search: &mut Search, folders: Folders<'_>) {
    let system = folders.system_root.join("etc/codex");
    let layers = [(system.clone(), Origin::Managed), (folders.user.to_owned(), Origin::User)];
    let mut configs = Vec::new();
    for (folder, origin) in layers.into_iter().chain(in_projects(folders, ".codex", true)) {
        search.settings(&folder.join("hooks.json"), &origin);
        configs.push(search.settings(&folder.join("config.toml"), &origin));
    }
    for name in ["managed_config.toml", "requirements.toml"] {
        configs.push(search.settings(&system.join(name), &Origin::Managed));
    }
    plugins::codex(search, folders, &configs);
}

fn gemini(search: &mut Search, folders: Folders<'_>) {
    search.settings(&folders.user.join("settings.json"), &Origin::User);
    for (folder, origin) in in_projects(folders, ".gemini", false) {
        search.settings(&folder.join("settings.json"), &origin);
    }
    let path_in = |variable, usual| variables::plain(variable).map_or(usual, PathBuf::from);
    let usual = managed_folder(folders, "gemini-cli", "GeminiCli").join("settings.json");
    let system = path_in("GEMINI_CLI_SYSTEM_SETTINGS_PATH", usual);
    let defaults = path_in("GEMINI_CLI_SYSTEM_DEFAULTS_PATH", system.with_file_name("system-defaults.json"));
    for path in [system, defaults] {
        search.settings(&path, &Origin::Managed);
    }
    plugins::gemini(search, folders);
}

fn copilot(search: &mut Search, folders: Folders<'_>) {
    search.settings_in(&folders.user.join("hooks"), &Origin::User);
    let mut settings = Vec::from(
        ["config.json", "settings.json"].map(|name| search.settings(&folders.user.join(name), &Origin::User)),
    );
    search.frontmatter_in(&folders.user.join("agents"), ".md");
    for (folder, origin) in in_projects(folders, ".github", false) {
        search.settings_in(&folder.join("hooks"), &origin);
        for name in ["copilot/settings.json", "copilot/settings.local.json"] {
            settings.push(search.settings(&folder.join(name), &origin));
        }
        search.frontmatter_in(&folder.join("agents"), ".md");
    }
    search.settings_in(&folders.system_root.join("etc/github-copilot/policy.d"), &Origin::Managed);
    let managed = managed_folder(folders, "github-copilot", "GitHubCopilot").join("managed-settings.json");
    settings.push(search.settings(&managed, &Origin::Managed));
    plugins::copilot(search, folders, &settings);
}

fn cursor(search: &mut Search, folders: Folders<'_>) {
    search.settings(&folders.user.join("hooks.json"), &Origin::User);
    for (folder, origin) in in_projects(folders, ".cursor", false) {
        search.settings(&folder.join("hooks.json"), &origin);
    }
    search.settings(&managed_folder(folders, "cursor", "Cursor").join("hooks.json"), &Origin::Managed);
    plugins::cursor(search, folders);
}

fn opencode(search: &mut Search, folders: Folders<'_>) {
    let added = variables::plain("OPENCODE_CONFIG_DIR").map(PathBuf::from);
    for folder in [folders.user.to_owned(), home::user_dir().join(".opencode")].into_iter().chain(added) {
        modules::opencode_folder(search, &folder, &Origin::User);
    }
    let added = ["OPENCODE_CONFIG", "OPENCODE_TUI_CONFIG"].into_iter().filter_map(variables::plain);
    for path in added.map(PathBuf::from).chain([folders.user.join("config.json")]) {
        modules::opencode_config(search, &path, &Origin::User);
    }
    let inline = "OPENCODE_CONFIG_CONTENT";
    if let Some(config) = variables::plain(inline).and_then(|text| json::parse(&text).ok()) {
        modules::opencode_list(search, inline.as_ref(), &config, &Origin::User);
    }
    for (folder, origin) in in_projects(folders, ".opencode", false) {
        modules::opencode_folder(search, &folder, &origin);
        modules::opencode_configs(search, &folder.with_file_name(""), &origin);
    }
    modules::opencode_configs(search, &managed_folder(folders, "opencode", "opencode"), &Origin::Managed);
}

fn pi(search: &mut Search, folders: Folders<'_>) {
    modules::pi_folder(search, folders.user, &Origin::User);
    for (folder, origin) in in_projects(folders, ".pi", false) {
        modules::pi_folder(search, &folder, &origin);
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    #[cfg(target_os = "linux")]
    fn hooks_in_the_machine_s_managed_settings_are_found() {
        let json = r#"{"hooks":{"Stop":[{"hooks":[{"command":"audit"}]}]}}"#;
        let toml = "[hooks]\nmanaged_dir = '/opt'\n[[hooks.Stop]]\n[[hooks.Stop.hooks]]\ncommand = 'audit'";
        for (agent, name, text) in [
            (Agent::Claude, "claude-code/managed-settings.json", json),
            (Agent::Claude, "claude-code/managed-settings.d/a.json", json),
            (Agent::Codex, "codex/hooks.json", json),
            (Agent::Codex, "codex/requirements.toml", toml),
            (Agent::Gemini, "gemini-cli/system-defaults.json", json),
            (Agent::Copilot, "github-copilot/policy.d/a.json", json),
            (Agent::Cursor, "cursor/hooks.json", json),
        ] {
            let dir = tempfile::tempdir().unwrap();
            let (root, path) = (dir.path(), dir.path().join("etc").join(name));
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(&path, text).unwrap();
            let found =
                search(agent, Folders { user: root, projects: &[], main_checkout: root, system_root: root });
            let hooks = found.hooks.iter().map(|hook| (&hook.file, &hook.origin, hook.handler.command()));
            assert_eq!(Vec::from_iter(hooks), [(&path, &Origin::Managed, "audit".to_owned())]);
            assert_eq!(found.unreadable, []);
        }
    }
}
