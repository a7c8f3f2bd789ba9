//! Finds the test commands and the formatters of a project and of its packages.
//!
//! It only reads files and looks programs up on `PATH`, since the project is not trusted yet. Each command must work
//! in the command jail, and holds no path of this machine, so that it can be committed.

mod folder;
pub mod found;
mod go;
mod java;
mod javascript;
mod make;
mod python;
mod ruby;
mod rust;

use std::path::{Path, PathBuf};

use folder::{Folder, Listing};
use found::Found;

use crate::types::text::among;

/// The most packages of one project that are looked at.
const PACKAGE_LIMIT: usize = 200;

/// The folders whose manifests belong to samples or to other people's code.
const NOT_PACKAGES: &str = "test tests __tests__ spec testdata test-data fixture fixtures __fixtures__ example \
    examples sample samples template templates doc docs bench benches benchmarks fuzz third_party third-party \
    external deps dist out";

struct Language {
    /// The files that make a folder a package.
    manifests: &'static str,
    detect: fn(&Folder<'_>, &mut Found),
}

const LANGUAGES: [Language; 6] = [
    Language { manifests: rust::MANIFESTS, detect: rust::detect },
    Language { manifests: javascript::MANIFESTS, detect: javascript::detect },
    Language { manifests: go::MANIFESTS, detect: go::detect },
    Language { manifests: java::MANIFESTS, detect: java::detect },
    Language { manifests: ruby::MANIFESTS, detect: ruby::detect },
    // This comes last, since it looks at whether another language has tests.
    Language { manifests: python::MANIFESTS, detect: python::detect },
];

/// A folder with the commands that run in it. It leaves out what the commands of a folder above already do.
pub struct Package {
    pub dir: PathBuf,
    pub found: Found,
}

/// Checks whether a folder has the manifest of a language that is known here.
pub fn has_manifest(dir: &Path) -> bool {
    let mut names = LANGUAGES.iter().flat_map(|language| language.manifests.split(' '));
    names.any(|name| dir.join(name).is_file())
}

/// Returns the project's root, and then each of its packages, outermost first.
pub fn packages(root: &Path) -> Vec<Package> {
    let listing = Listing::of(root);
    let mut dirs = package_dirs(&listing);
    let is_cut = listing.is_cut || dirs.len() > PACKAGE_LIMIT;
    dirs.truncate(PACKAGE_LIMIT);
    let mut packages: Vec<Package> = Vec::new();
    for dir in &dirs {
        let (folder, mut found) = (Folder { listing: &listing, packages: &dirs, dir }, Found::default());
        for language in &LANGUAGES {
            // Python and JavaScript projects often have tools, or tests, and no manifest.
            if dir == root || folder.has_any(language.manifests) {
                (language.detect)(&folder, &mut found);
            }
        }
        for outer in packages.iter().filter(|outer| dir.starts_with(&outer.dir)) {
            found.formatters.retain(|own| !outer.found.formatters.iter().any(|other| other.covers(own)));
            found.notes.retain(|note| !outer.found.notes.contains(note));
        }
        packages.push(Package { dir: dir.clone(), found });
    }
    // A Makefile's target mostly runs the same suites, and may need more than the jail gives.
    for index in (0..packages.len()).rev() {
        let dir = &dirs[index];
        let is_related = |other: &&Package| other.dir.starts_with(dir) || dir.starts_with(&other.dir);
        if packages.iter().filter(is_related).all(|other| other.found.tests.is_empty()) {
            make::detect(&Folder { listing: &listing, packages: &dirs, dir }, &mut packages[index].found);
        }
    }
    if is_cut {
        packages[0]
            .found
            .note("The project is too large to search in full, so some packages may be missing.");
    }
    packages
}

fn package_dirs(listing: &Listing) -> Vec<PathBuf> {
    let mut dirs = vec![listing.root.clone()];
    for file in &listing.files {
        let (Some(dir), Some(name)) = (file.parent(), file.file_name()) else { continue };
        let inside = dir.strip_prefix(&listing.root).unwrap_or(dir);
        if LANGUAGES.iter().any(|language| among(&name.to_string_lossy(), language.manifests))
            && !inside.iter().any(|part| among(&part.to_string_lossy(), NOT_PACKAGES))
        {
            dirs.push(dir.to_owned());
        }
    }
    dirs.sort();
    dirs.dedup();
    dirs
}
