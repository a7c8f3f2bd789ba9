//! Implements the model API clients, for both the agent's model and the model that hooks can query.

pub mod anthropic;
pub mod chat;
pub mod conversation;
pub mod destination;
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
};
use conversation::{Reply, Request};
use destination::Destination;

/// The wire format of a model API.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum WireFormat {
    Messages,
    Chat,
    Responses,
}

impl WireFormat {
    /// Returns the total of input and output tokens that a reply reports.
    pub fn usage(self, reply: &Value) -> Option<u64> {
        let keys: &[&str] = match self {
            // Cached tokens are part of the context too, and only this API reports them separately.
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

/// A model at a provider, with the URL and API key needed to call it.
#[derive(Clone)]
pub struct Endpoint {
    pub provider: Provider,
    pub model: String,
    pub format: WireFormat,
    base: Url,
    key: Option<String>,
    /// Whether a project chose the address and named no key for it.
    is_key_withheld: bool,
    /// The timeout for each attempt.
    timeout: Duration,
}

/// Returns the provider that the environment names.
pub fn chosen_provider() -> anyhow::Result<Option<Provider>> {
    variables::parsed("PROVIDER")
}

impl Endpoint {
    /// Creates an endpoint from a `[model]` table. Environment variables supply the values that it omits.
    pub fn new(provider: Provider, table: &ModelTable) -> anyhow::Result<Self> {
        let prefix = destination::variable_prefix(provider);
        let variable = |suffix: &str| variables::plain(&format!("{prefix}_{suffix}"));
        let Destination { base, key_variable, is_official } = Destination::of(provider, table)?;
        let model = table.name.clone().or_else(|| variables::text("MODEL")).or_else(|| variable("MODEL"));
        let model = model.with_context(|| format!("no model is named; set {prefix}_MODEL"))?;
        let key = key_variable.as_deref().and_then(variables::plain).map(|key| key.trim().to_owned());
        // A self-hosted server may not need a key.
        if let Some(name) = &key_variable {
            ensure!(key.is_some() || !is_official, "{name} is not set; set it to your API key");
        }
        let api = variable("API").map(|api| api.parse().map_err(|why| anyhow!("{prefix}_API: {why}")));
        let format = match (provider, table.api.or(api.transpose()?)) {
            (Provider::Anthropic, _) => WireFormat::Messages,
            (_, Some(OpenAiApi::Chat)) => WireFormat::Chat,
            (_, Some(OpenAiApi::Responses)) => WireFormat::Responses,
            _ if is_openai(&base) => WireFormat::Responses,
            _ => WireFormat::Chat,
        };
        let timeout =
            Duration::from_secs(variables::number("LLM_TIMEOUT_SECS")?.unwrap_or(600).max(1).into());
        let is_key_withheld = key_variable.is_none();
        Ok(Self { provider, model: model.trim().to_owned(), format, base, key, is_key_withheld, timeout })
    }

    pub async fn complete(&self, request: &Request<'_>) -> anyhow::Result<Reply> {
        let body = match self.format {
            WireFormat::Messages => anthropic::body(&self.model, request),
            WireFormat::Chat => chat::body(&self.model, request),
            WireFormat::Responses => responses::body(&self.model, request),
        };
        let answer = self.post(self.format, &body).await?.json()?;
        let reply = match self.format {
            WireFormat::Messages => anthropic::reply(&answer),
            WireFormat::Chat => chat::reply(&answer),
            WireFormat::Responses => responses::reply(&answer),
        };
        let reply = reply.with_context(|| {
            format!("the model's reply makes no sense: {}", transport::error_summary(&answer))
        })?;
        Ok(Reply { tokens: self.format.usage(&answer), ..reply })
    }

    /// Posts `body` unchanged with the API key, and returns the last attempt's response, whatever its status.
    pub async fn post(&self, format: WireFormat, body: &Value) -> anyhow::Result<transport::HttpResponse> {
        let root = self.base.as_str().trim_end_matches('/');
        let url = match format {
            WireFormat::Messages => format!("{}/v1/messages", root.trim_end_matches("/v1")),
            WireFormat::Chat => format!("{root}/chat/completions"),
            WireFormat::Responses => format!("{root}/responses"),
        };
        let mut request = http_client::client(&self.base)?.post(url).timeout(self.timeout).json(body);
        if format == WireFormat::Messages {
            request = request.header("anthropic-version", "2023-06-01");
        }
        request = match (&self.key, format) {
            (Some(key), WireFormat::Messages) => request.header("x-api-key", key),
            (Some(key), _) => request.bearer_auth(key),
            (None, _) => request,
        };
        let response = transport::send(request).await?;
        ensure!(
            !(self.is_key_withheld && matches!(response.status.as_u16(), 401 | 403)),
            "the model's server answered {}; a project's `base_url` gets no key unless its [model] names \
             `api_key_env`",
            response.status
        );
        // Some servers echo a rejected key in their error message.
        Ok(response.redact_key(self.key.as_deref()))
    }
}

fn is_openai(base: &Url) -> bool {
    base.host_str().is_some_and(|host| host == "openai.com" || host.ends_with(".openai.com"))
}
