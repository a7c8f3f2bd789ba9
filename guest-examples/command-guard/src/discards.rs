//! The git commands that discard uncommitted work, and which sorts of it each one loses.

use shell_effects::{
    Args,
    path::{self, below, parts},
    text::{SOME_NAME, among, is_known},
};

use crate::{
    changes::fixed_start,
    git::Git,
    names,
    work::{Finding, Reach, Sorts, Target, Workspace},
};

/// What a git command throws away.
struct Discard<'a> {
    /// `None` is the whole repository.
    pathspecs: Option<&'a [&'a str]>,
    sorts: Sorts,
    reach: Reach,
    /// Patterns that `git clean -e` keeps.
    kept: Vec<&'a str>,
    /// Whether the files come from a commit, and so replace an untracked file of the same name.
    has_source: bool,
}

pub fn harm(git: &Git, workspace: &mut Workspace) -> Option<String> {
    let discard = discard(git.subcommand, &git.args)?;
    let by_name =
        if git.subcommand == "clean" { "deletes untracked files" } else { "discards uncommitted work" };
    // `status` knows nothing of what these bring in.
    let can_look = git.is_usual
        && !git.args.has("recurse-submodules pathspec-from-file stdin")
        && !(git.args.has("X") && git.args.has("e exclude"));
    let mut judge = |pathspec: Option<&str>| {
        let finding = if can_look { find(&discard, pathspec, git, workspace) } else { Finding::Unknown };
        match finding {
            Finding::Work(harm) => Some(harm),
            Finding::Nothing => None,
            Finding::Unknown if pathspec.is_some_and(|spec| is_output(spec, git, workspace)) => None,
            Finding::Unknown => Some(by_name.to_owned()),
        }
    };
    let Some(pathspecs) = discard.pathspecs else { return judge(None) };
    // Exclusions only narrow the rest. Alone, they narrow the whole repository.
    let is_exclusion = |spec: &&&str| [":!", ":^", ":(exclude"].iter().any(|magic| spec.starts_with(magic));
    if pathspecs.iter().all(|spec| is_exclusion(&spec)) {
        return judge(None);
    }
    pathspecs.iter().filter(|spec| !is_exclusion(spec)).find_map(|spec| judge(Some(spec)))
}

fn discard<'a>(subcommand: &str, args: &'a Args) -> Option<Discard<'a>> {
    let forced = args.has("f force");
    let whole = Discard {
        pathspecs: None,
        sorts: Sorts::TRACKED,
        reach: Reach::Pathspec,
        kept: Vec::new(),
        has_source: false,
    };
    let named = |paths: &'a [&'a str], sorts, has_source| {
        let discard =
            Discard { pathspecs: Some(paths), sorts, reach: Reach::Pathspec, kept: Vec::new(), has_source };
        (!paths.is_empty() || args.has("pathspec-from-file stdin a all")).then_some(discard)
    };
    match subcommand {
        "reset" => args.has("hard").then_some(whole),
        "switch" => (forced || args.has("discard-changes")).then_some(whole),
        "read-tree" => (args.has("reset") && args.has("u")).then_some(whole),
        // These ask about each change, or settle a conflict.
        "checkout" | "restore" if args.has("p patch ours theirs") => None,
        "checkout" => match checked_out_paths(args) {
            [] if forced => Some(whole),
            paths if paths.len() < args.operands.len() => named(paths, Sorts::TRACKED, true),
            paths => named(paths, Sorts::UNSTAGED, false),
        },
        "restore" if args.has("S staged") && !args.has("W worktree") => None,
        "restore" if args.has("S staged") => named(&args.operands, Sorts::TRACKED, true),
        "restore" => named(&args.operands, Sorts::UNSTAGED, args.has("s source")),
        "checkout-index" if forced => named(&args.operands, Sorts::UNSTAGED, false),
        // With `clean.requireForce` off, it needs no `-f`.
        "clean" if (forced || args.has("d x X")) && !args.has("n i interactive") => Some(clean(args)),
        _ => None,
    }
}

fn clean<'a>(args: &'a Args) -> Discard<'a> {
    let reach = if args.values("f force").count() > 1 {
        Reach::Tree
    } else if args.has("d") || !args.operands.is_empty() {
        Reach::Pathspec
    } else {
        Reach::TrackedFolders
    };
    Discard {
        pathspecs: Some(if args.operands.is_empty() { &["."] } else { &args.operands }),
        sorts: Sorts { unstaged: false, staged: false, untracked: !args.has("X"), ignored: args.has("x X") },
        reach,
        kept: args.values("e exclude").collect(),
        has_source: false,
    }
}

fn find(discard: &Discard, pathspec: Option<&str>, git: &Git, workspace: &mut Workspace) -> Finding {
    let Discard { sorts, reach, kept, .. } = discard;
    let Some(pathspec) = pathspec.filter(|spec| !spec.starts_with(':')) else {
        // Other magic, such as `:/src`, stays within the repository.
        if *reach == Reach::Tree {
            return Finding::Unknown;
        }
        let target =
            Target { path: &git.folder, reach: Reach::Repository, sorts: *sorts, spares: &|_| false };
        return workspace.find(&target, git.cwd);
    };
    let place = workspace.place;
    let named = place.real(&path::resolve(&git.folder, pathspec), false);
    if !is_known(&named) {
        return Finding::Unknown;
    }
    // In a pathspec, `*` also matches `/`. So the folder above it is listed, and the list is filtered.
    let path = fixed_start(&named);
    let inside = format!("{named}/*");
    let spares = |listed: &str| {
        let file = path::resolve(&place.workspace, listed);
        let is_named = path == named
            || listed.ends_with('/')
            || below(&named, &file).is_some()
            || path::matches(&named, &file)
            || path::matches(&inside, &file);
        !is_named || (is_kept(listed, kept) && !kept.iter().any(|pattern| pattern.starts_with('!')))
    };
    let mut sorts = *sorts;
    if discard.has_source && path == named && names::is_file(path) {
        (sorts.untracked, sorts.ignored) = (true, true);
    }
    workspace.find(&Target { path, reach: *reach, sorts, spares: &spares }, &git.folder)
}

/// Whether one of these ignore patterns covers a path.
fn is_kept(listed: &str, patterns: &[&str]) -> bool {
    patterns.iter().map(|pattern| pattern.trim_end_matches('/')).any(|pattern| match pattern.contains('/') {
        true => below(pattern.trim_start_matches('/'), listed).is_some(),
        false => parts(listed).any(|name| path::matches(pattern, name)),
    })
}

fn is_output(pathspec: &str, git: &Git, workspace: &Workspace) -> bool {
    let path = path::resolve(&git.folder, pathspec);
    !pathspec.starts_with(':')
        && names::is_output(below(&workspace.place.workspace, &path).unwrap_or(pathspec))
}

/// The operands of `git checkout` that are paths. Without `--`, the first may be a branch.
pub fn checked_out_paths<'a>(args: &'a Args) -> &'a [&'a str] {
    let is_path = |name: &str| {
        (name.starts_with(['.', ':']) && !name.starts_with(SOME_NAME))
            || name.ends_with(['/', '*'])
            || among(name, "src lib app tests")
            || name.starts_with("src/")
            || names::is_file(path::file_name(name))
    };
    match (args.before_dashes, &args.operands[..]) {
        (Some(count), all) => &all[count..],
        _ if args.has("b B orphan d detach t track") => &[],
        (None, all @ [first, ..]) if is_path(first) => all,
        (None, all) => all.get(1..).unwrap_or_default(),
    }
}
