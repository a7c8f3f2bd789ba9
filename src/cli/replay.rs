//! `hookcage replay`.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    path::{Path, PathBuf},
};

use anyhow::{Context, anyhow, bail, ensure};
use serde_json::{Value, json};

use super::{console, log, status::Status};
use crate::{
    author::cases::runner::Runner,
    config::source::Source,
    history::{
        entry::{self, Entry, Filter},
        replay::{self, Records, Response},
    },
    pipeline::{
        dispatch::recording::Record,
        host::{Host, Options},
    },
    store::{file, home::Home},
    types::text,
    wasm::file::HookFile,
};

const TURN_ON: &str = "events are recorded only with `[log] events = true` in the config";

/// Show a past job from its record, run a new version of a hook on records, or save them as cases
#[derive(clap::Args)]
#[command(after_help = "Example:\n  hookcage replay\n  hookcage replay --hook my-hook/my-hook.wasm\n  \
    hookcage replay --name my-hook --save my-hook/cases")]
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
    /// Run this file, or builtin:NAME, on the records, touching nothing real; list the answers that differ
    #[arg(long, value_name = "FILE")]
    hook: Option<String>,
    /// Write each record into this folder as a case for `hookcage test`
    #[arg(long, value_name = "DIR")]
    save: Option<PathBuf>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

impl Args {
    pub async fn run(mut self) -> anyhow::Result<Status> {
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
        // It stays loaded while each record is played.
        let _program = match &file {
            Some(file) => Some(host.context().runtime().map_err(|why| anyhow!(why))?.load(file).await?),
            None => None,
        };
        let runner = Runner::new(&host, tokio::runtime::Handle::current())?;
        tokio::task::spawn_blocking(move || self.go_through(&host, &runner, file.as_ref())).await?
    }

    fn filter(&self) -> Filter {
        let (jobs, hooks) = (self.job.iter().cloned().collect(), self.name.iter().cloned().collect());
        Filter { sessions: self.session.clone(), jobs, hooks, ..Filter::default() }
    }

    /// The calls of the last job that the filter lets through.
    fn last_job(&self, home: &Home) -> anyhow::Result<Vec<Entry>> {
        let (filter, mut reader, mut last) = (self.filter(), entry::reader(home)?, None);
        while let Some((entry, _)) = reader.next::<Entry>()? {
            last = Some(entry).filter(|entry| filter.accepts(entry)).or(last);
        }
        log::note_skipped(&reader);
        let last = last.context("no such job is in the log; `hookcage log` shows those that are")?;
        let (mut reader, mut calls) = (entry::reader(home)?, Vec::new());
        while let Some((entry, _)) = reader.next::<Entry>()? {
            let is_of_it = entry.job == last.job && entry.session == last.session && filter.accepts(&entry);
            calls.extend(is_of_it.then_some(entry));
        }
        Ok(calls)
    }

