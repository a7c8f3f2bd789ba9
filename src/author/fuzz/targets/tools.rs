//! Describes the arguments and results of Claude Code's tools, by an example of each.
//!
//! Claude Code checks a call against its tool's schema before any hook sees it, so a script may rely on these shapes.

use serde_json::{Map, Value, json};

use crate::types::json::fields;

pub const FILE: &str = "/home/dev/project/src/main.rs";

pub const NAMES: [&str; 14] = [
    "Bash",
    "Write",
    "Edit",
    "Read",
    "WebFetch",
    "Grep",
    "Glob",
    "MultiEdit",
    "NotebookEdit",
    "WebSearch",
    "TodoWrite",
    "Agent",
    "Task",
    "Skill",
];

/// Returns an example of a tool's arguments. A key that ends in `?` may be left out, and a text with `|` lists all
/// the values that are allowed.
pub fn arguments(tool: &str) -> Option<Value> {
    let (old, new) = ("fn main() {}\n", "fn main() {\n    run();\n}\n");
    Some(match tool {
        "Bash" => json!({
            "command": "git status --short", "description?": "", "timeout?": 1000, "run_in_background?": false,
        }),
        "Write" => json!({ "file_path": FILE, "content": new }),
        "Edit" => json!({ "file_path": FILE, "old_string": old, "new_string": new, "replace_all?": false }),
        "Read" => json!({ "file_path": FILE, "offset?": 1, "limit?": 10 }),
        "WebFetch" => json!({ "url": "https://example.com/a?b=c", "prompt": "Summarize the page." }),
        "Grep" => json!({ "pattern": "main", "path?": "", "glob?": "", "type?": "" }),
        "Glob" => json!({ "pattern": "**/*.rs", "path?": "" }),
        "MultiEdit" => json!({ "file_path": FILE, "edits": [{ "old_string": old, "new_string": new }] }),
        "NotebookEdit" => {
            json!({ "notebook_path": "/home/dev/project/a.ipynb", "new_source": "1 + 1", "cell_id?": "" })
        }
        "WebSearch" => json!({ "query": "borrow checker" }),
        "TodoWrite" => {
            let status = "pending|in_progress|completed";
            json!({ "todos": [{ "content": "Write tests", "status": status, "activeForm": "Writing tests" }] })
        }
        "Agent" | "Task" => {
            json!({ "description": "Look around", "prompt": "List the files.", "subagent_type?": "" })
        }
        "Skill" => json!({ "skill": "review", "args?": "" }),
        _ => return None,
    })
}

/// Returns the result of a call that succeeded and gave `text`, for the tools whose results are known.
pub fn result(tool: &str, arguments: &Value, text: &str) -> Option<Value> {
    let path = &arguments["file_path"];
    Some(match tool {
        "Bash" => json!({ "stdout": text, "stderr": "", "interrupted": false, "isImage": false }),
        "Write" => json!({
            "type": "create", "filePath": path, "content": arguments["content"], "structuredPatch": [],
            "originalFile": null, "userModified": false,
        }),
        "Edit" => json!({
            "filePath": path, "oldString": arguments["old_string"], "newString": arguments["new_string"],
            "originalFile": arguments["old_string"], "structuredPatch": [], "userModified": false, "replaceAll": false,
        }),
        "Read" => {
            let lines = text.split('\n').count();
            let file = json!({ "filePath": path, "content": text, "numLines": lines, "startLine": 1, "totalLines": lines });
            json!({ "type": "text", "file": file })
        }
        "WebFetch" => json!({
            "url": arguments["url"], "code": 200, "codeText": "OK", "bytes": text.len(), "durationMs": 1, "result": text,
        }),
        _ => return None,
    })
}

/// Returns the value that has the example's shape and as much of `value` as fits that.
pub fn conform(value: &Value, example: &Value) -> Value {
    match (value, example) {
        (_, Value::Object(keys)) => {
            let mut kept = Map::new();
            for (key, example) in keys {
                let (name, is_optional) = key.strip_suffix('?').map_or((&**key, false), |name| (name, true));
                if !is_optional || std::mem::discriminant(&value[name]) == std::mem::discriminant(example) {
                    kept.insert(name.to_owned(), conform(&value[name], example));
                }
            }
            kept.into()
        }
        (Value::Array(items), Value::Array(_)) => {
            items.iter().map(|item| conform(item, &example[0])).collect()
        }
        (_, Value::Array(_)) => json!([conform(&Value::Null, &example[0])]),
        (_, Value::String(choices)) if choices.contains('|') => {
            choices.split('|').find(|choice| value == choice).or(choices.split('|').next()).into()
        }
        (Value::String(_), Value::String(_)) | (Value::Bool(_), Value::Bool(_)) => value.clone(),
        (Value::Number(number), Value::Number(_)) if number.is_u64() => value.clone(),
        _ => example.clone(),
    }
}

/// Returns the arguments of another tool, without those that have a usual name and an unusual type.
pub fn conform_loosely(arguments: &Value) -> Value {
    let mut usual = fields(json!({ "cmd": "", "path": "", "old_str": "", "new_str": "", "file_text": "" }));
    usual.extend(NAMES.iter().filter_map(|tool| self::arguments(tool)).flat_map(fields));
    let mut kept = fields(arguments.clone());
    kept.retain(|key, value| {
        let example = usual.get(key).or(usual.get(&format!("{key}?")));
        example.is_none_or(|example| example.is_array() || conform(value, example) == *value)
    });
    kept.into()
}
