//! `format-on-edit`, which must never lose an edit or cut a file short.

use std::{
    fs,
    io::Write,
    os::unix::fs::PermissionsExt,
    process::{Child, Stdio},
    time::Instant,
};

use super::*;

/// The keys of an entry whose formatter is a shell script on `$1`.
fn formatting(script: &str, more: &str) -> String {
    format!(
        "timeout = '30s'\ngrant = {{ state = true, commands = {{ format = {{ run = ['sh', '-c', '{script}', 'sh'], \
         write = ['../began', '../read'] }}{more} }} }}\n"
    )
}

#[test]
fn formatters_run_in_their_order_and_the_linters_findings_reach_the_model() {
    let second = formatting("echo second >> \"$1\"", ", lint = ['grep', '-Hn', 'unused']");
    let keys =
        formatting("echo first >> \"$1\"", "") + "[[hook]]\nname = 'two'\nuse = 'builtin:format-on-edit'\n";
    let mut fixture = machine("format-on-edit", &(keys + &second));
    let (model, _) = play(&mut fixture, vec![write("-a b.py", "unused\n")]);
    assert_eq!(fixture.read("-a b.py"), "unused\nfirst\nsecond\n");
    let read = model.tool_results().join("\n");
    assert_has(&read, "written");
    assert_has(&read, "-a b.py:1:unused");
}

#[test]
fn an_edit_that_begins_during_formatting_is_not_overwritten() {
    let slow = "old=$(cat \"$1\"); touch ../read; until [ -e ../go ] || [ ! -e a.py ]; do sleep 0.02; done; \
                echo \"$old\" > \"$1\"";
    let fixture = machine("format-on-edit", &formatting(slow, ""));
    let edit = || json!({ "tool": "dev.write_file", "arguments": { "path": "a.py", "content": "" } });
    fixture.write("a.py", "older");
    std::thread::scope(|scope| {
        scope.spawn(|| fixture.call("post_tool_call", edit()));
        eventually("the formatter has read the file", || fixture.root.join("read").exists().then_some(()));
        // For as long as the formatter is at work, an edit can only wait until its own deadline.
        let config = fixture.read(fixture.home.join("hookcage.toml"));
        fixture.config(config.replace("'30s'", "'300ms'"));
        assert_eq!(fixture.call("pre_tool_call", edit())["calls"][0]["failure"], "deadline");
        fixture.config(config);
        fixture.write("../go", "");
        assert_eq!(fixture.call("pre_tool_call", edit())["outcome"], "allow");
        fixture.write("a.py", "newer");
    });
    assert_eq!(fixture.read("a.py"), "newer");
}

fn edit_of(path: &str) -> Value {
    json!({ "tool": "dev.write_file", "arguments": { "path": path, "content": "" } })
}

fn start_formatting(fixture: &Fixture) -> Child {
    let event = fixture.write("../event.json", edit_of("a.py").to_string());
    let mut command = fixture.command(&["call", "post_tool_call", "--event", event.to_str().unwrap()]);
    command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
}

fn assert_no_copy_stays(fixture: &Fixture) {
    eventually("only the file is left", || {
        (fs::read_dir(&fixture.project).unwrap().count() == 1).then_some(())
    });
}

/// Writes half of the file, and the rest once `../go` exists.
const HALTING: &str = "echo half > \"$1\"; touch ../began; until [ -e ../go ] || [ ! -e a.py ]; do sleep 0.02; done; \
    echo rest >> \"$1\"";

#[test]
fn an_edit_that_lands_during_formatting_survives_a_formatter_or_a_linter_that_fixes() {
    let fixer = formatting(HALTING, "").replace("format =", "lint =").replace("'sh']", "'--fix']");
    for keys in [formatting(HALTING, ""), fixer] {
        let fixture = machine("format-on-edit", &keys);
        fixture.write("a.py", "older");
        let mut host = start_formatting(&fixture);
        eventually("the formatter begins", || fixture.root.join("began").exists().then_some(()));
        fixture.write("a.py", "newer");
        fixture.write("../go", "");
        host.wait().unwrap();
        assert_eq!(fixture.read("a.py"), "newer");
        fs::set_permissions(fixture.project.join("a.py"), fs::Permissions::from_mode(0o751)).unwrap();
        fixture.call("post_tool_call", edit_of("a.py"));
        assert_eq!(fixture.read("a.py"), "half\nrest\n");
        assert_eq!(fs::metadata(fixture.project.join("a.py")).unwrap().permissions().mode() & 0o777, 0o751);
        assert_no_copy_stays(&fixture);
    }
}

#[test]
fn a_formatter_that_is_cut_off_leaves_the_file_whole() {
    let capped = formatting(HALTING, "").replace("run = [", "timeout = '1s', run = [");
    let failing = formatting("echo half > \"$1\"; touch ../began; exit 1", "");
    let late = formatting(HALTING, "").replace("30s", "2s");
    for (keys, is_killed) in
        [(capped, false), (failing, false), (late, false), (formatting(HALTING, ""), true)]
    {
        let fixture = machine("format-on-edit", &keys);
        fixture.write("a.py", "whole");
        eventually("the formatter begins in time", || {
            let mut host = start_formatting(&fixture);
            if is_killed {
                eventually("the formatter begins", || fixture.root.join("began").exists().then_some(()));
                host.kill().unwrap();
            }
            host.wait().unwrap();
            fixture.root.join("began").exists().then_some(())
        });
        assert_no_copy_stays(&fixture);
        assert_eq!(fixture.read("a.py"), "whole");
    }
}

fn with_real(argv: &str) -> Fixture {
    let mut fixture =
        machine("format-on-edit", &format!("grant = {{ state = true, commands.format = {argv} }}"));
    fixture.use_python_packages();
    fixture
}

