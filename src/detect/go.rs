//! Finds `go test` and `gofmt`, or the stricter formatter that a module uses.

use super::{folder::Folder, found::Found};
use crate::platform::process::is_installed;

pub const MANIFESTS: &str = "go.mod";

const LINTER_SETTINGS: [&str; 3] = [".golangci.yml", ".golangci.yaml", ".golangci.toml"];

pub fn detect(folder: &Folder<'_>, found: &mut Found) {
    if !folder.has(MANIFESTS) {
        return;
    }
    // The pattern stops at nested modules, and fails in a module that has no code.
    if !folder.own_files(MANIFESTS, |name| name.ends_with(".go")).is_empty() {
        found.test("go", "go test ./...");
    }
    let settings =
        String::from_iter(folder.upward().flat_map(|outer| LINTER_SETTINGS.map(|name| outer.text(name))));
    // `goimports` is left out, since it would delete an import that the model's next edit is about to use.
    let is_strict = settings.lines().any(|line| line.split('#').next().unwrap_or(line).contains("gofumpt"));
    let tool = if is_strict && is_installed("gofumpt") { "gofumpt" } else { "gofmt" };
    found.formatter(tool, &format!("{tool} -w"));
}
