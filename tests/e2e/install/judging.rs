//! `inspect`, `test` and `fuzz` judge a published hook with no source, and store nothing.

use base64::{Engine, engine::general_purpose::STANDARD};
use ring::signature::{Ed25519KeyPair, KeyPair};

use super::*;

const DENIES: &str = "event = 'pre_tool_call'\nshell = 'ls'\nconfig.answer = 'deny'\nexpect = 'deny'";

/// Builds the probe with these cases, as its publisher would.
pub fn published(cases: &[&str]) -> Vec<u8> {
    let publisher = Fixture::new();
    publisher.write(
        "hook.toml",
        "name = 'my-hook'\nevents = ['pre_tool_call']\nlicense = 'MIT'\nauthors = ['Ann', \"Bo\\n  signed   by me\"]\n\
         repository = 'https://example.com/my-hook'\nfuel = 2_000_000_000",
    );
    for (index, case) in cases.iter().enumerate() {
        publisher.write(format!("cases/{index}.toml"), case);
    }
    publisher.write("code.wasm", include_bytes!("../../guests/probe.wasm"));
    publisher.run(&["build", "--component", "code.wasm"]).expect(0);
    std::fs::read(publisher.project.join("my-hook.wasm")).unwrap()
}

/// Returns a minisign public key, and its signature of `bytes`. Every key has the same id.
pub fn sign(seed: u8, bytes: &[u8]) -> (String, String) {
    let pair = Ed25519KeyPair::from_seed_unchecked(&[seed; 32]).unwrap();
    let encode = |data: &[u8]| STANDARD.encode([b"Ed\x01\x02\x03\x04\x05\x06\x07\x08", data].concat());
    let signature = pair.sign(bytes);
    let of_comment = STANDARD.encode(pair.sign(&[signature.as_ref(), b"note"].concat()));
    let text = format!(
        "untrusted comment: a\n{}\ntrusted comment: note\n{of_comment}\n",
        encode(signature.as_ref())
    );
    (encode(pair.public_key().as_ref()), text)
}

/// Serves a hook as a web site and as a registry do. Returns each spelling of its source.
fn serve(bytes: &[u8], signature: &str) -> (Web, [String; 3]) {
    let layer =
        json!({ "mediaType": "application/wasm", "digest": format!("sha256:{}", sha256(bytes)), "size": 1 });
    let manifest = json!({ "layers": [layer], "annotations": { "hookcage.minisig": signature } });
    let (bytes, signature) = (bytes.to_vec(), signature.to_owned());
    let web = Web::start(move |request| match &*request.path {
        "/v2/team/hook/manifests/1" => Response::json(&manifest),
        "/hook.wasm.minisig" => Response::new(200, signature.clone()),
        "/bare.wasm.minisig" => Response::new(404, ""),
        _ => Response::new(200, bytes.clone()),
    });
    let reference = format!("{}/team/hook:1", web.host);
    let sources = [format!("{}/hook.wasm", web.url), format!("oci://{reference}"), reference];
    (web, sources)
}

/// An auditor, whose temporary files would be seen too.
fn auditor() -> Fixture {
    let mut fixture = Fixture::cold();
    let root = fixture.root.display().to_string();
    fixture.env("TMPDIR", root);
    fixture
}

#[test]
fn inspect_shows_who_made_a_file_and_with_what() {
    let fixture = Fixture::new();
    fixture.write("hook.wasm", published(&[DENIES, DENIES]));
    let found = fixture.run(&["inspect", "hook.wasm", "--json"]).expect(0).json();
    assert_eq!((&found["license"], &found["authors"][0]), (&json!("MIT"), &json!("Ann")));
    assert_eq!((&found["cases"], &found["fuel"]), (&json!(2), &json!(2_000_000_000)));
    assert_eq!(found["signer"]["status"], "unknown");
    assert_has(&found["imports"], "hookcage:hook/state@1.");
    assert_has(&found["wit_version"], "1.");
    let shown = fixture.run(&["inspect", "hook.wasm"]).expect(0).stdout;
    for words in
        ["licence  MIT", "example.com/my-hook", "rustc 1.", "2 embedded", "asks     burn 2,000,000,000"]
    {
        assert_has(&shown, words);
    }
    assert_lacks(shown, "\n  signed   by me");
    assert_has(fixture.run(&["add", "hook.wasm", "--yes"]).expect(0).stdout, "may      burn 2,000,000,000");
}

