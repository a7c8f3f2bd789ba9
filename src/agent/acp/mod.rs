//! Serves version 1 of the Agent Client Protocol (ACP) on standard input and output.

mod client;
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
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::{
    chat::{Chat, Setup},
    settings::Settings,
    toolbox,
    turn::{Ending, JobError},
};
use crate::{
    pipeline::{host::Host, state::session::Escalations},
    types::{id::fresh_id, mutex::locked, text::ShowPath},
};
use client::ClientView;

/// Clients that answer every permission request with yes.
const AUTO_APPROVING_CLIENTS: [&str; 2] = ["buzz-acp", "sprout-acp"];

/// The error code for a prompt or an answer that a hook denied. JSON-RPC leaves this range to
/// implementations.
const HOOK_DENIED: i32 = -32050;

/// How long a pending `session/new` may continue after standard input closes. Prompts are cancelled at once.
const GRACE: Duration = Duration::from_secs(3);

struct Server {
    host: Host,
    settings: Arc<Settings>,
    client_auto_approves: AtomicBool,
    sessions: Mutex<HashMap<String, Arc<SessionHandle>>>,
    /// Cancelled when the client disconnects.
    closing: CancellationToken,
    tasks: TaskTracker,
}

struct SessionHandle {
    view: Arc<ClientView>,
    chat: Arc<tokio::sync::Mutex<Chat>>,
    /// The cancellation token of the current or most recent prompt.
    cancel: Mutex<CancellationToken>,
}

