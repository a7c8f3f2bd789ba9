//! Recognizes an event that arrives again. An agent sends each event once for each settings file that names
//! hookcage, and the hooks should see it once.
//!
//! Judging an event twice costs a repeated notice, but a wrong match gives one call another's verdict. So
//! every doubt is settled by judging again.

use serde::{Deserialize, Serialize};

use super::answer::Abilities;
use crate::{dialects::reply::Hold, platform::nonblocking, store::file};

/// How long after an event was answered a duplicate of it is still recognized, in seconds.
const WINDOW_SECS: u64 = 10;
const EVENTS_LIMIT: usize = 32;

/// What is known about an event when it arrives.
#[derive(Clone, Serialize, Deserialize)]
pub struct Arrival {
    /// The process that got the event.
    pub pid: u32,
    /// A hash of everything about the event that is the same in every dialect.
    pub key: String,
    pub dialect: String,
    pub scope: String,
    /// The tool's name. One agent may spell it differently in another's dialect.
    pub tool: String,
    /// The agent's timestamp, which tells equal calls apart where they have no id.
    pub sent_at: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Answer {
    pub hold: Hold,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub permit: bool,
    /// The event's key with the value that hooks gave it, if they changed it. The value itself is not stored.
    pub changed_key: Option<String>,
    /// What the hooks wanted and the dialect could not carry out.
    pub lost: Abilities,
    /// Whether the event used up an approval, so that judging it again would hold it.
    pub was_approved: bool,
}

#[derive(Clone, Serialize, Deserialize)]
struct RecentEvent {
    first: Arrival,
    /// The dialect and scope of each duplicate so far.
    duplicates: Vec<(String, String)>,
    /// The answer and its time in seconds since the Unix epoch, or `None` while the hooks are running.
    answer: Option<(Answer, u64)>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct RecentEvents(Vec<RecentEvent>);

#[derive(Debug, PartialEq)]
pub enum Finding {
    /// The hooks must run. The event has been recorded, so that its duplicates can find it.
    New,
    /// This process got the event first, and has not answered yet.
    InProgress(u32),
    /// The event got this answer, as a call to this tool.
    Duplicate { hold: Hold, permit: bool, tool: String },
}

impl RecentEvent {
    fn has_come_through(&self, arrival: &Arrival) -> bool {
        let is_same = |dialect: &str, scope: &str| dialect == arrival.dialect && scope == arrival.scope;
        is_same(&self.first.dialect, &self.first.scope)
            || self.duplicates.iter().any(|(dialect, scope)| is_same(dialect, scope))
    }

    fn may_be(&self, arrival: &Arrival) -> bool {
        let (first, changed_key) =
            (&self.first, self.answer.as_ref().and_then(|(answer, _)| answer.changed_key.as_ref()));
        (first.key == arrival.key || changed_key == Some(&arrival.key))
            && (first.dialect != arrival.dialect
                || first.tool == arrival.tool && first.sent_at == arrival.sent_at)
    }

    /// Returns `None` if the duplicate must be judged itself.
    fn finding(&self, arrival: &Arrival, abilities: Abilities) -> Option<Finding> {
        let Some((answer, _)) = &self.answer else {
            return nonblocking::is_running(self.first.pid).then_some(Finding::InProgress(self.first.pid));
        };
        let needs_change = answer.changed_key.as_ref().is_some_and(|key| *key != arrival.key);
        let can_do_more = abilities.and(answer.lost).any() || needs_change && abilities.changes;
        (!can_do_more || answer.was_approved).then(|| Finding::Duplicate {
            hold: answer.hold.clone(),
            permit: answer.permit,
            tool: self.first.tool.clone(),
        })
    }
}

impl RecentEvents {
    /// Looks for an earlier arrival of the event. `abilities` are those of the dialect in which it arrives now.
    pub fn arrive(&mut self, arrival: &Arrival, abilities: Abilities) -> Finding {
        let now = file::now();
        self.0.retain(|recent| recent.answer.as_ref().is_none_or(|(_, at)| now.abs_diff(*at) <= WINDOW_SECS));
        let candidates =
            self.0.iter_mut().filter(|recent| recent.may_be(arrival) && !recent.has_come_through(arrival));
        let found = candidates
            .filter_map(|recent| Some((recent.finding(arrival, abilities)?, recent)))
            .min_by_key(|(_, recent)| recent.first.tool != arrival.tool);
        let Some((finding, recent)) = found else { return self.record(arrival) };
        recent.duplicates.push((arrival.dialect.clone(), arrival.scope.clone()));
        finding
    }

