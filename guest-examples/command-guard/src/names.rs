//! What the name of a path in a project says of it. Everything is work unless it is known to be output.
//!
//! Paths here are relative to the project, and may be globs.

use shell_effects::{
    path::{self, file_name, is_wildcard, parts},
    text::{UNKNOWN, UNSET, among},
};

/// Names that only tools fill, wherever they are.
const TOOL_NAMES: &str = "node_modules bower_components __pycache__ __pypackages__ __snapshots__ venv htmlcov \
    cdk.out dist-newstyle elm-stuff zig-out zig-cache Pods DerivedData CMakeFiles CMakeCache.txt \
    compile_commands.json storybook-static playwright-report Thumbs.db nohup.out a.out coverage.out coverage.xml \
    lcov.info junit.xml package-lock.json yarn.lock pnpm-lock.yaml bun.lock bun.lockb Cargo.lock poetry.lock \
    uv.lock Gemfile.lock composer.lock go.sum site-packages wheelhouse blob-report bazel-bin bazel-out \
    bazel-testlogs";
/// More of them, which start with a dot.
const HIDDEN_TOOL_NAMES: &str = "venv tox nox eggs hypothesis ipynb_checkpoints coverage next nuxt turbo \
    svelte-kit astro angular docusaurus vite expo nyc_output gradle cxx dart_tool terraform serverless aws-sam \
    stack-work DS_Store terraform.lock.hcl vercel netlify open-next pnpm-store";

/// Endings of files that tools make again, or that nobody reads later.
const OUTPUT_ENDINGS: &str = "pyc pyo pyd o a so dylib dll exe class beam hi rlib rmeta gcda gcno gcov profraw prof \
    tsbuildinfo map whl log tmp temp pid lock sock swp swo orig rej aux toc";
/// Endings of copies and archives. A command may delete them by name, but they can be all that is left of something.
const COPY_ENDINGS: &str = "bak backup old new out zip tar gz tgz xz zst jar war deb rpm gem vsix nupkg";

const SOURCE_ENDINGS: &str = "rs py pyi js jsx mjs cjs ts tsx go java kt kts scala c h cc cpp hpp cs rb php swift \
    dart ex exs lua zig vue svelte css scss html sh ps1 sql proto graphql tf gradle md mdx rst tex ipynb";
const OTHER_ENDINGS: &str = "txt json jsonl yaml yml toml xml ini cfg conf mod csv tsv parquet pdf png jpg jpeg gif \
    svg webp ico mp3 mp4 mov wav bin wasm patch diff snap pem crt key";
const DATABASE_ENDINGS: &str = "db db3 sqlite sqlite3 duckdb mdb accdb realm rdb aof mdf ibd";

/// Words for the folders that builds and tests fill. Among source code they name modules instead.
const BUILD_WORDS: &str = "build dist out output target bin obj coverage logs artifacts generated vendor";
/// Words that name output only at the top of a project, in a hidden folder, or in one of [`RUNTIME_FOLDERS`].
const VAGUE_WORDS: &str = "cache caches log gen";
const SCRATCH_WORDS: &str = "tmp temp scratch";
/// Words that may stand beside an output word, as in `cmake-build-debug`. `build-tools` is no output.
const QUALIFIERS: &str = "debug release dev prod test tests e2e unit ci local old new report reports results \
    cmake web ssr esm cjs types electron wasm linux macos windows ios android x64 x86 arm64 asan dir tsc";
const TEST_WORDS: &str = "test tests e2e junit allure surefire cypress playwright";

/// Folders whose subfolders, at any depth, are source code.
const CODE_FOLDERS: &str = "src source Sources lib app internal pkg cmd components include pages routes";
/// Folders whose direct subfolders are packages or the like, whatever they are called.
const COLLECTIONS: &str =
    "packages apps crates services modules libs plugins features scripts tools config .github";
const RUNTIME_FOLDERS: &str = "var storage bootstrap";
const DATA_FOLDERS: &str = "data uploads backup backups dumps media storage";
const OTHER_WORK_FOLDERS: &str = "server client backend frontend api tests test spec docs migrations";
/// More folders that hold output, if git ignores them as a whole.
const IGNORED_OUTPUT: &str = "lib es esm cjs umd types pkg deps public site release";

