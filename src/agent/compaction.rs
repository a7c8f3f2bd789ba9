//! Gets the model's next reply from a conversation that may not fit its context window. The history changes only
//! when there is a summary to put in its place; all trimming is done on copies.

use anyhow::ensure;
use serde_json::Value;

use super::{
    chat::{Chat, add_reports},
    context::{BYTES_PER_TOKEN, Count, estimate},
    transcript, trim,
    view::Progress,
};
use crate::{
    pipeline::job::Job,
    provider::{
        conversation::{Finish, OnDelta, Reply, Request, Turn},
        error::{Overflow, ProviderError},
    },
    types::{
        event::{Event, EventKind},
        json, text,
    },
};

const SUMMARY_TOKENS: u32 = 8192;

/// The most requests that are made to find a size that fits. Each is a third smaller than the last.
const MOST_TRIES: usize = 12;

/// The prompt that asks the model for a summary.
const ASK: &str = "The context is nearly full. Summarise this conversation so that the work can go on from the \
    summary alone: the task, what is done, what was learnt, and what is left. Call no tool.";

/// A prompt in the history, with what is needed to take it out again.
pub struct OpenPrompt {
    text: String,
    /// The index of its turn.
    index: usize,
    /// The turns before the prompt, once a compaction has replaced them.
    compacted: Option<Vec<Turn>>,
    count: Option<Count>,
    reports: Vec<String>,
    /// After a failed summary, only an overflow makes the job ask for another.
    summary_failed: bool,
}

fn overflow_of(error: &anyhow::Error) -> Option<Overflow> {
    error.downcast_ref::<ProviderError>()?.overflow()
}

impl Chat {
    /// Adds a prompt to the history. `reports` are the hooks' messages that were pending before it came.
    pub fn open_prompt(&mut self, text: String, reports: Vec<String>) -> OpenPrompt {
        let index = self.turns.len();
        self.turns.push(Turn::User(text.clone()));
        OpenPrompt { text, index, compacted: None, count: self.context.count, reports, summary_failed: false }
    }

    /// Puts the history back as it was before the prompt. That undoes a compaction too, as its summary covers
    /// the prompt.
    pub fn drop_prompt(&mut self, prompt: OpenPrompt) {
        match prompt.compacted {
            Some(turns) => self.turns = turns,
            None => self.turns.truncate(prompt.index),
        }
        (self.context.count, self.reports) = (prompt.count, prompt.reports);
    }

    /// Returns the size of the next request in bytes, with the hooks' messages that are pending.
    pub fn request_size(&self) -> usize {
        self.fixed_size() + trim::size(&self.turns) + self.reports.iter().map(String::len).sum::<usize>()
    }

    fn fixed_size(&self) -> usize {
        let Request { system, tools, .. } = self.request(0);
        system.len()
            + tools
                .iter()
                .map(|tool| tool.name.len() + tool.description.len() + json::size(&tool.schema))
                .sum::<usize>()
    }

    pub async fn next_reply(
        &mut self,
        job: &Job,
        prompt: &mut OpenPrompt,
        on_delta: OnDelta<'_>,
    ) -> anyhow::Result<Reply> {
        let mut may_compact = self.turns.len() > 1;
        if may_compact && !prompt.summary_failed && self.needs_compaction(prompt) {
            may_compact = false;
            self.compact(job, prompt).await;
        }
        let mut whole = self.with_reports(self.reports.clone());
        let mut trimmed: Option<Vec<Turn>> = None;
        let mut tries = 0..MOST_TRIES;
        loop {
            let turns = trimmed.as_deref().unwrap_or(&whole);
            let (size, wanted) = (trim::size(turns), self.settings.output_tokens);
            let bytes = self.fixed_size() + size;
            let limit = self.context.reply_limit(bytes, wanted);
            let error = match self.model.complete(&Request { turns, ..self.request(limit) }, on_delta).await {
                Ok(reply) => {
                    // Hooks' messages stay pending until the model has read them, so that they outlast a compaction.
                    (self.turns, self.reports) = (whole, Vec::new());
                    return Ok(reply);
                }
                Err(error) => error,
            };
            let Some(overflow) = overflow_of(&error).filter(|_| tries.next().is_some()) else {
                return Err(error);
            };
            self.learn(overflow, bytes);
            // The input may fit, and only the room that was asked for the reply be too much.
            let has_lower_limit = self.context.reply_limit(bytes, wanted) < limit;
            if has_lower_limit && overflow.input.is_some() && !self.context.is_full(bytes) {
                continue;
            }
            if std::mem::take(&mut may_compact) && self.compact(job, prompt).await {
                whole = self.with_reports(self.reports.clone());
                continue;
            }
            let smaller = trim::fitted(&whole, size / 3 * 2, prompt.index);
            if trim::size(&smaller) < size {
                self.hooks.tell_once(
                    "The conversation does not fit the context, so the model gets a shortened copy.",
                );
                trimmed = Some(smaller);
            } else if !has_lower_limit || self.context.is_full(bytes) {
                return Err(error);
            }
        }
    }

