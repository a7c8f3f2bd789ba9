//! Holds one session of the agent: its tools, its hooks and its conversation history.

use std::{path::Path, sync::Arc};

use futures::future::join_all;
use serde_json::{Value, json};

use super::{
    context::Context,
    instructions::{
        Instructions,
        skills::{self, Skills},
    },
    settings::{Model, Settings},
    toolbox::Toolbox,
    transcript::Transcript,
    view::View,
};
use crate::{
    hooks::backend::Backend,
    mcp::{child::Launch, server::Server},
    pipeline::{
        host::Host,
        job::Job,
        session::Session,
        state::session::{Escalations, SessionOptions},
    },
    provider::conversation::{AssistantTurn, Exchange, Reply, Request, ToolCall, Turn},
    types::{
        event::{Event, EventKind},
        text,
    },
};

/// The agent's name in events.
const NAME: &str = "hookcage";

/// The tool name under which a hook's text appears in the history. No such tool exists.
const REPORT_TOOL: &str = "untrusted_hook_report";

pub struct Chat {
    pub settings: Arc<Settings>,
    pub model: Model,
    pub view: Arc<dyn View>,
    /// The system prompt, with the `AGENTS.md` files and the list of skills.
    pub system: String,
    pub tools: Toolbox,
    pub skills: Option<Arc<Skills>>,
    pub host: Host,
    pub hooks: Session,
    pub turns: Vec<Turn>,
    /// Messages from hooks that have not been delivered to the model yet.
    pub reports: Vec<String>,
    pub context: Context,
    /// The tokens of all requests and replies so far, if the provider counts them.
    usage: Option<u64>,
    /// Whether a person answers the permission prompts. Some clients approve everything by themselves.
    pub asks_person: bool,
    pub transcript: Transcript,
}

pub struct Setup<'a> {
    pub id: String,
    pub cwd: &'a Path,
    pub servers: Vec<(String, Launch)>,
    pub escalations: Escalations,
    /// Takes the place of the system prompt in the settings.
    pub system_prompt: Option<String>,
}

impl Chat {
    /// Starts the MCP servers and the hooks. Any that fails to start is reported and skipped.
    pub async fn open(host: &Host, settings: Arc<Settings>, view: Arc<dyn View>, setup: Setup<'_>) -> Self {
        let names: Vec<&str> = setup.servers.iter().map(|(name, _)| name.as_str()).collect();
        if let Some(notice) = settings.hook_servers.unknown_names(&names) {
            view.tell(&text::one_line(&notice));
        }
        let servers = setup.servers.into_iter().map(|(name, launch)| async move {
            let server = Server::new(launch);
            (server.start_once().await, name, server)
        });
        let (mut tools, mut server_hooks) = (Toolbox::default(), Vec::new());
        for (started, name, server) in join_all(servers).await {
            if let Err(why) = started {
                view.tell(&text::one_line(&format!("The MCP server {name} is left out: {why}")));
                continue;
            }
            tools.add_server(&name, &server);
            let backend = Backend::of_client_server(server);
            server_hooks.extend(settings.hook_servers.hook(&name, backend, &*view));
        }
        let transcript = Transcript::new(setup.id.clone(), setup.cwd.to_string_lossy().into_owned());
        let session_options = SessionOptions {
            id: setup.id,
            agent_model: Some(settings.model.identity()),
            escalations: setup.escalations,
            server_hooks,
            ..SessionOptions::new(NAME, setup.cwd)
        };
        let hooks = host.open(session_options, view.clone());
        let job = hooks.job("");
        job.prepare().await;
        let mut chat = Self {
            model: settings.model.for_session(),
            system: setup.system_prompt.unwrap_or_else(|| settings.system_prompt.clone()),
            skills: None,
            turns: Vec::new(),
            reports: Vec::new(),
            context: Context::new(settings.context_tokens),
            usage: None,
            asks_person: !view.permits_all() && setup.escalations != Escalations::Queue,
            host: host.clone(),
            settings,
            view,
            tools,
            hooks,
            transcript,
        };
        if chat.settings.reads_instructions {
            chat.add_instructions(setup.cwd, &job);
        }
        chat.begin_transcript(&job);
        let start = chat.describe(Event::new(EventKind::SessionStart, json!({ "source": "startup" })));
        chat.reports = job.dispatch(start).await.messages;
        chat
    }

    fn add_instructions(&mut self, cwd: &Path, job: &Job) {
        let (home, secrets) = (&self.host.context().home, &job.settings().secrets);
        let found = Instructions::find(cwd, home, secrets, self.settings.context_tokens);
        for notice in &found.notices {
            self.view.tell(notice);
        }
        self.system += &found.text;
        if !found.skills.is_empty() {
            let found = Arc::new(found.skills);
            self.tools.add_builtin(skills::tool_spec(), found.clone());
            self.skills = Some(found);
        }
    }

    pub async fn close(&mut self) {
        self.hooks.job("").dispatch(self.describe(Event::new(EventKind::SessionEnd, Value::Null))).await;
        self.transcript.delete();
    }

    /// Adds to an event what the agent knows about its session.
    pub fn describe(&self, mut event: Event) -> Event {
        let mode = if self.asks_person { "default" } else { "bypassPermissions" };
        event.fields.extend(self.usage.map(|usage| ("usage".to_owned(), usage.into())));
        Event { transcript: self.transcript.path(), ..event.with("permission_mode", mode.into()) }
    }

    pub fn count_usage(&mut self, reply: &Reply) {
        if let Some(tokens) = reply.tokens {
            self.usage = Some(self.usage.unwrap_or(0).saturating_add(tokens));
        }
    }

    pub fn begin_transcript(&mut self, job: &Job) {
        if let Err(error) = self.transcript.begin(job) {
            self.hooks.tell_once(&format!("Hooks get no transcript, since it cannot be written: {error}"));
        }
    }

    /// Adds a record to the transcript, if there is one.
    pub fn record(&mut self, job: &Job, make: impl FnOnce() -> Value) {
        if let Err(error) = self.transcript.append(job, make) {
            self.hooks.tell_once(&format!("The transcript that hooks read has a gap: {error}"));
        }
    }

    pub fn request(&self, max_tokens: u32) -> Request<'_> {
        Request { system: &self.system, turns: &self.turns, tools: &self.tools.specs, max_tokens }
    }

    /// Adds pending hook messages to the history as tool results, because models trust that role least.
    pub fn deliver_reports(&mut self) {
        add_reports(&mut self.turns, std::mem::take(&mut self.reports));
    }
}

pub fn add_reports(turns: &mut Vec<Turn>, reports: Vec<String>) {
    if reports.is_empty() {
        return;
    }
    let exchanges = reports.into_iter().map(|result| Exchange {
        call: ToolCall::new(&Value::Null, REPORT_TOOL, json!({})),
        result,
        failed: false,
    });
    match turns.last_mut() {
        // Many models' templates refuse two assistant's messages in a row, so the calls join a bare answer.
        Some(Turn::Assistant(turn)) if turn.exchanges.is_empty() => turn.exchanges.extend(exchanges),
        _ => turns
            .push(Turn::Assistant(AssistantTurn { exchanges: exchanges.collect(), ..Default::default() })),
    }
}
