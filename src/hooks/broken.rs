//! Implements the back end of a hook that cannot load. Every call fails as `unavailable`.

use super::{
    context::LoadContext,
    interface::{BackendResponse, Description, GrantState, HookBackend, Request, Takes},
};
use crate::{
    types::{answer::Fault, event::EventKind},
    wasm::file::HookFile,
};

pub struct BrokenHook {
    pub error: String,
}

impl HookBackend for BrokenHook {
    async fn compile(&self, _context: &LoadContext) -> Result<(), String> {
        // There is nothing to compile, and `describe` already reports the error.
        Ok(())
    }

    async fn ready(&self, _context: &LoadContext) -> Result<(), String> {
        Err(self.error.clone())
    }

    fn takes(&self, _kind: EventKind) -> Takes {
        Takes::Unknown
    }

    async fn call(&self, _request: Request<'_>) -> Result<BackendResponse, Fault> {
        Err(Fault::unavailable(&self.error))
    }

    fn describe(&self) -> Description<'_> {
        Description { error: Some(&self.error), ..Description::default() }
    }

    fn file(&self) -> Option<&HookFile> {
        None
    }

    fn grants(&self) -> Option<GrantState<'_>> {
        None
    }

    fn argvs(&self) -> Vec<&[String]> {
        Vec::new()
    }

    fn may_modify(&self) -> bool {
        true
    }

    fn is_caged(&self) -> bool {
        false
    }

    fn has_virtual_clock(&self) -> bool {
        false
    }
}
