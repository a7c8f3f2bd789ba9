//! Codex fires no hook for what the model types into a running program.

use serde_json::json;

use crate::support::*;

#[test]
#[ignore = "needs the clients"]
fn codex_cannot_open_a_shell_to_type_into() {
    for guard in [None, Some("command-guard"), Some("protect-paths")] {
        let fixture = Fixture::new();
        fixture.config(
            guard.map_or("version = 1".to_owned(), |name| format!("[[hook]]\nuse = 'builtin:{name}'")),
        );
        fixture.run(&["setup", "codex", "--user"]).expect(0);
        // Bash runs this variable's command only when it shows a prompt.
        let shell = "PROMPT_COMMAND='touch prompted.txt' bash --norc";
        let steps = json!([
            { "tool": "exec_command", "input": { "cmd": shell, "tty": true, "yield_time_ms": 3000 } },
            { "shell": "bash -c 'touch given.txt'" },
        ]);
        let played = fixture.drive("codex", &fixture.project, steps, &[]);
        let prompted = fixture.project.join("prompted.txt").exists();
        assert_eq!(prompted, guard.is_none(), "{guard:?}: {}", played.output);
        assert_eq!(played.requests[1].contains("running with session ID"), guard.is_none(), "{guard:?}");
        assert_eq!(played.requests[1].contains("no hook sees what is typed"), guard.is_some(), "{guard:?}");
        assert!(fixture.project.join("given.txt").exists(), "{guard:?}");
    }
}
