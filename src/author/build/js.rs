//! Builds a JavaScript hook with `jco`, which snapshots QuickJS with the hook's modules loaded. The build is
//! not reproducible.

use std::path::Path;

use super::tool::{Tools, local_tool, require_sdk};

const INSTALL: &str = "npm install --global @bytecodealliance/jco@1.42.0";
const ENTRY: &str = "hookcage/exports.js";

pub async fn build(tools: &Tools, dir: &Path) -> anyhow::Result<Vec<u8>> {
    require_sdk(dir, ENTRY, "js")?;
    let mut jco = local_tool(&dir.join("node_modules/.bin"), "jco");
    // jco resolves imports only below `--cwd`, which defaults to the entry file's folder.
    jco.args(["componentize", ENTRY, "--cwd", "."]);
    jco.args(["--wit", "hookcage/wit", "--world-name", "guest"]);
    jco.args(["--backend", "qjs", "--backend-qjs-disable-async"]);
    tools.componentize(&mut jco, "JavaScript", INSTALL, explain).await
}

/// Extracts the engine's error from jco's output, and makes its paths relative to the hook's folder.
fn explain(messages: &str) -> String {
    let Some((_, error)) = messages.rsplit_once("JavaScript module: ") else { return messages.to_owned() };
    let error = error.rsplit_once("] {").map_or(error, |(error, _)| error);
    error.replace(" at /", " at ").replace(" (/", " (")
}
