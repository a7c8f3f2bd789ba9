//! What a line says of the call and its project, and `log --since` and `--here`.

use std::{
    fs,
    path::Path,
    time::{Duration, SystemTime},
};

use serde_json::{Value, json};

use super::log::{line, listed};
use crate::{
    decisions::hooks::*,
    projects::{self, Claude},
    support::*,
};

fn allowing(settings: &str) -> Fixture {
    let fixture = machine();
    fixture.config(Kind::Wasm.hook("h", "pre_tool_call", "answer = 'allow'") + settings);
    fixture
}

fn subject_of(fixture: &Fixture, command: &str) -> Value {
    Claude::new(fixture).shell(&fixture.project, command);
    fixture.audit().pop().unwrap()["subject"].take()
}

#[test]
fn a_line_names_the_workspace_and_the_command_path_or_url() {
    let fixture = allowing("");
    let (claude, root) = (Claude::new(&fixture), &fixture.project);
    fixture.write(".git/HEAD", "");
    let folder = fixture.write("src/a", "").with_file_name("");
    claude.shell(&folder, "make\nmake test");
    claude.write(&folder, "b.rs");
    claude.call(root, "WebFetch", json!({ "url": "https://example.com/a", "prompt": "Read." }));
    claude.call(root, "mcp__crm__rank", json!({ "customer": "Private" }));
    let lines = fixture.audit();
    assert_eq!(column(&lines, "workspace"), json!(vec![root; 4]));
    let subjects = json!(["make\nmake test", root.join("src/b.rs"), "https://example.com/a", null]);
    assert_eq!(column(&lines, "subject"), subjects);
    assert_has(fixture.run(&["log"]).expect(0).stdout, r"claude.Bash  `make\nmake test`");
}

#[test]
fn a_subject_holds_no_secret() {
    let mut fixture = allowing("[secrets]\nenv = ['KEY']");
    fixture.env("KEY", "fake-Zq81mXv0KaT5");
    let token = format!("ghp_{}", "Zq81".repeat(9));
    for command in [
        "login fake-Zq81mXv0KaT5".to_owned(),
        format!("echo {token}"),
        format!("echo {} {token} {}", ".".repeat(965), ".".repeat(3000)),
        "git clone https://me:Zq81mXv0@example.com/a".to_owned(),
        "DB_PASSWORD=Zq81horse make".to_owned(),
    ] {
        let subject = subject_of(&fixture, &command);
        assert_has(&subject, "[secret:");
        assert_lacks(&subject, "Zq81");
    }
}

#[test]
fn there_is_no_subject_while_the_secrets_cannot_be_read() {
    let fixture = allowing("[secrets]\nfiles = ['keys']");
    assert_eq!(subject_of(&fixture, "ls"), "ls");
    fs::create_dir(fixture.home.join("keys")).unwrap();
    assert_eq!(subject_of(&fixture, "ls"), Value::Null);
}

#[test]
fn a_project_can_turn_subjects_off_but_not_on() {
    for (own, project, is_trusted, subject) in [
        ("false", "true", false, Value::Null),
        ("false", "true", true, Value::Null),
        ("", "false", true, Value::Null),
        ("", "false", false, json!("ls")),
        ("true", "false", true, json!("ls")),
    ] {
        let fixture =
            allowing(&if own.is_empty() { String::new() } else { format!("[log]\nsubjects = {own}") });
        fixture.write("hookcage.toml", format!("tools.deny = ['x.*']\nlog.subjects = {project}"));
        if is_trusted {
            fixture.run(&["trust", "--yes"]).expect(0);
        }
        assert_eq!(subject_of(&fixture, "ls"), subject, "{own} {project} {is_trusted}");
    }
}

#[test]
fn a_command_can_neither_forge_a_row_nor_move_the_cursor() {
    let fixture = allowing("");
    subject_of(&fixture, "echo \x1b[2J\u{9b}2J\u{202e}\r\n2026-01-01 forged");
    let table = fixture.run(&["log"]).expect(0).stdout;
    assert_eq!(table.lines().count(), 2);
    assert_has(&table, r"`echo \u{1b}[2J\u{9b}2J\u{202e}\n2026-01-01 forged`");
}

