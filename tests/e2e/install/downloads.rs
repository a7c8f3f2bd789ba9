//! A download that goes wrong gets a clear error, and changes nothing.

use std::{
    io::{Read, Write},
    net::{TcpListener, TcpStream},
    time::Duration,
};

use super::*;

/// The address of a server that answers 200 with this header, and then does as it likes.
fn sending(header: &'static str, body: fn(&mut TcpStream)) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/a.wasm", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        assert!(stream.read(&mut [0; 4096]).unwrap() > 0);
        write!(stream, "HTTP/1.1 200 OK\r\n{header}\r\n\r\n").unwrap();
        body(&mut stream);
    });
    url
}

#[test]
fn a_download_that_is_cut_short_too_large_or_endless_is_refused() {
    let mut fixture = Fixture::new();
    let cases = [
        (sending("content-length: 1000", |stream| drop(stream.write(b"\0asm"))), "cut short"),
        (sending("content-length: 100000000", |_| std::thread::sleep(PATIENCE)), "too large"),
        (sending("connection: close", |stream| while stream.write(&[0; 65536]).is_ok() {}), "too large"),
    ];
    cases.iter().for_each(|(url, words)| assert_refused(&fixture, &["add", url, "--yes"], words));
    let drip = sending("connection: close", |stream| {
        while stream.write(&[0]).is_ok() {
            std::thread::sleep(Duration::from_millis(50));
        }
    });
    fixture.env("HOOKCAGE_DOWNLOAD_TIMEOUT_SECS", 1);
    assert_refused(&fixture, &["add", &drip, "--yes"], "did not end within 1s");
}

#[test]
fn a_server_that_is_down_or_lacks_the_file_is_named() {
    let fixture = Fixture::new();
    let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    for source in [format!("oci://{closed}/team/hook:1"), format!("https://{closed}/a.wasm")] {
        assert_refused(&fixture, &["add", &source, "--yes"], &format!("cannot reach {closed}"));
    }
    let web = Web::start(|request| match &*request.path {
        "/round" => Response::new(302, "").header("location", "/round"),
        "/page" => Response::new(200, "<html>"),
        _ => Response::new(404, ""),
    });
    for (path, words) in [("round", "redirects more than"), ("page", "not WebAssembly"), ("gone", "404")] {
        assert_refused(&fixture, &["add", &format!("{}/{path}", web.url), "--yes"], words);
    }
}

#[test]
fn the_digest_and_the_signature_are_checked_before_the_file_is_parsed() {
    const KEY: &str = "RWQAAAAAAAAAAAEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEB";
    let (fixture, right) = (Fixture::new(), sha256(&plain("1.0")));
    fixture.write("a.wasm", "no component");
    assert_refused(&fixture, &["add", "a.wasm", "--yes", "--sha256", &right], "its digest is");
    assert_refused(&fixture, &["add", "a.wasm", "--yes", "--key", KEY], "has no signature");
    fixture.write("a.wasm", plain("1.0"));
    fixture.run(&["add", "a.wasm", "--yes", "--sha256", &right.to_uppercase()]).expect(0);
}

/// A registry like the large ones: a token service, and blobs on another host.
fn token_registry(blob: Vec<u8>) -> (Web, Web) {
    let digest = format!("sha256:{}", sha256(&plain("1.0")));
    let storage = Web::start(move |_| Response::new(200, blob.clone()));
    let blob_url = storage.url.clone();
    let registry = Web::start(move |request| {
        let challenge = format!(r#"Bearer realm="http://{}/token",service="test""#, request.headers["host"]);
        match (request.headers.get("authorization").map(String::as_str), &*request.path) {
            (Some("Basic bWU6cHc="), "/token?service=test&scope=repository%3Ateam%2Fhook%3Apull") => {
                Response::json(&json!({ "token": "pass" }))
            }
            (Some("Bearer pass"), "/v2/team/hook/manifests/1") => Response::json(
                &json!({ "layers": [{ "mediaType": "application/wasm", "digest": digest, "size": 1 }] }),
            ),
            (Some("Bearer pass"), _) => Response::new(307, "").header("location", &blob_url),
            _ => Response::new(401, "").header("www-authenticate", &challenge),
        }
    });
    (registry, storage)
}

fn log_in(fixture: &Fixture, registry: &Web) {
    let logins = json!({ "auths": { &registry.host: { "auth": "bWU6cHc=" } } });
    fixture.write(fixture.root.join(".docker/config.json"), logins.to_string());
}

#[test]
fn a_registry_gets_dockers_login_and_no_other_host_does() {
    let (fixture, (registry, storage)) = (Fixture::new(), token_registry(plain("1.0")));
    let add = ["add", &format!("{}/team/hook:1", registry.host), "--yes"];
    assert_refused(&fixture, &add, "docker login");
    log_in(&fixture, &registry);
    fixture.run(&add).expect(0);
    assert_eq!(running(&fixture), json!(["1.0"]));
    assert!(!storage.requests()[0].headers.contains_key("authorization"));
}

#[test]
fn a_registry_that_gives_other_bytes_than_it_named_is_refused() {
    let (fixture, (registry, _storage)) = (Fixture::new(), token_registry(plain("6.6")));
    log_in(&fixture, &registry);
    assert_refused(
        &fixture,
        &["add", &format!("oci://{}/team/hook:1", registry.host), "--yes"],
        "other bytes",
    );
}
