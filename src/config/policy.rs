//! Defines the managed config's `[policy]` table, which limits the hooks of every other config.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

use super::{managed, plugin_address::PluginAddress, source::Source};
use crate::{
    store::file,
    types::{
        address::Address,
        key::Key,
        text::{ShowPath, one_line},
        toml_source::{Check, ValidationError},
    },
};

/// What the hooks of users and projects must meet. Only the machine's managed config has this table.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PolicyTable {
    /// `false` refuses each hook and granted command with `jail = false`, and jails every MCP hook.
    #[serde(default)]
    pub allow_unjailed: Allowed,
    /// Where hooks may come from: the start of an address or of an absolute path, in which `*` stands for part of one
    /// name. `run` and `mcp` allow entries of that kind. Bundled hooks and rules are always allowed.
    pub sources: Option<Vec<String>>,
    /// The minisign public keys, one of which must have signed each Wasm hook. Other kinds of hook cannot be signed,
    /// so they run only if `sources` lists them.
    #[schemars(with = "Option<Vec<String>>")]
    pub keys: Option<Vec<Key>>,
}

/// A permission that holds unless it is withdrawn.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Allowed(pub bool);

impl Default for Allowed {
    fn default() -> Self {
        Self(true)
    }
}

/// Where an entry's code comes from.
#[derive(Clone, Copy)]
pub enum Origin<'a> {
    Wasm(&'a Source),
    Plugin(&'a Source),
    Script,
    Server,
}

impl<'a> Origin<'a> {
    pub fn of(source: &'a Source) -> Self {
        if source.is_plugin() { Self::Plugin(source) } else { Self::Wasm(source) }
    }
}

/// Words a refusal by the policy.
pub fn refusal(what: impl std::fmt::Display) -> anyhow::Error {
    anyhow::anyhow!("the policy in {} {what}", managed::config_file().shown())
}

/// Words the refusal of a hook that none of the policy's keys has signed.
pub fn not_signed(why: impl std::fmt::Display) -> anyhow::Error {
    refusal(format!("takes only hooks that one of its `keys` has signed, and {why}"))
}

impl PolicyTable {
    /// Returns a phrase for each limit that the policy sets.
    pub fn summary(&self) -> Vec<String> {
        let listed = |start: &str, items: Vec<String>| one_line(&format!("{start} {}", items.join(", ")));
        let bundled = || "builtin:*".to_owned();
        [
            (!self.allow_unjailed.0).then(|| "nothing runs without a jail".to_owned()),
            self.sources
                .as_ref()
                .map(|sources| listed("hooks come only from", [&[bundled()], &sources[..]].concat())),
            self.keys.as_ref().map(|keys| {
                listed(
                    "hooks must be bundled or signed by one of:",
                    keys.iter().map(Key::to_string).collect(),
                )
            }),
        ]
        .into_iter()
        .flatten()
        .collect()
    }

    /// Fails if processes must be jailed. `fix` says how this one would be.
    pub fn check_unjailed(&self, fix: &str) -> anyhow::Result<()> {
        if self.allow_unjailed.0 {
            Ok(())
        } else {
            Err(refusal(format!("lets nothing run without a jail; {fix}")))
        }
    }

    /// Checks whether a pinned copy must be known to come from its source. A listed key's signature is better proof.
    pub fn needs_provenance(&self, is_plugin: bool) -> bool {
        self.sources.is_some() && (is_plugin || self.keys.is_none())
    }

    /// Checks all that is known of a hook before it is fetched.
    pub fn check_origin(&self, origin: Origin<'_>) -> anyhow::Result<()> {
        let name = match origin {
            Origin::Wasm(Source::Builtin(_)) => return Ok(()),
            _ if self.sources.is_none() && self.keys.is_none() => return Ok(()),
            Origin::Wasm(source) | Origin::Plugin(source) => canonical(source),
            Origin::Script => "run".to_owned(),
            Origin::Server => "mcp".to_owned(),
        };
        let what = match origin {
            Origin::Script | Origin::Server => format!("a hook with `{name}`"),
            _ => one_line(&name),
        };
        match &self.sources {
            Some(sources) if sources.iter().any(|pattern| covers(&canonical_pattern(pattern), &name)) => {
                Ok(())
            }
            Some(sources) => {
                let allowed = [&["builtin:*".to_owned()], &sources[..]].concat().join(", ");
                Err(refusal(format!("does not allow {what}; its `sources` are {allowed}")))
            }
            None if matches!(origin, Origin::Wasm(_)) => Ok(()),
            None => Err(refusal(format!(
                "does not allow {what}, since only a Wasm hook can be signed by its `keys`"
            ))),
        }
    }
}

/// Returns the one spelling of a source that patterns are compared with.
fn canonical(source: &Source) -> String {
    match source {
        Source::File(path) => file::link_target(path).to_string_lossy().into_owned(),
        Source::Remote(text) if PluginAddress::looks_like_one(text) => {
            text.parse().map_or_else(|_| text.clone(), |address: PluginAddress| address.to_string())
        }
        Source::Remote(text) => {
            text.parse().map_or_else(|_| text.clone(), |address: Address| address.to_string())
        }
        Source::Builtin(_) => source.to_string(),
    }
}

fn canonical_pattern(pattern: &str) -> String {
    let pattern = pattern.trim();
    if pattern.starts_with('/') { canonical(&Source::File(pattern.into())) } else { pattern.to_owned() }
}

/// Checks whether a source begins with the pattern's names, of which the last may be followed by a tag or a version.
fn covers(pattern: &str, source: &str) -> bool {
    let location =
        if source.starts_with('/') { source } else { source.split(['?', '#']).next().unwrap_or_default() };
    // A server may take any of these for a way up.
    let lower = location.to_lowercase();
    if location.split('/').any(|name| name.starts_with(".."))
        || ["%2e", "%2f", "%5c", "\\"].iter().any(|mark| lower.contains(mark))
    {
        return false;
    }
    [location, without_version(location)].iter().any(|location| {
        let mut names = location.split('/');
        pattern.trim_end_matches('/').split('/').enumerate().all(|(index, wanted)| {
            let is_host = index <= 2 && pattern.contains("://");
            let glob = WildMatch::new(&if is_host { wanted.to_lowercase() } else { wanted.to_owned() });
            names.next().is_some_and(|name| glob.matches(name))
        })
    })
}

/// Cuts the tag, the digest or the version off an address.
fn without_version(address: &str) -> &str {
    let (from, marks): (usize, &[char]) = match address.split_once(':') {
        Some(("oci", _)) => (address.rfind('/').unwrap_or_default(), &[':', '@']),
        // The `@` of an npm scope starts no version.
        Some((scheme @ ("npm" | "github"), rest)) => {
            (scheme.len() + 1 + usize::from(rest.starts_with('@')), &['@'])
        }
        _ => return address,
    };
    address[from..].find(marks).map_or(address, |at| &address[..from + at])
}

impl Check for PolicyTable {
    fn check(&self) -> Result<(), ValidationError> {
        for pattern in self.sources.iter().flatten().map(|pattern| pattern.trim()) {
            if !["run", "mcp"].contains(&pattern) && !pattern.starts_with('/') && !pattern.contains(':') {
                let message = format!(
                    "`{pattern}` is no source; write it like oci://ghcr.io/team/*, npm:@team/*, /opt/hooks, run or mcp"
                );
                return Err(ValidationError::at("sources", message));
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_covers_what_is_below_it_in_any_version() {
        for (pattern, source) in [
            ("oci://ghcr.io/team", "oci://ghcr.io/team/a/b:1"),
            ("oci://GHCR.io/team/*", "oci://ghcr.io/team/a/b:1"),
            ("oci://ghcr.io/team/hook", "oci://ghcr.io/team/hook:1@sha256:00"),
            ("https://*.example.com/", "https://hooks.example.com/a.wasm?v=1"),
            ("https://example.com/team/a.git", "https://example.com/team/a.git#v1"),
            ("github:team", "github:team/a/b@v1"),
            ("github:team/a", "github:team/a@v1"),
            ("npm:@team/*", "npm:@team/a@1.0.0"),
            ("npm:a", "npm:a@1.0.0"),
            ("/opt/hooks", "/opt/hooks/a.wasm"),
            ("run", "run"),
        ] {
            assert!(covers(pattern, source), "{pattern} {source}");
        }
    }

    #[test]
    fn a_pattern_covers_no_lookalike() {
        for (pattern, source) in [
            ("oci://ghcr.io/team", "oci://ghcr.io/team-b/a:1"),
            ("oci://ghcr.io/team/*", "oci://ghcr.io/team:1"),
            ("https://example.com", "https://example.com.test/a.wasm"),
            ("https://example.com", "https://example.com:8443/a.wasm"),
            ("https://*.example.com", "https://other.test/.example.com/a.wasm"),
            ("https://*.example.com", "https://other.test?.example.com/a.wasm"),
            ("https://example.com/team", "https://example.com/team/..%2fother/a.wasm"),
            ("https://example.com/team", "https://example.com/team@b/a.wasm"),
            ("https://example.com/team", "https://example.com/team@b/a.git"),
            ("git@example.com:team", "git@example.com:team/../other/a.git"),
            ("npm:a", "npm:ab"),
            ("/opt/hooks", "/opt/hooks@b/a.wasm"),
            ("run", "run@example.com:a.git"),
        ] {
            assert!(!covers(pattern, source), "{pattern} {source}");
        }
    }
}
