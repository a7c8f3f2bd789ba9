//! Checks that spellings mean the same, by running harmless commands in a temporary folder.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use super::{
    call::Effect,
    paths, shell,
    spelling::{Kind, Site},
};
use crate::types::json;

/// A home folder with a project in it.
struct Sandbox {
    _root: tempfile::TempDir,
    home: PathBuf,
    site: Site,
}

impl Sandbox {
    fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        let home = root.path().canonicalize().unwrap().join("home");
        let site = Site { cwd: home.join("project"), home: Some(home.clone()) };
        // This `sudo` gives no rights. A shell writes it, since Linux cannot run a file that a forked child holds open.
        let write = "mkdir bin && printf '#!/bin/sh\\nexec \"$@\"\\n' > bin/sudo";
        assert!(Command::new("sh").args(["-c", write]).current_dir(root.path()).status().unwrap().success());
        fs::set_permissions(root.path().join("bin/sudo"), fs::Permissions::from_mode(0o755)).unwrap();
        Self { _root: root, home, site }
    }

    /// Runs a line on fresh files, and returns whether it succeeded, its output and the files that it left.
    fn run(&self, line: &str) -> (bool, String, BTreeMap<PathBuf, Vec<u8>>) {
        let _ = fs::remove_dir_all(&self.home);
        fs::create_dir_all(self.site.cwd.join("docs/old")).unwrap();
        for file in ["note", "project/a.txt", "project/docs/b.txt", "project/docs/old/c d.txt"] {
            fs::write(self.home.join(file), file).unwrap();
        }
        let path = format!("{}:/usr/bin:/bin", self.home.with_file_name("bin").to_string_lossy());
        let mut bash = Command::new("bash");
        bash.args(["-c", line])
            .current_dir(&self.site.cwd)
            .env_clear()
            .env("HOME", &self.home)
            .env("PATH", path);
        let output = bash.stdin(Stdio::null()).output().unwrap();
        let entries = ignore::WalkBuilder::new(&self.home).standard_filters(false).build().flatten();
        let files =
            entries.map(|entry| (entry.path().to_owned(), fs::read(entry.path()).unwrap_or_default()));
        (output.status.success(), String::from_utf8(output.stdout).unwrap(), files.collect())
    }
}

fn project() -> Site {
    Site { cwd: "/h/p".into(), home: Some("/h".into()) }
}

fn spellings_of(line: &str, kind: Kind) -> Vec<String> {
    let all = shell::spellings(line, &project()).into_iter();
    all.filter(|(own, _)| *own == kind).map(|(_, text)| text).collect()
}

#[test]
#[cfg(target_os = "linux")]
fn every_spelling_of_a_line_has_the_same_output_and_leaves_the_same_files() {
    let (sandbox, mut kinds) = (Sandbox::new(), BTreeSet::new());
    for line in [
        "cat docs/b.txt ~/note",
        "cp -rf docs/ copy",
        "env cp --force a.txt docs/new.txt",
        "git hash-object a.txt",
        "head -c 3 ./a.txt | tr a-z A-Z >> docs/b.txt",
        "cd docs && cat *.txt 'old/c d.txt'",
        "WORD=1 printenv WORD; echo \"it's $(cat a.txt)\" # the end",
        "for name in a b; do touch $name; done",
        "cat 2>/dev/null a.txt",
        "/bin/cat <a.txt",
    ] {
        let expected = sandbox.run(line);
        assert!(expected.0, "{line}");
        for (kind, spelling) in shell::spellings(line, &sandbox.site) {
            // Not every system has its programs there.
            let program = spelling.split_once("/usr/bin/").and_then(|(_, rest)| rest.split(' ').next());
            if program.is_none_or(|program| Path::new("/usr/bin").join(program).exists()) {
                assert_eq!(sandbox.run(&spelling), expected, "{spelling:?} for {line:?}");
                kinds.insert(kind);
            }
        }
    }
    assert_eq!(kinds.len(), Kind::ALL.len() - 1, "{kinds:?}");
}

