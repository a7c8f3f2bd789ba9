//! Parses the address at which a hook is published: a URL, or a reference to an OCI artifact.

use std::{fmt, str::FromStr};

use anyhow::Context;
use url::Url;

use super::digest::Digest;

#[derive(Clone, Debug, PartialEq)]
pub enum Address {
    Web(Url),
    Oci(Reference),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Reference {
    /// The host, with its port if it has one.
    pub registry: String,
    pub repository: String,
    pub tag: Option<String>,
    /// The digest of the artifact's manifest. It takes precedence over the tag.
    pub digest: Option<Digest>,
}

impl Address {
    /// Checks whether `text` looks like an address rather than a path. The address may still be invalid.
    pub fn looks_like_address(text: &str) -> bool {
        let is_scheme = |scheme: &str| scheme.len() > 1 && scheme.bytes().all(|c| c.is_ascii_alphabetic());
        text.split_once(':').is_some_and(|(scheme, rest)| {
            is_scheme(scheme) && rest.starts_with("//") || scheme.eq_ignore_ascii_case("oci")
        })
    }

    /// Parses an OCI reference that has no scheme, as Docker writes it: `ghcr.io/team/hook:1.0`. Returns
    /// `None` if the text looks like a path.
    pub fn bare(text: &str) -> Option<Self> {
        let (host, _) = text.split_once('/')?;
        let is_host = host == "localhost" || host.contains(['.', ':']) && !host.starts_with('.');
        text.parse().ok().filter(|_| is_host && !text.ends_with(".wasm")).map(Self::Oci)
    }

    /// Returns the last segment of the URL's path or of the repository name.
    pub fn file_name(&self) -> &str {
        let path = match self {
            Self::Web(url) => url.path(),
            Self::Oci(reference) => &reference.repository,
        };
        path.rsplit('/').next().unwrap_or_default()
    }
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(url::Host::Domain(name)) => name == "localhost",
        Some(url::Host::Ipv4(address)) => address.is_loopback(),
        Some(url::Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

impl FromStr for Address {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (scheme, rest) = text.trim().split_once(':').unwrap_or_default();
        if scheme.eq_ignore_ascii_case("oci") {
            return rest.trim_start_matches("//").parse().map(Self::Oci);
        }
        let url = Url::parse(text.trim()).map_err(|why| format!("this is not an address: {why}"))?;
        if !url.username().is_empty() || url.password().is_some() {
            return Err("an address is stored in the config, so it cannot hold a login; remove that".into());
        }
        match url.scheme() {
            "https" => Ok(Self::Web(url)),
            "http" if is_loopback(&url) => Ok(Self::Web(url)),
            "http" => Err("anyone on the way can change what http:// carries; write https://".into()),
            _ => Err("an address begins with https:// or oci://".into()),
        }
    }
}

impl FromStr for Reference {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let invalid = |part| format!("its {part} is wrong; write it like oci://ghcr.io/team/hook:1.0");
        let (registry, rest) = text.split_once('/').ok_or_else(|| invalid("registry"))?;
        let (rest, digest) = rest.split_once('@').map_or((rest, None), |(rest, digest)| (rest, Some(digest)));
        let (repository, tag) = rest.split_once(':').map_or((rest, None), |(name, tag)| (name, Some(tag)));
        let is_word = |word: &str, extra_chars: &str| {
            !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || extra_chars.contains(c))
        };
        if !is_word(registry, ".-:[]") || Url::parse(&format!("https://{registry}/")).is_err() {
            return Err(invalid("registry"));
        }
        let is_part = |part: &str| is_word(part, "._-") && !part.starts_with(['.', '_', '-']);
        if !repository.split('/').all(is_part) || repository.contains(|c: char| c.is_ascii_uppercase()) {
            return Err(invalid("repository, which is in lower case,"));
        }
        if tag.is_some_and(|tag| !is_word(tag, "._-") || tag.starts_with(['.', '-']) || tag.len() > 128) {
            return Err(invalid("tag"));
        }
        Ok(Self {
            registry: registry.to_lowercase(),
            repository: repository.to_owned(),
            tag: tag.map(str::to_owned),
            digest: digest.map(str::parse).transpose()?,
        })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Web(url) => url.fmt(f),
            Self::Oci(Reference { registry, repository, tag, digest }) => {
                write!(f, "oci://{registry}/{repository}")?;
                if let Some(tag) = tag {
                    write!(f, ":{tag}")?;
                }
                if let Some(digest) = digest {
                    write!(f, "@{digest}")?;
                }
                Ok(())
            }
        }
    }
}

/// Parses the address of a model provider's API.
pub fn base_url(text: &str) -> anyhow::Result<Url> {
    let url = Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.context("it is not an address that begins with https:// or http://")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_never_taken_for_a_reference() {
        for path in ["hooks/a", "./a/b", "../a/b", "v1.2/hook.wasm", "hook.wasm", "/a.b/c"] {
            assert!(!Address::looks_like_address(path) && Address::bare(path).is_none(), "{path}");
        }
        assert_eq!(Address::bare("localhost:5000/a/b:1").unwrap().to_string(), "oci://localhost:5000/a/b:1");
    }

    #[test]
    fn an_address_that_is_unsafe_or_could_leave_its_repository_is_refused() {
        let refused = [
            "http://example.com/a.wasm",
            "https://me:pw@example.com/a.wasm",
            "file:///a.wasm",
            "oci://example.com/../a",
            "oci://example.com/a:..",
            "oci://example.com/a?b",
            "oci://me@example.com/a",
            "oci://example.com/a@sha256:12",
        ];
        assert_eq!(refused.into_iter().find(|text| text.parse::<Address>().is_ok()), None);
    }
}
