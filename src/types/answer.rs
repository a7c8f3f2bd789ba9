//! What a hook said, or why it said nothing.

use serde_json::Value;

use super::{
    event::Event,
    json,
    keyword::keywords,
    text::{HOOK_TEXT_LIMIT, clip},
};

keywords! {
    /// The name of a hook's answer.
    #[non_exhaustive]
    pub enum AnswerKind {
        /// No opinion, or empty text.
        Allow = "allow",
        /// Go on, and tell the model something.
        Advise = "advise",
        /// Do not go on.
        Deny = "deny",
        /// Go on with another value.
        Modify = "modify",
        /// A person decides.
        Escalate = "escalate",
        /// Text from `stop` or `post_compact`.
        Text = "text",
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    Allow,
    Text(String),
    Advise(String),
    Deny(String),
    Modify { value: Value, reason: String },
    Escalate { reason: String, value: Option<Value> },
}

impl Answer {
    pub fn kind(&self) -> AnswerKind {
        match self {
            Self::Allow => AnswerKind::Allow,
            Self::Text(_) => AnswerKind::Text,
            Self::Advise(_) => AnswerKind::Advise,
            Self::Deny(_) => AnswerKind::Deny,
            Self::Modify { .. } => AnswerKind::Modify,
            Self::Escalate { .. } => AnswerKind::Escalate,
        }
    }

    /// The text or reason.
    pub fn text(&self) -> &str {
        match self {
            Self::Allow => "",
            Self::Text(text) | Self::Advise(text) | Self::Deny(text) => text,
            Self::Modify { reason, .. } | Self::Escalate { reason, .. } => reason,
        }
    }

    /// The value that it would put in the event's place.
    pub fn value(&self) -> Option<&Value> {
        match self {
            Self::Modify { value, .. } => Some(value),
            Self::Escalate { value, .. } => value.as_ref(),
            _ => None,
        }
    }

    /// Holds an answer to the rules that are the same for every kind of hook.
    pub fn vetted(mut self, event: &Event, may_modify: bool) -> Result<Self, Fault> {
        match &mut self {
            Self::Allow => {}
            Self::Text(text) | Self::Advise(text) if text.trim().is_empty() => return Ok(Self::Allow),
            Self::Text(text)
            | Self::Advise(text)
            | Self::Deny(text)
            | Self::Modify { reason: text, .. }
            | Self::Escalate { reason: text, .. } => *text = clip(text, HOOK_TEXT_LIMIT).into_owned(),
        }
        let (Some(new), Some(key)) = (self.value(), event.kind.value_key()) else {
            return Ok(self);
        };
        let (was, is) = (json::type_name(event.value()), json::type_name(new));
        if !may_modify {
            Err(Fault::invalid(format!("it changed `{key}` without the `modify` grant")))
        } else if was != is {
            Err(Fault::invalid(format!("it changed the type of `{key}` from {was} to {is}")))
        } else if json::depth(new) > json::DEPTH_LIMIT {
            Err(Fault::invalid(format!("its `{key}` is nested more than {} deep", json::DEPTH_LIMIT)))
        } else {
            Ok(self)
        }
    }
}

/// Reads the JSON that a hook gave as its answer, or as a new value.
pub fn parse_json(text: &str) -> Result<Value, Fault> {
    if text.len() > json::SIZE_LIMIT {
        return Err(Fault::too_large());
    }
    json::parse(text).map_err(|error| Fault::invalid(format!("its answer is not JSON: {error}")))
}

keywords! {
    /// The ways in which a hook fails.
    #[non_exhaustive]
    pub enum Failure {
        /// It ran more instructions than its fuel allows.
        OutOfFuel = "out_of_fuel",
        /// It took longer than its timeout.
        Deadline = "deadline",
        /// It asked for more memory than its cap.
        Memory = "memory",
        /// It crashed.
        Trap = "trap",
        /// It reported an error, or could not be given the event.
        Error = "error",
        /// Its answer broke the contract.
        InvalidAnswer = "invalid_answer",
        /// It could not be loaded or started.
        Unavailable = "unavailable",
    }
}

/// A failure, with what a person needs to know about it.
#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    pub kind: Failure,
    pub detail: String,
}

impl Fault {
    pub fn new(kind: Failure, detail: impl AsRef<str>) -> Self {
        Self { kind, detail: clip(detail.as_ref(), HOOK_TEXT_LIMIT).into_owned() }
    }

    pub fn invalid(detail: impl AsRef<str>) -> Self {
        Self::new(Failure::InvalidAnswer, detail)
    }

    pub fn too_large() -> Self {
        Self::invalid("its answer is larger than 16 MiB")
    }

    pub fn unavailable(detail: impl AsRef<str>) -> Self {
        Self::new(Failure::Unavailable, detail)
    }

    pub fn deadline(limit: std::time::Duration) -> Self {
        Self::new(Failure::Deadline, format!("no answer within {}", super::quantity::Period(limit)))
    }

    /// The first line of the detail. A backtrace may follow it.
    pub fn summary(&self) -> &str {
        self.detail.lines().next().unwrap_or_default()
    }
}
