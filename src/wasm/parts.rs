//! Caches and loads a hook that was compiled in two parts: its interpreter's code, which many builds share, and
//! the rest. A whole hook starts a little sooner, so only a build compiles parts.

use std::path::PathBuf;

use anyhow::Context;
use wasmtime::{
    Engine, Module, Store,
    component::{Component, Linker},
};

use super::cache::{Code, Entry, Fingerprint};
use crate::{
    store::{file, home::Home},
    types::digest::Digest,
};

/// A component, with the core modules that it imports by their names.
pub struct Loaded {
    pub component: Component,
    pub modules: Vec<(String, Module)>,
}

pub struct Parts {
    code: Code,
    rest: Code,
}

impl Parts {
    /// In a pooled engine, this takes a slot for a moment.
    pub fn load(&self, engine: &Engine) -> anyhow::Result<Loaded> {
        let (code, mut store) = (self.code.load(engine)?, Store::new(engine, ()));
        // This runs no guest code, since the component only exports modules.
        let instance = Linker::new(engine).instantiate(&mut store, &code)?;
        let mut modules = Vec::new();
        for (name, _) in code.component_type().exports(engine) {
            modules
                .push((name.to_owned(), instance.get_module(&mut store, name).context("it is no module")?));
        }
        Ok(Loaded { component: self.rest.load(engine)?, modules })
    }
}

/// The place in the cache of the parts of the component with this digest.
pub struct PartsEntry<'a> {
    pub home: &'a Home,
    pub fingerprint: Fingerprint,
    pub digest: Digest,
    pub label: &'a str,
}

impl PartsEntry<'_> {
    /// Returns the file that holds the digest of the code.
    fn index(&self) -> PathBuf {
        self.entry(self.digest).path().with_extension("parts")
    }

    fn entry(&self, digest: Digest) -> Entry<'_> {
        Entry::new(self.home, self.fingerprint, digest, self.label)
    }

    fn rest(&self, code: Digest) -> Entry<'_> {
        self.entry(Digest::of([self.digest.0, code.0].concat()))
    }

    pub fn look_up(&self) -> Option<Parts> {
        let code = file::load(&self.index()).ok()??;
        Some(Parts { code: self.entry(code).look_up().ok()??, rest: self.rest(code).look_up().ok()?? })
    }

    /// Compiles each part of `component` that the cache lacks.
    #[cfg(feature = "cli")]
    pub async fn fill(&self, component: &[u8], engine: &Engine) -> anyhow::Result<Parts> {
        let split = super::split::split(component).with_context(|| self.label.to_owned())?;
        let (digest, is_good) = (Digest::of(&split.code), |code: &Code| code.load(engine).is_ok());
        let (code, rest) = (self.entry(digest), self.rest(digest));
        let parts = Parts {
            code: code.fill(&split.code, is_good).await?,
            rest: rest.fill(&split.rest, is_good).await?,
        };
        if rest.is_usable() {
            // Without the index, the hook is only compiled again.
            let _ = file::save_quickly(&self.index(), &digest);
        }
        Ok(parts)
    }

    /// Deletes the part that only this component uses.
    pub fn remove(&self) {
        if let Ok(Some(code)) = file::load(&self.index()) {
            self.rest(code).remove();
            let _ = std::fs::remove_file(self.index());
        }
    }
}
