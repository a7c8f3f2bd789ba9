//! Decides which parts of a tool call an approval covers, so that a retry of the same action goes through.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::pipeline::holds::call_scope::INCIDENTAL;

const FILES: [&str; 2] = ["file_path", "path"];
const FOLDERS: [&str; 3] = ["dir_path", "workdir", "cwd"];

/// Returns a value that is equal for two calls to one tool only if they do the same.
///
/// The actions alone would not do, because they leave out arguments that matter, such as the text that an
/// edit replaces or a flag that lifts a sandbox. So every argument counts unless it is known not to.
pub fn of_call(arguments: &Value, actions: Value, is_built_in: bool, cwd: &Path) -> Value {
    let is_understood = |action: &Value| match action["kind"].as_str() {
        Some("shell") => true,
        Some("read" | "write" | "edit" | "delete" | "fetch") => is_built_in,
        _ => false,
    };
    let all_understood =
        actions.as_array().is_some_and(|all| !all.is_empty() && all.iter().all(is_understood));
    let mut arguments = arguments.clone();
    if let Some(fields) = arguments.as_object_mut().filter(|_| all_understood) {
        fields.retain(|key, _| !INCIDENTAL.contains(&key.as_str()));
        // Only an agent's own tools are known to start a relative path at the event's folder.
        fields.retain(|key, value| {
            let is_folder = FOLDERS.contains(&key.as_str());
            let is_path = is_built_in && (is_folder || FILES.contains(&key.as_str()));
            let Some(path) = value.as_str().filter(|path| is_path && !path.starts_with('~')) else {
                return true;
            };
            let path: PathBuf = cwd.join(path).components().collect();
            *value = path.to_string_lossy().into();
            !is_folder || path != cwd
        });
    }
    arguments.sort_all_objects();
    json!([arguments, actions])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn subject(arguments: Value, kind: &str, is_built_in: bool) -> String {
        of_call(&arguments, json!([{ "kind": kind }]), is_built_in, Path::new("/work")).to_string()
    }

    #[test]
    fn the_wording_and_the_spelling_of_a_known_call_do_not_count() {
        assert_eq!(
            subject(json!({ "command": "make", "description": "Build", "dir_path": "." }), "shell", true),
            subject(json!({ "timeout": 5, "command": "make" }), "shell", true),
        );
        assert_eq!(
            subject(json!({ "file_path": "./a", "content": "x" }), "write", true),
            subject(json!({ "content": "x", "file_path": "/work/a" }), "write", true),
        );
    }

    #[test]
    fn every_other_argument_counts() {
        let plain = subject(json!({ "command": "make" }), "shell", true);
        for (key, value) in [("dir_path", json!("sub")), ("dangerouslyDisableSandbox", json!(true))] {
            assert_ne!(subject(json!({ "command": "make", key: value }), "shell", true), plain);
        }
        for (kind, is_built_in) in [("unknown", true), ("todo", true), ("write", false)] {
            let described = |text| subject(json!({ "description": text }), kind, is_built_in);
            assert_ne!(described("one"), described("two"));
        }
    }
}
