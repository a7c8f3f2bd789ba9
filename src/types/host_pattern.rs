//! A host that a hook may reach.

use std::{fmt, str::FromStr};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

/// `example.com`, `*.example.com` or `127.0.0.1:8080`. Without a port, 80 and 443.
///
/// A manifest may also say `*`, for "the hosts that the operator names". It matches no address.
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

    /// The host as it stands in a URL, without the port.
    pub fn host(&self) -> &str {
        &self.host
    }

    pub fn matches(&self, url: &Url) -> bool {
        let port = url.port_or_known_default().unwrap_or_default();
        self.has_host(url.host_str().unwrap_or_default()) && self.has_port(port)
    }

    /// Whether a manifest that asks for `self` asks for all that `given` opens.
    pub fn covers(&self, given: &Self) -> bool {
        let ports = given.port.map_or(self.port.is_none(), |port| self.has_port(port));
        self.is_placeholder() || (self.host == given.host || self.has_host(&given.host)) && ports
    }

    fn has_host(&self, host: &str) -> bool {
        match self.host.strip_prefix('*') {
            Some(suffix) => !suffix.is_empty() && host.ends_with(suffix),
            None => self.host == host,
        }
    }

    fn has_port(&self, port: u16) -> bool {
        self.port.map_or(port == 80 || port == 443, |own| own == port)
    }
}

impl FromStr for HostPattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let wrong =
            || format!("`{text}` is not a host; write it like \"api.github.com\" or \"127.0.0.1:8080\"");
        let (host, port) = match text.trim().rsplit_once(':') {
            Some((host, port)) if !port.ends_with(']') => (host, Some(port.parse().map_err(|_| wrong())?)),
            _ => (text.trim(), None),
        };
        let plain = |name: &str| match url::Host::parse(name) {
            Ok(host) if !name.contains('*') => Ok(host.to_string()),
            _ => Err(wrong()),
        };
        let host = match host.strip_prefix("*.") {
            _ if host == "*" => host.to_owned(),
            Some(domain) => format!("*.{}", plain(domain)?),
            None => plain(host)?,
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
