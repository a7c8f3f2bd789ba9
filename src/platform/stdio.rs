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

/// Returns whether a read of standard input would not have to wait.
pub fn has_input() -> bool {
    poll(&mut [PollFd::new(&io::stdin(), PollFlags::IN)], Some(&Default::default())) == Ok(1)
}

/// Writes all bytes to standard output, unless it is closed. After the first call it takes no lock and
/// allocates nothing, so a signal handler may call it.
pub fn write_output(mut bytes: &[u8]) {
    let output = io::stdout();
    while !bytes.is_empty() {
        match rustix::io::write(&output, bytes) {
            Ok(0) => return,
            Ok(written) => bytes = &bytes[written..],
            Err(Errno::INTR) => {}
            Err(Errno::AGAIN) => drop(poll(&mut [PollFd::new(&output, PollFlags::OUT)], None)),
            Err(_) => return,
        }
    }
}

/// Writes to standard error, and drops the rest of the text if the reader makes no room for it.
pub fn write_error_or_drop(text: &str) {
    for piece in text.as_bytes().chunks(MIN_PIPE_BUF) {
        if !error_has_room() || rustix::io::write(io::stderr(), piece).is_err() {
            return;
        }
    }
}

/// Returns whether standard error can take a short write, which a pipe that nobody reads cannot.
pub fn error_has_room() -> bool {
    let patience = Duration::from_millis(50).try_into().ok();
    retry_on_intr(|| poll(&mut [PollFd::new(&io::stderr(), PollFlags::OUT)], patience.as_ref())) != Ok(0)
}

/// Waits up to `time`, and returns whether the reader of standard output has closed it.
pub fn output_closes_within(time: Duration) -> bool {
    let output = io::stdout();
    let mut watched = [PollFd::new(&output, PollFlags::empty())];
    let _ = poll(&mut watched, time.try_into().ok().as_ref());
    watched[0].revents().intersects(PollFlags::ERR | PollFlags::HUP)
}
