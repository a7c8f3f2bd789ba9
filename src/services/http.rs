//! Implements the `http` grant. Only listed hosts are allowed, and each redirect and resolved address is
//! checked.

use std::{
    net::{IpAddr, Ipv4Addr, SocketAddr},
    sync::Arc,
};

use anyhow::Context;
use bytes::Bytes;
use http::{HeaderValue, Method, header};
use url::Url;

use super::{
    access::Access,
    refusal::{Refusal, Reply},
    secrets::KnownSecrets,
    world::{Request, Response, World},
};
use crate::{
    config::variables,
    platform::http_client,
    types::{address::is_loopback, grant::HttpGrant},
};

pub const BODY_LIMIT: usize = 8 * 1024 * 1024;
const CALL_BYTES_LIMIT: usize = 32 * 1024 * 1024;
const CALL_REQUESTS_LIMIT: u32 = 200;
const REDIRECTS_LIMIT: u32 = 5;

/// A call's HTTP usage. The lock is held for a whole request, so that requests run one at a time and the
/// host's memory stays bounded.
pub type Meter = tokio::sync::Mutex<Usage>;

#[derive(Default)]
pub struct Usage {
    requests: u32,
    bytes: usize,
}

impl Usage {
    fn check(&self) -> Reply<()> {
        if self.requests > CALL_REQUESTS_LIMIT || self.bytes > CALL_BYTES_LIMIT {
            return Err(Refusal::OverLimit("a call may make 200 requests, of 32 MiB in all".to_owned()));
        }
        Ok(())
    }
}

/// The part of an [`Access`] that a request in flight needs.
pub struct Client {
    grant: HttpGrant,
    world: Arc<dyn World>,
    meter: Arc<Meter>,
}

impl Access {
    pub fn http_client(&self, meter: &Arc<Meter>) -> Reply<Client> {
        let grant = self.grants.http.clone().ok_or_else(|| Refusal::not_granted("http"))?;
        Ok(Client { grant, world: self.world.clone(), meter: meter.clone() })
    }
}

impl Client {
    /// Sends the request that `read` yields, and follows redirects. `read` is awaited only after the meter is
    /// locked, so that only one request body is buffered at a time.
    pub async fn send(self, read: impl Future<Output = Reply<Request>>) -> Reply<Response> {
        let mut usage = self.meter.lock().await;
        let mut request = read.await?;
        // A compressed or partial reply would hide an echoed token from the host.
        for name in [header::HOST, header::CONTENT_LENGTH, header::ACCEPT_ENCODING, header::RANGE] {
            request.headers.remove(name);
        }
        for _ in 0..=REDIRECTS_LIMIT {
            self.check(&request)?;
            usage.requests += 1;
            usage.bytes += request.body.len();
            usage.check()?;
            let response = self.world.send(&request, &self.grant).await?;
            usage.bytes += response.body.len();
            usage.check()?;
            match redirected(&request, &response) {
                Some(next) => request = next,
                None => return Ok(response),
            }
        }
        Err(Refusal::Failed(format!("more than {REDIRECTS_LIMIT} redirects")))
    }

    fn check(&self, Request { method, url, .. }: &Request) -> Reply<()> {
        let plain =
            matches!(url.scheme(), "http" | "https") && ![Method::CONNECT, Method::TRACE].contains(method);
        if plain && self.grant.hosts.iter().any(|host| host.matches(url)) {
            Ok(())
        } else {
            Err(Refusal::not_granted(format!("{method} {}", url.origin().ascii_serialization())))
        }
    }
}

fn redirected(request: &Request, response: &Response) -> Option<Request> {
    let keeps_body = match response.status.as_u16() {
        301..=303 => false,
        307 | 308 => true,
        _ => return None,
    };
    let url = request.url.join(response.headers.get(header::LOCATION)?.to_str().ok()?).ok()?;
    let mut next = Request { url, ..request.clone() };
    if !keeps_body && next.method != Method::HEAD {
        (next.method, next.body) = (Method::GET, Bytes::new());
    }
    if next.url.origin() != request.url.origin() {
        next.headers.remove(header::AUTHORIZATION);
        next.headers.remove(header::COOKIE);
    }
    Some(next)
}

/// Sends one request over the real network, without following redirects.
pub async fn send(request: &Request, grant: &HttpGrant) -> Reply<Response> {
    let url = &request.url;
    // Connect only to the addresses that were checked, with no second DNS lookup and no proxy.
    let addresses = allowed_addresses(url, grant).await?;
    let client =
        http_client::builder(url).no_proxy().resolve_to_addrs(url.host_str().unwrap_or_default(), &addresses);
    let mut headers = request.headers.clone();
    let token = token_for(url, grant)?;
    if let Some(token) = &token {
        let value =
            HeaderValue::try_from(format!("Bearer {token}")).context("the token cannot stand in a header")?;
        headers.insert(header::AUTHORIZATION, value);
    }
    let client = client.build().context("cannot set up HTTPS")?;
    let sent =
        client.request(request.method.clone(), url.clone()).headers(headers).body(request.body.clone());
    let mut response = sent.send().await.map_err(|error| anyhow::Error::from(error.without_url()))?;
    let body = http_client::read_body(&mut response, BODY_LIMIT).await.context("cannot read the response")?;
    let response =
        Response { status: response.status(), headers: response.headers().clone(), body: body.into() };
    Ok(match token {
        Some(token) => without_token(response, token),
        None => response,
    })
}

