//! Saves and prints the ways round a guard that `hookcage fuzz` has found.

use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::{
    author::{
        bypass::{Bypass, Outcome, spelling::Kind},
        cases::saving::Label,
    },
    cli::console,
    types::text,
};

/// How many spellings of each kind are printed.
const EXAMPLES: usize = 2;

#[derive(Serialize)]
pub struct SavedBypass {
    kind: Kind,
    original: String,
    spelling: String,
    case: PathBuf,
}

#[derive(Default)]
pub struct Bypasses {
    pub saved: Vec<SavedBypass>,
    pub tried: usize,
    denials: usize,
}

impl Bypasses {
    pub fn save(outcome: Outcome, dir: &Path, label: &Label) -> anyhow::Result<Self> {
        let Outcome { denials, spellings, tried, bypasses } = outcome;
        if tried < spellings {
            console::note(format!(
                "Only {tried} of {spellings} spellings were tried; --cases picks fewer cases."
            ));
        }
        let mut saved = Vec::new();
        for Bypass { kind, original, spelling, case } in bypasses {
            let comment = format!("another spelling of: {original}");
            let case =
                label.save(case, dir, &format!("bypass-{}", kind.name().replace('_', "-")), &comment)?;
            saved.push(SavedBypass { kind, original, spelling, case });
        }
        Ok(Self { saved, tried, denials })
    }

    /// `test` is the command that runs the saved cases.
    pub fn show(&self, test: &str) {
        let tried = format!(
            "{} of {}",
            text::count(self.tried, "spelling"),
            text::count(self.denials, "denied call")
        );
        if self.saved.is_empty() {
            if self.tried > 0 {
                console::say(format!("No way round it in {tried}."));
            }
            return;
        }
        console::say(format!("\nIt lets through {} of {tried}:", self.saved.len()));
        for group in self.saved.chunk_by(|one, other| one.kind == other.kind) {
            let mut heading = format!("{} ({})", group[0].kind, group.len());
            for bypass in group.iter().take(EXAMPLES) {
                let original = if self.denials > 1 {
                    format!("   (for {})", shown(&bypass.original))
                } else {
                    String::new()
                };
                console::say(format!(
                    "  {:<19}{}{original}",
                    std::mem::take(&mut heading),
                    shown(&bypass.spelling)
                ));
            }
        }
        console::say(format!("`{test}` fails until it holds them all.\n"));
    }
}

/// Puts a call on one line. A newline or a tab may be all that differs from the original, so it stays visible.
fn shown(call: &str) -> String {
    text::clip(call, 100).replace('\n', "\\n").replace('\t', "\\t")
}
