//! Whatever goes wrong, the agent gets one answer in time, and exit status 0.

use std::{
    fs::File,
    io::Write,
    os::{fd::OwnedFd, unix::net::UnixStream},
    process::{Child, Command, Stdio},
    time::Duration,
};

use serde_json::{Value, json};

use super::{claude_shell, fire, payload, permission, probing, send};
use crate::{
    decisions::hooks::{Kind, at_terminal, machine},
    support::*,
};

const GUARD: &str =
    "events = ['pre_tool_call']\nconfig = { answer = 'deny', when = 'forbidden', text = 'seen' }";

fn start(command: &mut Command) -> Child {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap()
}

/// Waits with standard input still open, and returns the only JSON value that was printed.
#[track_caller]
fn answer_of(mut child: Child) -> Value {
    let (_stdin, stdout) = (child.stdin.take(), child.stdout.take().unwrap());
    let reader = std::thread::spawn(move || std::io::read_to_string(stdout).unwrap());
    assert_eq!(eventually("it exits", || child.try_wait().unwrap()).code(), Some(0));
    serde_json::from_str(&reader.join().unwrap()).unwrap()
}

fn signal(child: &Child, name: &str) {
    assert!(
        Command::new("kill").args([&format!("-{name}"), &child.id().to_string()]).status().unwrap().success()
    );
}

fn assert_verdicts(fixture: &Fixture, args: &[&str]) -> Value {
    let held = send(fixture, args, claude_shell(fixture, "forbidden"));
    assert_has(&held["hookSpecificOutput"]["permissionDecisionReason"], "denied it: seen.");
    assert_eq!(*permission(&send(fixture, args, claude_shell(fixture, "harmless"))), Value::Null);
    held
}

fn locked(path: impl AsRef<std::path::Path>) -> File {
    let file = File::options().create(true).append(true).open(path).unwrap();
    file.lock().unwrap();
    file
}

#[test]
fn a_locked_log_costs_a_notice_and_neither_a_verdict_nor_a_line() {
    let fixture = probing(&format!("{GUARD}\n[log]\nevents = true"));
    let _locks = ["audit.jsonl", "events.jsonl"].map(|log| locked(fixture.home.join(log)));
    let notices = assert_verdicts(&fixture, &["claude"])["systemMessage"].take();
    assert_has(&notices, "audit.jsonl locked");
    assert_has(&notices, "events.jsonl locked");
    let call = fixture.run(&["call", "pre_tool_call", "--shell", "forbidden"]).expect(1);
    assert_has(call.stderr, "audit.jsonl locked");
    assert_eq!(column(&fixture.audit(), "answer"), json!(["deny", "allow", "deny"]));
}

#[test]
fn a_locked_session_file_costs_no_verdict() {
    let fixture = probing(GUARD);
    assert_verdicts(&fixture, &["claude"]);
    let _lock = locked(&files_below(&fixture.home.join("sessions"))[0]);
    let held = with_shortest_timeout(2000, |millis| {
        let args = ["claude", "--deadline", &format!("{millis}ms")];
        Some(send(&fixture, &args, claude_shell(&fixture, "forbidden")))
            .filter(|held| held.to_string().contains("seen."))
    });
    assert_has(&held["systemMessage"], "another process keeps it locked");
}

#[test]
fn a_fifo_in_place_of_any_store_costs_no_verdict() {
    let fixture = probing(&format!("{GUARD}\n[log]\nevents = true"));
    assert_verdicts(&fixture, &["claude"]);
    let mut stores = files_below(&fixture.home);
    stores
        .retain(|path| path.extension().is_some_and(|end| end == "json" || end == "jsonl" || end == "lock"));
    assert!(stores.len() >= 3, "{stores:?}");
    for store in stores.iter().chain([&fixture.home.join("pause.json")]) {
        let _ = std::fs::remove_file(store);
        assert!(Command::new("mkfifo").arg(store).status().unwrap().success());
        assert_verdicts(&fixture, &["claude"]);
        std::fs::remove_file(store).unwrap();
    }
}

#[test]
fn a_limit_on_file_size_costs_no_verdict() {
    let fixture = probing(GUARD);
    assert_verdicts(&fixture, &["claude"]);
    let call = claude_shell(&fixture, "forbidden").to_string();
    let answer = Run::of(&mut fixture.after("ulimit -f 0", &["adapt", "claude"]), call).expect(0).json();
    assert_has(&answer, "denied it: seen.");
    assert_has(&answer, "not being logged");
}

