//! Runs the agent loop for one prompt: calls the model and its tools until there is an answer.

use anyhow::anyhow;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::{
    chat::Chat, compaction::OpenPrompt, context::Count, live_text::LiveText, prompt_job::PromptJob,
    reply_guard::ReplyGuard, transcript, view::Progress,
};
use crate::{
    pipeline::{job::Job, outcome::Verdict},
    provider::{
        conversation::{AssistantTurn, Delta, Finish, Reply, ToolCall, Turn},
        error::ProviderError,
    },
    types::{
        answer::AnswerKind,
        event::{Event, EventKind},
    },
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    Done,
    OutOfTokens,
    OutOfRounds,
    Refused,
    Cancelled,
}

#[derive(Debug)]
pub enum JobError {
    /// A hook denied the prompt or the answer. The message says which hook, and why.
    HookDenied(String),
    Model(anyhow::Error),
}

impl std::fmt::Display for JobError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::HookDenied(sentence) => write!(f, "HookDenied: {sentence}"),
            Self::Model(error) => write!(f, "{error:#}"),
        }
    }
}

/// The text with which the model means to end its turn. It spans several replies if the token limit cuts them off.
#[derive(Default)]
struct Answer {
    text: String,
    /// How many bytes of the text the person has seen.
    shown: usize,
}

impl Answer {
    fn add(&mut self, text: &str, is_shown: bool) {
        self.text.push_str(text);
        if is_shown {
            self.shown = self.text.len();
        }
    }

    fn unshown(&self) -> &str {
        &self.text[self.shown..]
    }
}

/// The placeholder result of a pending call, which keeps the history valid whenever the turn is cancelled.
const UNFINISHED: &str = "The turn was cancelled before this call ended.";

/// The most tool calls of one reply that are made.
const CALL_LIMIT: usize = 64;

/// The most calls of one reply that stay in the history. OpenAI refuses a message with more.
const KEPT_CALLS: usize = 128;

const CUT_OFF: &str = "Your last reply was cut off at the output token limit, and no tool call in it was made. Go on \
    from there in smaller steps: think briefly, and split a long tool call into several.";

impl Chat {
    pub async fn prompt(&mut self, input: String, cancel: &CancellationToken) -> Result<Ending, JobError> {
        let ended = tokio::select! {
            biased;
            () = cancel.cancelled() => None,
            ended = self.run_job(input) => Some(ended),
        };
        if ended.is_none() {
            self.abandon_calls();
        }
        // Deliver this job's hook reports now, so that the model does not take them to be about the next job.
        if matches!(self.turns.last(), Some(Turn::Assistant(_))) {
            self.deliver_reports();
        }
        ended.unwrap_or(Ok(Ending::Cancelled))
    }

    async fn run_job(&mut self, input: String) -> Result<Ending, JobError> {
        let mut job = PromptJob::start(&self.host, &self.hooks, &input).await;
        self.begin_transcript(&job.current().await);
        let earlier_reports = self.reports.clone();
        let input = self.run_text_hooks(&job.current().await, EventKind::JobStart, input).await?;
        self.record(&job.current().await, || transcript::prompt(&input));
        let mut prompt = self.open_prompt(input, earlier_reports);
        let mut guard = ReplyGuard::new(self.settings.require_reply);
        let (mut answer, mut sent_back_by, mut cut_offs) = (Answer::default(), None, 0);
        for round in 0..self.settings.max_rounds.unwrap_or(u32::MAX) {
            self.tools.refresh(&*self.view).await;
            let live = (!job.may_hold_answer().await).then(|| LiveText::new(self.view.clone()));
            let on_delta = |delta: Delta<'_>| live.iter().for_each(|live| live.show(delta));
            let reply = match self.next_reply(&job.current().await, &mut prompt, &on_delta).await {
                Ok(reply) => reply,
                Err(error) => return Err(self.give_up(error, prompt, round == 0)),
            };
            let is_shown = live.map(|live| live.finish(&reply)).is_some();
            self.remember(&job.current().await, &reply);
            if reply.finish == Finish::Done && !reply.calls.is_empty() {
                if !is_shown {
                    self.say(&reply.text);
                }
                (answer, sent_back_by, cut_offs) = (Answer::default(), None, 0);
                self.call_tools(&mut job, reply.calls, &mut guard).await;
                continue;
            }
            answer.add(&reply.text, is_shown);
            match reply.finish {
                Finish::Done => {
                    self.show_unless_held(&job.current().await, &mut answer);
                    sent_back_by = self.objectors(&job.current().await, &answer.text, &mut guard).await;
                    if sent_back_by.is_none() {
                        return self.end_job(&mut job, answer, Ending::Done).await;
                    }
                    (answer, cut_offs) = (Answer::default(), 0);
                }
                Finish::OutOfTokens if cut_offs < self.settings.token_recoveries => {
                    cut_offs += 1;
                    self.show_unless_held(&job.current().await, &mut answer);
                    if !reply.calls.is_empty() {
                        answer = Answer::default();
                    }
                    self.view.show(Progress::CutOff);
                    self.turns.push(Turn::User(CUT_OFF.to_owned()));
                }
                Finish::OutOfTokens => return self.end_job(&mut job, answer, Ending::OutOfTokens).await,
                Finish::Refused => {
                    self.drop_prompt(prompt);
                    return self.end_job(&mut job, answer, Ending::Refused).await;
                }
            }
        }
        if let Some(hooks) = sent_back_by {
            self.view
                .tell(&format!("The turn ends over an objection of {hooks}, since it is out of rounds."));
        }
        self.end_job(&mut job, answer, Ending::OutOfRounds).await
    }

