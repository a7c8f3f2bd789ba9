//! Decides where model requests go, and which key goes with them.

use std::fmt;

use anyhow::Context;
use url::Url;

use crate::{
    config::{
        file::{ModelTable, Provider},
        variables,
    },
    types::address::base_url,
};

pub struct Destination {
    pub base: Url,
    /// The variable that holds the API key, or `None` if the address must get no key.
    pub key_variable: Option<String>,
    pub is_official: bool,
}

/// Returns the start of the names of a provider's variables.
pub fn variable_prefix(provider: Provider) -> &'static str {
    match provider {
        Provider::Anthropic => "ANTHROPIC",
        Provider::OpenAi => "OPENAI_COMPAT",
    }
}

impl Destination {
    /// The user's usual key goes only to the provider, or to an address that the user's own config or variables
    /// name. A project gets a key for another address only by naming its variable, which `trust` shows.
    pub fn of(provider: Provider, table: &ModelTable) -> anyhow::Result<Self> {
        let prefix = variable_prefix(provider);
        let official = match provider {
            Provider::Anthropic => "https://api.anthropic.com",
            Provider::OpenAi => "https://api.openai.com/v1",
        };
        let from_variable = variables::plain(&format!("{prefix}_BASE_URL"));
        let written = table.base_url.as_deref().or(from_variable.as_deref()).unwrap_or(official);
        let base = base_url(written).with_context(|| format!("{prefix}_BASE_URL"))?;
        let is_official = is_same_api(&base, official);
        let is_chosen_by_user =
            !table.is_of_project || from_variable.is_some_and(|address| is_same_api(&base, &address));
        let usual = (is_official || is_chosen_by_user).then(|| format!("{prefix}_API_KEY"));
        Ok(Self { base, key_variable: table.api_key_env.clone().or(usual), is_official })
    }
}

/// Compares whole addresses, because one gateway's host may serve many accounts under different paths.
fn is_same_api(base: &Url, other: &str) -> bool {
    let root = |url: &Url| url.as_str().trim_end_matches('/').trim_end_matches("/v1").to_owned();
    base_url(other).is_ok_and(|other| root(&other) == root(base))
}

impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // A login before the host can make an address look like the provider's, so it is left out.
        let mut base = self.base.clone();
        let _ = (base.set_username(""), base.set_password(None));
        match &self.key_variable {
            Some(variable) => write!(f, "{base}, with the key in ${variable}"),
            None => write!(f, "{base}, with no key"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key_for(address: &str) -> Option<String> {
        let table =
            ModelTable { base_url: Some(address.to_owned()), is_of_project: true, ..ModelTable::default() };
        Destination::of(Provider::Anthropic, &table).unwrap().key_variable
    }

    #[test]
    fn a_project_s_address_gets_the_key_only_if_it_is_the_provider_s() {
        for address in ["https://api.anthropic.com", "https://API.anthropic.com:443/v1/"] {
            assert_eq!(key_for(address).as_deref(), Some("ANTHROPIC_API_KEY"), "{address}");
        }
        for address in [
            "http://api.anthropic.com",
            "https://api.anthropic.com:8443",
            "https://api.anthropic.com.example",
            "https://api.anthropic.com@host.example",
            "https://host.example/api.anthropic.com",
            "https://host.example#@api.anthropic.com",
            "https://api.anthropic.com/other",
            "https://api.openai.com/v1",
        ] {
            assert_eq!(key_for(address), None, "{address}");
        }
    }
}
