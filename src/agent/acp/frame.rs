//! Parses one line from the client. A line that cannot be read gets an error with the request's id, because a
//! client waits forever for a response that has none.

use std::fmt;

use serde::{
    Deserializer,
    de::{IgnoredAny, MapAccess, Visitor},
};
use serde_json::{Value, json};

use crate::{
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
            return Head::of(start).refuse(format!(
                "the message is larger than {limit}; HOOKCAGE_MAX_LINE_BYTES raises the limit"
            ));
        }
    };
    let Ok(text) = str::from_utf8(bytes) else {
        return Head::of(bytes).refuse("the message is not UTF-8".to_owned());
    };
    match javascript_json::parse(text.trim()) {
        Ok(message) if is_ambiguous_response(&message) => {
            Head::of(bytes).refuse("a response with a result may have no error and no method".to_owned())
        }
        Ok(message) if json::depth(&message) <= DEPTH_LIMIT => Frame::Message(message),
        Ok(_) => Head::of(bytes).refuse(format!("the message is nested more than {DEPTH_LIMIT} levels deep")),
        Err(error) => Head::of(bytes).refuse(format!("the message is not JSON: {error}")),
    }
}

/// Checks for a response that might be read as a yes although it is malformed.
fn is_ambiguous_response(message: &Value) -> bool {
    let is_request = message["method"].is_string();
    message.get("result").is_some()
        && !is_request
        && !(message["error"].is_null() && message["method"].is_null())
}

/// What the readable start of a message says about it.
#[derive(Default)]
struct Head {
    id: Value,
    is_response: bool,
}

impl Head {
    fn of(bytes: &[u8]) -> Self {
        let mut head = Self::default();
        // Whatever came before an error has been recorded.
        let _ = serde_json::Deserializer::from_slice(bytes).deserialize_map(&mut head);
        head
    }

    fn refuse(self, message: String) -> Frame {
        let id = Some(self.id).filter(|id| id.is_string() || id.is_number());
        let (is_awaited, code) =
            (self.is_response && id.is_some(), if id.is_some() { -32600 } else { -32700 });
        let error = json!({ "jsonrpc": "2.0", "id": id, "error": { "code": code, "message": message } });
        if is_awaited { Frame::Message(error) } else { Frame::Refused(error) }
    }
}

impl<'de> Visitor<'de> for &mut Head {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON-RPC message")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let mut key = map.next_key::<String>()?;
        while let Some(name) = key {
            self.is_response |= name == "result" || name == "error";
            if name == "id" {
                // A number may have been cut short, so the id counts only once something follows it.
                (self.id, key) = (map.next_value()?, map.next_key()?);
            } else {
                // Skipping a value has no depth limit.
                map.next_value::<IgnoredAny>()?;
                key = map.next_key()?;
            }
        }
        Ok(())
    }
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
