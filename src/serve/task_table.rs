//! Remembers which call began each task, so that the task's result meets the hooks as that call's result.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::SystemTime,
};

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::judgement::Judgement;
use crate::types::{id::fresh_id, json, mutex::locked};

/// How many tasks are remembered. The oldest is forgotten first.
pub const TASKS_LIMIT: usize = 1000;

#[derive(Default)]
pub struct TaskTable(Mutex<IndexMap<String, Entry>>);

#[derive(Clone)]
pub enum Entry {
    Upstream(Arc<Task>),
    /// Stands for a call that a hook denied, when the client has asked for a task and so expects one.
    Denied {
        state: Value,
        result: Value,
    },
}

pub struct Call {
    pub tool: String,
    pub arguments: Value,
    /// The advice of the `pre_tool_call` hooks.
    pub advice: Vec<String>,
}

pub struct Task {
    pub call: Call,
    /// A client may fetch a task any number of times, and hooks should see each part of it once.
    pub judged: tokio::sync::Mutex<Judged>,
}

#[derive(Default)]
pub struct Judged {
    /// The digest of the result that the hooks have let through, and what they made of it.
    pub outcome: Option<(String, Judgement)>,
    /// The requests for input as the hooks have let them through, by key.
    pub inputs: HashMap<String, Value>,
}

impl TaskTable {
    pub fn add(&self, id: &Value, call: Call) -> Arc<Task> {
        let task = Arc::new(Task { call, judged: tokio::sync::Mutex::default() });
        self.insert(json::text(id).to_owned(), Entry::Upstream(task.clone()));
        task
    }

    /// Returns the handle of a finished task that has this result, in the form of version 2025-11-25.
    pub fn add_denied(&self, result: Value) -> Value {
        let (id, now) =
            (fresh_id("denied"), humantime::format_rfc3339_seconds(SystemTime::now()).to_string());
        // The official clients fetch the result, and so the reason, only of a task that has completed.
        let state = json!({ "taskId": id, "status": "completed", "createdAt": now, "lastUpdatedAt": now, "ttl": null });
        let mut handle = result.clone();
        handle["task"] = state.clone();
        self.insert(id, Entry::Denied { state, result });
        handle
    }

    pub fn get(&self, id: &Value) -> Option<Entry> {
        locked(&self.0).get(id.as_str()?).cloned()
    }

    fn insert(&self, id: String, entry: Entry) {
        let mut entries = locked(&self.0);
        entries.insert(id, entry);
        if entries.len() > TASKS_LIMIT {
            entries.shift_remove_index(0);
        }
    }
}
