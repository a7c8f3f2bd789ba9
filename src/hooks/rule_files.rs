//! Works out the `read` grant of a config's rules, which covers the files of `advise_file` and no others.

use std::{fs::File, io::Read, path::Path};

use crate::{
    config::{layer::Layer, merged::SecretSources, project::real_path},
    services::workspace::names_sensitive,
    types::{
        action::normalize,
        pattern::PathPattern,
        text::{self, ShowPath},
    },
};

/// Why a file's text cannot be given.
#[derive(Clone, Copy, PartialEq)]
pub enum Obstacle {
    Missing,
    Outside,
    Secret,
    Encoding,
}

pub struct AdviceFiles {
    pub globs: Vec<PathPattern>,
    /// A sentence for each rule whose file cannot be given.
    pub obstacles: Vec<(Obstacle, String)>,
}

impl AdviceFiles {
    /// A rule's path starts at `base`.
    pub fn of(layer: &Layer, base: &Path, workspace: &Path, secrets: &SecretSources) -> Self {
        let (mut globs, mut obstacles) = (Vec::new(), Vec::new());
        for rule in &layer.file.rules {
            let Some(file) = &rule.advise_file else { continue };
            let written = normalize(&base.join(file));
            // A link such as `CLAUDE.md` to `AGENTS.md` is read only if both of its names are granted.
            let names = [real_path(&written), written];
            let found = Vec::from_iter(names.iter().filter_map(|name| glob_for(name, workspace)));
            let is_secret = found.iter().any(names_sensitive)
                || secrets.file_names().iter().any(|file| names.contains(file));
            let (obstacle, why) = if found.len() < names.len() || file.starts_with('~') {
                (Obstacle::Outside, "is outside the workspace; copy it in, or put its text in `advise`")
            } else if is_secret {
                (Obstacle::Secret, "may hold secrets; name another file")
            } else if is_utf16(&names[0]) {
                (Obstacle::Encoding, "is UTF-16; save it as UTF-8")
            } else {
                for glob in found {
                    globs.extend((!globs.contains(&glob)).then_some(glob));
                }
                if names[0].is_file() {
                    continue;
                }
                (Obstacle::Missing, "is no file here; make it, or mend the path")
            };
            let (config, file) = (layer.path.shown(), text::one_line(&text::clip(file, 200)));
            obstacles.push((
                obstacle,
                format!(
                    "{config}:{}: this rule gives no advice, since its `advise_file` {file} {why}",
                    rule.line
                ),
            ));
        }
        Self { globs, obstacles }
    }
}

fn glob_for(file: &Path, workspace: &Path) -> Option<PathPattern> {
    globset::escape(file.strip_prefix(workspace).ok()?.to_str()?).parse().ok()
}

fn is_utf16(file: &Path) -> bool {
    let mut mark = [0; 2];
    file.is_file()
        && File::open(file).and_then(|mut open| open.read_exact(&mut mark)).is_ok()
        && encoding_rs::Encoding::for_bom(&mark).is_some()
}