    /// Adds a reply to the history, the transcript and the counts of tokens.
    fn remember(&mut self, job: &Job, reply: &Reply) {
        let mut turn = AssistantTurn::of(reply, UNFINISHED);
        if reply.finish != Finish::Done {
            // Providers refuse half a call, and reasoning that has no signature yet.
            turn = AssistantTurn { text: turn.text, ..AssistantTurn::default() };
        }
        turn.exchanges.truncate(KEPT_CALLS);
        for exchange in turn.exchanges.iter_mut().skip(CALL_LIMIT) {
            exchange.result =
                format!("The call was not made: a reply may have at most {CALL_LIMIT} calls. Make it again.");
        }
        let model = self.model.identity().model;
        self.record(job, || transcript::reply(&model, &turn));
        self.turns.push(Turn::Assistant(turn));
        self.count_usage(reply);
        if let Some(tokens) = reply.tokens {
            self.context.count =
                Some(Count { tokens, bytes: self.request_size() - self.last_results_size() });
        }
    }

    /// Returns the size of the placeholder results in the last turn, which the provider has not counted.
    fn last_results_size(&self) -> usize {
        match self.turns.last() {
            Some(Turn::Assistant(turn)) => turn.exchanges.iter().map(|exchange| exchange.result.len()).sum(),
            _ => 0,
        }
    }

    async fn call_tools(&mut self, job: &mut PromptJob, calls: Vec<ToolCall>, guard: &mut ReplyGuard) {
        if calls.len() > CALL_LIMIT {
            let count = calls.len();
            self.view.tell(&format!(
                "The model asked for {count} tool calls at once; only the first {CALL_LIMIT} are made."
            ));
        }
        for (index, call) in calls.into_iter().take(CALL_LIMIT).enumerate() {
            if self.tools.find(&call.name).is_some() {
                guard.observe_call(&call);
            }
            self.call_tool(job, index, call).await;
        }
    }

    /// Ends a job whose request failed. A prompt that the provider rejects would fail every later request too.
    fn give_up(&mut self, error: anyhow::Error, prompt: OpenPrompt, is_unanswered: bool) -> JobError {
        let refusal = error.downcast_ref::<ProviderError>();
        if refusal.is_some_and(|refusal| refusal.is_filtered() || is_unanswered && refusal.is_rejection()) {
            self.drop_prompt(prompt);
            return JobError::Model(anyhow!("{error}. The prompt is dropped from the conversation"));
        }
        JobError::Model(error)
    }

    /// An answer that hooks may change or withhold is not shown until they have seen it.
    fn show_unless_held(&self, job: &Job, answer: &mut Answer) {
        if !job.has_hooks_for(EventKind::JobEnd) {
            self.say(answer.unshown());
            answer.shown = answer.text.len();
        }
    }

    async fn end_job(
        &mut self,
        job: &mut PromptJob,
        answer: Answer,
        ending: Ending,
    ) -> Result<Ending, JobError> {
        let checked =
            self.run_text_hooks(&job.current().await, EventKind::JobEnd, answer.text.clone()).await?;
        self.say(if checked == answer.text { answer.unshown() } else { &checked });
        Ok(ending)
    }

    fn say(&self, text: &str) {
        if !text.is_empty() {
            self.view.show(Progress::Said(text));
            self.view.show(Progress::EndOfText);
        }
    }

    /// Dispatches the stop event. Returns the names of the objectors if the model must continue.
    async fn objectors(&mut self, job: &Job, output: &str, guard: &mut ReplyGuard) -> Option<String> {
        let stop = self.describe(Event::new(EventKind::Stop, json!({ "output": output })));
        let outcome = job.dispatch_with(stop, guard.remind()).await;
        self.reports.extend(outcome.messages);
        if outcome.verdict != Verdict::Object {
            return None;
        }
        self.view.show(Progress::SentBack);
        let objecting =
            outcome.calls.iter().filter(|call| call.answer == Some(AnswerKind::Text) && !call.monitor);
        let hooks: Vec<_> = objecting.map(|call| format!("hook {}", call.hook)).collect();
        Some(if hooks.is_empty() { "the reply guard".to_owned() } else { hooks.join(" and ") })
    }

    /// Runs the hooks on the prompt or the answer, and returns the text to use, which they may have changed.
    async fn run_text_hooks(&mut self, job: &Job, kind: EventKind, text: String) -> Result<String, JobError> {
        let event =
            Event::new(kind, Value::Null).with(kind.value_key().unwrap_or_default(), text.as_str().into());
        let mut outcome = job.dispatch(self.describe(event)).await;
        if let Some(sentence) = outcome.take_hold_reason() {
            return Err(JobError::HookDenied(sentence));
        }
        self.reports.extend(outcome.messages);
        Ok(outcome.value.as_ref().and_then(Value::as_str).map_or(text, str::to_owned))
    }

    fn abandon_calls(&self) {
        let Some(Turn::Assistant(turn)) = self.turns.last() else { return };
        if let Some(open) = turn.exchanges.iter().find(|exchange| exchange.result == UNFINISHED) {
            self.view.show(Progress::Ended { call: &open.call, result: UNFINISHED, failed: true });
        }
    }
}
