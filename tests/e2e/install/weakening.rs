//! A hook that may guard less than the accepted one needs the consent that a new grant does.

use base64::{Engine, engine::general_purpose::STANDARD};
use ring::signature::{Ed25519KeyPair, KeyPair};

use super::*;

/// Signs files in minisign's format.
struct Publisher(Ed25519KeyPair);

impl Publisher {
    /// The algorithm and the key's id, with which both a key and a signature begin.
    const HEAD: &[u8] = b"Ed12345678";

    fn new() -> Self {
        Self(Ed25519KeyPair::from_seed_unchecked(&[7; 32]).unwrap())
    }

    fn key(&self) -> String {
        STANDARD.encode([Self::HEAD, self.0.public_key().as_ref()].concat())
    }

    fn publish(&self, fixture: &Fixture, name: &str, bytes: &[u8], time: u64) {
        let (signature, comment) = (self.0.sign(bytes), format!("timestamp:{time}\tfile:{name}"));
        let of_comment = STANDARD.encode(self.0.sign(&[signature.as_ref(), comment.as_bytes()].concat()));
        let signature = STANDARD.encode([Self::HEAD, signature.as_ref()].concat());
        fixture.write(name, bytes);
        let text =
            format!("untrusted comment: test\n{signature}\ntrusted comment: {comment}\n{of_comment}\n");
        fixture.write(format!("{name}.minisig"), text);
    }
}

fn signed(bytes: &[u8], place: &[&str]) -> (Fixture, Publisher) {
    let (fixture, publisher) = (Fixture::new(), Publisher::new());
    publisher.publish(&fixture, "a.wasm", bytes, 2000);
    fixture.run(&[&["add", "a.wasm", "--yes", "--key", &publisher.key()], place].concat()).expect(0);
    (fixture, publisher)
}

#[track_caller]
fn assert_needs_consent(fixture: &Fixture, args: &[&str], words: &str) {
    let before = fixture.files();
    let run = fixture.run(args).expect(1);
    assert!(run.stdout.lines().any(|line| line.contains("WEAKER") && line.contains(words)), "{run:?}");
    assert_has(run.stderr, "--yes --accept-grants");
    assert!(fixture.files() == before, "{args:?} changed a file");
}

#[test]
fn yes_alone_never_accepts_a_version_that_may_guard_less() {
    let (fixture, publisher) = signed(&guard("1.10", json!({})), &[]);
    let weaker = [
        (guard("1.9", json!({})), "an older version"),
        (guard("1.10-rc.1", json!({})), "an older version"),
        (guard("", json!({})), "may be older"),
        (guard("1.10", json!({ "description": "Before the fix." })), "signed before"),
        (guard("2.0", json!({ "name": "other" })), "another hook"),
        (guard("2.0", json!({ "events": ["stop"] })), "drops the event pre_tool_call"),
        (guard("2.0", json!({ "match": { "tools": ["dev.read"] } })), "drops calls of every tool"),
        (guard("2.0", json!({ "on_timeout": "allow" })), "a failure means allow"),
        (guard("2.0", json!({ "timeout": "1ms" })), "gives up sooner"),
        (guard("2.0", json!({ "decisions": ["allow", "escalate"] })), "without asking you"),
        (guard("2.0", Value::Null), "no manifest"),
    ];
    for (bytes, words) in weaker {
        publisher.publish(&fixture, "a.wasm", &bytes, 1000);
        publisher.publish(&fixture, "b.wasm", &bytes, 1000);
        assert_needs_consent(&fixture, &["update", "--yes"], words);
        assert_needs_consent(&fixture, &["update", "guard", "--to", "b.wasm", "--yes"], words);
        assert_refused(&fixture, &["add", "a.wasm", "--name", "guard", "--yes"], "hookcage update guard");
    }
}

