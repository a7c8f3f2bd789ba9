//! Keeps a jail that may write in the workspace from changing what an agent, git or hookcage runs.

use std::{
    fs,
    path::{Path, PathBuf},
};

use wildmatch::WildMatch;

use crate::{
    jail::policy::{Access, Policy, Rule},
    platform::links::Resolver,
    store::{file, home},
    types::{relative_path::RelativePath, secret_files, text::among},
};

/// Each name counts at any depth, with all that is below it.
const NAMES: &str = ".git .gitconfig .husky .githooks .pre-commit-config.yaml lefthook.yml .lefthook.yml \
    lefthook-local.yml hookcage.toml hookcage.lock .hookcage .mcp.json .claude.json .claude/settings*.json \
    .claude/remote-settings.json .claude/launch.json .claude/scheduled_tasks.json .claude/hooks .claude/scripts \
    .claude/helpers .claude/commands .claude/agents .claude/skills .claude/plugins .claude/workflows \
    .claude/worktrees .claude/*.sh .claude/*.py .claude/*.js .claude/*.mjs .claude/*.cjs .claude/*.ts \
    .agents/skills .agents/plugins .codex/hooks.json .codex/*config.toml .codex/hooks .codex/rules .codex/skills \
    .gemini/settings.json .gemini/.env .gemini/hooks .gemini/commands .gemini/extensions .gemini/policies \
    .gemini/agents .gemini/skills .github/hooks .github/copilot .github/mcp.json .github/lsp.json .github/agents \
    .github/extensions .copilot .cursor/hooks.json .cursor/hooks .cursor/mcp.json .cursor/cli.json \
    .opencode opencode.json opencode.jsonc .pi .vscode/mcp.json .vscode/tasks.json .vscode/settings.json";

/// Hooks keep data beside their scripts in folders of these names. A grant may name one directly.
const DATA_FOLDERS: &str = "logs log state cache .cache data tmp";

const GIT_CONFIG_LIMIT: usize = 1024 * 1024;

/// Returns the value of [`Policy::protected`].
pub fn names() -> Vec<String> {
    NAMES.split(' ').map(str::to_owned).collect()
}

fn parts_of(path: &Path) -> Vec<String> {
    path.iter().map(|name| name.to_string_lossy().to_ascii_lowercase()).collect()
}

/// Checks whether no grant can make this path, which is relative to the workspace, writable.
pub fn is_protected(path: &Path) -> bool {
    let parts = parts_of(path);
    (0..parts.len()).any(|start| {
        let rest = &parts[start..];
        let is_data = matches!(rest, [agent, hooks, data, ..]
            if agent == ".claude" && hooks == "hooks" && among(data, DATA_FOLDERS));
        !is_data && NAMES.split(' ').any(|pattern| starts_with(rest, pattern))
    })
}

/// Checks for a folder such as `.claude`, in which some names are protected.
pub fn is_above_protected(folder: &Path) -> bool {
    NAMES.split(' ').filter_map(|name| name.split_once('/')).any(|(above, _)| folder.ends_with(above))
}

fn starts_with(parts: &[String], pattern: &str) -> bool {
    let mut names = parts.iter();
    pattern.split('/').all(|part| {
        let is_match =
            |name: &String| name == part || part.contains('*') && WildMatch::new(part).matches(name);
        names.next().is_some_and(is_match)
    })
}

/// Adds the rules of a `write` grant. It leaves out a path that is protected or has a secret's name, and one that
/// leads through a link, which the jailed process may have made in an earlier run.
pub fn allow_writes(policy: &mut Policy, root: &Path, paths: &[RelativePath]) {
    let mut resolver = Resolver::knowing(&[root]);
    for path in paths.iter().filter(|path| !is_protected(path.as_path())) {
        let resolved = resolver.resolve(&root.join(path.as_path()));
        if !resolved.links.is_empty() || secret_files::is_listed(path.as_str()) {
            continue;
        }
        policy.rules.push(Rule::filtered(resolved.real, Access::Write));
    }
}

