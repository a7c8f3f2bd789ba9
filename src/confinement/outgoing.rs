//! Sends one HTTP request of a hook on a route that has been checked, and reads the whole response.

use anyhow::{Context, anyhow};
use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use url::Url;

use super::addresses::Route;
use crate::platform::{http_client, user_proxy};

pub const BODY_LIMIT: usize = 8 * 1024 * 1024;

/// Follows no redirect, since the next host needs a check of its own.
pub async fn send(
    route: &Route,
    method: Method,
    url: &Url,
    mut headers: HeaderMap,
    body: Bytes,
) -> anyhow::Result<http::Response<Vec<u8>>> {
    // A compressed or partial response would hide an echoed token or login from the host.
    for name in [header::HOST, header::PROXY_AUTHORIZATION, header::ACCEPT_ENCODING, header::RANGE] {
        headers.remove(name);
    }
    let client = match route {
        Route::Direct(addresses) => {
            http_client::builder(url, None)?.resolve_to_addrs(url.host_str().unwrap_or_default(), addresses)
        }
        Route::Proxy(proxy) => http_client::builder(url, Some(proxy))?,
    };
    let client = client.build().context("cannot set up HTTPS")?;
    let sent = client.request(method, url.clone()).headers(headers).body(body).send().await;
    let mut received = sent.map_err(|error| match route {
        Route::Direct(_) => error.without_url().into(),
        Route::Proxy(proxy) => proxy.failure(url, &error.without_url().into()),
    })?;
    let body = http_client::read_body(&mut received, BODY_LIMIT).await.context("cannot read the response")?;
    let mut response = http::Response::new(body);
    (*response.status_mut(), *response.headers_mut()) = (received.status(), received.headers().clone());
    if let Route::Proxy(proxy) = route
        && proxy.reads(url)
    {
        if response.status() == StatusCode::PROXY_AUTHENTICATION_REQUIRED {
            return Err(proxy.failure(url, &anyhow!("proxy authorization required")));
        }
        user_proxy::blank_logins(response.body_mut());
        for value in response.headers_mut().values_mut() {
            let mut text = value.as_bytes().to_vec();
            user_proxy::blank_logins(&mut text);
            *value = HeaderValue::from_bytes(&text)?;
        }
    }
    Ok(response)
}
