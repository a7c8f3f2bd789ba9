//! Says what a tool call acts on, in a form that is safe to store.

use std::collections::HashSet;

use crate::{
    services::secrets::KnownSecrets,
    types::{event::Event, json, text},
};

/// The most bytes of a subject, to keep each audit line short.
const LIMIT: usize = 2048;

/// The most bytes of one command, path or URL. It leaves room for the marker of a cut.
const TARGET_LIMIT: usize = LIMIT - 64;

/// Returns the commands, paths and URLs of an event's `actions`, one to a line and without secrets.
///
/// It is `None` if the event has none of them, or if a source of secrets could not be read.
pub fn of(event: &Event, known: &KnownSecrets) -> Option<String> {
    if !known.unreadable.is_empty() {
        return None;
    }
    let (mut seen, mut subject) = (HashSet::new(), String::new());
    for action in json::items(event.fields.get("actions")?) {
        let target = ["command", "path", "url"].iter().find_map(|key| action[key].as_str());
        if let Some(target) = target.filter(|target| !target.is_empty() && seen.insert(*target)) {
            if !subject.is_empty() {
                subject.push('\n');
            }
            // The cut comes last, because a token that was cut may no longer be recognised. It takes the middle,
            // because what a long command does often follows a here-document.
            subject += &text::clip_middle(&known.redact_with_named_values(target), TARGET_LIMIT);
        }
        if subject.len() > LIMIT {
            break;
        }
    }
    (!subject.is_empty()).then(|| text::clip(&subject, LIMIT).into_owned())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::types::event::EventKind;

    fn subject(actions: Value) -> Option<String> {
        let known = KnownSecrets::of(vec![("KEY".to_owned(), "Zq81mXv0KaT5rWb2".to_owned())]);
        let mut event = Event::new(EventKind::PreToolCall, json!({}));
        event.fields.insert("actions".to_owned(), actions);
        of(&event, &known)
    }

    #[test]
    fn each_target_is_named_once() {
        let actions = json!([{ "path": "/a" }, { "kind": "unknown" }, { "path": "/b" }, { "path": "/a" }]);
        assert_eq!(subject(actions).as_deref(), Some("/a\n/b"));
        assert_eq!(subject(json!([{ "kind": "unknown" }])), None);
    }

    #[test]
    fn a_long_command_keeps_both_ends() {
        let command = format!("cat <<END\n{}END\nmake deploy", "text\n".repeat(999));
        let subject = subject(json!([{ "command": command }])).unwrap();
        assert!(subject.starts_with("cat <<END") && subject.ends_with("make deploy"), "{subject}");
    }

    #[test]
    fn no_cut_leaves_a_part_of_a_secret() {
        for secret in ["Zq81mXv0KaT5rWb2".to_owned(), format!("ghp_{}", "Zq81".repeat(9))] {
            for padding in TARGET_LIMIT / 2 - 60..TARGET_LIMIT / 2 {
                let command = format!("{} {secret} {}", ".".repeat(padding), ".".repeat(LIMIT));
                let subject = subject(json!([{ "command": command }])).unwrap();
                assert!(subject.len() <= LIMIT && !subject.contains('Z'), "{subject}");
            }
        }
    }
}
