//! Sends HTTP requests to a model provider, with limits on time, response size and retries.

use std::{fmt, time::Duration};

use anyhow::anyhow;
use backon::{ExponentialBuilder, Retryable};
use http::HeaderValue;
use reqwest::{RequestBuilder, Response, StatusCode};

use super::error::ProviderError;
use crate::{platform::http_client::read_body, types::json};

const BACKOFF: ExponentialBuilder =
    ExponentialBuilder::new().with_min_delay(Duration::from_millis(250)).with_max_times(3).with_jitter();

/// The longest `Retry-After` that is obeyed.
const LONGEST_WAIT: Duration = Duration::from_secs(30);

const BROKE_OFF: &str = "the model's reply broke off; check the connection, then try again";

/// An HTTP response whose body has been read in full.
#[derive(Debug)]
pub struct HttpResponse {
    pub status: StatusCode,
    pub content_type: Option<HeaderValue>,
    pub body: String,
    pub retry_after: Option<Duration>,
}

impl HttpResponse {
    pub async fn read(response: Response) -> Result<Self, Failure> {
        Self::read_after(&[], response).await
    }

    /// Reads the rest of a response whose body began with `start`.
    pub async fn read_after(start: &[u8], mut response: Response) -> Result<Self, Failure> {
        let body = read_body(&mut response, json::SIZE_LIMIT).await.map_err(Failure::while_reading)?;
        Ok(Self::with_body(&response, String::from_utf8_lossy(&[start, &body].concat()).into_owned()))
    }

    pub fn with_body(response: &Response, body: String) -> Self {
        let content_type = response.headers().get("content-type").cloned();
        Self { status: response.status(), content_type, body, retry_after: retry_after(response) }
    }

    pub fn error(&self) -> ProviderError {
        ProviderError::new(self.status, &self.body)
    }
}

/// Why an attempt to reach the provider did not give a usable response.
#[derive(Debug)]
pub enum Failure {
    /// The provider answered with an error, or with something else that is not a reply.
    Answered(HttpResponse),
    Transient(anyhow::Error),
    Final(anyhow::Error),
}

impl Failure {
    pub fn while_reading(error: anyhow::Error) -> Self {
        match error.downcast_ref::<reqwest::Error>() {
            Some(cause) if cause.is_timeout() => Self::timeout(),
            Some(_) => Self::Transient(error.context(BROKE_OFF)),
            None => Self::Final(error.context("the model's reply is refused")),
        }
    }

    /// Returns the failure for a body whose connection closed in good order, but too soon.
    pub fn ended_early() -> Self {
        Self::Transient(anyhow!(BROKE_OFF))
    }

    fn timeout() -> Self {
        Self::Final(anyhow!("the model did not answer in time; HOOKCAGE_LLM_TIMEOUT_SECS raises the limit"))
    }

    pub fn into_error(self) -> anyhow::Error {
        match self {
            Self::Answered(response) => response.error().into(),
            Self::Transient(error) | Self::Final(error) => error,
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Answered(response) => response.error().fmt(f),
            Self::Transient(error) | Self::Final(error) => write!(f, "{error:#}"),
        }
    }
}

impl std::error::Error for Failure {}

/// Makes an attempt, and more after 408, 429, 5xx or a lost connection. A timeout is final.
pub async fn retrying<T, F>(attempt: impl FnMut() -> F) -> Result<T, Failure>
where
    F: Future<Output = Result<T, Failure>>,
{
    attempt
        .retry(BACKOFF)
        .when(|failure| match failure {
            Failure::Answered(response) => response.error().is_transient(),
            Failure::Transient(_) => true,
            Failure::Final(_) => false,
        })
        .adjust(|failure, backoff| match failure {
            Failure::Answered(response) => backoff.map(|backoff| response.retry_after.unwrap_or(backoff)),
            _ => backoff,
        })
        .notify(|_, wait| tracing::info!("the provider is busy or out of reach; trying again in {wait:.1?}"))
        .await
}

/// Sends a request, and returns the response if its status is a success.
pub async fn send(request: RequestBuilder) -> Result<Response, Failure> {
    match request.send().await {
        Ok(response) if response.status().is_success() => Ok(response),
        Ok(response) => Err(Failure::Answered(HttpResponse::read(response).await?)),
        Err(error) if error.is_builder() => {
            Err(Failure::Final(anyhow!("the API key cannot stand in a header; check it")))
        }
        Err(error) if error.is_timeout() && !error.is_connect() => Err(Failure::timeout()),
        Err(error) => Err(Failure::Transient(
            anyhow!(error).context("cannot reach the model; check the base URL and any proxy"),
        )),
    }
}

fn retry_after(response: &Response) -> Option<Duration> {
    let seconds: f64 = response.headers().get("retry-after")?.to_str().ok()?.trim().parse().ok()?;
    Some(Duration::try_from_secs_f64(seconds).ok()?.min(LONGEST_WAIT))
}
