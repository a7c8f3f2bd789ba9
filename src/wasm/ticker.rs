//! Advances the epoch while guests run, so that each yields even where it burns little fuel.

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
    /// Started at first need.
    thread: OnceLock<io::Result<Thread>>,
}

/// A guest that is running. The thread sleeps when there is none.
pub struct Running<'a>(&'a AtomicUsize);

impl Ticker {
    pub fn new(engines: Vec<Engine>) -> Self {
        Self { engines, running: Arc::default(), thread: OnceLock::new() }
    }

    pub fn enter(&self) -> Result<Running<'_>, &io::Error> {
        let thread = self.thread.get_or_init(|| self.start()).as_ref()?;
        self.running.fetch_add(1, Ordering::SeqCst);
        thread.unpark();
        Ok(Running(&self.running))
    }

    fn start(&self) -> io::Result<Thread> {
        let (watched, engines) = (Arc::downgrade(&self.running), self.engines.clone());
        let tick = move || {
            while let Some(guests) = watched.upgrade().map(|running| running.load(Ordering::SeqCst)) {
                if guests == 0 {
                    thread::park();
                }
                thread::sleep(TICK);
                engines.iter().for_each(Engine::increment_epoch);
            }
        };
        Ok(thread::Builder::new().name("epoch".into()).stack_size(128 << 10).spawn(tick)?.thread().clone())
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::SeqCst);
    }
}

impl Drop for Ticker {
    fn drop(&mut self) {
        self.running = Arc::default();
        self.thread.get().into_iter().flatten().for_each(Thread::unpark);
    }
}
