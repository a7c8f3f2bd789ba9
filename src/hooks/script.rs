//! Implements the back end that runs scripts and the handlers of plugins.

use super::{
    context::LoadContext,
    interface::{BackendResponse, Description, GrantState, HookBackend, Notice, Overridden, Request, Takes},
    script_file,
};
use crate::{
    confinement::hook::HookJail,
    plugin::caches,
    script::hook::{Invocation, ScriptHook},
    types::{answer::Fault, event::EventKind},
    wasm::{
        file::HookFile,
        sink::{Channel, Sink},
    },
};

impl HookBackend for ScriptHook {
    async fn compile(&self, _context: &LoadContext) -> Result<(), String> {
        Ok(())
    }

    async fn ready(&self, _context: &LoadContext) -> Result<(), String> {
        // Each handler starts anew for each call, and one that cannot start must not hold up the others.
        Ok(())
    }

    fn takes(&self, kind: EventKind) -> Takes {
        if self.source.kinds().contains(&kind) { Takes::Yes } else { Takes::No }
    }

    async fn call(&self, request: Request<'_>) -> Result<BackendResponse, Fault> {
        let Request { context, event, config, time_limit, services, .. } = request;
        let invocation = Invocation {
            home: &context.home,
            workspace: services.workspace(),
            config,
            secret_files: services.secret_files(),
            is_masked: services.is_masked(),
            event,
            time_limit,
        };
        // The agent may have edited a project's script since its job began.
        let changed = script_file::from_trusted_copy(&context.home, &self.source, &self.jail.grants.write);
        let (copy, change) = changed.map_err(|error| Fault::unavailable(format!("{error:#}")))?.unzip();
        let copy = copy.map(|source| {
            let jail = HookJail {
                roots: source.readable.clone(),
                hidden: source.hidden.clone(),
                ..self.jail.clone()
            };
            Box::new(Self { source, jail, folders: self.folders.clone(), ..*self })
        });
        // This future is large. Unboxed, it would also enlarge the future of every Wasm call.
        let (merged, stderr) = Box::pin(copy.as_deref().unwrap_or(self).run(&invocation)).await;
        let sink = Sink::default();
        if !stderr.trim().is_empty() {
            sink.write(Channel::Stderr, stderr.as_bytes());
        }
        let messages = merged.messages.into_iter().map(Notice::FromHook);
        let notices = merged.notices.into_iter().map(Notice::AboutHook);
        let ignored = merged.ignored.iter().map(|field| {
            format!("Hook {} answered with `{field}`, which hookcage does not pass on.", self.jail.name)
        });
        let about_setup = ignored.chain(self.cut_notice(event)).chain(change).map(Notice::AboutSetup);
        Ok(BackendResponse {
            notices: messages.chain(notices).chain(about_setup).collect(),
            permits: merged.allows_all,
            advice: merged.advice,
            refusal: merged.refusal.map(|refusal| refusal + caches::advice(&self.source)),
            must_ask: merged.must_ask,
            overridden: Overridden { refused: None, fault: merged.other_fault, halt: merged.halts },
            log: sink.take(),
            ..merged.answer.into()
        })
    }

    fn describe(&self) -> Description<'_> {
        let (kind, source_label) =
            if self.source.plugin.is_some() { ("plugin", "plugin") } else { ("script", "command") };
        Description {
            kind: Some(kind),
            source: self.source.label.clone(),
            source_label,
            inherited_env: &self.jail.grants.env,
            warning: (!self.jail.is_jailed)
                .then_some("It has `jail = false`, so it is not sandboxed: it runs with all of your rights."),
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
        // `Backend::script` has the handlers, whose paths are not resolved as those of an argv are.
        Vec::new()
    }

    fn may_modify(&self) -> bool {
        self.jail.grants.modify
    }

    fn is_caged(&self) -> bool {
        self.jail.is_jailed
    }

    fn has_virtual_clock(&self) -> bool {
        false
    }
}
