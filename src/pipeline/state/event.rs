//! Caches an event's serialized JSON and its secret scan, which all hook calls for the event share.

use std::{
    borrow::Cow,
    sync::{Arc, OnceLock},
    time::Duration,
};

use serde_json::{Map, Value, json};

use super::job::JobState;
use crate::{
    hooks::hook::Hook,
    pipeline::subject,
    services::secrets::{Hide, KnownSecrets},
    types::{
        action,
        answer::{Failure, Fault},
        event::Event,
        file_types, json, text,
    },
};

/// The fields that hookcage fills in itself, or that hold one of a few fixed words. A password that is also a word in
/// one of them is not given away there.
const UNMASKED: [&str; 12] = [
    "event",
    "job",
    "agent",
    "session",
    "workspace",
    "base",
    "cwd",
    "home",
    "store",
    "permission_mode",
    "source",
    "trigger",
];

/// The fields of an agent's own payload that say the same as `UNMASKED`, and the transcripts' paths.
const UNMASKED_NATIVE: [&str; 8] = [
    "hook_event_name",
    "session_id",
    "cwd",
    "permission_mode",
    "source",
    "trigger",
    "transcript_path",
    "agent_transcript_path",
];

/// An event with the data that is derived from it, computed at most once for all hooks.
pub struct PreparedEvent {
    pub event: Event,
    json: OnceLock<Result<String, Fault>>,
    known: OnceLock<Arc<KnownSecrets>>,
    /// The event with placeholders, or `None` if it holds no known secret.
    masked: OnceLock<Option<Box<Self>>>,
    secret_positions: OnceLock<Result<Value, Fault>>,
    subject: OnceLock<Option<String>>,
}

impl PreparedEvent {
    pub fn new(event: Event) -> Self {
        let (json, known, masked, secret_positions, subject) = Default::default();
        Self { event, json, known, masked, secret_positions, subject }
    }

    /// Returns the JSON of the fields that all hooks get. Fails if the event is past one of its limits.
    pub fn shared_json(&self) -> Result<&str, Fault> {
        let fault = |limit| Fault::new(Failure::Error, format!("{limit}, so the hook was not called"));
        let make = || serialize(&self.event).map_err(fault);
        self.json.get_or_init(make).as_deref().map_err(Fault::clone)
    }

    pub fn is_within_limits(&self) -> bool {
        self.shared_json().is_ok()
    }

    /// Returns the known secrets. They are loaded again for each event, because the previous tool call may
    /// have written a file that holds a secret.
    pub fn known_secrets(&self, job: &JobState) -> &Arc<KnownSecrets> {
        self.known.get_or_init(|| Arc::new(KnownSecrets::load(&job.hook_set.settings.secrets)))
    }

    /// Returns the command, path or URL that the audit log may hold.
    pub fn subject(&self, job: &JobState) -> Option<&str> {
        let is_logged = self.event.kind.is_tool_call() && job.hook_set.settings.logs_subjects;
        let find = || subject::of(&self.event, self.known_secrets(job));
        is_logged.then(|| self.subject.get_or_init(find).as_deref()).flatten()
    }

    /// Returns the event with placeholders for known secrets, if this hook must get those and there are any.
    pub fn masked_for(&self, job: &JobState, hook: &Hook) -> Result<Option<&Self>, Fault> {
        if !hook.is_masked() || job.hook_set.settings.secrets.is_empty() {
            return Ok(None);
        }
        let known = self.known_secrets(job);
        if let Some(problem) = known.unreadable.first() {
            return Err(Fault::new(Failure::Error, format!("{problem}, so the hook was not called")));
        }
        self.shared_json()?;
        Ok(self.masked.get_or_init(|| mask(&self.event, known).map(Self::new).map(Box::new)).as_deref())
    }

    pub fn secret_positions(&self, job: &JobState) -> Result<Value, Fault> {
        let scan = || match self.event.given.get("secrets") {
            Some(given) => Ok(given.clone()),
            None => self
                .known_secrets(job)
                .scan(self.event.value())
                .map(|positions| json!(positions))
                .map_err(|why| Fault::new(Failure::Error, format!("{why}, so the hook was not called"))),
        };
        self.secret_positions.get_or_init(scan).clone()
    }

