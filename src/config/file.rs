//! Defines and validates the format of `hookcage.toml`. Editors show the doc comments of the types that
//! derive `JsonSchema`.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    entry::{HookEntry, Mode},
    policy::PolicyTable,
    rules::{self, table::Rule},
};
use crate::types::{
    action::Mapping,
    address::base_url,
    keyword::keywords,
    pattern::NamePattern,
    quantity::Period,
    toml_source::{Check, ValidationError, Version},
};

/// Configures which hooks run, and the rules that apply to them.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "hookcage.toml")]
pub struct ConfigFile {
    /// The version of the file format, which must be 1.
    #[serde(default, rename = "version")]
    _version: Version,
    /// Whether the answers of this file's rules take effect. In `monitor` mode they are only logged.
    pub rule_mode: Option<Mode>,
    pub policy: Option<PolicyTable>,
    pub stop: Option<StopTable>,
    #[serde(default)]
    pub tools: ToolsTable,
    #[serde(default)]
    pub secrets: SecretsTable,
    pub model: Option<ModelTable>,
    pub approvals: Option<ApprovalsTable>,
    #[serde(default)]
    pub log: LogTable,
    /// Describes what tools do, for tools whose names hookcage does not recognize.
    #[serde(default, rename = "action")]
    pub actions: Vec<Mapping>,
    /// The hooks, in the order in which they run.
    #[serde(default, rename = "hook")]
    pub hooks: Vec<HookEntry>,
    /// The rules, which run as one bundled hook after the others.
    #[serde(default, rename = "rule")]
    pub rules: Vec<Rule>,
}

impl ConfigFile {
    /// Checks whether there is a `[[hook]]` or a `[[rule]]`.
    pub fn has_hooks(&self) -> bool {
        !self.hooks.is_empty() || !self.rules.is_empty()
    }

    /// Returns the number of its hooks, of which its rules are one.
    pub fn hook_count(&self) -> usize {
        self.hooks.len() + usize::from(!self.rules.is_empty())
    }
}

impl Check for ConfigFile {
    fn check(&self) -> Result<(), ValidationError> {
        let mut names = std::collections::BTreeSet::new();
        for (index, hook) in self.hooks.iter().enumerate() {
            let in_entry = |error: ValidationError| error.under(&index.to_string()).under("hook");
            hook.check().map_err(in_entry)?;
            if let Some(name) = names.replace(hook.name()) {
                let message = format!("there is a hook `{name}` already; give this one another `name`");
                return Err(in_entry(ValidationError::at("name", message)));
            }
        }
        rules::check_all(&self.rules)?;
        self.policy.iter().try_for_each(Check::check).map_err(|error| error.under("policy"))?;
        let wait = self.approvals.as_ref().and_then(|approvals| approvals.wait);
        if wait.is_some_and(|wait| wait.0.is_zero() || wait.0 > Duration::from_secs(24 * 3600)) {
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
    /// Whether the count of stop rejections is reset for each prompt or for each session.
    pub enum Budget {
        Prompt = "prompt",
        Session = "session",
    }
}

/// Limits how often stop hooks can send the model back to work.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StopTable {
    /// How many times stop hooks can send the model back. The default is 3, and 0 turns stop hooks off.
    pub max_rejections: Option<u32>,
    /// Whether rejections are counted per `prompt` or per `session`. The default is `prompt`.
    pub budget: Option<Budget>,
    /// Whether to accept a stop if the model has called no tool since it was last sent back.
    pub accept_repeat: Option<bool>,
}

/// Rules for tool calls that apply without any hook.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct ToolsTable {
    /// Globs over tool names of the form `<source>.<tool>`. Matching calls are refused before any hook runs.
    pub deny: Vec<NamePattern>,
}

/// Where the known secrets come from.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct SecretsTable {
    /// The names of environment variables that hold secrets.
    pub env: Vec<String>,
    /// Files that contain `NAME=value` lines or a single secret. Paths are relative to this file.
    pub files: Vec<String>,
}

keywords! {
    pub enum Provider {
        Anthropic = "anthropic",
        OpenAi = "openai",
    }
}

keywords! {
    /// Which of OpenAI's two APIs to use.
    pub enum OpenAiApi {
        Auto = "auto",
        Chat = "chat",
        Responses = "responses",
    }
}

/// The model that hooks can query.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ModelTable {
    /// The model's provider. The default is the agent's provider.
    pub provider: Option<Provider>,
    /// The provider's name for the model. The default comes from `ANTHROPIC_MODEL` or `OPENAI_COMPAT_MODEL`.
    pub name: Option<String>,
    /// The API's base URL. The default comes from `ANTHROPIC_BASE_URL` or `OPENAI_COMPAT_BASE_URL`.
    pub base_url: Option<String>,
    /// The variable that holds the API key. The default is `ANTHROPIC_API_KEY` or `OPENAI_COMPAT_API_KEY`,
    /// except that a project's own `base_url` gets no key.
    pub api_key_env: Option<String>,
    pub api: Option<OpenAiApi>,
    /// How many model requests one hook can make in one job. The default is 100.
    pub max_calls: Option<u64>,
    /// How many tokens one hook can use in one job. The default is 200,000.
    pub max_tokens: Option<u64>,
    /// Whether a project wrote the table, so that its address is not one that the user chose.
    #[serde(skip)]
    pub is_of_project: bool,
}

keywords! {
    /// How the user is asked for an approval.
    pub enum Via {
        Client = "client",
        Queue = "queue",
    }
}

/// How you are asked to approve an escalation. This table is ignored in a project's config.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ApprovalsTable {
    /// `client` asks you in the agent. `queue` waits for you to run `hookcage approve`.
    pub via: Option<Via>,
    /// How long a pending approval stays valid. The default is 10 minutes.
    pub wait: Option<Period>,
}

/// What is logged for each hook call, in addition to its answer.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LogTable {
    /// Whether to also log the event and the host's replies, for `replay`. They may contain sensitive data.
    pub events: Option<bool>,
    /// Whether audit lines hold the command, path or URL of a tool call. On by default.
    pub subjects: Option<bool>,
}

/// Returns the JSON Schema of `hookcage.toml`.
pub fn json_schema() -> schemars::Schema {
    schemars::generate::SchemaSettings::draft07().into_generator().into_root_schema_for::<ConfigFile>()
}