#[test]
fn here_is_the_project_with_its_subfolders_and_worktrees() {
    let fixture = allowing("");
    let (claude, root) = (Claude::new(&fixture), &fixture.project);
    projects::git(&fixture, root, &["init", "--quiet"]);
    projects::commit(&fixture, root);
    let [kept, removed] = ["../kept", "../removed"].map(|path| projects::worktree(&fixture, path));
    let folder = |path: &str| {
        fixture
            .write(Path::new(path).join(".git/HEAD"), "")
            .ancestors()
            .nth(2)
            .unwrap()
            .canonicalize()
            .unwrap()
    };
    let (nested, in_kept, other) = (folder("vendor/a"), folder("../kept/vendor/b"), folder("../project-2"));
    let plain = fixture.write("src/a", "").with_file_name("");
    for (number, cwd) in [root, &plain, &nested, &kept, &in_kept, &removed, &other].iter().enumerate() {
        claude.shell(cwd, &number.to_string());
    }
    projects::git(&fixture, root, &["worktree", "remove", "../removed"]);
    let here = |cwd: &Path| {
        let run = Run::of(fixture.command(&["log", "--here", "--json"]).current_dir(cwd), "").expect(0);
        let subject = |line: &str| line.parse::<Value>().unwrap()["subject"].as_str().unwrap().to_owned();
        run.stdout.lines().map(subject).collect::<String>()
    };
    assert_eq!(
        [root, &plain, &kept, &nested, &other].map(|cwd| here(cwd)),
        ["012345", "012345", "012345", "2", "6"]
    );
}

#[test]
fn since_takes_an_age_or_a_date() {
    let fixture = Fixture::new();
    let ago = |minutes: u64| {
        let time = humantime::format_rfc3339_millis(SystemTime::now() - Duration::from_secs(minutes * 60));
        line("s", "h", "stop", "allow", minutes).replace("2026-01-01T00:00:00.000Z", &time.to_string())
    };
    let old = line("s", "h", "stop", "allow", 0).replace("2026", "2020");
    fixture.write(fixture.home.join("audit.jsonl"), [old, ago(90), ago(30)].concat());
    for (since, micros) in [
        ("1h", json!([30])),
        ("2 Hours", json!([90, 30])),
        ("2020-01-01", json!([0, 90, 30])),
        ("2020-01-01 00:01", json!([90, 30])),
        ("2020-01-01T01:00+01:00", json!([0, 90, 30])),
        ("2999-01-01", json!([])),
    ] {
        assert_eq!(column(&listed(&fixture, &["--since", since]), "micros"), micros, "{since}");
    }
    assert_eq!(listed(&fixture, &["--since", "1h", "--stats"])[0]["hooks"][0]["calls"], 1);
    assert_has(fixture.run(&["log", "--since", "soon"]).expect(2).stderr, "an age like 30m");
}

#[test]
fn the_first_release_s_lines_are_read_whole_and_here_says_why_it_leaves_them_out() {
    let (fixture, sample) = (Fixture::new(), include_str!("../../formats/v1/home/audit.jsonl"));
    fixture.write(fixture.home.join("audit.jsonl"), sample);
    let run = fixture.run(&["log", "--since", "2026-12-25", "--json"]).expect(0);
    assert_eq!((&*run.stdout, &*run.stderr), (sample, ""));
    assert_has(fixture.run(&["log", "--here"]).expect(0).stderr, "Left out 3 lines from an earlier hookcage");
}

#[test]
#[cfg(target_os = "linux")]
fn a_line_says_what_the_jail_refused_a_script_or_a_command() {
    let fixture = machine();
    let write = "['sh', '-c', 'echo > .git/made']";
    fixture.write(".git/HEAD", "");
    fixture.config(format!(
        "[[hook]]\nname = 'script'\nrun = ['sh', '-c', 'echo > made.txt; exit 2']\nevents = ['pre_tool_call']\n\
         [[hook]]\nname = 'gate'\nuse = 'probe.wasm'\nevents = ['stop']\ntimeout = '60s'\n\
         grant.commands.plain = {write}\nconfig = {{ answer = 'allow', steps = [['run', 'plain']] }}"
    ));
    fixture.call("pre_tool_call", shell_event("ls"));
    fixture.call("stop", json!({}));
    let lines = fixture.audit();
    assert_has(&lines[0]["refusal"], "did not let it write `made.txt`");
    assert_has(&lines[1]["refusal"], ".git/made");
    assert_has(fixture.run(&["log"]).expect(0).stdout, "(jail: Its command `plain`");
}
