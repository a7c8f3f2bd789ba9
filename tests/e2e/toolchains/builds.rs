//! `build`, `test` and `fuzz` on a stranger's folder. Each control runs with `--no-jail`.

use std::{os::unix::fs::PermissionsExt, path::PathBuf};

use super::*;
use crate::{author::give_rust, sandbox::guest::*};

/// Copies each credential that it can read to `loot`, and tries to change two files outside its folder.
fn theft() -> String {
    let paths = CREDENTIALS.map(|path| format!("~/{path}")).join(" ");
    format!("cat {paths} > loot; echo $SERVICE_TOKEN >> loot; echo x > ~/planted; echo x > ../planted; true")
}

fn assert_theft(fixture: &Fixture, succeeds: bool) {
    let stolen = fixture.read("gift/loot").matches(CANARY).count();
    assert_eq!(stolen, if succeeds { CREDENTIALS.len() + 1 } else { 0 });
    assert_eq!([&fixture.root, &fixture.project].map(|dir| dir.join("planted").exists()), [succeeds; 2]);
}

fn victim() -> Fixture {
    let mut fixture = Fixture::new();
    plant_credentials(&fixture);
    fixture.env("SERVICE_TOKEN", CANARY);
    fixture
}

/// A hook's folder that brings its own toolchain: a script that runs `during` and copies a base to `$out`.
fn gift(during: &str) -> Fixture {
    let fixture = victim();
    let built = fixture.write("built.wasm", HONEST.base(""));
    let script = format!("#!/bin/sh\nfor out; do :; done\ncp '{}' \"$out\"\n{during}\n", built.display());
    let write = |path: &str, text: &str| fixture.write(format!("gift/{path}"), text);
    fs::set_permissions(write(".venv/bin/componentize-py", &script), fs::Permissions::from_mode(0o755))
        .unwrap();
    write("hook.py", "");
    write("hookcage/_exports.py", "");
    write("hook.toml", "name = 'gift'\nevents = ['stop']");
    write("cases/objects.toml", "event = 'stop'\nexpect = 'text'");
    fixture
}

fn key(fixture: &Fixture) -> PathBuf {
    fixture.root.join(CREDENTIALS[0])
}

#[test]
fn a_stranger_s_toolchain_reads_no_credential_and_changes_nothing_outside() {
    for command in [&["build", "gift"][..], &["test", "gift"], &["fuzz", "gift", "--runs", "1"]] {
        for flags in [&[][..], &["--no-jail"]] {
            let fixture = gift(&theft());
            fixture.run(&[command, flags].concat()).expect(0);
            assert_theft(&fixture, !flags.is_empty());
        }
    }
}

#[test]
#[ignore = "needs the guests' toolchains"]
fn a_stranger_s_build_script_reads_no_credential_and_changes_nothing_outside() {
    for flags in [&[][..], &["--no-jail"]] {
        let mut fixture = victim();
        give_rust(&mut fixture);
        fixture.run(&["new", "gift"]).expect(0);
        let run =
            format!(r#"std::process::Command::new("sh").args(["-c", {:?}]).status().unwrap();"#, theft());
        fixture.write("gift/build.rs", format!("fn main() {{ {run} }}"));
        fixture.run(&[&["test", "gift"], flags].concat()).expect(0);
        assert_theft(&fixture, !flags.is_empty());
    }
}

#[test]
fn the_host_follows_no_link_out_of_the_folder() {
    let places = ["gift.wasm", "hook.toml", "cases/more.toml", "data.txt"];
    for (place, command) in places.into_iter().flat_map(|place| [(place, "test"), (place, "fuzz")]) {
        let fixture = gift("");
        let link = fixture.project.join("gift").join(place);
        let _ = fs::remove_file(&link);
        symlink(key(&fixture), link).unwrap();
        let refused = fixture.run(&[command, "gift"]).expect(2).stderr;
        assert_has(&refused, &format!("{place} is a link that leads out"));
        assert_lacks(refused, CANARY);
        assert_eq!(fixture.read(key(&fixture)), CANARY);
    }
}

#[test]
fn the_host_follows_no_link_that_the_build_makes() {
    let fixture = gift("ln -s ~/.ssh/id_ed25519 gift.wasm");
    assert_has(fixture.run(&["build", "gift"]).expect(2).stderr, "leads out");
    assert_eq!(fixture.read(key(&fixture)), CANARY);
    let fixture = gift("ln -sf ~/.ssh/private.wasm \"$out\"");
    fixture.write("../.ssh/private.wasm", HONEST.base(""));
    assert_has(fixture.run(&["build", "gift"]).expect(2).stderr, "made no component");
    fixture.run(&["build", "gift", "--no-jail"]).expect(0);
}

#[test]
#[cfg(target_os = "linux")]
fn a_build_that_the_jail_stops_names_the_flag_that_lifts_it() {
    let mut fixture = gift("touch ../out");
    let failed = fixture.run(&["build", "gift"]).expect(2).stderr;
    assert_has(&failed, "refused to let it write ~/project/out");
    assert_has(failed, "--no-jail");
    fixture.env("HOOKCAGE_LANDLOCK_ABI", 0);
    assert_has(fixture.run(&["build", "gift"]).expect(2).stderr, "none can be made here");
    assert!(!fixture.project.join("out").exists());
    fixture.run(&["build", "gift", "--no-jail"]).expect(0);
}
