//! Advances the epoch while guests run, so that each yields even where it burns little fuel.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    thread::{self, Thread},
    time::Duration,
};

use wasmtime::Engine;

const TICK: Duration = Duration::from_millis(2);

pub struct Ticker {
    running: Option<Arc<AtomicUsize>>,
    thread: Thread,
}

/// A guest that is running. The thread sleeps when there is none.
pub struct Running<'a>(Option<&'a AtomicUsize>);

impl Ticker {
    pub fn start(engines: Vec<Engine>) -> std::io::Result<Self> {
        let running = Arc::new(AtomicUsize::new(0));
        let watched = Arc::downgrade(&running);
        let tick = move || {
            while let Some(guests) = watched.upgrade().map(|running| running.load(Ordering::SeqCst)) {
                if guests == 0 {
                    thread::park();
                }
                thread::sleep(TICK);
                engines.iter().for_each(Engine::increment_epoch);
            }
        };
        let thread = thread::Builder::new().name("epoch".into()).stack_size(128 << 10).spawn(tick)?;
        Ok(Self { running: Some(running), thread: thread.thread().clone() })
    }

    pub fn enter(&self) -> Running<'_> {
        if let Some(running) = &self.running {
            running.fetch_add(1, Ordering::SeqCst);
        }
        self.thread.unpark();
        Running(self.running.as_deref())
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        if let Some(running) = self.0 {
            running.fetch_sub(1, Ordering::SeqCst);
        }
    }
}

impl Drop for Ticker {
    fn drop(&mut self) {
        self.running = None;
        self.thread.unpark();
    }
}
