//! The ways in which git loses history, or rewrites what others have. `discards` has those that lose files.

use shell_effects::{
    Args, Place, Step,
    path::{self, below, parts},
    text::{among, is_known},
};

use crate::{
    changes::{Changes, State},
    discards,
    places::{self, Area},
    work::Workspace,
};

const SHARED_BRANCHES: [&str; 8] =
    ["main", "master", "trunk", "develop", "prod", "production", "staging", "release*"];

/// Subcommands, and their options that take a value. The same letter differs between them.
const VALUED: &[(&str, &str)] = &[
    ("checkout", "b B orphan conflict pathspec-from-file"),
    ("switch", "c C create force-create orphan conflict"),
    ("restore", "s source conflict pathspec-from-file"),
    ("reset", "pathspec-from-file"),
    ("clean", "e exclude"),
    ("push", "o push-option repo receive-pack exec recurse-submodules"),
    ("stash", "m message pathspec-from-file"),
    ("branch", "u set-upstream-to sort format points-at"),
    ("worktree", "b B reason expire"),
    ("update-ref", "m"),
    ("checkout-index", "prefix stage"),
    ("reflog", "expire expire-unreachable"),
];

/// Subcommands that leave no new uncommitted work behind.
const MAKES_NO_WORK: &str = "status log diff show fetch push branch tag remote rev-parse rev-list ls-files ls-tree \
    ls-remote cat-file merge-base describe blame grep reflog shortlog switch clean";

/// One call of git.
pub struct Git<'a> {
    pub subcommand: &'a str,
    pub args: Args<'a>,
    /// The shell's folder.
    pub cwd: &'a str,
    /// The folder whose files it works on.
    pub folder: String,
    /// Whether it uses the repository around that folder, with that repository's own settings.
    pub is_usual: bool,
    /// Whether its files and its history are both in a temporary folder.
    is_throwaway: bool,
    needs_no_force: bool,
}

/// The branches that others build on, and the one that is checked out.
pub struct Branches<'a> {
    pub shared: &'a [&'a str],
    /// Empty if it is not known.
    pub current: String,
}

impl Branches<'_> {
    fn is_shared(&self, reference: &str) -> bool {
        let name = reference.trim_start_matches("refs/heads/");
        SHARED_BRANCHES.iter().chain(self.shared).any(|glob| path::matches(glob, name)) || name.contains('*')
    }
}

impl<'a> Git<'a> {
    pub fn of(step: &Step<'a>, place: &Place) -> Option<Self> {
        let (global, [subcommand, rest @ ..]) = Args::of_git(step.args) else { return None };
        let valued = VALUED.iter().find(|(name, _)| name == subcommand).map_or("", |(_, valued)| valued);
        let start = global.values("C").fold(step.cwd.to_owned(), |cwd, next| match cwd.len() + next.len() {
            0..=path::LIMIT => path::resolve(&cwd, next),
            _ => cwd,
        });
        let setting = |option, variable| {
            global
                .value(option)
                .or_else(|| step.env.iter().rev().find_map(|word| word.strip_prefix(variable)))
        };
        let [tree, history] = [setting("work-tree", "GIT_WORK_TREE="), setting("git-dir", "GIT_DIR=")];
        let locate = |folder: Option<&str>| match folder {
            Some(folder) => place.real(&path::resolve(&start, folder), true),
            None => place.real(&start, true),
        };
        let is_temporary = |folder: &str| matches!(places::area(folder, place), Area::Temporary(_));
        let configures =
            |key: &str| global.values("c config-env").any(|pair| pair.to_ascii_lowercase().contains(key));
        let folder = locate(tree);
        Some(Self {
            subcommand,
            args: Args::parse(rest, valued),
            cwd: step.cwd,
            is_usual: tree.or(history).or(setting("", "GIT_INDEX_FILE=")).is_none()
                && !global.has("icase-pathspecs")
                && !["worktree", "excludes", "submodule"].into_iter().any(configures),
            is_throwaway: is_temporary(&folder) && history.is_none_or(|_| is_temporary(&locate(history))),
            needs_no_force: configures("clean.requireforce"),
            folder,
        })
    }

    pub fn harm(&self, branches: &Branches, workspace: &mut Workspace) -> Option<String> {
        let Self { subcommand, args, .. } = self;
        if args.has("h help dry-run")
            || (*subcommand == "clean" && !args.has("f force") && !self.needs_no_force)
        {
            return None;
        }
        match *subcommand {
            "push" => self.push(branches, workspace.place).map(str::to_owned),
            "worktree" => {
                self.removes_worktree(workspace.place).then(|| "discards uncommitted work".to_owned())
            }
            // A clone in the temporary folder is there to be thrown away.
            _ if self.is_throwaway => None,
            _ => self.history(branches).map(str::to_owned).or_else(|| discards::harm(self, workspace)),
        }
    }

