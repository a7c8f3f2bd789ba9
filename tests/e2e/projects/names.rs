//! A project's folder has a name that a stranger chose.

use super::*;

#[test]
fn a_newline_in_a_project_s_path_forges_no_line() {
    let mut fixture = Fixture::new();
    fixture.project = fixture.root.join("a\nFORGED\u{2028}\u{1b}[2K");
    write_config(&fixture, &fixture.project, &format!("approvals.via = 'queue'\n{CHECK}"));
    fixture.write(".git/HEAD", "");
    let commands = [
        "list",
        "lint",
        "trust --yes",
        "list",
        "lint",
        "add probe.wasm --name second --yes",
        "update --yes",
        "remove second --yes",
        "setup claude --project",
        "setup buzz --project",
        "doctor claude",
        "setup claude --project --undo",
        "trust --ignore --yes",
        "list",
        "trust --revoke --yes",
        "call stop",
    ];
    let mut all = String::new();
    for command in commands {
        let run = fixture.run(&Vec::from_iter(command.split(' ')));
        let output = run.stdout + &run.stderr;
        assert!(output.lines().all(|line| !line.trim_start().starts_with("FORGED")), "{command}: {output}");
        all += &output;
    }
    fixture.write("hookcage.toml", "[[");
    all += &fixture.run(&["lint"]).stdout;
    all += Claude::new(&fixture).shell(&fixture.project, "ls")["systemMessage"].as_str().unwrap();
    assert_has(&all, r"a\nFORGED\u{2028}\u{1b}[2K/hookcage.toml");
    assert_lacks(&all, "\nFORGED");
}
