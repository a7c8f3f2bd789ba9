//! Reads and builds newline-delimited JSON-RPC messages.

use serde_json::{Value, json};
use tokio::io::AsyncRead;

use crate::{
    mcp::{connection::LINE_LIMIT, stdout::find_response},
    platform::line_reader::{Line, LineReader},
    types::json,
};

/// A response's `result`, which is an object, or its `error`.
pub type Answer = Result<Value, Value>;

pub fn error(code: i32, message: &str) -> Value {
    json!({ "code": code, "message": message })
}

pub fn id_in_use() -> Value {
    error(-32600, "a request with this id is open")
}

pub fn response(id: &Value, answer: Answer) -> Value {
    let (key, value) = answer.map_or_else(|error| ("error", error), |result| ("result", result));
    Value::from_iter([("jsonrpc", "2.0".into()), ("id", id.clone()), (key, value)])
}

pub fn parse_response(mut response: Value) -> Answer {
    match (response.get_mut("result").map(Value::take), response.get_mut("error").map(Value::take)) {
        (Some(result @ Value::Object(_)), _) => Ok(result),
        (_, Some(error @ Value::Object(_))) => Err(error),
        _ => Err(error(-32603, "the response has neither a result nor an error")),
    }
}

pub fn text_result(text: &str, failed: bool) -> Value {
    json!({ "content": [{ "type": "text", "text": text }], "isError": failed })
}

pub struct Messages<R>(LineReader<R>);

impl<R: AsyncRead + Unpin> Messages<R> {
    pub fn new(stream: R) -> Self {
        Self(LineReader::new(stream, LINE_LIMIT))
    }

    /// Returns the next message, or `None` at the end of the stream. An error affects only its own line, and a
    /// response is read even if stray output shares its line.
    pub async fn next(&mut self) -> Option<Result<Value, String>> {
        let parse = |bytes: &[u8]| json::parse(String::from_utf8_lossy(bytes).trim());
        Some(match self.0.next().await.ok()?? {
            Line::Whole(line) => parse(&line)
                .or_else(|error| find_response(&line).map_or(Err(error), |place| parse(&line[place])))
                .map_err(|error| format!("the message is not JSON: {error}")),
            Line::TooLong => Err("the message is larger than 64 MiB".to_owned()),
        })
    }
}
