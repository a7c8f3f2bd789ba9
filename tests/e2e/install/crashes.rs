//! `kill -9` at any moment leaves stores that the next run can use.

use std::{process::Stdio, time::Instant};

use super::*;

#[test]
fn no_kill_leaves_a_store_that_the_next_run_cannot_use() {
    let mut random = fastrand::Rng::with_seed(7);
    let mut killed = 0;
    for round in 0..67 {
        let (fixture, version) = (if round % 4 == 0 { Fixture::cold() } else { Fixture::new() }, "1.0");
        fixture.write("a.wasm", plain(version));
        let add: &[&str] =
            if round % 2 == 0 { &["add", "a.wasm", "-y"] } else { &["add", "a.wasm", "-y", "--user"] };
        for (args, status) in [(add, 0), (&["trust", "-y"], 0), (&["call", "stop"], 1)] {
            if args[0] == "trust" {
                let config =
                    std::fs::read_to_string(fixture.project.join("hookcage.toml")).unwrap_or_default();
                fixture.write("hookcage.toml", config + "[[hook]]\nuse = 'b.wasm'\n");
                fixture.write("b.wasm", plain("2.0"));
            }
            // The moment is drawn from the time that a run takes on this machine, as it is loaded now.
            let start = Instant::now();
            fixture.run(&["list"]).expect(0);
            let delay = start.elapsed().mul_f64(random.f64() * 2.5);
            let mut command = fixture.command(args);
            let mut child =
                command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
            std::thread::sleep(delay);
            child.kill().unwrap();
            killed += usize::from(child.wait().unwrap().code().is_none());
            // Whatever the kill left must load as it is, and then the command must finish its work.
            assert_ne!(fixture.run(&["call", "stop"]).status, Some(2), "round {round}, after {args:?}");
            fixture.run(args).expect(status);
        }
        assert_eq!(running(&fixture), json!([version, "2.0"]), "round {round}");
        fixture.run(&["log"]).expect(0);
    }
    println!("{killed} of 201 runs were killed before their end");
    assert!(killed >= 30, "only {killed} runs were killed before their end");
}
