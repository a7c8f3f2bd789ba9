//! The samples of a hold, an exception and a hook's pause keep working. They are never edited.

use std::time::SystemTime;

use super::*;

const SAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/formats/v1-holds");

#[test]
fn a_stored_hold_exception_and_pause_stand() {
    let fixture = Fixture::new();
    for path in files_below(Path::new(SAMPLES)) {
        fixture.write(fixture.home.join(path.strip_prefix(SAMPLES).unwrap()), fixture.read(&path));
    }
    let decide = |command: &str| {
        let call = json!({
            "hook_event_name": "PreToolUse", "session_id": "later", "cwd": "/", "tool_name": "Bash",
            "tool_input": { "command": command },
        });
        decision(&crate::adapt::send(&fixture, &["claude", "--hook", "builtin:command-guard"], call))
            .to_owned()
    };
    let path = files_below(&fixture.home.join("paused-hooks")).remove(0);
    let mut pause: Value = fixture.read(&path).parse().unwrap();
    pause["until"] = (SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() + 3600).into();
    fixture.write(path, pause.to_string());
    assert_eq!(decide("git push --force"), "none");
    fixture.run(&["pause", "off", "--hook", "command-guard"]).expect(0);

    assert_has(fixture.run(&["why", "aa79c5c5"]).expect(0).stdout, "Exception 4f937c4e lifts it now");
    assert_eq!(["git push --force origin topic", "git push --force"].map(decide), ["none", "ask"]);
}