#[test]
#[ignore = "needs the formatters"]
fn real_formatters_heed_the_settings_for_the_file_s_own_path() {
    for argv in ["['black', '-q']", "['python3', '-m', 'ruff', 'format', '--force-exclude', '--no-cache']"] {
        let fixture = with_real(argv);
        fixture.write(
            "pyproject.toml",
            "tool.black.force-exclude = 'src/gen.py'\ntool.ruff.exclude = ['src/gen.py']",
        );
        for (path, formatted) in [("src/a.py", "x = 1\n"), ("src/gen.py", "x=1\n")] {
            fixture.write(path, "x=1\n");
            assert_eq!(fixture.call("post_tool_call", edit_of(path))["messages"], json!([]));
            assert_eq!(fixture.read(path), formatted, "{argv}");
        }
    }
    let rustfmt = Run::of(std::process::Command::new("rustc").args(["--print", "sysroot"]), "").stdout;
    let fixture = with_real(&format!("['{}/bin/rustfmt', '--edition', '2024']", rustfmt.trim()));
    fixture.write("crate/rustfmt.toml", "hard_tabs = true");
    fixture.write("crate/src/lib.rs", "mod other;fn a(){b()}");
    fixture.call("post_tool_call", edit_of("crate/src/lib.rs"));
    assert_eq!(fixture.read("crate/src/lib.rs"), "mod other;\nfn a() {\n\tb()\n}\n");
}

/// Adds a line in one of the three ways in which programs save a file.
fn add_line(fixture: &Fixture, number: usize, way: u8) {
    let (path, line) = (fixture.project.join("a.py"), format!("v{number}={number}\n"));
    match way {
        0 => fs::File::options().append(true).open(path).unwrap().write_all(line.as_bytes()).unwrap(),
        1 => fs::write(path, fixture.read("a.py") + &line).unwrap(),
        _ => fs::rename(fixture.write("../draft", fixture.read("a.py") + &line), path).unwrap(),
    }
}

#[test]
#[ignore = "needs the formatters"]
fn of_200_edits_that_race_black_and_its_kills_none_is_lost() {
    let mut random = fastrand::Rng::with_seed(1);
    // The first gets standard input, and the second a copy.
    for argv in ["['black', '-q']", "['sh', '-c', 'black -q \"$1\"', 'sh']"] {
        let (fixture, mut formatted) = (with_real(argv), 0);
        fixture.write("a.py", "v0=0\n");
        start_formatting(&fixture).wait().unwrap();
        let mut usual = Default::default();
        for round in 0..100 {
            add_line(&fixture, 2 * round + 1, 0);
            let (began, mut host) = (Instant::now(), start_formatting(&fixture));
            // Some rounds measure a whole run, so that the others' moments cover all of one.
            if round % 10 == 0 {
                host.wait().unwrap();
                usual = began.elapsed();
                formatted += usize::from(fixture.read("a.py").ends_with(&format!(" = {}\n", 2 * round + 1)));
            }
            let (mut moments, kill) = ([(random.f64(), true), (random.f64(), false)], random.u8(..3));
            moments.sort_by(|a, b| a.0.total_cmp(&b.0));
            for (moment, is_edit) in moments {
                std::thread::sleep(usual.mul_f64(moment * 1.1).saturating_sub(began.elapsed()));
                let own_formatter = format!("black.*{}", fixture.project.display());
                match (is_edit, kill) {
                    (true, _) => add_line(&fixture, 2 * round + 2, random.u8(..3)),
                    (false, 0) => drop(host.kill()),
                    (false, 1) => {
                        fixture.program("pkill").args(["-9", "-f", &own_formatter]).status().unwrap();
                    }
                    _ => {}
                }
            }
            host.wait().unwrap();
            let expected: String =
                (0..=2 * round + 2).map(|number| format!("v{number}={number}\n")).collect();
            assert_eq!(fixture.read("a.py").replace(' ', ""), expected, "{argv}, round {round}");
        }
        assert_eq!(formatted, 10);
        start_formatting(&fixture).wait().unwrap();
        assert_no_copy_stays(&fixture);
    }
}

#[test]
fn each_formatter_gets_only_its_own_types_of_file() {
    // The launcher's name says nothing, so the tools are known by the words after it.
    let entry = |name: &str, argv: &str| {
        format!("[[hook]]\nname = '{name}'\nuse = 'builtin:format-on-edit'\ngrant.commands = {{ {argv} }}\n")
    };
    let fixture = Fixture::new();
    fixture.write("launch", r#"for file; do :; done; echo "$1" >> "$file""#);
    fixture.config(
        entry("python", "format = ['sh', 'launch', 'ruff', 'format'], lint = ['sh', 'launch', 'bin/flake8']")
            + &entry("web", "format = ['sh', 'launch', 'prettier@3', '--write']")
            + &entry("own", "format = ['sh', 'launch', 'own']"),
    );
    for (path, tools) in [("a.py", "ruff\nbin/flake8\nown\n"), ("a.json", "prettier@3\n"), ("a.toml", "")] {
        fixture.write(path, "");
        assert_eq!(fixture.call("post_tool_call", edit_of(path))["outcome"], "allow");
        assert_eq!(fixture.read(path), tools, "{path}");
    }
}

#[test]
#[ignore = "needs ruff"]
fn ruff_formats_python_and_leaves_json_alone() {
    let mut fixture = machine("format-on-edit", "grant.commands.format = ['ruff', 'format']");
    fixture.use_python_packages();
    for (path, after) in [("a.py", "{\n    \"a\": 1,\n}\n"), ("a.json", "{\"a\":1,}")] {
        fixture.write(path, "{\"a\":1,}");
        fixture.call("post_tool_call", edit_of(path));
        assert_eq!(fixture.read(path), after);
    }
}
