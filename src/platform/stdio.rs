//! Reads and polls standard input and output without blocking indefinitely.

use std::{io, os::fd::AsFd, time::Duration};

use rustix::{
    event::{PollFd, PollFlags, poll},
    io::{Errno, retry_on_intr},
};
use tokio::{io::AsyncRead, net::unix::pipe};

/// The bytes that a writable pipe accepts without blocking on every Unix (the minimum `PIPE_BUF`).
const MIN_PIPE_BUF: usize = 512;

/// Returns standard input as an async reader. A pipe is read directly, because tokio's stdin wakes a separate
/// thread for each message.
pub fn input() -> Box<dyn AsyncRead + Send + Unpin> {
    match io::stdin().as_fd().try_clone_to_owned().and_then(pipe::Receiver::from_owned_fd) {
        Ok(pipe) => Box::new(pipe),
        Err(_) => Box::new(tokio::io::stdin()),
    }
}

/// Returns whether `length` bytes can be written to standard output without blocking.
pub fn can_write_without_blocking(length: usize) -> bool {
    length <= MIN_PIPE_BUF
        && poll(&mut [PollFd::new(&io::stdout(), PollFlags::OUT)], Some(&Default::default())) == Ok(1)
}

/// Reads from standard input, waiting up to `time` for data. Returns 0 at end of input, on timeout or on
/// error.
pub fn read_within(time: Duration, buffer: &mut [u8]) -> usize {
    let (input, time) = (io::stdin(), time.try_into().ok());
    loop {
        if retry_on_intr(|| poll(&mut [PollFd::new(&input, PollFlags::IN)], time.as_ref())) == Ok(0) {
            return 0;
        }
        match rustix::io::read(&input, &mut *buffer) {
            Err(Errno::INTR | Errno::AGAIN) => {}
            read => return read.unwrap_or(0),
        }
    }
}

/// Waits up to `time`, and returns whether the reader of standard output has closed it.
pub fn output_closes_within(time: Duration) -> bool {
    let output = io::stdout();
    let mut watched = [PollFd::new(&output, PollFlags::empty())];
    let _ = poll(&mut watched, time.try_into().ok().as_ref());
    watched[0].revents().intersects(PollFlags::ERR | PollFlags::HUP)
}
