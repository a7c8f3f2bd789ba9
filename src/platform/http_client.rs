//! Builds the HTTP clients for model providers, downloads and the `http` grant.

use std::{collections::BTreeMap, sync::Mutex, time::Duration};

use anyhow::{Context, ensure};
use reqwest::{Client, ClientBuilder, Response};
use url::Url;

use super::user_proxy::UserProxy;
use crate::types::{mutex::locked, quantity::Size};

pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

pub fn install_crypto() {
    #[allow(
        deprecated,
        reason = "ring has no post-quantum exchange, but builds in seconds with only a C compiler"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
}

/// Returns a builder for a client that follows no redirects, since a redirect could leak an API key.
pub fn builder(url: &Url, proxy: Option<&UserProxy>) -> anyhow::Result<ClientBuilder> {
    install_crypto();
    let mut builder = Client::builder()
        .user_agent(concat!("hookcage/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(CONNECT_TIMEOUT)
        .redirect(reqwest::redirect::Policy::none());
    // Loading the system's certificates takes milliseconds, and fails where there are none.
    if url.scheme() == "http" && !proxy.is_some_and(UserProxy::is_https) {
        builder = builder.tls_certs_only([]);
    }
    Ok(match proxy {
        Some(proxy) => builder.proxy(proxy.for_reqwest()?),
        None => builder.no_proxy(),
    })
}

/// Returns a client for `url`, which uses the user's proxy if that URL should. Clients are shared, so that
/// connections are reused.
pub fn client(url: &Url) -> anyhow::Result<Client> {
    /// The key says whether a client is for plain http, and whether it uses that scheme's proxy.
    static CLIENTS: Mutex<BTreeMap<(bool, bool), Client>> = Mutex::new(BTreeMap::new());
    let proxy = UserProxy::for_url(url)?;
    let (key, mut clients) = ((url.scheme() == "http", proxy.is_some()), locked(&CLIENTS));
    if let Some(client) = clients.get(&key) {
        return Ok(client.clone());
    }
    let client = builder(url, proxy.as_ref())?.build().context("cannot set up HTTPS")?;
    clients.insert(key, client.clone());
    Ok(client)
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
