//! Builds a Rust hook as a `cdylib` for `wasm32-unknown-unknown` and wraps it as a component. The build is
//! reproducible.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, ensure};
use serde_json::Value;

use super::tool::run;
use crate::{
    store::home,
    types::{json, text::ShowPath},
};

const TARGET: &str = "wasm32-unknown-unknown";
const INSTALL: &str =
    "curl --proto '=https' -sSf https://sh.rustup.rs | sh -s -- -y --target wasm32-unknown-unknown";

pub fn build(dir: &Path) -> anyhow::Result<Vec<u8>> {
    let tool = |program: &str, arguments: &[&str]| {
        let mut command = Command::new(program);
        command.args(arguments).current_dir(dir);
        command
    };
    let sysroot = PathBuf::from(run(&mut tool("rustc", &["--print", "sysroot"]), INSTALL)?.trim());
    ensure!(
        sysroot.join("lib/rustlib").join(TARGET).exists(),
        "Rust's Wasm target is not installed. Install it with:\n    rustup target add {TARGET}"
    );
    let root =
        run(&mut tool("cargo", &["locate-project", "--workspace", "--message-format=plain"]), INSTALL)?;
    // Fetch first, because `flags` can only remap the registry folders that already exist.
    run(&mut tool("cargo", &["fetch", "--target", TARGET]), INSTALL)?;
    let version = run(&mut tool("rustc", &["-vV"]), INSTALL)?;
    let mut cargo = tool("cargo", &["build", "--release", "--lib", "--target", TARGET]);
    cargo.arg("--message-format=json-render-diagnostics");
    cargo.env("CARGO_ENCODED_RUSTFLAGS", flags(Path::new(root.trim()), &sysroot, &version));
    let messages = run(&mut cargo, INSTALL)?;
    let artifacts = messages.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let mut files = artifacts.flat_map(|artifact| json::items(&artifact["filenames"]).to_vec());
    let module = files
        .rfind(|name| json::text(name).ends_with(".wasm"))
        .context("cargo made no .wasm file; Cargo.toml needs `crate-type = [\"cdylib\"]` under [lib]")?;
    let module = fs::read(json::text(&module))?;
    let encoder = wit_component::ComponentEncoder::default().validate(true).module(&module);
    encoder
        .and_then(|mut encoder| encoder.encode())
        .context("the module is no hook; does it call `hookcage_sdk::export!`?")
}

/// Returns the rustc flags that remove this machine's paths from panic messages. They replace any flags set
/// in the environment.
fn flags(root_manifest: &Path, sysroot: &Path, version: &str) -> String {
    let cargo_home = env::var_os("CARGO_HOME").map_or_else(|| home::user_dir().join(".cargo"), PathBuf::from);
    let commit = version.lines().find_map(|line| line.strip_prefix("commit-hash: ")).unwrap_or("unknown");
    let mut renames = vec![
        (root_manifest.parent().unwrap_or(root_manifest).to_owned(), ".".to_owned()),
        (cargo_home.clone(), "/cargo".to_owned()),
        // With the `rust-src` component, the standard library's paths are local too.
        (sysroot.join("lib/rustlib/src/rust"), format!("/rustc/{commit}")),
    ];
    let mut registries: Vec<_> =
        fs::read_dir(cargo_home.join("registry/src")).into_iter().flatten().flatten().collect();
    registries.sort_by_key(fs::DirEntry::path);
    renames.extend(registries.iter().map(|registry| (registry.path(), "/crates".to_owned())));
    let flags = renames.iter().map(|(from, to)| format!("--remap-path-prefix={}={to}", from.shown()));
    flags.collect::<Vec<_>>().join("\x1f")
}
