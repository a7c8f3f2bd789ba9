//! Implements outgoing `wasi:http` requests on top of the `http` grant.

use http_body_util::{BodyExt, Full, Limited};
use wasmtime_wasi_http::{Error, RequestOptions, WasiBody, WasiHttpHooks};

use super::HostImports;
use crate::{
    confinement::outgoing::BODY_LIMIT,
    services::{
        refusal::{Refusal, Reply},
        world::Request,
    },
    wasm::sink::Channel,
};

type Pending<T> = Box<dyn Future<Output = Result<T, Error>> + Send>;

impl WasiHttpHooks for HostImports {
    fn send_request(
        &mut self,
        request: http::Request<WasiBody>,
        _options: Option<RequestOptions>,
        _done: Pending<()>,
    ) -> Pending<(http::Response<WasiBody>, Pending<()>)> {
        let (client, sink) = (self.access.http_client(&self.http_meter), self.sink.clone());
        let (replies, uri) = (self.replies.clone(), request.uri().clone());
        Box::new(async move {
            let sent = async { client?.send(buffer_request(request)).await }.await;
            // The guest may get only an error code, so log the message where the hook's author will see it.
            let sent = sent.inspect_err(|refusal| sink.write(Channel::Warn, refusal.message().as_bytes()));
            let reply = sent.map_err(|refusal| match refusal {
                Refusal::NotGranted(_) => Error::HttpRequestDenied,
                Refusal::OverLimit(_) => Error::ConnectionLimitReached,
                Refusal::NotFound(text) | Refusal::Failed(text) => Error::InternalError(Some(text)),
            })?;
            // This task runs beside the guest, so the body is counted only when the guest asks for it.
            let body = Full::new(reply.body).map_frame(move |frame| {
                replies.count(("http", &uri), frame.data_ref());
                frame
            });
            let mut response = http::Response::new(body.map_err(|never| match never {}).boxed_unsync());
            (*response.status_mut(), *response.headers_mut()) = (reply.status, reply.headers);
            Ok((response, Box::new(async { Ok(()) }) as Pending<()>))
        })
    }

    /// Keeps the chunk size small, because a guest can hold many bodies open, each with a buffer this large.
    fn p2_outgoing_body_chunk_size(&mut self) -> usize {
        64 * 1024
    }
}

async fn buffer_request(request: http::Request<WasiBody>) -> Reply<Request> {
    let (head, body) = request.into_parts();
    let url = head
        .uri
        .to_string()
        .parse()
        .map_err(|error| Refusal::Failed(format!("the URL is wrong: {error}")))?;
    let Ok(body) = Limited::new(body, BODY_LIMIT).collect().await else {
        return Err(Refusal::OverLimit("the request's body is unfinished, or larger than 8 MiB".to_owned()));
    };
    Ok(Request { method: head.method, url, headers: head.headers, body: body.to_bytes() })
}
