//! Chains of hooks in any order, through the library's public API.

use std::{cell::RefCell, sync::Arc};

use futures::future::BoxFuture;
use hookcage::{Consent, Event, Host, Options, Person, Question, Verdict};
use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed, TestRunner},
};
use serde_json::json;

use super::hooks::*;

#[derive(Clone, Debug)]
enum Role {
    /// Holds a value with this letter: it denies, asks a person who says no, or crashes.
    Guard(&'static str, String),
    Append(String),
    /// Puts the second text in the place of a value that holds the first.
    Swap(String, String),
    /// Asks a person, who says yes, with a letter added.
    Offer(String),
}

impl Role {
    fn config(&self) -> String {
        match self {
            Self::Guard(answer, sign) => format!("when = '{sign}', answer = '{answer}', text = 'no'"),
            Self::Append(more) => format!("answer = 'modify', append = '{more}'"),
            Self::Swap(sign, new) => format!("when = '{sign}', answer = 'modify', value.command = '{new}'"),
            Self::Offer(more) => format!("answer = 'escalate', text = 'yes', append = '{more}'"),
        }
    }

    fn holds(&self, value: &str) -> bool {
        matches!(self, Self::Guard(_, sign) if value.contains(sign))
    }

    fn change(&self, value: String) -> String {
        match self {
            Self::Append(more) | Self::Offer(more) => value + more,
            Self::Swap(sign, new) if value.contains(sign) => new.clone(),
            _ => value,
        }
    }
}

fn role() -> impl Strategy<Value = Role> {
    const LETTER: &str = "[W-Z]";
    let answer = proptest::sample::select(&["deny", "escalate", "panic"]);
    prop_oneof![
        2 => (answer, LETTER).prop_map(|(answer, sign)| Role::Guard(answer, sign)),
        1 => LETTER.prop_map(Role::Append),
        1 => (LETTER, LETTER).prop_map(|(sign, new)| Role::Swap(sign, new)),
        1 => LETTER.prop_map(Role::Offer),
    ]
}

/// Says what the hook's reason tells it to.
struct Obliging;

impl Person for Obliging {
    fn tell(&self, _: &str) {}

    fn ask<'a>(&'a self, question: &'a Question) -> BoxFuture<'a, Consent> {
        Box::pin(async { if question.reason == "yes." { Consent::Yes } else { Consent::No } })
    }
}

/// Checks a property of the hooks, the first value, and the value that was let through, if any was.
fn for_any_chain(seed: u64, property: impl Fn(&[Role], String, Option<String>) -> bool) {
    let fixture = machine();
    // The binary compiles the probe, which a test's process cannot.
    fixture.run(&["inspect", fixture.home.join("probe.wasm").to_str().unwrap()]).expect(0);
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let _inside = runtime.enter();
    let mut options = Options::default();
    (options.home, options.config) = (Some(fixture.home.clone()), Some(fixture.config("version = 1")));
    options.one_shot = true;
    let session = Host::new(options).unwrap().session("test", &fixture.project, Arc::new(Obliging));
    let config =
        Config { cases: 96, rng_seed: RngSeed::Fixed(seed), failure_persistence: None, ..Config::default() };
    let chains = (proptest::collection::vec(role(), 1..6), "[W-Z]?");
    let allowed = RefCell::new(Vec::new());
    let result = TestRunner::new(config).run(&chains, |(roles, first)| {
        let entry =
            |(at, role): (usize, &Role)| Kind::Wasm.hook(&format!("h{at}"), "pre_tool_call", &role.config());
        fixture.config(roles.iter().enumerate().map(entry).collect::<String>());
        let event = Event::pre_tool_call("dev.shell", json!({ "command": first }));
        let outcome = runtime.block_on(session.job("").dispatch(event));
        prop_assert!(outcome.calls[0].fuel.is_some(), "no hook ran: {outcome:?}");
        allowed.borrow_mut().push(outcome.verdict == Verdict::Allow);
        let last = outcome.value.map_or(first.clone(), |value| value["command"].as_str().unwrap().to_owned());
        prop_assert!(property(&roles, first, (outcome.verdict == Verdict::Allow).then_some(last)));
        Ok(())
    });
    result.unwrap();
    let allowed = allowed.into_inner();
    assert!(allowed.contains(&true) && allowed.contains(&false), "every chain came to the same verdict");
}

#[test]
fn no_order_of_hooks_lets_a_value_through_that_a_guard_in_it_would_deny() {
    for_any_chain(1, |roles, _, through| {
        through.is_none_or(|value| !roles.iter().any(|role| role.holds(&value)))
    });
}

#[test]
fn a_value_that_no_guard_holds_gets_through_with_each_change_made_once() {
    for_any_chain(2, |roles, first, through| {
        let last =
            roles.iter().try_fold(first, |value, role| (!role.holds(&value)).then(|| role.change(value)));
        through == last.filter(|value| !roles.iter().any(|role| role.holds(value)))
    });
}
