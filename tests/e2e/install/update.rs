//! A new version gets nothing new without consent.

use super::*;

fn installed() -> (Fixture, Site) {
    let (fixture, site) = (Fixture::new(), Site::with(plain("1.0")));
    fixture.run(&["add", &site.url, "--yes"]).expect(0);
    (fixture, site)
}

#[test]
fn update_shows_the_change_and_pins_the_new_bytes() {
    let (fixture, site) = installed();
    assert_has(fixture.run(&["update"]).expect(0).stdout, "up to date");
    site.publish(plain("1.1"));
    assert_has(fixture.run(&["update"]).expect(1).stdout, "1.0 -> 1.1");
    assert_eq!(running(&fixture), json!(["1.0"]));
    fixture.run(&["update", "--yes"]).expect(0);
    assert_has(fixture.read("hookcage.lock"), &sha256(&plain("1.1")));
    assert_eq!(running(&fixture), json!(["1.1"]));
}

#[test]
fn yes_alone_never_accepts_a_new_grant_or_event() {
    let greedy = [
        (
            json!({ "grants": { "http": { "why": "to post", "hosts": ["example.com"] } } }),
            "`http`, for example.com",
        ),
        (json!({ "events": ["stop", "post_compact"] }), "the event post_compact"),
    ];
    for (more, named) in greedy {
        let (fixture, site) = installed();
        site.publish(release("2.0", more));
        let before = fixture.files();
        let shown = fixture.run(&["update", "--yes"]).expect(1).stdout;
        assert!(shown.lines().any(|line| line.contains("NEW") && line.contains(named)), "{shown}");
        assert_refused(&fixture, &["add", &site.url, "--yes"], "hookcage update my-hook");
        at_terminal(&fixture, "n", &["update", "--yes"]).expect(1);
        assert!(fixture.files() == before);
        at_terminal(&fixture, "y", &["update"]).expect(0);
        assert_eq!(running(&fixture), json!(["2.0"]));
    }
}

#[test]
fn update_does_not_trust_what_came_with_a_pull() {
    let (fixture, site) = installed();
    fixture.write("hookcage.toml", fixture.read("hookcage.toml") + "grant.modify = true\n");
    site.publish(plain("1.1"));
    assert_refused(&fixture, &["update", "--yes"], "run `hookcage trust` first");
}

#[test]
fn update_can_move_to_another_source() {
    let (fixture, _site) = installed();
    fixture.write("next.wasm", plain("2.0"));
    fixture.run(&["update", "my-hook", "--to", "next.wasm", "--yes"]).expect(0);
    assert_eq!(running(&fixture), json!(["2.0"]));
    assert_lacks(fixture.read("hookcage.toml") + &fixture.read("hookcage.lock"), "http://");
}

#[test]
fn remove_asks_and_takes_out_the_entry_its_pin_and_its_trust() {
    let (fixture, _site) = installed();
    assert_refused(&fixture, &["remove", "my-hok", "--yes"], "my-hook");
    fixture.run(&["remove", "my-hook"]).expect(1);
    assert_eq!(running(&fixture), json!(["1.0"]));
    fixture.run(&["remove", "my-hook", "--yes"]).expect(0);
    assert_lacks(fixture.read("hookcage.toml") + &fixture.read("hookcage.lock"), "my-hook");
    assert_eq!(fixture.run(&["call", "stop"]).expect(0).stderr, "");
}
