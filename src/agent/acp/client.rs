//! Implements `View` for one ACP session, by sending updates and permission requests to the client.

use std::sync::Mutex;

use agent_client_protocol::{
    Client,
    v1::{ConnectionTo, schema as acp},
};
use async_trait::async_trait;
use futures::future::BoxFuture;
use tokio_util::sync::CancellationToken;

use crate::{
    agent::view::{Progress, View},
    pipeline::{
        messages,
        outcome::Question,
        person::{Consent, Person},
    },
    provider::conversation::ToolCall,
    types::{id::fresh_id, mutex::locked},
};

const YES: &str = "allow_once";
const NO: &str = "reject_once";

pub struct ClientView {
    client: ConnectionTo<Client>,
    session: acp::SessionId,
    /// Notices buffered until the first prompt, because the client may not know the session before then.
    early: Mutex<Option<Vec<String>>>,
    /// The cancellation token of the turn that is running.
    turn: Mutex<CancellationToken>,
}

impl ClientView {
    pub fn new(client: ConnectionTo<Client>, session: acp::SessionId) -> Self {
        Self { client, session, early: Mutex::new(Some(Vec::new())), turn: Mutex::default() }
    }

    pub fn begin_turn(&self, cancel: CancellationToken) {
        *locked(&self.turn) = cancel;
        let early = locked(&self.early).take();
        for notice in early.unwrap_or_default() {
            self.notice(&notice);
        }
    }

    fn update(&self, update: acp::SessionUpdate) {
        // Sending fails only when the client has disconnected, which ends the agent anyway.
        let _ = self.client.send_notification(acp::SessionNotification::new(self.session.clone(), update));
    }

    fn say(&self, text: &str) {
        self.update(acp::SessionUpdate::AgentMessageChunk(acp::ContentChunk::new(text.to_owned().into())));
    }

    /// Sends a notice in a code block, because clients render Markdown and a notice may quote a hook.
    fn notice(&self, notice: &str) {
        let longest_run = notice.split(|c| c != '`').map(str::len).max().unwrap_or(0);
        let fence = "`".repeat(longest_run.max(2) + 1);
        self.say(&format!("\n{fence}\nhookcage: {notice}\n{fence}\n"));
    }

    fn update_call(&self, id: &str, fields: acp::ToolCallUpdateFields) {
        self.update(acp::SessionUpdate::ToolCallUpdate(acp::ToolCallUpdate::new(id.to_owned(), fields)));
    }

    /// Asks the client for permission. Any response other than "allow", including an error, counts as a
    /// refusal.
    async fn request(&self, id: &str, fields: acp::ToolCallUpdateFields) -> bool {
        let options = vec![
            acp::PermissionOption::new(YES, "Allow", acp::PermissionOptionKind::AllowOnce),
            acp::PermissionOption::new(NO, "Reject", acp::PermissionOptionKind::RejectOnce),
        ];
        let call = acp::ToolCallUpdate::new(id.to_owned(), fields);
        let request = acp::RequestPermissionRequest::new(self.session.clone(), call, options);
        let response = self.client.send_request(request).block_task().await.map(|response| response.outcome);
        // A yes that follows a cancel must run nothing, even if it is read before the turn has noticed the cancel.
        let is_cancelled = locked(&self.turn).is_cancelled();
        !is_cancelled
            && matches!(response, Ok(acp::RequestPermissionOutcome::Selected(chosen)) if &*chosen.option_id.0 == YES)
    }
}

impl Person for ClientView {
    fn tell(&self, notice: &str) {
        tracing::warn!("{notice}");
        match locked(&self.early).as_mut() {
            Some(early) => early.push(notice.to_owned()),
            None => self.notice(notice),
        }
    }

    fn ask<'a>(&'a self, question: &'a Question) -> BoxFuture<'a, Consent> {
        Box::pin(async move {
            // The question gets a new id, so that no client mistakes this approval for the tool call's
            // permission.
            let id = fresh_id("hook");
            let title = messages::approval_prompt(std::slice::from_ref(question));
            let fields = acp::ToolCallUpdateFields::new().title(title).raw_input(question.value.clone());
            let yes = self.request(&id, fields).await;
            if yes { Consent::Yes } else { Consent::No }
        })
    }
}

#[async_trait]
impl View for ClientView {
    fn show(&self, progress: Progress<'_>) {
        use acp::{ToolCallStatus as Status, ToolCallUpdateFields as Fields};
        match progress {
            Progress::EndOfText | Progress::SentBack | Progress::CutOff | Progress::Compacted => {}
            Progress::Said(text) => self.say(text),
            Progress::Thought(text) => {
                self.update(acp::SessionUpdate::AgentThoughtChunk(acp::ContentChunk::new(
                    text.to_owned().into(),
                )));
            }
            Progress::CallRequested(call) => {
                let shown = acp::ToolCall::new(call.id.clone(), &call.name).raw_input(call.arguments.clone());
                self.update(acp::SessionUpdate::ToolCall(shown));
            }
            Progress::Running(call) => {
                self.update_call(
                    &call.id,
                    Fields::new().status(Status::InProgress).raw_input(call.arguments.clone()),
                );
            }
            Progress::Ended { call, result, failed } => {
                let status = if failed { Status::Failed } else { Status::Completed };
                let error = failed.then(|| serde_json::json!({ "error": result }));
                let fields = Fields::new().status(status).content(vec![result.to_owned().into()]);
                self.update_call(&call.id, fields.raw_output(error));
            }
        }
    }

    fn permits_all(&self) -> bool {
        false
    }

    async fn permits(&self, call: &ToolCall) -> bool {
        let fields =
            acp::ToolCallUpdateFields::new().title(call.name.clone()).raw_input(call.arguments.clone());
        self.request(&call.id, fields).await
    }
}
