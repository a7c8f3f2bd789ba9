//! Implements `hookcage why`, which explains a hold.

use serde_json::json;

use super::{console, status::Status};
use crate::{
    config::locations::Locations,
    pipeline::{
        audit_trail::Effect,
        dispatch::approvals,
        holds::{
            call_scope::Part,
            explanation::{ExplainedCause, Explanation, Way},
            record::{CauseKind, Hold, Owner},
        },
    },
    types::{
        answer::AnswerKind,
        text::{self, one_line},
    },
};

/// How many holds `--list` shows.
const LISTED: usize = 20;

/// Explain the last hold: the call, the hook, its line in the config, and the ways to lift it
#[derive(clap::Args)]
#[command(after_help = "Example:\n  hookcage why\n  hookcage why --list\n  hookcage why 3fa9c21b")]
pub struct Args {
    /// The hold to explain, as `why --list`, `approve` or `log` shows it
    id: Option<String>,
    /// List the latest holds with their ids, newest last
    #[arg(long, conflicts_with = "id")]
    list: bool,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self) -> anyhow::Result<Status> {
        let home = Locations::home();
        let mut holds = match &self.id {
            Some(id) => vec![Hold::find(&home, id)?],
            None => Hold::all(&home),
        };
        holds.truncate(if self.list { LISTED } else { 1 });
        let pending = approvals::pending(&home);
        let is_pending = |hold: &Hold| pending.iter().any(|approval| approval.id == hold.id);
        let explained =
            Vec::from_iter(holds.iter().rev().map(|hold| Explanation::of(&home, hold, is_pending(hold))));
        match (self.json, self.list) {
            (true, true) => console::say_json(&json!({ "holds": explained }))?,
            (true, false) => console::say_json(&json!({ "hold": explained.first() }))?,
            _ if explained.is_empty() => {
                console::say("No hold is recorded. `hookcage log` shows every hook call.")
            }
            (false, true) => explained.iter().for_each(show_row),
            (false, false) => explained.iter().for_each(show),
        }
        Ok(Status::Success)
    }
}

fn fate(hold: &Explanation) -> &'static str {
    let is_change = hold.hooks.iter().all(|cause| cause.answer == Some(AnswerKind::Modify));
    match hold.effect {
        _ if hold.pending => "waits for your approval",
        Effect::Obeyed if hold.event.is_stop() => "sent the model back to work",
        Effect::Obeyed if is_change => "denied, since the agent cannot apply a hook's change",
        Effect::Obeyed => "denied",
        Effect::Asked => "put to you",
        Effect::Approved => "approved",
        Effect::Refused => "not approved",
        Effect::Ignored => "not held, since the agent cannot honour that",
    }
}

fn time(hold: &Explanation) -> String {
    one_line(&hold.time.get(..19).unwrap_or(hold.time).replace('T', " "))
}

fn show_row(hold: &Explanation) {
    let hooks = Vec::from_iter(hold.hooks.iter().map(|cause| cause.hook)).join(", ");
    let first = hold.hooks.iter().find_map(|cause| cause.call.first());
    let what = first.map_or(hold.tool.unwrap_or(hold.event.name()), |part| &part.text);
    console::say(one_line(&format!(
        "{}  {}  {hooks}: {}  {}",
        hold.id,
        time(hold),
        fate(hold),
        text::clip(what, 120)
    )));
}

/// Prints a labelled text. Its further lines are marked, so that it cannot imitate another row.
pub fn show_field(label: &str, text: &str) {
    for (index, line) in text.split('\n').enumerate() {
        console::say(if index == 0 {
            format!("  {label:<10}{line}")
        } else {
            format!("  {:>9} {line}", "|")
        });
    }
}

pub fn show_call(call: &[Part]) {
    call.iter().for_each(|part| show_field(part.kind.name(), &part.text));
}

fn show(hold: &Explanation) {
    console::say(format!("Hold {}: {}", one_line(hold.id), fate(hold)));
    show_field("when", &format!("{} UTC, under {}", time(hold), one_line(hold.agent)));
    show_field("in", hold.workspace);
    let tool = hold.tool.map(|tool| format!(" of {}", one_line(tool))).unwrap_or_default();
    show_field("event", &format!("{}{tool}", hold.event));
    let call = hold.hooks.first().map(|cause| cause.call).unwrap_or_default();
    if call.is_empty() && hold.tool.is_some() {
        show_field(
            "call",
            "not recorded: `[log] subjects` is off, or a file of `[secrets]` could not be read",
        );
    }
    show_call(call);
    for cause in &hold.hooks {
        console::say(format!("\n{}", heading(cause)));
        if cause.call != call {
            show_call(cause.call);
        }
        show_cause(cause);
    }
}

fn heading(cause: &ExplainedCause) -> String {
    let did = match (cause.failure, cause.answer) {
        (Some(failure), _) => format!("failed ({failure}), which counts as a hold"),
        (None, Some(AnswerKind::Escalate)) => "asked".to_owned(),
        (None, Some(AnswerKind::Text)) => "objected".to_owned(),
        (None, Some(AnswerKind::Modify)) => "changed it".to_owned(),
        (None, _) => "denied it".to_owned(),
    };
    match cause.kind {
        CauseKind::Hook => format!("Hook {} {did}", one_line(cause.hook)),
        CauseKind::DeniedTool => "[tools] deny lists the tool".to_owned(),
        CauseKind::Placeholder => "The call has a secret's placeholder in it".to_owned(),
        CauseKind::UnreadableConfig => "A config cannot be read, and it may have guards".to_owned(),
    }
}

fn show_cause(cause: &ExplainedCause) {
    if cause.kind != CauseKind::DeniedTool {
        show_field("reason", cause.reason.trim());
    }
    if let Some(config) = cause.config {
        let owner = match cause.owner {
            Owner::Managed => "managed",
            Owner::User => "your own",
            Owner::Project => "the project's",
            Owner::Untrusted => "not trusted",
        };
        let place = |line: Option<usize>| {
            format!("{config}{}", line.map(|line| format!(":{line}")).unwrap_or_default())
        };
        if cause.rules.is_empty() {
            show_field("config", &format!("{} ({owner})", place(cause.line)));
        }
        for rule in &cause.rules {
            let name = rule.name.map(|name| format!("{name}, ")).unwrap_or_default();
            show_field("rule", &format!("{name}{} ({owner})", place(rule.line)));
        }
    }
    let width = cause.ways.iter().filter_map(|way| way.command.as_ref()).map(String::len).max().unwrap_or(0);
    for (index, Way { command, text }) in cause.ways.iter().enumerate() {
        let command = command.as_ref().map(|command| format!("{command:width$}  ")).unwrap_or_default();
        show_field(if index == 0 { "to lift" } else { "" }, &format!("{command}{text}"));
    }
}
