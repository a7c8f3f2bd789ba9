//! Builds the HTTP clients for model providers, downloads and the `http` grant.

use std::{sync::OnceLock, time::Duration};

use anyhow::{Context, ensure};
use reqwest::{Client, ClientBuilder, Response};
use url::Url;

use crate::types::{address::is_loopback, quantity::Size};

/// Returns a builder for a client that follows no redirects, since a redirect could leak an API key.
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

/// Returns a shared client, so that connections are reused.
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

/// Reads a response body, and fails as soon as it exceeds `limit` bytes.
pub async fn read_body(response: &mut Response, limit: usize) -> anyhow::Result<Vec<u8>> {
    let too_large = || format!("it is larger than {}", Size(limit as u64));
    ensure!(response.content_length().is_none_or(|length| length <= limit as u64), too_large());
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(reqwest::Error::without_url)? {
        ensure!(body.len() + chunk.len() <= limit, too_large());
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}
