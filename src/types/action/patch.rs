//! Parses `apply_patch` text, the format in which OpenAI's models add, update, move and delete files.

use super::kind::ActionKind;

/// Calls `each` with the operation, the path and the added lines of each file of a patch. Text that is not a
/// patch has no files.
pub fn for_each_file(patch: &str, mut each: impl FnMut(ActionKind, &str, &str)) {
    let (mut current, mut added) = (None, String::new());
    for line in patch.lines() {
        // `apply_patch` accepts whitespace around a header, so this parser must too.
        let header = line.trim().strip_prefix("***").and_then(|header| header.split_once(':'));
        let next = match header.map(|(verb, path)| (verb.trim(), path.trim())) {
            Some(("Add File", path)) => (ActionKind::Write, path),
            Some(("Update File", path)) => (ActionKind::Edit, path),
            Some(("Delete File", path)) => (ActionKind::Delete, path),
            Some(("Move to", path)) => {
                if let Some((_, old_path)) = current.take_if(|(kind, _)| *kind == ActionKind::Edit) {
                    // A move also counts as a read, because the file can be read under its new name.
                    each(ActionKind::Read, old_path, "");
                    each(ActionKind::Delete, old_path, "");
                }
                (ActionKind::Write, path)
            }
            _ => {
                if let Some(text) = line.strip_prefix('+') {
                    added.extend([text, "\n"]);
                }
                continue;
            }
        };
        if let Some((kind, path)) = current.replace(next) {
            each(kind, path, &added);
        }
        added.clear();
    }
    if let Some((kind, path)) = current {
        each(kind, path, &added);
    }
}
