//! Files of `[secrets]`: who may read them, and those that are missing or cannot be read.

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
    fixture.write(fixture.home.join("folder/keys.json"), "{\n  \"a\": \"b\"\n  \"c\": \"d\"\n}");
    fixture.write(fixture.home.join("folder/long"), format!("KEY={}", "Ab1".repeat(100_000)));
    for (path, why) in [
        ("folder/keys.json", "line 3"),
        ("folder/long", "longer than the limit of 64"),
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

#[test]
fn one_list_of_secret_files_serves_the_read_grant_commands_and_protect_paths() {
    let fixture = machine();
    let names = ["config/keys.txt", "link", ".pgpass", "terraform.tfstate", ".npmrc", ".env"];
    for name in names.iter().filter(|name| **name != "link") {
        fixture.write(name, "KEY=Zq81mXv0KaT5");
    }
    symlink("config/keys.txt", fixture.project.join("link")).unwrap();
    let sources = format!("[secrets]\nfiles = [{:?}]\n", fixture.project.join("config/keys.txt"));
    for name in names {
        let steps = json!([["read", name], ["run", "full", name]]);
        let hook = entry("read = true, commands.full = ['cat']", &steps);
        fixture.config(format!("{sources}{hook}\n[[hook]]\nuse = 'builtin:protect-paths'"));
        let outcome = fixture.call("job_start", json!({ "input": format!("Look at @{name}.") }));
        assert_eq!(outcome["calls"][0]["reason"].to_string().matches(REFUSED).count(), 2, "{outcome}");
        assert_eq!(outcome["outcome"], if name == "link" { "allow" } else { "escalate" }, "{name}");
        assert_eq!(
            fixture.call("pre_tool_call", shell_event(&format!("cat {name}")))["outcome"],
            "deny",
            "{name}"
        );
    }
}

#[test]
fn the_longest_secret_costs_little_memory() {
    let (fixture, mut random) = (Fixture::new(), fastrand::Rng::with_seed(1));
    let secret: String = std::iter::repeat_with(|| random.alphanumeric()).take(64 * 1024).collect();
    fixture.write(fixture.home.join("long"), format!("KEY={secret}"));
    with_file(&fixture, "long");
    let mut limited =
        fixture.after("ulimit -d 150000", &["call", "post_tool_call", "--json", "--event", "-"]);
    let outcome = Run::of(&mut limited, json!({ "result": format!("<{secret}>") }).to_string()).json();
    assert_eq!(outcome["value"], "<[redacted:KEY]>");
}
