//! The `http` grant, against servers of the test's own.

use super::*;

const TOKEN: &str = "token-0123456789";

fn answering(body: &'static str) -> Web {
    Web::start(move |_| Response::new(200, body))
}

fn redirecting(status: u16, to: &str) -> Web {
    let response = Response::new(status, "").header("location", to);
    Web::start(move |_| response.clone())
}

fn with_token(hosts: &[&Web]) -> String {
    let listed: Value = hosts.iter().map(|web| web.host.as_str()).collect();
    format!("http = {{ hosts = {listed}, tokens = {{ '{}' = 'API_TOKEN' }} }}", hosts[0].host)
}

#[test]
fn a_listed_host_can_be_reached() {
    let web = answering("pong");
    let steps = json!([["http", "POST", format!("{}/a?b=c", web.url), "ping"]]);
    let seen = attempt(&machine(), &format!("http = ['{}']", web.host), steps);
    assert_eq!(json!([seen[0][0], seen[0][1]]), json!([200, "pong"]));
    let request = &web.requests()[0];
    assert_eq!([&request.method, &request.path, &request.body], ["POST", "/a?b=c", "ping"]);
}

#[test]
fn another_port_or_another_name_for_the_host_is_not_listed() {
    let (listed, other) = (answering(""), answering(""));
    let by_name = listed.url.replace("127.0.0.1", "localhost");
    let steps = json!([["http", "GET", other.url], ["http", "GET", by_name]]);
    assert_eq!(attempt(&machine(), &format!("http = ['{}']", listed.host), steps), json!([REFUSED, REFUSED]));
    assert!(listed.requests().is_empty() && other.requests().is_empty());
}

#[test]
fn a_manifests_star_opens_nothing_by_itself() {
    let web = answering("");
    assert_eq!(attempt(&machine(), "http = true", json!([["http", "GET", web.url]])), json!([REFUSED]));
}

#[test]
fn a_redirect_to_a_host_that_is_not_listed_is_not_followed() {
    let (fixture, other) = (machine(), answering(""));
    for status in [301, 302, 303, 307, 308] {
        let web = redirecting(status, &other.url);
        let seen = attempt(&fixture, &format!("http = ['{}']", web.host), json!([["http", "GET", web.url]]));
        assert_eq!((seen, web.requests().len()), (json!([REFUSED]), 1));
    }
    assert!(other.requests().is_empty());
}

#[test]
fn a_loop_of_redirects_ends() {
    let web = redirecting(302, "/again");
    let seen = attempt(&machine(), &format!("http = ['{}']", web.host), json!([["http", "GET", web.url]]));
    assert_eq!((seen, web.requests().len()), (json!(["Failed"]), 6));
}

#[test]
fn the_host_adds_the_token_and_the_guest_never_sees_it() {
    let mut fixture = machine();
    fixture.env("API_TOKEN", TOKEN);
    let web = Web::start(|request| {
        let sent = &request.headers["authorization"];
        Response::new(200, format!("got {sent}")).header("x-echo", sent)
    });
    let seen = attempt(&fixture, &with_token(&[&web]), json!([["http", "GET", web.url], ["event"]]));
    assert_eq!(web.requests()[0].headers["authorization"], format!("Bearer {TOKEN}"));
    assert_has(&seen[0][1], "got Bearer ***");
    assert_lacks(seen, TOKEN);
}

#[test]
fn an_echoed_token_is_blanked_however_it_is_escaped() {
    let mut fixture = machine();
    fixture.env("API_TOKEN", "Zq81/mXv0+KaT5");
    let web = answering(
        r"Zq81\/mXv0+KaT5 Zq81\u002fmXv0\u002BKaT5 Zq81%2FmXv0%2BKaT5 Zq81&#x2F;mXv0+KaT5 WnE4MS9tWHYwK0thVDU=",
    );
    let seen = attempt(&fixture, &with_token(&[&web]), json!([["http", "GET", web.url]]));
    assert_eq!(seen[0][1].as_str().unwrap().replace('*', ""), "    ");
}

#[test]
fn the_token_does_not_follow_a_redirect_to_another_listed_host() {
    let mut fixture = machine();
    fixture.env("API_TOKEN", TOKEN);
    let other = answering("arrived");
    let web = redirecting(307, &other.url);
    let seen = attempt(&fixture, &with_token(&[&web, &other]), json!([["http", "PUT", web.url, "body"]]));
    assert_eq!(seen[0][1], "arrived");
    let request = &other.requests()[0];
    assert_eq!((request.body.as_str(), request.headers.get("authorization")), ("body", None));
}

#[test]
fn this_machine_is_never_reached_through_the_users_proxy() {
    let (mut fixture, web, proxy) = (machine(), answering("direct"), answering("proxied"));
    fixture.env("http_proxy", &proxy.url).env("ALL_PROXY", &proxy.url);
    assert_eq!(
        attempt(&fixture, &format!("http = ['{}']", web.host), json!([["http", "GET", web.url]]))[0][1],
        "direct"
    );
}
