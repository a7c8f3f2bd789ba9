//! Builds the linkers that define what a hook may import, whether or not it has the grant. A hook with any
//! other import fails to load.

use std::{borrow::Cow, sync::OnceLock};

use wasmtime::{
    Engine,
    component::{Component, HasSelf, InstancePre, Linker},
};

use super::{
    guest::Guest,
    imports::{HostImports, bindings},
    parts::Loaded,
    unsupported,
};
use crate::types::text;

/// The imports that a linker defines. A hook gets the smallest set that it needs, because defining all of
/// WASI takes longer than most hooks take to run.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum ImportSet {
    HookOnly,
    Clocks,
    All,
}

impl ImportSet {
    fn of(import: &str) -> Self {
        match import.split_once('/') {
            Some(("hookcage:hook", _)) => Self::HookOnly,
            Some(("wasi:clocks" | "wasi:io", _)) => Self::Clocks,
            _ => Self::All,
        }
    }
}

/// An engine and one linker for each [`ImportSet`]. Each linker is built on first use.
pub struct Linkers {
    pub engine: Engine,
    by_import_set: [OnceLock<Linker<Guest>>; 3],
}

impl Linkers {
    pub fn new(engine: Engine) -> Self {
        Self { engine, by_import_set: Default::default() }
    }

    pub fn link(&self, loaded: &Loaded) -> wasmtime::Result<InstancePre<Guest>> {
        let component = &loaded.component;
        self.linker_for(loaded)?.instantiate_pre(component).map_err(|error| self.explain(component, error))
    }

    pub fn linker_for(&self, loaded: &Loaded) -> wasmtime::Result<Cow<'_, Linker<Guest>>> {
        let types = loaded.component.component_type();
        let import_set = types.imports(&self.engine).map(|(name, _)| ImportSet::of(name)).max();
        let import_set = import_set.unwrap_or(ImportSet::HookOnly);
        let slot = &self.by_import_set[import_set as usize];
        let mut linker = Cow::Borrowed(match slot.get() {
            Some(linker) => linker,
            None => self.make(import_set).map(|made| slot.get_or_init(|| made))?,
        });
        for (name, module) in &loaded.modules {
            linker.to_mut().root().module(name, module)?;
        }
        Ok(linker)
    }

    fn explain(&self, component: &Component, error: wasmtime::Error) -> wasmtime::Error {
        // Wasmtime names the import only in its message, and the function in the causes below that.
        let (message, types) = (error.to_string(), component.component_type());
        let mut names = types.imports(&self.engine).map(|(name, _)| name);
        let Some(name) = names.find(|name| message.contains(&format!("`{name}`"))) else { return error };
        let causes: Vec<String> = error.chain().skip(1).map(ToString::to_string).collect();
        wasmtime::Error::msg(unsupported::import(name, &text::clip(&causes.join(": "), 400)))
    }

    fn make(&self, import_set: ImportSet) -> wasmtime::Result<Linker<Guest>> {
        let mut linker = Linker::new(&self.engine);
        match import_set {
            ImportSet::HookOnly => {}
            ImportSet::Clocks => wasmtime_wasi::p2::add_to_linker_proxy_interfaces_async(&mut linker)?,
            ImportSet::All => {
                wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
                wasmtime_wasi_http::p2::add_only_http_to_linker_async(&mut linker)?;
            }
        }
        bindings::Linked::add_to_linker::<_, HasSelf<HostImports>>(&mut linker, |guest: &mut Guest| {
            &mut guest.imports
        })?;
        Ok(linker)
    }
}
