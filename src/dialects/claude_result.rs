//! Builds replacements for tool results under Claude Code.
//!
//! Claude Code checks a replacement against the tool's own schema. If it does not fit, the model gets the
//! original, and the hook is not told. So every replacement must be a valid result of the tool.

use serde_json::{Map, Value, json};

use super::reply::as_text;
use crate::types::json;

/// The fields whose values are a closed set of words in some tool's result.
const ENUM_FIELDS: [&str; 20] = [
    "action",
    "cell_type",
    "disabledReason",
    "folder_audience",
    "kind",
    "level",
    "mediaType",
    "method",
    "mode",
    "notText",
    "old_cell_type",
    "operation",
    "retrieval_status",
    "scope",
    "severity",
    "status",
    "taskType",
    "type",
    "unanswered",
    "verdict",
];

/// The fields that hold an object whose keys are data.
const MAP_FIELDS: [&str; 4] = ["_meta", "annotations", "answers", "capabilities"];

/// Returns a result of the same tool that holds `text` in place of the original's data.
pub fn withheld(original: &Value, text: &str) -> Value {
    match original {
        Value::Null => of_unknown_tool(text),
        Value::Array(items) if is_content(items) => content(text),
        Value::Array(_) => json!([]),
        Value::Object(fields) if is_mcp_result(fields) => json!({ "content": content(text) }),
        Value::Object(fields) => smallest(original, text).unwrap_or_else(|| erase_fields(fields, true)),
        _ => text.into(),
    }
}

/// Returns a hook's changed result, if the tool could have returned it. Otherwise the change travels as the
/// text of a result that is valid.
pub fn modified(original: &Value, changed: &Value) -> Value {
    let is_text = changed.is_string() || changed.as_array().is_some_and(|items| is_content(items));
    let is_valid = match original {
        Value::Array(items) if is_content(items) => is_text,
        Value::Array(_) => fits(original, changed, ""),
        Value::Object(fields) if is_mcp_result(fields) => is_text || changed.is_object(),
        Value::Object(fields) => changed.as_object().is_some_and(|new| {
            let required = smallest(original, "").unwrap_or_else(|| erase_fields(fields, true));
            let is_kept = |key: &String| new.contains_key(key) || required.get(key).is_none();
            fields.keys().all(is_kept) && fields_fit(fields, new)
        }),
        _ => is_text,
    };
    if is_valid { changed.clone() } else { withheld(original, &as_text(changed)) }
}

fn content(text: &str) -> Value {
    json!([{ "type": "text", "text": text }])
}

/// Checks whether a list is the content blocks of an MCP result.
fn is_content(items: &[Value]) -> bool {
    let is_block = |item: &Value| match item["type"].as_str() {
        Some("text") => item["text"].is_string(),
        kind => kind.is_some(),
    };
    !items.is_empty() && items.iter().all(is_block)
}

fn is_mcp_result(fields: &Map<String, Value>) -> bool {
    let is_mcp_field = |key: &String| ["content", "structuredContent", "isError", "_meta"].contains(&&**key);
    !fields.is_empty()
        && fields.keys().all(is_mcp_field)
        && !fields.get("content").is_some_and(Value::is_string)
}

/// Returns the smallest valid result of the built-in tool that `original` is from, for the tools that carry
/// files, commands' output or pages. It leaves out every optional field, and copies no data.
fn smallest(original: &Value, text: &str) -> Option<Value> {
    let has = |keys: &[&str]| keys.iter().all(|key| original.get(key).is_some());
    // A payload that was cut off may end inside a command's output.
    let is_output = original.as_object()?.keys().all(|key| key == "stdout" || key == "stderr");
    Some(if has(&["stdout", "stderr", "interrupted"]) || is_output && has(&["stdout"]) {
        json!({ "stdout": text, "stderr": "", "interrupted": false })
    } else if has(&["type", "file"]) {
        // An image, a PDF and a notebook are results of the same tool as a text file.
        let file = json!({ "filePath": "", "content": text, "numLines": 1, "startLine": 1, "totalLines": 1 });
        json!({ "type": "text", "file": file })
    } else if has(&["durationMs", "numFiles", "filenames", "truncated"]) {
        json!({ "durationMs": 0, "numFiles": 1, "filenames": [text], "truncated": false })
    } else if has(&["numFiles", "filenames"]) {
        json!({ "mode": "content", "numFiles": 0, "filenames": [], "content": text })
    } else if has(&["bytes", "code", "codeText", "result", "url"]) {
        json!({ "bytes": 0, "code": 0, "codeText": "", "result": text, "durationMs": 0, "url": "" })
    } else if has(&["query", "results", "durationSeconds"]) {
        json!({ "query": "", "results": [text], "durationSeconds": 0 })
    } else if has(&["agentId", "content", "usage"]) {
        let mut result = erase_fields(original.as_object()?, true);
        result["content"] = content(text);
        result
    } else if has(&["asset_uploads"]) {
        // This is the one list that may not be empty.
        let upload = json!({ "file_path": "", "status": "failed", "reason": "", "message": text });
        json!({ "asset_uploads": { "url": "", "results": [upload] } })
    } else {
        return None;
    })
}

