//! What the agent needs of whoever is watching: an ACP client, or a terminal.

use async_trait::async_trait;

use crate::{pipeline::person::Person, provider::conversation::ToolCall};

pub enum Progress<'a> {
    /// Text for the person.
    Said(&'a str),
    Wants(&'a ToolCall),
    Running(&'a ToolCall),
    Ended {
        call: &'a ToolCall,
        result: &'a str,
        failed: bool,
    },
    /// Objections have sent the model back.
    SentBack,
    Compacted,
}

#[async_trait]
pub trait View: Person {
    fn show(&self, progress: Progress<'_>);

    /// The agent's own permission prompt, with the arguments that the call will have.
    async fn permits(&self, call: &ToolCall) -> bool;
}