/// Whether a path holds only what can be made again.
pub fn is_output(rest: &str) -> bool {
    let (mut parent, mut is_in_code) = ("", false);
    let file = Some(file_name(rest)).filter(|name| is_file(name));
    for name in parts(rest).filter(|name| *name != "**") {
        if is_tool_name(name) {
            return true;
        }
        // Gradle builds in `app/build`, and .NET in `src/Shop/bin`.
        let is_package = (parent == "app" && among(name, "build target coverage"))
            || (parent.starts_with(char::is_uppercase) && among(name, "bin obj"));
        let is_runtime = among(parent, RUNTIME_FOLDERS) || (parent.starts_with('.') && parent != ".github");
        let is_data = || among(parent, DATA_FOLDERS) && !is_runtime;
        let holds_output = match folder_kind(name) {
            _ if Some(name) == file => false,
            Some(Folder::Output) => {
                name.contains("generated") || !(is_in_code && file.is_some_and(is_source_file))
            }
            // `bin/deploy.sh` and `build/release.py` were written by someone.
            _ if file.is_some_and(is_source_file) => false,
            Some(Folder::Build) => is_package || !(is_in_code || among(parent, COLLECTIONS) || is_data()),
            Some(Folder::Vague) => parent.is_empty() || (is_runtime && !is_in_code),
            None => false,
        };
        if holds_output {
            return true;
        }
        (parent, is_in_code) = (name, is_in_code || among(name, CODE_FOLDERS));
    }
    // A folder that is really called `$HOME` comes from a slip in quoting.
    is_made_by_tools(rest) || (rest.starts_with('$') && !rest.contains('/'))
}

/// Whether a path is output whichever folder it is in, and whether or not git ignores it.
pub fn is_made_by_tools(rest: &str) -> bool {
    has_tool_name(rest) || has_ending(rest, OUTPUT_ENDINGS) || rest.ends_with('~')
}

pub fn has_tool_name(rest: &str) -> bool {
    parts(rest).any(is_tool_name)
}

/// Whether a folder that git ignores as a whole is output. That tells `src/cache` from a module of the same name.
pub fn is_ignored_output(folder: &str) -> bool {
    let name = parts(folder).rfind(|name| !is_wildcard(name)).unwrap_or_default();
    folder_kind(name).is_some() || among(name, IGNORED_OUTPUT) || is_output(folder)
}

fn is_tool_name(name: &str) -> bool {
    let name = name.trim_matches('*');
    name.ends_with(".egg-info")
        || match name.strip_prefix('.') {
            Some(name) => {
                among(name, HIDDEN_TOOL_NAMES)
                    || name.ends_with("cache")
                    || name.starts_with("coverage.")
                    || name.starts_with("venv")
            }
            None => among(name, TOOL_NAMES),
        }
}

enum Folder {
    /// It is output wherever it is.
    Output,
    Build,
    Vague,
}

fn folder_kind(name: &str) -> Option<Folder> {
    if among(name, "dist tmp generated _site") {
        return Some(Folder::Output);
    }
    // Most names are one word, and taking them apart would double the cost of a path.
    if name.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit()) {
        let is_build = among(name, BUILD_WORDS) || among(name, SCRATCH_WORDS);
        return if is_build {
            Some(Folder::Build)
        } else {
            among(name, VAGUE_WORDS).then_some(Folder::Vague)
        };
    }
    let lower = name.to_ascii_lowercase();
    let words: Vec<&str> =
        lower.split(['-', '_', '.', ' ', '*', UNKNOWN, UNSET]).filter(|word| !word.is_empty()).collect();
    let has = |list| words.iter().any(|word| among(word, list));
    let kind = if has(BUILD_WORDS) || (has("results report reports") && has(TEST_WORDS)) {
        Folder::Build
    } else if has(VAGUE_WORDS) {
        Folder::Vague
    } else {
        return has(SCRATCH_WORDS).then_some(Folder::Build);
    };
    let lists = [BUILD_WORDS, VAGUE_WORDS, SCRATCH_WORDS, QUALIFIERS, TEST_WORDS];
    let is_plain = |word: &&str| {
        word.starts_with(|c: char| c.is_ascii_digit()) || lists.iter().any(|list| among(word, list))
    };
    words.iter().all(is_plain).then_some(if name.starts_with(['.', '_']) { Folder::Output } else { kind })
}

