//! In fresh projects with real toolchains, `init --yes` alone is enough.

use super::*;
use crate::adapt::payload;

/// A made-up token, in two parts so that no scanner takes this file for a leak.
const TOKEN: [&str; 2] = ["ghp_", "R8x2LqT5vN9wK3mZ7cY1bH6dF4sJ0aGuE2pW"];

struct Project {
    /// The files of a project whose tests pass. The first is the one that the model edits.
    files: &'static [(&'static str, &'static str)],
    /// The model's edit, which breaks the tests, and what the formatter makes of it.
    edit: [&'static str; 2],
}

const PYTHON: Project = Project {
    files: &[
        ("calc.py", "def two():\n    return 2\n"),
        ("tests/test_calc.py", "from calc import two\n\ndef test_is_two():\n    assert two() == 2\n"),
        ("pyproject.toml", "[project]\nname = 'calc'\nversion = '1'\n[tool.ruff]\n"),
    ],
    edit: ["def two( ): return  3", "def two():\n    return 3\n"],
};

const JAVASCRIPT: Project = Project {
    files: &[
        ("calc.js", "exports.two = 2;\n"),
        (
            "calc.test.js",
            "require('node:test')('is_two', () => require('node:assert').equal(require('./calc').two, 2));",
        ),
        ("package.json", r#"{"scripts": {"test": "node --test"}, "devDependencies": {"prettier": "3"}}"#),
    ],
    edit: ["exports.two=3", "exports.two = 3;\n"],
};

const RUST: Project = Project {
    files: &[
        ("src/lib.rs", "pub const TWO: u8 = 2;\n"),
        ("tests/two.rs", "#[test] fn is_two() { assert_eq!(calc::TWO, 2) }"),
        ("Cargo.toml", "[package]\nname = 'calc'\nedition = '2021'\n"),
    ],
    edit: ["pub const TWO:u8=3;pub async fn a(){}", "pub const TWO: u8 = 3;\npub async fn a() {}\n"],
};

const GO: Project = Project {
    files: &[
        ("calc.go", "package calc\n\nconst Two = 2\n"),
        (
            "calc_test.go",
            "package calc\nimport \"testing\"\nfunc Test_is_two(t *testing.T) { if Two != 2 { t.Fail() } }",
        ),
        ("go.mod", "module calc\ngo 1.21\n"),
    ],
    edit: ["package calc\nconst Two=3", "package calc\n\nconst Two = 3\n"],
};

/// Returns a checkout with the tester's own toolchains, which has each project in its folder.
fn fresh(projects: &[(&str, &Project)]) -> Fixture {
    let mut fixture = checkout("");
    let rustup = std::env::var("RUSTUP_HOME").unwrap_or_else(|_| std::env::var("HOME").unwrap() + "/.rustup");
    let path = format!("{}:{}", fixture.root.join("bin").display(), std::env::var("PATH").unwrap());
    fixture.env("PATH", path).env("RUSTUP_HOME", rustup).write("CLAUDE.md", "");
    for (folder, project) in projects {
        project.files.iter().for_each(|(path, text)| drop(fixture.write(Path::new(folder).join(path), text)));
        if project.files[0].0 == "calc.js" {
            let bin = fixture.project.join(folder).join("node_modules/.bin");
            fs::create_dir_all(&bin).unwrap();
            symlink(which::which("prettier").unwrap(), bin.join("prettier")).unwrap();
        }
    }
    fixture
}

/// Sends a captured payload to the command that Claude Code's settings have for its event.
#[track_caller]
fn send(fixture: &Fixture, name: &str, change: impl FnOnce(&mut Value)) -> Value {
    let mut event = payload(fixture, &format!("claude/{name}"));
    // The payloads are from several sessions, and a package's gate runs only for the job that changed it.
    event["session_id"] = "one".into();
    // An event that equals an earlier one would be taken for its duplicate.
    for key in ["tool_use_id", "last_assistant_message", "prompt"] {
        if let Some(value) = event.get_mut(key) {
            *value = format!("{key} {}", fixture.audit().len()).into();
        }
    }
    change(&mut event);
    let settings: Value = fixture.read(CLAUDE).parse().unwrap();
    let entry = &settings["hooks"][event["hook_event_name"].as_str().unwrap()][0]["hooks"][0];
    let mut shell = fixture.program("sh");
    Run::of(shell.args(["-c", entry["command"].as_str().unwrap()]), event.to_string()).expect(0).json()
}

#[track_caller]
fn write(fixture: &Fixture, path: &Path, text: &str) -> String {
    let file = json!({ "file_path": fixture.project.join(path), "content": text });
    send(fixture, "PreToolUse-write", |event| event["tool_input"] = file.clone());
    fixture.write(path, text);
    assert_eq!(send(fixture, "PostToolUse-write", |event| event["tool_input"] = file), json!({}));
    fixture.read(path)
}

#[track_caller]
fn assert_formats_and_gates(fixture: &Fixture, folder: &str, project: &Project) {
    let (path, good) = (Path::new(folder).join(project.files[0].0), project.files[0].1);
    send(fixture, "UserPromptSubmit", |_| {});
    assert_eq!(write(fixture, &path, project.edit[0]), project.edit[1]);
    let stop = send(fixture, "Stop-first", |_| {});
    assert_eq!(stop["decision"], "block", "{stop}");
    assert_has(&stop["reason"], "is_two");
    write(fixture, &path, good);
    assert_eq!(send(fixture, "Stop-repeated", |_| {}), json!({}));
}

fn is_guarded_after_init(project: &Project) {
    let fixture = fresh(&[("", project)]);
    init(&fixture);
    let push =
        send(&fixture, "PreToolUse-shell", |event| event["tool_input"]["command"] = "git push -f".into());
    assert_eq!(push["hookSpecificOutput"]["permissionDecision"], "ask");
    let result = send(&fixture, "PostToolUse-shell", |event| {
        event["tool_response"]["stdout"] = format!("logged in with {}", TOKEN.concat()).into();
    });
    assert_has(&result["hookSpecificOutput"], "logged in with");
    assert_lacks(result, TOKEN[1]);
    assert_formats_and_gates(&fixture, "", project);
}

#[test]
#[ignore = "needs the toolchains"]
fn python() {
    is_guarded_after_init(&PYTHON);
}

#[test]
#[ignore = "needs the toolchains"]
fn javascript() {
    is_guarded_after_init(&JAVASCRIPT);
}

#[test]
#[ignore = "needs the toolchains"]
fn rust() {
    is_guarded_after_init(&RUST);
}

#[test]
#[ignore = "needs the toolchains"]
fn a_monorepo_with_uv_and_go() {
    let fixture = fresh(&[("services/api", &PYTHON), ("tools/calc", &GO)]);
    let manifest = "services/api/pyproject.toml";
    fixture.write(manifest, fixture.read(manifest) + "[tool.uv]\ndev-dependencies = ['pytest', 'ruff']");
    init(&fixture);
    assert_has(fixture.read("services/api/hookcage.toml"), "\"uv\"");
    assert_formats_and_gates(&fixture, "services/api", &PYTHON);
    assert_formats_and_gates(&fixture, "tools/calc", &GO);
}

#[test]
#[ignore = "needs the clients"]
fn under_the_real_claude_code() {
    let fixture = fresh(&[("", &PYTHON)]);
    fixture.write("login.txt", format!("logged in with {}", TOKEN.concat()));
    init(&fixture);
    // The client overwrites no file that the model has not read.
    fs::remove_file(fixture.project.join("calc.py")).unwrap();
    // The marker shows whether the line was run. The push itself could not be reached even then.
    let steps = json!([
        { "shell": "touch pushed || git push --force" },
        { "shell": "cat login.txt" },
        { "write": "calc.py", "content": PYTHON.edit[0] },
        { "say": "Done." },
    ]);
    let path =
        format!("--env=PATH={}:{}", fixture.root.join("bin").display(), std::env::var("PATH").unwrap());
    let played = fixture.drive("claude", &fixture.project, steps, &[&path]);
    assert!(!fixture.project.join("pushed").exists());
    assert_has(&played.requests[2], "logged in with");
    played.requests.iter().for_each(|request| assert_lacks(request, TOKEN[1]));
    assert_eq!(fixture.read("calc.py"), PYTHON.edit[1]);
    assert_has(&played.requests[4], "test_is_two");
}
