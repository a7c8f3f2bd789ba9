//! Lists the ways in which a server may depart from the API that it imitates. Each is learnt from the server's
//! own error, because neither an address nor a model's name says which software answers.

use super::{
    conversation::{AssistantTurn, Original, ToolSpec},
    error::ProviderError,
};

#[derive(Clone, Debug, PartialEq)]
pub enum Quirk {
    /// The model is served only through the Responses API.
    NeedsResponses,
    /// The model writes at most this many tokens in a reply.
    ReplyLimit(u32),
    /// The server knows `max_tokens`, but not `max_completion_tokens`.
    NeedsMaxTokens,
    RejectsStreamOptions,
    RejectsStream,
    RejectsEncryptedReasoning,
    /// Gemini wants a signature on the first call of each message, even on one that it did not write.
    NeedsSignature,
    /// DeepSeek and Kimi want reasoning in each message with calls, even in one that they did not write.
    NeedsReasoning,
    /// The model's template wants an assistant's message, with text, before each later message of the user.
    NeedsAlternation,
    /// The server does not take the extra fields of its own replies back.
    RejectsOwnFields,
    /// The server refuses the schema of the tool with this name, or of a tool that it does not name.
    RejectsSchema(Option<String>),
    /// The provider can no longer verify earlier reasoning. This holds for one request only.
    StaleReasoning,
}

const UNKNOWN_FIELD: [&str; 7] = [
    "unsupported",
    "not supported",
    "not permitted",
    "not allowed",
    "unknown",
    "unrecognized",
    "included in the input",
];

impl Quirk {
    /// Returns the quirks that would explain an error, the likeliest first. The other arguments are those of the request.
    pub fn explaining(error: &ProviderError, max_tokens: u32, tools: &[ToolSpec]) -> Vec<Self> {
        if !error.may_concern_form() {
            return Vec::new();
        }
        let says = |phrases: &[&str]| error.mentions(phrases);
        // Smaller numbers are statuses, or parts of the model's name.
        let limit = error.numbers().filter(|number| (1024..max_tokens).contains(number)).max();
        let is_about_limit = says(&["max_tokens", "max_completion_tokens", "max_output_tokens"])
            && says(&["too large", "maximum", "at most", "less than", "valid range"]);
        let is_about_schema = says(&["schema", ".parameters"]);
        let tool = tool_named_in(error, tools).map(|tool| tool.name.clone());
        let candidates = [
            (says(&["/responses", "responses api"]), Self::NeedsResponses),
            (is_about_limit && limit.is_some(), Self::ReplyLimit(limit.unwrap_or(max_tokens))),
            (says(&["max_completion_tokens"]), Self::NeedsMaxTokens),
            (says(&["stream_options", "include_usage"]), Self::RejectsStreamOptions),
            (says(&["\"stream\"", "'stream'", "`stream`", "to stream", "streaming"]), Self::RejectsStream),
            (
                says(&["encrypted content is not supported", "\"include\"", "'include", "`include`"]),
                Self::RejectsEncryptedReasoning,
            ),
            (says(&["thought_signature", "thought signature"]) && says(&["missing"]), Self::NeedsSignature),
            (
                says(&["reasoning_content", "thinking"]) && says(&["missing", "passed back"]),
                Self::NeedsReasoning,
            ),
            (
                says(&["must alternate", "after role", "successive", "must not be empty", "either content"]),
                Self::NeedsAlternation,
            ),
            (says(&UNKNOWN_FIELD) && says(&["messages", "input[", "reasoning"]), Self::RejectsOwnFields),
            (
                says(&["invalid_encrypted_content", "items are not persisted"])
                    || says(&["signature"])
                        && says(&["invalid `signature`", "invalid signature", "corrupted"]),
                Self::StaleReasoning,
            ),
            (is_about_schema, Self::RejectsSchema(tool)),
        ];
        candidates.into_iter().filter(|(fits, _)| *fits).map(|(_, quirk)| quirk).collect()
    }
}

/// Returns the tool that an error names, or whose place in the request it gives.
fn tool_named_in<'a>(error: &ProviderError, tools: &'a [ToolSpec]) -> Option<&'a ToolSpec> {
    let by_name = tools.iter().find(|tool| error.mentions(&[&format!("'{}'", tool.name.to_lowercase())]));
    // Gemini puts all functions into its first tool.
    let index =
        error.number_at(&[r"function_declarations\[([0-9]+)"]).or(error.number_at(&[r"tools[.\[]([0-9]+)"]));
    by_name.or_else(|| tools.get(usize::try_from(index?).ok()?))
}

#[derive(Clone, Debug, Default)]
pub struct Quirks(Vec<Quirk>);

impl Quirks {
    pub fn has(&self, quirk: Quirk) -> bool {
        self.0.contains(&quirk)
    }

    pub fn with(&self, quirk: Quirk) -> Self {
        Self([&self.0[..], &[quirk]].concat())
    }

    /// Returns the quirks that hold for later requests too.
    pub fn lasting(mut self) -> Self {
        self.0.retain(|quirk| *quirk != Quirk::StaleReasoning);
        self
    }

    pub fn reply_limit(&self, wanted: u32) -> u32 {
        self.0.iter().fold(wanted, |least, quirk| match quirk {
            Quirk::ReplyLimit(limit) => least.min(*limit),
            _ => least,
        })
    }

    pub fn rejects_schema_of(&self, tool: &ToolSpec) -> bool {
        let named = self.0.iter().filter_map(|quirk| match quirk {
            Quirk::RejectsSchema(name) => Some(name),
            _ => None,
        });
        // Each refusal costs a request and names one tool, so a server that keeps refusing gets no schema at all.
        named
            .enumerate()
            .any(|(index, name)| index >= 4 || name.as_ref().is_none_or(|name| *name == tool.name))
    }

    /// Returns the provider's own form of a turn, unless the server would refuse it.
    pub fn original<'a>(&self, turn: &'a AssistantTurn) -> &'a Original {
        let is_refused = self.has(Quirk::RejectsOwnFields) || self.has(Quirk::StaleReasoning);
        if is_refused { &Original::None } else { &turn.original }
    }
}
