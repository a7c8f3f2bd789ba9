//! Implements the `http` grant. Only listed hosts are allowed, and each redirect and resolved address is
//! checked.

use std::sync::Arc;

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
    confinement::{
        addresses::{self, Route, Unreachable},
        outgoing,
    },
    types::{address::is_loopback, grant::HttpGrant},
};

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
        request.headers.remove(header::CONTENT_LENGTH);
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
    let route = route(url, grant).await?;
    let mut headers = request.headers.clone();
    let token = token_for(url, grant)?;
    if let Some(token) = &token {
        let value =
            HeaderValue::try_from(format!("Bearer {token}")).context("the token cannot stand in a header")?;
        headers.insert(header::AUTHORIZATION, value);
    }
    let sent = outgoing::send(&route, request.method.clone(), url, headers, request.body.clone());
    let (head, body) = sent.await?.into_parts();
    let response = Response { status: head.status, headers: head.headers, body: body.into() };
    Ok(match token {
        Some(token) => without_token(response, token),
        None => response,
    })
}

async fn route(url: &Url, grant: &HttpGrant) -> Reply<Route> {
    let place = addresses::place_of(url);
    addresses::route(url, &grant.hosts).await.map_err(|why| match why {
        Unreachable::Failed(error) => error.into(),
        Unreachable::Private(address) => {
            Refusal::not_granted(format!("{place} leads to the private address {}", address.ip()))
        }
    })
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