/// Serves until standard input closes. Handlers block the connection, so they spawn tasks for long work.
pub async fn serve(host: Host, settings: Settings) -> anyhow::Result<()> {
    let server = Arc::new(Server {
        host,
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
                let opener = server.clone();
                server.tasks.spawn(async move {
                    responder.respond_with_result(tokio::select! {
                        opened = opener.open(request, client) => opened,
                        () = opener.grace_expired() => Err(Error::new(-32603, "standard input has closed")),
                    })
                });
                Ok(())
            },
            on_receive_request!(),
        )
        .on_receive_request(
            async |request: acp::PromptRequest, responder, _| server.prompt(request, responder),
            on_receive_request!(),
        )
        .on_receive_notification(
            async |notice: acp::CancelNotification, _| {
                if let Some(session) = server.session(&notice.session_id) {
                    locked(&session.cancel).cancel();
                }
                Ok(())
            },
            on_receive_notification!(),
        )
        // Without these catch-all handlers, the ACP crate would queue unknown messages for a later handler.
        .on_receive_request(
            async |request: agent_client_protocol::UntypedMessage, responder, _| {
                responder.respond_with_error(Error::method_not_found().data(request.method))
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
        .connect_to(wire::stdio()?)
        .await;
    server.close().await;
    served.or_else(|error| {
        // A client that stops reading has disconnected, like one that stops writing, so this is no error.
        tracing::info!("the connection ended: {error}");
        Ok(())
    })
}

fn invalid(message: impl Into<String>) -> Error {
    Error::new(-32602, message)
}

impl Server {
    fn initialize(&self, request: &acp::InitializeRequest) -> acp::InitializeResponse {
        let auto_approves = request
            .client_info
            .as_ref()
            .is_some_and(|client| AUTO_APPROVING_CLIENTS.contains(&client.name.as_str()));
        self.client_auto_approves.store(auto_approves, Ordering::Relaxed);
        let prompts = acp::PromptCapabilities::new().embedded_context(true);
        acp::InitializeResponse::new(agent_client_protocol::schema::ProtocolVersion::V1)
            .agent_capabilities(acp::AgentCapabilities::new().prompt_capabilities(prompts))
            .agent_info(acp::Implementation::new("hookcage", env!("CARGO_PKG_VERSION")))
    }

    fn session(&self, id: &acp::SessionId) -> Option<Arc<SessionHandle>> {
        locked(&self.sessions).get(&*id.0).cloned()
    }

    async fn open(
        &self,
        request: acp::NewSessionRequest,
        client: ConnectionTo<Client>,
    ) -> Result<acp::NewSessionResponse, Error> {
        let cwd = &request.cwd;
        if !cwd.is_absolute() || !cwd.is_dir() {
            return Err(invalid(format!("cwd {} must be an absolute path to a folder", cwd.shown())));
        }
        let mut servers = Vec::new();
        for server in request.mcp_servers {
            let acp::McpServer::Stdio(server) = server else {
                return Err(invalid("only stdio MCP servers are supported"));
            };
            if servers.iter().any(|(name, _)| *name == server.name) {
                return Err(invalid(format!("two MCP servers are named {}; rename one", server.name)));
            }
            let argv =
                std::iter::once(server.command.to_string_lossy().into_owned()).chain(server.args).collect();
            let set = server.env.into_iter().map(|variable| (variable.name, variable.value)).collect();
            servers.push((server.name, toolbox::launch(argv, cwd, set)));
        }
        let id = fresh_id("ses");
        let view = Arc::new(ClientView::new(client, acp::SessionId::new(id.as_str())));
        let escalations = if self.client_auto_approves.load(Ordering::Relaxed) {
            Escalations::Queue
        } else {
            Escalations::Ask
        };
        let setup = Setup { id: id.clone(), cwd, servers, escalations };
        let chat = Chat::open(&self.host, self.settings.clone(), view.clone(), setup).await;
        let session = SessionHandle { view, chat: Arc::new(chat.into()), cancel: Mutex::default() };
        locked(&self.sessions).insert(id.clone(), Arc::new(session));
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
        let input = match prompt_text(request.prompt) {
            Ok(input) => input,
            Err(error) => return responder.respond_with_error(error),
        };
        let Ok(mut chat) = session.chat.clone().try_lock_owned() else {
            return responder.respond_with_error(invalid(
                "a prompt is running in this session; wait for it, or cancel it",
            ));
        };
        // The token is set before the task is spawned, so that a cancel right after the prompt cannot miss
        // it.
        let cancel = self.closing.child_token();
        *locked(&session.cancel) = cancel.clone();
        self.tasks.spawn(async move {
            session.view.begin_turn();
            let ended = chat.prompt(input, &cancel).await;
            drop(chat);
            responder
                .respond_with_result(ended.map(stop_reason).map(acp::PromptResponse::new).map_err(job_error))
        });
        Ok(())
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
        futures::future::join_all(
            sessions.iter().map(|session| async { session.chat.lock().await.close().await }),
        )
        .await;
    }
}

fn prompt_text(blocks: Vec<acp::ContentBlock>) -> Result<String, Error> {
    let text = |block| match block {
        acp::ContentBlock::Text(block) => Ok(block.text),
        acp::ContentBlock::ResourceLink(link) => Ok(link.uri),
        acp::ContentBlock::Resource(acp::EmbeddedResource {
            resource: acp::EmbeddedResourceResource::TextResourceContents(file),
            ..
        }) => Ok(format!("{}:\n{}", file.uri, file.text)),
        _ => Err(invalid("a prompt may hold text and links; images and sound are not supported")),
    };
    let joined = blocks.into_iter().map(text).collect::<Result<Vec<_>, _>>()?.join("\n");
    if joined.trim().is_empty() { Err(invalid("the prompt is empty")) } else { Ok(joined) }
}

fn stop_reason(ending: Ending) -> acp::StopReason {
    match ending {
        Ending::Done => acp::StopReason::EndTurn,
        Ending::OutOfTokens => acp::StopReason::MaxTokens,
        Ending::OutOfRounds => acp::StopReason::MaxTurnRequests,
        Ending::Refused => acp::StopReason::Refusal,
        Ending::Cancelled => acp::StopReason::Cancelled,
    }
}

fn job_error(error: JobError) -> Error {
    match error {
        JobError::HookDenied(_) => {
            Error::new(HOOK_DENIED, error.to_string()).data(serde_json::json!({ "kind": "HookDenied" }))
        }
        JobError::Model(_) => Error::new(-32603, error.to_string()),
    }
}