    /// Looks again at an event that the process `pid` was working on.
    pub fn revisit(&mut self, pid: u32, arrival: &Arrival, abilities: Abilities) -> Finding {
        let recent = self.0.iter().rfind(|recent| recent.first.pid == pid && recent.may_be(arrival));
        recent.and_then(|recent| recent.finding(arrival, abilities)).unwrap_or_else(|| self.record(arrival))
    }

    fn record(&mut self, arrival: &Arrival) -> Finding {
        // An agent may skip its other settings files after a denial. That answer must not serve the retry.
        self.0.retain(|recent| {
            recent.answer.is_none() || !recent.may_be(arrival) || recent.first.tool != arrival.tool
        });
        self.0.drain(..self.0.len().saturating_sub(EVENTS_LIMIT));
        self.0.push(RecentEvent { first: arrival.clone(), duplicates: Vec::new(), answer: None });
        Finding::New
    }

    pub fn answer(&mut self, arrival: &Arrival, answer: Answer) {
        let is_own =
            |recent: &&mut RecentEvent| recent.first.pid == arrival.pid && recent.first.key == arrival.key;
        if let Some(recent) = self.0.iter_mut().rfind(is_own) {
            recent.answer = Some((answer, file::now()));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ALL: Abilities = Abilities { holds: true, changes: true, advises: true };

    fn arrival(key: &str, scope: &str) -> Arrival {
        let [key, dialect, scope, tool, sent_at] = [key, "own", scope, "tool", ""].map(str::to_owned);
        Arrival { pid: std::process::id(), key, dialect, scope, tool, sent_at }
    }

    fn answered(answer: Answer) -> RecentEvents {
        let mut recent = RecentEvents::default();
        assert_eq!(recent.arrive(&arrival("key", "user"), ALL), Finding::New);
        recent.answer(&arrival("key", "user"), answer);
        recent
    }

    fn passed() -> Answer {
        Answer {
            hold: Hold::None,
            permit: false,
            changed_key: None,
            lost: Abilities::default(),
            was_approved: false,
        }
    }

    fn is_duplicate(mut recent: RecentEvents, arrival: Arrival, abilities: Abilities) -> bool {
        matches!(recent.arrive(&arrival, abilities), Finding::Duplicate { .. })
    }

    #[test]
    fn a_duplicate_is_the_same_call_through_another_settings_file() {
        let twin = || arrival("key", "project");
        assert!(is_duplicate(answered(passed()), twin(), ALL));
        for other in [
            arrival("key", "user"),
            arrival("other", "project"),
            Arrival { tool: "other".to_owned(), ..twin() },
            Arrival { sent_at: "later".to_owned(), ..twin() },
        ] {
            assert!(!is_duplicate(answered(passed()), other, ALL));
        }
    }

    #[test]
    fn a_duplicate_waits_only_for_a_process_that_is_running() {
        for (pid, finding) in
            [(std::process::id(), Finding::InProgress(std::process::id())), (u32::MAX, Finding::New)]
        {
            let mut recent = RecentEvents::default();
            recent.arrive(&Arrival { pid, ..arrival("key", "user") }, ALL);
            assert_eq!(recent.arrive(&arrival("key", "project"), ALL), finding);
        }
    }

    #[test]
    fn a_duplicate_is_judged_again_if_it_can_carry_out_more_than_the_stored_answer() {
        let changed = || answered(Answer { changed_key: Some("new".to_owned()), ..passed() });
        assert!(!is_duplicate(changed(), arrival("key", "project"), ALL));
        assert!(is_duplicate(changed(), arrival("new", "project"), ALL));
        assert!(is_duplicate(changed(), arrival("key", "project"), Abilities::default()));
        let lossy =
            || answered(Answer { lost: Abilities { advises: true, ..Abilities::default() }, ..passed() });
        assert!(!is_duplicate(lossy(), arrival("key", "project"), ALL));
        assert!(is_duplicate(lossy(), arrival("key", "project"), Abilities { advises: false, ..ALL }));
    }
}
