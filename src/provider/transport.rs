//! HTTP to a provider: bounded in time, size and attempts.

use std::{sync::OnceLock, time::Duration};

use anyhow::{Context, anyhow, bail, ensure};
use reqwest::{Client, ClientBuilder, RequestBuilder, Response, StatusCode};
use serde_json::Value;
use url::Url;

use crate::types::{address::is_loopback, json, text};

const ATTEMPTS: u32 = 4;
const FIRST_WAIT: Duration = Duration::from_millis(500);
const LONGEST_WAIT: Duration = Duration::from_secs(30);

/// A client that follows no redirect, since a key must not travel with one.
pub fn builder(url: &Url) -> ClientBuilder {
    #[allow(
        deprecated,
        reason = "ring has no post-quantum exchange, but builds in seconds with only a C compiler"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let builder = Client::builder()
        .user_agent(concat!("hookcage/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(Duration::from_secs(15))
        .redirect(reqwest::redirect::Policy::none());
    // Loading the system's certificates takes milliseconds, and fails where there are none.
    let builder = if url.scheme() == "http" { builder.tls_certs_only([]) } else { builder };
    if is_loopback(url) { builder.no_proxy() } else { builder }
}

/// A shared client, so that connections are used again.
pub fn client(url: &Url) -> anyhow::Result<Client> {
    static CLIENTS: [OnceLock<Client>; 4] = [const { OnceLock::new() }; 4];
    let slot = &CLIENTS[usize::from(url.scheme() == "http") * 2 + usize::from(is_loopback(url))];
    match slot.get() {
        Some(client) => Ok(client.clone()),
        None => {
            let client = builder(url).build().context("cannot set up HTTPS")?;
            Ok(slot.get_or_init(|| client).clone())
        }
    }
}

/// A whole response.
pub struct Answer {
    pub status: StatusCode,
    pub content_type: Option<http::HeaderValue>,
    pub body: String,
}

impl Answer {
    pub fn without(mut self, key: Option<&str>) -> Self {
        if let Some(key) = key.filter(|key| key.len() >= 8 && !self.status.is_success()) {
            self.body = self.body.replace(key, "[key]");
        }
        self
    }

    /// The body of a success, or the provider's own words for a failure.
    pub fn json(&self) -> anyhow::Result<Value> {
        let parsed = json::parse(&self.body);
        let said = || parsed.as_ref().map_or_else(|_| excerpt(&self.body), gist);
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

/// The error message in a reply, or else its beginning.
pub fn gist(reply: &Value) -> String {
    excerpt(&reply["error"]["message"].as_str().map_or_else(|| reply.to_string(), str::to_owned))
}

fn excerpt(text: &str) -> String {
    text::one_line(&text::clip(text, 500))
}

/// Tries again after 429, 5xx and a lost connection; a timeout is final.
pub async fn send(request: RequestBuilder) -> anyhow::Result<Answer> {
    let mut attempt = 1;
    loop {
        let backoff = (FIRST_WAIT * 2_u32.pow(attempt - 1)).mul_f64(0.75 + fastrand::f64() / 4.0);
        let sent =
            request.try_clone().context("the API key cannot stand in a header; check it")?.send().await;
        let wait = match sent {
            Ok(response) if attempt < ATTEMPTS && is_passing(response.status()) => {
                retry_after(&response).unwrap_or(backoff)
            }
            Ok(mut response) => {
                let body = read_body(&mut response, json::SIZE_LIMIT)
                    .await
                    .context("the model's reply broke off")?;
                return Ok(Answer {
                    status: response.status(),
                    content_type: response.headers().get("content-type").cloned(),
                    body: String::from_utf8_lossy(&body).into_owned(),
                });
            }
            Err(error) if error.is_timeout() && !error.is_connect() => {
                bail!("the model did not answer in time; HOOKCAGE_LLM_TIMEOUT_SECS raises the limit")
            }
            Err(_) if attempt < ATTEMPTS => backoff,
            Err(error) => return Err(anyhow!(error).context("cannot reach the model; check the base URL")),
        };
        tracing::info!("the provider is busy or out of reach; trying again in {wait:.1?}");
        tokio::time::sleep(wait).await;
        attempt += 1;
    }
}

fn is_passing(status: StatusCode) -> bool {
    matches!(status.as_u16(), 408 | 429 | 500..)
}

fn retry_after(response: &Response) -> Option<Duration> {
    let seconds: f64 = response.headers().get("retry-after")?.to_str().ok()?.trim().parse().ok()?;
    Some(Duration::try_from_secs_f64(seconds).ok()?.min(LONGEST_WAIT))
}

/// Reads a body, and stops as soon as it passes the limit.
pub async fn read_body(response: &mut Response, limit: usize) -> anyhow::Result<Vec<u8>> {
    let too_large = || format!("it is larger than {}", crate::types::quantity::Size(limit as u64));
    ensure!(response.content_length().is_none_or(|length| length <= limit as u64), too_large());
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(reqwest::Error::without_url)? {
        ensure!(body.len() + chunk.len() <= limit, too_large());
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}
