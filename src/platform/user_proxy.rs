//! Reads the user's proxy from `HTTP_PROXY`, `HTTPS_PROXY`, `ALL_PROXY` and `NO_PROXY`.
//!
//! reqwest can read these too, but it does not say which proxy it chose, and it goes around one that it cannot
//! parse. Messages name the variable and never its value, which may hold a login.

use std::{net::IpAddr, sync::LazyLock};

use anyhow::{Context, anyhow};
use base64::{Engine, engine::general_purpose::STANDARD};
use ipnet::IpNet;
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use regex_automata::{meta::Regex, util::syntax};
use url::Url;

use crate::types::address::is_loopback;

/// Each list is in order of precedence.
const FOR_HTTP: [&str; 4] = ["HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy"];
const FOR_HTTPS: [&str; 4] = ["HTTPS_PROXY", "https_proxy", "ALL_PROXY", "all_proxy"];
const EXCEPTIONS: [&str; 2] = ["NO_PROXY", "no_proxy"];

const SOCKS: &str = "socks5h";

/// A shorter password may be an ordinary word, and blanking that word in a response would give it away.
const SHORTEST_HIDDEN_PASSWORD: usize = 8;

pub struct UserProxy {
    /// The variable that names this proxy.
    pub variable: &'static str,
    /// The scheme, host and port.
    pub address: http::Uri,
    pub login: Option<Login>,
}

pub struct Login {
    pub user: String,
    pub password: String,
}

impl Login {
    /// Returns what follows `Basic` in a `Proxy-Authorization` header.
    pub fn base64(&self) -> String {
        STANDARD.encode(format!("{}:{}", self.user, self.password))
    }
}

impl UserProxy {
    /// Returns the proxy that a request for `url` must use. Fails if the variable for it holds no proxy's address.
    pub fn for_url(url: &Url) -> anyhow::Result<Option<Self>> {
        Self::choose(url, |name| std::env::var(name).ok())
    }

    fn choose(url: &Url, read: impl Fn(&str) -> Option<String>) -> anyhow::Result<Option<Self>> {
        let first = |names: &[&'static str]| {
            names.iter().find_map(|name| Some((*name, read(name).filter(|value| !value.trim().is_empty())?)))
        };
        let Some((variable, value)) = first(if url.scheme() == "http" { &FOR_HTTP } else { &FOR_HTTPS })
        else {
            return Ok(None);
        };
        let (_, exceptions) = first(&EXCEPTIONS).unwrap_or_default();
        // A proxy would take these names for its own machine.
        let is_local = is_loopback(url) || is_exception("localhost", url);
        if is_local || exceptions.split([',', ' ']).any(|entry| is_exception(entry.trim(), url)) {
            return Ok(None);
        }
        Self::parse(variable, &value).map(Some).with_context(|| {
            format!(
                "{variable} is not the address of an http, https or socks5 proxy; write it like \
                 http://USER:PASSWORD@proxy.example.com:3128"
            )
        })
    }

    fn parse(variable: &'static str, value: &str) -> Option<Self> {
        let (scheme, login, place) = split(value);
        let (scheme, usual_port) = match &*scheme.to_ascii_lowercase() {
            "http" => ("http", 80),
            "https" => ("https", 443),
            // A SOCKS proxy always gets the name, since it may be the only one that can look it up.
            "socks" | "socks5" | SOCKS => (SOCKS, 1080),
            _ => return None,
        };
        let url = Url::parse(&format!("{scheme}://{place}")).ok()?;
        let address = format!("{scheme}://{}:{}", url.host_str()?, url.port().unwrap_or(usual_port));
        Some(Self { variable, address: address.parse().ok()?, login: login.map(decode_login) })
    }

    pub fn is_socks(&self) -> bool {
        self.address.scheme_str() == Some(SOCKS)
    }

    pub fn is_https(&self) -> bool {
        self.address.scheme_str() == Some("https")
    }

    /// Checks whether the proxy reads a request for `url` and may answer it, instead of only carrying its bytes.
    pub fn reads(&self, url: &Url) -> bool {
        url.scheme() == "http" && !self.is_socks()
    }

    pub fn for_reqwest(&self) -> reqwest::Result<reqwest::Proxy> {
        let proxy = reqwest::Proxy::all(self.address.to_string())?;
        let Some(Login { user, password }) = &self.login else { return Ok(proxy) };
        // reqwest puts the login into a URL, and later decodes every `%` in it.
        let encode = |text| utf8_percent_encode(text, NON_ALPHANUMERIC).to_string();
        Ok(proxy.basic_auth(&encode(user), &encode(password)))
    }

