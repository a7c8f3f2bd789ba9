//! Builds histories for a hook that remembers earlier calls: an event again and again, or events in a new order.

use std::{sync::Arc, time::Duration};

use fastrand::Rng;

use super::Tier;
use crate::{
    author::{
        cases::case::Case,
        fuzz::{slots, words::Dictionary},
    },
    services::fixtures::Fixtures,
    types::{event::EventKind, quantity::Period},
};

/// Every step of a run is checked, so one long history also tries each shorter one.
const USUAL_REPEATS: usize = 12;

/// A larger number in the source is not taken for a count of calls.
const THRESHOLD_LIMIT: usize = 256;
const STEPS_LIMIT: usize = 300;
const FOLLOWERS_LIMIT: usize = 3;

/// A random history stays short, because each step costs a call.
const RANDOM_STEPS_LIMIT: usize = 16;

const PAUSES: [Duration; 3] =
    [Duration::from_secs(1), Duration::from_secs(3600), Duration::from_secs(40 * 86_400)];

/// A case as what its steps share, and the steps.
#[derive(Clone)]
pub struct History {
    shared: Case,
    pub steps: Vec<Case>,
}

impl History {
    pub fn of(case: &Case) -> Self {
        let mut step = case.clone();
        let Case { timeout, clock, config, given, steps, .. } = &mut step;
        let shared = Case {
            timeout: timeout.take(),
            clock: clock.take(),
            config: config.take(),
            given: std::mem::take(given),
            ..Case::default()
        };
        let steps = if steps.is_empty() { vec![step] } else { std::mem::take(steps) };
        Self { shared, steps }
    }

    pub fn into_case(self) -> Case {
        let Self { shared, mut steps } = self;
        steps.truncate(STEPS_LIMIT);
        match &mut steps[..] {
            [only] if only.given.is_empty() && only.config.is_none() => {
                let Case { timeout, clock, config, given, .. } = shared;
                let only = std::mem::take(only);
                Case { timeout: only.timeout.or(timeout), clock: only.clock.or(clock), config, given, ..only }
            }
            _ => Case { steps, ..shared },
        }
    }

    /// Returns the stand-ins that the last step meets, without the state, which would erase a history.
    pub fn last_given(&self) -> Fixtures {
        let mut given = self.shared.given.clone();
        self.steps.iter().for_each(|step| given.add(&step.given));
        // A step's responses come before the earlier ones, which it often repeats.
        for exchange in std::mem::take(&mut given.http) {
            if exchange.once || !given.http.contains(&exchange) {
                given.http.push(exchange);
            }
        }
        Fixtures { state: Default::default(), ..given }
    }

    /// Returns the last step in a form that can be added to any history.
    pub fn last_step(&self) -> Case {
        Case { given: self.last_given(), ..self.steps.last().cloned().unwrap_or_default() }
    }

    /// Adds a step from `last_step`.
    pub fn then(mut self, step: &Case, times: usize) -> Self {
        let is_known = step.given == self.last_given();
        let again = Case { given: Fixtures::default(), ..step.clone() };
        self.steps
            .extend((0..times).map(|time| if time == 0 && !is_known { step.clone() } else { again.clone() }));
        self
    }

    /// Replaces the stand-ins, either from the start or only for the last step.
    pub fn giving(mut self, given: Fixtures, is_from_start: bool) -> Self {
        if is_from_start {
            self.steps.iter_mut().for_each(|step| step.given = Fixtures::default());
            self.shared.given = Fixtures { state: self.shared.given.state, ..given };
        } else if let Some(last) = self.steps.last_mut() {
            last.given = given;
        }
        self
    }

    /// Adds a step from `last_step`, about a file that the history has named: the one at `index`, or the last.
    fn then_about(self, step: &Case, index: usize, times: usize) -> Self {
        let paths = Vec::from_iter(self.steps.iter().filter_map(slots::path_in));
        let step = match slots::path_in(step).zip(paths.get(index).or(paths.last())) {
            Some((old, new)) => slots::replaced(step, old, &slots::absolute(new)),
            None => step.clone(),
        };
        self.then(&step, times)
    }

    pub fn followed_by(self, followers: &[Case]) -> Self {
        let last = self.steps.last().and_then(|step| step.event);
        let others = followers.iter().filter(|step| step.event != last).take(FOLLOWERS_LIMIT);
        others.fold(self, |history, step| history.then(step, 1))
    }

    fn again(self, times: usize) -> Self {
        let last = self.last_step();
        self.then(&last, times)
    }

    fn after(mut self, first: &Case) -> Self {
        let mut first = first.clone();
        if first.given == self.shared.given {
            first.given = Fixtures::default();
        } else if let Some(next) = self.steps.first_mut() {
            // The first step's stand-ins would otherwise replace those that the rest were written for.
            let mut own = Fixtures { state: Default::default(), ..self.shared.given.clone() };
            own.add(&next.given);
            next.given = own;
        }
        self.steps.insert(0, first);
        self
    }

    fn cycled(mut self, length: usize) -> Self {
        self.steps = self.steps.iter().cycle().take(length.max(2 * self.steps.len())).cloned().collect();
        self
    }

