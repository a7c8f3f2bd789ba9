//! Gives MCP hooks access to the model through a loopback server that implements the providers' APIs. A hook
//! authenticates with a token that lasts for one job, and never sees the real API key.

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
    model::{BYTES_PER_TOKEN, ModelBudget, REPLY_TOKENS},
    refusal::{Refusal, Reply},
};
use crate::{
    provider::{
        Endpoint, WireFormat,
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

/// The allowance for each token. The key is the token's digest, so that lookup timing reveals nothing about a
/// token.
type Tokens = Mutex<HashMap<Digest, Weak<ModelBudget>>>;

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

    /// Issues a token, and returns it with the gateway's URLs for `_meta`. The token stops working when the
    /// allowance is dropped at the end of its job.
    pub fn issue_token(&self, allowance: &Arc<ModelBudget>) -> anyhow::Result<Value> {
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
    let permits = Arc::new(Semaphore::new(CONNECTIONS_LIMIT));
    while let Ok(permit) = permits.clone().acquire_owned().await {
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

fn allowance(headers: &HeaderMap, tokens: &Tokens) -> Option<Arc<ModelBudget>> {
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
    let format = match (request.method(), path) {
        (&Method::POST, "/v1/messages") => WireFormat::Messages,
        (&Method::POST, "/v1/chat/completions") => WireFormat::Chat,
        (&Method::POST, "/v1/responses") => WireFormat::Responses,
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
    if (format == WireFormat::Messages) == (endpoint.format == WireFormat::Messages) {
        return relay(&allowance, &endpoint, format, body, bytes.len()).await;
    }
    if body["stream"] == true || !items(&body["tools"]).is_empty() {
        let message = format!("the model is {}'s: use its API for streams and tools", endpoint.provider);
        return Ok(error(StatusCode::BAD_REQUEST, &message));
    }
    let (system, turns) = parse_conversation(&body);
    let reply = allowance.ask(&system, &turns).await?;
    Ok(respond(StatusCode::OK, reply_in(format, &endpoint.model, &reply).to_string()))
}

/// Forwards a request in its own format. It goes to the operator's model, whichever model it names.
async fn relay(
    allowance: &ModelBudget,
    endpoint: &Endpoint,
    format: WireFormat,
    mut body: Value,
    length: usize,
) -> Reply<Response> {
    let limit_key = match format {
        WireFormat::Messages => "max_tokens",
        WireFormat::Chat if body.get("max_tokens").is_some() => "max_tokens",
        WireFormat::Chat => "max_completion_tokens",
        WireFormat::Responses => "max_output_tokens",
    };
    let max_tokens = u64::from(REPLY_TOKENS);
    let limit = body[limit_key].as_u64().map_or(max_tokens, |asked| asked.min(max_tokens));
    if let Some(fields) = body.as_object_mut() {
        // These fields could make the reply exceed the token limit.
        fields.retain(|key, _| key != "n" && key != "max_completion_tokens");
    }
    body[limit_key] = limit.into();
    body["model"] = endpoint.model.as_str().into();
    let mut charge = allowance.charge(endpoint, length)?;
    let answer = endpoint.post(format, body).await?;
    if answer.status.is_success() {
        // A streamed reply has no single usage count, so it is charged the most that it could have used.
        let counted = json::parse(&answer.body).ok().and_then(|reply| format.usage(&reply));
        charge.tokens = Some(counted.unwrap_or(length as u64 / BYTES_PER_TOKEN + limit));
    }
    let mut response = respond(answer.status, answer.body);
    if let Some(value) = answer.content_type {
        response.headers_mut().insert(header::CONTENT_TYPE, value);
    }
    Ok(response)
}

/// Extracts the system prompt and the turns from a request in any of the three dialects.
pub fn parse_conversation(body: &Value) -> (String, Vec<Turn>) {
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

fn reply_in(format: WireFormat, model: &str, reply: &conversation::Reply) -> Value {
    let (text, tokens) = (&reply.text, reply.tokens.unwrap_or_default());
    let is_truncated = reply.finish == conversation::Finish::OutOfTokens;
    match format {
        WireFormat::Messages => json!({
            "id": "msg_hookcage", "type": "message", "role": "assistant", "model": model,
            "content": [{ "type": "text", "text": text }],
            "stop_reason": if is_truncated { "max_tokens" } else { "end_turn" },
            "usage": { "input_tokens": tokens, "output_tokens": 0 },
        }),
        WireFormat::Chat => json!({
            "id": "chatcmpl-hookcage", "object": "chat.completion", "created": 0, "model": model,
            "choices": [{
                "index": 0,
                "message": { "role": "assistant", "content": text },
                "finish_reason": if is_truncated { "length" } else { "stop" },
            }],
            "usage": { "prompt_tokens": tokens, "completion_tokens": 0, "total_tokens": tokens },
        }),
        WireFormat::Responses => json!({
            "id": "resp_hookcage", "object": "response", "created_at": 0, "model": model,
            "status": if is_truncated { "incomplete" } else { "completed" },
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
    // The providers' SDKs would otherwise retry, which is useless once the budget is spent.
    response.headers_mut().insert("x-should-retry", HeaderValue::from_static("false"));
    response
}

fn respond(status: StatusCode, body: String) -> Response {
    let mut response = Response::new(body.into());
    *response.status_mut() = status;
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}
