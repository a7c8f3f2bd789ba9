//! Large honest work passes the guards and the redactor together, with their default limits.

use serde_json::{Value, json};

use crate::{adapt::payload, support::*};

fn guarded(protect_paths: &str) -> Fixture {
    let mut fixture = Fixture::new();
    fixture.env("PASSWORD", "fake-password");
    fixture.config(format!(
        "[secrets]\nenv = ['PASSWORD']\n[[hook]]\nuse = 'builtin:command-guard'\n\
         [[hook]]\nuse = 'builtin:redact-secrets'\ngrant = {{ secrets = true, modify = true }}\n\
         [[hook]]\nuse = 'builtin:protect-paths'\n{protect_paths}"
    ));
    fixture
}

/// Sends a captured payload, with `json` at `pointer`. Checks that hooks answered, and that none failed.
#[track_caller]
fn send(fixture: &Fixture, name: &str, pointer: &str, json: &str) -> Value {
    let (mut payload, before) = (payload(fixture, name), fixture.audit().len());
    *payload.pointer_mut(pointer).unwrap() = FILLER.into();
    payload["tool_use_id"] = format!("call-{before}").into();
    let payload = payload.to_string().replace(&format!("\"{FILLER}\""), json);
    let agent = name.split('/').next().unwrap();
    let answer = Run::of(&mut fixture.command(&["adapt", agent]), payload).expect(0).json();
    let calls = fixture.audit().split_off(before);
    assert!(!calls.is_empty() && calls.iter().all(|call| call["failure"].is_null()), "{calls:?}");
    answer
}

#[track_caller]
fn shell(fixture: &Fixture, command: &str) -> Value {
    send(fixture, "claude/PreToolUse-shell", "/tool_input/command", &json!(command).to_string())
}

fn each(count: usize, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect()
}

fn rows(last: &str) -> String {
    format!("[{}{{\"id\":0,\"v\":\"{last}\"}}]", each(134_999, |id| format!("{{\"id\":{id},\"v\":\"ok\"}},")))
}

#[test]
fn a_result_of_135_000_rows_arrives_and_loses_only_its_secrets() {
    let (fixture, name) = (guarded(""), "claude/PostToolUse-mcp");
    assert_eq!(send(&fixture, name, "/tool_response", &rows("ok")), json!({}));
    let secrets = format!("fake-password ghp_{}", "FAKE".repeat(9));
    let answer = send(&fixture, name, "/tool_response", &rows(&secrets));
    let clean = rows("[redacted:PASSWORD] [redacted:github-token]");
    assert!(answer.to_string().contains(&clean), "{:.500}", answer.to_string());
}

#[test]
fn arguments_of_135_000_rows_and_a_result_of_a_million_numbers_pass() {
    let fixture = guarded("");
    assert_eq!(send(&fixture, "claude/PreToolUse-mcp", "/tool_input/text", &rows("ok")), json!({}));
    let numbers = format!("[{}1]", "1,".repeat(1_000_000));
    assert_eq!(send(&fixture, "claude/PostToolUse-mcp", "/tool_response", &numbers), json!({}));
}

fn assert_write_passes(mebibytes: usize) {
    let line = r#"    let text = \"a\\tb\"; // thirty-two\n"#;
    let content = format!("\"{}\"", line.repeat((mebibytes << 20) / 37));
    for name in ["claude/PreToolUse-write", "claude/PostToolUse-write"] {
        assert_eq!(send(&guarded(""), name, "/tool_input/content", &content), json!({}));
    }
}

#[test]
fn a_write_of_8_mebibytes_passes() {
    assert_write_passes(8);
}

#[test]
#[ignore = "slow"]
fn a_write_of_14_mebibytes_passes() {
    assert_write_passes(14);
}

#[test]
fn an_unquoted_heredoc_of_600_kb_passes_and_is_still_read() {
    let fixture = guarded("");
    let body = "to=$HOME/${dir:-out} \\$kept\n".repeat(22_000);
    assert_eq!(shell(&fixture, &format!("cat > run.sh <<EOF\n{body}EOF")), json!({}));
    assert_has(shell(&fixture, &format!("cat > run.sh <<EOF\n{body}$(cat .env)\nEOF")), "may hold secrets");
}

#[test]
fn long_lists_of_files_pass() {
    let fixture = guarded("");
    let diff =
        each(3000, |n| format!("--- a/src/m{n}/lib.rs\n+++ b/src/m{n}/lib.rs\n@@ -1 +1 @@\n-old\n+new\n"));
    assert_eq!(shell(&fixture, &format!("git apply <<'EOF'\n{diff}EOF")), json!({}));
    let files = each(5000, |n| format!(" src/m{n}/lib.rs"));
    for program in ["git add", "rm", "rustfmt", "sed -i s/a/b/"] {
        assert_eq!(shell(&fixture, &format!("{program}{files}")), json!({}), "{program}");
    }
}

#[test]
fn a_patch_of_500_files_passes_1000_patterns_of_any_shape_unless_one_matches() {
    for shape in ["./src/gen#", "gen#", "*.gen#", "*gen#*", "src/**/gen#/*.rs"] {
        let patterns: Value = (0..1000).map(|n| shape.replace('#', &n.to_string())).collect();
        let fixture = guarded(&format!("config.no_write = {patterns}"));
        let patch = |last: &str| {
            let files = each(499, |n| match n % 2 {
                0 => format!("*** Add File: src/module{n}/file_{n}.rs\n+new\n"),
                _ => format!("*** Delete File: lib/module{n}/file_{n}.rs\n"),
            });
            let patch = json!(format!("*** Begin Patch\n{files}*** Add File: {last}\n+new\n*** End Patch\n"));
            send(&fixture, "codex/PreToolUse-patch", "/tool_input/command", &patch.to_string())
        };
        assert_eq!(patch("src/last.rs"), json!({}), "{shape}");
        assert_has(patch("src/gen999/a.gen999/gen999/b.rs"), "no_write");
    }
}
