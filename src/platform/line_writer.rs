//! Writes lines to standard output in order, without ever blocking an async task.

use std::{
    io::{self, Write},
    sync::{Arc, Mutex, mpsc},
};

use tokio::sync::oneshot;

use super::stdio;
use crate::types::mutex::locked;

/// A future that resolves once the text is written. Dropping it does not cancel the write.
pub type Written = oneshot::Receiver<io::Result<()>>;

/// A stdout writer with its own thread, so that a slow reader stalls only that thread. Tokio's stdout is not
/// used, because on a busy machine it starts an extra thread for many of the lines in a burst.
pub struct LineWriter {
    queue: mpsc::Sender<(String, oneshot::Sender<io::Result<()>>)>,
    /// How many texts the thread has yet to write.
    backlog: Arc<Mutex<usize>>,
}

impl LineWriter {
    pub fn start() -> io::Result<Self> {
        let (queue, texts) = mpsc::channel();
        let writer = Self { queue, backlog: Arc::default() };
        let backlog = writer.backlog.clone();
        std::thread::Builder::new().name("output".into()).spawn(move || {
            for (text, done) in texts {
                let result = io::stdout().write_all(text.as_bytes());
                *locked(&backlog) -= 1;
                let _ = done.send(result);
            }
        })?;
        Ok(writer)
    }

    pub fn write_line(&self, line: String) -> Written {
        self.write(line + "\n")
    }

    /// Returns a future that resolves once all earlier lines are written.
    pub fn flush(&self) -> Written {
        self.write(String::new())
    }

    fn write(&self, text: String) -> Written {
        let (done, written) = oneshot::channel();
        let mut backlog = locked(&self.backlog);
        // Write directly if that cannot block, because waking the thread takes longer than most writes.
        if *backlog == 0 && stdio::can_write_without_blocking(text.len()) {
            let _ = done.send(io::stdout().write_all(text.as_bytes()));
        } else {
            *backlog += 1;
            let _ = self.queue.send((text, done));
        }
        written
    }
}
