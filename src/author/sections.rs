//! Reads, adds and removes the custom sections that `build` puts around a component's code.

use wasm_encoder::{ComponentSection, CustomSection, RawSection};
use wasmparser::{Parser, Payload};

use crate::{types::manifest, wasm::metadata::top_level};

/// The name of the top-level custom section that holds the hook's cases.
pub const CASES: &str = "hookcage:cases";

/// The name of the top-level custom section that tells the fuzzer of an interpreted hook's source.
pub const PROBES: &str = "hookcage:probes";

/// The custom sections that each build adds, and so replaces. [`PROBES`] belongs to the code, and stays with it.
pub const OWN: [&str; 2] = [CASES, manifest::SECTION];

/// Returns the contents of each top-level custom section with this name.
pub fn named<'a>(component: &'a [u8], name: &str) -> Vec<&'a [u8]> {
    let contents = |payload| match payload {
        Payload::CustomSection(section) if section.name() == name => Some(section.data()),
        _ => None,
    };
    top_level(component).flatten().filter_map(contents).collect()
}

pub fn append(component: &mut Vec<u8>, name: &str, data: &[u8]) {
    CustomSection { name: name.into(), data: data.into() }.append_to_component(component);
}

/// Returns the component without these custom sections, or `None` if the bytes are not a whole component.
pub fn without(component: &[u8], names: &[&str]) -> Option<Vec<u8>> {
    let mut kept = Parser::is_component(component).then(|| wasm_encoder::Component::new().finish())?;
    for payload in top_level(component) {
        let payload = payload.ok()?;
        let is_dropped =
            matches!(&payload, Payload::CustomSection(section) if names.contains(&section.name()));
        if let Some((id, range)) = payload.as_section().filter(|_| !is_dropped) {
            RawSection { id, data: &component[range] }.append_to_component(&mut kept);
        }
    }
    Some(kept)
}
