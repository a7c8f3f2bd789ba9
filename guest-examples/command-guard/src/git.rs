//! The ways in which git loses uncommitted work, or rewrites what others have.

use shell_effects::{
    Args, Place, Step, path,
    text::{among, is_known},
};

use crate::places::{self, Area};

const SHARED_BRANCHES: [&str; 8] =
    ["main", "master", "trunk", "develop", "prod", "production", "staging", "release*"];

const DISCARDS: &str = "discards uncommitted work";

pub fn harm(step: &Step, place: &Place, shared_branches: &[&str]) -> Option<&'static str> {
    if step.program != "git" {
        return None;
    }
    let (global, rest) = Args::of_git(step.args);
    let (subcommand, rest) = rest.split_first()?;
    let args = Args::parse(rest, "b B e m o s exclude message source push-option repo");
    let is_shared = |reference: &str| {
        let name = reference.trim_start_matches("refs/heads/");
        SHARED_BRANCHES.iter().chain(shared_branches).any(|glob| path::matches(glob, name))
            || name.contains('*')
    };
    if args.has("h help dry-run") {
        return None;
    }
    if subcommand == "push" {
        return push(&args, is_shared);
    }
    let folder = place.real(&path::resolve(step.cwd, global.value("C work-tree").unwrap_or(".")), true);
    // A clone in the temporary folder is there to be thrown away.
    if matches!(places::area(&folder, place), Area::Temporary(_)) {
        return None;
    }
    local(subcommand, &args, is_shared)
}

fn push(args: &Args, is_shared: impl Fn(&str) -> bool) -> Option<&'static str> {
    let refspecs = args.operands.get(1..).unwrap_or_default();
    let hits_shared = |refspec: &&str| refspec.rsplit(':').next().is_some_and(&is_shared);
    let mut deleted = refspecs.iter().filter(|refspec| args.has("d delete") || refspec.starts_with(':'));
    let forces = args.has("f force mirror")
        || refspecs.iter().any(|refspec| refspec.starts_with('+'))
        || (args.has("force-with-lease") && (args.has("all") || refspecs.iter().any(hits_shared)));
    if args.has("n") {
        None
    } else if forces {
        Some("overwrites history on the remote")
    } else {
        (args.has("prune") || deleted.any(hits_shared)).then_some("deletes a shared branch on the remote")
    }
}

fn local(subcommand: &str, args: &Args, is_shared: impl Fn(&str) -> bool) -> Option<&'static str> {
    let first = args.operands.first().copied().unwrap_or_default();
    let forced = args.has("f force");
    let holds_work = |paths: &[&str]| !paths.iter().all(|path| places::is_disposable(path));
    let expires_all = |option| args.values(option).any(|age| among(age, "now all"));
    let (applies, harm) = match subcommand {
        "reset" => (args.has("hard"), DISCARDS),
        // These ask about each change, or settle a conflict.
        "checkout" | "restore" if args.has("p patch ours theirs") => return None,
        "checkout" => (forced || holds_work(checked_out_paths(args)), DISCARDS),
        "restore" => {
            ((args.has("W worktree") || !args.has("S staged")) && holds_work(&args.operands), DISCARDS)
        }
        "switch" => (forced || args.has("discard-changes"), DISCARDS),
        "checkout-index" => (forced && args.has("a all"), DISCARDS),
        "read-tree" => (args.has("reset") && args.has("u"), DISCARDS),
        "worktree" | "submodule" => (forced && among(first, "remove deinit"), DISCARDS),
        "clean" => {
            let is_real = forced && !args.has("n i interactive");
            (is_real && (first.is_empty() || holds_work(&args.operands)), "deletes untracked files")
        }
        "stash" => (among(first, "clear drop"), "drops stashed work"),
        "branch" => {
            let deletes = args.has("D") || (forced && args.has("d delete"));
            (
                deletes && args.operands.iter().any(|name| is_shared(name) || !is_known(name)),
                "deletes unmerged commits",
            )
        }
        "update-ref" => (args.has("d") && (first == "HEAD" || is_shared(first)), "deletes a shared branch"),
        "reflog" => (expires_all("expire expire-unreachable"), "removes the way back to lost commits"),
        "gc" => (expires_all("prune"), "removes the way back to lost commits"),
        "filter-branch" | "filter-repo" => (!args.has("analyze"), "rewrites the whole history"),
        _ => return None,
    };
    applies.then_some(harm)
}

/// The operands of `git checkout` that are paths. Without `--`, a lone one may be a branch.
fn checked_out_paths<'a>(args: &'a Args) -> &'a [&'a str] {
    let is_path = |name: &str| {
        name.starts_with(['.', ':'])
            || name.ends_with(['/', '*'])
            || name == "src"
            || places::is_source_file(name)
    };
    match (args.before_dashes, &args.operands[..]) {
        (Some(count), all) => &all[count..],
        (None, all @ [first, ..]) if is_path(first) => all,
        (None, [_, paths @ ..]) if !args.has("orphan") => paths,
        (None, _) => &[],
    }
}
