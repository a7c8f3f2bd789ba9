//! All that a hook may import, granted or not. Anything else is refused at load.

use std::sync::OnceLock;

use wasmtime::{
    Engine,
    component::{Component, HasSelf, InstancePre, Linker},
};

use super::{
    guest::Guest,
    imports::{HostImports, bindings},
};

/// How much a linker defines. All of WASI takes longer to define than most hooks take to run.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Reach {
    Own,
    Clocks,
    All,
}

impl Reach {
    fn of(import: &str) -> Self {
        match import.split_once('/') {
            Some(("hookcage:hook", _)) => Self::Own,
            Some(("wasi:clocks" | "wasi:io", _)) => Self::Clocks,
            _ => Self::All,
        }
    }
}

/// An engine, with its linkers, each made at first need.
pub struct Linkers {
    pub engine: Engine,
    by_reach: [OnceLock<Linker<Guest>>; 3],
}

impl Linkers {
    pub fn new(engine: Engine) -> Self {
        Self { engine, by_reach: Default::default() }
    }

    pub fn link(&self, component: &Component) -> wasmtime::Result<InstancePre<Guest>> {
        let reach = component.component_type().imports(&self.engine).map(|(name, _)| Reach::of(name)).max();
        let reach = reach.unwrap_or(Reach::Own);
        let slot = &self.by_reach[reach as usize];
        let linker = match slot.get() {
            Some(linker) => linker,
            None => self.make(reach).map(|made| slot.get_or_init(|| made))?,
        };
        linker.instantiate_pre(component)
    }

    fn make(&self, reach: Reach) -> wasmtime::Result<Linker<Guest>> {
        let mut linker = Linker::new(&self.engine);
        match reach {
            Reach::Own => {}
            Reach::Clocks => wasmtime_wasi::p2::add_to_linker_proxy_interfaces_async(&mut linker)?,
            Reach::All => {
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
