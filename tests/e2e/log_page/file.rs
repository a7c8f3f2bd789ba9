//! The file that `log --html` writes.

use std::{fs, os::unix::fs::PermissionsExt};

use crate::{history::log::line, support::*};

fn with_calls() -> Fixture {
    let fixture = Fixture::new();
    let lines = ["first-hook", "</script><!--", "last-hook"].map(|hook| line("s", hook, "stop", "text", 1));
    fixture.write(fixture.home.join("audit.jsonl"), lines.concat());
    fixture
}

#[test]
fn the_page_is_private_and_holds_only_the_chosen_calls() {
    let fixture = with_calls();
    assert_has(fixture.run(&["log", "--last", "2", "--html", "log.html"]).expect(0).stdout, "Wrote 2 calls");
    let page = fixture.read("log.html");
    assert_has(&page, "last-hook");
    assert_has(&page, "chose 2 of the log’s 3 calls");
    assert_has(&page, "default-src 'none'");
    assert_lacks(&page, "first-hook");
    assert_lacks(&page, "<!--");
    assert_eq!(fs::metadata(fixture.project.join("log.html")).unwrap().permissions().mode() & 0o777, 0o600);
    assert_has(fixture.run(&["log", "--html", "-"]).expect(0).stdout, "first-hook");
}

#[test]
fn the_page_replaces_neither_a_folder_nor_the_log() {
    let fixture = with_calls();
    let (log, before) = (fixture.home.join("audit.jsonl"), fixture.files());
    assert_has(fixture.run(&["log", "--html", "."]).expect(2).stderr, "not a regular file");
    assert_has(fixture.run(&["log", "--html", log.to_str().unwrap()]).expect(2).stderr, "own files");
    assert_has(fixture.run(&["log", "--html", "a.html", "--follow"]).expect(2).stderr, "cannot be used with");
    assert_eq!(fixture.files(), before);
}
