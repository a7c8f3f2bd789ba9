//! Implements the back end that calls the tools of a stdio MCP server.

use std::{path::Path, sync::Arc};

use serde_json::Value;

use super::{
    context::LoadContext,
    interface::{BackendResponse, Description, GrantState, HookBackend, Request, Takes},
};
use crate::{
    config::{entry::HookEntry, managed, merged::SecretSources, project::real_path, script::Run},
    confinement::hook::HookJail,
    mcp::{
        child::{Confinement, Launch},
        hook::McpHook,
        server::Server,
    },
    script::command::{self, Places, Resolved},
    store::home::{self, Home},
    types::{answer::Fault, event::EventKind, grant, json},
    wasm::file::HookFile,
};

/// Where a configured server runs.
pub struct Setting<'a> {
    pub home: &'a Arc<Home>,
    /// The folder of the entry's config.
    pub dir: &'a Path,
    pub workspace: &'a Path,
    pub jail: &'a HookJail,
    pub secrets: &'a SecretSources,
}

/// Makes the hook of an `mcp` entry. It reuses the server of `earlier` if that has the same command and jail.
pub fn load(entry: &HookEntry, setting: &Setting<'_>, earlier: Option<&McpHook>) -> McpHook {
    let Setting { home, dir, workspace, jail, secrets } = *setting;
    let launch = Launch {
        argv: grant::resolve_program(entry.mcp.as_deref().unwrap_or_default(), dir),
        dir: real_path(dir),
        inherited: entry.env.clone().unwrap_or_default(),
        set: managed::VARIABLES
            .iter()
            .filter(|_| jail.is_managed)
            .map(|&(name, value)| (name.to_owned(), value.to_owned()))
            .collect(),
    };
    let confinement = jail.is_jailed.then(|| {
        let places =
            Places { base: &launch.dir, project: workspace, home: home::real_user_dir(), plugin_root: None };
        let Resolved { scripts, programs, .. } =
            command::resolve(&Run::Argv(launch.argv.clone()), &places, &Path::to_owned);
        Confinement {
            jail: jail.clone(),
            home: home.clone(),
            workspace: workspace.to_owned(),
            secret_files: secrets.file_names(),
            uses_model: entry.uses_model.is_some(),
            scripts,
            programs,
        }
    });
    let running = earlier
        .map(|hook| hook.server.clone())
        .filter(|server| server.launch == launch && server.confinement == confinement);
    McpHook {
        server: running.unwrap_or_else(|| Server::confined(launch, confinement)),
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
        let started = self.server.start_once().await;
        if let Some(connection) = self.server.running() {
            // If the server cannot list its tools again, the earlier list stays.
            let _ = connection.list.refresh().await;
        }
        // If the jail may be why the server failed, the call starts it again and escalates.
        if started.is_err() && self.refusal_since(None).await.is_some() { Ok(()) } else { started }
    }

    fn takes(&self, kind: EventKind) -> Takes {
        match self.server.lists(self.tool(kind)) {
            Some(true) => Takes::Yes,
            Some(false) => Takes::No,
            None => Takes::AfterStart,
        }
    }

    async fn call(&self, request: Request<'_>) -> Result<BackendResponse, Fault> {
        let fields = request.all_fields();
        let Request { event, secrets, time_limit, services, .. } = request;
        let pass = services.gateway_pass().await.map_err(|error| Fault::unavailable(format!("{error:#}")))?;
        let meta =
            [("oz0/secrets", secrets.map(|secrets| from_event(secrets, event.kind))), ("oz0/model", pass)];
        let meta = meta.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect();
        // This future is large. Unboxed, it would also enlarge the future of every Wasm call.
        Box::pin(async {
            let before = self.refusal_mark().await;
            let answer = self.call_tool(event, Value::Object(fields), meta, time_limit).await;
            let permits = answer.as_ref().is_ok_and(|said| said.permits);
            let refusal = self.refusal_since(before).await;
            Ok(BackendResponse { permits, refusal, ..answer.map(|said| said.answer).into() })
        })
        .await
    }

    fn describe(&self) -> Description<'_> {
        Description {
            kind: Some("mcp"),
            source: shell_words::join(&self.server.launch.argv),
            source_label: "server",
            inherited_env: &self.server.launch.inherited,
warning: self.server.confinement.is_none().then_some("This MCP hook is not sandboxed: it runs with all of your rights, and needs no grant to modify. `jail = true` confines it."),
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
        self.server.may_modify()
    }

    fn is_caged(&self) -> bool {
        self.server.confinement.is_some()
    }

    fn has_virtual_clock(&self) -> bool {
        false
    }
}
