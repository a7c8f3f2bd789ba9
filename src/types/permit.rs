//! Defines the ways in which an agent can be told to skip its permission prompt.

/// The events on which an agent honours a permit.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum PermitSupport {
    #[default]
    Never,
    /// An answer to either event skips the prompt. If the agent still asks after a permit, the person's own
    /// rules want it to.
    Always,
    /// Only the answer to the permission request does.
    OnRequest,
    /// An answer before the call is enough for some tools. For the others, the permission request still follows.
    PartlyOnRequest,
}
