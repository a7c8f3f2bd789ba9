//! Defines `Step`, one prompt or tool call of a past session, and the queue in which a call waits for its result.

use std::{collections::VecDeque, time::SystemTime};

use serde_json::Value;

use crate::{dialects::event::AgentEvent, types::digest::Digest};

/// How many steps may queue up behind a call whose result is missing, as it is after a crash.
const WAITING_LIMIT: usize = 64;

pub trait Parser {
    /// Takes the transcript's next record, and returns whether it is of a known kind and shape.
    fn read(&mut self, record: &Value, time: SystemTime, steps: &mut Steps) -> bool;
}

pub struct Step {
    pub time: SystemTime,
    /// Identifies the step in every transcript that repeats it.
    pub key: Digest,
    pub branch: Option<String>,
    /// The payloads that the agent sent, in order. After a denial it would not have sent the rest.
    pub events: Vec<(AgentEvent, Value)>,
}

impl Step {
    /// Returns the step's first payload.
    pub fn payload(&self) -> &Value {
        self.events.first().map_or(&Value::Null, |(_, payload)| payload)
    }

    /// Adds the event that reports the result of the step's latest call.
    pub fn add_result(&mut self, event: AgentEvent, field: &str, result: Value) {
        if let Some((_, call)) = self.events.last() {
            let mut payload = call.clone();
            payload[field] = result;
            self.events.push((event, payload));
        }
    }
}

/// Returns the time at which a record was written.
pub fn time_of(record: &Value) -> Option<SystemTime> {
    humantime::parse_rfc3339_weak(record["timestamp"].as_str()?).ok()
}

/// The steps that have been read and not yet taken. Only a call's result shows whether the call reached the hooks.
#[derive(Default)]
pub struct Steps(VecDeque<Queued>);

struct Queued {
    step: Step,
    /// The id of the call whose result is still to come.
    awaited: Option<String>,
}

impl Steps {
    pub fn push(&mut self, step: Step) {
        self.0.push_back(Queued { step, awaited: None });
    }

    pub fn push_call(&mut self, id: &str, step: Step) {
        self.0.push_back(Queued { step, awaited: Some(id.to_owned()) });
    }

    /// Returns the calls that have no result yet.
    pub fn waiting(&mut self) -> impl Iterator<Item = &mut Step> {
        self.0.iter_mut().filter(|queued| queued.awaited.is_some()).map(|queued| &mut queued.step)
    }

    /// Returns the call with this id, which then waits no longer.
    pub fn finish(&mut self, id: &str) -> Option<&mut Step> {
        let queued = self.0.iter_mut().rfind(|queued| queued.awaited.as_deref() == Some(id))?;
        queued.awaited = None;
        Some(&mut queued.step)
    }

    /// Returns the next step that is complete. At the transcript's end, every step is.
    pub fn pop(&mut self, is_end: bool) -> Option<Step> {
        loop {
            let is_due = is_end || self.0.len() > WAITING_LIMIT;
            let step = self.0.pop_front_if(|queued| is_due || queued.awaited.is_none())?.step;
            // A parser empties the step of a call that reached no hook.
            if !step.events.is_empty() {
                return Some(step);
            }
        }
    }
}
