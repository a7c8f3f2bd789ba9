//! Parses one line from the client. A line that cannot be read gets an error with the request's id, because a
//! client waits forever for a response that has none.

use serde_json::{Value, json};

use crate::{
    mcp::{outline::Outline, wire::code},
    platform::line_reader::Line,
    types::{javascript_json, json, quantity::Size},
};

/// The deepest nesting that the ACP crate's parser takes.
const DEPTH_LIMIT: usize = 127;

#[derive(Debug, PartialEq)]
pub enum Frame {
    /// A message for the agent. An unreadable response becomes an error response, which ends the agent's wait.
    Message(Value),
    /// The error response to send to the client.
    Refused(Value),
}

pub fn parse(line: &Line, size_limit: usize) -> Frame {
    let bytes = match line {
        Line::Whole(bytes) => bytes,
        Line::TooLong(start) => {
            let limit = Size(size_limit as u64);
            return refuse_unreadable(
                start,
                code::INVALID_REQUEST,
                format!("the message is larger than {limit}; HOOKCAGE_MAX_LINE_BYTES raises the limit"),
            );
        }
    };
    let Ok(text) = str::from_utf8(bytes) else {
        return refuse_unreadable(bytes, code::INVALID_REQUEST, "the message is not UTF-8".to_owned());
    };
    match javascript_json::parse(text.trim()) {
        Ok(message) if is_ambiguous_response(&message) => refuse(
            message.get("id"),
            true,
            code::INVALID_REQUEST,
            "a response with a result may have no error and no method".to_owned(),
        ),
        Ok(message) if json::depth(&message) <= DEPTH_LIMIT => Frame::Message(message),
        Ok(_) => refuse_unreadable(
            bytes,
            code::INVALID_REQUEST,
            format!("the message is nested more than {DEPTH_LIMIT} levels deep"),
        ),
        Err(error) => {
            refuse_unreadable(bytes, code::PARSE_ERROR, format!("the message is not JSON: {error}"))
        }
    }
}

/// Checks for a response that might be read as a yes although it is malformed.
fn is_ambiguous_response(message: &Value) -> bool {
    let is_request = message["method"].is_string();
    message.get("result").is_some()
        && !is_request
        && !(message["error"].is_null() && message["method"].is_null())
}

fn refuse_unreadable(bytes: &[u8], error_code: i32, message: String) -> Frame {
    let outline = Outline::of(bytes);
    refuse(outline.id(), outline.has_answer(), error_code, message)
}

fn refuse(id: Option<&Value>, is_response: bool, error_code: i32, message: String) -> Frame {
    let id = id.filter(|id| id.is_string() || id.is_number());
    let code = if id.is_some() { error_code } else { code::PARSE_ERROR };
    let error = json!({ "jsonrpc": "2.0", "id": id, "error": { "code": code, "message": message } });
    if is_response && id.is_some() { Frame::Message(error) } else { Frame::Refused(error) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_id_at_the_top_level_is_answered() {
        for (start, id) in [
            (r#"{"jsonrpc":"2.0","id":12,"params":{"text":"cut"#, json!(12)),
            (r#"{"params":{"id":1},"id":"a","method":"cut"#, json!("a")),
            (r#"{"params":{"id":1,"text":"cut"#, Value::Null),
            (r#"{"method":"m","id":12"#, Value::Null),
            (r#"{"id":[1],"method":"cut"#, Value::Null),
        ] {
            let frame = parse(&Line::TooLong(start.into()), 10);
            assert!(matches!(&frame, Frame::Refused(error) if error["id"] == id), "{start}: {frame:?}");
        }
    }
}
