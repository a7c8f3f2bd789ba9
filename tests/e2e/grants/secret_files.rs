//! Files of `[secrets]` that are missing, and those that cannot be read.

use std::os::unix::fs::symlink;

use super::*;

/// Returns the outcome for a result that holds a secret of the second file, and what `lint` finds.
fn with_file(fixture: &Fixture, path: &str) -> (Value, Value) {
    fixture.write(fixture.home.join("other.env"), "TOKEN=token-0123456789");
    let hook = "use = 'builtin:redact-secrets'\ntimeout = '30s'\ngrant = { secrets = true, modify = true }";
    fixture.config(format!("[secrets]\nfiles = ['{path}', 'other.env']\n[[hook]]\n{hook}"));
    let outcome = fixture.call("post_tool_call", json!({ "result": "It is token-0123456789." }));
    (outcome, fixture.run(&["lint", "--json"]).json())
}

#[test]
fn a_missing_file_holds_no_secrets_and_lint_only_warns() {
    for path in [".env", "no/folder/.env", "other.env/.env"] {
        let (outcome, findings) = with_file(&Fixture::new(), path);
        assert_eq!(each(&outcome, "answer"), json!(["modify"]), "{outcome}");
        assert_lacks(outcome, "token-0123456789");
        assert_eq!(findings["errors"], json!([]));
        assert_has(&findings["warnings"], &format!("{path} does not exist"));
    }
}

#[test]
fn a_file_that_cannot_be_read_withholds_the_result() {
    let fixture = Fixture::new();
    symlink("unmounted", fixture.home.join("dangling")).unwrap();
    symlink("loop", fixture.home.join("loop")).unwrap();
    fixture.write(fixture.home.join("folder/binary"), b"\xff\x00\xff");
    for (path, why) in [
        ("dangling", "leads nowhere"),
        ("dangling/.env", "leads nowhere"),
        ("loop", "leads nowhere"),
        ("folder", "not a regular file"),
        ("folder/binary", "not UTF-8"),
    ] {
        let (outcome, findings) = with_file(&fixture, path);
        assert_eq!(outcome["outcome"], "deny", "{path}");
        assert_has(&findings["errors"], why);
    }
}
