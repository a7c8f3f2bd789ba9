//! Sends HTTP requests to a model provider, with limits on time, response size and retries.

use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use backon::{ExponentialBuilder, Retryable};
use reqwest::{RequestBuilder, Response, StatusCode};
use serde_json::Value;

use crate::{
    platform::http_client::read_body,
    types::{json, text},
};

const BACKOFF: ExponentialBuilder =
    ExponentialBuilder::new().with_min_delay(Duration::from_millis(250)).with_max_times(3).with_jitter();

/// The longest `Retry-After` that is obeyed.
const LONGEST_WAIT: Duration = Duration::from_secs(30);

/// An HTTP response whose body has been read in full.
pub struct HttpResponse {
    pub status: StatusCode,
    pub content_type: Option<http::HeaderValue>,
    pub body: String,
}

impl HttpResponse {
    pub fn redact_key(mut self, key: Option<&str>) -> Self {
        if let Some(key) = key.filter(|key| key.len() >= 8 && !self.status.is_success()) {
            self.body = self.body.replace(key, "[key]");
        }
        self
    }

    /// Parses the body of a successful response. For a failure, returns an error with the provider's message.
    pub fn json(&self) -> anyhow::Result<Value> {
        let parsed = json::parse(&self.body);
        let said = || parsed.as_ref().map_or_else(|_| excerpt(&self.body), error_summary);
        match self.status.as_u16() {
            200..300 if parsed.is_ok() => Ok(parsed?),
            200..300 => bail!("the model's reply is not JSON; check the base URL: {}", said()),
            401 | 403 => bail!("the provider answered {}; check the API key: {}", self.status, said()),
            404 => {
                bail!("the provider answered {}; check the model and the base URL: {}", self.status, said())
            }
            _ => bail!("the provider answered {}: {}", self.status, said()),
        }
    }
}

/// Returns the error message in a reply, or the start of the reply if it has none.
pub fn error_summary(reply: &Value) -> String {
    excerpt(&reply["error"]["message"].as_str().map_or_else(|| reply.to_string(), str::to_owned))
}

fn excerpt(text: &str) -> String {
    text::one_line(&text::clip(text, 500))
}

/// Why an attempt to reach the provider did not give a usable response.
enum AttemptError {
    /// The provider answered 408, 429 or 5xx.
    Busy(Response),
    Unreachable(reqwest::Error),
    Final(anyhow::Error),
}

/// Sends a request, and tries again after 408, 429, 5xx or a lost connection. A timeout is final.
pub async fn send(request: RequestBuilder) -> anyhow::Result<HttpResponse> {
    let sent = (|| attempt(&request))
        .retry(BACKOFF)
        .when(|error| !matches!(error, AttemptError::Final(_)))
        .adjust(|error, backoff| match error {
            AttemptError::Busy(response) => backoff.map(|backoff| retry_after(response).unwrap_or(backoff)),
            _ => backoff,
        })
        .notify(|_, wait| tracing::info!("the provider is busy or out of reach; trying again in {wait:.1?}"));
    let mut response = match sent.await {
        Ok(response) | Err(AttemptError::Busy(response)) => response,
        Err(AttemptError::Unreachable(error)) => {
            return Err(anyhow!(error).context("cannot reach the model; check the base URL"));
        }
        Err(AttemptError::Final(error)) => return Err(error),
    };
    let body = read_body(&mut response, json::SIZE_LIMIT).await.context("the model's reply broke off")?;
    Ok(HttpResponse {
        status: response.status(),
        content_type: response.headers().get("content-type").cloned(),
        body: String::from_utf8_lossy(&body).into_owned(),
    })
}

async fn attempt(request: &RequestBuilder) -> Result<Response, AttemptError> {
    let request = request.try_clone().context("the API key cannot stand in a header; check it");
    match request.map_err(AttemptError::Final)?.send().await {
        Ok(response) if matches!(response.status().as_u16(), 408 | 429 | 500..) => {
            Err(AttemptError::Busy(response))
        }
        Ok(response) => Ok(response),
        Err(error) if error.is_timeout() && !error.is_connect() => {
            let why = "the model did not answer in time; HOOKCAGE_LLM_TIMEOUT_SECS raises the limit";
            Err(AttemptError::Final(anyhow!(why)))
        }
        Err(error) => Err(AttemptError::Unreachable(error)),
    }
}

fn retry_after(response: &Response) -> Option<Duration> {
    let seconds: f64 = response.headers().get("retry-after")?.to_str().ok()?.trim().parse().ok()?;
    Some(Duration::try_from_secs_f64(seconds).ok()?.min(LONGEST_WAIT))
}
