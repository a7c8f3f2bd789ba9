//! Implements the back end that calls hook tools over an embedding agent's own connection to an MCP server.

use std::sync::Arc;

use futures::future::BoxFuture;
use serde_json::{Value, json};

use super::{
    context::LoadContext,
    interface::{BackendResponse, Description, GrantState, HookBackend, Request, Takes},
};
use crate::{
    mcp::{hook::answer_of, tool_result::ToolResult},
    types::{
        answer::{Failure, Fault},
        event::EventKind,
    },
    wasm::file::HookFile,
};

/// One of a session's MCP servers, which the agent runs and talks to itself. A hook such as a task list's `_Stop`
/// needs the very process in which the model's tool calls ran.
pub trait McpServer: Send + Sync {
    /// Returns the names of the server's tools. The agent must keep those that begin with `_` from the model.
    fn tools(&self) -> Vec<String>;

    /// Sends `tools/call`, and returns the response's `result` or why there is none. The future is dropped at the
    /// hook's time limit.
    fn call_tool<'a>(&'a self, name: &'a str, arguments: Value) -> BoxFuture<'a, Result<Value, String>>;
}

pub struct EmbeddedServer(pub Arc<dyn McpServer>);

impl HookBackend for EmbeddedServer {
    async fn compile(&self, _context: &LoadContext) -> Result<(), String> {
        Ok(())
    }

    async fn ready(&self, _context: &LoadContext) -> Result<(), String> {
        Ok(())
    }

    fn takes(&self, kind: EventKind) -> Takes {
        if self.0.tools().iter().any(|tool| tool == kind.tool()) { Takes::Yes } else { Takes::No }
    }

    async fn call(&self, request: Request<'_>) -> Result<BackendResponse, Fault> {
        let Request { event, time_limit, .. } = request;
        let decides = !event.kind.is_lifecycle();
        let arguments = if decides { json!({ "event": request.all_fields() }) } else { json!({}) };
        let reply = tokio::time::timeout(time_limit, self.0.call_tool(event.kind.tool(), arguments)).await;
        let result =
            reply.map_err(|_| Fault::deadline(time_limit))?.map_err(|why| Fault::new(Failure::Error, why))?;
        let result = ToolResult::parse(result).map_err(Fault::invalid)?;
        Ok(answer_of(result, event.kind, decides)?.answer.validate(event, false).into())
    }

    fn describe(&self) -> Description<'_> {
        Description { kind: Some("mcp"), source_label: "server", ..Description::default() }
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
        false
    }

    fn is_caged(&self) -> bool {
        false
    }

    fn has_virtual_clock(&self) -> bool {
        false
    }
}
