//! Lists a project's files, and reads those of one of its folders.

use std::path::{Path, PathBuf};

use jsonc_parser::{ParseOptions, cst::CstRootNode};
use serde_json::Value;

use crate::{
    store::file,
    types::{text::among, toml_source::TomlSource},
};

const ENTRY_LIMIT: usize = 200_000;
const DEPTH_LIMIT: usize = 8;

/// The folders that tools fill, even where no `.gitignore` says so.
const TOOL_FOLDERS: &str = "node_modules bower_components vendor target build __pycache__ site-packages";

/// The project's own files. Those that are hidden, ignored, behind a link or in another repository are left out.
pub struct Listing {
    pub root: PathBuf,
    /// The absolute paths, in order.
    pub files: Vec<PathBuf>,
    pub is_cut: bool,
}

impl Listing {
    pub fn of(root: &Path) -> Self {
        let mut walk = ignore::WalkBuilder::new(root);
        // Only the project's own rules count, so that every teammate finds the same.
        walk.require_git(false).parents(false).git_global(false).max_depth(Some(DEPTH_LIMIT));
        walk.filter_entry(|entry| {
            let is_foreign = || {
                among(&entry.file_name().to_string_lossy(), TOOL_FOLDERS)
                    || [".git", "pyvenv.cfg", "conda-meta"]
                        .iter()
                        .any(|name| entry.path().join(name).exists())
            };
            !(entry.file_type().is_some_and(|kind| kind.is_dir()) && is_foreign())
        });
        let mut entries = walk.build().flatten();
        let listed = entries.by_ref().take(ENTRY_LIMIT);
        let listed = listed.filter(|entry| entry.file_type().is_some_and(|kind| !kind.is_dir()));
        let mut files = Vec::from_iter(listed.map(ignore::DirEntry::into_path));
        files.sort();
        Self { root: root.to_owned(), files, is_cut: entries.next().is_some() }
    }
}

#[derive(Clone, Copy)]
pub struct Folder<'a> {
    pub listing: &'a Listing,
    /// The folders of all packages.
    pub packages: &'a [PathBuf],
    pub dir: &'a Path,
}

impl<'a> Folder<'a> {
    pub fn has(&self, name: &str) -> bool {
        self.dir.join(name).exists()
    }

    /// Checks for any of some names, which are separated by spaces.
    pub fn has_any(&self, names: &str) -> bool {
        names.split_whitespace().any(|name| self.has(name))
    }

    pub fn has_program(&self, path: &str) -> bool {
        which::which(self.dir.join(path)).is_ok()
    }

    /// Returns a file's text, which is empty if the file cannot be read.
    pub fn text(&self, name: impl AsRef<Path>) -> String {
        file::read_text(&self.dir.join(name)).ok().flatten().unwrap_or_default()
    }

    /// Parses a TOML file. The value is null if the file is missing or invalid.
    pub fn toml(&self, name: &str) -> Value {
        let text = self.text(name);
        let is_usable = self.has(name) && TomlSource { path: self.dir, text: &text }.check_depth().is_ok();
        is_usable.then(|| toml::from_str(&text).ok()).flatten().unwrap_or_default()
    }

    /// Parses a JSON file, which may have comments. The value is null if the file is missing or invalid.
    pub fn json(&self, name: &str) -> Value {
        let root = CstRootNode::parse(&self.text(name), &ParseOptions::default());
        root.ok().and_then(|root| root.to_serde_value()).unwrap_or_default()
    }

    /// Returns this folder, and then each one above it up to the project's root.
    pub fn upward(self) -> impl Iterator<Item = Self> {
        let dirs = self.dir.ancestors().take_while(move |dir| dir.starts_with(&self.listing.root));
        dirs.map(move |dir| Self { dir, ..self })
    }

    /// Returns the path from this folder to a file of `outer`, which is this folder or one above it.
    pub fn path_to(&self, outer: &Self, name: &str) -> String {
        "../".repeat(self.dir.components().count() - outer.dir.components().count()) + name
    }

    /// Returns the packages below this folder that have one of these manifests.
    pub fn nested(self, manifests: &'a str) -> impl Iterator<Item = Self> {
        let below = self.packages.iter().filter(move |dir| *dir != self.dir && dir.starts_with(self.dir));
        below.map(move |dir| Self { dir, ..self }).filter(move |folder| folder.has_any(manifests))
    }

    /// Returns the relative paths of the files below this folder whose names pass a test, without those of nested
    /// packages that have one of these manifests.
    pub fn own_files(self, manifests: &'a str, is_wanted: impl Fn(&str) -> bool) -> Vec<&'a Path> {
        let (all, nested) = (&self.listing.files, Vec::from_iter(self.nested(manifests)));
        let from_here = all[all.partition_point(|file| file.as_path() < self.dir)..].iter();
        from_here
            .take_while(|file| file.starts_with(self.dir))
            .filter(|file| file.file_name().is_some_and(|name| is_wanted(&name.to_string_lossy())))
            .filter(|file| !nested.iter().any(|package| file.starts_with(package.dir)))
            .filter_map(|file| file.strip_prefix(self.dir).ok())
            .collect()
    }
}

/// Returns the note for a manifest that is there and does not parse.
pub fn unreadable(name: &str) -> String {
    format!("{name} cannot be parsed, so no command comes from it. Mend it, and then run `hookcage init`.")
}
