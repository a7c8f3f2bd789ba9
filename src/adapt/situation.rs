//! Remembers whether the agent is planning or waiting for background work, for the agents whose stops do not say.
//!
//! A stop in either situation is not judged. So each of the person's prompts starts afresh, and a signal that was
//! missed cannot turn the gates off for longer than a job.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{dialects::signal::Signal, types::event::Event};

/// The most pieces of background work that one job keeps track of.
const WORK_LIMIT: usize = 256;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Situation {
    is_planning: bool,
    /// Whether each piece of work is still running. Short work can end before its start is reported.
    work: BTreeMap<String, bool>,
}

impl Situation {
    pub fn is_ordinary(&self) -> bool {
        *self == Self::default()
    }

    pub fn update(&mut self, signals: Vec<Signal>, is_new_job: bool) {
        if is_new_job {
            *self = Self::default();
        }
        for signal in signals {
            let has_room = self.work.len() < WORK_LIMIT;
            match signal {
                Signal::Planning(is_planning) => self.is_planning = is_planning,
                Signal::Started(id) if has_room => _ = self.work.entry(id).or_insert(true),
                Signal::Ended(id) if has_room || self.work.contains_key(&id) => {
                    _ = self.work.insert(id, false)
                }
                Signal::SomeEnded => self.work.values_mut().for_each(|is_running| *is_running = false),
                Signal::Started(_) | Signal::Ended(_) => {}
            }
        }
    }

    /// Adds to a stop what its payload leaves out.
    pub fn describe(&self, stop: &mut Event) {
        if self.is_planning {
            stop.fill("permission_mode", || "plan".into());
        }
        if self.work.values().any(|is_running| *is_running) {
            stop.fill("background", || true.into());
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;
    use crate::types::event::EventKind;

    fn is_waiting(signals: Vec<Signal>) -> bool {
        let (mut situation, mut stop) = (Situation::default(), Event::new(EventKind::Stop, Value::Null));
        situation.update(signals, false);
        situation.describe(&mut stop);
        stop.get("background") == true
    }

    #[test]
    fn work_runs_until_it_has_ended_in_whichever_order_that_is_reported() {
        let (started, ended) = (|id: &str| Signal::Started(id.into()), |id: &str| Signal::Ended(id.into()));
        assert!(is_waiting(vec![started("1"), started("2"), ended("1")]));
        assert!(!is_waiting(vec![started("1"), ended("1")]));
        assert!(!is_waiting(vec![ended("1"), started("1")]));
        assert!(!is_waiting(vec![started("1"), Signal::SomeEnded]));
    }
}
