//! Advances wasmtime's epoch from a thread while guests run, so that even a guest that uses little fuel
//! yields.

use std::{
    io,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicUsize, Ordering},
    },
    thread::{self, Thread},
    time::Duration,
};

use wasmtime::Engine;

pub const TICK: Duration = Duration::from_millis(2);

pub struct Ticker {
    engines: Vec<Engine>,
    running: Arc<AtomicUsize>,
    /// The ticker thread, which starts when the first guest runs.
    thread: OnceLock<io::Result<Thread>>,
}

/// A guard that counts one guest as running. The ticker thread is parked while the count is zero.
pub struct RunningGuard<'a>(&'a AtomicUsize);

impl Ticker {
    pub fn new(engines: Vec<Engine>) -> Self {
        Self { engines, running: Arc::default(), thread: OnceLock::new() }
    }

    pub fn enter(&self) -> Result<RunningGuard<'_>, &io::Error> {
        let thread = self.thread.get_or_init(|| self.start()).as_ref()?;
        self.running.fetch_add(1, Ordering::SeqCst);
        thread.unpark();
        Ok(RunningGuard(&self.running))
    }

    fn start(&self) -> io::Result<Thread> {
        let (weak_running, engines) = (Arc::downgrade(&self.running), self.engines.clone());
        let tick = move || {
            while let Some(guests) = weak_running.upgrade().map(|running| running.load(Ordering::SeqCst)) {
                if guests == 0 {
                    thread::park();
                }
                thread::sleep(TICK);
                for engine in &engines {
                    engine.increment_epoch();
                }
            }
        };
        Ok(thread::Builder::new().name("epoch".into()).stack_size(128 << 10).spawn(tick)?.thread().clone())
    }
}

impl Drop for RunningGuard<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::SeqCst);
    }
}

impl Drop for Ticker {
    fn drop(&mut self) {
        self.running = Arc::default();
        if let Some(Ok(thread)) = self.thread.get() {
            thread.unpark();
        }
    }
}
