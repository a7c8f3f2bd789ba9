//! Reads newline-delimited JSON. A line that cannot be read affects only its own message.

use std::{fmt, io, time::Duration};

use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};

use super::outline::Outline;
use crate::types::{javascript_json, json};

/// The longest accepted line. A 16 MiB value may appear twice in it, as text and as structured content, and
/// escaping makes it longer.
const LINE_LIMIT: usize = 4 * json::SIZE_LIMIT;

/// How much more of a line that is too long is searched for its id, and how long a pause ends that search.
const SEARCH_LIMIT: usize = 3 * LINE_LIMIT;
const SEARCH_PAUSE: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, PartialEq)]
pub enum Flaw {
    TooLarge,
    TooDeep,
    NotJson(String),
}

impl fmt::Display for Flaw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TooLarge => write!(f, "is larger than the limit of {} MiB", LINE_LIMIT >> 20),
            Self::TooDeep => write!(f, "is nested deeper than the limit of {} levels", json::DEPTH_LIMIT),
            Self::NotJson(why) => write!(f, "is not JSON: {why}"),
        }
    }
}

pub struct Line {
    /// The line's text, which is empty if the line is too large.
    pub text: String,
    pub json: Result<Value, (Flaw, Outline)>,
}

pub struct Reader<R> {
    stream: BufReader<R>,
    /// Whether the stream stands inside a line that has been reported as too large.
    is_mid_line: bool,
}

impl<R: AsyncRead + Unpin> Reader<R> {
    pub fn new(stream: R) -> Self {
        Self { stream: BufReader::with_capacity(64 * 1024, stream), is_mid_line: false }
    }

    /// Returns the next line that is not blank, or `None` at the end of the stream.
    pub async fn next(&mut self) -> Option<Line> {
        while self.is_mid_line {
            self.skip_piece(None).await.ok()?;
        }
        loop {
            let mut line = Vec::new();
            let length =
                (&mut self.stream).take(LINE_LIMIT as u64).read_until(b'\n', &mut line).await.ok()?;
            if length == 0 {
                return None;
            }
            if length == LINE_LIMIT && !line.ends_with(b"\n") {
                let outline = Outline::of(&line);
                drop(line);
                return Some(Line {
                    text: String::new(),
                    json: Err((Flaw::TooLarge, self.search(outline).await)),
                });
            }
            let text = String::from_utf8(line)
                .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned());
            let message = text.trim_start_matches('\u{feff}').trim();
            if !message.is_empty() {
                let json = parse(message).map_err(|flaw| (flaw, Outline::of(message.as_bytes())));
                return Some(Line { text, json });
            }
        }
    }

    /// Reads on in a line that is too large until its id is known. The TypeScript SDK writes the id last.
    async fn search(&mut self, mut outline: Outline) -> Outline {
        self.is_mid_line = true;
        let mut searched = 0;
        while self.is_mid_line && !outline.is_complete() && searched < SEARCH_LIMIT {
            match tokio::time::timeout(SEARCH_PAUSE, self.skip_piece(Some(&mut outline))).await {
                Ok(Ok(length)) => searched += length,
                _ => break,
            }
        }
        outline
    }

    async fn skip_piece(&mut self, outline: Option<&mut Outline>) -> io::Result<usize> {
        let piece = self.stream.fill_buf().await?;
        let end = memchr::memchr(b'\n', piece);
        let length = end.map_or(piece.len(), |end| end + 1);
        if let Some(outline) = outline {
            outline.feed(&piece[..length]);
        }
        self.is_mid_line = end.is_none() && length > 0;
        self.stream.consume(length);
        Ok(length)
    }
}

/// Parses a message. Half a surrogate pair becomes U+FFFD.
pub fn parse(text: &str) -> Result<Value, Flaw> {
    let value = javascript_json::parse(text).map_err(|error| Flaw::NotJson(error.to_string()))?;
    // The parser has dropped what lies deeper, so the message must not go on.
    if json::depth(&value) > json::DEPTH_LIMIT { Err(Flaw::TooDeep) } else { Ok(value) }
}