/// Makes the real files behind protected names read-only, where those names are links to something writable.
/// `config` is a config file that may have any name. Call it after all rules that allow writes are there.
pub fn protect_links(policy: &mut Policy, workspace: &Path, config: Option<&Path>) {
    let user = home::real_user_dir();
    let mut resolver = Resolver::knowing(&[workspace, user]);
    let literal = NAMES.split(' ').map(|name| name.replace('*', ""));
    let names =
        Vec::from_iter(literal.chain([".claude/settings.local.json", ".git/config"].map(str::to_owned)));
    let roots = [workspace, user].into_iter().filter(|root| root.is_absolute());
    let mut paths = Vec::from_iter(roots.flat_map(|root| names.iter().map(|name| root.join(name))));
    for folder in [".git/hooks", ".claude/hooks"].map(|name| workspace.join(name)) {
        let entries = fs::read_dir(&folder).into_iter().flatten().flatten();
        let links = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()));
        paths.extend(links.map(|entry| entry.path()).chain([folder]));
    }
    let mut targets = Vec::new();
    for path in paths {
        let resolved = resolver.resolve(&path);
        if !resolved.links.is_empty() {
            targets.extend(resolved.links.into_iter().map(|(link, _)| link).chain([resolved.real]));
        }
    }
    let configs = config.into_iter().flat_map(|config| [config.to_owned(), config.with_extension("lock")]);
    for path in configs.chain(named_by_git(workspace)).filter(|path| path.is_absolute()) {
        let resolved = resolver.resolve(&path);
        targets.extend(resolved.links.into_iter().map(|(link, _)| link).chain([resolved.real]));
    }
    for target in targets {
        for rule in policy.rules.iter_mut().filter(|rule| rule.path.starts_with(&target)) {
            if rule.access == Access::Write && rule.path.starts_with(workspace) {
                rule.access = Access::Read;
            }
        }
        let is_writable = policy.rule_for(&target).is_some_and(|rule| rule.access == Access::Write);
        // A rule on a secret file itself would make it readable.
        let name = target.strip_prefix(workspace).unwrap_or(&target).to_string_lossy();
        if is_writable && !secret_files::is_listed(&name) {
            policy.rules.push(Rule::filtered(target, Access::Read));
        }
    }
}

/// Returns the folder that a `.git` file names, or the hooks folder and included files of `.git/config`.
fn named_by_git(workspace: &Path) -> Vec<PathBuf> {
    let git = workspace.join(".git");
    let bytes =
        file::read(&git.join("config"), GIT_CONFIG_LIMIT).or_else(|_| file::read(&git, GIT_CONFIG_LIMIT));
    let text = String::from_utf8_lossy(bytes.as_deref().unwrap_or_default());
    let named = |line: &str| {
        let (key, value) = line.split_once(['=', ':'])?;
        let value = value.trim().trim_matches('"');
        match key.trim().to_ascii_lowercase().as_str() {
            "gitdir" | "hookspath" => Some(workspace.join(value)),
            "path" => Some(git.join(value)),
            _ => None,
        }
    };
    text.lines().filter_map(named).collect()
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;
    use crate::jail::paths::PathRules;

    #[test]
    fn settings_and_code_are_protected_at_any_depth_and_data_is_not() {
        let protected = ".git sub/.GIT/hooks .claude/settings.local.json .claude/hooks .claude/hooks/lib \
            .claude/skills/a .claude/status.sh api/hookcage.toml .codex/work.config.toml .claude/hooks/logs/.git \
            .opencode/plugins/a.js api/opencode.jsonc .pi/extensions/a.ts .pi/settings.json";
        for path in protected.split(' ') {
            assert!(is_protected(path.as_ref()), "{path}");
        }
        for path in ["", "logs", ".claude", ".claude/logs", ".claude/hooks/logs", "src/hooks", ".gitignore"] {
            assert!(!is_protected(path.as_ref()), "{path}");
        }
    }

    #[test]
    fn a_grant_follows_no_link_and_spares_what_a_protected_link_leads_to() {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap();
        for folder in [".claude", ".git", "conf", "src"] {
            fs::create_dir(root.join(folder)).unwrap();
        }
        symlink("src", root.join("logs")).unwrap();
        symlink("../conf/claude.json", root.join(".claude/settings.json")).unwrap();
        fs::write(root.join(".git/config"), "[core]\n\thooksPath = conf/git\n").unwrap();
        let mut policy = Policy { protected: names(), ..Policy::default() };
        let granted = ["logs", "conf", "conf/git/sub", ".claude", ".git"].map(|path| path.parse().unwrap());
        allow_writes(&mut policy, &root, &granted);
        protect_links(&mut policy, &root, None);
        let rules = PathRules::new(policy);
        let is_writable = |path| rules.may_write(&root.join(path));
        let closed = "src/a conf/claude.json conf/git/pre-commit conf/git/sub/a .claude/hooks/a .git/HEAD \
            .claude/settings.local.json";
        for path in closed.split(' ') {
            assert!(!is_writable(path), "{path}");
        }
        assert!(is_writable("conf/other.json") && is_writable(".claude/logs/a"));
    }
}
