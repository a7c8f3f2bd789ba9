//! Owns the process's wasmtime engines, and loads hook files into them as [`Program`]s.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, Weak},
};

use anyhow::{Context, anyhow};

use super::{
    cache::{Entry, Fingerprint},
    engine,
    file::HookFile,
    linkers::Linkers,
    program::{Linked, Program},
    scheduler::Scheduler,
};
use crate::{
    store::home::Home,
    types::{digest::Digest, mutex::locked, text},
};

pub struct Runtime {
    home: Arc<Home>,
    is_long_lived: bool,
    plain: Linkers,
    fingerprint: Fingerprint,
    pooled: Option<Linkers>,
    scheduler: Arc<Scheduler>,
    /// The loaded programs by digest, so that sessions that run the same component share one program.
    loaded: Mutex<HashMap<Digest, Weak<Program>>>,
}

impl Runtime {
    /// Creates the engines. Only a long-lived process gets an instance pool, because the pool speeds up each
    /// call but slows down startup.
    pub fn new(home: Arc<Home>, is_long_lived: bool) -> anyhow::Result<Self> {
        let plain = Linkers::new(engine::plain()?);
        let fingerprint = Fingerprint::of(&plain.engine);
        let pooled = is_long_lived.then(engine::pooled).flatten().map(Linkers::new);
        let engines = pooled.iter().chain([&plain]).map(|linkers| linkers.engine.clone()).collect();
        Ok(Self {
            home,
            is_long_lived,
            plain,
            fingerprint,
            pooled,
            scheduler: Arc::new(Scheduler::new(engines)),
            loaded: Mutex::default(),
        })
    }

    fn loaded(&self) -> std::sync::MutexGuard<'_, HashMap<Digest, Weak<Program>>> {
        locked(&self.loaded)
    }

    /// Compiles the hook if the cache does not hold it, and links it.
    pub async fn load(&self, hook: &HookFile) -> anyhow::Result<Arc<Program>> {
        if let Some(program) = self.loaded().get(&hook.digest).and_then(Weak::upgrade) {
            return Ok(program);
        }
        let engine = &self.plain.engine;
        let entry = Entry::new(&self.home, self.fingerprint, hook);
        let (component, code) = match entry.look_up()?.and_then(|code| Some((code.load(engine).ok()?, code)))
        {
            Some(cached) => cached,
            None => {
                let code = Box::pin(entry.fill(|code| code.load(engine).is_ok())).await?;
                (code.load(engine).with_context(|| hook.label.clone())?, code)
            }
        };
        let plain = Linked::new(&self.plain, &component, &hook.metadata)
            .map_err(|why| anyhow!("{}: {}", hook.label, text::one_line(&text::clip(&why, 800))))?;
        // A component that is too large for a slot of the pool runs outside it.
        let pooled = self
            .pooled
            .as_ref()
            .and_then(|linkers| Linked::new(linkers, &code.load(&linkers.engine).ok()?, &hook.metadata).ok());
        // Wasmtime charges no fuel for transcoding a string between two memories, however long it is. So fuel
        // can replace the ticker only for a component with at most one memory.
        let has_one_memory = component.resources_required().is_some_and(|needs| needs.num_memories <= 1);
        let runs_without_ticker = has_one_memory && !self.is_long_lived;
        let program = Arc::new(Program {
            scheduler: self.scheduler.clone(),
            plain,
            pooled,
            digest: hook.digest,
            runs_without_ticker,
        });
        let mut loaded = self.loaded();
        // Another session may have loaded it meanwhile.
        if let Some(first) = loaded.get(&hook.digest).and_then(Weak::upgrade) {
            return Ok(first);
        }
        loaded.retain(|_, program| program.strong_count() > 0);
        loaded.insert(hook.digest, Arc::downgrade(&program));
        Ok(program)
    }
}
