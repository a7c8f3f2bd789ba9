//! A Wasm hook's `http` grant.

use super::*;
use crate::grants::attempt;

fn get(fixture: &Fixture, hosts: &[&str], url: &str) -> Value {
    attempt(fixture, &format!("http = {hosts:?}"), json!([["http", "GET", url]]))[0].take()
}

/// Returns all that the hook, the person and the log learn from a request that fails.
fn failure(fixture: &Fixture, url: &str) -> String {
    assert_eq!(get(fixture, &[API, GONE], url), "Failed");
    json!([fixture.call("job_start", json!({})), fixture.audit()]).to_string()
}

#[test]
fn a_listed_host_is_reached_through_each_kind_of_proxy_and_never_sees_its_login() {
    for scheme in SCHEMES {
        let web = echo();
        let (mut fixture, proxy) = behind(scheme, &["all_proxy"], &[(API, &web)]);
        let steps = json!([["http", "POST", format!("https://{API}/a?b"), "ping"]]);
        let grant = format!("http = {{ hosts = ['{API}'], tokens = {{ '{API}' = 'API_TOKEN' }} }}");
        assert_eq!(attempt(fixture.env("API_TOKEN", "token-0123"), &grant, steps)[0][1], "POST /a?b ping");
        assert_eq!(web.requests()[0].headers["authorization"], "Bearer token-0123");
        assert_eq!(get(&fixture, &[API], &format!("http://{API}/plain"))[1], "GET /plain ");
        assert_eq!(proxy.asked(), [format!("{API}:443"), format!("{API}:80")], "{scheme}");
        assert_no_login(format!("{:?}", web.requests()));
    }
}

#[test]
fn the_proxy_is_never_asked_for_a_host_off_the_list_even_after_a_redirect() {
    let (web, other) = (redirecting(&format!("https://{OTHER}/next")), echo());
    let (fixture, proxy) = behind("http", &["HTTPS_PROXY", "HTTP_PROXY"], &[(API, &web), (OTHER, &other)]);
    for url in [format!("http://{OTHER}/"), format!("https://{API}:8443/"), format!("https://{API}/")] {
        assert_eq!(get(&fixture, &[API], &url), "NotGranted");
    }
    assert_eq!(proxy.asked(), [format!("{API}:443")]);
    assert_eq!(get(&fixture, &[API, OTHER], &format!("https://{API}/"))[1], "GET /next ");
}

#[test]
fn each_step_of_a_redirect_heeds_no_proxy() {
    let (web, other) = (redirecting(&format!("https://{OTHER}/")), echo());
    let (mut fixture, proxy) = behind("http", &["https_proxy"], &[(API, &web), (OTHER, &other)]);
    fixture.env("NO_PROXY", format!("localhost, {OTHER}"));
    assert_eq!(get(&fixture, &[API, OTHER], &format!("https://{API}/")), "Failed");
    assert_eq!(proxy.asked(), [format!("{API}:443")]);
}

#[test]
fn an_error_page_that_quotes_the_login_arrives_without_it() {
    let (fixture, _proxy) = behind("http", &["http_proxy"], &[]);
    let seen = get(&fixture, &[GONE], &format!("http://{GONE}/"));
    assert_eq!(seen[0], 503);
    assert_has(&seen, "Basic%20****");
    assert_no_login(seen);
}

#[test]
fn a_failure_names_the_variable_and_not_the_login() {
    let web = echo();
    let (mut fixture, proxy) = behind("http", &[], &[(API, &web)]);
    for (value, words) in [
        (proxy.url.replace("me:", "you:"), "through the proxy in ALL_PROXY"),
        (proxy.url.replace("http:", "ftp:"), "ALL_PROXY is not the address of"),
    ] {
        fixture.env("ALL_PROXY", value);
        for scheme in ["http", "https"] {
            let said = failure(&fixture, &format!("{scheme}://{API}/"));
            assert_has(&said, words);
            assert_no_login(said);
        }
    }
    assert!(web.requests().is_empty());
}

#[test]
fn a_notification_reaches_its_webhook() {
    let webhook = echo();
    let (fixture, _proxy) = behind("http", &["HTTPS_PROXY"], &[(API, &webhook)]);
    fixture.config(format!(
        "[[hook]]\nuse = 'builtin:notify'\ntimeout = '30s'\nconfig.webhook_url = 'https://{API}/in'\n\
         grant = {{ notify = true, http = ['{API}'] }}"
    ));
    fixture.call("job_end", json!({ "output": "All tidy." }));
    assert_has(&webhook.requests()[0].body, "All tidy.");
}
