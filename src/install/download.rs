//! Downloads, bounded in size, time and redirects.

use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use http::{HeaderMap, header};
use reqwest::Response;
use url::Url;

use super::progress::Progress;
use crate::{
    config::variables,
    platform::http_client,
    types::{
        address::is_loopback,
        quantity::{Period, Size},
    },
};

const REDIRECTS_LIMIT: usize = 5;

/// Holds all the requests for one hook to one time limit.
pub async fn in_time<T>(work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    let limit = Duration::from_secs(variables::number("DOWNLOAD_TIMEOUT_SECS")?.unwrap_or(120).into());
    tokio::time::timeout(limit, work).await.unwrap_or_else(|_| {
        bail!(
            "the download did not end within {}; on a slow line, raise HOOKCAGE_DOWNLOAD_TIMEOUT_SECS",
            Period(limit)
        )
    })
}

/// Where a server may send us: over https, and to this machine only from this machine.
pub fn onward(from: &Url, to: &str) -> anyhow::Result<Url> {
    let to = from.join(to).context("the server points to something that is no address")?;
    let is_safe = match is_loopback(&to) {
        true => is_loopback(from) && matches!(to.scheme(), "http" | "https"),
        false => to.scheme() == "https",
    };
    ensure!(is_safe, "the server points to {}://{}, which is not followed", to.scheme(), to.authority());
    Ok(to)
}

pub fn unreachable(url: &Url, error: reqwest::Error) -> anyhow::Error {
    let cause = anyhow!(error).root_cause().to_string();
    anyhow!("cannot reach {} ({cause}); check the address, and that the server is up", url.authority())
}

/// The response at the end of any redirects. A login is sent to the first origin alone.
pub async fn get(url: &Url, mut headers: HeaderMap) -> anyhow::Result<Response> {
    let mut url = url.clone();
    for _ in 0..=REDIRECTS_LIMIT {
        let sent = http_client::client(&url)?.get(url.clone()).headers(headers.clone()).send();
        let response = sent.await.map_err(|error| unreachable(&url, error))?;
        let location = response.headers().get(header::LOCATION).and_then(|value| value.to_str().ok());
        let Some(location) = location.filter(|_| response.status().is_redirection()) else {
            return Ok(response);
        };
        let next = onward(&url, location)?;
        if next.origin() != url.origin() {
            headers.remove(header::AUTHORIZATION);
        }
        url = next;
    }
    bail!("the server redirects more than {REDIRECTS_LIMIT} times; check the address")
}

/// The whole body of a success. One that says it is too large is not read at all.
pub async fn body(mut response: Response, limit: usize, progress: Progress<'_>) -> anyhow::Result<Vec<u8>> {
    ensure!(response.status() == 200, "the server answered {}; check the address", response.status());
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
            assert!(onward(&from, to).is_err(), "{to}");
        }
        assert_eq!(onward(&from, "//example.org/b").unwrap().as_str(), "https://example.org/b");
    }
}
