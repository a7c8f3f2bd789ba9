//! Calls a model: builds the request, adapts it to what the server accepts, and reads the reply.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use anyhow::{Context, anyhow, ensure};
use bytes::Bytes;
use futures::stream::{StreamExt, iter, try_unfold};
use reqwest::Response;
use serde_json::{Value, json};
use url::Url;

use super::{
    conversation::{Delta, OnDelta, Reply, Request},
    destination::{self, Destination},
    format::WireFormat,
    quirks::{Quirk, Quirks},
    stream,
    transport::{self, Failure, HttpResponse},
};
use crate::{
    config::{
        file::{ModelTable, OpenAiApi, Provider},
        variables,
    },
    platform::http_client,
    types::{javascript_json, mutex::locked},
};

/// The most times that one request is changed to suit the server.
const MOST_ADAPTATIONS: usize = 12;

/// A model at a provider, with the URL and API key needed to call it.
#[derive(Clone)]
pub struct Endpoint {
    pub provider: Provider,
    pub model: String,
    pub format: WireFormat,
    /// Whether the user left the choice between the two OpenAI APIs open.
    is_format_guessed: bool,
    base: Url,
    key: Option<String>,
    /// Whether a project chose the address and named no key for it.
    is_key_withheld: bool,
    /// The timeout for each attempt.
    timeout: Duration,
    /// What the server's errors have taught, shared by all sessions.
    quirks: Arc<Mutex<Quirks>>,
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
        let (format, is_format_guessed) = match (provider, table.api.or(api.transpose()?)) {
            (Provider::Anthropic, _) => (WireFormat::Messages, false),
            (_, Some(OpenAiApi::Chat)) => (WireFormat::Chat, false),
            (_, Some(OpenAiApi::Responses)) => (WireFormat::Responses, false),
            _ if is_openai(&base) => (WireFormat::Responses, true),
            _ => (WireFormat::Chat, true),
        };
        let seconds = variables::number("LLM_TIMEOUT_SECS")?.unwrap_or(600).max(1);
        Ok(Self {
            provider,
            model: model.trim().to_owned(),
            format,
            is_format_guessed,
            base,
            key,
            is_key_withheld: key_variable.is_none(),
            timeout: Duration::from_secs(seconds.into()),
            quirks: Arc::default(),
        })
    }

    /// Returns the model's reply. With `on_delta`, the server is asked to stream it, but need not. An error
    /// that the provider gave is a `ProviderError`.
    pub async fn complete(
        &self,
        request: &Request<'_>,
        on_delta: Option<OnDelta<'_>>,
    ) -> anyhow::Result<Reply> {
        let build = |quirks: &Quirks| self.build(request, quirks, on_delta.is_some());
        let mut quirks = locked(&self.quirks).clone();
        let mut adaptations = 0..MOST_ADAPTATIONS;
        loop {
            let sent = build(&quirks);
            let attempt = || self.attempt(sent.0, &sent.1, on_delta.unwrap_or(&|_| {}));
            let response = match transport::retrying(attempt).await {
                Ok(reply) => {
                    *locked(&self.quirks) = quirks.lasting();
                    return Ok(reply);
                }
                Err(Failure::Answered(response)) => response,
                Err(failure) => return Err(failure.into_error()),
            };
            let error = self.checked(response)?.error();
            let candidates = Quirk::explaining(&error, quirks.reply_limit(request.max_tokens), request.tools);
            let mut adapted = candidates.into_iter().map(|quirk| quirks.with(quirk));
            match adapted.find(|adapted| build(adapted) != sent) {
                Some(adapted) if adaptations.next().is_some() => quirks = adapted,
                _ => return Err(error.into()),
            }
            tracing::info!("the request is changed to suit the server ({quirks:?}), because {error}");
        }
    }

    fn build(&self, request: &Request<'_>, quirks: &Quirks, streams: bool) -> (WireFormat, Value) {
        let must_switch = self.is_format_guessed && quirks.has(Quirk::NeedsResponses);
        let format = if must_switch { WireFormat::Responses } else { self.format };
        let mut body = format.body(&self.model, request, quirks);
        if streams && !quirks.has(Quirk::RejectsStream) {
            body["stream"] = true.into();
            if format == WireFormat::Chat && !quirks.has(Quirk::RejectsStreamOptions) {
                body["stream_options"] = json!({ "include_usage": true });
            }
        }
        (format, body)
    }

    async fn attempt(
        &self,
        format: WireFormat,
        body: &Value,
        on_delta: OnDelta<'_>,
    ) -> Result<Reply, Failure> {
        on_delta(Delta::Start);
        let response = self.send(format, body).await?;
        let head = HttpResponse::with_body(&response, String::new());
        let answer = read_answer(response, format, on_delta).await?;
        format
            .reply(&answer, body)
            .ok_or_else(|| Failure::Answered(HttpResponse { body: answer.to_string(), ..head }))
    }

    /// Posts a hook's own request with the API key, and returns the last attempt's response, whatever its status.
    pub async fn post(&self, format: WireFormat, mut body: Value) -> anyhow::Result<HttpResponse> {
        loop {
            let attempt = || async { HttpResponse::read(self.send(format, &body).await?).await };
            let response = match transport::retrying(attempt).await {
                Ok(response) => return Ok(response),
                Err(Failure::Answered(response)) => self.checked(response)?,
                Err(failure) => return Err(failure.into_error()),
            };
            // The gateway adds this field to a request that has no limit, so the hook could not mend it.
            let is_refused = Quirk::explaining(&response.error(), 0, &[]).contains(&Quirk::NeedsMaxTokens);
            match body.as_object_mut().and_then(|fields| fields.shift_remove("max_completion_tokens")) {
                Some(limit) if is_refused => body["max_tokens"] = limit,
                _ => return Ok(response),
            }
        }
    }

    async fn send(&self, format: WireFormat, body: &Value) -> Result<Response, Failure> {
        let root = self.base.as_str().trim_end_matches('/');
        let url = match format {
            WireFormat::Messages => format!("{}/v1/messages", root.trim_end_matches("/v1")),
            WireFormat::Chat => format!("{root}/chat/completions"),
            WireFormat::Responses => format!("{root}/responses"),
        };
        let client = http_client::client(&self.base).map_err(Failure::Final)?;
        let mut request = client.post(url).timeout(self.timeout).json(body);
        if format == WireFormat::Messages {
            request = request.header("anthropic-version", "2023-06-01");
        }
        request = match (&self.key, format) {
            (Some(key), WireFormat::Messages) => request.header("x-api-key", key),
            (Some(key), _) => request.bearer_auth(key),
            (None, _) => request,
        };
        transport::send(request).await
    }

    /// Makes an error of the provider safe to show, and explains one that a withheld key caused.
    fn checked(&self, mut response: HttpResponse) -> anyhow::Result<HttpResponse> {
        ensure!(
            !(self.is_key_withheld && matches!(response.status.as_u16(), 401 | 403)),
            "the model's server answered {}; a project's `base_url` gets no key unless its [model] names \
             `api_key_env`",
            response.status
        );
        // Some servers echo a rejected key in their error message.
        if let Some(key) = self.key.as_deref().filter(|key| key.len() >= 8) {
            response.body = response.body.replace(key, "[key]").replace(&key.replace('/', "\\/"), "[key]");
        }
        Ok(response)
    }
}

