//! Parses and matches the host patterns of the `http` grant.

use std::{fmt, str::FromStr};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

/// A host, such as `example.com`, `*.example.com` or `127.0.0.1:8080`. Without a port, it matches ports 80
/// and 443.
///
/// A manifest may also use `*` to ask for whichever hosts the config lists. `*` itself matches no address.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, JsonSchema)]
#[schemars(with = "String")]
pub struct HostPattern {
    host: String,
    port: Option<u16>,
}

impl HostPattern {
    pub fn is_placeholder(&self) -> bool {
        self.host == "*"
    }

    /// Returns the host as it is written in a URL, without the port.
    pub fn host(&self) -> &str {
        &self.host
    }

    pub fn matches(&self, url: &Url) -> bool {
        let port = url.port_or_known_default().unwrap_or_default();
        self.matches_host(url.host_str().unwrap_or_default()) && self.matches_port(port)
    }

    /// Checks whether asking for `self` in a manifest includes every host and port that `given` matches.
    pub fn covers(&self, given: &Self) -> bool {
        let ports = given.port.map_or(self.port.is_none(), |port| self.matches_port(port));
        self.is_placeholder() || (self.host == given.host || self.matches_host(&given.host)) && ports
    }

    fn matches_host(&self, host: &str) -> bool {
        match self.host.strip_prefix('*') {
            Some(suffix) => !suffix.is_empty() && host.ends_with(suffix),
            None => self.host == host,
        }
    }

    fn matches_port(&self, port: u16) -> bool {
        self.port.map_or(port == 80 || port == 443, |own| own == port)
    }
}

impl FromStr for HostPattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let invalid =
            || format!("`{text}` is not a host; write it like \"api.github.com\" or \"127.0.0.1:8080\"");
        let (host, port) = match text.trim().rsplit_once(':') {
            Some((host, port)) if !port.ends_with(']') => (host, Some(port.parse().map_err(|_| invalid())?)),
            _ => (text.trim(), None),
        };
        let parse_host = |name: &str| match url::Host::parse(name) {
            Ok(host) if !name.contains('*') => Ok(host.to_string()),
            _ => Err(invalid()),
        };
        let host = match host.strip_prefix("*.") {
            _ if host == "*" => host.to_owned(),
            Some(domain) => format!("*.{}", parse_host(domain)?),
            None => parse_host(host)?,
        };
        Ok(Self { host, port })
    }
}

impl fmt::Display for HostPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.port {
            Some(port) => write!(f, "{}:{port}", self.host),
            None => f.write_str(&self.host),
        }
    }
}

impl Serialize for HostPattern {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for HostPattern {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        super::keyword::from_text(deserializer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pattern(text: &str) -> HostPattern {
        text.parse().unwrap()
    }

    fn allows(text: &str, url: &str) -> bool {
        pattern(text).matches(&Url::parse(url).unwrap())
    }

    #[test]
    fn a_wildcard_matches_only_subdomains() {
        assert!(allows("*.example.com", "https://api.example.com/"));
        assert!(!allows("*.example.com", "https://example.com/"));
        assert!(!allows("*.example.com", "https://notexample.com/"));
        assert!(!allows("*", "https://example.com/"));
    }

    #[test]
    fn a_pattern_without_a_port_matches_only_80_and_443() {
        assert!(allows("example.com", "http://example.com/"));
        assert!(allows("example.com", "https://example.com/"));
        assert!(!allows("example.com", "https://example.com:8443/"));
    }

    #[test]
    fn a_pattern_covers_narrower_patterns_but_not_wider_ones() {
        for (wide, narrow) in [("*.example.com", "api.example.com"), ("example.com", "example.com:443")] {
            assert!(pattern(wide).covers(&pattern(narrow)), "{wide}");
            assert!(!pattern(narrow).covers(&pattern(wide)), "{narrow}");
        }
    }
}
