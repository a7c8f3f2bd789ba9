//! Reads the agent's model and limits from environment variables.

use std::{path::Path, time::Duration};

use anyhow::{Context, ensure};

use crate::{
    config::{file::ModelTable, variables},
    pipeline::hook_servers::HookServers,
    provider::{
        self, Endpoint,
        conversation::{OnDelta, Reply, Request},
        script::Script,
    },
    services::world::Identity,
    store::file,
};

const SYSTEM_PROMPT: &str =
    "You are a coding agent. Use the tools to do what is asked, and then say what you did.";

pub enum Model {
    Remote(Box<Endpoint>),
    Scripted(Script),
}

impl Model {
    /// Returns the model for a new session. A script restarts from its first step.
    pub fn for_session(&self) -> Self {
        match self {
            Self::Remote(endpoint) => Self::Remote(endpoint.clone()),
            Self::Scripted(script) => Self::Scripted(script.rewound()),
        }
    }

    pub fn identity(&self) -> Identity {
        match self {
            Self::Remote(endpoint) => Identity::of(endpoint),
            Self::Scripted(_) => Identity { provider: "script".to_owned(), model: "script".to_owned() },
        }
    }

    pub async fn complete(&self, request: &Request<'_>, on_delta: OnDelta<'_>) -> anyhow::Result<Reply> {
        match self {
            Self::Remote(endpoint) => endpoint.complete(request, Some(on_delta)).await,
            Self::Scripted(script) => Ok(script.reply(request)),
        }
    }
}

pub struct Settings {
    pub model: Model,
    pub system_prompt: String,
    /// Whether sessions read `AGENTS.md` files and skills.
    pub reads_instructions: bool,
    pub context_tokens: u32,
    pub output_tokens: u32,
    /// How many times in a row the model may go on after the token limit has cut its reply off.
    pub token_recoveries: u32,
    pub max_rounds: Option<u32>,
    pub max_sessions: Option<usize>,
    /// The most MCP servers that a client may give one session.
    pub max_servers: usize,
    /// The most bytes of one message from the client.
    pub line_limit: usize,
    /// The most bytes of a tool result that the model is given. Hooks see the whole result.
    pub result_limit: usize,
    pub require_reply: bool,
    pub tool_timeout: Duration,
    pub permission_timeout: Duration,
    pub(super) hook_servers: HookServers,
}

impl Settings {
    /// Returns the default settings, ignoring the environment and the user's files.
    pub fn new(model: Model) -> Self {
        Self {
            model,
            system_prompt: SYSTEM_PROMPT.to_owned(),
            reads_instructions: false,
            context_tokens: 200_000,
            output_tokens: 32_768,
            token_recoveries: 3,
            max_rounds: None,
            max_sessions: None,
            max_servers: 16,
            line_limit: 32 * 1024 * 1024,
            result_limit: 50 * 1024,
            require_reply: false,
            tool_timeout: Duration::from_secs(660),
            permission_timeout: Duration::from_secs(600),
            hook_servers: HookServers::default(),
        }
    }

    pub fn from_env(script: Option<&Path>) -> anyhow::Result<Self> {
        let default = Self::new(match script {
            Some(path) => Model::Scripted(Script::load(path)?),
            None => {
                let provider = provider::chosen_provider()?.context(
                    "no model is chosen; set HOOKCAGE_PROVIDER to `anthropic` or `openai`, or give --script FILE",
                )?;
                Model::Remote(Box::new(Endpoint::new(provider, &ModelTable::default())?))
            }
        });
        let positive = |name: &str| {
            let number = variables::number(name)?;
            ensure!(number != Some(0), "HOOKCAGE_{name} (or BUZZ_AGENT_{name}) must be more than 0");
            Ok(number)
        };
        let seconds = |name| anyhow::Ok(positive(name)?.map(|seconds| Duration::from_secs(seconds.into())));
        let count = |name| anyhow::Ok(positive(name)?.map(|number| number as usize));
        let prompt_file =
            variables::text("SYSTEM_PROMPT_FILE").map(|path| file::require_text(Path::new(&path)));
        Ok(Self {
            system_prompt: variables::text("SYSTEM_PROMPT")
                .or(prompt_file.transpose()?)
                .unwrap_or(default.system_prompt),
            reads_instructions: !variables::flag("NO_HINTS")?,
            context_tokens: positive("MAX_CONTEXT_TOKENS")?.unwrap_or(default.context_tokens),
            output_tokens: positive("MAX_OUTPUT_TOKENS")?.unwrap_or(default.output_tokens),
            token_recoveries: variables::number("MAX_TOKEN_RECOVERIES")?.unwrap_or(default.token_recoveries),
            max_rounds: variables::number("MAX_ROUNDS")?.filter(|rounds| *rounds > 0),
            max_sessions: count("MAX_SESSIONS")?,
            max_servers: count("MAX_MCP_SERVERS")?.unwrap_or(default.max_servers),
            line_limit: count("MAX_LINE_BYTES")?.unwrap_or(default.line_limit),
            result_limit: count("MAX_TOOL_RESULT_TEXT_BYTES")?.unwrap_or(default.result_limit),
            require_reply: variables::flag("REQUIRE_REPLY")?,
            tool_timeout: seconds("TOOL_TIMEOUT_SECS")?.unwrap_or(default.tool_timeout),
            permission_timeout: seconds("PERMISSION_TIMEOUT_SECS")?.unwrap_or(default.permission_timeout),
            hook_servers: HookServers::from_env(),
            model: default.model,
        })
    }
}
