//! JSON-RPC messages, one to a line.

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};

use crate::{mcp::connection::LINE_LIMIT, types::json};

/// A response's `result`, which is an object, or its `error`.
pub type Answer = Result<Value, Value>;

pub fn error(code: i32, message: &str) -> Value {
    json!({ "code": code, "message": message })
}

pub fn response(id: &Value, answer: Answer) -> Value {
    let (key, value) = answer.map_or_else(|error| ("error", error), |result| ("result", result));
    Value::from_iter([("jsonrpc", "2.0".into()), ("id", id.clone()), (key, value)])
}

pub fn answer_in(mut response: Value) -> Answer {
    match (response.get_mut("result").map(Value::take), response.get_mut("error").map(Value::take)) {
        (Some(result @ Value::Object(_)), _) => Ok(result),
        (_, Some(error @ Value::Object(_))) => Err(error),
        _ => Err(error(-32603, "the response has neither a result nor an error")),
    }
}

pub fn text_result(text: &str, failed: bool) -> Value {
    json!({ "content": [{ "type": "text", "text": text }], "isError": failed })
}

pub struct Lines<R>(BufReader<R>);

impl<R: AsyncRead + Unpin> Lines<R> {
    pub fn new(stream: R) -> Self {
        Self(BufReader::with_capacity(64 * 1024, stream))
    }

    /// `None` at the end. An error is one line's alone.
    pub async fn next(&mut self) -> Option<Result<Value, String>> {
        let mut is_too_long = false;
        loop {
            let mut line = Vec::new();
            let length = (&mut self.0).take(LINE_LIMIT as u64).read_until(b'\n', &mut line).await.ok()?;
            let text = String::from_utf8_lossy(&line);
            match text.trim_start_matches('\u{feff}').trim() {
                _ if length == LINE_LIMIT && !line.ends_with(b"\n") => is_too_long = true,
                _ if is_too_long => return Some(Err("the message is larger than 64 MiB".to_owned())),
                "" if length == 0 => return None,
                "" => {}
                text => {
                    return Some(
                        json::parse(text).map_err(|error| format!("the message is not JSON: {error}")),
                    );
                }
            }
        }
    }
}
