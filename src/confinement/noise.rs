//! Lists what shells, interpreters and git try on their own, and do well without.

use std::path::Path;

use crate::types::text::among;

/// The settings and caches that programs look for in the home folder.
const HOME_FILES: &str = ".gitconfig .gitignore .gitattributes .config/git .bashrc .bash_profile .bash_login \
    .bash_logout .bash_history .profile .zshenv .zshrc .zprofile .inputrc .terminfo .curlrc .config/curlrc .wgetrc \
    .wget-hsts .netrc .jq .npm .npmrc .yarnrc .yarnrc.yml .node_modules .node_libraries .node_repl_history .nvm \
    .bunfig.toml .bun .deno .cache/deno .cache/node .local/lib .local/bin .python_history .python-version .pyenv \
    .pip .config/pip .cache/pip .pydistutils.cfg .config/uv .cache/uv .local/share/uv .conda .condarc .mamba \
    .virtualenvs .cargo .rustup .gem .rbenv .asdf .asdfrc .tool-versions .config/mise .cache/mise .local/state/mise \
    .local/share/mise .config/ruff .ruff.toml .cache/ruff .ripgreprc .ssl .pki .CFUserTextEncoding";

/// Looking for one of these says nothing about what a hook wants inside it.
const HOME_FOLDERS: &str = ".cache .config .local .local/share .local/state .claude Library Library/Caches";

/// Tools search the folders above a project for these, and go on without them. uv and ruff do not go on without a
/// `pyproject.toml`, so that one matters.
const PROJECT_FILES: &str = "package.json tsconfig.json jsconfig.json .node-version .nvmrc .editorconfig .gitignore .ignore .npmrc node_modules";

/// The folders whose files describe the machine or other processes.
const MACHINE: &str =
    "/proc /sys /dev /run/nscd /var/run/nscd /run/systemd /run/udev /var/lib/sss /var/cache";

/// The variables that describe the terminal or the shell, or name a folder for which the hook has a private one.
const VARIABLES: &str = "PWD OLDPWD SHLVL HOSTNAME OSTYPE IFS PS1 TERM TERM_PROGRAM COLORTERM COLUMNS LINES NO_COLOR \
    FORCE_COLOR CLICOLOR DEBUG VERBOSE EDITOR VISUAL PAGER TMP TEMP XDG_CACHE_HOME XDG_DATA_HOME XDG_STATE_HOME \
    XDG_RUNTIME_DIR CLAUDE_ENV_FILE HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY http_proxy https_proxy all_proxy no_proxy";

/// Checks whether a hook does the same without this variable. `user` is the real home folder.
pub fn is_usual_variable(name: &str, value: &str, user: &Path) -> bool {
    match name {
        "XDG_CONFIG_HOME" => Path::new(value) == user.join(".config"),
        "CLAUDE_CONFIG_DIR" => Path::new(value) == user.join(".claude"),
        _ => among(name, VARIABLES),
    }
}

/// Checks a path that is relative to the home folder.
pub fn is_usual_in_home(path: &Path) -> bool {
    HOME_FILES.split(' ').any(|usual| path.starts_with(usual))
        || path.to_str().is_some_and(|path| path.is_empty() || among(path, HOME_FOLDERS))
}

/// Checks for the listing of a folder above one of `dirs`, and for the search for a project's files there.
pub fn is_search_above<'a>(path: &Path, mut dirs: impl Iterator<Item = &'a Path>) -> bool {
    let is_project_file =
        path.file_name().and_then(|name| name.to_str()).is_some_and(|name| among(name, PROJECT_FILES));
    let folder = path.parent().filter(|_| is_project_file).unwrap_or(path);
    dirs.any(|dir| dir.starts_with(folder))
}

pub fn is_of_machine(path: &Path) -> bool {
    MACHINE.split(' ').any(|folder| path.starts_with(folder))
}

/// Checks for the writes that only save work for next time, or that keep two such writers apart.
pub fn is_optional_write(path: &Path) -> bool {
    let is_cache = |name: &str| among(name, "__pycache__ .ruff_cache .mypy_cache .pytest_cache");
    let names = Vec::from_iter(path.iter().map(|name| name.to_str().unwrap_or_default()));
    names.iter().any(|name| is_cache(name))
        || names.windows(2).any(|pair| pair == ["node_modules", ".cache"])
        // uv locks an environment or its Pythons before it looks at them.
        || path.ends_with(".lock")
}

/// `git diff` takes this lock to refresh the index if it can, while `git add` fails without it.
pub fn is_index_lock(path: &Path) -> bool {
    path.ends_with("index.lock") && path.iter().any(|name| name == ".git")
}

/// Checks for the sockets of the name service and the system log.
pub fn is_system_socket(path: &Path) -> bool {
    is_of_machine(path) || path.starts_with("/run/dbus")
}