    /// Records what this call changes, for the steps after it.
    pub fn note(&self, branches: &mut Branches, changes: &mut Changes, place: &Place) {
        let Self { subcommand, args, .. } = self;
        let first = args.operands.first().copied().unwrap_or_default();
        let paths = if *subcommand == "checkout" { discards::checked_out_paths(args) } else { &[] };
        if among(subcommand, "checkout switch")
            && paths.is_empty()
            && self.is_in_checkout(place)
            && let Some(branch) =
                args.value("b B c C create force-create orphan").or(args.operands.first().copied())
        {
            branch.clone_into(&mut branches.current);
        }
        let changed = match *subcommand {
            _ if self.is_throwaway || among(subcommand, MAKES_NO_WORK) => return,
            "stash" | "worktree" if among(first, "list show") => return,
            "reset" if args.has("hard") => return,
            // Files from the index leave nothing uncommitted that was not so before.
            "checkout" if paths.len() == args.operands.len() => return,
            "restore" if !args.has("S staged s source") => return,
            "checkout" => paths,
            "restore" | "rm" | "mv" => &args.operands,
            "add" | "commit" | "stash" | "reset" => return changes.raise(State::Changed),
            _ => return changes.raise(State::MayHaveGrown),
        };
        for pathspec in changed {
            match pathspec.starts_with(':') {
                true => changes.raise(State::Changed),
                false => changes.add(&path::resolve(&self.folder, pathspec), place),
            }
        }
    }

    /// Whether the event's branch is this call's too.
    fn is_in_checkout(&self, place: &Place) -> bool {
        let is_same = |rest: &str| !parts(rest).any(|name| name.ends_with("worktrees"));
        self.folder == place.cwd || below(&place.workspace, &self.folder).is_some_and(is_same)
    }

    fn push(&self, branches: &Branches, place: &Place) -> Option<&'static str> {
        let args = &self.args;
        let refspecs = args.operands.get(1..).unwrap_or_default();
        let is_on_shared = || self.is_in_checkout(place) && branches.is_shared(&branches.current);
        let hits_shared = |refspec: &&str| match refspec.rsplit(':').next().unwrap_or_default() {
            // What a substitution gives here is nearly always the current branch.
            name if among(name, "HEAD @") || !name.contains(char::is_alphanumeric) => is_on_shared(),
            name => branches.is_shared(name),
        };
        let lease_hits_shared = || match refspecs {
            [] => args.has("all branches") || is_on_shared(),
            _ => refspecs.iter().any(hits_shared),
        };
        let mut deleted = refspecs.iter().filter(|refspec| args.has("d delete") || refspec.starts_with(':'));
        let forces = args.has("f force mirror")
            || refspecs.iter().any(|refspec| refspec.starts_with('+'))
            || (args.has("force-with-lease") && lease_hits_shared());
        if args.has("n") {
            None
        } else if forces {
            Some("overwrites history on the remote")
        } else {
            let deletes =
                deleted.any(|refspec| branches.is_shared(refspec.rsplit(':').next().unwrap_or_default()));
            (args.has("prune") || deletes).then_some("deletes a shared branch on the remote")
        }
    }

    /// A worktree holds a `.git`, so it is judged by name. Without force, git removes only a clean one.
    fn removes_worktree(&self, place: &Place) -> bool {
        let ["remove", worktrees @ ..] = &self.args.operands[..] else { return false };
        let is_temporary = |worktree: &&str| {
            let path = place.real(&path::resolve(&self.folder, worktree), true);
            match places::area(&path, place) {
                Area::Temporary(_) => true,
                Area::Project(rest) => parts(rest).any(|name| among(name, "tmp .tmp temp")),
                _ => false,
            }
        };
        self.args.has("f force") && !worktrees.iter().all(is_temporary)
    }

    fn history(&self, branches: &Branches) -> Option<&'static str> {
        let args = &self.args;
        let first = args.operands.first().copied().unwrap_or_default();
        let expires_all = |option| args.values(option).any(|age| among(age, "now all"));
        let (applies, harm) = match self.subcommand {
            "submodule" => (args.has("f force") && first == "deinit", "discards uncommitted work"),
            "stash" => (among(first, "clear drop"), "drops stashed work"),
            "branch" => {
                let deletes = args.has("D") || (args.has("f force") && args.has("d delete"));
                let may_be_shared = |name: &&str| branches.is_shared(name) || !is_known(name);
                (deletes && args.operands.iter().any(may_be_shared), "deletes unmerged commits")
            }
            "update-ref" => {
                (args.has("d") && (first == "HEAD" || branches.is_shared(first)), "deletes a shared branch")
            }
            "reflog" => (expires_all("expire expire-unreachable"), "removes the way back to lost commits"),
            "gc" => (expires_all("prune"), "removes the way back to lost commits"),
            "filter-branch" | "filter-repo" => (!args.has("analyze"), "rewrites the whole history"),
            _ => return None,
        };
        applies.then_some(harm)
    }
}
