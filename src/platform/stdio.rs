//! Waiting on standard input and output.

use std::{io, time::Duration};

use rustix::{
    event::{PollFd, PollFlags, poll},
    io::{Errno, retry_on_intr},
};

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
