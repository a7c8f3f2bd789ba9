//! A short rate limit is waited out, and a long one is named.

use std::collections::HashSet;

use super::{judging::sign, scripted_registry::*, *};

fn too_many(seconds: &str) -> Response {
    let body = json!({ "errors": [{ "code": "TOOMANYREQUESTS", "message": "pull quota\u{1b}[2J spent" }] });
    Response::new(429, body.to_string()).header("retry-after", seconds)
}

/// A registry with a token service. `limit` may answer a request in its place.
fn registry(limit: impl Fn(&Request) -> Option<Response> + Send + Sync + 'static) -> Web {
    let mut contents = Contents::default();
    let artifact = contents.artifact(WASM, &plain("1.0"));
    let index = contents.index(&[artifact]);
    Web::start(move |request| {
        let is_for_token = request.path.starts_with("/token");
        if !is_for_token && request.headers.get("authorization").is_none_or(|value| value != "Bearer pass") {
            let challenge = format!(r#"Bearer realm="http://{}/token""#, request.headers["host"]);
            return Response::new(401, "").header("www-authenticate", &challenge);
        }
        limit(request).unwrap_or_else(|| match is_for_token {
            true => Response::json(&json!({ "token": "pass" })),
            false => contents.answer(&index, request),
        })
    })
}

#[test]
fn a_limit_at_any_step_of_a_pull_is_named_with_the_wait_and_the_servers_words() {
    let fixture = Fixture::new();
    for step in ["/token", "/manifests/1", "/manifests/sha256", "/blobs/"] {
        let web = registry(move |request| request.path.contains(step).then(|| too_many("3600")));
        let said = fixture.run(&["add", &reference(&web), "--yes"]).expect(2).stderr;
        let limit = format!("the rate limit of {} is reached (429", web.host);
        for words in [&limit, "pull quota", "try again in 1h", "docker login"] {
            assert_has(&said, words);
        }
        assert_lacks(said, "\u{1b}");
        // The first request for the tag has no token yet.
        let asked = web.requests().iter().filter(|request| request.path.contains(step)).count();
        assert_eq!(asked, 1 + usize::from(step == "/manifests/1"));
    }
}

#[test]
fn a_user_with_an_identity_token_is_told_of_the_limit_and_not_to_log_in() {
    let (fixture, web) =
        (Fixture::new(), registry(|request| (request.method == "POST").then(|| too_many("90"))));
    let logins = json!({ "auths": { &web.host: { "identitytoken": "mine" } } });
    fixture.write(fixture.root.join(".docker/config.json"), logins.to_string());
    let said = fixture.run(&["add", &reference(&web), "--yes"]).expect(2).stderr;
    assert_has(&said, "try again in 1m 30s");
    assert_lacks(said, "docker login");
}

#[test]
fn a_short_limit_at_each_step_is_waited_out() {
    let seen = Mutex::new(HashSet::new());
    let web =
        registry(move |request| seen.lock().unwrap().insert(request.path.clone()).then(|| too_many("0")));
    let fixture = Fixture::new();
    assert_has(fixture.run(&["add", &reference(&web), "--yes"]).expect(0).stderr, "trying again");
    assert_eq!(running(&fixture), json!(["1.0"]));
}

#[test]
fn a_limit_that_lasts_or_would_outlast_the_download_ends_the_retries() {
    let mut fixture = Fixture::new();
    fixture.env("HOOKCAGE_DOWNLOAD_TIMEOUT_SECS", 30);
    for (seconds, requests) in [("0", 3), ("9", 1), ("Fri, 31 Dec 9999 23:59:59 GMT", 1)] {
        let web = Web::start(move |_| too_many(seconds));
        assert_refused(&fixture, &["add", &format!("{}/a.wasm", web.url), "--yes"], "the rate limit of");
        assert_eq!(web.requests().len(), requests, "{seconds}");
    }
}

#[test]
fn a_spent_quota_is_no_refusal_and_a_limit_on_the_signature_is_no_missing_signature() {
    let web = Web::start(|request| match request.path.ends_with(".minisig") {
        true => Response::new(403, r#"{"message":"API quota exceeded"}"#)
            .header("x-ratelimit-remaining", "0")
            .header("x-ratelimit-reset", "99999999999"),
        false => Response::new(200, plain("1.0")),
    });
    let add = ["add", &format!("{}/a.wasm", web.url), "--key", &sign(1, b"").0, "--yes"];
    let said = Fixture::new().run(&add).expect(2).stderr;
    assert_has(&said, "is reached (403 Forbidden: API quota exceeded)");
    assert_lacks(said, "has no signature");
}

#[test]
fn the_limit_of_an_npm_registry_or_a_git_server_is_named() {
    let (fixture, web) = (Fixture::new(), Web::start(|_| too_many("3600")));
    fixture.write(fixture.root.join(".npmrc"), format!("registry={}/\n", web.url));
    for source in ["npm:guard".to_owned(), format!("{}/guard.git", web.url)] {
        assert_has(fixture.run(&["add", &source, "--yes"]).expect(2).stderr, "rate limit");
    }
}
