//! Derives actions from a tool call. An action describes what the call does, such as running a command or
//! writing a file, in the same form for every agent.

mod base;
mod call;
mod change;
mod glob;
mod guess;
mod kind;
mod list;
mod patch;
mod paths;
mod tables;
#[cfg(test)]
mod tests;
mod tool;

use std::cell::{Cell, OnceCell};

use serde_json::Value;

use super::{
    event::{Event, EventKind},
    json,
};
pub use base::{Base, normalize};
use call::Call;
pub use change::{Change, Replacement, of_fields as changes_of_fields};
pub use kind::{ActionKind, Mapping};
use list::ActionList;
pub use list::{COUNT_LIMIT, SIZE_LIMIT, is_incomplete};
pub use tables::AGENTS;
use tables::Use;
use tool::Tool;
#[cfg(feature = "cli")]
pub use tool::is_built_in;

/// Returns the actions of a tool event. This heeds the tool's other names and the disk that the front end offers,
/// and leaves out guesses once the tool has run.
///
/// A mapping adds to the actions that follow from the tool's name and never replaces them, so that a config
/// cannot hide a shell command from a guard hook.
pub fn of_event(event: &Event, base: Base<'_>, mappings: &[Mapping]) -> Vec<Value> {
    derive(event.text("tool"), event.get("arguments"), base, mappings, Some(event)).finish()
}

/// Checks whether a table lists `tool`, which has the form `<source>.<tool>`.
pub fn is_listed(tool: &str) -> bool {
    Tool::named(tool).uses.is_some()
}

/// Checks whether a tool that no table lists may read, write or run something: it is built into the agent, or
/// its arguments hold a command or a path.
pub fn needs_mapping(tool: &str, arguments: &Value, base: Base<'_>) -> bool {
    Tool::named(tool).agent.is_some() || derive(tool, arguments, base, &[], None).count() > 1
}

fn derive(
    name: &str,
    arguments: &Value,
    base: Base<'_>,
    mappings: &[Mapping],
    event: Option<&Event>,
) -> ActionList {
    let tool = Tool::named(name);
    let own_cwd = tool.workdir(arguments).map(|dir| base.resolve(dir)).filter(|dir| dir != base.cwd);
    let call = Call {
        agent: tool.agent,
        arguments,
        base: Base { cwd: own_cwd.as_deref().unwrap_or(base.cwd), ..base },
        own_cwd: own_cwd.as_deref(),
        disk: event.and_then(|event| event.disk),
        searches_left: Cell::new(call::SEARCH_LIMIT),
        old_text: OnceCell::new(),
        has_run: event.is_some_and(|event| event.kind == EventKind::PostToolCall),
    };
    let (mut list, uses) = (ActionList::default(), tool.uses.unwrap_or_default());
    uses.iter().for_each(|tool_use| call.add_use(&mut list, *tool_use));
    let does_more = tool.uses.is_some_and(|uses| uses.is_empty() || matches!(uses.last(), Some(Use::Other)));
    let mut is_known = list.count() > 0 && !does_more;
    for mapping in mappings {
        if event.map_or_else(|| mapping.tool.matches(name), |event| event.is_call_to(&mapping.tool)) {
            let (before, content) =
                (list.count(), mapping.content.as_ref().map(|key| json::text(&arguments[key])));
            call.add(&mut list, mapping.kind, &arguments[&mapping.from], content.unwrap_or_default());
            is_known |= list.count() > before && !mapping.stays_unknown;
        }
    }
    if !is_known {
        if !does_more && !call.has_run {
            guess::add(&call, tool.name, &mut list);
        }
        list.unknown();
    }
    list
}
