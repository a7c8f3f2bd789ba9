//! Finds `cargo test` and `rustfmt`.

use serde_json::Value;

use super::{
    folder::{self, Folder},
    found::Found,
};
use crate::types::json;

pub const MANIFESTS: &str = "Cargo.toml";

pub fn detect(folder: &Folder<'_>, found: &mut Found) {
    if !folder.has(MANIFESTS) {
        return;
    }
    let manifest = folder.toml(MANIFESTS);
    if manifest.is_null() {
        return found.note(folder::unreadable(MANIFESTS));
    }
    if manifest.get("workspace").is_some() {
        found.test("cargo", "cargo test --workspace");
    } else if workspace_of(folder).is_none() {
        found.test("cargo", "cargo test");
    }
    // `cargo fmt` would format the whole crate. `rustfmt` takes single files, but reads no edition from the manifest.
    let edition = edition(folder).or_else(|| usual_edition(folder)).unwrap_or(2021);
    found.formatter("rustfmt", &format!("rustfmt --edition {edition}"));
}

/// Returns the manifest of the workspace that a crate belongs to.
fn workspace_of(folder: &Folder<'_>) -> Option<Value> {
    folder.upward().find_map(|outer| {
        let mut manifest = outer.toml(MANIFESTS);
        let workspace = manifest.get_mut("workspace")?.take();
        let mut excluded = json::items(&workspace["exclude"]).iter().filter_map(Value::as_str);
        (!excluded.any(|path| folder.dir.starts_with(outer.dir.join(path)))).then_some(workspace)
    })
}

fn edition(folder: &Folder<'_>) -> Option<u16> {
    let manifest = folder.toml(MANIFESTS);
    match manifest.get("package").map(|package| &package["edition"]) {
        Some(Value::String(edition)) => edition.parse().ok(),
        // This is Cargo's default.
        Some(Value::Null) => Some(2015),
        _ => workspace_of(folder)?["package"]["edition"].as_str()?.parse().ok(),
    }
}

/// Returns the edition that most members of a workspace have. The others get a formatter of their own.
fn usual_edition(folder: &Folder<'_>) -> Option<u16> {
    let editions = Vec::from_iter(folder.nested(MANIFESTS).filter_map(|member| edition(&member)));
    let count = |edition: &u16| editions.iter().filter(|other| *other == edition).count();
    editions.iter().copied().max_by_key(|edition| (count(edition), *edition))
}
