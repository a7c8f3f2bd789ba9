//! Carries ACP frames as lines on standard input and output. An unreadable frame does not end the connection.

use std::{io, time::Duration};

use agent_client_protocol::Lines;
use futures::{Sink, Stream};
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::watch;

use crate::platform::{
    line_reader::{Line, LineReader},
    line_writer::LineWriter,
};

const FRAME_LIMIT: usize = 32 * 1024 * 1024;

/// Replaces an unreadable frame. It is not JSON, so the client gets a parse error for that frame.
const UNREADABLE: &str = "a frame that is not UTF-8, or is larger than 32 MiB";

/// The longest that input waits for the response to `initialize`. A malformed request may never get a
/// response with its id.
const HANDSHAKE_LIMIT: Duration = Duration::from_secs(5);

#[derive(Deserialize)]
struct Head {
    jsonrpc: String,
    id: Value,
    method: Option<String>,
}

/// Returns the frame's id if the frame has this method. Pass `None` to match a response.
fn id_of(frame: &str, method: Option<&str>) -> Option<Value> {
    let head: Head = serde_json::from_str(frame).ok()?;
    (head.jsonrpc == "2.0" && head.method.as_deref() == method).then_some(head.id)
}

/// Returns the transport. The ACP crate rejects every request until `initialize` is answered, so frames that
/// follow `initialize` are held back until its response is sent.
pub fn stdio() -> io::Result<
    Lines<impl Sink<String, Error = io::Error> + Send, impl Stream<Item = io::Result<String>> + Send>,
> {
    let handshake = watch::Sender::new(None::<Value>);
    let output = (LineWriter::start()?, handshake.clone());
    let output = futures::sink::unfold(output, |(stdout, handshake), line: String| async move {
        handshake.send_if_modified(|awaited| {
            awaited.take_if(|id| id_of(&line, None).as_ref() == Some(id)).is_some()
        });
        stdout.write_line(line).await.map_err(io::Error::other)?.map(|()| (stdout, handshake))
    });
    let input = (LineReader::new(tokio::io::stdin(), FRAME_LIMIT), handshake);
    let input = futures::stream::try_unfold(input, |(mut stdin, handshake)| async move {
        let _ = tokio::time::timeout(HANDSHAKE_LIMIT, handshake.subscribe().wait_for(Option::is_none)).await;
        let Some(frame) = stdin.next().await?.map(frame_of) else { return Ok(None) };
        handshake.send_replace(id_of(&frame, Some("initialize")));
        Ok(Some((frame, (stdin, handshake))))
    });
    Ok(Lines::new(output, input))
}

fn frame_of(line: Line) -> String {
    match &line {
        Line::Whole(bytes) => str::from_utf8(bytes).unwrap_or(UNREADABLE).trim().to_owned(),
        Line::TooLong => UNREADABLE.to_owned(),
    }
}