    fn show(&self, home: &Home) -> anyhow::Result<()> {
        let calls = self.last_job(home)?;
        let ids: HashSet<&str> = calls.iter().filter_map(|call| call.record.as_deref()).collect();
        let (mut records, mut details) = (Records::open(home)?, HashMap::new());
        while let Some(record) = if details.len() < ids.len() { records.next()? } else { None } {
            if ids.contains(&*record.id) {
                let detail = if self.json { whole(&record) } else { brief(&record).into() };
                details.insert(record.id, detail);
            }
        }
        let detail_of = |call: &Entry| call.record.as_ref().and_then(|id| details.get(id));
        let Some(Entry { job, session, agent, .. }) = calls.first() else {
            bail!("the log has moved on; try again")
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
            let answer = format!("{hook}: {}{mode}, in {}", call.outcome(), log::took(call.micros));
            console::say(format!("  {}", text::one_line(&answer)));
            call.reason
                .iter()
                .flat_map(|reason| reason.lines())
                .for_each(|line| console::say(format!("    | {line}")));
            let details =
                detail_of(call).and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str);
            details.for_each(|line| console::say(format!("    {line}")));
        }
        if details.is_empty() {
            console::say(format!("\nOnly the answers are known: {TURN_ON}."));
        }
        Ok(())
    }

    /// The hooks whose records count. A file stands for those that had its name, or for the only one.
    fn names(&self, home: &Home, file: Option<&HookFile>) -> anyhow::Result<BTreeSet<String>> {
        let (mut records, mut all, mut own) = (Records::open(home)?, BTreeSet::new(), BTreeSet::new());
        let (filter, name) = (self.filter(), file.map(|file| file.manifest.name.to_string()));
        while let Some(record) = records.next()? {
            if filter.accepts_call(&record.session, &record.job, &record.hook) {
                let is_own = name.as_ref().is_none_or(|name| *name == record.hook) || name == record.own_name;
                own.extend(is_own.then(|| record.hook.clone()));
                all.insert(record.hook);
            }
        }
        ensure!(!all.is_empty(), "there is no such record: {TURN_ON}");
        ensure!(
            !own.is_empty() || all.len() == 1,
            "no record is of `{}`; say with --name which hook it is a version of: {}",
            name.unwrap_or_default(),
            Vec::from_iter(all).join(", ")
        );
        Ok(if own.is_empty() { all } else { own })
    }

    fn go_through(&self, host: &Host, runner: &Runner, file: Option<&HookFile>) -> anyhow::Result<Status> {
        let (home, filter) = (&host.context().home, self.filter());
        let (names, mut records) = (self.names(home, file)?, Records::open(home)?);
        let (mut replayed, mut left_out, mut differences, mut saved) = (0, 0, Vec::new(), Vec::new());
        while let Some(record) = records.next()? {
            if !names.contains(&record.hook)
                || !filter.accepts_call(&record.session, &record.job, &record.hook)
            {
                continue;
            }
            if !replay::repeats(&record) {
                left_out += 1;
                continue;
            }
            if let Some(dir) = &self.save {
                saved.extend(save(dir, &record)?);
            }
            let Some(file) = file else { continue };
            let (was, now) = (Response::recorded(&record), replay::play(host, runner, file, &record)?);
            replayed += 1;
            if !was.is_like(&now.said) {
                if !self.json {
                    show_difference(&record, &was, &now.said, &now.notes);
                }
                let Record { id, job, hook, kind, event, .. } = &record;
                differences.push(json!({
                    "record": id, "job": job, "hook": hook, "event": kind, "tool": event.get("tool"),
                    "was": was, "now": now.said, "notes": now.notes,
                }));
            }
        }
        log::note_skipped(&records.0);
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
                dir.display()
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

/// `None` if the case is there already: it may have been edited since.
fn save(dir: &Path, record: &Record) -> anyhow::Result<Option<PathBuf>> {
    let name = |text: &str| crate::types::manifest::Name::lossy(text);
    let path = dir.join(format!("{}-{}-{}.toml", name(&record.hook), record.kind, name(&record.id)));
    if path.exists() {
        return Ok(None);
    }
    file::write_durably(&path, replay::case_text(record)?.as_bytes()).map(|()| Some(path))
}

fn whole(record: &Record) -> Value {
    json!({ "event": record.event, "config": record.rules.config, "replies": record.replies, "value": record.value })
}

fn short(value: &Value) -> String {
    text::one_line(&text::clip_middle(&value.to_string(), 600))
}

/// The lines that say what a call was about.
fn brief(record: &Record) -> Vec<String> {
    let own = ["arguments", "result", "input", "output"].into_iter();
    let mut shown: Vec<(&str, Value)> =
        own.filter_map(|key| Some((key, record.event.get(key)?.clone()))).collect();
    shown.extend(record.value.clone().map(|value| ("new value", value)));
    let mut replies = crate::types::json::fields(json!(record.replies));
    replies.retain(|key, reply| !reply.is_null() && key != "secrets");
    shown.extend((!replies.is_empty()).then(|| ("replies", replies.into())));
    shown.iter().map(|(label, value)| format!("{label}: {}", short(value))).collect()
}

fn show_difference(record: &Record, was: &Response, now: &Response, notes: &[String]) {
    let tool = record.event.get("tool").and_then(Value::as_str).unwrap_or_default();
    console::say(text::one_line(&format!("{} {tool}, in the job {}", record.kind, record.job)));
    brief(record).iter().take(1).for_each(|line| console::say(format!("  {line}")));
    for (label, said) in [("was", was), ("now", now)] {
        let reason =
            said.reason.as_deref().map(|reason| format!(": {}", text::clip(reason, 600))).unwrap_or_default();
        let value = said.value.as_ref().map(|value| format!(" -> {}", short(value))).unwrap_or_default();
        console::say(format!("  {label} {}", text::one_line(&format!("{}{reason}{value}", said.word()))));
    }
    notes
        .iter()
        .take(5)
        .for_each(|note| console::say(format!("  note: {}", text::one_line(&text::clip(note, 300)))));
    console::say("");
}
