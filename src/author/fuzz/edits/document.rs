//! Reads a text as JSON, JSON lines, TOML or YAML, and writes another value back in the same format.

use serde_json::Value;

use crate::types::json;

/// A longer text is not parsed, since each of its edits would have to write it all again.
const SIZE_LIMIT: usize = 64 * 1024;
const DEPTH_LIMIT: usize = 24;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Json,
    /// The value is the list of the lines.
    JsonLines,
    Toml,
    Yaml,
}

impl Format {
    /// Returns the format that a file's name suggests.
    pub fn of_file(path: &str) -> Option<Self> {
        match path.rsplit_once('.')?.1.to_lowercase().as_str() {
            "json" => Some(Self::Json),
            "jsonl" | "ndjson" => Some(Self::JsonLines),
            "toml" => Some(Self::Toml),
            "yaml" | "yml" => Some(Self::Yaml),
            _ => None,
        }
    }

    /// Returns `None` for a value that the format cannot hold, such as a null in TOML.
    pub fn write(self, value: &Value) -> Option<String> {
        match self {
            Self::Json => Some(value.to_string()),
            Self::JsonLines => Some(value.as_array()?.iter().map(|line| format!("{line}\n")).collect()),
            Self::Toml => {
                toml::to_string(&<toml::Table as serde::Deserialize>::deserialize(value).ok()?).ok()
            }
            Self::Yaml => serde_norway::to_string(value).ok(),
        }
    }

    fn read(self, text: &str) -> Option<Value> {
        let lines = text.lines().filter(|line| !line.trim().is_empty());
        let value = match self {
            Self::Json => json::parse(text).ok()?,
            Self::JsonLines => {
                lines.map(|line| json::parse(line).ok().filter(Value::is_object)).collect::<Option<_>>()?
            }
            Self::Toml => toml::from_str(text).ok()?,
            // Nearly any single line with a colon would be a table.
            Self::Yaml if !text.contains('\n') => return None,
            Self::Yaml => serde_norway::from_str(text).ok()?,
        };
        let is_nested = value.is_object() || value.is_array();
        (is_nested && !text.trim().is_empty() && json::depth(&value) <= DEPTH_LIMIT).then_some(value)
    }
}

/// A table or a list, and the text around it, such as the page below a front matter.
pub struct Document {
    pub format: Format,
    pub value: Value,
    before: String,
    after: String,
}

impl Document {
    pub fn parse(text: &str) -> Option<Self> {
        if text.len() > SIZE_LIMIT || !text.contains(['{', '[', '=', ':', '-']) {
            return None;
        }
        let within = |format: Format, start: usize, end: usize| {
            let value = format.read(text.get(start..end)?)?;
            Some(Self { format, value, before: text[..start].to_owned(), after: text[end..].to_owned() })
        };
        if let Some(length) = text.strip_prefix("---\n").and_then(|rest| rest.find("\n---")) {
            return within(Format::Yaml, 4, 4 + length + 1);
        }
        let formats = [Format::Json, Format::JsonLines, Format::Toml, Format::Yaml];
        let whole = formats.into_iter().find_map(|format| within(format, 0, text.len()));
        // A model or a command may put its own words around JSON.
        whole.or_else(|| within(Format::Json, text.find('{')?, text.rfind('}')? + 1))
    }

    /// Returns the text with another value in the place of the document's own.
    pub fn with(&self, value: &Value) -> Option<String> {
        Some([&*self.before, &self.format.write(value)?, &self.after].concat())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_format_is_told_from_the_others_and_written_back_in_its_own_form() {
        let rows = [
            ("{\"a\": [1]}\n", json!({ "a": null }), "{\"a\":null}"),
            ("{\"a\":1}\n{\"a\":2}\n", json!([{}, 3]), "{}\n3\n"),
            ("[tool]\na = 1\n", json!({ "tool": "x" }), "tool = \"x\"\n"),
            ("jobs:\n  a: 1\n", json!({ "jobs": { "a": true } }), "jobs:\n  a: true\n"),
            ("---\ntitle: A\n---\n# Page\n", json!({ "title": 1 }), "---\ntitle: 1\n---\n# Page\n"),
            ("Sure! {\"ok\": true} Bye.", json!([]), "Sure! [] Bye."),
        ];
        for (text, value, wanted) in rows {
            assert_eq!(Document::parse(text).unwrap().with(&value).as_deref(), Some(wanted));
        }
    }

    #[test]
    fn a_date_in_toml_stays_a_date_and_a_null_cannot_be_written() {
        let document = Document::parse("until = 2026-01-01\n").unwrap();
        assert_eq!(document.with(&document.value).unwrap(), "until = 2026-01-01\n");
        assert_eq!(document.with(&json!({ "until": null })), None);
    }

    #[test]
    fn prose_and_a_bomb_of_aliases_are_not_documents() {
        let level = |n| format!("a{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(9));
        let bomb = format!("a0: &a0 x\n{}", String::from_iter((1..12).map(level)));
        for text in ["feat: add a flag", "git push --force", "", &bomb] {
            assert!(Document::parse(text).is_none(), "{text}");
        }
    }
}
