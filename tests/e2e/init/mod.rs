//! `init` and `uninstall`.

mod clones;
mod detection;
mod first_run;
mod projects;
mod uninstall;

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
    path::Path,
};

use serde_json::{Value, json};

use crate::{decisions::hooks::at_terminal, support::*};

const CONFIG: &str = "hookcage.toml";
const CLAUDE: &str = ".claude/settings.json";
const HELD: &str = "This call would now be held";

/// A checkout on a machine whose `PATH` has hookcage, the system's programs, and stand-ins for these programs.
fn checkout(programs: &str) -> Fixture {
    let mut fixture = Fixture::new();
    Run::of(fixture.program("git").args(["init", "-q"]), "").expect(0);
    let bin = install(&fixture, programs);
    symlink(binary(), bin.join("hookcage")).unwrap();
    fixture.env("PATH", format!("{}:{}", bin.display(), search_path()));
    fixture
}

/// Puts a stand-in for each program into one folder, and returns that.
fn install(fixture: &Fixture, programs: &str) -> std::path::PathBuf {
    let bin = fixture.root.join("bin");
    fs::create_dir_all(&bin).unwrap();
    programs.split_whitespace().for_each(|name| write_program(fixture, &bin.join(name)));
    bin
}

/// Writes a program that leaves the file `ran` in the home folder.
fn write_program(fixture: &Fixture, path: &Path) {
    let path = fixture.write(path, format!("#!/bin/sh\n: > '{}/ran'\n", fixture.root.display()));
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

#[track_caller]
fn init(fixture: &Fixture) -> String {
    fixture.run(&["init", "--yes"]).expect(0).stdout
}

/// Returns the names of a config's entries.
fn names(fixture: &Fixture, config: impl AsRef<Path>) -> String {
    let config: Value = toml::from_str(&fixture.read(config)).unwrap();
    let entries = config["hook"].as_array().unwrap().iter();
    Vec::from_iter(entries.map(|entry| entry["name"].as_str().unwrap_or("-"))).join(" ")
}

/// Runs a command that must end with this status and change nothing.
#[track_caller]
fn without_change(fixture: &Fixture, args: &[&str], status: i32) -> Run {
    let (before, run) = (fixture.files(), fixture.run(args).expect(status));
    let after = fixture.files();
    let changed = Vec::from_iter(
        after.keys().chain(before.keys()).filter(|path| before.get(*path) != after.get(*path)),
    );
    assert!(changed.is_empty(), "{args:?} changed {changed:?}");
    run
}
