//! The guards' size and fuel, and what they make of extreme input.

use std::fs;

use serde_json::{Value, json};

use super::GUARDS;
use crate::{decisions::hooks::shell_event, support::*};

/// The record of a guard's call. A long timeout leaves fuel as the only limit.
fn judge(guard: &str, command: &str) -> Value {
    judge_event(guard, shell_event(command))
}

fn judge_event(guard: &str, event: impl ToString) -> Value {
    let fixture = Fixture::new();
    fixture.config(format!("[[hook]]\nuse = 'builtin:{guard}'\ntimeout = '30s'"));
    fixture.call("pre_tool_call", event)["calls"][0].take()
}

#[test]
fn each_guard_is_under_500_kb() {
    for guard in GUARDS {
        let file = format!("{}/assets/hooks/{guard}.wasm", env!("CARGO_MANIFEST_DIR"));
        assert!(fs::metadata(file).unwrap().len() < 500_000, "{guard}");
    }
}

#[test]
fn ten_times_the_input_burns_at_most_twelve_times_the_fuel() {
    let usual =
        "out=dist; rm -rf \"$out\" && npm run build 2>&1 | tee build.log; git commit -am \"$(date)\"\n";
    for guard in GUARDS {
        let [once, tenfold, hundredfold] = [1, 10, 100].map(|times| {
            let call = judge(guard, &usual.repeat(times));
            assert_eq!(call["answer"], "allow", "{guard}, {times} times");
            call["fuel"].as_u64().unwrap()
        });
        assert!(
            tenfold <= 12 * once && hundredfold <= 12 * tenfold,
            "{guard}: {once}, {tenfold}, {hundredfold}"
        );
    }
}

/// Returns the fuel that a guard burns to allow a heredoc of Rust code, with 47 bytes in each line.
fn heredoc_fuel(guard: &str, delimiter: &str, lines: usize) -> u64 {
    let body = r#"fn main() { if (a) { println!(\"it's {b}\"); } }\n"#.repeat(lines);
    let event = shell_event(&format!("cat > big.rs <<{delimiter}\n{FILLER}EOF"));
    let call = judge_event(guard, filled(event, &body));
    assert_eq!(call["answer"], "allow", "{guard}: {call}");
    call["fuel"].as_u64().unwrap()
}

/// A call gets 200 more fuel for each byte of its event, so at this rate a heredoc of any size passes.
#[test]
fn a_large_heredoc_that_writes_a_file_passes_within_the_fuel_for_its_bytes() {
    const LINES: usize = 10_000;
    for guard in GUARDS {
        for delimiter in ["'EOF'", "EOF"] {
            let fuel = heredoc_fuel(guard, delimiter, LINES);
            assert!(fuel < 200 * 47 * LINES as u64, "{guard} with {delimiter}: {fuel}");
        }
    }
}

#[test]
#[ignore = "slow"]
fn a_heredoc_of_megabytes_that_writes_a_file_passes() {
    for guard in GUARDS {
        for delimiter in ["'EOF'", "EOF"] {
            heredoc_fuel(guard, delimiter, 100_000);
        }
    }
}

#[test]
fn what_is_too_deep_or_too_large_is_escalated_and_never_a_failure() {
    let commands = [
        "$(".repeat(10_000),
        "eval ".repeat(1_000) + "ls",
        "nice ".repeat(1_000) + "ls",
        format!("f() {{ {}f{}; }}; f", "echo \"$(".repeat(8), ")\"".repeat(8)),
        "echo ".to_owned() + &"{a,b}".repeat(40),
        "a=xx; ".to_owned() + &"a=$a$a; ".repeat(60),
        "for a in 1 2 3 4 5 6 7 8; do ".repeat(12) + "cat a/b/c;" + &" done;".repeat(12),
        "for a in 1 2 3 4 5 6 7 8; do ".repeat(12) + "x=1;" + &" done;".repeat(12),
        "for a in 1 2 3 4 5 6 7 8; do ".repeat(12) + "cd a/b/../..;" + &" done;".repeat(12),
        "echo ".to_owned() + &"a ".repeat(400_000),
        format!("python3 <<'E'\n{}E", "a=b=c=d=1\n".repeat(26_000)),
        "ls;".repeat(100_000),
        "cat ".to_owned() + &format!("{} ", "a/".repeat(2_000)).repeat(600),
    ];
    for guard in GUARDS {
        for command in &commands {
            let call = judge(guard, command);
            assert_eq!(call["answer"], "escalate", "{guard} on {}: {call}", &command[..40]);
        }
    }
}