    /// Returns the hook's `config`, which is copied only if the event changes it, since rules can make it large.
    pub fn config_for<'h>(&self, hook: &'h Hook) -> Cow<'h, Value> {
        match (&hook.config, self.event.given.get("config")) {
            (Value::Object(own), Some(Value::Object(given))) => {
                Cow::Owned(Value::Object(own.clone().into_iter().chain(given.clone()).collect()))
            }
            (_, Some(given)) => Cow::Owned(given.clone()),
            (own, None) => Cow::Borrowed(own),
        }
    }

    /// Returns the other event fields that differ from hook to hook, such as `timeout_ms`.
    pub fn own_fields(&self, job: &JobState, hook: &Hook, time: Duration) -> Map<String, Value> {
        let given = |key| self.event.given.get(key).cloned();
        let mut fields = Map::new();
        fields.insert("timeout_ms".to_owned(), (time.as_millis() as u64).into());
        for (key, folder) in [("workspace", &hook.workspace), ("base", &hook.base)] {
            fields.extend(folder.as_ref().map(|folder| (key.to_owned(), folder.to_string_lossy().into())));
        }
        if let Some(state) = hook.backend.grants().filter(|_| self.event.kind.is_tool_call()) {
            fields.extend(file_types::of_grants(state.grants).map(|types| ("file_types".to_owned(), types)));
        }
        if hook.escalate_only {
            let mut request = given("request").unwrap_or_else(|| job.request().into());
            if hook.is_masked() {
                self.known_secrets(job).hide_in_value(&mut request, Hide::Known);
            }
            let model =
                given("agent_model").or_else(|| job.session.agent_model.as_ref().map(|model| json!(model)));
            fields.insert("request".to_owned(), request);
            fields.extend(model.map(|model| ("agent_model".to_owned(), model)));
        }
        fields
    }
}

fn mask(event: &Event, known: &KnownSecrets) -> Option<Event> {
    let (mut event, mut has_changed) = (event.clone(), false);
    let mut hide = |value: &mut Value| has_changed |= known.hide_in_value(value, Hide::Known);
    for (key, value) in event.fields.iter_mut().filter(|(key, _)| !UNMASKED.contains(&key.as_str())) {
        match value {
            Value::Array(actions) if key == "actions" => {
                let fields = actions.iter_mut().filter_map(Value::as_object_mut).flatten();
                fields.filter(|(key, _)| *key != "kind").for_each(|(_, value)| hide(value));
            }
            value => hide(value),
        }
    }
    if let Some(native) = &mut event.native {
        match Arc::make_mut(&mut native.json) {
            Value::Object(fields) => {
                let is_kept = |key: &str| UNMASKED_NATIVE.contains(&key);
                fields.iter_mut().filter(|(key, _)| !is_kept(key)).for_each(|(_, value)| hide(value));
            }
            other => hide(other),
        }
    }
    has_changed.then_some(event)
}

/// Returns an event's JSON, or else names the limit that it is past. The result and the actions are each measured
/// alone, because both may repeat the text of the arguments.
fn serialize(event: &Event) -> Result<String, String> {
    if event.fields.values().any(|value| json::depth(value) >= json::DEPTH_LIMIT) {
        return Err("the event is nested more than 128 deep".to_owned());
    }
    let (mut bytes, mut measured_alone) = (Vec::from(*b"{"), 0);
    for (key, value) in &event.fields {
        if bytes.len() > 1 {
            bytes.push(b',');
        }
        serde_json::to_writer(&mut bytes, key).map_err(|error| error.to_string())?;
        bytes.push(b':');
        let start = bytes.len();
        serde_json::to_writer(&mut bytes, value).map_err(|error| error.to_string())?;
        let size = bytes.len() - start;
        match key.as_str() {
            "result" if size > json::SIZE_LIMIT => {
                return Err("the event's result is larger than 16 MiB".to_owned());
            }
            "actions" if size > action::SIZE_LIMIT || action::is_incomplete(value) => {
                let count = text::grouped(action::COUNT_LIMIT as u64);
                return Err(format!(
                    "the call has more than {count} actions, or they are larger than 32 MiB"
                ));
            }
            "result" | "actions" => measured_alone += size,
            _ if bytes.len() - measured_alone > json::SIZE_LIMIT => {
                return Err("the event is larger than 16 MiB".to_owned());
            }
            _ => {}
        }
    }
    bytes.push(b'}');
    String::from_utf8(bytes).map_err(|error| error.to_string())
}
