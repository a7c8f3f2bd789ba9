//! The format of one `hookcage.toml`. The doc comments here are what editors show.

use schemars::JsonSchema;
use serde::Deserialize;

use super::entry::HookEntry;
use crate::types::{
    action::Mapping,
    address::base_url,
    keyword::keywords,
    pattern::NamePattern,
    quantity::Period,
    toml_source::{Check, ValidationError, Version},
};

/// The hooks that run, and the rules that they run under.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "hookcage.toml")]
pub struct ConfigFile {
    /// The version of this format: 1.
    #[serde(default, rename = "version")]
    _version: Version,
    pub stop: Option<StopTable>,
    #[serde(default)]
    pub tools: ToolsTable,
    #[serde(default)]
    pub secrets: SecretsTable,
    pub model: Option<ModelTable>,
    pub approvals: Option<ApprovalsTable>,
    #[serde(default)]
    pub log: LogTable,
    /// What tools with unusual names do.
    #[serde(default, rename = "action")]
    pub actions: Vec<Mapping>,
    /// The hooks, in the order in which they run.
    #[serde(default, rename = "hook")]
    pub hooks: Vec<HookEntry>,
}

impl Check for ConfigFile {
    fn check(&self) -> Result<(), ValidationError> {
        let mut names = std::collections::BTreeSet::new();
        for (index, hook) in self.hooks.iter().enumerate() {
            let place = |error: ValidationError| error.under(&index.to_string()).under("hook");
            hook.check().map_err(place)?;
            if let Some(name) = names.replace(hook.name()) {
                let message = format!("there is a hook `{name}` already; give this one another `name`");
                return Err(place(ValidationError::at("name", message)));
            }
        }
        let wait = self.approvals.as_ref().and_then(|approvals| approvals.wait);
        if wait.is_some_and(|wait| wait.0.is_zero() || wait.0.as_secs() > 24 * 3600) {
            return Err(
                ValidationError::at("wait", "the wait is more than 0, and at most 24h").under("approvals")
            );
        }
        match self.model.as_ref().and_then(|model| model.base_url.as_deref()) {
            Some(url) if base_url(url).is_err() => {
                Err(ValidationError::at("base_url", "give an address that begins with https:// or http://")
                    .under("model"))
            }
            _ => Ok(()),
        }
    }
}

keywords! {
    /// What the count of rejections starts afresh with.
    pub enum Budget {
        Prompt = "prompt",
        Session = "session",
    }
}

/// How often stop hooks may send the model back.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StopTable {
    /// 3 by default; 0 turns stop hooks off.
    pub max_rejections: Option<u32>,
    /// `prompt` by default.
    pub budget: Option<Budget>,
    /// Let a model go that ends again with no tool call in between.
    pub accept_repeat: Option<bool>,
}

/// The agent's own rules for tools.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct ToolsTable {
    /// Globs over `<source>.<tool>`. These calls are refused before any hook sees them.
    pub deny: Vec<NamePattern>,
}

/// Where the known secrets come from.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct SecretsTable {
    /// Names of environment variables.
    pub env: Vec<String>,
    /// Files of `NAME=value` lines, or that hold one secret; relative to this file.
    pub files: Vec<String>,
}

keywords! {
    pub enum Provider {
        Anthropic = "anthropic",
        OpenAi = "openai",
    }
}

keywords! {
    /// Which of OpenAI's two APIs to speak.
    pub enum OpenAiApi {
        Auto = "auto",
        Chat = "chat",
        Responses = "responses",
    }
}

/// The model that hooks ask.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ModelTable {
    /// The agent's provider by default.
    pub provider: Option<Provider>,
    /// The provider's name for the model; `ANTHROPIC_MODEL` or `OPENAI_COMPAT_MODEL` by default.
    pub name: Option<String>,
    /// `ANTHROPIC_BASE_URL` or `OPENAI_COMPAT_BASE_URL` by default.
    pub base_url: Option<String>,
    /// The variable that holds the key; `ANTHROPIC_API_KEY` or `OPENAI_COMPAT_API_KEY` by default.
    pub api_key_env: Option<String>,
    pub api: Option<OpenAiApi>,
    /// Questions that one hook may ask in one job; 100 by default.
    pub max_calls: Option<u64>,
    /// Tokens that one hook may use in one job; 200,000 by default.
    pub max_tokens: Option<u64>,
}

keywords! {
    /// How a person is asked.
    pub enum Via {
        Client = "client",
        Queue = "queue",
    }
}

/// How escalations reach a person. Only the user's own config may say.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ApprovalsTable {
    /// `client` asks in the agent; `queue` waits for `hookcage approve`.
    pub via: Option<Via>,
    /// How long a pending approval stands; 10 minutes by default.
    pub wait: Option<Period>,
}

/// What is kept of each hook call, beside its answer.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LogTable {
    /// Also keep the event and the host's replies, for `replay`. They may hold anything.
    pub events: Option<bool>,
}

/// The JSON Schema of `hookcage.toml`.
pub fn json_schema() -> schemars::Schema {
    schemars::generate::SchemaSettings::draft07().into_generator().into_root_schema_for::<ConfigFile>()
}