/// Checks that both guards allow `command(limit)`, and escalate one more with a reason that holds `name`.
#[track_caller]
fn assert_limit(limit: usize, name: &str, command: impl Fn(usize) -> String) {
    for guard in GUARDS {
        let [at, past] = [limit, limit + 1].map(|count| judge(guard, &command(count)));
        assert_eq!(
            column(&[at.clone(), past.clone()], "answer"),
            json!(["allow", "escalate"]),
            "{}: {at}",
            command(1)
        );
        assert_has(&past["reason"], name);
    }
}

#[test]
fn a_command_may_have_48_levels_of_any_kind() {
    for (opener, closer) in [
        ("( ", " )"),
        ("{ ", "; }"),
        ("if true; then ", "; fi"),
        ("for a in 1; do ", "; done"),
        ("echo \"$(", ")\""),
        ("cat <(", ")"),
        ("nice ", ""),
        ("eval ", ""),
    ] {
        assert_limit(48, "48 levels", |count| {
            opener.repeat(count) + "ls \"${HOME}\"" + &closer.repeat(count)
        });
    }
    assert_limit(48, "48 levels", |count| format!("echo {}b{}", "${a:-".repeat(count), "}".repeat(count)));
    assert_limit(48, "48 levels", |count| {
        let scripts = (0..count).rev().map(|level| format!("bash <<'E{level}'\n"));
        scripts.chain(["ls\n".to_owned()]).chain((0..count).map(|level| format!("E{level}\n"))).collect()
    });
    assert_limit(48, "48 levels", |count| {
        let functions: String =
            (1..count).map(|level| format!("f{level}() {{ f{}; }}; ", level + 1)).collect();
        format!("{functions}f{count}() {{ ls; }}; f1")
    });
}

#[test]
fn a_command_may_start_5000_programs() {
    assert_limit(5000, "5,000", |count| "git add src/main.rs\n".repeat(count));
}

#[test]
fn a_command_may_use_10_000_files() {
    assert_limit(10_000, "10,000", |count| {
        (0..count).fold("rm".to_owned(), |line, n| line + &format!(" src/f{n}.rs"))
    });
}

#[test]
fn judging_10_000_folders_by_name_fits_in_the_fuel() {
    let command = (0..10_000).fold("rm -r".to_owned(), |line, n| line + &format!(" packages/p{n}/build"));
    assert_eq!(judge("command-guard", &command)["answer"], "allow");
}

/// A heredoc of exactly `length` bytes.
fn feeding(program: &str, line: &str, length: usize) -> String {
    format!("{program} <<'E'\n{}{}E", line.repeat(length / line.len()), "\n".repeat(length % line.len()))
}

#[test]
fn inline_code_and_sql_may_have_256_kib() {
    assert_limit(256 << 10, "256 KiB", |length| feeding("python3", "total = add(total, 'item')\n", length));
    let [at, past] = [256 << 10, (256 << 10) + 1]
        .map(|length| judge("command-guard", &feeding("psql", "insert into t values (1, 'a');\n", length)));
    assert_eq!(at["answer"], "allow");
    assert_has(&past["reason"], "256 KiB");
}

#[test]
fn a_file_tools_path_may_have_8192_bytes_and_a_search_256_choices() {
    let read = |path: String| {
        let event = json!({ "tool": "dev.read_file", "actions": [{ "kind": "read", "path": path }] });
        judge_event("protect-paths", event)
    };
    let choices = |count: usize| format!("/p/**/*.{{{}rs}}", "rs,".repeat(count - 1));
    assert_eq!(read("/a".repeat(4096))["answer"], "allow");
    assert_has(read("/a".repeat(4096) + "a"), "limit of 8192");
    assert_eq!(read(choices(256))["answer"], "allow");
    assert_has(read(choices(257)), "limit of 256");
}
