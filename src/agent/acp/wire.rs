//! Carries ACP frames as lines on standard input and output. An unreadable frame does not end the connection.

use std::{io, sync::Arc, time::Duration};

use agent_client_protocol::Lines;
use futures::{Sink, Stream};
use serde_json::Value;
use tokio::{io::Stdin, sync::watch};

use super::{
    buzz,
    frame::{self, Frame},
};
use crate::{
    platform::{line_reader::LineReader, line_writer::LineWriter},
    types::json,
};

/// The longest that input waits for the response to `initialize`. A malformed request may never get a
/// response with its id.
const HANDSHAKE_LIMIT: Duration = Duration::from_secs(5);

/// An `initialize` request that has no response yet.
struct Handshake {
    id: Value,
    is_buzz: bool,
}

struct Wire {
    stdout: LineWriter,
    handshake: watch::Sender<Option<Handshake>>,
    line_limit: usize,
}

pub fn stdio(
    line_limit: usize,
) -> io::Result<
    Lines<impl Sink<String, Error = io::Error> + Send, impl Stream<Item = io::Result<String>> + Send>,
> {
    let wire =
        Arc::new(Wire { stdout: LineWriter::start()?, handshake: watch::Sender::new(None), line_limit });
    let output = futures::sink::unfold(wire.clone(), |wire, line: String| async move {
        wire.write(wire.end_handshake(line)).await.map(|()| wire)
    });
    let input = (LineReader::new(tokio::io::stdin(), line_limit), wire);
    let input = futures::stream::try_unfold(input, |(mut stdin, wire)| async move {
        Ok(wire.read(&mut stdin).await?.map(|message| (message, (stdin, wire))))
    });
    Ok(Lines::new(output, input))
}

impl Wire {
    async fn write(&self, line: String) -> io::Result<()> {
        self.stdout.write_line(line).await.map_err(io::Error::other)?
    }

    /// Returns the next message for the ACP crate. The crate rejects every request until `initialize` is
    /// answered, so what follows `initialize` is held back until then.
    async fn read(&self, stdin: &mut LineReader<Stdin>) -> io::Result<Option<String>> {
        let _ =
            tokio::time::timeout(HANDSHAKE_LIMIT, self.handshake.subscribe().wait_for(Option::is_none)).await;
        while let Some(line) = stdin.next().await? {
            match frame::parse(&line, self.line_limit) {
                // This does not wait for the write, since the client may read nothing until it has sent its line.
                Frame::Refused(error) => drop(self.stdout.write_line(error.to_string())),
                Frame::Message(mut message) => {
                    let is_initialize = message["jsonrpc"] == "2.0" && message["method"] == "initialize";
                    let id = message.get("id").filter(|_| is_initialize).cloned();
                    let is_buzz = buzz::asks_for_dialect(&message);
                    self.handshake.send_replace(id.map(|id| Handshake { id, is_buzz }));
                    buzz::translate(&mut message);
                    return Ok(Some(message.to_string()));
                }
            }
        }
        Ok(None)
    }

    /// Lets input go on if this line is the response to `initialize`. Returns the line to send.
    fn end_handshake(&self, mut line: String) -> String {
        self.handshake.send_if_modified(|handshake| {
            let Some(awaited) = handshake else { return false };
            let mut response = json::parse(&line).unwrap_or_default();
            if response.get("id") != Some(&awaited.id) || response.get("method").is_some() {
                return false;
            }
            if awaited.is_buzz {
                buzz::confirm_dialect(&mut response);
                line = response.to_string();
            }
            *handshake = None;
            true
        });
        line
    }
}
