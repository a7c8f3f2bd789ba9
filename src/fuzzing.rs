//! The host's parsers, each behind one function of bytes, for the targets of `fuzz/`.
//! Each says whether the bytes were accepted, and must never panic.

use std::path::Path;

use serde_json::json;

use crate::{
    author::cases::case::Case,
    config::{
        layers::Layer,
        merged::{Overrides, Settings},
    },
    mcp::hook::answer_of,
    types::{
        event::{Event, EventKind},
        grant::{Grants, Offer},
        manifest::Manifest,
        text,
        toml_source::TomlSource,
    },
    wasm::outline::Outline,
};

/// A component's top level, its manifest section, or a `hook.toml`.
pub fn manifest(bytes: &[u8]) -> bool {
    let from_toml =
        || TomlSource { path: Path::new("hook.toml"), text: &text::decode(bytes).ok()? }.parse().ok();
    let from_component = Outline::read(bytes).ok().and_then(|outline| outline.manifest);
    let Some(manifest) = from_component.or_else(|| Manifest::from_section(bytes).ok()).or_else(from_toml)
    else {
        return false;
    };
    let section = serde_json::to_vec(&manifest).expect("a manifest can be written");
    assert!(Manifest::from_section(&section).is_ok(), "a manifest that was accepted cannot be read back");
    Grants::agreed(&manifest.grants, &Offer::default().accepting(&manifest.grants), Path::new("/"), None);
    manifest.matcher.accepts(&Event::pre_tool_call("dev.shell", json!({})));
    manifest.config.iter().for_each(|schema| drop(schema.apply(&mut json!({ "a": [1, "b"] }))));
    true
}

/// A `hookcage.toml`.
pub fn config(bytes: &[u8]) -> bool {
    let layer =
        text::decode(bytes).ok().and_then(|text| Layer::parse(Path::new("/hookcage.toml"), text).ok());
    layer.map(|layer| Settings::of(&[layer.into()], Overrides::default())).is_some()
}

/// A case.
pub fn case(bytes: &[u8]) -> bool {
    let case = text::decode(bytes).ok().and_then(|text| Case::parse(Path::new("case.toml"), &text).ok());
    case.map(|case| case.to_toml()).is_some()
}

/// The result of an MCP hook's tool, or its text.
pub fn mcp_answer(bytes: &[u8]) -> bool {
    let as_text = || {
        rmcp::model::CallToolResult::success(vec![rmcp::model::ContentBlock::text(String::from_utf8_lossy(
            bytes,
        ))])
    };
    let result = serde_json::from_slice(bytes).unwrap_or_else(|_| as_text());
    let vetted = |kind: &&EventKind| {
        let answer = answer_of(result.clone(), **kind, true);
        answer.and_then(|answer| answer.vetted(&Event::new(**kind, json!({})), true)).is_ok()
    };
    EventKind::ALL.iter().filter(vetted).count() > 0
}

#[cfg(test)]
mod tests {
    /// A file whose name begins with `good` must be accepted, and any other refused.
    #[test]
    fn every_kept_input_gets_its_verdict_without_a_panic() {
        let parsers = [super::manifest, super::config, super::case, super::mcp_answer];
        for (name, parser) in ["manifest", "config", "case", "mcp_answer"].into_iter().zip(parsers) {
            for entry in
                std::fs::read_dir(format!("{}/tests/parsers/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
            {
                let path = entry.unwrap().path();
                let is_good = path.file_name().unwrap().to_string_lossy().starts_with("good");
                assert_eq!(parser(&std::fs::read(&path).unwrap()), is_good, "{}", path.display());
            }
        }
    }
}