    /// Returns the error for a request that did not get through.
    pub fn failure(&self, url: &Url, cause: &anyhow::Error) -> anyhow::Error {
        anyhow!(
            "cannot reach {} through the proxy in {} ({}); check the proxy's address and login, or add the host \
             to NO_PROXY",
            &url[url::Position::BeforeHost..url::Position::AfterPort],
            self.variable,
            cause.root_cause()
        )
    }
}

/// Splits a proxy's address into its scheme, its login and the rest. People often leave the scheme out, and do not
/// encode an `@`, `/` or `#` in a password.
fn split(value: &str) -> (&str, Option<&str>, &str) {
    let (scheme, rest) = value.trim().split_once("://").unwrap_or(("http", value.trim()));
    match rest.rsplit_once('@') {
        Some((login, place)) => (scheme, Some(login).filter(|login| !login.is_empty()), place),
        None => (scheme, None, rest),
    }
}

fn decode_login(login: &str) -> Login {
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    Login { user: decode(user), password: decode(password) }
}

/// Checks a URL against one entry of `NO_PROXY`: `*`, a network, or an address or domain with an optional port.
fn is_exception(entry: &str, url: &Url) -> bool {
    let address = |text: &str| text.trim_matches(['[', ']']).parse::<IpAddr>().ok();
    let host = url.host_str().unwrap_or_default().trim_end_matches('.');
    if let Ok(network) = entry.parse::<IpNet>() {
        return address(host).is_some_and(|host| network.contains(&host));
    }
    let name = match entry.rsplit_once(':').filter(|_| address(entry).is_none()) {
        Some((name, port)) if port.parse().ok() == url.port_or_known_default() => name,
        Some(_) => return false,
        None => entry,
    };
    let domain = name.trim_start_matches('*').trim_matches('.').to_ascii_lowercase();
    match address(host) {
        _ if name == "*" => true,
        Some(host) => address(name) == Some(host),
        None => !domain.is_empty() && (host == domain || host.ends_with(&format!(".{domain}"))),
    }
}

/// Checks whether a variable is one of the four, in either case.
pub fn is_variable(name: &str) -> bool {
    FOR_HTTP.contains(&name) || FOR_HTTPS.contains(&name) || EXCEPTIONS.contains(&name)
}

pub fn has_login(value: &str) -> bool {
    split(value).1.is_some()
}

/// Overwrites the logins of the user's proxies with asterisks. A proxy's error page may quote the request's headers,
/// and a program's error may quote the variable.
pub fn blank_logins(text: &mut [u8]) {
    static LOGINS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
        let values = FOR_HTTP.iter().chain(&FOR_HTTPS[..2]).filter_map(|name| std::env::var(name).ok());
        values.flat_map(|value| login_patterns(&value)).collect()
    });
    blank(&LOGINS, text);
}

fn blank(patterns: &[Regex], text: &mut [u8]) {
    for pattern in patterns {
        for found in Vec::from_iter(pattern.find_iter(&*text)) {
            text[found.range()].fill(b'*');
        }
    }
}