async fn allowed_addresses(url: &Url, grant: &HttpGrant) -> Reply<Vec<SocketAddr>> {
    let place =
        format!("{}:{}", url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or(443));
    let found = tokio::net::lookup_host(&place).await.with_context(|| format!("cannot look up {place}"))?;
    let addresses: Vec<SocketAddr> = found.collect();
    match addresses.iter().find(|address| !may_connect(url, address.ip(), grant)) {
        Some(address) => {
            Err(Refusal::not_granted(format!("{place} leads to the private address {}", address.ip())))
        }
        None => Ok(addresses),
    }
}

/// Checks whether the grant allows a connection to `address`. A loopback or private address must itself be
/// listed. A listed name that resolves to it is not enough, except `localhost` for loopback.
fn may_connect(url: &Url, address: IpAddr, grant: &HttpGrant) -> bool {
    let mut by_address = url.clone();
    is_public(address)
        || address.is_loopback() && url.host_str() == Some("localhost")
        || by_address.set_ip_host(address).is_ok() && grant.hosts.iter().any(|host| host.matches(&by_address))
}

pub fn is_public(address: IpAddr) -> bool {
    let inner =
        |high: u16, low: u16| is_public(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)).into());
    match address.to_canonical() {
        IpAddr::V4(address) => !matches!(
            address.octets(),
            [0 | 10 | 127 | 224.., ..]
                | [100, 64..=127, ..]
                | [169, 254, ..]
                | [172, 16..=31, ..]
                | [192, 0, 0, _]
                | [192, 168, ..]
                | [198, 18 | 19, ..]
        ),
        IpAddr::V6(address) => match address.segments() {
            // NAT64 and 6to4 embed an IPv4 address, so check that one. Teredo obfuscates it and is refused.
            [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => inner(high, low),
            [0x2001, 0, ..] => false,
            [first, ..] => (0x2000..0x4000).contains(&first),
        },
    }
}

/// Returns the operator's token for this host. Fails if it would cross a network unencrypted.
fn token_for(url: &Url, grant: &HttpGrant) -> Reply<Option<String>> {
    let variable = grant.tokens.iter().find(|(host, _)| host.matches(url)).map(|(_, variable)| variable);
    match variable {
        Some(_) if url.scheme() != "https" && !is_loopback(url) => {
            Err(Refusal::not_granted("plain http to a host that has a token"))
        }
        variable => Ok(variable.and_then(|name| variables::plain(name)).map(|token| token.trim().to_owned())),
    }
}

/// Removes the token from a response in every encoding, because some servers echo the request.
fn without_token(mut response: Response, token: String) -> Response {
    let known = KnownSecrets::of(vec![(String::new(), token)]);
    let names =
        response.headers.iter().filter(|(_, value)| known.whole_in(value.as_bytes()).next().is_some());
    for name in names.map(|(name, _)| name.clone()).collect::<Vec<_>>() {
        response.headers.remove(name);
    }
    let mut body = response.body.to_vec();
    known.blank(&mut body);
    Response { body: body.into(), ..response }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allows(listed: &[&str], url: &str, address: &str) -> bool {
        let hosts = listed.iter().map(|host| host.parse().unwrap()).collect();
        let grant = HttpGrant { hosts, tokens: Default::default() };
        may_connect(&url.parse().unwrap(), address.parse().unwrap(), &grant)
    }

    #[test]
    fn a_listed_name_does_not_open_a_private_address() {
        let private = [
            "127.0.0.1",
            "0.0.0.0",
            "10.1.2.3",
            "172.31.0.1",
            "192.168.1.1",
            "169.254.169.254",
            "100.64.0.1",
            "::1",
            "::",
            "fe80::1",
            "fd00::1",
            "::ffff:10.0.0.1",
            "64:ff9b::7f00:1",
            "2002:a00:1::",
        ];
        for address in private {
            assert!(!allows(&["example.com"], "https://example.com/", address), "{address}");
        }
        for address in ["93.184.216.34", "172.32.0.1", "2606:4700::1111", "64:ff9b::808:808"] {
            assert!(allows(&["example.com"], "https://example.com/", address), "{address}");
        }
    }

    #[test]
    fn a_private_address_opens_where_it_is_listed_with_its_port() {
        assert!(allows(&["git.corp", "10.0.0.5"], "https://git.corp/", "10.0.0.5"));
        assert!(!allows(&["git.corp", "10.0.0.5:8080"], "https://git.corp/", "10.0.0.5"));
        assert!(allows(&["localhost:8080"], "http://localhost:8080/", "::1"));
        assert!(!allows(&["localhost:8080"], "http://localhost:8080/", "10.0.0.5"));
    }
}
