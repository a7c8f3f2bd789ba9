//! Holding a running guest to its deadline, and making it share the processor.
//!
//! A guest looks at the epoch as it enters a function or a loop, and yields if that has advanced.

use std::{future::poll_fn, pin::pin, sync::Arc, time::Instant};

use futures::future::OptionFuture;
use wasmtime::{CallHook, Engine, Store, Trap, UpdateDeadline};

use super::{scheduler::RunQueue, ticker::TICK};
use crate::types::digest::Digest;

/// A guest that paces itself yields after this much fuel.
const STRIDE: u64 = 1_000_000;

pub struct Deadline {
    pub at: Instant,
    /// Where the call queues for its next slice of time, and as which hook.
    pub run_queue: Option<(Arc<RunQueue>, Digest)>,
    /// The engine, if no ticker runs. The guest then advances the epoch by its fuel and its host calls.
    pub unticked: Option<Engine>,
}

impl Deadline {
    pub fn impose<T>(&self, store: &mut Store<T>) -> wasmtime::Result<()> {
        let (deadline, run_queue, unticked) = (self.at, self.run_queue.clone(), self.unticked.clone());
        store.set_epoch_deadline(1);
        store.epoch_deadline_callback(move |_| {
            Ok(match Instant::now() < deadline {
                true => UpdateDeadline::YieldCustom(1, Box::pin(give_way(run_queue.clone()))),
                false => UpdateDeadline::Interrupt,
            })
        });
        // Host calls burn no fuel, and any number of them can follow each other with no loop.
        let mut next_tick = Instant::now() + TICK;
        store.call_hook(move |_, transition| {
            match matches!(transition, CallHook::CallingHost).then(Instant::now) {
                Some(now) if now >= deadline => return Err(Trap::Interrupt.into()),
                Some(now) if now >= next_tick => {
                    unticked.iter().for_each(Engine::increment_epoch);
                    next_tick = now + TICK;
                }
                _ => {}
            }
            Ok(())
        });
        store.fuel_async_yield_interval(self.unticked.is_some().then_some(STRIDE))
    }

    pub async fn drive<F: Future>(&self, call: F) -> F::Output {
        let mut call = pin!(call);
        poll_fn(|context| {
            let state = call.as_mut().poll(context);
            self.unticked.iter().filter(|_| state.is_pending()).for_each(Engine::increment_epoch);
            state
        })
        .await
    }
}

async fn give_way(run_queue: Option<(Arc<RunQueue>, Digest)>) {
    let _turn = OptionFuture::from(run_queue.map(|(run_queue, hook)| run_queue.join(hook))).await;
    // Tokio's own yield lets timers and sockets run too, and so other hooks and a cancel.
    tokio::task::yield_now().await;
}
