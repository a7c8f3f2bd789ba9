//! Clients for models: the agent's own, and the one that hooks ask.

pub mod anthropic;
pub mod chat;
pub mod conversation;
pub mod responses;
pub mod script;
pub mod transport;

use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use serde_json::Value;
use url::Url;

use crate::{
    config::{
        file::{ModelTable, OpenAiApi, Provider},
        variables,
    },
    platform::http_client,
    types::address::base_url,
};
use conversation::{Reply, Request};

/// The three wire formats.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dialect {
    Messages,
    Chat,
    Responses,
}

impl Dialect {
    /// The tokens that a reply says it took in and gave out.
    pub fn usage(self, reply: &Value) -> Option<u64> {
        let keys: &[&str] = match self {
            // Cached tokens fill the context too, and only this API counts them apart.
            Self::Messages => {
                &["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens"]
            }
            Self::Chat => &["prompt_tokens", "completion_tokens"],
            Self::Responses => &["input_tokens", "output_tokens"],
        };
        let counts = keys.iter().filter_map(|key| reply["usage"][key].as_u64());
        counts.reduce(u64::saturating_add).max(reply["usage"]["total_tokens"].as_u64())
    }
}

/// A model at a provider, with the key to it.
#[derive(Clone)]
pub struct Endpoint {
    pub provider: Provider,
    pub model: String,
    pub dialect: Dialect,
    base: Url,
    key: Option<String>,
    /// The limit on one attempt.
    timeout: Duration,
}

/// Returns the provider that the environment names.
pub fn chosen_provider() -> anyhow::Result<Option<Provider>> {
    variables::parsed("PROVIDER")
}

impl Endpoint {
    /// The table's model, with the environment's values for what it leaves out.
    pub fn new(provider: Provider, table: &ModelTable) -> anyhow::Result<Self> {
        let (prefix, official) = match provider {
            Provider::Anthropic => ("ANTHROPIC", "https://api.anthropic.com"),
            Provider::OpenAi => ("OPENAI_COMPAT", "https://api.openai.com/v1"),
        };
        let variable = |suffix: &str| variables::plain(&format!("{prefix}_{suffix}"));
        let base = table.base_url.clone().or_else(|| variable("BASE_URL"));
        let base =
            base_url(base.as_deref().unwrap_or(official)).with_context(|| format!("{prefix}_BASE_URL"))?;
        let model = table.name.clone().or_else(|| variables::text("MODEL")).or_else(|| variable("MODEL"));
        let model = model.with_context(|| format!("no model is named; set {prefix}_MODEL"))?;
        let key_name = table.api_key_env.clone().unwrap_or_else(|| format!("{prefix}_API_KEY"));
        let key = variables::plain(&key_name).map(|key| key.trim().to_owned());
        // A server of one's own may need no key.
        ensure!(
            key.is_some() || base != base_url(official)?,
            "{key_name} is not set; set it to your API key"
        );
        let api = variable("API").map(|api| api.parse().map_err(|why| anyhow!("{prefix}_API: {why}")));
        let dialect = match (provider, table.api.or(api.transpose()?)) {
            (Provider::Anthropic, _) => Dialect::Messages,
            (_, Some(OpenAiApi::Chat)) => Dialect::Chat,
            (_, Some(OpenAiApi::Responses)) => Dialect::Responses,
            _ if is_openai(&base) => Dialect::Responses,
            _ => Dialect::Chat,
        };
        let timeout =
            Duration::from_secs(variables::number("LLM_TIMEOUT_SECS")?.unwrap_or(600).max(1).into());
        Ok(Self { provider, model: model.trim().to_owned(), dialect, base, key, timeout })
    }

    pub async fn complete(&self, request: &Request<'_>) -> anyhow::Result<Reply> {
        let body = match self.dialect {
            Dialect::Messages => anthropic::body(&self.model, request),
            Dialect::Chat => chat::body(&self.model, request),
            Dialect::Responses => responses::body(&self.model, request),
        };
        let answer = self.post(self.dialect, &body).await?.json()?;
        let reply = match self.dialect {
            Dialect::Messages => anthropic::reply(&answer),
            Dialect::Chat => chat::reply(&answer),
            Dialect::Responses => responses::reply(&answer),
        };
        let reply = reply
            .with_context(|| format!("the model's reply makes no sense: {}", transport::gist(&answer)))?;
        Ok(Reply { tokens: self.dialect.usage(&answer), ..reply })
    }

    /// Sends a body as it is, with the key, and gives back whatever the last attempt got.
    pub async fn post(&self, dialect: Dialect, body: &Value) -> anyhow::Result<transport::Answer> {
        let root = self.base.as_str().trim_end_matches('/');
        let url = match dialect {
            Dialect::Messages => format!("{}/v1/messages", root.trim_end_matches("/v1")),
            Dialect::Chat => format!("{root}/chat/completions"),
            Dialect::Responses => format!("{root}/responses"),
        };
        let mut request = http_client::client(&self.base)?.post(url).timeout(self.timeout).json(body);
        if dialect == Dialect::Messages {
            request = request.header("anthropic-version", "2023-06-01");
        }
        request = match (&self.key, dialect) {
            (Some(key), Dialect::Messages) => request.header("x-api-key", key),
            (Some(key), _) => request.bearer_auth(key),
            (None, _) => request,
        };
        // Some servers quote a wrong key back.
        Ok(transport::send(request).await?.without(self.key.as_deref()))
    }
}

fn is_openai(base: &Url) -> bool {
    base.host_str().is_some_and(|host| host == "openai.com" || host.ends_with(".openai.com"))
}
