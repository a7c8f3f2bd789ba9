//! Forwards one plain HTTP request of a jailed hook to the user's HTTP proxy.
//!
//! The bytes cannot just be copied. That proxy would take a second request on the connection to any host, and its
//! error page may quote its login.

use std::convert::Infallible;

use bytes::Bytes;
use http::{HeaderMap, StatusCode, header};
use http_body_util::{BodyExt, Full, Limited};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use url::Url;

use super::{
    addresses::Route,
    outgoing::{self, BODY_LIMIT},
};
use crate::platform::tunnel::Stream;

/// The headers that describe one connection, and so do not go on to the next.
const HOP_BY_HOP: &str =
    "connection keep-alive proxy-authenticate proxy-connection te trailer transfer-encoding upgrade";

type Response = http::Response<Full<Bytes>>;

/// Reads a request from `client` and answers it. It goes to `url`, which has been checked, whatever it names itself.
pub async fn one_request(client: impl Stream + 'static, url: &Url, route: &Route) {
    let service = service_fn(|request| async move { Ok::<_, Infallible>(answer(request, url, route).await) });
    let mut server = http1::Builder::new();
    // An error means that the hook has gone or wrote something that is no HTTP, and hyper has answered that.
    let _ = server.keep_alive(false).half_close(true).serve_connection(TokioIo::new(client), service).await;
}

async fn answer(request: http::Request<Incoming>, url: &Url, route: &Route) -> Response {
    let (mut head, body) = request.into_parts();
    if head.method.as_str().eq_ignore_ascii_case("TRACE") {
        return refusal(StatusCode::METHOD_NOT_ALLOWED, "TRACE would show the proxy's login");
    }
    let Ok(body) = Limited::new(body, BODY_LIMIT).collect().await else {
        return refusal(
            StatusCode::PAYLOAD_TOO_LARGE,
            "the request's body is unfinished, or larger than 8 MiB",
        );
    };
    let body = body.to_bytes();
    remove_hop_by_hop(&mut head.headers, body.len());
    match outgoing::send(route, head.method, url, head.headers, body).await {
        Ok(mut response) => {
            let length = response.body().len();
            remove_hop_by_hop(response.headers_mut(), length);
            response.map(Full::from)
        }
        Err(error) => refusal(StatusCode::BAD_GATEWAY, &format!("{error:#}")),
    }
}

fn remove_hop_by_hop(headers: &mut HeaderMap, body_length: usize) {
    if headers.contains_key(header::TRANSFER_ENCODING) {
        headers.insert(header::CONTENT_LENGTH, body_length.into());
    }
    for name in HOP_BY_HOP.split(' ') {
        headers.remove(name);
    }
}

fn refusal(status: StatusCode, why: &str) -> Response {
    let mut response = Response::new(format!("hookcage: {why}\n").into());
    *response.status_mut() = status;
    response
}
