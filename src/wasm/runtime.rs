//! Owns the process's wasmtime engines, and loads hook files into them as [`Program`]s.

use std::{
    collections::HashMap,
    sync::{
        Arc, Mutex, Weak,
        atomic::{AtomicBool, Ordering},
    },
};

use anyhow::{Context, anyhow};
use wasmtime::Engine;

use super::{
    cache::{Code, Entry, Fingerprint},
    engine,
    file::HookFile,
    linkers::Linkers,
    parts::{Loaded, Parts, PartsEntry},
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
    has_loaded_parts: AtomicBool,
}

enum Compiled {
    Whole(Code),
    Parts(Parts),
}

impl Compiled {
    fn load(&self, engine: &Engine) -> anyhow::Result<Loaded> {
        match self {
            Self::Whole(code) => Ok(Loaded { component: code.load(engine)?, modules: Vec::new() }),
            Self::Parts(parts) => parts.load(engine),
        }
    }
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
            has_loaded_parts: AtomicBool::new(false),
        })
    }

    fn loaded(&self) -> std::sync::MutexGuard<'_, HashMap<Digest, Weak<Program>>> {
        locked(&self.loaded)
    }

    fn parts_entry<'a>(&'a self, digest: Digest, label: &'a str) -> PartsEntry<'a> {
        PartsEntry { home: &self.home, fingerprint: self.fingerprint, digest, label }
    }

    /// Compiles a hook that holds an interpreter in two parts, of which a later build shares the slow one.
    #[cfg(feature = "cli")]
    pub async fn compile_parts(&self, hook: &HookFile) -> anyhow::Result<()> {
        self.parts_entry(hook.digest, &hook.label).fill(&hook.bytes()?, &self.plain.engine).await.map(drop)
    }

    /// Compiles a hook as a whole if the cache has only its parts.
    pub async fn compile_whole(&self, hook: &HookFile) -> anyhow::Result<()> {
        let entry = Entry::new(&self.home, self.fingerprint, hook.digest, &hook.label);
        if entry.look_up()?.is_none() && self.parts_entry(hook.digest, &hook.label).look_up().is_some() {
            entry.fill(&hook.bytes()?, |_| true).await?;
        }
        Ok(())
    }

    /// Checks whether root has compiled the hook for every user.
    pub fn has_shared_code(&self, hook: &HookFile) -> bool {
        Entry::shared_code(self.fingerprint, hook.digest).is_some()
    }

    /// Deletes from the cache what [`Self::compile_parts`] made only for the hook with this digest.
    pub fn remove_parts(&self, digest: Digest) {
        self.parts_entry(digest, "").remove();
    }

    /// Checks whether a hook was loaded in parts, because it has not been compiled as a whole yet.
    pub fn has_loaded_parts(&self) -> bool {
        self.has_loaded_parts.load(Ordering::Relaxed)
    }

    async fn compiled(&self, hook: &HookFile) -> anyhow::Result<(Loaded, Compiled)> {
        let engine = &self.plain.engine;
        let usable = |code: Compiled| Some((code.load(engine).ok()?, code));
        if let Some(shared) =
            Entry::shared_code(self.fingerprint, hook.digest).map(Compiled::Whole).and_then(usable)
        {
            return Ok(shared);
        }
        let entry = Entry::new(&self.home, self.fingerprint, hook.digest, &hook.label);
        if let Some(whole) = entry.look_up()?.map(Compiled::Whole).and_then(usable) {
            return Ok(whole);
        }
        if let Some(parts) =
            self.parts_entry(hook.digest, &hook.label).look_up().map(Compiled::Parts).and_then(usable)
        {
            self.has_loaded_parts.store(true, Ordering::Relaxed);
            return Ok(parts);
        }
        let code =
            Compiled::Whole(Box::pin(entry.fill(&hook.bytes()?, |code| code.load(engine).is_ok())).await?);
        Ok((code.load(engine).with_context(|| hook.label.clone())?, code))
    }

    /// Compiles the hook if the cache does not hold it, and links it.
    pub async fn load(&self, hook: &HookFile) -> anyhow::Result<Arc<Program>> {
        if let Some(program) = self.loaded().get(&hook.digest).and_then(Weak::upgrade) {
            return Ok(program);
        }
        let (loaded, code) = self.compiled(hook).await?;
        let plain = Linked::new(&self.plain, &loaded, &hook.metadata)
            .map_err(|why| anyhow!("{}: {}", hook.label, text::one_line(&text::clip(&why, 800))))?;
        // A component that is too large for a slot of the pool runs outside it.
        let pooled = self.pooled.as_ref().and_then(|linkers| {
            let _slot = match code {
                Compiled::Whole(_) => None,
                Compiled::Parts(_) => Some(self.scheduler.pool_permits.try_acquire().ok()?),
            };
            Linked::new(linkers, &code.load(&linkers.engine).ok()?, &hook.metadata).ok()
        });
        // Wasmtime charges no fuel for transcoding a string between two memories, however long it is. So fuel
        // can replace the ticker only for a component with at most one memory.
        let has_one_memory =
            loaded.component.resources_required().is_some_and(|needs| needs.num_memories <= 1);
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
