//! Parses the YAML block at the top of a `SKILL.md`.

use anyhow::{Context, ensure};
use serde::Deserialize;

use crate::types::{quantity::Size, text};

/// The most bytes of front matter. The YAML parser is slow on large hostile input.
pub const SIZE_LIMIT: usize = 8 * 1024;

// These two limits come from the Agent Skills specification.
const NAME_LIMIT: usize = 64;
const DESCRIPTION_LIMIT: usize = 1024;

#[derive(Debug, PartialEq)]
pub struct FrontMatter {
    pub name: String,
    pub description: String,
}

#[derive(Deserialize)]
struct Fields {
    name: Option<String>,
    description: Option<String>,
}

/// Splits a file into its front matter and its body.
pub fn split(file: &str) -> Option<(&str, &str)> {
    let is_fence = |line: &str| line.trim_end() == "---";
    let (_, rest) = file.trim_start().split_once('\n').filter(|(first, _)| is_fence(first))?;
    let mut end = 0;
    for line in rest.split_inclusive('\n') {
        if is_fence(line) {
            return Some((&rest[..end], &rest[end + line.len()..]));
        }
        end += line.len();
    }
    None
}

pub fn parse(file: &str) -> anyhow::Result<FrontMatter> {
    let (yaml, _) = split(file).filter(|(yaml, _)| yaml.len() <= SIZE_LIMIT).with_context(|| {
        let limit = Size(SIZE_LIMIT as u64);
        format!("it must begin with `name` and `description` between two `---` lines, in at most {limit}")
    })?;
    // Many published skills have a bare colon in their description, which is not YAML but which agents accept.
    let fields = serde_norway::from_str(yaml).unwrap_or_else(|_| Fields {
        name: line_value(yaml, "name:"),
        description: line_value(yaml, "description:"),
    });
    let name = text::one_line(&fields.name.unwrap_or_default());
    ensure!(!name.is_empty(), "its front matter has no `name`");
    ensure!(
        name.chars().count() <= NAME_LIMIT && !name.contains('/'),
        "its `name` must have at most {NAME_LIMIT} characters, and no `/`"
    );
    let description = text::one_line(&fields.description.unwrap_or_default());
    Ok(FrontMatter { name, description: text::clip(&description, DESCRIPTION_LIMIT).into_owned() })
}

/// Returns the text after a top-level key, with the indented lines that continue it.
fn line_value(yaml: &str, key: &str) -> Option<String> {
    let mut lines = yaml.lines();
    let first = lines.find_map(|line| line.strip_prefix(key))?.trim().trim_start_matches(['>', '|', '-']);
    let more = lines.take_while(|line| line.starts_with([' ', '\t']));
    let value = std::iter::once(first).chain(more).map(str::trim).collect::<Vec<_>>().join(" ");
    Some(value.trim().trim_matches(['"', '\'']).to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_usual_spelling_gives_the_same_name_and_description() {
        for file in [
            "---\nname: pdf\ndescription: 'Use when: asked'\n---\nBody",
            "\n\n--- \nname: \"pdf\"\ndescription: Use when: asked\n---",
            "---\ndescription: >-\n  Use when:\n  asked\n\nname: pdf # short\nmetadata: { a: [1] }\n---\n---\n",
            "---\nname: 'pdf'\ndescription: |\n  Use when:\n  asked\nhint: [a] [b]\n---\n",
        ] {
            let expected = FrontMatter { name: "pdf".into(), description: "Use when: asked".into() };
            assert_eq!(parse(file).unwrap(), expected, "{file}");
        }
    }

    #[test]
    fn a_skill_that_cannot_be_named_is_refused_with_the_cause() {
        let (long, large) = ("n".repeat(65), "[".repeat(SIZE_LIMIT));
        for (file, cause) in [
            ("# Title\n".to_owned(), "between two `---` lines"),
            ("---\nname: open\n".to_owned(), "between two `---` lines"),
            (format!("---\nname: a\nx: {large}\n---\n"), "at most 8 KiB"),
            ("---\ndescription: Nameless\n---\n".to_owned(), "no `name`"),
            ("---\nname: a/b\n---\n".to_owned(), "no `/`"),
            (format!("---\nname: {long}\n---\n"), "at most 64"),
        ] {
            assert!(parse(&file).unwrap_err().to_string().contains(cause), "{file}");
        }
    }
}
