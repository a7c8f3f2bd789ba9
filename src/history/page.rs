//! Writes calls of the audit log as one HTML page, whose template, style and script are in `assets/log-page`.
//!
//! The calls are a block of JSON, of which the script shows a few at a time. No text of the log becomes markup.

use std::{
    io::{self, Write},
    time::SystemTime,
};

use base64::{Engine, engine::general_purpose::STANDARD};
use indexmap::IndexSet;
use serde::Serialize;
use sha2::{Digest, Sha256};

use super::entry::Entry;
use crate::types::{quantity::Size, text};

const TEMPLATE: &str = include_str!("../../assets/log-page/page.html");
const STYLE: &str = include_str!("../../assets/log-page/page.css");
const SCRIPT: &str = include_str!("../../assets/log-page/page.js");

/// The most bytes of calls in a page. Browsers cannot open one of a few times this size.
const SIZE_LIMIT: usize = 128 * 1024 * 1024;

/// The calls of a page. Most texts repeat, so a call refers to each by its place in a table.
#[derive(Default)]
pub struct Page {
    texts: IndexSet<String>,
    text_bytes: usize,
    /// The calls as JSON arrays with commas between them, in the order of fields that `page.js` reads.
    rows: Vec<u8>,
    count: usize,
}

#[derive(Serialize)]
struct About<'a> {
    made: u64,
    notes: &'a [String],
    texts: Vec<String>,
}

impl Page {
    pub fn count(&self) -> usize {
        self.count
    }

    pub fn add(&mut self, entry: &Entry) -> anyhow::Result<()> {
        let texts = [
            Some(&*entry.session),
            Some(&entry.job),
            Some(&entry.agent),
            entry.repository.as_deref().or(entry.workspace.as_deref()),
            entry.workspace.as_deref(),
            Some(&entry.event),
            entry.tool.as_deref(),
            entry.subject.as_deref(),
            Some(&entry.hook),
            Some(entry.outcome()),
            entry.effect.as_deref(),
            entry.reason.as_deref(),
            entry.refusal.as_deref(),
            entry.hold.as_deref(),
            entry.exception.as_deref(),
        ]
        .map(|text| self.place_of(text.unwrap_or_default()));
        let marks = [entry.holds(), entry.failure.is_some(), entry.monitor].map(u8::from);
        if self.count > 0 {
            self.rows.push(b',');
        }
        let time = entry.ended().map_or(0, millis);
        serde_json::to_writer(&mut self.rows, &(time, entry.micros, entry.fuel, marks, texts))?;
        self.count += 1;
        anyhow::ensure!(
            self.rows.len() + self.text_bytes <= SIZE_LIMIT,
            "the page would be larger than {}; choose fewer calls with --since, --here or --last",
            Size(SIZE_LIMIT as u64)
        );
        Ok(())
    }

    fn place_of(&mut self, text: &str) -> usize {
        self.texts.get_index_of(text).unwrap_or_else(|| {
            self.text_bytes += text.len();
            self.texts.insert_full(text.to_owned()).0
        })
    }

    /// Writes the page. `notes` are sentences for its head, which say what it leaves out.
    pub fn write(self, out: &mut dyn Write, notes: &[String]) -> io::Result<()> {
        let texts = self.texts.into_iter().map(|text| text::printable(&text)).collect();
        let about = serde_json::to_string(&About { made: millis(SystemTime::now()), notes, texts })?;
        // Without a `<`, no text can end the block or open a comment in it.
        let about = about.replace('<', "\\u003c");
        let hash = |source: &str| format!("'sha256-{}'", STANDARD.encode(Sha256::digest(source)));
        // A browser hashes the text after it has turned CRLF, which a checkout may have, into LF.
        let [style, script] = [STYLE, SCRIPT].map(|source| source.replace('\r', ""));
        let policy = format!(
            "default-src 'none'; script-src {}; style-src {}; img-src data:; base-uri 'none'; \
             form-action 'none'; require-trusted-types-for 'script'",
            hash(&script),
            hash(&style)
        );
        // Every second part of the template is the name of a slot.
        for (index, part) in TEMPLATE.split("@@").enumerate() {
            out.write_all(match (index % 2, part) {
                (1, "policy") => policy.as_bytes(),
                (1, "style") => style.as_bytes(),
                (1, "script") => script.as_bytes(),
                (1, "about") => about.as_bytes(),
                (1, "rows") => &self.rows,
                _ => part.as_bytes(),
            })?;
        }
        out.flush()
    }
}

fn millis(time: SystemTime) -> u64 {
    time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_millis() as u64
}
