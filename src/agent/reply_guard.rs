//! Under Buzz nobody reads the model's text, so a turn that posted nothing gets a reminder.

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

    /// Sees a call to a tool that exists. An attempt counts: the model reads its failure anyway.
    pub fn see(&mut self, call: &ToolCall) {
        let command = call.arguments["command"].as_str().unwrap_or_default();
        if call.name.ends_with("__shell")
            && ["messages send", "reactions add"].iter().any(|post| command.contains(post))
        {
            self.reminders_left = 0;
        }
    }

    /// The name and text of the objection to this stop, if one is due.
    pub fn remind(&mut self) -> Option<(&'static str, &'static str)> {
        self.reminders_left = self.reminders_left.checked_sub(1)?;
        Some((NAME, REMINDER))
    }
}
