//! Reminds the model to post when it ends a turn without having posted. Under Buzz, nobody reads the model's
//! text unless it is posted.

use crate::provider::conversation::ToolCall;

const NAME: &str = "reply-guard";
const REMINDER: &str = "You are about to end this turn without having posted anything, and nobody reads your text \
    unless you post it, with `buzz messages send` or `buzz reactions add`. If silence is the right answer, just end \
    the turn.";

pub struct ReplyGuard {
    reminders_left: u8,
}

impl ReplyGuard {
    pub fn new(on: bool) -> Self {
        Self { reminders_left: if on { 2 } else { 0 } }
    }

    /// Stops the reminders if this call to a known tool tries to post. A failed attempt counts too, since the
    /// model sees the failure.
    pub fn observe_call(&mut self, call: &ToolCall) {
        let command = call.arguments["command"].as_str().unwrap_or_default();
        if call.name.ends_with("__shell")
            && ["messages send", "reactions add"].iter().any(|post| command.contains(post))
        {
            self.reminders_left = 0;
        }
    }

    /// Returns the name and text of the objection to this stop, if a reminder is due.
    pub fn remind(&mut self) -> Option<(&'static str, &'static str)> {
        self.reminders_left = self.reminders_left.checked_sub(1)?;
        Some((NAME, REMINDER))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_silent_model_is_reminded_only_twice() {
        let mut guard = ReplyGuard::new(true);
        assert!(guard.remind().is_some());
        assert!(guard.remind().is_some());
        assert!(guard.remind().is_none());
    }
}
