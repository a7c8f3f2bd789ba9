//! Reads a stream as lines of bounded length. A line that is too long is reported and skipped, so that it
//! does not end the connection.

use std::io;

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};

pub struct LineReader<R> {
    stream: BufReader<R>,
    limit: usize,
    /// Whether the stream is inside a line that was reported as too long.
    is_skipping: bool,
}

pub enum Line {
    /// A line that is not blank, with any leading byte order marks removed.
    Whole(Vec<u8>),
    /// The start of a line that is longer than the limit. It is reported without waiting for its end.
    TooLong(Vec<u8>),
}

impl<R: AsyncRead + Unpin> LineReader<R> {
    pub fn new(stream: R, limit: usize) -> Self {
        Self { stream: BufReader::with_capacity(64 * 1024, stream), limit, is_skipping: false }
    }

    /// Returns the next line, or `None` at the end of the stream.
    pub async fn next(&mut self) -> io::Result<Option<Line>> {
        loop {
            let mut line = Vec::new();
            let length = (&mut self.stream).take(self.limit as u64 + 1).read_until(b'\n', &mut line).await?;
            let is_cut = length > self.limit && !line.ends_with(b"\n");
            let was_skipping = std::mem::replace(&mut self.is_skipping, is_cut);
            let marks = line.chunks(3).take_while(|chunk| *chunk == "\u{feff}".as_bytes()).count();
            line.drain(..3 * marks);
            match line.trim_ascii() {
                _ if length == 0 => return Ok(None),
                _ if was_skipping => {}
                _ if is_cut => return Ok(Some(Line::TooLong(line))),
                [] => {}
                _ => return Ok(Some(Line::Whole(line))),
            }
        }
    }
}
