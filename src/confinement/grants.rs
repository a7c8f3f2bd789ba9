//! Defines the grants that widen the hook jail.

use serde::{Deserialize, Serialize};

use super::protected;
use crate::types::{
    grant::{Offer, ReadOffer},
    host_pattern::HostPattern,
    pattern::PathPattern,
    relative_path::RelativePath,
    secret_files,
    text::one_line,
};

/// A jailed hook has no manifest that asks, so it gets all that its entry offers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct JailGrants {
    pub read: Vec<PathPattern>,
    pub write: Vec<RelativePath>,
    pub home: Vec<RelativePath>,
    pub env: Vec<String>,
    pub http: Vec<HostPattern>,
    pub network: bool,
    pub modify: bool,
}

impl JailGrants {
    pub fn of(offer: &Offer) -> Self {
        Self {
            read: match &offer.read {
                ReadOffer::Only(globs) => globs.clone(),
                ReadOffer::AsAsked(_) => Vec::new(),
            },
            write: offer.write.clone(),
            home: offer.home.clone(),
            env: offer.env.clone(),
            http: offer.http.hosts().unwrap_or_default().to_vec(),
            network: offer.network,
            modify: offer.modify,
        }
    }

    /// Says which paths of `write` stay closed although they are listed.
    pub fn problems(&self) -> Vec<String> {
        let problem = |path: &RelativePath| {
            let why = if protected::is_protected(path.as_path()) {
                "what git, an agent or hookcage runs"
            } else {
                secret_files::is_listed(path.as_str()).then_some("a secret file")?
            };
            Some(one_line(&format!(
                "`write` cannot open `{}`: a jailed hook never changes {why}",
                path.as_str()
            )))
        };
        self.write.iter().filter_map(problem).collect()
    }

    /// Returns the key of each grant, what it opens, and whether that is dangerous.
    pub fn summaries(&self) -> Vec<(&'static str, String, bool)> {
        let paths =
            |paths: &[RelativePath]| Vec::from_iter(paths.iter().map(|path| path.as_str().to_owned()));
        let globs = Vec::from_iter(self.read.iter().map(|glob| glob.as_str().to_owned()));
        let reads_credentials = self.home.iter().any(|path| secret_files::is_listed_in_home(path.as_str()));
        let lists = [
            ("read", "reads the secret files", globs, true),
            ("write", "changes in the workspace", paths(&self.write), false),
            ("home", "reads in your home folder", paths(&self.home), reads_credentials),
            ("env", "gets the variables", self.env.clone(), false),
            ("http", "reaches", self.http.iter().map(ToString::to_string).collect(), false),
        ];
        let mut summaries = Vec::new();
        for (key, verb, items, is_dangerous) in lists.into_iter().filter(|list| !list.2.is_empty()) {
            let is_whole = items.iter().any(|item| item == ".");
            summaries.push((
                key,
                one_line(&format!("{verb}: {}", items.join(", "))),
                is_dangerous || is_whole,
            ));
        }
        if self.network {
            summaries.push((
                "network",
                "reaches every host, and can send out all that it reads".to_owned(),
                true,
            ));
        }
        if self.modify {
            summaries.push(("modify", "changes tool arguments and results".to_owned(), false));
        }
        summaries
    }
}