/// Returns a pattern for each form of the login in a variable. They allow for the escapes of URLs, JSON and HTML.
fn login_patterns(value: &str) -> Vec<Regex> {
    let Some(written) = split(value).1 else { return Vec::new() };
    let login = decode_login(written);
    let mut forms = vec![login.base64().trim_end_matches('=').to_owned(), format!("{written}@")];
    forms.push(format!("{}:{}", login.user, login.password));
    // A token may take the place of the user's name.
    let secret = if login.password.is_empty() { &login.user } else { &login.password };
    forms.extend(Some(secret.clone()).filter(|secret| secret.len() >= SHORTEST_HIDDEN_PASSWORD));
    let escapable = |byte: u8| match byte.is_ascii_alphanumeric() {
        true => char::from(byte).to_string(),
        false => format!(r"(?:(?i:%{byte:02x}|\\u00{byte:02x})|&#?[0-9A-Za-z]{{1,6}};|\\?\x{byte:02x})"),
    };
    let mut builder = Regex::builder();
    builder.syntax(syntax::Config::new().unicode(false).utf8(false));
    builder.configure(Regex::config().nfa_size_limit(None));
    let patterns = forms.iter().map(|form| String::from_iter(form.bytes().map(escapable)));
    patterns.filter_map(|pattern| builder.build(&pattern).ok()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(url: &str, variables: &[(&str, &str)]) -> anyhow::Result<Option<UserProxy>> {
        let read = |name: &str| variables.iter().find(|set| set.0 == name).map(|set| set.1.to_owned());
        UserProxy::choose(&url.parse().unwrap(), read)
    }

    #[test]
    fn a_scheme_s_own_variable_comes_first_and_a_blank_one_is_unset() {
        let variables = [("HTTPS_PROXY", " "), ("https_proxy", "a:1"), ("all_proxy", "b:1")];
        let variable = |url| chosen(url, &variables).unwrap().unwrap().variable;
        assert_eq!(
            [variable("https://example.com"), variable("http://example.com")],
            ["https_proxy", "all_proxy"]
        );
        assert!(chosen("https://example.com", &[("HTTP_PROXY", "a:1")]).unwrap().is_none());
    }

    #[test]
    fn this_machine_and_the_hosts_of_no_proxy_are_reached_directly() {
        for (list, url, is_direct) in [
            ("", "http://localhost:1", true),
            ("", "http://a.localhost.", true),
            ("", "http://[::1]", true),
            (",", "https://example.com", false),
            ("*", "https://192.0.2.1", true),
            ("other.test, Example.com", "https://api.example.com", true),
            ("other.test .example.com", "https://example.com", true),
            ("*.example.com", "https://api.example.com", true),
            ("example.com", "https://notexample.com", false),
            ("example.com:443", "https://example.com", true),
            ("example.com:8443", "https://example.com", false),
            ("10.0.0.0/8", "https://10.1.2.3", true),
            ("10.0.0.0/8", "https://192.0.2.1", false),
            ("2.1", "https://192.0.2.1", false),
            ("fd00::1", "https://[fd00::1]", true),
            ("[fd00::1]:8443", "https://[fd00::1]:8443", true),
        ] {
            let proxy = chosen(url, &[("ALL_PROXY", "proxy:1"), ("no_proxy", list)]).unwrap();
            assert_eq!(proxy.is_none(), is_direct, "{url} with `{list}`");
        }
    }

    #[test]
    fn an_address_is_read_as_people_write_it() {
        for (value, address, password) in [
            (" proxy:3128\r", "http://proxy:3128/", None),
            ("HTTPS://Proxy/", "https://proxy:443/", None),
            ("me:p%40ss@proxy:80", "http://proxy:80/", Some("p@ss")),
            ("http://me:1/a@b#c:@[fd00::1]:8", "http://[fd00::1]:8/", Some("1/a@b#c:")),
            ("socks5://me@proxy", "socks5h://proxy:1080/", Some("")),
        ] {
            let proxy = UserProxy::parse("ALL_PROXY", value).unwrap();
            assert_eq!(proxy.address.to_string(), address);
            assert_eq!(proxy.login.map(|login| login.password).as_deref(), password);
        }
    }

    #[test]
    fn a_wrong_address_is_an_error_that_does_not_repeat_it() {
        for value in ["ftp://me:hunter2@proxy", "http://me:hunter2@proxy:port", "me:hunter2", "http://"] {
            let error =
                format!("{:#}", chosen("https://example.com", &[("ALL_PROXY", value)]).err().unwrap());
            assert!(error.starts_with("ALL_PROXY is not") && !error.contains("hunter2"), "{error}");
        }
    }

    #[test]
    fn a_login_is_blanked_however_it_is_escaped_but_a_short_password_alone_is_not() {
        let blanked = |value: &str, text: &str| {
            let mut text = text.as_bytes().to_vec();
            blank(&login_patterns(value), &mut text);
            String::from_utf8(text).unwrap().replace('*', "")
        };
        let echoes = r"bWU6Pz8/w6lhYmNk bWU6Pz8%2Fw6lhYmNk bWU6Pz8\/w6lhYmNk bWU6Pz8&#x2F;w6lhYmNk me:???éabcd ???éabcd";
        assert_eq!(blanked("http://me:%3f??éabcd@proxy", echoes), " ".repeat(5));
        assert_eq!(blanked("me:word@proxy", "a word of me:word@proxy"), "a word of proxy");
    }
}
