use serde_json::Value;

/// A hook's answer to a tool call, a prompt or an answer.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Decision {
    /// No opinion. It skips none of the agent's own rules.
    Allow,
    /// Go on, and tell the model this.
    Advise(String),
    /// Do not go on, for this reason.
    Deny(String),
    /// Go on with another value of the same JSON type. Needs the `modify` grant.
    Modify {
        /// The new arguments, result, input or output.
        value: Value,
        /// Why, for the audit log.
        reason: String,
    },
    /// As `Modify`, with the value as JSON text. See [`LazyValue::json`](crate::LazyValue::json).
    ModifyJson {
        /// The new arguments, result, input or output.
        json: String,
        /// Why, for the audit log.
        reason: String,
    },
    /// A person decides.
    Escalate {
        /// What the person reads.
        reason: String,
        /// The value that a yes goes on with. Needs the `modify` grant.
        value: Option<Value>,
    },
}

impl Decision {
    /// Go on, and tell the model this.
    pub fn advise(text: impl Into<String>) -> Self {
        Self::Advise(text.into())
    }

    /// Do not go on.
    pub fn deny(reason: impl Into<String>) -> Self {
        Self::Deny(reason.into())
    }

    /// Go on with another value.
    pub fn modify(value: impl Into<Value>, reason: impl Into<String>) -> Self {
        Self::Modify { value: value.into(), reason: reason.into() }
    }

    /// Ask a person about the event as it stands.
    pub fn escalate(reason: impl Into<String>) -> Self {
        Self::Escalate { reason: reason.into(), value: None }
    }

    /// Ask a person whether to go on with another value.
    pub fn escalate_with(value: impl Into<Value>, reason: impl Into<String>) -> Self {
        Self::Escalate { reason: reason.into(), value: Some(value.into()) }
    }
}
