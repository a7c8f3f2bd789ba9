//! Write a hookcage hook: implement [`Hook`], and call [`export!`].
//!
//! ```no_run
//! use hookcage_sdk::{Decision, Event, Hook, Result};
//!
//! struct NoSudo;
//!
//! impl Hook for NoSudo {
//!     fn pre_tool_call(event: &Event) -> Result<Decision> {
//!         Ok(match event.shell_commands().any(|command| command.starts_with("sudo ")) {
//!             true => Decision::deny("sudo is not used in this project"),
//!             false => Decision::Allow,
//!         })
//!     }
//! }
//!
//! hookcage_sdk::export!(NoSudo);
//! ```
//!
//! Each call gets a fresh instance, so statics do not last: use [`state`]. Every module but [`log`]
//! and [`time`] needs a grant, which `hook.toml` asks for and the operator gives.

#![warn(missing_docs)]

mod decision;
mod error;
mod event;
#[doc(hidden)]
pub mod glue;
mod lazy;
mod reader;

pub mod commands;
pub mod http;
pub mod log;
pub mod model;
pub mod notify;
pub mod permit;
pub mod state;
pub mod status;
pub mod time;
pub mod transcript;
pub mod workspace;

pub use decision::Decision;
pub use error::{Error, ErrorKind, Result};
pub use event::{Action, Alias, Event, Model, Secret, Subagent, TodoItem};
pub use lazy::LazyValue;
pub use serde_json::{self, Value, json};

/// A hook. Implement the methods for the events that `hook.toml` lists; the rest have no opinion.
///
/// An `Err` or a panic is a failure. It is reported, and for the events that hooks enforce, the
/// `on_timeout` of the operator's entry, or else of `hook.toml`, decides what follows.
#[allow(unused_variables)]
pub trait Hook {
    /// The model wants to end its turn. Text sends it back to work, within the stop budget.
    fn stop(event: &Event) -> Result<Option<String>> {
        Ok(None)
    }

    /// A subagent wants to end its turn. Text sends it back to work, within a stop budget of its own.
    fn subagent_stop(event: &Event) -> Result<Option<String>> {
        Ok(None)
    }

    /// The context was compacted. Text goes into the fresh one.
    fn post_compact(event: &Event) -> Result<Option<String>> {
        Ok(None)
    }

    /// A tool is about to be called. `modify` replaces [`Event::arguments`].
    fn pre_tool_call(event: &Event) -> Result<Decision> {
        Ok(Decision::Allow)
    }

    /// A tool has answered. `modify` replaces [`Event::result`].
    fn post_tool_call(event: &Event) -> Result<Decision> {
        Ok(Decision::Allow)
    }

    /// A prompt has arrived. `modify` replaces [`Event::input`].
    fn job_start(event: &Event) -> Result<Decision> {
        Ok(Decision::Allow)
    }

    /// The answer is about to be given. `modify` replaces [`Event::output`].
    fn job_end(event: &Event) -> Result<Decision> {
        Ok(Decision::Allow)
    }

    /// A session has begun. Only `advise` counts.
    fn session_start(event: &Event) -> Result<Decision> {
        Ok(Decision::Allow)
    }

    /// A session is ending. Only `advise` counts.
    fn session_end(event: &Event) -> Result<Decision> {
        Ok(Decision::Allow)
    }

    /// A subagent has begun. Only `advise` counts.
    fn subagent_start(event: &Event) -> Result<Decision> {
        Ok(Decision::Allow)
    }

    /// The context is about to be compacted. Only `advise` counts.
    fn pre_compact(event: &Event) -> Result<Decision> {
        Ok(Decision::Allow)
    }

    /// The agent wants the person's attention. Only `advise` counts.
    fn notification(event: &Event) -> Result<Decision> {
        Ok(Decision::Allow)
    }

    /// The agent is about to ask whether a tool call may run. Only [`permit`] approves, and `modify` is a failure.
    fn permission_request(event: &Event) -> Result<Decision> {
        Ok(Decision::Allow)
    }
}

/// Makes a [`Hook`] the component's export. Call it once.
#[macro_export]
macro_rules! export {
    ($hook:ty) => {
        // Export names are only valid in Wasm, and unit tests link natively.
        #[cfg(target_family = "wasm")]
        const _: () = {
            type Exported = $crate::glue::Exported<$hook>;
    $crate::glue::bindings::export!(Exported with_types_in $crate::glue::bindings);
        };
        #[cfg(not(target_family = "wasm"))]
        const _: fn(&$crate::Event) -> $crate::Result<Option<String>> = <$hook as $crate::Hook>::stop;
    };
}
