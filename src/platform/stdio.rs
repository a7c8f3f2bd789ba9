//! Waiting on standard input and output.

use std::{io, os::fd::AsFd, time::Duration};

use rustix::{
    event::{PollFd, PollFlags, poll},
    io::{Errno, retry_on_intr},
};
use tokio::{io::AsyncRead, net::unix::pipe};

/// What a pipe that is ready takes without blocking, on every Unix.
const AT_ONCE: usize = 512;

/// Standard input. If it is a pipe, it has no thread of its own to wake for each message, as tokio's has.
pub fn input() -> Box<dyn AsyncRead + Send + Unpin> {
    match io::stdin().as_fd().try_clone_to_owned().and_then(pipe::Receiver::from_owned_fd) {
        Ok(pipe) => Box::new(pipe),
        Err(_) => Box::new(tokio::io::stdin()),
    }
}

/// Whether so many bytes can be written to standard output without a wait for its reader.
pub fn output_takes(length: usize) -> bool {
    length <= AT_ONCE
        && poll(&mut [PollFd::new(&io::stdout(), PollFlags::OUT)], Some(&Default::default())) == Ok(1)
}

/// Reads what standard input has, or gets within `time`. Gives 0 at its end, and on silence or an error.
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

/// Waits, and says whether the reader of standard output went away meanwhile.
pub fn output_closes_within(time: Duration) -> bool {
    let output = io::stdout();
    let mut watched = [PollFd::new(&output, PollFlags::empty())];
    let _ = poll(&mut watched, time.try_into().ok().as_ref());
    watched[0].revents().intersects(PollFlags::ERR | PollFlags::HUP)
}
