//! One cap on all of a guest's memories and tables together.

use wasmtime::ResourceLimiter;

use crate::types::quantity::Size;

/// The same in the pool and outside it, so that a hook behaves alike in both.
pub const TABLE_ELEMENTS_LIMIT: usize = 100_000;

pub struct Limiter {
    cap: u64,
    used: u64,
    /// What the guest asked for that ended it.
    pub refused: Option<String>,
}

impl Limiter {
    pub fn new(cap: u64) -> Self {
        Self { cap, used: 0, refused: None }
    }

    /// Ends the call, where answering "no" would end in a trap that hides the cause.
    fn refuse(&mut self, what: String) -> wasmtime::Result<bool> {
        self.refused = Some(what.clone());
        Err(wasmtime::Error::msg(what))
    }

    fn grow(&mut self, bytes: usize) -> wasmtime::Result<bool> {
        self.used = self.used.saturating_add(bytes as u64);
        match self.used > self.cap {
            true => self.refuse(format!("it asked for more than its {} of memory", Size(self.cap))),
            false => Ok(true),
        }
    }
}

impl ResourceLimiter for Limiter {
    fn memory_growing(
        &mut self,
        current: usize,
        desired: usize,
        most: Option<usize>,
    ) -> wasmtime::Result<bool> {
        // Past a small maximum of its own, growth fails as the guest meant it to.
        match most.is_some_and(|most| desired > most && (most as u64) < self.cap) {
            true => Ok(false),
            false => self.grow(desired.saturating_sub(current)),
        }
    }

    fn table_growing(
        &mut self,
        current: usize,
        desired: usize,
        most: Option<usize>,
    ) -> wasmtime::Result<bool> {
        if most.is_some_and(|most| desired > most && most < TABLE_ELEMENTS_LIMIT) {
            return Ok(false);
        }
        match desired > TABLE_ELEMENTS_LIMIT {
            true => self.refuse(format!("it asked for a table of more than {TABLE_ELEMENTS_LIMIT} elements")),
            false => self.grow(desired.saturating_sub(current).saturating_mul(size_of::<usize>())),
        }
    }

    fn instances(&self) -> usize {
        256
    }

    fn tables(&self) -> usize {
        64
    }

    // Each one reserves 4 GiB of address space, however small it is.
    fn memories(&self) -> usize {
        32
    }
}