/// Returns a result for when the payload could not be read. A schema ignores the fields that it does not
/// know, so this one is valid for the shell, for reading, searching and fetching, and for MCP tools.
fn of_unknown_tool(text: &str) -> Value {
    let samples = [
        json!({ "bytes": 0, "code": 0, "codeText": 0, "result": 0, "url": 0 }),
        json!({ "query": 0, "results": 0, "durationSeconds": 0 }),
        json!({ "numFiles": 0, "filenames": 0 }),
        json!({ "durationMs": 0, "numFiles": 0, "filenames": 0, "truncated": 0 }),
        json!({ "type": 0, "file": 0 }),
        json!({ "stdout": 0, "stderr": 0, "interrupted": 0 }),
    ];
    Value::Object(samples.iter().filter_map(|sample| smallest(sample, text)).flat_map(json::fields).collect())
}

/// Erases the data of any other result, and keeps what its schema may demand: the names of fields, the types
/// of their values, flags, and the words of enums.
fn erase_fields(fields: &Map<String, Value>, is_top: bool) -> Value {
    let erase = |(key, value): (&String, &Value)| {
        let is_enum = ENUM_FIELDS.contains(&&**key) || is_top && key == "outcome";
        let erased = match value {
            Value::Null | Value::Bool(_) => value.clone(),
            Value::String(word) if is_enum && is_identifier(word) => value.clone(),
            // Neither empty text nor zero is used, since a schema may forbid them.
            Value::String(_) => "withheld".into(),
            Value::Number(_) => 1.into(),
            Value::Array(_) => json!([]),
            Value::Object(_) if MAP_FIELDS.contains(&&**key) => json!({}),
            Value::Object(inner) => erase_fields(inner, false),
        };
        (key.clone(), erased)
    };
    // These two may hold anything, so they are never required.
    let is_kept = |key: &str| is_identifier(key) && !["iterations", "fallback_credit"].contains(&key);
    Value::Object(fields.iter().filter(|(key, _)| is_kept(key)).map(erase).collect())
}

/// Checks whether a word could be a field's name or an enum's value in a schema.
fn is_identifier(word: &str) -> bool {
    word.len() <= 40
        && word.starts_with(|first: char| first.is_ascii_lowercase())
        && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

/// Checks whether `changed` is sure to pass any schema that `original` passes, as the field named `key`.
fn fits(original: &Value, changed: &Value, key: &str) -> bool {
    match (original, changed) {
        (Value::String(old), Value::String(new)) => {
            old == new || !ENUM_FIELDS.contains(&key) && !["outcome", "role", "base64"].contains(&key)
        }
        (Value::Array(old), Value::Array(new)) => {
            let has_place =
                |(index, item)| old.get(index).or(old.first()).is_some_and(|old| fits(old, item, ""));
            // A list of objects may have a least or a greatest length.
            (old.len() == new.len() || old.iter().all(Value::is_string))
                && new.iter().enumerate().all(has_place)
        }
        (Value::Object(old), Value::Object(new)) => old.len() == new.len() && fields_fit(old, new),
        (Value::Number(_), Value::Number(new)) => {
            original == changed || new.as_u64().is_some_and(|new| new > 0)
        }
        _ => original == changed,
    }
}

fn fields_fit(original: &Map<String, Value>, changed: &Map<String, Value>) -> bool {
    changed.iter().all(|(key, new)| original.get(key).is_some_and(|old| fits(old, new, key)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn commit(stdout: &str, kind: &str) -> Value {
        let operation = json!({ "commit": { "sha": "abc", "kind": kind } });
        json!({ "stdout": stdout, "stderr": "", "interrupted": false, "gitOperation": operation })
    }

    #[test]
    fn a_change_that_keeps_the_shape_passes_as_it_is() {
        let original = commit("secret", "committed");
        for changed in
            [commit("hidden", "committed"), json!({ "stdout": "", "stderr": "", "interrupted": false })]
        {
            assert_eq!(modified(&original, &changed), changed);
        }
        assert_eq!(modified(&content("secret"), &json!("hidden")), "hidden");
    }

    #[test]
    fn a_change_that_breaks_the_shape_becomes_the_text_of_a_valid_result() {
        let original = commit("secret", "committed");
        let mut wrong_type = commit("hidden", "committed");
        wrong_type["interrupted"] = "no".into();
        for changed in
            [commit("hidden", "[redacted]"), json!("hidden"), json!({ "stdout": "hidden" }), wrong_type]
        {
            let expected = json!({ "stdout": as_text(&changed), "stderr": "", "interrupted": false });
            assert_eq!(modified(&original, &changed), expected);
        }
        assert_eq!(modified(&content("secret"), &json!([1])), content("[1]"));
    }

    #[test]
    fn the_start_of_a_command_s_result_is_enough_for_a_valid_replacement() {
        let expected = json!({ "stdout": "why", "stderr": "", "interrupted": false });
        assert_eq!(withheld(&json!({ "stdout": "sec" }), "why"), expected);
    }

    #[test]
    fn nothing_of_an_mcp_result_is_left() {
        let blocks =
            json!([{ "type": "image", "data": "secret", "width": 4242, "_meta": { "secret": true } }]);
        assert_eq!(withheld(&blocks, "why"), content("why"));
        assert_eq!(withheld(&json!([4242]), "why"), json!([]));
        assert_eq!(withheld(&json!(4242), "why"), "why");
        let whole = json!({ "content": blocks, "structuredContent": { "pin": 4242 } });
        assert_eq!(withheld(&whole, "why"), json!({ "content": content("why") }));
    }

    #[test]
    fn the_result_of_a_new_tool_keeps_only_its_shape() {
        let original =
            json!({ "status": "done", "pin": 4242, "rows": [1], "by": { "a@b.c": 1, "name": "a" } });
        let erased = json!({ "status": "done", "pin": 1, "rows": [], "by": { "name": "withheld" } });
        assert_eq!(withheld(&original, "why"), erased);
    }
}
