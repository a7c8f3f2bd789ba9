//! Reads the section in which `build` describes the probes of a Python or JavaScript hook.

use anyhow::{Context, ensure};
use serde::Deserialize;

use crate::{author::sections, types::toml_source::Version};

const SIZE_LIMIT: usize = 8 * 1024 * 1024;

#[derive(Deserialize)]
pub struct Probes {
    #[serde(rename = "format")]
    _format: Version,
    pub files: Vec<String>,
    /// For each counter, the index of a file, and the first and last of the lines that do not run without it. The
    /// lines are 0 for a branch within a line.
    pub probes: Vec<(usize, u32, u32)>,
    pub words: Vec<String>,
    pub patterns: Vec<String>,
}

impl Probes {
    /// Returns `None` for a component that has no tracer.
    pub fn of(component: &[u8]) -> anyhow::Result<Option<Self>> {
        let Some(section) = sections::named(component, sections::PROBES).pop() else { return Ok(None) };
        ensure!(section.len() <= SIZE_LIMIT, "its section `{}` is larger than 8 MiB", sections::PROBES);
        serde_json::from_slice(section)
            .with_context(|| format!("its section `{}` is damaged", sections::PROBES))
    }
}
