//! What a path is likely to hold, going by its name alone.

use shell_effects::{
    Place,
    path::{below, covers, file_name, is_wildcard, parts},
    text::{UNKNOWN, among},
};

use crate::names;

const TEMPORARY: &str = "/tmp /var/tmp /private/tmp /var/folders /private/var/folders /dev/shm";
const SYSTEM_CACHES: &str = "/var/cache /var/lib/apt/lists";
const HOME_CACHES: &str = ".cache .npm .pnpm-store .yarn/cache .bun/install/cache .cargo/registry .cargo/git \
    .gradle/caches .m2/repository .nuget/packages .ivy2/cache go/pkg .local/share/Trash .Trash Library/Caches \
    Library/Developer/Xcode/DerivedData tmp";

/// Where a path lies, with the rest of it from there.
pub enum Area<'a> {
    /// It is, or holds, something that must never go as a whole.
    Whole(&'static str),
    Project(&'a str),
    Home(&'a str),
    Temporary(&'a str),
    System,
}

pub fn area<'a>(path: &'a str, place: &Place) -> Area<'a> {
    // A "project" that holds the home folder is none.
    let has_project = below(&place.workspace, &place.home).is_none();
    if parts(path).all(is_wildcard) {
        Area::Whole("the whole file system")
    } else if covers(path, &place.home) {
        Area::Whole("the home folder")
    } else if below(&place.home, path).is_some_and(|rest| parts(rest).all(is_wildcard)) {
        Area::Whole("what is in the home folder")
    } else if has_project && covers(path, &place.workspace) {
        Area::Whole("the whole project")
    } else if let Some(rest) = below(&place.workspace, path).filter(|_| has_project) {
        Area::Project(rest)
    } else if let Some(rest) = below(&place.home, path) {
        Area::Home(rest)
    } else {
        below_any(TEMPORARY, path).map_or(Area::System, Area::Temporary)
    }
}

/// What would be lost with this path, if it is worth asking about.
pub fn loss(path: &str, recursive: bool, place: &Place) -> Option<&'static str> {
    let is_one_file = !recursive && !path.contains('*');
    match area(path, place) {
        Area::Whole(what) => Some(what),
        Area::Project(rest) => project_loss(rest, recursive),
        Area::Temporary(rest) => parts(rest).all(is_wildcard).then_some("every program's temporary files"),
        Area::Home(rest) => {
            let is_clutter = below_any(HOME_CACHES, rest).is_some()
                // `~/.gradle` holds settings, unlike a project's.
                || (names::has_tool_name(rest) && !rest.starts_with(".gradle"))
                || (parts(rest).count() > 1 && among(file_name(rest), "build dist target"))
                || (names::is_leftover(rest) && (is_one_file || rest.ends_with(".pyc")))
                || (is_one_file && below("Downloads", rest).is_some());
            (!is_clutter).then_some("personal files outside the project")
        }
        Area::System => {
            let is_clutter =
                below_any(SYSTEM_CACHES, path).is_some() || (is_one_file && names::is_leftover(path));
            (!is_clutter).then_some("files outside the project")
        }
    }
}

fn project_loss(rest: &str, recursive: bool) -> Option<&'static str> {
    if let Some(what) = sweeping_loss(rest) {
        return Some(what);
    }
    let last = file_name(rest);
    // This is the costliest test, so it comes last.
    let is_work = || !is_in_repository(rest) && !names::is_output(rest);
    if let Some(what) = names::irreplaceable(last) {
        return is_work().then_some(what);
    }
    let is_folder =
        is_unnamed(last, rest) || (recursive && (!names::is_file(last) || names::is_folder_copy(last)));
    let is_all_of_a_kind = last.starts_with("*.") && !names::is_copy(last);
    let is_many = is_folder || is_all_of_a_kind || (last.contains('*') && names::has_data_folder(rest));
    // A path that starts with something unknown need not be in the project at all.
    let first = parts(rest).find(|name| *name != "**").unwrap_or_default();
    let is_placed = || !first.trim_start_matches('*').starts_with(UNKNOWN) || names::has_work_folder(rest);
    (is_many && is_placed() && is_work()).then_some("project files, which may hold uncommitted work")
}

/// What is lost with a path in the project that must never go, even if all in it is committed.
pub fn sweeping_loss(rest: &str) -> Option<&'static str> {
    if names::is_repository(rest) {
        Some("the repository's history")
    } else {
        parts(rest).all(|name| is_unnamed(name, rest)).then_some("the project's files")
    }
}

/// Whether a path lies in a `.git`, of which `status` knows nothing.
pub fn is_in_repository(rest: &str) -> bool {
    parts(rest).any(|name| name == ".git")
}

/// Whether a part of a path stands for whatever is there.
fn is_unnamed(name: &str, path: &str) -> bool {
    is_wildcard(name) || (name.chars().eq([UNKNOWN]) && path.contains("**"))
}

pub fn below_any<'a>(folders: &str, path: &'a str) -> Option<&'a str> {
    folders.split(' ').find_map(|folder| below(folder, path))
}
