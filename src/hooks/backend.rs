//! Defines the `Backend` enum, which forwards each `HookBackend` method to the hook's back end.

use super::{
    asking::AskingHook,
    broken::BrokenHook,
    context::LoadContext,
    interface::{BackendResponse, Description, GrantState, HookBackend, Request, Takes},
    wasm::WasmHook,
};
use crate::{
    mcp::hook::McpHook,
    types::{answer::Fault, event::EventKind},
    wasm::file::HookFile,
};

/// A new back end needs a variant here, an arm in `dispatch!`, and a branch in `Loader::add`.
pub enum Backend {
    Wasm(Box<WasmHook>),
    Mcp(McpHook),
    Broken(BrokenHook),
    Asking(AskingHook),
}

macro_rules! dispatch {
    ($backend:expr, $hook:ident => $call:expr) => {
        match $backend {
            Backend::Wasm($hook) => $call,
            Backend::Mcp($hook) => $call,
            Backend::Broken($hook) => $call,
            Backend::Asking($hook) => $call,
        }
    };
}

impl Backend {
    pub async fn compile(&self, context: &LoadContext) -> Result<(), String> {
        dispatch!(self, hook => hook.compile(context).await)
    }

    pub async fn ready(&self, context: &LoadContext) -> Result<(), String> {
        dispatch!(self, hook => hook.ready(context).await)
    }

    pub fn takes(&self, kind: EventKind) -> Takes {
        dispatch!(self, hook => hook.takes(kind))
    }

    pub async fn call(&self, request: Request<'_>) -> Result<BackendResponse, Fault> {
        dispatch!(self, hook => hook.call(request).await)
    }

    pub fn describe(&self) -> Description<'_> {
        dispatch!(self, hook => hook.describe())
    }

    pub fn file(&self) -> Option<&HookFile> {
        dispatch!(self, hook => hook.file())
    }

    pub fn grants(&self) -> Option<GrantState<'_>> {
        dispatch!(self, hook => hook.grants())
    }

    pub fn argvs(&self) -> Vec<&[String]> {
        dispatch!(self, hook => hook.argvs())
    }

    pub fn may_modify(&self) -> bool {
        dispatch!(self, hook => hook.may_modify())
    }

    pub fn is_caged(&self) -> bool {
        dispatch!(self, hook => hook.is_caged())
    }

    pub fn has_virtual_clock(&self) -> bool {
        dispatch!(self, hook => hook.has_virtual_clock())
    }
}
