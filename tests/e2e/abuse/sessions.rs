//! Many sessions in one agent, with hostile hooks among honest ones.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::{Usage, assert_flat, is_full};
use crate::{sandbox::guest::*, support::*};

/// The size of a run.
#[derive(Clone, Copy)]
struct Load {
    sessions: usize,
    hostile_timeout: &'static str,
    /// The length of the loop of the hook `thorough`. It computes for several time slices, and so
    /// must share the processor with the hostile hooks.
    iterations: u32,
}

/// Ten sessions with seven hooks each make more calls at once than the 64 that the instance pool holds.
const LIGHT: Load = Load { sessions: 10, hostile_timeout: "50ms", iterations: 1_000_000 };
const HEAVY: Load = Load { sessions: 100, hostile_timeout: "200ms", iterations: 5_000_000 };

fn config(fixture: &Fixture, Load { hostile_timeout, iterations, .. }: Load) -> String {
    let (honest, hostile) = if is_full() { ("2500ms", "2500ms") } else { ("80s", hostile_timeout) };
    let counting = format!(
        "(loop (br_if 0 (i32.ne (local.tee $n (i32.add (local.get $n) (i32.const 1))) (i32.const {iterations}))))"
    );
    let thorough = Guest { body: &counting, ..Guest::saying("Checked.") };
    let filling = Guest::doing(
        "(drop (memory.grow (i32.const 15))) (loop (memory.fill (i32.const 0) (i32.const 1) (i32.const 1_000_000)) br 0)",
    );
    let guests = [
        ("spins", SPIN, hostile),
        ("fills", filling, hostile),
        ("honest", HONEST, honest),
        ("sleeps", SLEEP, hostile),
        ("bomb", BOMB, hostile),
        ("thorough", thorough, honest),
        ("traps", TRAP, hostile),
    ];
    let entries = guests.map(|(name, guest, timeout)| {
        format!("[[hook]]\nuse = {:?}\ntimeout = '{timeout}'\n{ENDLESS_FUEL}\n", guest.write(fixture, name))
    });
    entries.concat() + "[stop]\nmax_rejections = 1"
}

#[test]
fn many_sessions_with_hostile_hooks_lose_no_honest_answer_and_leak_nothing() {
    assert_sessions_survive_hostile_hooks(if is_full() { HEAVY } else { LIGHT });
}

#[test]
#[ignore = "slow"]
fn a_hundred_sessions_with_hostile_hooks_lose_no_honest_answer_and_leak_nothing() {
    assert_sessions_survive_hostile_hooks(HEAVY);
}

fn assert_sessions_survive_hostile_hooks(load: Load) {
    let fixture = Fixture::new();
    fixture.config(config(&fixture, load));
    // Each reply fills the context, so that no conversation grows.
    let replies = vec![json!({ "say": "Done.", "tokens": 199_000 }); if is_full() { 5000 } else { 50 }];
    fixture.write("script.json", json!(replies).to_string());
    let mut client = Client::start(&fixture, &["--script", "script.json"]);
    let sessions: Vec<String> = (0..load.sessions).map(|_| client.session(&[])).collect();
    let end = Instant::now() + Duration::from_secs(if is_full() { 600 } else { 0 });
    let (mut rounds, mut samples, mut slowest) = (0, Vec::new(), Duration::ZERO);
    while rounds < 4 || Instant::now() < end {
        let start = Instant::now();
        let prompts: Vec<Value> =
            sessions.iter().map(|session| client.begin_prompt(session, "Go.")).collect();
        for id in prompts {
            assert_eq!(client.response(&id)["result"]["stopReason"], "end_turn");
        }
        slowest = slowest.max(start.elapsed());
        client.seen.clear();
        samples.extend(Usage::of(client.child.id()));
        rounds += 1;
    }
    for hook in ["honest", "thorough"] {
        let stats = fixture.run(&["log", "--stats", "--json", "--event", "stop", "--hook", hook]).json();
        println!("{rounds} rounds, the slowest of {slowest:.1?}: {stats}");
        // An objection, and then the one that is overruled.
        assert_eq!(stats["hooks"][0]["holds"], 2 * load.sessions * rounds);
    }
    assert_flat(&samples);
    assert_eq!(client.close(), Some(0));
}
