//! What a path is likely to hold, going by its name alone.

use shell_effects::{
    Place,
    path::{self, below, covers, file_name, is_wildcard, parts},
    text::{UNKNOWN, among},
};

const TEMPORARY: &str = "/tmp /var/tmp /private/tmp /var/folders /private/var/folders /dev/shm";
const SYSTEM_CACHES: &str = "/var/cache /var/lib/apt/lists";
const HOME_CACHES: &str = ".cache .npm .pnpm-store .yarn/cache .bun/install/cache .cargo/registry .cargo/git \
    .gradle/caches .m2/repository .nuget/packages .ivy2/cache go/pkg .local/share/Trash .Trash Library/Caches \
    Library/Developer/Xcode/DerivedData tmp";

/// Names that only tools fill, wherever they are.
const GENERATED: &str = "node_modules __pycache__ .pytest_cache .mypy_cache .ruff_cache .tox .venv venv .next .nuxt \
    .turbo .DS_Store Thumbs.db package-lock.json yarn.lock pnpm-lock.yaml Cargo.lock poetry.lock uv.lock go.sum";
/// Words that mark a name in a project as output.
const OUTPUT_WORDS: &str = "build dist out output target bin obj coverage htmlcov cache tmp temp scratch log logs \
    generated gen snapshots results reports artifacts egg vendor site";
const SCRATCH_ENDINGS: &str = "pyc pyo o class log tmp pid lock sock swp bak orig rej";

const SOURCE_FOLDERS: &str = "src source app apps packages crates cmd internal pkg components server client \
    backend frontend tests test spec docs scripts migrations config .github";
const SOURCE_ENDINGS: &str = "rs py js jsx ts tsx go java kt c h cc cpp cs rb php swift vue svelte sh sql md";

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
                || parts(rest).any(|part| among(part, GENERATED))
                || (parts(rest).count() > 1 && among(file_name(rest), "build dist target"))
                || (is_scratch_file(rest) && (is_one_file || rest.ends_with(".pyc")))
                || (is_one_file && below("Downloads", rest).is_some());
            (!is_clutter).then_some("personal files outside the project")
        }
        Area::System => {
            let is_clutter =
                below_any(SYSTEM_CACHES, path).is_some() || (is_one_file && is_scratch_file(path));
            (!is_clutter).then_some("files outside the project")
        }
    }
}

fn project_loss(rest: &str, recursive: bool) -> Option<&'static str> {
    let names: Vec<&str> = parts(rest).collect();
    if is_repository(rest) {
        return Some("the repository's history");
    }
    if is_disposable(rest) {
        return None;
    }
    let is_unnamed = |name: &str| is_wildcard(name) || (rest.contains("**") && name.chars().eq([UNKNOWN]));
    if names.iter().all(|name| is_unnamed(name)) {
        return Some("the project's files");
    }
    let last = file_name(rest);
    let is_folder = is_unnamed(last) || (recursive && (last == ".github" || !last.contains(['.', UNKNOWN])));
    let in_source = names.iter().any(|name| among(name, SOURCE_FOLDERS));
    let is_all_of_a_kind = last.starts_with("*.") && is_source_file(last);
    ((is_folder && in_source) || is_all_of_a_kind).then_some("source files, which may hold uncommitted work")
}

/// Whether a path in a project is its `.git`, or a vital part of that.
pub fn is_repository(rest: &str) -> bool {
    let mut names = parts(rest).skip_while(|name| *name == "**");
    names.next().is_some_and(|name| path::expands_to(name, ".git"))
        && names.next().is_none_or(|name| is_wildcard(name) || among(name, "objects refs logs HEAD"))
        && !is_scratch_file(rest)
}

/// Whether a path in a project holds only what can be made again.
pub fn is_disposable(rest: &str) -> bool {
    let is_output = |name: &str| name.split(['-', '_', '.', ' ']).any(|word| among(word, OUTPUT_WORDS));
    is_scratch_file(rest)
        || parts(rest).any(|name| among(name, GENERATED) || (is_output(name) && !is_source_file(name)))
}

pub fn is_source_file(path: &str) -> bool {
    path.rsplit_once('.').is_some_and(|(_, ending)| among(ending, SOURCE_ENDINGS))
}

fn is_scratch_file(path: &str) -> bool {
    path.ends_with('~') || path.rsplit_once('.').is_some_and(|(_, ending)| among(ending, SCRATCH_ENDINGS))
}

pub fn below_any<'a>(folders: &str, path: &'a str) -> Option<&'a str> {
    folders.split(' ').find_map(|folder| below(folder, path))
}
