//! Requests to listed hosts, over `wasi:http`. Needs the `http` grant.
//!
//! The host follows redirects, and adds the operator's token, which the hook never sees.

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{
    Error, ErrorKind, Result,
    glue::wasi::{
        http::{outgoing_handler, types},
        io::streams::StreamError,
    },
};

/// A request that has not been sent yet.
#[derive(Clone, Debug)]
#[must_use]
pub struct Request {
    method: String,
    url: String,
    headers: Vec<(String, Vec<u8>)>,
    body: Vec<u8>,
}

/// A whole response, of any status.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Response {
    /// Such as 200.
    pub status: u16,
    /// Names are in lower case.
    pub headers: Vec<(String, String)>,
    /// At most 8 MiB.
    pub body: Vec<u8>,
}

/// Begins a `GET`.
pub fn get(url: &str) -> Request {
    request("GET", url)
}

/// Begins a `POST`.
pub fn post(url: &str) -> Request {
    request("POST", url)
}

/// Begins a request with any method.
pub fn request(method: &str, url: &str) -> Request {
    Request { method: method.into(), url: url.into(), headers: Vec::new(), body: Vec::new() }
}

impl Request {
    /// Adds a header.
    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Sets the body.
    pub fn body(self, body: impl Into<Vec<u8>>) -> Self {
        Self { body: body.into(), ..self }
    }

    /// Sets a JSON body and its content type.
    pub fn json(self, value: &Value) -> Self {
        self.header("content-type", "application/json").body(value.to_string())
    }

    /// Sends it and waits for the whole response.
    pub fn send(self) -> Result<Response> {
        let head = self.head().ok_or_else(|| Error::new("the URL, the method or a header is not valid"))?;
        let body = head.body().map_err(|()| broken())?;
        let pending = outgoing_handler::handle(head, None).map_err(refusal)?;
        let stream = body.write().map_err(|()| broken())?;
        // If the host stops reading, it has refused the request, and the response says why.
        let _ = self.body.chunks(4096).try_for_each(|chunk| stream.blocking_write_and_flush(chunk));
        drop(stream);
        let _ = types::OutgoingBody::finish(body, None);
        pending.subscribe().block();
        Response::read(pending.get().ok_or_else(broken)?.map_err(|()| broken())?.map_err(refusal)?)
    }

    fn head(&self) -> Option<types::OutgoingRequest> {
        let (scheme, rest) = self.url.split('#').next()?.split_once("://")?;
        let (authority, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        let head = types::OutgoingRequest::new(types::Fields::from_list(&self.headers).ok()?);
        head.set_method(&types::Method::Other(self.method.clone())).ok()?;
        head.set_scheme(Some(&types::Scheme::Other(scheme.to_ascii_lowercase()))).ok()?;
        head.set_authority(Some(authority)).ok()?;
        head.set_path_with_query(Some(if path.is_empty() { "/" } else { path })).ok()?;
        Some(head)
    }
}

impl Response {
    /// Whether the status is from 200 to 299.
    pub fn success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    /// The first header of this name, in any letter case.
    pub fn header(&self, name: &str) -> Option<&str> {
        let found = self.headers.iter().find(|(own, _)| own.eq_ignore_ascii_case(name));
        found.map(|(_, value)| value.as_str())
    }

    /// The body as text.
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    /// The body as JSON.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        Ok(serde_json::from_slice(&self.body)?)
    }

    fn read(incoming: types::IncomingResponse) -> Result<Self> {
        let headers = incoming.headers().entries().into_iter();
        let headers = headers.map(|(name, value)| (name, String::from_utf8_lossy(&value).into())).collect();
        let content = incoming.consume().map_err(|()| broken())?;
        let stream = content.stream().map_err(|()| broken())?;
        let mut body = Vec::new();
        loop {
            match stream.blocking_read(1 << 20) {
                Ok(chunk) => body.extend(chunk),
                Err(StreamError::Closed) => return Ok(Self { status: incoming.status(), headers, body }),
                Err(StreamError::LastOperationFailed(_)) => return Err(broken()),
            }
        }
    }
}

fn broken() -> Error {
    Error::new("the request broke off")
}

fn refusal(code: types::ErrorCode) -> Error {
    match code {
        types::ErrorCode::HttpRequestDenied => Error::of(
            ErrorKind::NotGranted,
            "not granted: the host, its address or a redirect's target is not listed in `grant.http`".into(),
        ),
        types::ErrorCode::ConnectionLimitReached => {
            Error::of(ErrorKind::OverLimit, "too many requests, or too large a one".into())
        }
        types::ErrorCode::InternalError(Some(message)) => Error::new(message),
        _ => Error::new("the request is not valid HTTP"),
    }
}
