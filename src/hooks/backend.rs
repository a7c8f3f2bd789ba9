//! Defines the `Backend` enum, which forwards each `HookBackend` method to the hook's back end.

use std::{path::PathBuf, sync::Arc};

use super::{
    asking::AskingHook,
    broken::BrokenHook,
    context::LoadContext,
    embedded_server::{EmbeddedServer, McpServer},
    interface::{BackendResponse, Description, GrantState, HookBackend, Request, Takes},
    wasm::WasmHook,
};
use crate::{
    mcp::{hook::McpHook, server::Server},
    script::{hook::ScriptHook, source::ScriptSource},
    types::{
        answer::Fault,
        event::{Event, EventKind},
    },
    wasm::file::HookFile,
};

/// A new back end needs a variant here, an arm in `dispatch!`, and a branch in `Loader::add`.
pub enum Backend {
    Wasm(Box<WasmHook>),
    Mcp(McpHook),
    EmbeddedServer(EmbeddedServer),
    Script(Box<ScriptHook>),
    Broken(BrokenHook),
    Asking(AskingHook),
}

macro_rules! dispatch {
    ($backend:expr, $hook:ident => $call:expr) => {
        match $backend {
            Backend::Wasm($hook) => $call,
            Backend::Mcp($hook) => $call,
            Backend::EmbeddedServer($hook) => $call,
            Backend::Script($hook) => $call,
            Backend::Broken($hook) => $call,
            Backend::Asking($hook) => $call,
        }
    };
}

impl Backend {
    /// Calls a server that our agent has started for its client.
    pub fn of_client_server(server: Arc<Server>) -> Self {
        Self::Mcp(McpHook { server, function: None, restarts: false })
    }

    pub fn of_embedded_server(server: Arc<dyn McpServer>) -> Self {
        Self::EmbeddedServer(EmbeddedServer(server))
    }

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

    /// Returns the handlers of a script or a plugin.
    pub fn script(&self) -> Option<&ScriptSource> {
        self.as_script().map(|hook| &hook.source)
    }

    /// Returns the process behind an MCP hook.
    pub fn server(&self) -> Option<&Server> {
        match self {
            Self::Mcp(hook) => Some(&hook.server),
            _ => None,
        }
    }

    /// Returns the files that the commands of a script hook name.
    pub fn script_files(&self) -> Vec<PathBuf> {
        self.as_script().map(ScriptHook::files).unwrap_or_default()
    }

    /// Names each interpreter and script that a script hook lacks. It runs nothing.
    pub fn missing(&self) -> Vec<String> {
        self.as_script().map(ScriptHook::missing).unwrap_or_default()
    }

    /// Checks the back end's own filter, which only scripts have.
    pub fn accepts(&self, event: &Event) -> bool {
        self.as_script().is_none_or(|hook| hook.accepts(event))
    }

    fn as_script(&self) -> Option<&ScriptHook> {
        match self {
            Self::Script(hook) => Some(hook),
            _ => None,
        }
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