#[test]
fn a_signer_is_only_claimed_until_a_key_verifies_it() {
    let (fixture, bytes) = (auditor(), plain("1.0"));
    let ((key, signature), (other_key, _)) = (sign(1, &bytes), sign(2, &bytes));
    let (web, sources) = serve(&bytes, &signature);
    for source in &sources {
        let claimed = fixture.run(&["inspect", source]).expect(0).stdout;
        assert_has(claimed, "NOT verified: a signature claims the key id 0807060504030201");
        let verified = fixture.run(&["inspect", source, "--key", &key, "--json"]).expect(0).json();
        assert_eq!(
            verified["signer"],
            json!({ "status": "verified", "key_id": "0807060504030201", "key": key })
        );
    }
    for command in ["inspect", "test", "fuzz"] {
        assert_refused(&fixture, &[command, &sources[1], "--key", &other_key], "do not use it");
        assert_refused(&fixture, &[command, &sources[0], "--sha256", &sha256(b"other")], "its digest is");
    }
    assert_has(
        fixture.run(&["inspect", &format!("{}/bare.wasm", web.url)]).expect(0).stdout,
        "no signature was found",
    );
    assert_eq!(files_below(&fixture.root), Vec::<std::path::PathBuf>::new());
}

#[test]
fn test_runs_a_registry_s_embedded_cases_and_stores_nothing() {
    let fixture = auditor();
    let (_web, sources) =
        serve(&published(&[DENIES, &DENIES.replace("expect = 'deny'", "expect = 'allow'")]), "");
    let run = fixture.run(&["test", &sources[1]]).expect(1);
    for words in ["ok    cases/0.toml", "FAIL  cases/1.toml", "1 passed, 1 failed"] {
        assert_has(&run.stdout, words);
    }
    assert_eq!(run.stderr.lines().count(), 1, "{}", run.stderr);
    assert_eq!(files_below(&fixture.root), Vec::<std::path::PathBuf>::new());
}

#[test]
fn your_own_cases_run_against_an_address_and_a_case_cannot_cause_a_download() {
    let (fixture, site) = (Fixture::new(), Site::with(plain("1.0")));
    fixture
        .write("mine/a.toml", format!("use = '{}'\nevent = 'stop'\nexpect = 'text'\nsays = '1.0'", site.url));
    assert_refused(&fixture, &["test", "mine"], "nothing is downloaded");
    assert_refused(&fixture, &["test", "mine", "--sha256", &sha256(b"")], "leave them out");
    assert!(site.web.requests().is_empty());
    fixture.run(&["test", "mine", "--hook", &site.url]).expect(0);
    assert_refused(&fixture, &["test", &site.url], "has no embedded cases");
}

#[test]
fn fuzz_starts_from_a_registry_s_embedded_cases_and_its_findings_rerun_without_it() {
    // The manifest lists no settings, so only a case can make the probe panic.
    let bytes = published(&[&DENIES.replace("answer = 'deny'", "answer = 'panic'")]);
    let (fixture, (web, sources)) = (auditor(), serve(&bytes, ""));
    let report =
        fixture.run(&["fuzz", &sources[1], "--runs", "20", "--seed", "1", "--json"]).expect(1).json();
    assert_eq!((&report["cases"], &report["findings"][0]["failure"]), (&json!(1), &json!("trap")));
    let left = files_below(&fixture.root);
    assert!(left.iter().all(|path| path.starts_with(fixture.project.join("fuzz-findings"))), "{left:?}");
    let asked = web.requests().len();
    assert_has(fixture.run(&["test", "fuzz-findings"]).expect(1).stdout, "got trap");
    assert_eq!(web.requests().len(), asked);

    let plain = Fixture::new();
    plain.write("hook.wasm", published(&[]));
    assert_has(
        plain.run(&["fuzz", "hook.wasm", "--runs", "20", "--seed", "1"]).expect(0).stderr,
        "has no cases",
    );
}