#[test]
fn standard_error_that_nobody_reads_costs_no_verdict() {
    let mut fixture = probing(GUARD);
    fixture.env("HOOKCAGE_HOOK_TIMEOUT_MS", "this is worth a notice");
    let (full, _unread) = UnixStream::pair().unwrap();
    full.set_nonblocking(true).unwrap();
    while (&full).write(&[0; 512]).is_ok() {}
    full.set_nonblocking(false).unwrap();
    let mut child = start(fixture.command(&["adapt", "claude"]).stderr(OwnedFd::from(full)));
    write!(child.stdin.as_ref().unwrap(), "{}", claude_shell(&fixture, "forbidden")).unwrap();
    drop(child.stdin.take());
    let answer = answer_of(child);
    assert_has(&answer, "denied it: seen.");
    assert_has(&answer["systemMessage"], "HOOKCAGE_HOOK_TIMEOUT_MS");
}

#[test]
fn a_payload_that_trickles_is_held_at_the_deadline() {
    let fixture = Fixture::new();
    let mut child = start(&mut fixture.command(&["adapt", "claude", "--deadline", "300ms"]));
    let mut stdin = child.stdin.take().unwrap();
    std::thread::spawn(move || {
        let _ = stdin.write_all(br#"{"hook_event_name":"PreToolUse","tool_input":""#);
        while stdin.write_all(b"x").is_ok() {
            std::thread::sleep(Duration::from_millis(10));
        }
    });
    let answer = answer_of(child);
    assert_eq!(permission(&answer), "deny");
    assert_has(answer, "deadline");
}

/// Starts `adapt` on a captured payload, and returns once its hook is being called. The hook never answers.
fn stalled(fixture: &Fixture, name: &str, event: &str) -> Child {
    let seen = fixture.write(fixture.home.join("seen"), "");
    // The Wasm hook comes first, so that wasmtime's own signal handlers are in place.
    fixture.config(
        Kind::Wasm.hook("first", event, "answer = 'allow'")
            + &Kind::Mcp.hook("slow", event, "record = 'seen', sleep = 80"),
    );
    let (agent, rest) = name.split_once('/').unwrap();
    let child = start(&mut fixture.command(&["adapt", agent, rest.split('-').next().unwrap()]));
    write!(child.stdin.as_ref().unwrap(), "{}", payload(fixture, name)).unwrap();
    eventually("the hook is called", || (!fixture.read(&seen).is_empty()).then_some(()));
    child
}

#[test]
fn a_fatal_signal_holds_the_call_in_the_agent_s_dialect() {
    let fixture = machine();
    for (name, payload, pointer) in [
        ("ABRT", "claude/PreToolUse-shell", "/hookSpecificOutput/permissionDecision"),
        ("SEGV", "codex/PreToolUse-shell", "/hookSpecificOutput/permissionDecision"),
        ("BUS", "gemini/BeforeTool-shell", "/decision"),
        ("ILL", "copilot/preToolUse-shell", "/permissionDecision"),
        ("TERM", "claude/PreToolUse-read", "/hookSpecificOutput/permissionDecision"),
    ] {
        let child = stalled(&fixture, payload, "pre_tool_call");
        signal(&child, name);
        assert_eq!(answer_of(child).pointer(pointer).unwrap(), "deny", "{name}");
    }
}

#[test]
fn an_abort_withholds_a_result_in_its_own_shape_and_lets_a_stop_go() {
    let fixture = machine();
    let child = stalled(&fixture, "claude/PostToolUse-shell", "post_tool_call");
    signal(&child, "ABRT");
    let replacement = answer_of(child)["hookSpecificOutput"]["updatedToolOutput"].take();
    assert_has(&replacement["stdout"], "was withheld");
    assert_eq!(replacement["interrupted"], false);
    let child = stalled(&fixture, "claude/Stop-first", "job_end");
    signal(&child, "ABRT");
    let answer = answer_of(child);
    assert_eq!(answer["decision"], Value::Null);
    assert_has(&answer["systemMessage"], "crashed");
}

#[test]
fn a_stack_overflow_holds_the_call() {
    let fixture = probing("config.answer = 'allow'");
    let nested = format!("{}{}", "[".repeat(120), "]".repeat(120));
    let call = filled(claude_shell(&fixture, FILLER), &format!(r#"","deep":{nested},"end":""#));
    // How much stack the call needs depends on the build.
    let mut answers = [128, 96, 64, 48, 32].into_iter().map(|kib| {
        let mut command = fixture.after(&format!("ulimit -s {kib}"), &["adapt", "claude"]);
        Run::of(&mut command, call.as_str()).expect(0).json()
    });
    let answer = answers.find(|answer| *answer != json!({})).unwrap();
    assert_eq!(permission(&answer), "deny");
    assert_has(answer, "crashed");
}

#[test]
fn a_process_that_makes_no_progress_holds_the_call_when_its_alarm_rings() {
    let fixture = machine();
    let child = stalled(&fixture, "claude/PreToolUse-shell", "pre_tool_call");
    signal(&child, "ALRM");
    assert_has(&answer_of(child)["hookSpecificOutput"]["permissionDecisionReason"], "stuck at its deadline");
}

#[test]
fn a_guest_s_trap_is_still_the_hook_s_own_failure() {
    let fixture = probing("on_timeout = 'allow'\nconfig.answer = 'panic'");
    assert_eq!(*permission(&fire(&fixture, "claude/PreToolUse-shell")), Value::Null);
    assert_eq!(column(&fixture.audit(), "failure"), json!(["trap"]));
}

/// A result of Claude Code's shell tool with this JSON text inside the quotes of its `stdout`. The event's name
/// comes last.
fn result_with(fixture: &Fixture, text: &str) -> String {
    let mut result = payload(fixture, "claude/PostToolUse-shell");
    result["tool_response"]["stdout"] = FILLER.into();
    let name = result.as_object_mut().unwrap().shift_remove("hook_event_name").unwrap();
    result["hook_event_name"] = name;
    filled(result, text)
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "only Linux enforces `ulimit -d`")]
fn running_out_of_memory_withholds_the_result() {
    let fixture = Fixture::new();
    let rows = format!(r#"","rows":[{}0],"end":""#, "0,".repeat(1_500_000));
    for (text, why) in [(rows, "ran out of memory"), ("x".repeat(60 << 20), "not enough memory")] {
        let mut command = fixture.after("ulimit -d 50000", &["adapt", "claude"]);
        let answer = Run::of(&mut command, result_with(&fixture, &text)).expect(0).json();
        assert_has(&answer["hookSpecificOutput"]["updatedToolOutput"]["stdout"], why);
    }
}

#[test]
fn a_payload_past_the_limit_is_read_to_its_end_and_refused_by_the_limit_s_name() {
    let (fixture, text) = (Fixture::new(), "x".repeat(129 << 20));
    let refuse = |payload: &str| {
        let child = start(&mut fixture.command(&["adapt", "claude"]));
        child.stdin.as_ref().unwrap().write_all(payload.as_bytes()).unwrap();
        let answer = answer_of(child);
        assert_has(&answer["systemMessage"], "larger than the limit of 128");
        assert_lacks(&answer, "xxxx");
        answer
    };
    let replacement = refuse(&result_with(&fixture, &text))["hookSpecificOutput"]["updatedToolOutput"].take();
    assert_has(&replacement["stdout"], "was withheld");
    assert_eq!((&replacement["stderr"], &replacement["interrupted"]), (&json!(""), &json!(false)));
    let call = filled(claude_shell(&fixture, FILLER), &text);
    assert_eq!(permission(&refuse(&call[..call.len() - 1000])), "deny");
}

#[test]
fn in_a_pause_nothing_that_goes_wrong_holds_anything() {
    let fixture = probing("config.answer = 'deny'");
    at_terminal(&fixture, "", &["pause", "10m"]).expect(0);
    let call = claude_shell(&fixture, "ls").to_string();
    // A write of more than a pipe holds returns only once `adapt` has begun to read.
    let aborted = start(&mut fixture.command(&["adapt", "claude", "PreToolUse"]));
    aborted.stdin.as_ref().unwrap().write_all(&vec![b' '; 1 << 20]).unwrap();
    signal(&aborted, "ABRT");
    for answer in [
        answer_of(aborted),
        send(&fixture, &["claude"], &call[..call.len() / 2]),
        send(&fixture, &["claude", "PostToolUse"], "junk"),
        send(&fixture, &["claude", "--no-such-flag"], &call),
    ] {
        assert_eq!(Vec::from_iter(answer.as_object().unwrap().keys()), ["systemMessage"], "{answer}");
        assert_has(answer, "paused");
    }
}
