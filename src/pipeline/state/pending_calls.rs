//! Remembers what the `pre_tool_call` hooks said about each call that has not run yet, for the permission request
//! that may follow. A permit is carried over to that request, and so is what voids one.
//!
//! Agents give a permission request no call id, and may spell its arguments differently. So a request is matched
//! to calls by its subjects: the commands, paths and URLs of its actions.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::types::{
    digest::{self, Digest},
    event::Event,
    json,
};

const CALLS_LIMIT: usize = 64;
const SUBJECTS_LIMIT: usize = 64;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Judgement {
    NoOpinion,
    /// The hook of this name gave a permit, which waits for the permission request.
    PermittedBy(String),
    /// A hook objected, changed the call or failed.
    Contested,
}

#[derive(Clone, Serialize, Deserialize)]
struct PendingCall {
    key: String,
    subjects: Vec<String>,
    judgement: Judgement,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct PendingCalls {
    calls: Vec<PendingCall>,
    /// The key of the call that this process added or removed last.
    #[serde(skip)]
    last_changed: Option<String>,
}

impl PendingCalls {
    pub fn is_empty(&self) -> bool {
        self.calls.is_empty()
    }

    /// Records a call in place of an equal one.
    pub fn add(&mut self, call: &Event, judgement: Judgement) {
        let (key, mut subjects) = (key_of(call), subjects_of(call));
        subjects.truncate(SUBJECTS_LIMIT);
        self.replace(key.clone(), Some(PendingCall { key, subjects, judgement }));
    }

    /// Forgets a call that has run.
    pub fn remove(&mut self, call: &Event) {
        if !self.is_empty() {
            self.replace(key_of(call), None);
        }
    }

    /// Takes over the last change of another process's copy.
    pub fn merge(&mut self, other: &Self) {
        if let Some(key) = &other.last_changed {
            self.replace(key.clone(), other.calls.iter().find(|call| call.key == *key).cloned());
        }
    }

    fn replace(&mut self, key: String, call: Option<PendingCall>) {
        self.calls.retain(|other| other.key != key);
        self.calls.extend(call);
        if self.calls.len() > CALLS_LIMIT {
            // Forgetting a permit costs a prompt, but forgetting an objection could skip one.
            let oldest = self.calls.iter().position(|call| call.judgement != Judgement::Contested);
            self.calls.remove(oldest.unwrap_or_default());
        }
        self.last_changed = Some(key);
    }

    /// Returns what the hooks said about the call of a permission request. Every doubt counts against a permit.
    pub fn judgement_of(&self, request: &Event) -> Judgement {
        if self.is_empty() {
            return Judgement::NoOpinion;
        }
        let subjects = subjects_of(request);
        let covers = |call: &PendingCall| subjects.iter().all(|subject| call.subjects.contains(subject));
        let candidates = Vec::from_iter(self.calls.iter().filter(|call| covers(call)));
        let is_contested = |call: &PendingCall| call.judgement == Judgement::Contested;
        match candidates.first() {
            // The request may be for a contested call under a spelling that is not known.
            None if self.calls.iter().any(is_contested) => Judgement::Contested,
            _ if candidates.iter().any(|call| is_contested(call)) => Judgement::Contested,
            Some(first) if candidates.iter().all(|call| call.judgement != Judgement::NoOpinion) => {
                first.judgement.clone()
            }
            _ => Judgement::NoOpinion,
        }
    }
}

fn key_of(call: &Event) -> String {
    let arguments = Digest::of_json(call.get("arguments"));
    digest::key(&[call.text("tool").as_bytes(), call.text("cwd").as_bytes(), &arguments.0])
}

fn subjects_of(call: &Event) -> Vec<String> {
    let subject = |action: &Value| {
        let (kind, field) = match json::text(&action["kind"]) {
            "shell" => ("shell", "command"),
            "fetch" => ("fetch", "url"),
            "read" => ("read", "path"),
            // Copilot CLI asks about every change to a file as an edit.
            "write" | "edit" | "delete" => ("change", "path"),
            _ => return None,
        };
        Some(digest::key(&[kind.as_bytes(), json::text(&action[field]).as_bytes()]))
    };
    let subjects: Option<Vec<String>> = json::items(call.get("actions")).iter().map(subject).collect();
    subjects.filter(|subjects| !subjects.is_empty()).unwrap_or_else(|| vec![key_of(call)])
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn changing(kind: &str, paths: &[&str], content: &str) -> Event {
        let actions = paths.iter().map(|path| json!({ "kind": kind, "path": path })).collect();
        Event::pre_tool_call(kind, json!([paths, content])).with("actions", actions)
    }

    fn permitted() -> Judgement {
        Judgement::PermittedBy("hook".to_owned())
    }

    #[test]
    fn a_permit_covers_a_request_for_some_of_its_files_until_the_call_has_run() {
        let (mut pending, patch) = (PendingCalls::default(), changing("write", &["a", "b"], ""));
        pending.add(&patch, permitted());
        assert_eq!(pending.judgement_of(&changing("edit", &["b"], "diff")), permitted());
        for other in [changing("edit", &["b", "c"], ""), changing("read", &["a"], "")] {
            assert_eq!(pending.judgement_of(&other), Judgement::NoOpinion);
        }
        pending.remove(&patch);
        assert_eq!(pending.judgement_of(&patch), Judgement::NoOpinion);
    }

    #[test]
    fn a_request_that_may_be_for_either_of_two_calls_gets_the_stricter_judgement() {
        for stricter in [Judgement::NoOpinion, Judgement::Contested] {
            let mut pending = PendingCalls::default();
            pending.add(&changing("write", &["a"], "1"), permitted());
            pending.add(&changing("write", &["a"], "2"), stricter.clone());
            assert_eq!(pending.judgement_of(&changing("edit", &["a"], "diff")), stricter);
        }
    }

    #[test]
    fn an_objection_outlasts_many_other_calls_and_covers_a_request_that_matches_none() {
        let mut pending = PendingCalls::default();
        pending.add(&changing("write", &["a"], ""), Judgement::Contested);
        for number in 0..2 * CALLS_LIMIT {
            pending.add(&changing("write", &["b"], &number.to_string()), permitted());
        }
        let judgements = ["a", "b", "c"].map(|path| pending.judgement_of(&changing("edit", &[path], "")));
        assert_eq!(judgements, [Judgement::Contested, permitted(), Judgement::Contested]);
    }

    #[test]
    fn merging_keeps_what_other_processes_recorded_meanwhile() {
        let [mut stored, mut copy] = [(); 2].map(|()| PendingCalls::default());
        stored.add(&changing("write", &["a"], ""), Judgement::Contested);
        copy.add(&changing("write", &["b"], ""), permitted());
        stored.merge(&copy);
        let judgements = ["a", "b"].map(|path| stored.judgement_of(&changing("edit", &[path], "")));
        assert_eq!(judgements, [Judgement::Contested, permitted()]);
    }
}
