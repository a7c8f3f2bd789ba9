//! `kill -9` at any moment leaves stores that the next run can use.

use std::{os::unix::process::ExitStatusExt, process::Stdio, time::Instant};

use rustix::process::Signal;

use super::*;

#[test]
fn no_kill_leaves_a_store_that_the_next_run_cannot_use() {
    assert_survives_kills(8, 3);
}

#[test]
#[ignore = "slow"]
fn no_kill_in_two_hundred_leaves_a_store_that_the_next_run_cannot_use() {
    assert_survives_kills(67, 10);
}

/// Plays `least_rounds` rounds, and more until each command has been killed `least_kills` times.
fn assert_survives_kills(least_rounds: usize, least_kills: usize) {
    let mut random = fastrand::Rng::with_seed(7);
    let (mut round, mut kills) = (0, [0; 3]);
    while round < least_rounds || kills.iter().any(|count| *count < least_kills) {
        assert!(round < 20 * least_rounds, "add, trust and call were killed only {kills:?} times");
        let fixture = if round % 4 == 0 { Fixture::cold() } else { Fixture::new() };
        fixture.write("a.wasm", plain("1.0"));
        let add: &[&str] =
            if round % 2 == 0 { &["add", "a.wasm", "-y"] } else { &["add", "a.wasm", "-y", "--user"] };
        let commands = [(add, 0), (&["trust", "-y"], 0), (&["call", "stop"], 1)];
        for ((args, status), killed) in commands.into_iter().zip(&mut kills) {
            if args[0] == "trust" {
                let config =
                    std::fs::read_to_string(fixture.project.join("hookcage.toml")).unwrap_or_default();
                fixture.write("hookcage.toml", config + "[[hook]]\nuse = 'b.wasm'\n");
                fixture.write("b.wasm", plain("2.0"));
            }
            // The delay is drawn from the time that a run takes on this machine, as it is loaded now.
            let start = Instant::now();
            fixture.run(&["list"]).expect(0);
            let delay = start.elapsed().mul_f64(random.f64() * 2.5);
            let mut command = fixture.command(args);
            let mut child =
                command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
            std::thread::sleep(delay);
            child.kill().unwrap();
            let ended = child.wait().unwrap();
            if ended.signal() == Some(Signal::KILL.as_raw()) {
                *killed += 1;
            } else {
                assert_eq!(ended.code(), Some(status), "round {round}: {args:?} ended with {ended}");
            }
            // Whatever the kill left must load as it is, and then the command must finish its work.
            // Only an interrupted `add` may leave no hook that objects.
            let next = fixture.run(&["call", "stop"]);
            let is_sound = next.status == Some(1) || (next.status == Some(0) && args[0] == "add");
            assert!(is_sound, "round {round}, after {args:?}: {next:?}");
            fixture.run(args).expect(status);
        }
        assert_eq!(running(&fixture), json!(["1.0", "2.0"]), "round {round}");
        fixture.run(&["log"]).expect(0);
        round += 1;
    }
}
