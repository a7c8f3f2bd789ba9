//! Collects a guest's log, stdout and stderr in a bounded buffer. Excess output is dropped and never traps.

use std::{
    collections::VecDeque,
    io,
    pin::Pin,
    sync::{Arc, Mutex},
    task::{Context, Poll},
};

use bytes::Bytes;
use wasmtime_wasi::{
    cli::{IsTerminal, StdoutStream},
    p2::{OutputStream, Pollable, StreamResult},
};

use crate::types::{keyword::keywords, mutex::locked, text};

/// The buffer's size in bytes. The oldest lines are dropped first, because a crash message comes last.
const BUFFER_LIMIT: usize = text::HOOK_TEXT_LIMIT;

/// The bytes charged for each line on top of its text, so that empty lines count toward the limit.
const LINE_COST: usize = 32;

keywords! {
    pub enum Channel {
        Debug = "debug",
        Info = "info",
        Warn = "warn",
        Error = "error",
        Stdout = "stdout",
        Stderr = "stderr",
    }
}

#[derive(Clone, Debug, PartialEq, serde::Serialize)]
pub struct Line {
    pub channel: Channel,
    pub text: String,
}

#[derive(Default)]
struct Buffer {
    lines: VecDeque<(Channel, Vec<u8>)>,
    size: usize,
}

#[derive(Clone, Default)]
pub struct Sink(Arc<Mutex<Buffer>>);

impl Sink {
    fn buffer(&self) -> std::sync::MutexGuard<'_, Buffer> {
        locked(&self.0)
    }

    pub fn write(&self, channel: Channel, bytes: &[u8]) {
        let bytes = &bytes[..bytes.len().min(BUFFER_LIMIT - LINE_COST)];
        let buffer = &mut *self.buffer();
        let is_stream = matches!(channel, Channel::Stdout | Channel::Stderr);
        match buffer.lines.back_mut() {
            Some((last, open))
                if is_stream && *last == channel && open.len() + bytes.len() < BUFFER_LIMIT / 2 =>
            {
                open.extend(bytes);
            }
            _ => {
                buffer.lines.push_back((channel, bytes.to_vec()));
                buffer.size += LINE_COST;
            }
        }
        buffer.size += bytes.len();
        while let Some((_, oldest)) = buffer.lines.pop_front_if(|_| buffer.size > BUFFER_LIMIT) {
            buffer.size -= LINE_COST + oldest.len();
        }
    }

    pub fn take(&self) -> Vec<Line> {
        let lines = std::mem::take(&mut *self.buffer()).lines.into_iter();
        lines
            .map(|(channel, bytes)| Line {
                channel,
                text: String::from_utf8_lossy(&bytes).trim_end().to_owned(),
            })
            .collect()
    }

    pub fn stream(&self, channel: Channel) -> Stream {
        Stream(self.clone(), channel)
    }
}

#[derive(Clone)]
pub struct Stream(Sink, Channel);

impl IsTerminal for Stream {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for Stream {
    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }

    fn async_stream(&self) -> Box<dyn tokio::io::AsyncWrite + Send + Sync> {
        Box::new(self.clone())
    }
}

#[async_trait::async_trait]
impl Pollable for Stream {
    async fn ready(&mut self) {}
}

impl OutputStream for Stream {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        self.0.write(self.1, &bytes);
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(64 * 1024)
    }

    fn write_zeroes(&mut self, _count: usize) -> StreamResult<()> {
        Ok(())
    }
}

impl tokio::io::AsyncWrite for Stream {
    fn poll_write(self: Pin<&mut Self>, _: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.0.write(self.1, bytes);
        Poll::Ready(Ok(bytes.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_buffer_drops_its_oldest_lines_even_if_they_are_empty() {
        let sink = Sink::default();
        sink.write(Channel::Info, b"first");
        for _ in 0..BUFFER_LIMIT {
            sink.write(Channel::Info, b"");
        }
        sink.write(Channel::Error, b"last");
        let lines = sink.take();
        assert!(lines.len() <= BUFFER_LIMIT / LINE_COST);
        assert_eq!(lines[0].text, "");
        assert_eq!(lines.last().unwrap().text, "last");
    }
}