    /// Makes the texts of each step from `first` on differ from those of the others.
    fn numbered(mut self, first: usize) -> Self {
        for (number, step) in self.steps.iter_mut().enumerate().skip(first) {
            for text in slots::event_texts(step) {
                // A file keeps its extension, and a command its program.
                let at = text.rfind('.').filter(|at| !text[*at..].contains([' ', '/'])).unwrap_or(text.len());
                text.insert_str(at, &number.to_string());
            }
        }
        self
    }

    fn paused(mut self, first: usize, pause: Duration) -> Self {
        self.steps.iter_mut().skip(first).for_each(|step| step.after = Some(Period(pause)));
        self
    }
}

/// Returns the case with its last step several times over.
pub fn repeated(case: &Case, times: usize) -> Case {
    History::of(case).again(times).into_case()
}

/// Returns the case's first `count` steps.
pub fn prefix(case: &Case, count: usize) -> Case {
    let mut history = History::of(case);
    history.steps.truncate(count);
    history.into_case()
}

/// Returns the case with only its last step, and the stand-ins that it meets.
pub fn last_alone(case: &Case) -> Case {
    let history = History::of(case);
    let step = history.last_step();
    let shared = Case { given: step.given.clone(), ..history.shared };
    History { shared, steps: vec![Case { given: Fixtures::default(), ..step }] }.into_case()
}

/// Returns one step of each event. What one event leaves behind often breaks the handler of another.
pub fn followers(others: &[Case]) -> Arc<[Case]> {
    let mut followers = others.to_vec();
    followers.sort_by_key(|step| step.event.map(EventKind::name));
    followers.dedup_by_key(|step| step.event);
    followers.into()
}

/// Returns the case twice over, or four times if it has one step.
pub fn doubled(case: &Case) -> Case {
    History::of(case).cycled(4).into_case()
}

pub type Extension<'a> = Box<dyn Fn(History) -> History + Send + Sync + 'a>;

/// Returns every way of a tier to make a longer history. `others` are steps that the hook treats differently.
pub fn all<'a>(length: usize, others: &[Case], words: &Dictionary, tier: Tier) -> Vec<Extension<'a>> {
    let longest = words.thresholds(THRESHOLD_LIMIT).pop().unwrap_or(0).max(USUAL_REPEATS);
    let mut all: Vec<Extension<'a>> = Vec::new();
    if tier < 2 && (tier == 0 || longest > USUAL_REPEATS) {
        let times = if tier == 0 { USUAL_REPEATS } else { longest + 1 };
        all.push(Box::new(move |history| history.again(times)));
        all.push(Box::new(move |history| history.again(times).numbered(length)));
        if length > 1 {
            all.push(Box::new(move |history| history.cycled(times)));
        }
    }
    if tier == 0 {
        for pause in PAUSES {
            all.push(Box::new(move |history| history.again(5).paused(length, pause)));
        }
    }
    let followers = followers(others);
    for other in others.iter().cloned().map(Arc::new) {
        let mut add = |extend: fn(History, &Case, usize) -> History| {
            let (other, followers) = (other.clone(), followers.clone());
            all.push(Box::new(move |history| extend(history, &other, longest).followed_by(&followers)));
        };
        match tier {
            0 => add(|history, other, _| history.then_about(other, usize::MAX, 1)),
            1 => {
                add(|history, other, _| history.then_about(other, 0, 3));
                add(|history, other, _| history.after(other));
                add(|history, other, _| history.again(5).then(other, 1));
            }
            _ => {
                add(|history, other, _| history.then(other, 1).cycled(0));
                add(|history, other, _| history.again(5).numbered(1).then_about(other, usize::MAX, 2));
                add(|history, other, longest| history.again(longest).then(other, 2));
                add(|history, other, _| {
                    let length = history.steps.len();
                    history.then(other, 1).paused(length, PAUSES[2])
                });
            }
        }
    }
    all
}

pub fn random(case: &Case, others: &[Case], rng: &mut Rng) -> Case {
    let mut history = History::of(case);
    let (length, other) = (history.steps.len(), rng.choice(others));
    let (index, has_room) = (rng.usize(..length), length < RANDOM_STEPS_LIMIT);
    match (rng.u8(..10), other) {
        (0, _) if length > 1 => drop(history.steps.remove(index)),
        (1, _) if length > 1 => history.steps.swap(index, rng.usize(..length)),
        (2, _) if length > 1 => history.steps[index].after = rng.choice(PAUSES).map(Period),
        (3, Some(other)) if has_room => history = history.after(other),
        (4, _) if has_room => history = history.again(1).numbered(length),
        (7, Some(other)) if has_room => history = history.then(other, 1),
        (5, _) if has_room => history = history.again(rng.usize(1..6)),
        (6, _) if length < RANDOM_STEPS_LIMIT / 2 => history = history.cycled(0),
        (_, Some(other)) if has_room => history = history.then_about(other, index, rng.usize(1..3)),
        _ => {}
    }
    history.into_case()
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    #[test]
    fn a_repeated_step_does_not_put_the_given_state_back() {
        let text = "event = 'stop'\nexpect = 'any'\ngiven = { state.session.n = '1', files.a = 'b' }";
        let case = Case::parse(Path::new("case.toml"), text).unwrap();
        let longer = repeated(&case, 2);
        assert_eq!((&longer.given, longer.steps.len()), (&case.given, 3));
        assert!(longer.steps.iter().all(|step| step.given.is_empty()));
        assert_eq!(prefix(&longer, 1), case);
    }
}
