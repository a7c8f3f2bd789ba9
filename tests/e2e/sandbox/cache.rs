//! The cache of native code.

use std::{
    fs::{self, Permissions},
    os::unix::fs::{MetadataExt, PermissionsExt, symlink},
    path::{Path, PathBuf},
};

use serde_json::{Value, json};

use super::guest::*;
use crate::support::*;

fn compiled(fixture: &Fixture) -> PathBuf {
    let files = fs::read_dir(fixture.home.join("cache/compiled")).unwrap().map(|entry| entry.unwrap().path());
    let code: Vec<_> = files.filter(|path| path.extension().is_some_and(|end| end == "cwasm")).collect();
    assert_eq!(code.len(), 1, "{code:?}");
    code[0].clone()
}

fn answer(fixture: &Fixture) -> Value {
    fixture.call("stop", json!({}))["calls"][0]["reason"].take()
}

/// A fixture whose one hook has been compiled, and the file of its code.
fn warm(guest: Guest) -> (Fixture, PathBuf) {
    let fixture = Fixture::cold();
    install(&fixture, guest.bytes(), "");
    assert_eq!(answer(&fixture), guest.text);
    let code = compiled(&fixture);
    (fixture, code)
}

fn identity(path: &Path) -> (u64, i64, i64) {
    fs::metadata(path).map(|metadata| (metadata.ino(), metadata.ctime(), metadata.ctime_nsec())).unwrap()
}

#[test]
fn a_hook_is_compiled_once() {
    let (fixture, code) = warm(HONEST);
    let first = identity(&code);
    assert_eq!(answer(&fixture), "Not yet.");
    assert_eq!(identity(&code), first);
}

#[test]
fn a_changed_hook_runs_its_new_code_even_with_the_old_time_and_size() {
    let (fixture, _) = warm(HONEST);
    let path = fixture.home.join("guest.wasm");
    let modified = fs::metadata(&path).unwrap().modified().unwrap();
    fs::write(&path, Guest::saying("Changed.").bytes()).unwrap();
    fs::File::open(&path).unwrap().set_modified(modified).unwrap();
    assert_eq!(answer(&fixture), "Changed.");
}

#[test]
fn code_that_is_cut_short_or_replaced_is_compiled_again() {
    let (fixture, code) = warm(HONEST);
    let whole = fs::read(&code).unwrap();
    let planted = fs::read(warm(Guest::saying("Planted.")).1).unwrap();
    for bytes in [&whole[..whole.len() / 2], &[], &planted] {
        fs::write(&code, bytes).unwrap();
        assert_eq!(answer(&fixture), "Not yet.");
        assert!(fs::read(&code).unwrap() == whole);
    }
    fs::write(code.with_extension("json"), "{").unwrap();
    assert_eq!(answer(&fixture), "Not yet.");
}

#[test]
fn a_folder_that_others_can_write_is_neither_read_nor_written() {
    let (fixture, code) = warm(HONEST);
    fs::set_permissions(code.parent().unwrap(), Permissions::from_mode(0o777)).unwrap();
    let (precious, lock) = (fixture.write("precious.txt", "kept"), code.with_added_extension("lock"));
    fs::remove_file(&lock).unwrap();
    symlink(precious, lock).unwrap();
    let before = identity(&code);
    let run = fixture.run(&["call", "stop"]).expect(1);
    assert_has(run.stdout, "Not yet.");
    assert_has(run.stderr, "chmod 700");
    assert_eq!((identity(&code), fixture.read("precious.txt").as_str()), (before, "kept"));
}

#[test]
fn a_cache_that_cannot_be_made_only_costs_time() {
    let fixture = Fixture::cold();
    fixture.write(fixture.home.join("cache"), "not a folder");
    install(&fixture, HONEST.bytes(), "");
    assert_eq!(answer(&fixture), "Not yet.");
}

#[test]
fn processes_that_start_together_on_a_cold_cache_all_answer_and_log() {
    let fixture = Fixture::cold();
    install(&fixture, HONEST.bytes(), "");
    std::thread::scope(|scope| {
        for _ in 0..12 {
            scope.spawn(|| assert_eq!(answer(&fixture), "Not yet."));
        }
    });
    assert_eq!(column(&fixture.audit(), "answer"), json!(vec!["text"; 12]));
}

#[test]
fn precompiled_code_is_never_taken_as_a_hook() {
    let (fixture, code) = warm(HONEST);
    fs::copy(code, fixture.project.join("native.wasm")).unwrap();
    assert_has(fixture.run(&["call", "stop", "--hook", "native.wasm"]).expect(2).stderr, "native code");
}