/// Reads a stream or one JSON body. Gateways send each with the other's content type.
async fn read_answer(
    mut response: Response,
    format: WireFormat,
    on_delta: OnDelta<'_>,
) -> Result<Value, Failure> {
    let mut start = Bytes::new();
    if response
        .headers()
        .get("content-type")
        .is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream"))
    {
        let first =
            response.chunk().await.map_err(|error| Failure::while_reading(error.without_url().into()))?;
        start = first.unwrap_or_default();
        if !start.trim_ascii_start().starts_with(b"{") {
            let rest = try_unfold(response, |mut response| async move {
                Ok(response.chunk().await?.map(|chunk| (chunk, response)))
            });
            return stream::read(iter([Ok(start)]).chain(rest), format.assembler(), on_delta).await;
        }
    }
    let whole = HttpResponse::read_after(&start, response).await?;
    match javascript_json::parse(whole.body.trim_start_matches('\u{feff}')) {
        Ok(answer) => Ok(answer),
        Err(error) if error.is_eof() => Err(Failure::ended_early()),
        Err(_) if whole.body.lines().any(|line| line.starts_with("data:")) => {
            stream::read(iter([Ok(whole.body.into())]), format.assembler(), on_delta).await
        }
        Err(_) => Err(Failure::Answered(whole)),
    }
}

fn is_openai(base: &Url) -> bool {
    base.host_str().is_some_and(|host| host == "openai.com" || host.ends_with(".openai.com"))
}
