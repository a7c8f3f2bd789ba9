//! Implements the `model` grant. Requests to the operator's model count against a per-job budget and are
//! logged.

use std::{
    sync::{Arc, Mutex},
    time::SystemTime,
};

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{
    access::Access,
    refusal::{Refusal, Reply},
    world::Identity,
};
use crate::{
    config::file::ModelTable,
    provider::{
        self, Endpoint,
        conversation::{self, Request, Turn},
    },
    store::journal::Journal,
    types::{mutex::locked, text, toml_source::Version},
};

const DEFAULT_CALLS: u64 = 100;
const DEFAULT_TOKENS: u64 = 200_000;

/// The maximum length of one reply, in tokens.
pub const REPLY_TOKENS: u32 = 4096;

/// The ratio used to estimate tokens until the provider reports the real usage.
pub const BYTES_PER_TOKEN: u64 = 4;

impl Access {
    fn require_model(&self) -> Reply<()> {
        self.grants.model.as_ref().map(drop).ok_or_else(|| Refusal::not_granted("model"))
    }

    pub async fn identify(&self) -> Reply<Identity> {
        self.require_model()?;
        self.world.identify().await
    }

    pub async fn ask(&self, instructions: &str, question: &str) -> Reply<String> {
        self.require_model()?;
        self.world.ask(instructions, question).await
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Spent {
    calls: u64,
    tokens: u64,
}

/// One hook's model settings and budget for one job.
pub struct ModelBudget {
    pub table: ModelTable,
    pub purpose: String,
    pub hook: String,
    pub session: String,
    pub job: String,
    pub journal: Arc<Journal>,
    pub spent: Mutex<Spent>,
}

/// A request that has been counted against the budget. Dropping it logs the request, answered or not.
pub struct Charge<'a> {
    allowance: &'a ModelBudget,
    model: &'a str,
    reserved: u64,
    /// The tokens that the request used, as reported by the provider or else estimated. Once set, this
    /// replaces the reservation.
    pub tokens: Option<u64>,
}

impl ModelBudget {
    pub fn endpoint(&self) -> Reply<Endpoint> {
        let provider = match self.table.provider {
            Some(provider) => Some(provider),
            None => provider::chosen_provider()?,
        };
        let none = || Refusal::NotFound("there is no model for hooks; add [model] to the config".to_owned());
        Endpoint::new(provider.ok_or_else(none)?, &self.table)
            .map_err(|why| Refusal::NotFound(format!("{why:#}")))
    }

    fn spent(&self) -> std::sync::MutexGuard<'_, Spent> {
        locked(&self.spent)
    }

    /// Reserves budget for a request before it is sent, so that concurrent requests cannot exceed the budget.
    pub fn charge<'a>(&'a self, endpoint: &'a Endpoint, bytes: usize) -> Reply<Charge<'a>> {
        let most_calls = self.table.max_calls.unwrap_or(DEFAULT_CALLS);
        let most_tokens = self.table.max_tokens.unwrap_or(DEFAULT_TOKENS);
        let reserved = bytes as u64 / BYTES_PER_TOKEN;
        let mut spent = self.spent();
        if spent.calls >= most_calls || spent.tokens.saturating_add(reserved) >= most_tokens {
            return Err(Refusal::OverLimit(format!(
                "this job's model budget of {most_calls} calls and {most_tokens} tokens is spent; \
                 [model] max_calls and max_tokens raise it"
            )));
        }
        *spent = Spent { calls: spent.calls + 1, tokens: spent.tokens + reserved };
        Ok(Charge { allowance: self, model: &endpoint.model, reserved, tokens: None })
    }

    pub async fn ask(&self, system: &str, turns: &[Turn]) -> Reply<conversation::Reply> {
        let endpoint = self.endpoint()?;
        let lengths = turns.iter().map(|turn| match turn {
            Turn::User(said) => said.len(),
            Turn::Assistant(turn) => turn.text.len(),
        });
        let mut charge = self.charge(&endpoint, system.len() + lengths.sum::<usize>())?;
        let reply =
            endpoint.complete(&Request { system, turns, tools: &[], max_tokens: REPLY_TOKENS }, None).await?;
        charge.tokens =
            Some(reply.tokens.unwrap_or(charge.reserved + reply.text.len() as u64 / BYTES_PER_TOKEN));
        Ok(reply)
    }
}

impl Drop for Charge<'_> {
    fn drop(&mut self) {
        let ModelBudget { purpose, hook, session, job, journal, .. } = self.allowance;
        if let Some(tokens) = self.tokens {
            let mut spent = self.allowance.spent();
            spent.tokens = spent.tokens.saturating_sub(self.reserved).saturating_add(tokens);
        }
        let logged = journal.append(&json!({
            "version": Version,
            "time": humantime::format_rfc3339_millis(SystemTime::now()).to_string(),
            "session": session,
            "job": job,
            "hook": hook,
            "purpose": text::clip(purpose, 500),
            "model": self.model,
            "tokens": self.tokens,
        }));
        if let Err(error) = logged {
            tracing::warn!("{error:#}");
        }
    }
}