/// What a file holds, if that is seldom in git and cannot be made again.
pub fn irreplaceable(path: &str) -> Option<&'static str> {
    let name = file_name(path).trim_end_matches('*');
    let what = if crate::secret_files::is_env_file(name) {
        Some("an env file")
    } else if has_ending(name.trim_end_matches("-wal"), DATABASE_ENDINGS) {
        let mut words = name.split(['-', '_', '.']);
        (!words.any(|word| among(word, "test tests testing tmp temp scratch cache"))).then_some("a database")
    } else if has_ending(name, "tfstate") {
        Some("the state of deployed resources")
    } else {
        (has_ending(name, "jks keystore") || name == "master.key").then_some("a private key")
    };
    what.filter(|_| !is_copy(name) && !is_made_by_tools(name))
}

/// Whether a path is a repository's `.git`, a vital part of one, or a copy of one.
pub fn is_repository(rest: &str) -> bool {
    if !rest.contains(".git") && !rest.trim_start_matches("**/").starts_with('.') {
        return false;
    }
    let mut names = parts(rest).filter(|name| *name != "**");
    let mut is_top = true;
    while let Some(name) = names.next() {
        // Only at the top is a glob such as `.*` likely to meet one.
        if name == ".git" || is_git_copy(name) || (is_top && path::expands_to(name, ".git")) {
            let is_vital =
                |name| is_wildcard(name) || among(name, "objects refs logs modules HEAD packed-refs");
            return names.next().is_none_or(|name| is_vital(name) && !is_made_by_tools(rest));
        }
        if is_tool_name(name) || among(name, "dist tmp") {
            return false;
        }
        is_top = false;
    }
    false
}

/// Such as `.git.bak`, `.git-old` or `shop.git`.
fn is_git_copy(name: &str) -> bool {
    let marks = "bak backup old orig copy save saved tmp temp disabled broken corrupt";
    let suffix = name.strip_prefix(".git").filter(|suffix| suffix.starts_with(['.', '-', '_', '~']));
    name.ends_with(".git")
        || suffix.is_some_and(|suffix| {
            suffix == "~" || suffix.split(['.', '-', '_']).any(|word| among(word, marks))
        })
}

/// Whether a part of the path is a usual name for a folder of source code or data.
pub fn has_work_folder(rest: &str) -> bool {
    let lists = [CODE_FOLDERS, COLLECTIONS, DATA_FOLDERS, OTHER_WORK_FOLDERS];
    parts(rest).any(|name| lists.iter().any(|list| among(name, list)))
}

pub fn has_data_folder(rest: &str) -> bool {
    parts(rest).any(|name| among(name, DATA_FOLDERS))
}

/// Whether a name has a known ending. Folders may have a dot too: `Shop.Api`, `example.com`.
pub fn is_file(name: &str) -> bool {
    let lists = [SOURCE_ENDINGS, OTHER_ENDINGS, OUTPUT_ENDINGS, COPY_ENDINGS, DATABASE_ENDINGS];
    lists.iter().any(|endings| has_ending(name, endings))
        || among(name, "Makefile Dockerfile Gemfile LICENSE .gitignore .gitkeep .npmrc")
        || name.starts_with(".env.")
}

pub fn is_source_file(path: &str) -> bool {
    has_ending(path, SOURCE_ENDINGS)
}

pub fn is_copy(path: &str) -> bool {
    has_ending(path, COPY_ENDINGS)
}

/// Such as `uploads.bak`, but not `notes.txt.bak` or `*.bak`.
pub fn is_folder_copy(name: &str) -> bool {
    has_ending(name, "bak backup old new") && name.matches(['.', '*']).count() == 1
}

/// Whether a file is a leftover that may be deleted anywhere, also outside the project.
pub fn is_leftover(path: &str) -> bool {
    path.ends_with('~') || has_ending(path, "pyc pyo o class log tmp pid lock sock swp bak orig rej")
}

fn has_ending(path: &str, endings: &str) -> bool {
    path.rsplit_once('.').is_some_and(|(_, ending)| among(ending, endings))
}
