//! The `apply_patch` format of OpenAI's models: one text that adds, updates, moves and deletes files.

use serde_json::Value;

use super::action::{ActionKind, Base};

/// An action for each file that a patch touches. Text that is no patch has none.
pub fn actions(patch: &str, base: Base<'_>) -> Vec<Value> {
    let mut files: Vec<(ActionKind, &str, String)> = Vec::new();
    for line in patch.lines() {
        // The tool itself takes a header with blanks around it.
        let header = line.trim().strip_prefix("***").and_then(|header| header.split_once(':'));
        match header.map(|(verb, path)| (verb.trim(), path.trim())) {
            Some(("Add File", path)) => files.push((ActionKind::Write, path, String::new())),
            Some(("Update File", path)) => files.push((ActionKind::Edit, path, String::new())),
            Some(("Delete File", path)) => files.push((ActionKind::Delete, path, String::new())),
            Some(("Move to", path)) => {
                let source = files.pop_if(|(kind, ..)| *kind == ActionKind::Edit);
                // What is moved can be read under its new name.
                let kinds = [ActionKind::Read, ActionKind::Delete];
                files.extend(
                    source.iter().flat_map(|(_, old, _)| kinds.map(|kind| (kind, *old, String::new()))),
                );
                files.push((ActionKind::Write, path, String::new()));
            }
            _ => {
                if let Some(((.., content), added)) = files.last_mut().zip(line.strip_prefix('+')) {
                    content.extend([added, "\n"]);
                }
            }
        }
    }
    files.iter().map(|(kind, path, content)| base.file(*kind, path, content)).collect()
}
