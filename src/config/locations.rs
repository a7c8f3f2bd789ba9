//! Decides where the user's config and stores are.
//!
//! A project can set variables for its agent, and must not be able to choose its own guards that way. So a
//! variable that points into the workspace is ignored, and one that hides the user's config is reported.

use std::{
    cell::LazyCell,
    path::{Path, PathBuf},
};

use super::{
    checkout::Checkout,
    managed,
    project::{real_path, workspace_of},
    variables,
};
use crate::{
    platform::{account, files},
    store::home::{self, Home},
    types::text::{ShowPath, one_line},
};

pub struct Locations {
    pub home: Home,
    /// The config that replaces all others.
    pub config: Option<PathBuf>,
    pub notices: Vec<String>,
}

/// Who started this process, and so who chose its environment.
#[derive(Clone, Copy, PartialEq)]
pub enum Caller {
    /// The user, who may point `HOOKCAGE_HOME` and `HOOKCAGE_CONFIG` anywhere.
    User,
    /// An agent, whose environment may come from the project's settings.
    Agent,
}

impl Locations {
    /// Reads the variables for a process that works in `cwd`. `home` and `config` come from flags, which take
    /// precedence.
    pub fn find(caller: Caller, cwd: &Path, home: Option<&Path>, config: Option<PathBuf>) -> Self {
        let project = variables::plain("CLAUDE_PROJECT_DIR").map(|dir| real_path(Path::new(&dir)));
        let mut notices = Vec::new();
        if let Some(usual) = home_outside_project(cwd, project.as_deref()) {
            home::replace_user_dir(usual);
            notices.push(ignored("HOME"));
        }
        let is_managed = managed::exists();
        // No jail can be made without a home folder, and so no managed script would run.
        if is_managed && !home::user_dir().is_absolute() {
            account::home_dir().into_iter().for_each(home::replace_user_dir);
        }
        let roots = LazyCell::new(|| {
            let user = home::real_user_dir();
            // After a `cd`, the folder in which the agent starts hookcage may still be the project's.
            let started_in = std::env::current_dir().ok().filter(|dir| Checkout::around(dir).is_some());
            let dirs = started_in.into_iter().chain([cwd.to_owned()]);
            let mut roots = Vec::from_iter(
                project.into_iter().chain(dirs.map(|dir| workspace_of(&Home::conventional(|_| None), &dir))),
            );
            // A session in the home folder, or above it, is in no project.
            roots.retain(|root| !user.starts_with(root));
            roots
        });
        let mut moved_by = None;
        let mut read = |name: &'static str| {
            let path = PathBuf::from(variables::plain(name)?);
            let is_own = name.starts_with("HOOKCAGE_");
            // The XDG specification says to ignore a relative path.
            if !is_own && path.is_relative() {
                return None;
            }
            if is_own && caller == Caller::User {
                return Some(path);
            }
            let (written, real) = (std::path::absolute(&path).ok()?, real_path(&path));
            if roots.iter().any(|root| real.starts_with(root) || written.starts_with(root)) {
                notices.push(ignored(name));
                return None;
            }
            if is_own || name == "XDG_CONFIG_HOME" {
                moved_by = Some(name);
            }
            Some(path)
        };
        let home = match home.map(Path::to_owned).or_else(|| read("HOOKCAGE_HOME")) {
            Some(dir) => Home::at(&dir),
            None => Home::conventional(&mut read),
        };
        let config = config.or_else(|| read("HOOKCAGE_CONFIG"));
        notices.extend(
            moved_by.and_then(|name| hidden_config(name, &config.clone().unwrap_or(home.config_file()))),
        );
        let home = if is_managed { writable(home, &mut notices) } else { home };
        Self { home, config, notices }
    }

    /// Returns the stores for a command that the user runs in the current folder.
    pub fn home() -> Home {
        Self::find(Caller::User, &std::env::current_dir().unwrap_or_default(), None, None).home
    }
}

/// Returns stores that hook calls can write, so that a variable which names others cannot disable a managed hook.
fn writable(home: Home, notices: &mut Vec<String>) -> Home {
    if files::can_store_in(home.data_dir()) {
        return home;
    }
    // `TMPDIR` is one more variable.
    let spare = PathBuf::from(format!("/tmp/hookcage-{}", account::id()));
    let is_private =
        || spare.symlink_metadata().is_ok_and(|metadata| metadata.is_dir() && files::is_private(&metadata));
    if files::create_private_dir(&spare).is_err() || !is_private() {
        return home;
    }
    notices.push(format!(
        "{} cannot be written, so hooks keep their state and the log in {}.",
        home.data_dir().shown(),
        spare.shown()
    ));
    home.writing_to(spare)
}

fn ignored(variable: &str) -> String {
    format!(
        "{variable} points into the workspace, so it is ignored. `hookcage trust` runs a project's hooks."
    )
}

/// Returns the account's own home folder, if `HOME` points into the checkout around `cwd` instead.
fn home_outside_project(cwd: &Path, project: Option<&Path>) -> Option<PathBuf> {
    let named = real_path(&home::user_dir());
    let root = named.ancestors().find(|folder| folder.parent().is_some() && folder.join(".git").exists())?;
    let cwd = real_path(cwd);
    // A home folder may be a checkout of its own, for dotfiles. It counts only if the session is at its root.
    let is_workspace =
        project == Some(root) || if root == named { cwd == root } else { cwd.starts_with(root) };
    is_workspace.then(account::home_dir)?.filter(|usual| !real_path(usual).starts_with(root))
}

/// Returns a notice if the user has a config in the usual place, and a variable has put `in_use` in its stead.
fn hidden_config(variable: &str, in_use: &Path) -> Option<String> {
    let usual = Home::conventional(|_| None).config_file();
    (usual.exists() && real_path(&usual) != real_path(in_use)).then(|| {
        one_line(&format!(
            "{variable} is set, so the hooks of {} do not run; {} is read instead. Unset the variable, or remove the config that you do not use.",
            usual.shown(),
            in_use.shown()
        ))
    })
}
