//! The model, for MCP hooks: a loopback server that speaks the providers' APIs, takes a token that
//! lasts for one job, and keeps the real key to itself.

use std::{
    collections::HashMap,
    convert::Infallible,
    sync::{Arc, Mutex, Weak},
    time::Duration,
};

use anyhow::Context;
use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use http_body_util::{BodyExt, Full, Limited};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use serde_json::{Value, json};
use tokio::{net::TcpListener, sync::Semaphore};
use tokio_util::task::AbortOnDropHandle;

use super::{
    model::{Allowance, REPLY_TOKENS},
    refusal::{Refusal, Reply},
};
use crate::{
    provider::{
        Dialect, Endpoint,
        chat::content_text,
        conversation::{self, AssistantTurn, Turn},
    },
    types::{
        digest::Digest,
        json::{self, items},
        mutex::locked,
    },
};

const BODY_LIMIT: usize = 4 * 1024 * 1024;
const CONNECTIONS_LIMIT: usize = 128;

type Response = http::Response<Full<Bytes>>;

/// By the token's digest, so that a look-up's timing says nothing about a token.
type Tokens = Mutex<HashMap<Digest, Weak<Allowance>>>;

pub struct Gateway {
    url: String,
    tokens: Arc<Tokens>,
    _server: AbortOnDropHandle<()>,
}

impl Gateway {
    pub async fn start() -> anyhow::Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await.context("cannot open the model gateway")?;
        let (url, tokens) = (format!("http://{}", listener.local_addr()?), Arc::default());
        let server = AbortOnDropHandle::new(tokio::spawn(accept(listener, Arc::clone(&tokens))));
        Ok(Self { url, tokens, _server: server })
    }

    /// What goes into `_meta`. The token stops working when the allowance is dropped, with its job.
    pub fn admit(&self, allowance: &Arc<Allowance>) -> anyhow::Result<Value> {
        let mut secret = [0; 24];
        getrandom::fill(&mut secret).map_err(|error| anyhow::anyhow!("no randomness: {error}"))?;
        let token = format!("hookcage-{}", hex::encode(secret));
        let mut tokens = locked(&self.tokens);
        tokens.retain(|_, allowance| allowance.strong_count() > 0);
        tokens.insert(Digest::of(&token), Arc::downgrade(allowance));
        Ok(json!({
            "token": token,
            "url": self.url,
            "anthropic_base_url": format!("{}/anthropic", self.url),
            "openai_base_url": format!("{}/openai/v1", self.url),
            "purpose": allowance.purpose,
        }))
    }
}

async fn accept(listener: TcpListener, tokens: Arc<Tokens>) {
    let room = Arc::new(Semaphore::new(CONNECTIONS_LIMIT));
    while let Ok(permit) = room.clone().acquire_owned().await {
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        let tokens = tokens.clone();
        tokio::spawn(async move {
            let tokens = &tokens;
            let service = service_fn(|request| async move {
                Ok::<_, Infallible>(answer(request, tokens).await.unwrap_or_else(refused))
            });
            let _ = http1::Builder::new()
                .timer(TokioTimer::new())
                .serve_connection(TokioIo::new(stream), service)
                .await;
            drop(permit);
        });
    }
}

fn allowance(headers: &HeaderMap, tokens: &Tokens) -> Option<Arc<Allowance>> {
    let tokens = locked(tokens);
    ["x-api-key", "authorization"].iter().find_map(|name| {
        let token = headers.get(*name)?.to_str().ok()?.rsplit(' ').next()?;
        tokens.get(&Digest::of(token))?.upgrade()
    })
}

async fn answer(request: http::Request<Incoming>, tokens: &Tokens) -> Reply<Response> {
    let allowance = allowance(request.headers(), tokens)
        .ok_or_else(|| Refusal::not_granted("the hook needs `uses_model`, and this job's token"))?;
    let path = request.uri().path().trim_start_matches("/anthropic").trim_start_matches("/openai");
    let dialect = match (request.method(), path) {
        (&Method::POST, "/v1/messages") => Dialect::Messages,
        (&Method::POST, "/v1/chat/completions") => Dialect::Chat,
        (&Method::POST, "/v1/responses") => Dialect::Responses,
        _ => {
            return Err(Refusal::not_granted(
                "the token is good for messages, chat completions and responses",
            ));
        }
    };
    let Ok(bytes) = Limited::new(request.into_body(), BODY_LIMIT).collect().await else {
        return Ok(error(StatusCode::PAYLOAD_TOO_LARGE, "the request is larger than 4 MiB"));
    };
    let bytes = bytes.to_bytes();
    let Ok(body @ Value::Object(_)) = serde_json::from_slice(&bytes) else {
        return Ok(error(StatusCode::BAD_REQUEST, "the request is not a JSON object"));
    };
    let endpoint = allowance.endpoint()?;
    if (dialect == Dialect::Messages) == (endpoint.dialect == Dialect::Messages) {
        return relay(&allowance, &endpoint, dialect, body, bytes.len()).await;
    }
    if body["stream"] == true || !items(&body["tools"]).is_empty() {
        let message = format!("the model is {}'s: use its API for streams and tools", endpoint.provider);
        return Ok(error(StatusCode::BAD_REQUEST, &message));
    }
    let (system, turns) = conversation_in(&body);
    let reply = allowance.ask(&system, &turns).await?;
    Ok(respond(StatusCode::OK, reply_in(dialect, &endpoint.model, &reply).to_string()))
}

