//! `test DIR` and `fuzz DIR` run a build of the inputs as they are now.

use std::{
    fs::{self, File},
    os::unix::fs::{PermissionsExt, symlink},
    path::Path,
    time::{Duration, SystemTime},
};

use crate::{sandbox::guest::*, support::*};

/// Writes a file with a date of long ago, as `mv` and `cp -p` do.
fn write_backdated(fixture: &Fixture, path: &str, text: impl AsRef<[u8]>) {
    let file = File::options().append(true).open(fixture.write(path, text)).unwrap();
    file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(1_000_000)).unwrap();
}

#[track_caller]
fn is_rebuilt(fixture: &Fixture) -> bool {
    fixture.run(&["test", "guard"]).expect(0).stderr.contains("Building")
}

/// A Python hook's folder, whose toolchain is a script that runs `during` and copies a base.
fn scripted(during: &str) -> Fixture {
    let fixture = Fixture::new();
    let built = fixture.write("built.wasm", HONEST.base(""));
    let script = format!("#!/bin/sh\n{during}\nfor last; do :; done\ncp '{}' \"$last\"\n", built.display());
    let tool = fixture.write("guard/.venv/bin/componentize-py", script);
    fs::set_permissions(tool, fs::Permissions::from_mode(0o755)).unwrap();
    for name in ["hook.py", "words.py", "hookcage/_exports.py"] {
        fixture.write(Path::new("guard").join(name), "");
    }
    fixture.write("guard/hook.toml", "name = 'guard'\nevents = ['stop']");
    fixture.write("guard/cases/objects.toml", "event = 'stop'\nexpect = 'text'");
    fixture
}

#[test]
fn any_change_of_an_input_or_of_the_output_rebuilds_once() {
    let fixture = scripted("");
    fixture.write("guard/.gitignore", "*.json\n");
    symlink(fixture.write("outside.txt", "a"), fixture.project.join("guard/.linked")).unwrap();
    let changes: [&dyn Fn(); 8] = [
        &|| (),
        &|| fs::remove_file(fixture.project.join("guard/words.py")).unwrap(),
        &|| write_backdated(&fixture, "guard/ignored.json", "1"),
        &|| write_backdated(&fixture, "guard/ignored.json", "2"),
        &|| write_backdated(&fixture, "guard/data/cases/.hidden", "1"),
        &|| write_backdated(&fixture, "guard/node_modules/left-pad/index.js", "1"),
        &|| write_backdated(&fixture, "outside.txt", "b"),
        &|| drop(fixture.write("guard/guard.wasm", TRAP.bytes())),
    ];
    for (index, change) in changes.iter().enumerate() {
        change();
        assert_eq!([is_rebuilt(&fixture), is_rebuilt(&fixture)], [true, false], "change {index}");
    }
    fixture.write("guard/hook.py", "# Edited.");
    assert_has(fixture.run(&["fuzz", "guard", "--runs", "1"]).expect(0).stderr, "Building");
}

#[test]
fn a_new_case_or_the_same_bytes_again_rebuild_nothing() {
    let fixture = scripted("");
    fixture.run(&["build", "guard"]).expect(0);
    fixture.write("guard/cases/more.toml", "event = 'stop'\nexpect = 'text'");
    fixture.write("guard/hook.py", "");
    assert!(!is_rebuilt(&fixture));
}

#[test]
fn an_edit_during_a_build_does_not_count_as_built() {
    // The edit is repeated until the file system's coarse clock has passed the start of the build.
    let edit = "touch cases/start; until [ words.py -nt cases/start ]; do echo edited > words.py; done";
    let fixture = scripted(&format!("[ -e cases/start ] || {{ {edit}; }}"));
    assert_eq!([(); 3].map(|()| is_rebuilt(&fixture)), [true, true, false]);
}

#[test]
#[ignore = "needs the guests' toolchains"]
fn a_rust_hook_is_rebuilt_for_a_path_dependency_and_an_included_file_outside_its_folder() {
    let mut fixture = Fixture::new();
    super::give_rust(&mut fixture);
    fixture.run(&["new", "guard"]).expect(0);
    let manifest = fixture.read("guard/Cargo.toml");
    let dependency = "[dependencies]\nwords = { path = '../shared words' }";
    fixture.write("guard/Cargo.toml", manifest.replace("[dependencies]", dependency));
    fixture
        .write("shared words/Cargo.toml", "[package]\nname = 'words'\nversion = '0.1.0'\nedition = '2024'");
    let library =
        |word| format!("pub const TEXT: &str = concat!({word:?}, include_str!(\"../../some data\"));");
    fixture.write("shared words/src/lib.rs", library("one "));
    fixture.write("some data", "two");
    let hook = "struct Guard;\nimpl hookcage_sdk::Hook for Guard {\n\
        fn stop(_: &hookcage_sdk::Event) -> hookcage_sdk::Result<Option<String>> { Ok(Some(words::TEXT.into())) }\n\
        }\nhookcage_sdk::export!(Guard);";
    fixture.write("guard/src/lib.rs", hook);
    fs::remove_dir_all(fixture.project.join("guard/cases")).unwrap();
    let assert_says = |text: &str| {
        fixture.write("guard/cases/says.toml", format!("event = 'stop'\nexpect = 'text'\nsays = '{text}'"));
        assert_eq!([is_rebuilt(&fixture), is_rebuilt(&fixture)], [true, false], "{text}");
    };
    assert_says("one two");
    fixture.write("shared words/src/lib.rs", library("three "));
    assert_says("three two");
    write_backdated(&fixture, "some data", "four");
    assert_says("three four");
    fs::remove_file(fixture.project.join("some data")).unwrap();
    assert_has(fixture.run(&["test", "guard"]).expect(2).stderr, "some data");
}
