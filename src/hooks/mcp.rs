//! Implements the back end that calls the tools of a stdio MCP server.

use std::path::Path;

use serde_json::Value;

use super::{
    context::LoadContext,
    interface::{BackendResponse, Description, GrantState, HookBackend, Request, Takes},
};
use crate::{
    config::{entry::HookEntry, project::real_path},
    mcp::{connection::Launch, hook::McpHook, server::Server},
    types::{answer::Fault, event::EventKind, grant, json},
    wasm::file::HookFile,
};

/// Makes the hook of an `mcp` entry in `dir`. It reuses the server of `earlier` if that has the same command.
pub fn load(entry: &HookEntry, dir: &Path, earlier: Option<&McpHook>) -> McpHook {
    let launch = Launch {
        argv: grant::resolve_program(entry.mcp.as_deref().unwrap_or_default(), dir),
        dir: real_path(dir),
        inherited: entry.env.clone().unwrap_or_default(),
        set: Vec::new(),
    };
    let running = earlier.map(|hook| hook.server.clone()).filter(|server| server.launch == launch);
    McpHook {
        server: running.unwrap_or_else(|| Server::new(launch)),
        function: entry.call.clone(),
        restarts: true,
    }
}

/// Makes the pointers of secrets start at the event instead of at its value, as oz0 defines them.
fn from_event(mut secrets: Value, kind: EventKind) -> Value {
    let pointers = secrets.as_array_mut().into_iter().flatten().filter_map(|secret| secret.get_mut("path"));
    for pointer in pointers {
        *pointer = format!("/{}{}", kind.value_key().unwrap_or_default(), json::text(pointer)).into();
    }
    secrets
}

impl HookBackend for McpHook {
    async fn compile(&self, _context: &LoadContext) -> Result<(), String> {
        Ok(())
    }

    async fn ready(&self, _context: &LoadContext) -> Result<(), String> {
        self.server.start_once().await
    }

    fn takes(&self, kind: EventKind) -> Takes {
        match self.server.lists(self.tool(kind)) {
            Some(true) => Takes::Yes,
            Some(false) => Takes::No,
            None => Takes::AfterStart,
        }
    }

    async fn call(&self, request: Request<'_>) -> Result<BackendResponse, Fault> {
        let Request { event, own_fields, secrets, time_limit, services, .. } = request;
        let pass = services.gateway_pass().await.map_err(|error| Fault::unavailable(format!("{error:#}")))?;
        let meta =
            [("oz0/secrets", secrets.map(|secrets| from_event(secrets, event.kind))), ("oz0/model", pass)];
        let meta = meta.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect();
        let fields = event.fields.clone().into_iter().chain(own_fields).collect();
        // This future is large. Unboxed, it would also enlarge the future of every Wasm call.
        Ok(Box::pin(self.call_tool(event, Value::Object(fields), meta, time_limit)).await.into())
    }

    fn describe(&self) -> Description<'_> {
        Description {
            kind: Some("mcp"),
            source: shell_words::join(&self.server.launch.argv),
            source_label: "server",
            inherited_env: &self.server.launch.inherited,
            warning: Some(
                "An MCP hook is not sandboxed: it runs with all of your rights, and needs no grant to modify.",
            ),
            error: None,
        }
    }

    fn file(&self) -> Option<&HookFile> {
        None
    }

    fn grants(&self) -> Option<GrantState<'_>> {
        None
    }

    fn argvs(&self) -> Vec<&[String]> {
        vec![&self.server.launch.argv]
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