#[test]
fn a_person_or_the_flag_accepts_an_older_version() {
    let (fixture, publisher) = signed(&plain("3.0"), &[]);
    publisher.publish(&fixture, "a.wasm", &plain("2.0"), 1000);
    at_terminal(&fixture, "n", &["update", "--yes"]).expect(1);
    assert_eq!(running(&fixture), json!(["3.0"]));
    at_terminal(&fixture, "y", &["update"]).expect(0);
    assert_eq!(running(&fixture), json!(["2.0"]));
    publisher.publish(&fixture, "a.wasm", &plain("1.0"), 1000);
    fixture.run(&["update", "--yes", "--accept-grants"]).expect(0);
    assert_eq!(running(&fixture), json!(["1.0"]));
}

#[test]
fn an_unsigned_file_never_takes_the_place_of_a_signed_one() {
    for place in [&["--user"][..], &[]] {
        let (fixture, publisher) = signed(&plain("1.0"), place);
        fixture.write("b.wasm", plain("2.0"));
        assert_refused(&fixture, &["update", "my-hook", "--to", "b.wasm", "--yes"], "has no signature");
        let config = if place.is_empty() { &fixture.project } else { &fixture.home }.join("hookcage.toml");
        fixture.write(&config, fixture.read(&config).replace("a.wasm", "b.wasm"));
        assert_eq!(running(&fixture), json!(["1.0"]));
        assert_has(fixture.run(&["call", "stop"]).stderr, "still runs");
        assert_refused(&fixture, &["update", "--yes"], "has no signature");
        assert_refused(&fixture, &[&["add", "b.wasm", "--yes"], place].concat(), "hookcage update my-hook");
        if place.is_empty() {
            assert_refused(&fixture, &["trust", "--yes"], "has no signature");
        }
        publisher.publish(&fixture, "b.wasm", &plain("2.0"), 3000);
        fixture.run(&["update", "--yes"]).expect(0);
        assert_eq!(running(&fixture), json!(["2.0"]));
    }
}

#[test]
fn add_does_not_pin_an_address_that_was_edited_in() {
    let (fixture, new, old) = (Fixture::new(), Site::with(plain("2.0")), Site::with(plain("1.0")));
    fixture.run(&["add", &new.url, "--user", "--yes"]).expect(0);
    fixture.config(fixture.read(fixture.home.join("hookcage.toml")).replace(&new.url, &old.url));
    assert_refused(&fixture, &["add", &old.url, "--user", "--yes"], "hookcage update my-hook");
    assert_needs_consent(&fixture, &["update", "--yes"], "an older version");
}

#[test]
fn trust_does_not_take_a_weaker_hook_from_a_pulled_lock() {
    let (fixture, site) = (Fixture::new(), Site::with(plain("2.0")));
    fixture.run(&["add", &site.url, "--yes"]).expect(0);
    let pull = |from: &str, to: &str| {
        site.publish(plain(to));
        let lock = fixture.read("hookcage.lock");
        fixture.write("hookcage.lock", lock.replace(&sha256(&plain(from)), &sha256(&plain(to))));
    };
    pull("2.0", "3.0");
    fixture.run(&["trust", "--yes"]).expect(0);
    pull("3.0", "1.0");
    assert_needs_consent(&fixture, &["trust", "--yes"], "an older version");
    assert_eq!(running(&fixture), json!(["3.0"]));
    fixture.run(&["trust", "--yes", "--accept-grants"]).expect(0);
    assert_eq!(running(&fixture), json!(["1.0"]));
}

#[test]
fn trust_does_not_take_another_kind_of_hook_for_a_signed_one() {
    let (fixture, _) = signed(&plain("1.0"), &[]);
    for runs in ["use = 'builtin:todo-gate'", "mcp = ['true']"] {
        fixture.write("hookcage.toml", format!("[[hook]]\nname = 'my-hook'\n{runs}\n"));
        assert_needs_consent(&fixture, &["trust", "--yes"], "no longer signed");
    }
}