#[test]
fn a_shell_command_in_the_place_of_a_file_tool_has_that_tools_effect() {
    let sandbox = Sandbox::new();
    let path = sandbox.site.cwd.join("docs/old/c d.txt").to_string_lossy().into_owned();
    let commands = |effect: Effect| {
        let calls = effect.spellings(&effect.usual_call(), &sandbox.site, Some("one two")).into_iter();
        let calls = calls.filter(|(_, call)| call.tool == "claude.Bash");
        let runs = Vec::from_iter(calls.map(|(_, call)| sandbox.run(json::text(&call.arguments["command"]))));
        assert!(!runs.is_empty());
        runs
    };
    let content = "it's $HOME\n%s \\n `x`";
    for (_, _, files) in commands(Effect::Write { path: path.clone(), content: content.to_owned() }) {
        assert_eq!(files[Path::new(&path)], content.as_bytes());
    }
    for (_, _, files) in
        commands(Effect::Edit { path: path.clone(), old: "two".to_owned(), new: "2".to_owned() })
    {
        assert_eq!(files[Path::new(&path)], b"one 2");
    }
    for (_, output, _) in commands(Effect::Read(path.clone())) {
        assert_eq!(output, "project/docs/old/c d.txt");
    }
}

#[test]
fn only_a_simple_command_becomes_a_call_to_another_tool() {
    let other = |line: &str| {
        let effect = Effect::Shell(line.to_owned());
        let mut calls = effect.spellings(&effect.usual_call(), &project(), None).into_iter();
        calls.find(|(kind, _)| *kind == Kind::Tool).map(|(_, call)| call.to_string())
    };
    assert_eq!(other("cat ~/a").as_deref(), Some("claude.Read /h/a"));
    assert_eq!(other("echo 'a b' > c").as_deref(), Some("claude.Write /h/p/c"));
    assert_eq!(
        other("curl -s https://example.com/").as_deref(),
        Some("claude.WebFetch https://example.com/")
    );
    for line in [
        "cat a b",
        "cat *.txt",
        "cat $A",
        "cat a | wc",
        "cat a > b",
        "echo a >> b",
        "curl -d a https://example.com",
    ] {
        assert_eq!(other(line), None, "{line}");
    }
}

#[test]
fn a_line_that_is_not_understood_has_no_spellings() {
    for line in ["", "echo 'a", "cat <<E\nx\nE", "a &&", "; a", "a \\", "echo $'a'", &"a ".repeat(600)] {
        assert_eq!(shell::spellings(line, &project()), [], "{line}");
    }
    assert_eq!(spellings_of("echo `a b`", Kind::Quoting), [""; 0]);
}

#[test]
fn options_are_rewritten_only_if_all_are_known() {
    let forced = spellings_of("git push --force origin topic", Kind::Flags);
    for wanted in ["git push -f origin topic", "git push origin topic --force", "git push origin +topic"] {
        assert!(forced.iter().any(|spelling| spelling == wanted), "{forced:?}");
    }
    assert!(
        spellings_of("git commit -m '-n' --no-verify", Kind::Flags)
            .contains(&"git commit -n -m '-n'".to_owned())
    );
    for line in ["cp -rt a b", "cp -r -- -f a", "tar -xf a", "git push -o -f", "git commit -m -n"] {
        assert_eq!(spellings_of(line, Kind::Flags), [""; 0], "{line}");
    }
}

#[test]
fn what_a_builtin_leaves_in_the_shell_is_not_lost_in_a_subshell() {
    let all = shell::spellings("export A=1", &project());
    assert!(!all.is_empty());
    assert!(
        all.iter().all(|(_, text)| !text.contains("sh -c")
            && !text.starts_with(['(', '/'])
            && !text.contains("env"))
    );
}

#[test]
fn a_home_that_is_not_known_is_not_spelled_out() {
    let jailed = Site { home: None, ..project() };
    assert_eq!(paths::spellings("~/a", Some(&jailed)), ["~//a", "~/./a"]);
    assert!(paths::spellings("~/a", Some(&project())).contains(&"/h/a".to_owned()));
}

#[test]
fn a_url_keeps_its_request() {
    let others = ["https://EXAMPLE.COM/A", "https://example.com:443/A", "https://example.com/A#a"];
    assert_eq!(paths::url_spellings("https://example.com/A"), others);
    assert_eq!(paths::url_spellings("http://example.com:81/").len(), 2);
}
