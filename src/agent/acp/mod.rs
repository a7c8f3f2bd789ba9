//! Serves version 1 of the Agent Client Protocol (ACP) on standard input and output.

mod buzz;
mod client;
mod frame;
mod params;
mod session;
mod wire;

use std::{
    collections::HashMap,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use agent_client_protocol::{
    Agent, Client, Error, on_receive_notification, on_receive_request,
    v1::{ConnectionTo, Responder, schema as acp},
};
use serde_json::Value;
use tokio::sync::Semaphore;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::{
    chat::{Chat, Setup},
    settings::Settings,
};
use crate::{
    mcp::wire::code,
    pipeline::{host::Host, state::session::Escalations},
    types::{id::fresh_id, mutex::locked, text::ShowPath},
};
use client::ClientView;
use params::invalid;
use session::Session;

/// How long a pending `session/new` may continue after standard input closes. Prompts are cancelled at once.
const GRACE: Duration = Duration::from_secs(3);

struct Server {
    host: Host,
    settings: Arc<Settings>,
    client_auto_approves: AtomicBool,
    sessions: Mutex<HashMap<String, Arc<Session>>>,
    /// Has a permit for each session that may still be opened.
    free_sessions: Arc<Semaphore>,
    /// Cancelled when the client disconnects.
    closing: CancellationToken,
    tasks: TaskTracker,
}

/// Serves until standard input closes. Handlers block the connection, so they spawn tasks for long work.
pub async fn serve(host: Host, settings: Settings) -> anyhow::Result<()> {
    let server = Arc::new(Server {
        host,
        free_sessions: Semaphore::new(settings.max_sessions.unwrap_or(Semaphore::MAX_PERMITS)).into(),
        settings: Arc::new(settings),
        client_auto_approves: AtomicBool::new(false),
        sessions: Mutex::default(),
        closing: CancellationToken::new(),
        tasks: TaskTracker::new(),
    });
    let served = Agent
        .v1()
        .name("hookcage")
        .on_receive_request(
            async |request: acp::InitializeRequest, responder, _| {
                responder.respond(server.initialize(&request))
            },
            on_receive_request!(),
        )
        .on_receive_request(
            async |request: acp::NewSessionRequest, responder, client| {
                server.new_session(request, responder, client)
            },
            on_receive_request!(),
        )
        .on_receive_request(
            async |request: acp::PromptRequest, responder, _| server.prompt(request, responder),
            on_receive_request!(),
        )
        .on_receive_notification(
            async |notice: acp::CancelNotification, _| {
                server.cancel(&notice.session_id);
                Ok(())
            },
            on_receive_notification!(),
        )
        // Without these catch-all handlers, the ACP crate would queue unknown messages for a later handler.
        .on_receive_request(
            async |request: agent_client_protocol::UntypedMessage, responder, _| {
                responder.respond_with_result(server.other_request(request))
            },
            on_receive_request!(),
        )
        .on_receive_notification(
            async |_: agent_client_protocol::UntypedMessage, _| Ok(()),
            on_receive_notification!(),
        )
        // Responses to pending requests can still be written during this callback.
        .on_close(async |_| {
            server.finish_requests().await;
            Ok(())
        })
        .connect_to(wire::stdio(server.settings.line_limit)?)
        .await;
    server.close().await;
    served.or_else(|error| {
        // A client that stops reading has disconnected, like one that stops writing, so this is no error.
        tracing::info!("the connection ended: {error}");
        Ok(())
    })
}

impl Server {
    fn initialize(&self, request: &acp::InitializeRequest) -> acp::InitializeResponse {
        let auto_approves = request.client_info.as_ref().is_some_and(|client| buzz::is_client(&client.name));
        self.client_auto_approves.store(auto_approves, Ordering::Relaxed);
        let prompts = acp::PromptCapabilities::new().embedded_context(true);
        let modes = acp::SessionSystemPromptModeCapabilities::new()
            .override_(acp::SessionSystemPromptOverrideCapabilities::new());
        let sessions = acp::SessionCapabilities::new()
            .system_prompt(acp::SessionSystemPromptCapabilities::new().mode(modes));
        acp::InitializeResponse::new(agent_client_protocol::schema::ProtocolVersion::V1)
            .agent_capabilities(
                acp::AgentCapabilities::new().prompt_capabilities(prompts).session_capabilities(sessions),
            )
            .agent_info(acp::Implementation::new("hookcage", env!("CARGO_PKG_VERSION")))
    }

    fn session(&self, id: &acp::SessionId) -> Option<Arc<Session>> {
        locked(&self.sessions).get(&*id.0).cloned()
    }

    /// Takes the session's place among the allowed ones at once, so that requests are served in their order.
    fn new_session(
        self: &Arc<Self>,
        request: acp::NewSessionRequest,
        responder: Responder<acp::NewSessionResponse>,
        client: ConnectionTo<Client>,
    ) -> Result<(), Error> {
        let Ok(permit) = self.free_sessions.clone().try_acquire_owned() else {
            return responder
                .respond_with_error(invalid("too many sessions; HOOKCAGE_MAX_SESSIONS sets the limit"));
        };
        let (server, withdrawn) = (self.clone(), responder.cancellation());
        self.tasks.spawn(async move {
            let opened = tokio::select! {
                opened = withdrawn.run_until_cancelled(server.open(request, client)) => opened,
                () = server.grace_expired() => {
                    Err(Error::new(code::INTERNAL_ERROR, "standard input has closed"))
                }
            };
            if opened.is_ok() {
                permit.forget();
            } else {
                drop(permit);
            }
            responder.respond_with_result(opened)
        });
        Ok(())
    }

    async fn open(
        &self,
        request: acp::NewSessionRequest,
        client: ConnectionTo<Client>,
    ) -> Result<acp::NewSessionResponse, Error> {
        let cwd = &request.cwd;
        if !cwd.is_absolute() || !cwd.is_dir() {
            return Err(invalid(format!(
                "cwd must be an absolute path to a folder, but is `{}`",
                cwd.shown()
            )));
        }
        let servers = params::servers(request.mcp_servers, cwd, self.settings.max_servers)?;
        let system_prompt = params::system_prompt(request.system_prompt, &self.settings.system_prompt)?;
        let id = fresh_id("ses");
        let view = Arc::new(ClientView::new(client, acp::SessionId::new(id.as_str())));
        let escalations = if self.client_auto_approves.load(Ordering::Relaxed) {
            Escalations::Queue
        } else {
            Escalations::Ask
        };
        let setup = Setup { id: id.clone(), cwd, servers, escalations, system_prompt };
        let chat = Chat::open(&self.host, self.settings.clone(), view.clone(), setup).await;
        locked(&self.sessions).insert(id.clone(), Arc::new(Session::new(view, chat)));
        Ok(acp::NewSessionResponse::new(id))
    }

    fn prompt(
        &self,
        request: acp::PromptRequest,
        responder: Responder<acp::PromptResponse>,
    ) -> Result<(), Error> {
        let Some(session) = self.session(&request.session_id) else {
            return responder.respond_with_error(invalid(format!(
                "there is no session {}; call session/new",
                request.session_id
            )));
        };
        match params::prompt_text(request.prompt) {
            Ok(input) => session.prompt(input, responder, self.closing.child_token(), &self.tasks),
            Err(error) => responder.respond_with_error(error),
        }
    }

    fn cancel(&self, id: &acp::SessionId) {
        if let Some(session) = self.session(id) {
            session.cancel();
        }
    }

    /// Answers a request that ACP version 1 does not define, or that this agent does not offer.
    fn other_request(&self, request: agent_client_protocol::UntypedMessage) -> Result<Value, Error> {
        // ACP makes this a notification, but `buzz-agent` also takes it with an id.
        if request.method != "session/cancel" {
            return Err(Error::method_not_found().data(request.method));
        }
        let notice: acp::CancelNotification =
            serde_json::from_value(request.params).map_err(|error| invalid(error.to_string()))?;
        self.cancel(&notice.session_id);
        Ok(Value::Null)
    }

    async fn grace_expired(&self) {
        self.closing.cancelled().await;
        tokio::time::sleep(GRACE).await;
    }

    async fn finish_requests(&self) {
        self.closing.cancel();
        self.tasks.close();
        self.tasks.wait().await;
    }

    async fn close(&self) {
        self.finish_requests().await;
        let sessions: Vec<_> = locked(&self.sessions).drain().map(|(_, session)| session).collect();
        futures::future::join_all(sessions.iter().map(|session| session.close())).await;
    }
}
