//! Implements the back end of an untrusted config's `[tools] deny`. Every call that it matches is escalated.

use super::{
    context::LoadContext,
    interface::{BackendResponse, Description, GrantState, HookBackend, Request, Takes},
};
use crate::{
    types::{
        answer::{Answer, Fault},
        event::EventKind,
    },
    wasm::file::HookFile,
};

pub struct AskingHook;

impl HookBackend for AskingHook {
    async fn compile(&self, _context: &LoadContext) -> Result<(), String> {
        Ok(())
    }

    async fn ready(&self, _context: &LoadContext) -> Result<(), String> {
        Ok(())
    }

    fn takes(&self, _kind: EventKind) -> Takes {
        Takes::Yes
    }

    async fn call(&self, _request: Request<'_>) -> Result<BackendResponse, Fault> {
        Ok(Ok(Answer::Escalate { reason: "Its [tools] deny lists this tool.".to_owned(), value: None })
            .into())
    }

    fn describe(&self) -> Description<'_> {
        Description {
            kind: Some("list"),
            source: "[tools] deny".to_owned(),
            source_label: "list",
            ..Description::default()
        }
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
        true
    }

    fn has_virtual_clock(&self) -> bool {
        false
    }
}
