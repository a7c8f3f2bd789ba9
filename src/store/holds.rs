//! Decides which lines of the audit log outlast the others.

use serde::Deserialize;

/// Checks whether an answer is a denial, an escalation or an objection to a stop, whatever its effect.
pub fn is_hold(answer: &str, event: &str) -> bool {
    matches!((answer, event), ("deny" | "escalate", _) | ("text", "stop"))
}

/// Checks whether a line records a hold, or a failure, which may have counted as one.
pub fn is_kept(line: &[u8]) -> bool {
    #[derive(Deserialize)]
    struct Call {
        event: String,
        answer: Option<String>,
        failure: Option<String>,
    }
    match serde_json::from_slice::<Call>(line) {
        Ok(call) => call.failure.is_some() || is_hold(&call.answer.unwrap_or_default(), &call.event),
        // A line in a later format may be a hold. A torn line says nothing.
        Err(error) => error.is_data(),
    }
}
