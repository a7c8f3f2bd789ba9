//! Runs the prompts of one ACP session, one at a time and in the order in which they arrived.

use std::sync::{Arc, Mutex};

use agent_client_protocol::{
    Error, RequestCancellation,
    v1::{Responder, schema as acp},
};
use tokio::task::JoinHandle;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::{client::ClientView, params::invalid};
use crate::{
    agent::{
        chat::Chat,
        turn::{Ending, JobError},
    },
    mcp::wire::code,
    types::mutex::locked,
};

/// The error code for a prompt or an answer that a hook denied. JSON-RPC leaves this range to
/// implementations.
const HOOK_DENIED: i32 = -32050;

pub struct Session {
    view: Arc<ClientView>,
    chat: tokio::sync::Mutex<Chat>,
    latest: Mutex<Option<Prompt>>,
}

/// A prompt that was accepted.
struct Prompt {
    /// Cancelled by `session/cancel`, by the end of the connection, and once the prompt has ended.
    cancel: CancellationToken,
    /// Cancelled by `$/cancel_request`.
    request: RequestCancellation,
    /// Ends once the response is sent.
    task: JoinHandle<()>,
}

impl Prompt {
    fn is_running(&self) -> bool {
        !self.cancel.is_cancelled() && !self.request.is_cancelled()
    }
}

impl Session {
    pub fn new(view: Arc<ClientView>, chat: Chat) -> Self {
        Self { view, chat: chat.into(), latest: Mutex::default() }
    }

    /// Accepts or refuses a prompt before it returns, so that the client's next message finds it in place. After a
    /// cancel the session is free at once, and the new prompt waits for the old one's response.
    pub fn prompt(
        self: &Arc<Self>,
        input: String,
        responder: Responder<acp::PromptResponse>,
        cancel: CancellationToken,
        tasks: &TaskTracker,
    ) -> Result<(), Error> {
        let mut latest = locked(&self.latest);
        if latest.as_ref().is_some_and(Prompt::is_running) {
            return responder.respond_with_error(invalid(
                "a prompt is running in this session; wait for it, or cancel it",
            ));
        }
        let (previous, request) = (latest.take(), responder.cancellation());
        let (session, token) = (self.clone(), cancel.clone());
        let task = tasks.spawn(async move {
            if let Some(previous) = previous {
                let _ = previous.task.await;
            }
            let ended = session.run(input, &token, responder.cancellation()).await;
            // Sending fails only when the client has disconnected.
            let _ = responder.respond_with_result(ended.map(response).map_err(job_error));
        });
        *latest = Some(Prompt { cancel, request, task });
        Ok(())
    }

    async fn run(
        &self,
        input: String,
        cancel: &CancellationToken,
        request: RequestCancellation,
    ) -> Result<Ending, JobError> {
        let _frees_session = cancel.clone().drop_guard();
        let mut chat = self.chat.lock().await;
        self.view.begin_turn(cancel.clone());
        let forward_cancel = async {
            request.cancelled().await;
            cancel.cancel();
            std::future::pending().await
        };
        tokio::select! {
            biased;
            never = forward_cancel => never,
            ended = chat.prompt(input, cancel) => ended,
        }
    }

    pub fn cancel(&self) {
        if let Some(prompt) = &*locked(&self.latest) {
            prompt.cancel.cancel();
        }
    }

    pub async fn close(&self) {
        self.chat.lock().await.close().await;
    }
}

fn response(ending: Ending) -> acp::PromptResponse {
    acp::PromptResponse::new(match ending {
        Ending::Done => acp::StopReason::EndTurn,
        Ending::OutOfTokens => acp::StopReason::MaxTokens,
        Ending::OutOfRounds => acp::StopReason::MaxTurnRequests,
        Ending::Refused => acp::StopReason::Refusal,
        Ending::Cancelled => acp::StopReason::Cancelled,
    })
}

fn job_error(error: JobError) -> Error {
    match error {
        JobError::HookDenied(_) => {
            Error::new(HOOK_DENIED, error.to_string()).data(serde_json::json!({ "kind": "HookDenied" }))
        }
        JobError::Model(_) => Error::new(code::INTERNAL_ERROR, error.to_string()),
    }
}
