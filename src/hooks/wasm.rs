//! Implements the back end that runs a WebAssembly component.

use std::{path::Path, sync::Arc};

use serde_json::Value;
use tokio::sync::OnceCell;

use super::{
    context::LoadContext,
    interface::{BackendResponse, Description, GrantState, GuestWorld, HookBackend, Request, Takes},
};
use crate::{
    config::entry::HookEntry,
    services::access::Access,
    types::{
        answer::Fault,
        event::EventKind,
        fuel::FuelRule,
        grant::{Grants, Offer},
    },
    wasm::{
        checkpoints,
        file::HookFile,
        program::{DEFAULT_MEMORY, Invocation, Limits, Program},
    },
};

pub struct WasmHook {
    file: HookFile,
    offer: Offer,
    grants: Arc<Grants>,
    fuel: FuelRule,
    memory: u64,
    /// The key that identifies the hook in the names of its stores.
    identity: Arc<str>,
    program: OnceCell<Result<Arc<Program>, String>>,
}

impl WasmHook {
    /// Creates the back end. A command's relative program path is resolved against `base`, and commands run
    /// in `dir`.
    pub fn new(entry: &HookEntry, file: HookFile, identity: String, base: &Path, dir: Option<&Path>) -> Self {
        let offer = entry.grant.clone().unwrap_or_default();
        Self {
            grants: Arc::new(Grants::intersect(&file.manifest.grants, &offer, base, dir)),
            fuel: FuelRule::new(entry.fuel, file.manifest.fuel, entry.fuel_per_byte),
            memory: entry.memory.map_or(DEFAULT_MEMORY, |size| size.0),
            identity: identity.into(),
            program: OnceCell::new(),
            offer,
            file,
        }
    }

    async fn program(&self, context: &LoadContext) -> Result<&Arc<Program>, String> {
        let load = || async {
            let runtime = context.runtime()?;
            // The original can be profiled too, only less exactly. It is also the file that an error should name.
            if context.profiles
                && let Some(checked) = checkpoints::added_to(&self.file)
                && let Ok(program) = Box::pin(runtime.load(&checked)).await
            {
                return Ok(program);
            }
            runtime.load(&self.file).await.map_err(|error| format!("{error:#}"))
        };
        self.program.get_or_init(load).await.as_ref().map_err(String::clone)
    }
}

impl HookBackend for WasmHook {
    async fn compile(&self, context: &LoadContext) -> Result<(), String> {
        self.program(context).await.map(drop)
    }

    async fn ready(&self, context: &LoadContext) -> Result<(), String> {
        self.compile(context).await
    }

    fn takes(&self, kind: EventKind) -> Takes {
        if self.file.manifest.events.contains(&kind) { Takes::Yes } else { Takes::No }
    }

    async fn call(&self, mut request: Request<'_>) -> Result<BackendResponse, Fault> {
        request.own_fields.extend(request.secrets.take().map(|secrets| ("secrets".to_owned(), secrets)));
        let Request { context, event, json, config, time_limit, services, .. } = request;
        let is_taken = |key: &str| event.fields.contains_key(key);
        let json = &if is_taken("config") || request.own_fields.keys().any(|key| is_taken(key)) {
            Value::Object(request.all_fields()).to_string()
        } else {
            // Splicing the objects saves serializing a large event again for each hook.
            let own_fields = Value::Object(request.own_fields).to_string();
            [&json[..json.len() - 1], r#","config":"#, &config.to_string(), ",", &own_fields[1..]].concat()
        };
        let program = self.program(context).await.map_err(Fault::unavailable)?;
        let GuestWorld { world, workspace, fixed_time, is_traced } = services.world(&self.identity);
        let access = Access::new(self.grants.clone(), world, workspace, services.secret_files())
            .for_event(event.kind, json);
        let limits = Limits { fuel: self.fuel, memory: self.memory, time: time_limit };
        let (may_modify, is_profiled) = (self.may_modify(), context.profiles);
        let run = program
            .call(Invocation { event, json, limits, access, may_modify, fixed_time, is_profiled, is_traced })
            .await;
        Ok(BackendResponse {
            permits: run.permits,
            fuel: Some(run.fuel),
            fuel_limit: Some(run.fuel_limit),
            profile: run.profile,
            log: run.log,
            edges: run.edges,
            ..run.answer.into()
        })
    }

    fn describe(&self) -> Description<'_> {
        Description {
            kind: Some("wasm"),
            source: self.file.label.clone(),
            source_label: "file",
            ..Description::default()
        }
    }

    fn file(&self) -> Option<&HookFile> {
        Some(&self.file)
    }

    fn grants(&self) -> Option<GrantState<'_>> {
        Some(GrantState { asks: &self.file.manifest.grants, offer: &self.offer, grants: &self.grants })
    }

    fn argvs(&self) -> Vec<&[String]> {
        self.grants.commands.values().map(|command| &command.argv[..]).collect()
    }

    fn may_modify(&self) -> bool {
        self.grants.modify
    }

    fn is_caged(&self) -> bool {
        true
    }

    fn has_virtual_clock(&self) -> bool {
        true
    }
}
