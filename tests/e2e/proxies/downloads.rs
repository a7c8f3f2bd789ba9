//! Downloads from a web server and from a registry.

use super::*;
use crate::install::{
    plain, running,
    scripted_registry::{Contents, WASM},
};

#[test]
fn a_download_and_its_redirect_go_through_each_kind_of_proxy() {
    for scheme in SCHEMES {
        let site = redirecting(&format!("https://{OTHER}/stored"));
        let storage = Web::start(|_| Response::new(200, plain("1.0")));
        let (fixture, proxy) = behind(scheme, &["https_proxy"], &[(API, &site), (OTHER, &storage)]);
        fixture.run(&["add", &format!("https://{API}/my-hook.wasm"), "--yes"]).expect(0);
        assert_eq!(running(&fixture), json!(["1.0"]));
        assert_eq!(proxy.asked(), [format!("{API}:443"), format!("{OTHER}:443")]);
        assert_no_login(format!("{:?}", [site.requests(), storage.requests()]));
    }
}

#[test]
fn a_registry_is_reached_and_an_empty_variable_hides_no_other() {
    let mut contents = Contents::default();
    let artifact = contents.artifact(WASM, &plain("1.0"));
    let registry = contents.serve(&artifact);
    let (mut fixture, _proxy) = behind("http", &["https_proxy"], &[(API, &registry)]);
    fixture.env("HTTPS_PROXY", "").run(&["add", &format!("oci://{API}/team/hook:1"), "--yes"]).expect(0);
    assert_eq!(running(&fixture), json!(["1.0"]));
}

#[test]
fn a_failure_names_the_variable_and_not_the_login() {
    let (mut fixture, proxy) = behind("http", &[], &[]);
    fixture.env("HOOKCAGE_LOG", "trace");
    for (value, words) in [
        (proxy.url.clone(), "through the proxy in HTTPS_PROXY"),
        (proxy.url.replace("me:", "you:"), "proxy authorization required"),
        (format!("{}x", proxy.url), "HTTPS_PROXY is not the address of"),
    ] {
        fixture.env("HTTPS_PROXY", value);
        let said = fixture.run(&["add", &format!("https://{GONE}/a.wasm"), "--yes"]).expect(2).stderr;
        assert_has(&said, words);
        assert_no_login(said);
    }
}

#[test]
fn gits_complaint_about_the_proxy_loses_the_login() {
    let (mut fixture, proxy) = behind("http", &[], &[]);
    fixture.env("https_proxy", format!("{}x", proxy.url));
    let said = fixture.run(&["add", &format!("https://{GONE}/plugin.git"), "--yes"]).expect(2).stderr;
    assert_has(&said, "git fetch failed");
    assert_no_login(said);
}
