//! Implements `hookcage replay`, which shows a past job, reruns recorded calls, or saves them as test cases.

mod sessions;

use std::{
    collections::{HashMap, HashSet},
    path::PathBuf,
};

use anyhow::{anyhow, bail};
use serde_json::{Value, json};

use super::{console, log, status::Status};
use crate::{
    author::cases::runner::Runner,
    config::source::Source,
    history::{
        entry::{Entry, Filter},
        replay::{self, Records, Response, TURN_ON},
    },
    pipeline::{
        dispatch::recording::CallRecord,
        host::{Host, Options},
    },
    store::home::Home,
    types::text::{self, ShowPath},
    wasm::file::HookFile,
};

/// Try today's hooks on past sessions, show a past job, or run a new version of a hook on recorded calls
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  hookcage replay --sessions --config new.toml --since 30d\n  hookcage replay\n  \
    hookcage replay --hook my-hook/my-hook.wasm\n  \
    hookcage replay --name my-hook --save my-hook/cases"
)]
pub struct Args {
    /// A job's id, as `hookcage log` shows it [default: the last job; with --hook or --save, all]
    job: Option<String>,
    /// The same as JOB
    #[arg(long = "job", value_name = "ID", conflicts_with = "job")]
    job_flag: Option<String>,
    /// Only this session
    #[arg(long, value_name = "ID")]
    session: Vec<String>,
    /// Only the calls of this hook [default: with --hook, those of the hook that it is a version of]
    #[arg(long, value_name = "NAME")]
    name: Option<String>,
    /// Run this file or builtin:NAME on the records, without side effects, and list the answers that differ
    #[arg(long, value_name = "FILE")]
    hook: Option<String>,
    /// Write each record into this folder as a case for `hookcage test`
    #[arg(long, value_name = "DIR")]
    save: Option<PathBuf>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    past: sessions::Args,
}

impl Args {
    pub async fn run(mut self) -> anyhow::Result<Status> {
        if self.past.sessions.is_some() {
            let filter = self.filter();
            return Box::pin(self.past.run(|id| filter.accepts_call(id, "", ""), self.json)).await;
        }
        self.job = self.job.or(self.job_flag.take());
        let host = Host::new(Options::default())?;
        if self.hook.is_none() && self.save.is_none() {
            return self.show(&host.context().home).map(|()| Status::Success);
        }
        let file = self
            .hook
            .as_ref()
            .map(|hook| HookFile::open(&host.context().home, &Source::from_argument(hook)))
            .transpose()?;
        // Holding the program keeps it loaded while all the records are replayed.
        let _program = match &file {
            Some(file) => Some(host.context().runtime().map_err(|why| anyhow!(why))?.load(file).await?),
            None => None,
        };
        let runner = Runner::new(&host, tokio::runtime::Handle::current())?;
        tokio::task::spawn_blocking(move || self.replay_all(&host, &runner, file.as_ref())).await?
    }

    fn filter(&self) -> Filter {
        let (jobs, hooks) = (self.job.iter().cloned().collect(), self.name.iter().cloned().collect());
        Filter { sessions: self.session.clone(), jobs, hooks, ..Filter::default() }
    }

