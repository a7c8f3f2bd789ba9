//! Matches the patterns of `url`. The scheme, the host and the path are matched apart, so that a `*` in a host
//! cannot reach into the path.

use shell_effects::text::among;

use crate::{
    fit::Purpose,
    glob::{self, Case},
};

struct Url<'a> {
    scheme: Option<&'a str>,
    has_user: bool,
    host: &'a str,
    port: Option<&'a str>,
    /// With the query.
    path: &'a str,
}

impl<'a> Url<'a> {
    /// `ends` are the characters that end the host.
    fn parse(text: &'a str, ends: &[char]) -> Self {
        let (scheme, rest) = match text.split_once("://") {
            Some((scheme, rest)) if !scheme.contains(['/', '.']) => (Some(scheme), rest),
            _ => (None, text),
        };
        let (authority, path) = rest.split_at(rest.find(ends).unwrap_or(rest.len()));
        let address = authority.rsplit('@').next().unwrap_or(authority);
        let (host, port) = match address.rsplit_once(':').filter(|(_, port)| !port.ends_with(']')) {
            Some((host, port)) => (host, Some(port)),
            None => (address, None),
        };
        let (has_user, host) = (address != authority, host.trim_end_matches('.'));
        Self { scheme, has_user, host, port, path: path.split('#').next().unwrap_or(path) }
    }
}

pub fn matches(pattern: &str, text: &str, purpose: Purpose) -> bool {
    glob::forms(pattern).into_iter().any(|form| matches_form(form, text.trim(), purpose))
}

fn matches_form(pattern: &str, text: &str, purpose: Purpose) -> bool {
    // A pattern such as `*.zip` or `*/admin/*` may mean any part of the address.
    let is_loose = pattern.starts_with('*') && !pattern.contains("://");
    if purpose == Purpose::Hold && is_loose && glob::matches(pattern, text, Case::Any) {
        return true;
    }
    let (wanted, url) = (Url::parse(pattern, &['/']), Url::parse(text, &['/', '?', '#', '\\']));
    // Clients disagree on where such an address leads.
    let is_odd = url.has_user
        || url.path.contains(['\\', '\t', '\n', '\r'])
        || url.path.to_ascii_lowercase().replace("%2e", ".").contains("/..");
    let scheme = url.scheme.unwrap_or("http");
    let usual_port = if scheme.eq_ignore_ascii_case("https") { "443" } else { "80" };
    let port = url.port.unwrap_or(usual_port);
    let path = if url.path.starts_with('/') { url.path.to_owned() } else { ["/", url.path].concat() };
    let case = if purpose == Purpose::Hold { Case::Any } else { Case::Exact };
    let has_path = |path: &str| glob::matches(wanted.path, path, case);
    let has_scheme = match wanted.scheme {
        Some(wanted) => {
            glob::matches(wanted, scheme, Case::Any) || url.scheme.is_none() && purpose == Purpose::Hold
        }
        None => purpose != Purpose::Permit || among(scheme, "http https"),
    };
    (purpose == Purpose::Hold || !is_odd)
        && has_scheme
        && glob::matches(wanted.host, url.host, Case::Any)
        && match wanted.port {
            Some(wanted) => glob::matches(wanted, port, Case::Exact),
            None => purpose != Purpose::Permit || port == usual_port,
        }
        && (wanted.path.is_empty()
            || has_path(&path)
            || path.split('?').next().is_some_and(has_path)
            || is_odd && purpose == Purpose::Hold && !url.has_user)
}