/// Passes a request on in its own dialect, to the operator's model whichever it names.
async fn relay(
    allowance: &Allowance,
    endpoint: &Endpoint,
    dialect: Dialect,
    mut body: Value,
    length: usize,
) -> Reply<Response> {
    let limit_key = match dialect {
        Dialect::Messages => "max_tokens",
        Dialect::Chat if body.get("max_tokens").is_some() => "max_tokens",
        Dialect::Chat => "max_completion_tokens",
        Dialect::Responses => "max_output_tokens",
    };
    let most = u64::from(REPLY_TOKENS);
    let limit = body[limit_key].as_u64().map_or(most, |asked| asked.min(most));
    if let Some(fields) = body.as_object_mut() {
        // These would multiply a reply past the limit.
        fields.retain(|key, _| key != "n" && key != "max_completion_tokens");
    }
    body[limit_key] = limit.into();
    body["model"] = endpoint.model.as_str().into();
    let mut charge = allowance.charge(endpoint, length)?;
    let answer = endpoint.post(dialect, &body).await?;
    if answer.status.is_success() {
        // A stream has no single count, so it costs the most that it could have.
        let counted = json::parse(&answer.body).ok().and_then(|reply| dialect.usage(&reply));
        charge.tokens = Some(counted.unwrap_or(length as u64 / 4 + limit));
    }
    let mut response = respond(answer.status, answer.body);
    response.headers_mut().extend(answer.content_type.map(|value| (header::CONTENT_TYPE, value)));
    Ok(response)
}

/// The text of a request in any of the three dialects.
pub fn conversation_in(body: &Value) -> (String, Vec<Turn>) {
    let mut system = content_text(&body["system"]) + json::text(&body["instructions"]);
    let mut turns: Vec<Turn> =
        body["input"].as_str().map(|said| Turn::User(said.to_owned())).into_iter().collect();
    for message in items(&body["messages"]).iter().chain(items(&body["input"])) {
        let text = content_text(&message["content"]);
        match json::text(&message["role"]) {
            "system" | "developer" => system.extend(["\n", &text]),
            "assistant" => turns.push(Turn::Assistant(AssistantTurn { text, ..AssistantTurn::default() })),
            _ => turns.push(Turn::User(text)),
        }
    }
    (system.trim().to_owned(), turns)
}

fn reply_in(dialect: Dialect, model: &str, reply: &conversation::Reply) -> Value {
    let (text, tokens) = (&reply.text, reply.tokens.unwrap_or_default());
    let cut = reply.finish == conversation::Finish::OutOfTokens;
    match dialect {
        Dialect::Messages => json!({
            "id": "msg_hookcage", "type": "message", "role": "assistant", "model": model,
            "content": [{ "type": "text", "text": text }],
            "stop_reason": if cut { "max_tokens" } else { "end_turn" },
            "usage": { "input_tokens": tokens, "output_tokens": 0 },
        }),
        Dialect::Chat => json!({
            "id": "chatcmpl-hookcage", "object": "chat.completion", "created": 0, "model": model,
            "choices": [{
                "index": 0,
                "message": { "role": "assistant", "content": text },
                "finish_reason": if cut { "length" } else { "stop" },
            }],
            "usage": { "prompt_tokens": tokens, "completion_tokens": 0, "total_tokens": tokens },
        }),
        Dialect::Responses => json!({
            "id": "resp_hookcage", "object": "response", "created_at": 0, "model": model,
            "status": if cut { "incomplete" } else { "completed" },
            "output": [{
                "id": "msg_hookcage", "type": "message", "role": "assistant", "status": "completed",
                "content": [{ "type": "output_text", "text": text, "annotations": [] }],
            }],
        }),
    }
}

fn refused(refusal: Refusal) -> Response {
    let status = match refusal {
        Refusal::NotGranted(_) => StatusCode::FORBIDDEN,
        Refusal::NotFound(_) => StatusCode::SERVICE_UNAVAILABLE,
        Refusal::OverLimit(_) => StatusCode::TOO_MANY_REQUESTS,
        Refusal::Failed(_) => StatusCode::BAD_GATEWAY,
    };
    error(status, refusal.message())
}

fn error(status: StatusCode, message: &str) -> Response {
    let body = json!({ "type": "error", "error": { "type": "hookcage_gateway", "message": message } });
    let mut response = respond(status, body.to_string());
    // The providers' SDKs would try again, and a budget does not come back.
    response.headers_mut().insert("x-should-retry", HeaderValue::from_static("false"));
    response
}

fn respond(status: StatusCode, body: String) -> Response {
    let mut response = Response::new(body.into());
    *response.status_mut() = status;
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}
