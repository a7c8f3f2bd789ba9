//! What every command has in common.

use std::process::Stdio;

use crate::{decisions::hooks::at_terminal, support::*};

fn commands(fixture: &Fixture) -> Vec<String> {
    let help = fixture.run(&["--help"]).expect(0).stdout;
    let list = help.split("Commands:\n").nth(1).unwrap().split("\n\n").next().unwrap();
    let names = list.lines().filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    names.filter(|name| !["", "help"].contains(name)).map(str::to_owned).collect()
}

#[test]
fn each_command_has_an_example_and_a_completion() {
    let fixture = Fixture::new();
    let scripts = ["bash", "zsh", "fish"].map(|shell| fixture.run(&["completions", shell]).expect(0).stdout);
    Run::of(fixture.program("bash").arg("-n"), scripts[0].clone()).expect(0);
    let commands = commands(&fixture);
    assert!(commands.len() > 20);
    for command in commands {
        let help = fixture.run(&[&command, "--help"]).expect(0).stdout;
        assert_has(help.split("Example").nth(1).unwrap_or_default(), &format!("hookcage {command}"));
        scripts.iter().for_each(|script| assert_has(script, &command));
    }
}

#[test]
fn no_color_takes_the_colour_out() {
    let mut fixture = Fixture::new();
    fixture.env("TERM", "xterm");
    assert_has(at_terminal(&fixture, "", &["--help"]).stdout, "\x1b[");
    fixture.env("NO_COLOR", 1);
    for (args, status) in [
        (&["--help"][..], 0),
        (&["adapt", "--help"], 0),
        (&["lst"], 2),
        (&["doctor"], 0),
        (&["call", "stop", "--hook", "builtin:runaway"], 0),
    ] {
        assert_lacks(at_terminal(&fixture, "", args).expect(status).stdout, "\x1b[");
    }
}

#[test]
fn a_closed_pipe_ends_a_command_quietly() {
    let fixture = Fixture::new();
    fixture.run(&["add", "builtin:todo-gate", "--user", "--yes"]).expect(0);
    fixture.run(&["call", "stop"]).expect(0);
    let commands = [
        "--help",
        "completions bash",
        "list",
        "list --json",
        "lint --schema",
        "inspect builtin:todo-gate",
        "call stop",
        "log",
        "log --json",
        "log --stats",
        "log --follow",
        "replay",
        "adapt claude Stop",
        "demo",
    ];
    for command in commands {
        let (_, closed) = std::io::pipe().unwrap();
        let mut run = fixture.command(&command.split(' ').collect::<Vec<_>>());
        let ended = run.stdin(Stdio::null()).stdout(closed).output().unwrap();
        assert_eq!(ended.status.code(), Some(0), "{command}: {ended:?}");
        let stderr = String::from_utf8_lossy(&ended.stderr);
        assert!(!stderr.contains("pipe"), "{command}: {stderr}");
        assert_no_panic(&stderr);
    }
}
