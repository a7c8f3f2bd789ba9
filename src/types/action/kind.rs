//! Defines the kinds of action, and the config's way to give a tool one.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::types::{keyword::keywords, pattern::NamePattern};

keywords! {
    pub enum ActionKind {
        Shell = "shell",
        Read = "read",
        Write = "write",
        Edit = "edit",
        Delete = "delete",
        Fetch = "fetch",
        Todo = "todo",
        Unknown = "unknown",
    }
}

/// Describes what a tool does, for a tool whose name hookcage does not recognize.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Mapping {
    /// A glob over tool names, which have the form `<source>.<tool>`.
    pub tool: NamePattern,
    pub kind: ActionKind,
    /// The argument that holds the command, path, URL or items.
    pub from: String,
    /// For `write` and `edit`, the argument that holds the new text.
    pub content: Option<String>,
    /// Whether the call keeps its `unknown` action. This is set if an earlier config has hooks, because one
    /// of them may guard against unknown calls.
    #[serde(skip)]
    pub stays_unknown: bool,
}
