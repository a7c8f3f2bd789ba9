//! A jailed script's `http` grant, whose proxy goes on through the user's.

use super::*;

/// `get` prints a response's status and body, and `raw` prints the answer to a text that is sent to the jail's proxy.
const PRELUDE: &str = r#"
import base64, os, socket, ssl, sys, urllib.parse, urllib.request
sys.stdout = sys.stderr
def get(url, body=None):
    tls = ssl.create_default_context(cafile='certificate.txt')
    try: response = urllib.request.urlopen(url, body, context=tls)
    except urllib.error.HTTPError as error: response = error
    except OSError as error: return print(error)
    print(response.status, response.read().decode())
def raw(text):
    proxy = urllib.parse.urlsplit(os.environ['HTTP_PROXY'])
    token = base64.b64encode(f'{proxy.username}:{proxy.password}'.encode()).decode()
    stream = socket.create_connection((proxy.hostname, proxy.port))
    stream.sendall(text.replace('TOKEN', f'Proxy-Authorization: Basic {token}').replace('\n', '\r\n').encode())
    print(stream.makefile().read())
"#;

/// Runs Python as a jailed hook, and returns what it printed.
fn run(fixture: &Fixture, grant: &str, code: &str) -> String {
    let path = fixture.write(fixture.root.join("hooks/hook.py"), format!("{PRELUDE}{code}\nsys.exit(2)"));
    fixture.config(format!(
        "[[hook]]\nname = 'h'\nrun = ['python3', {path:?}]\nevents = ['pre_tool_call']\ngrant = {{ {grant} }}"
    ));
    let outcome = fixture.run(&["call", "pre_tool_call", "--shell", "ls", "--json"]).json();
    assert_eq!(outcome["outcome"], "deny", "{outcome}");
    assert_no_login(json!([outcome, fixture.audit()]));
    outcome["calls"][0]["reason"].as_str().unwrap().trim().to_owned()
}

fn listing(host: &str) -> String {
    format!("http = ['{host}']")
}

#[test]
fn a_listed_host_is_reached_through_each_kind_of_proxy_and_no_other_is() {
    for scheme in SCHEMES {
        let web = echo();
        let (fixture, proxy) = behind(scheme, &["ALL_PROXY"], &[(API, &web), (OTHER, &web)]);
        // The scripted site reads no chunks, and only an HTTP proxy gets them joined.
        let body = if scheme == "socks5" { "b'pong'" } else { "iter([b'po', b'ng'])" };
        let code = format!(
            "get('https://{API}/a?b', b'ping'); get('http://{API}/plain', {body})\n\
             get('https://{OTHER}/'); get('http://{OTHER}/')"
        );
        let said = run(&fixture, &listing(API), &code);
        assert_has(&said, "200 POST /a?b ping\n200 POST /plain pong");
        assert_eq!(said.matches("403").count(), 2, "{said}");
        assert_eq!(proxy.asked(), [format!("{API}:443"), format!("{API}:80")], "{scheme}");
        assert!(web.requests().iter().all(|request| !request.headers.contains_key("proxy-authorization")));
    }
}

#[test]
fn a_second_request_or_another_host_header_does_not_reach_the_users_proxy() {
    let web = echo();
    let (fixture, proxy) = behind("http", &["http_proxy"], &[(API, &web), (OTHER, &web)]);
    let code = format!(
        r"raw('GET http://{API}/one HTTP/1.1\nHost: {OTHER}\nTOKEN\n\nGET http://{OTHER}/two HTTP/1.1\nTOKEN\n\n')"
    );
    assert_has(run(&fixture, &listing(API), &code), "GET /one");
    assert_eq!(proxy.asked(), [format!("{API}:80")]);
    assert_eq!(web.requests()[0].headers["host"], API);
}

#[test]
fn the_login_is_not_in_a_variable_an_error_page_or_a_trace() {
    let (fixture, proxy) = behind("http", &["http_proxy", "HTTPS_PROXY", "ALL_PROXY"], &[]);
    let code = format!(
        "print([value for name, value in os.environ.items() if 'proxy' in name.lower()])\n\
         raw('TRACE http://{GONE}/ HTTP/1.1\\nMax-Forwards: 0\\nTOKEN\\n\\n'); get('http://{GONE}/')"
    );
    let said = run(&fixture, &listing(GONE), &code);
    for words in ["http://hookcage:", "405", "Basic%20****"] {
        assert_has(&said, words);
    }
    assert_eq!(proxy.asked().len(), 1);
}

#[test]
fn a_script_is_told_that_the_users_proxy_refused_the_login() {
    let web = echo();
    let (mut fixture, proxy) = behind("http", &[], &[(API, &web)]);
    fixture.env("ALL_PROXY", proxy.url.replace("me:", "you:"));
    for scheme in ["http", "https"] {
        let said = run(&fixture, &listing(API), &format!("get('{scheme}://{API}/')"));
        for words in ["502", "through the proxy in ALL_PROXY", "authorization required"] {
            assert_has(&said, words);
        }
    }
}

#[test]
fn a_script_with_the_network_gets_the_proxies_that_have_no_login() {
    let (mut fixture, proxy) = behind("http", &["HTTP_PROXY"], &[]);
    let place = proxy.url.rsplit('@').next().unwrap();
    fixture.env("https_proxy", place).env("ALL_PROXY", format!("me:{ENCODED_PASSWORD}@{place}"));
    let code = "print([name for name in os.environ if 'proxy' in name.lower()])";
    assert_eq!(run(&fixture, "network = true", code), "['https_proxy']");
}
