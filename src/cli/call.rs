//! Implements `hookcage call`, which sends one event through the pipeline and prints the outcome.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, anyhow, bail, ensure};
use serde::Serialize;
use serde_json::{Value, json};

use super::{
    console::{self, Console},
    hook_flags::HookFlags,
    profile::{self, Report},
    status::Status,
};
use crate::{
    pipeline::{
        host::{Host, Options},
        job::Snapshot,
        outcome::{Outcome, Verdict},
        state::session::{Escalations, SessionOptions},
    },
    services::world::Identity,
    store::file,
    types::{
        event::{Event, EventKind},
        fuel, json, keyword,
        text::{self, ShowPath},
    },
};

/// The most input that is read. It is well above the event size limit, so that an oversized event still fails
/// the hook, as it would in an agent.
const INPUT_LIMIT: usize = 8 * json::SIZE_LIMIT;

/// The default agent, session and job name. It is fixed so that fuel use is the same on every run.
const NAME: &str = "call";

/// Send one event through the pipeline and show the outcome
#[derive(clap::Args)]
#[command(after_help = "Example:\n  hookcage call stop --hook builtin:todo-gate --accept-grants\n  \
    hookcage call pre_tool_call --shell 'git push --force' --json")]
pub struct Args {
    #[arg(value_name = "EVENT", help = keyword::alternatives(EventKind::ALL))]
    kind: EventKind,
    /// A file with the event's fields as a JSON object, or - for standard input. Missing fields are filled in
    #[arg(long, value_name = "FILE")]
    event: Option<PathBuf>,
    /// Make the event a call to a shell tool. The command is not run
    #[arg(long, value_name = "COMMAND", allow_hyphen_values = true)]
    shell: Option<String>,
    /// The project's root [default: found from the current folder]
    #[arg(long, value_name = "DIR")]
    workspace: Option<PathBuf>,
    /// The transcript that hooks may read, as JSON lines
    #[arg(long, value_name = "FILE")]
    transcript: Option<PathBuf>,
    /// Write an SVG flame graph of where the Wasm hooks' fuel goes, and list the ten costliest functions
    #[arg(long, value_name = "FILE")]
    profile: Option<PathBuf>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    hooks: HookFlags,
}

#[derive(Serialize)]
struct Printed<'a> {
    #[serde(flatten)]
    outcome: &'a Outcome,
    #[serde(skip_serializing_if = "Option::is_none")]
    profile: Option<Value>,
}

impl Args {
    pub async fn run(self) -> anyhow::Result<Status> {
        self.profile.as_deref().map(profile::check_path).transpose()?;
        let event = self.event()?;
        let cwd = match &self.workspace {
            Some(dir) => dir.canonicalize().ok().filter(|dir| dir.is_dir()).with_context(|| {
                format!("{}: no such folder; --workspace takes the project's root", dir.shown())
            })?,
            None => std::env::current_dir().context("the current folder is gone; give --workspace DIR")?,
        };
        let field_or_default = |key| event.get(key).as_str().unwrap_or(NAME);
        let session_options = SessionOptions {
            id: field_or_default("session").to_owned(),
            workspace: self.workspace,
            escalations: Escalations::Report,
            agent_model: event
                .given
                .get("agent_model")
                .and_then(|model| serde_json::from_value::<Identity>(model.clone()).ok()),
            ..SessionOptions::new(field_or_default("agent"), &cwd)
        };
        let host =
            Host::new(Options { one_shot: true, profiles: self.profile.is_some(), ..self.hooks.options()? })?;
        let snapshot = Snapshot {
            job: field_or_default("job").to_owned(),
            request: event.text("input").to_owned(),
            ..Snapshot::default()
        };
        let job = host.open(session_options, Arc::new(Console)).resume(snapshot, None);
        let errors = job.load_errors(&event).await;
        if !errors.is_empty() {
            bail!(errors.join("\n"));
        }
        let outcome = job.dispatch(event).await;
        let report = self.profile.as_deref().map(|path| Report::new(path, &outcome.calls));
        if self.json {
            console::say_json(&Printed { outcome: &outcome, profile: report.as_ref().map(Report::json) })?
        } else {
            show(&outcome);
            report.iter().for_each(Report::show);
        }
        report.iter().try_for_each(Report::write)?;
        Ok(Status::passing(outcome.verdict == Verdict::Allow))
    }

    fn event(&self) -> anyhow::Result<Event> {
        let mut fields = self.event.as_deref().map(read_object).transpose()?.unwrap_or_else(|| json!({}));
        if let Some(command) = &self.shell {
            ensure!(
                self.kind.is_tool_call(),
                "--shell goes with pre_tool_call, post_tool_call or permission_request"
            );
            if fields.get("tool").is_none() {
                fields["tool"] = format!("{NAME}.shell").into();
            }
            fields["arguments"] = json!({ "command": command });
            fields["actions"] = json!([{ "kind": "shell", "command": command }]);
        }
        let real = |path: &Path| path.canonicalize().with_context(|| format!("cannot read {}", path.shown()));
        let transcript = self.transcript.as_deref().map(real).transpose()?;
        Ok(Event { transcript, ..Event::new(self.kind, fields) })
    }
}

fn read_object(path: &Path) -> anyhow::Result<Value> {
    let (name, bytes) = if path.as_os_str() == "-" {
        ("standard input".to_owned(), file::read_all(std::io::stdin(), 0, INPUT_LIMIT))
    } else {
        // The path may be a pipe, such as the shell's `<(…)`, so it is read as a stream.
        (path.shown(), std::fs::File::open(path).and_then(|open| file::read_all(open, 0, INPUT_LIMIT)))
    };
    let text = text::decode(&bytes.with_context(|| name.clone())?).map_err(|why| anyhow!("{name}: {why}"))?;
    let fix = "an event is a JSON object, like {\"output\": \"Done.\"}";
    let value = json::parse(&text).map_err(|error| anyhow!("{name}: {error}; {fix}"))?;
    ensure!(value.is_object(), "{name}: this is a JSON {}; {fix}", json::type_name(&value));
    Ok(value)
}

fn show(outcome: &Outcome) {
    let width = outcome.calls.iter().map(|call| call.hook.chars().count() + 2).max().unwrap_or(0);
    for call in &outcome.calls {
        let share = match call.fuel.zip(call.fuel_limit) {
            Some((used, limit)) => format!("  used {}", fuel::share_of_limit(used, limit)),
            None => String::new(),
        };
        console::say(call.row(width) + &share);
        let log = call.log.iter().map(|line| format!("[{}] {}", line.channel, line.text));
        for text in call.reason.iter().cloned().chain(log) {
            for line in text.lines() {
                console::say(format!("  | {line}"));
            }
        }
    }
    if outcome.calls.is_empty() {
        console::say("No hook was called. `hookcage list` shows those that run here.");
    }
    console::say(format!("\noutcome: {}", outcome.verdict));
    if outcome.permit {
        console::say("permit: the agent's permission prompt is skipped");
    } else if let Some(reason) = &outcome.permit_reason {
        console::say(format!("no permit here: {reason}"));
    }
    if let Some(value) = &outcome.value {
        console::say(format!("value: {value}"));
    }
    for message in &outcome.messages {
        console::say(format!("the model reads: {message}"));
    }
}