    fn with_reports(&self, reports: Vec<String>) -> Vec<Turn> {
        let mut turns = self.turns.clone();
        add_reports(&mut turns, reports);
        turns
    }

    fn needs_compaction(&self, prompt: &OpenPrompt) -> bool {
        let (context, bytes) = (&self.context, self.request_size());
        // The tools and the prompt survive a compaction. If they alone fill the window, each round would compact.
        let kept = self.fixed_size() + prompt.text.len();
        let gains_little = estimate(kept) >= context.window / 10 * 8
            && estimate(bytes.saturating_sub(kept)) < context.window / 10
            && (context.count.is_none() || prompt.compacted.is_some());
        context.is_full(bytes) && !gains_little
    }

    fn learn(&mut self, overflow: Overflow, bytes: usize) {
        let before = self.context.window;
        self.context.learn(overflow, bytes);
        if self.context.window < before {
            let window = self.context.window;
            self.view.tell(&format!(
                "The model's context window holds only {} tokens. Set HOOKCAGE_MAX_CONTEXT_TOKENS={window} to compact in time.",
                text::grouped(window)
            ));
        }
    }

    /// Replaces the history with the model's summary and the prompt, and returns whether it did.
    async fn compact(&mut self, job: &Job, prompt: &mut OpenPrompt) -> bool {
        let advice =
            job.dispatch(self.describe(Event::new(EventKind::PreCompact, Value::Null))).await.messages;
        let summary = self.summarise(advice).await;
        prompt.summary_failed = summary.is_err();
        let summary = match summary {
            Ok(summary) => summary,
            Err(why) => {
                self.view.tell(&format!(
                    "The model did not summarise ({why:#}), so the history is kept as it is."
                ));
                return false;
            }
        };
        let first_message = format!(
            "The context was compacted. Your summary of it:\n\n{summary}\n\nThe current request:\n\n{}",
            prompt.text
        );
        self.view.show(Progress::Compacted);
        self.record(job, || transcript::summary(&first_message));
        let restored =
            job.dispatch(self.describe(Event::new(EventKind::PostCompact, Value::Null))).await.messages;
        // The history is replaced last, so that a cancel cannot leave a new context without the hooks' text.
        let mut old = std::mem::replace(&mut self.turns, vec![Turn::User(first_message)]);
        self.reports.splice(..0, restored);
        old.truncate(std::mem::take(&mut prompt.index));
        prompt.compacted.get_or_insert(old);
        self.context.count = None;
        true
    }

    async fn summarise(&mut self, advice: Vec<String>) -> anyhow::Result<String> {
        let mut whole = self.with_reports(advice);
        whole.push(Turn::User(ASK.to_owned()));
        let ask = whole.len() - 1;
        let mut turns = self.shortened_for_summary(&whole);
        let mut tries = 0..MOST_TRIES;
        let reply = loop {
            // Without tools, the model cannot go on with the work instead.
            let request = Request { turns: &turns, tools: &[], ..self.request(self.summary_limit()) };
            let error = match self.model.complete(&request, &|_| {}).await {
                Ok(reply) => break reply,
                Err(error) => error,
            };
            let Some(overflow) = overflow_of(&error).filter(|_| tries.next().is_some()) else {
                return Err(error);
            };
            let (limit, size) = (request.max_tokens, trim::size(&turns));
            self.learn(Overflow { input: None, ..overflow }, 0);
            turns = trim::fitted(&whole, size / 3 * 2, ask);
            if trim::size(&turns) >= size && self.summary_limit() >= limit {
                return Err(error);
            }
        };
        self.count_usage(&reply);
        ensure!(reply.finish != Finish::Refused, "it refused");
        ensure!(!reply.text.trim().is_empty(), "it gave no text");
        Ok(reply.text)
    }

    /// Shortens texts until the summary request seems to fit. Only the provider's refusal justifies more than that.
    fn shortened_for_summary(&self, whole: &[Turn]) -> Vec<Turn> {
        let size = trim::size(whole);
        let room = (self.context.window / 20 * 19).saturating_sub(self.summary_limit().into());
        let excess = self.context.tokens(self.request(0).system.len() + size).saturating_sub(room);
        let budget = size.saturating_sub(excess.saturating_mul(BYTES_PER_TOKEN) as usize);
        let short = trim::shortened(whole, budget, whole.len() - 1);
        if trim::size(&short) <= budget { short } else { whole.to_vec() }
    }

    fn summary_limit(&self) -> u32 {
        let share = u32::try_from(self.context.window / 4).unwrap_or(u32::MAX).max(16);
        SUMMARY_TOKENS.min(self.settings.output_tokens).min(share)
    }
}
