//! Defines the agent's user interface, which the ACP client, the terminal and the demo implement.

use async_trait::async_trait;

use crate::{pipeline::person::Person, provider::conversation::ToolCall};

pub enum Progress<'a> {
    /// A piece of the model's text.
    Said(&'a str),
    /// The pieces so far make up one text.
    EndOfText,
    /// A piece of the model's reasoning.
    Thought(&'a str),
    CallRequested(&'a ToolCall),
    Running(&'a ToolCall),
    Ended {
        call: &'a ToolCall,
        result: &'a str,
        failed: bool,
    },
    /// An objection to the stop has made the model continue.
    SentBack,
    /// The token limit has cut a reply off, and the model goes on.
    CutOff,
    Compacted,
}

#[async_trait]
pub trait View: Person {
    fn show(&self, progress: Progress<'_>);

    /// Checks whether [`Self::permits`] says yes to every call without asking anybody.
    fn permits_all(&self) -> bool;

    /// Asks the user to permit a tool call. `call` has its final arguments, after any changes by hooks.
    async fn permits(&self, call: &ToolCall) -> bool;
}
