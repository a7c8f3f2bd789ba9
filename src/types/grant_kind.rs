//! Lists the kinds of grant. Code that treats all grants alike iterates over `GrantKind`, so that it cannot
//! miss one.

use super::{
    grant::{Grants, HttpOffer, Offer, ReadOffer},
    keyword::keywords,
    manifest::Asks,
};

keywords! {
    pub enum GrantKind {
        State = "state",
        Read = "read",
        Status = "status",
        Commands = "commands",
        Notify = "notify",
        Http = "http",
        Model = "model",
        Modify = "modify",
        Permit = "permit",
        Secrets = "secrets",
        Transcript = "transcript",
    }
}

impl GrantKind {
    /// Returns whether a manifest asks for this grant.
    pub fn asked(self, asks: &Asks) -> bool {
        match self {
            Self::State => asks.state.is_some(),
            Self::Read => asks.read.is_some(),
            Self::Status => asks.status.is_some(),
            Self::Commands => !asks.commands.is_empty(),
            Self::Notify => asks.notify.is_some(),
            Self::Http => asks.http.is_some(),
            Self::Model => asks.model.is_some(),
            Self::Modify => asks.modify.is_some(),
            Self::Permit => asks.permit.is_some(),
            Self::Secrets => asks.secrets.is_some(),
            Self::Transcript => asks.transcript.is_some(),
        }
    }

    /// Returns whether an entry's `grant` table offers this grant.
    pub fn offered(self, offer: &Offer) -> bool {
        match self {
            Self::State => offer.state,
            Self::Read => offer.read != ReadOffer::default(),
            Self::Status => offer.status,
            Self::Commands => !offer.commands.is_empty(),
            Self::Notify => offer.notify,
            Self::Http => offer.http != HttpOffer::default(),
            Self::Model => offer.model,
            Self::Modify => offer.modify,
            Self::Permit => offer.permit,
            Self::Secrets => offer.secrets,
            Self::Transcript => offer.transcript,
        }
    }

    /// Returns whether the hook has this grant, in whole or in part.
    pub fn granted(self, grants: &Grants) -> bool {
        match self {
            Self::State => grants.state,
            Self::Read => grants.read.is_some(),
            Self::Status => grants.status,
            Self::Commands => !grants.commands.is_empty(),
            Self::Notify => grants.notify,
            Self::Http => grants.http.is_some(),
            Self::Model => grants.model.is_some(),
            Self::Modify => grants.modify,
            Self::Permit => grants.permit,
            Self::Secrets => grants.secrets,
            Self::Transcript => grants.transcript,
        }
    }

    /// Returns the grants that are only on or off. The others list globs, commands or hosts.
    pub fn flags() -> impl Iterator<Item = Self> {
        Self::ALL.iter().copied().filter(|kind| match kind {
            Self::State
            | Self::Status
            | Self::Notify
            | Self::Permit
            | Self::Model
            | Self::Modify
            | Self::Secrets
            | Self::Transcript => true,
            Self::Read | Self::Commands | Self::Http => false,
        })
    }

    /// Returns the grants that enable host calls. A test case can mark these as broken or ungranted.
    pub fn services() -> impl Iterator<Item = Self> {
        Self::ALL.iter().copied().filter(|kind| match kind {
            Self::State
            | Self::Read
            | Self::Status
            | Self::Commands
            | Self::Notify
            | Self::Http
            | Self::Model
            | Self::Permit
            | Self::Transcript => true,
            Self::Modify | Self::Secrets => false,
        })
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use serde_json::{Value, json};

    use super::*;

    fn only(kind: GrantKind) -> (Asks, Offer) {
        let (ask, offer): (Value, Value) = match kind {
            GrantKind::Read => (json!({ "why": "", "globs": ["*"] }), true.into()),
            GrantKind::Commands => (json!({ "test": { "why": "" } }), json!({ "test": ["true"] })),
            GrantKind::Http => (json!({ "why": "", "hosts": ["example.com"] }), true.into()),
            _ => (json!({ "why": "" }), true.into()),
        };
        let table = |value| json!({ kind.name(): value });
        (serde_json::from_value(table(ask)).unwrap(), serde_json::from_value(table(offer)).unwrap())
    }

    #[test]
    fn a_hook_gets_a_grant_only_if_it_is_both_asked_and_offered() {
        for &asked in GrantKind::ALL {
            for &offered in GrantKind::ALL {
                let (asks, offer) = (only(asked).0, only(offered).1);
                let grants = Grants::intersect(&asks, &offer, Path::new("/"), None);
                for &kind in GrantKind::ALL {
                    assert_eq!(kind.asked(&asks), kind == asked);
                    assert_eq!(kind.offered(&offer), kind == offered);
                    assert_eq!(kind.granted(&grants), kind == asked && kind == offered);
                }
            }
        }
    }

    #[test]
    fn accepting_a_manifest_gives_every_grant_but_an_argv() {
        for &kind in GrantKind::ALL {
            let offer = Offer::default().accepting(&only(kind).0);
            assert_eq!(kind.offered(&offer), kind != GrantKind::Commands, "{kind}");
        }
    }
}