    fn show(&self, home: &Home) -> anyhow::Result<()> {
        let (calls, skipped) = replay::last_job(home, &self.filter())?;
        log::note_skipped(skipped);
        let ids: HashSet<&str> = calls.iter().filter_map(|call| call.record.as_deref()).collect();
        let (mut records, mut details) = (Records::open(home)?, HashMap::new());
        while let Some(record) = if details.len() < ids.len() { records.next()? } else { None } {
            if ids.contains(&*record.id) {
                let detail = if self.json { record_json(&record) } else { record_lines(&record).into() };
                details.insert(record.id, detail);
            }
        }
        let detail_of = |call: &Entry| call.record.as_ref().and_then(|id| details.get(id));
        let Some(Entry { job, session, agent, .. }) = calls.first() else {
            bail!("no such job is in the log; `hookcage log` shows those that are")
        };
        if self.json {
            let with_record = |call: &Entry| {
                let mut shown = json!(call);
                shown["recorded"] = detail_of(call).cloned().unwrap_or_default();
                shown
            };
            let calls: Value = calls.iter().map(with_record).collect();
            return console::say_json(
                &json!({ "job": job, "session": session, "agent": agent, "calls": calls }),
            );
        }
        console::say(text::one_line(&format!("Job {job} of the session {session}, under {agent}")));
        for call in &calls {
            let Entry { time, event, hook, .. } = call;
            let (tool, mode) =
                (call.tool.as_deref().unwrap_or_default(), if call.monitor { " (monitor)" } else { "" });
            console::say(format!("\n{}", text::one_line(&format!("{time}  {event} {tool}"))));
            let answer = format!("{hook}: {}{mode}, in {}", call.outcome(), log::format_micros(call.micros));
            console::say(format!("  {}", text::one_line(&answer)));
            for line in call.reason.as_deref().unwrap_or_default().lines() {
                console::say(format!("    | {line}"));
            }
            let details =
                detail_of(call).and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str);
            for line in details {
                console::say(format!("    {line}"));
            }
        }
        if details.is_empty() {
            console::say(format!("\nOnly the answers are known: {TURN_ON}."));
        }
        Ok(())
    }

    fn replay_all(&self, host: &Host, runner: &Runner, file: Option<&HookFile>) -> anyhow::Result<Status> {
        let (home, filter) = (&host.context().home, self.filter());
        let (names, mut records) = (replay::hook_names(home, &filter, file)?, Records::open(home)?);
        let (mut replayed, mut left_out, mut differences, mut saved) = (0, 0, Vec::new(), Vec::new());
        while let Some(record) = records.next()? {
            if !names.contains(&record.hook)
                || !filter.accepts_call(&record.session, &record.job, &record.hook)
            {
                continue;
            }
            if !replay::is_replayable(&record) {
                left_out += 1;
                continue;
            }
            if let Some(dir) = &self.save {
                saved.extend(replay::save_case(dir, &record)?);
            }
            let Some(file) = file else { continue };
            let (was, now) = (Response::recorded(&record), replay::play(host, runner, file, &record)?);
            replayed += 1;
            if !was.is_equivalent(&now.response) {
                if !self.json {
                    show_difference(&record, &was, &now.response, &now.notes);
                }
                let CallRecord { id, job, hook, kind, event, .. } = &record;
                differences.push(json!({
                    "record": id, "job": job, "hook": hook, "event": kind, "tool": event.get("tool"),
                    "was": was, "now": now.response, "notes": now.notes,
                }));
            }
        }
        log::note_skipped(records.0.total_skipped());
        let status = Status::passing(differences.is_empty());
        if self.json {
            let report = json!({ "replayed": replayed, "left_out": left_out, "differences": differences, "saved": saved });
            return console::say_json(&report).map(|()| status);
        }
        if file.is_some() {
            console::say(format!(
                "{} replayed, {} different.",
                text::count(replayed, "call"),
                differences.len()
            ));
        }
        if let Some(dir) = &self.save {
            let cases = text::count(saved.len(), "new case");
            console::say(format!(
                "Saved {cases} in {}. They hold real events: read them before you share them.",
                dir.shown()
            ));
        }
        if left_out > 0 {
            let calls = text::count(left_out, "call");
            console::say(format!(
                "Left out {calls}: the hook did not load or ran out of time, or the record is not whole."
            ));
        }
        Ok(status)
    }
}

fn record_json(record: &CallRecord) -> Value {
    json!({ "event": record.event, "config": record.rules.config, "replies": record.replies, "value": record.value })
}

fn clipped_json(value: &Value) -> String {
    text::one_line(&text::clip_middle(&value.to_string(), 600))
}

/// Returns short lines with a call's main event fields, its new value and the host's replies.
fn record_lines(record: &CallRecord) -> Vec<String> {
    let keys = ["arguments", "result", "input", "output"].into_iter();
    let mut shown: Vec<(&str, Value)> =
        keys.filter_map(|key| Some((key, record.event.get(key)?.clone()))).collect();
    shown.extend(record.value.clone().map(|value| ("new value", value)));
    let mut replies = crate::types::json::fields(json!(record.replies));
    replies.retain(|key, reply| !reply.is_null() && key != "secrets");
    shown.extend((!replies.is_empty()).then(|| ("replies", replies.into())));
    shown.iter().map(|(label, value)| format!("{label}: {}", clipped_json(value))).collect()
}

fn show_difference(record: &CallRecord, was: &Response, now: &Response, notes: &[String]) {
    let tool = record.event.get("tool").and_then(Value::as_str).unwrap_or_default();
    console::say(text::one_line(&format!("{} {tool}, in the job {}", record.kind, record.job)));
    if let Some(line) = record_lines(record).first() {
        console::say(format!("  {line}"));
    }
    for (label, response) in [("was", was), ("now", now)] {
        let reason = response
            .reason
            .as_deref()
            .map(|reason| format!(": {}", text::clip(reason, 600)))
            .unwrap_or_default();
        let value =
            response.value.as_ref().map(|value| format!(" -> {}", clipped_json(value))).unwrap_or_default();
        let answer = format!("{}{}", response.word(), if response.permit { " with a permit" } else { "" });
        console::say(format!("  {label} {}", text::one_line(&format!("{answer}{reason}{value}"))));
    }
    for note in notes.iter().take(5) {
        console::say(format!("  note: {}", text::one_line(&text::clip(note, 300))));
    }
    console::say("");
}
