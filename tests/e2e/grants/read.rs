//! The `read` grant.

use std::os::unix::fs::symlink;

use super::*;

fn read(fixture: &Fixture, grant: &str, paths: &[&str]) -> Value {
    attempt(fixture, grant, paths.iter().map(|path| json!(["read", path])).collect())
}

#[test]
fn files_of_the_workspace_can_be_read_and_found() {
    let fixture = machine();
    let absolute = fixture.write("src/é a.rs", "code");
    symlink("src/é a.rs", fixture.project.join("link")).unwrap();
    let paths = ["src/é a.rs", absolute.to_str().unwrap(), "./src/../link", "missing", "src"];
    assert_eq!(read(&fixture, "read = true", &paths), json!(["code", "code", "code", "NotFound", "Failed"]));
    assert_eq!(attempt(&fixture, "read = true", json!([["find", "**/*.rs"]])), json!([["src/é a.rs"]]));
}

#[test]
fn there_is_no_way_out_by_dots_or_symlinks() {
    let fixture = machine();
    let outside = fixture.write(fixture.root.join("project-beside/file"), "outside");
    symlink(&outside, fixture.project.join("link")).unwrap();
    symlink("../project-beside", fixture.project.join("folder")).unwrap();
    let dots = ["../project-beside/file", "a/../../project-beside/file", outside.to_str().unwrap()];
    let paths = [dots, ["link", "folder/file", "folder/missing"]].concat();
    assert_eq!(read(&fixture, "read = true", &paths), json!(vec![REFUSED; 6]));
    assert_eq!(
        attempt(&fixture, "read = true", json!([["find", "**/file"], ["find", "../*"]])),
        json!([[], "Failed"])
    );
}

#[test]
fn the_operators_globs_narrow_what_was_asked_for_even_through_a_link() {
    let fixture = machine();
    ["a.md", "a.txt", "docs/a.md"].iter().for_each(|path| drop(fixture.write(path, "text")));
    symlink("a.txt", fixture.project.join("link.md")).unwrap();
    let seen = read(&fixture, "read = ['*.md']", &["a.md", "a.txt", "docs/a.md", "link.md"]);
    assert_eq!(seen, json!(["text", REFUSED, REFUSED, REFUSED]));
}

#[test]
fn sensitive_files_are_closed_to_a_wide_glob_and_templates_are_not() {
    let fixture = machine();
    let closed = [".env", "app/.env.local", ".ENV.prod", ".git/config", "id_rsa", "tls/site.pem", "a.key"];
    closed.iter().chain(&[".env.example"]).for_each(|path| drop(fixture.write(path, "text")));
    assert_eq!(read(&fixture, "read = true", &closed), json!(vec![REFUSED; 7]));
    assert_eq!(attempt(&fixture, "read = true", json!([["find", "**"]])), json!([[".env.example"]]));
    symlink(".env", fixture.project.join("notes")).unwrap();
    assert_eq!(read(&fixture, "read = true", &[".env.example", "notes"]), json!(["text", REFUSED]));
    assert_eq!(read(&fixture, "read = ['.env']", &[".env"]), json!([REFUSED]));
}

#[test]
fn a_sensitive_file_opens_where_both_sides_name_it() {
    let fixture = Fixture::new();
    let asks = json!({ "read": { "why": "to test", "globs": [".env", "**"] } });
    fixture.probe_asking(fixture.home.join("probe.wasm"), asks);
    [".env", "a.pem"].iter().for_each(|path| drop(fixture.write(path, "text")));
    assert_eq!(read(&fixture, "read = true", &[".env", "a.pem"]), json!(["text", REFUSED]));
    assert_has(fixture.run(&["list"]).stdout, "may hold credentials");
    assert_eq!(read(&fixture, "read = ['**']", &[".env"]), json!([REFUSED]));
}

#[test]
fn a_pipe_or_a_huge_file_is_refused_without_reading_it() {
    let fixture = machine();
    Run::of(fixture.program("mkfifo").arg("pipe"), "").expect(0);
    std::fs::File::create(fixture.project.join("huge")).unwrap().set_len(17 << 20).unwrap();
    assert_eq!(read(&fixture, "read = true", &["pipe", "huge"]), json!(["Failed", "OverLimit"]));
}

#[test]
fn the_revision_changes_with_the_work_and_not_with_what_is_ignored() {
    let fixture = machine();
    fixture.config(entry("read = true", &json!([["revision"]])));
    let revision = || replies(&fixture.call("job_start", json!({})))[0]["ok"].as_str().unwrap().to_owned();
    fixture.write(".gitignore", "out\n");
    let first = revision();
    fixture.write("out", "built");
    assert_eq!(revision(), first);
    fixture.write("work", "new");
    assert_ne!(revision(), first);
}

#[test]
fn the_revision_sees_every_kind_of_change_to_what_git_would_leave_in() {
    let fixture = machine();
    fixture.config(entry("read = true", &json!([["revision"], ["find", "**/*.txt"]])));
    for (path, rules) in [
        (".gitignore", "*.txt\n!/top.txt\n[\nout/\n"),
        ("kept/.gitignore", "!*.txt\n"),
        (".git/info/exclude", "excluded\n"),
        (".config/git/ignore", "global\n"),
        (".ignore", "kept\n"),
    ] {
        fixture.write(if path.starts_with(".config") { fixture.root.join(path) } else { path.into() }, rules);
    }
    let look = || results(&fixture.call("job_start", json!({})));
    let first = look();
    for path in
        ["a.txt", "sub/top.txt", "out/a", "excluded", "global", "cache/CACHEDIR.TAG", "node_modules/a"]
    {
        fixture.write(path, "");
    }
    assert_eq!(look(), first);
    // This many files in one folder are shared among the threads.
    (0..1200).for_each(|number| drop(fixture.write(format!("wide/{number}"), "a")));
    let mut seen = vec![first[0].clone()];
    for change in [
        "echo a > top.txt; mkdir kept/deep; echo a > kept/deep/a.txt",
        "touch -r wide/1199 ../time; printf b > wide/1199; touch -r ../time wide/1199",
        "chmod +x kept/deep/a.txt",
        "mv wide narrow",
        "rm narrow/7",
        "ln -s kept link",
    ] {
        Run::of(fixture.program("sh").args(["-ec", change]), "").expect(0);
        let revision = look()[0].take();
        assert!(!seen.contains(&revision), "{change}");
        seen.push(revision);
    }
    assert_eq!(look(), json!([seen.last(), ["kept/deep/a.txt", "top.txt"]]));
}

#[test]
fn a_forged_git_file_opens_nothing_outside_the_workspace() {
    let mut fixture = machine();
    let asks = json!({ "read": { "why": "to test", "globs": [".git/**"] } });
    fixture.probe_asking(fixture.home.join("probe.wasm"), asks);
    fixture.write("../config", "outside");
    fixture.project = fixture.root.join("worktrees/clone");
    fixture.write(".git", "gitdir: .");
    fixture.write("gitdir", fixture.project.join(".git").to_str().unwrap());
    assert_eq!(read(&fixture, "read = true", &[".git/config"]), json!(["NotFound"]));
}
