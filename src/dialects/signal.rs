//! Defines what some agents say only in passing, in a prompt or a tool's result, and leave out of a stop's payload.

/// The parts of a payload in which an agent may give a signal. Those that the event lacks are empty.
#[derive(Clone, Copy, Default)]
pub struct Remarks<'a> {
    pub prompt: &'a str,
    /// The agent's name for a tool whose call has succeeded.
    pub tool: &'a str,
    pub result: &'a str,
    pub notification: &'a str,
}

#[derive(Debug, PartialEq)]
pub enum Signal {
    /// The agent has entered or left plan mode.
    Planning(bool),
    /// A shell command or a subagent with this id goes on in the background.
    Started(String),
    Ended(String),
    /// Work has ended, and the agent does not say which.
    SomeEnded,
}
