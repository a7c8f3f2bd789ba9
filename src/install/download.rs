//! Makes HTTP downloads with limits on size, time and redirects.

use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use http::{HeaderMap, header};
use reqwest::{Client, RequestBuilder, Response};
use url::Url;

use super::{progress::Progress, rate_limit};
use crate::{
    config::variables,
    platform::{http_client, user_proxy::UserProxy},
    types::{
        address::is_loopback,
        quantity::{Period, Size},
    },
};

const REDIRECTS_LIMIT: usize = 5;

fn time_limit() -> anyhow::Result<Duration> {
    Ok(Duration::from_secs(variables::number("DOWNLOAD_TIMEOUT_SECS")?.unwrap_or(120).into()))
}

/// Runs `work`, which makes all the requests for one hook, under a single timeout.
pub async fn with_timeout<T>(work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    let limit = time_limit()?;
    tokio::time::timeout(limit, work).await.unwrap_or_else(|_| {
        bail!(
            "the download did not end within {}; on a slow line, raise HOOKCAGE_DOWNLOAD_TIMEOUT_SECS",
            Period(limit)
        )
    })
}

/// Resolves a URL that a server sent us to, and checks that it is safe to follow. It must use https, except
/// that a loopback server may point to a loopback address over http. No other server may point to a loopback
/// address.
pub fn resolve_redirect(from: &Url, to: &str) -> anyhow::Result<Url> {
    let to = from.join(to).context("the server points to something that is no address")?;
    let is_safe = if is_loopback(&to) {
        is_loopback(from) && matches!(to.scheme(), "http" | "https")
    } else {
        to.scheme() == "https"
    };
    ensure!(is_safe, "the server points to {}://{}, which is not followed", to.scheme(), to.authority());
    Ok(to)
}

fn connection_error(url: &Url, error: reqwest::Error) -> anyhow::Error {
    let error = anyhow!(error.without_url());
    if let Ok(Some(proxy)) = UserProxy::for_url(url) {
        return proxy.failure(url, &error);
    }
    let cause = error.root_cause();
    anyhow!("cannot reach {} ({cause}); check the address, and that the server is up", url.authority())
}

/// Sends the request for `url` that `build` makes, and sends it again after a short rate limit.
pub async fn send(url: &Url, build: impl Fn(&Client) -> RequestBuilder) -> anyhow::Result<Response> {
    let client = http_client::client(url)?;
    let attempt = || async { build(&client).send().await.map_err(|error| connection_error(url, error)) };
    rate_limit::retry(time_limit()?, attempt).await
}

/// Sends a GET request and follows redirects. The `Authorization` header is sent only to the first origin.
pub async fn get(url: &Url, mut headers: HeaderMap) -> anyhow::Result<Response> {
    let mut url = url.clone();
    for _ in 0..=REDIRECTS_LIMIT {
        let response = send(&url, |client| client.get(url.clone()).headers(headers.clone())).await?;
        let location = response.headers().get(header::LOCATION).and_then(|value| value.to_str().ok());
        let Some(location) = location.filter(|_| response.status().is_redirection()) else {
            return Ok(response);
        };
        let next = resolve_redirect(&url, location)?;
        if next.origin() != url.origin() {
            headers.remove(header::AUTHORIZATION);
        }
        url = next;
    }
    bail!("the server redirects more than {REDIRECTS_LIMIT} times; check the address")
}

/// Reads the body of a 200 response, up to `limit` bytes. If `Content-Length` is over the limit, it fails
/// without reading.
pub async fn body(mut response: Response, limit: usize, progress: Progress<'_>) -> anyhow::Result<Vec<u8>> {
    let status = response.status();
    ensure!(!status.is_server_error(), "the server answered {status}; try again later");
    ensure!(status == 200, "the server answered {status}; check the address");
    let too_large = || format!("it is too large: the limit is {}", Size(limit as u64));
    let expected = response.content_length();
    ensure!(expected.is_none_or(|length| length <= limit as u64), too_large());
    let mut body = Vec::new();
    loop {
        let cut_short =
            |_| anyhow!("the download was cut short after {}; try again", Size(body.len() as u64));
        let Some(chunk) = response.chunk().await.map_err(cut_short)? else { return Ok(body) };
        ensure!(body.len() + chunk.len() <= limit, too_large());
        body.extend_from_slice(&chunk);
        progress(body.len() as u64, expected);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_cannot_send_us_to_plain_http_or_to_this_machine() {
        let from = Url::parse("https://example.com/a").unwrap();
        for to in ["http://example.com/b", "https://localhost/b", "http://127.0.0.1:1/", "file:///b"] {
            assert!(resolve_redirect(&from, to).is_err(), "{to}");
        }
        assert_eq!(resolve_redirect(&from, "//example.org/b").unwrap().as_str(), "https://example.org/b");
    }
}
