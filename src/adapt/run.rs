//! One event's way through the pipeline, in a process that has no other.

use std::{
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use anyhow::anyhow;
use serde_json::json;

use super::{
    answer::{Hold, Reply},
    dialect::{Agent, AgentEvent, Capabilities},
    payload::Payload,
    session_file::{self, Arrival, SessionFile},
};
use crate::{
    config::{
        file::Via,
        layers::{real_path, workspace_of},
        variables,
    },
    pipeline::{
        approvals,
        host::{Host, Options},
        job::Job,
        outcome::Verdict,
        person::Person,
        session::{Escalations, SessionOptions},
    },
    setup::wiring,
    store::home::{self, Home},
    types::{
        digest::{self, Digest},
        event::{Event, EventKind},
        id::fresh_id,
        mutex::locked,
    },
};

pub struct Invocation {
    pub agent: Agent,
    /// The agent's name for the event, for payloads that do not say.
    pub event: Option<String>,
    /// Which settings file fired. Two that fire for one event count once.
    pub scope: String,
    pub home: Option<PathBuf>,
    pub deadline: Option<Duration>,
    /// The error says which flag is wrong.
    pub options: Result<Options, String>,
}

#[derive(Default)]
struct Notices(Mutex<Vec<String>>);

impl Person for Notices {
    fn tell(&self, notice: &str) {
        locked(&self.0).push(notice.to_owned());
    }
}

pub async fn run(
    invocation: Invocation,
    payload: Payload,
    capabilities: Capabilities,
    deadline: Instant,
) -> anyhow::Result<Reply> {
    let (notices, cwd) = (Arc::new(Notices::default()), payload.cwd());
    let mut ignored = Vec::new();
    let mut options = Options { one_shot: true, ..invocation.options.map_err(|why| anyhow!(why))? };
    options.config = options.config.or_else(|| outside_workspace("HOOKCAGE_CONFIG", &cwd, &mut ignored));
    let home = invocation.home.or_else(|| outside_workspace("HOOKCAGE_HOME", &cwd, &mut ignored));
    let host = Host::at(home.as_deref().map_or_else(Home::conventional, Home::at), options)?;
    if payload.is_aside() {
        return Ok(Reply::default());
    }
    let mut event = payload.event();
    event.deadline = Some(deadline);
    let path = session_file::path(&host.context().home, payload.speaker, payload.session());
    let parts = parts_of(&event);
    let (key, source) = (key_of(&parts), format!("{} {}", invocation.agent, invocation.scope));
    let (before, is_kept) = match arrive(&path, &key, &source, &payload, deadline).await {
        Ok(Ok(record)) => (record, true),
        Ok(Err(hold)) => return Ok(Reply { hold, ..Reply::default() }),
        Err(error) => {
            notices
                .tell(&format!("This session cannot be recorded, so stop hooks are not obeyed: {error:#}"));
            (SessionFile::default(), false)
        }
    };
    let is_echo = payload.agent_event == AgentEvent::Prompt
        && before.objection.as_ref().is_some_and(|said| payload.prompt().contains(said));
    let is_new_job = payload.agent_event == AgentEvent::Prompt && !is_echo;
    let job = job(&host, &payload, &event, &before, is_new_job, notices.clone());
    ignored.iter().for_each(|notice| job.0.session.tell_once("", notice));
    if is_new_job {
        wiring::missing(&job, payload.speaker).iter().for_each(|notice| job.0.session.tell_once("", notice));
    }
    let kind = event.kind;
    let mut reply = match kind {
        _ if is_echo => Reply::default(),
        EventKind::Stop => stop(&job, event, is_kept).await,
        _ => decide(&job, event, capabilities.asks && payload.agent_event == AgentEvent::BeforeTool).await,
    };
    let changed = reply.value.as_ref().map(|value| {
        let is_new = |field| kind.value_key() == Some(field);
        key_of(&parts.map(|(field, old)| (field, if is_new(field) { Digest::of_json(value) } else { old })))
    });
    if is_kept {
        let left = session_file::update(&path, |record| {
            record.answer(&key, &reply.hold, changed);
            leave(record, &job, &payload, &reply, is_new_job);
        });
        // An objection that is not counted could be made for ever.
        if left.await.is_err() && payload.agent_event == AgentEvent::Stop {
            reply.hold = Hold::None;
        }
    }
    reply.notices = std::mem::take(&mut locked(&notices.0));
    // The process ends next, and frees all of it at once.
    std::mem::forget(job);
    Ok(reply)
}

/// A project can set variables for its agent, and must not choose its own guards that way.
fn outside_workspace(variable: &str, cwd: &Path, notices: &mut Vec<String>) -> Option<PathBuf> {
    let path = real_path(Path::new(&variables::plain(variable)?));
    let project = variables::plain("CLAUDE_PROJECT_DIR").map(|dir| real_path(Path::new(&dir)));
    let roots = project.into_iter().chain([workspace_of(&Home::conventional(), cwd)]);
    let mut roots = roots.filter(|root| !real_path(&home::user_dir()).starts_with(root));
    if roots.any(|root| path.starts_with(root)) {
        notices.push(format!(
            "{variable} points into the workspace, so it is ignored. `hookcage trust` runs a project's hooks."
        ));
        return None;
    }
    Some(path)
}

/// The digests of the fields by which an event is known.
type Parts = [(&'static str, Digest); 4];

/// The same for an event in whichever dialect it comes, so tools' names are left out.
fn parts_of(event: &Event) -> Parts {
    ["event", "arguments", "input", "result"].map(|field| (field, Digest::of_json(event.get(field))))
}

fn key_of(parts: &Parts) -> String {
    digest::key(&parts.each_ref().map(|(_, digest)| &digest.0[..]))
}

/// The record as it stands, or the answer that the event's twin got.
async fn arrive(
    path: &Path,
    key: &str,
    source: &str,
    payload: &Payload,
    deadline: Instant,
) -> anyhow::Result<Result<SessionFile, Hold>> {
    // The first process may have been killed, so the wait for it leaves time to do its work.
    let patience = Instant::now() + deadline.saturating_duration_since(Instant::now()) / 2;
    loop {
        let arrived = session_file::update(path, |record| {
            record.began_in.get_or_insert_with(|| payload.cwd());
            record.job.get_or_insert_with(|| fresh_id("job"));
            record.model = payload.model().or(record.model.take());
            (record.arrive(key, source), record.clone())
        });
        match arrived.await? {
            (Arrival::Twin(hold), _) => return Ok(Err(hold)),
            (Arrival::Early, _) if Instant::now() < patience => {
                tokio::time::sleep(Duration::from_millis(10)).await
            }
            (_, record) => return Ok(Ok(record)),
        }
    }
}

fn job(
    host: &Host,
    payload: &Payload,
    event: &Event,
    record: &SessionFile,
    is_new: bool,
    person: Arc<Notices>,
) -> Job {
    let session_options = SessionOptions {
        id: payload.session().to_owned(),
        began_in: record.began_in.clone(),
        agent_model: record.model.clone(),
        escalations: Escalations::Report,
        ..SessionOptions::new(payload.speaker.name(), &payload.cwd())
    };
    let session = host.open(session_options, person);
    {
        let mut memory = session.0.memory();
        (memory.budget, memory.told) = (record.budget, record.told.clone());
    }
    if is_new {
        return session.job(payload.prompt());
    }
    let id = record.job.clone().unwrap_or_else(|| fresh_id("job"));
    let job = session.resume(id, &record.request, Some(event).filter(|event| event.kind.is_tool_call()));
    locked(&job.0.spent_before).clone_from(&record.spent);
    job
}

/// Writes back only what this event changes, since others of the session may have run meanwhile.
fn leave(record: &mut SessionFile, job: &Job, payload: &Payload, reply: &Reply, is_new_job: bool) {
    let memory = job.0.session.memory();
    record.told.extend(memory.told.iter().cloned());
    if record.told.len() > 256 {
        record.told.clone_from(&memory.told);
    }
    match (payload.agent_event, &reply.hold) {
        (AgentEvent::Stop, Hold::Block(objection)) => {
            (record.budget, record.objection) = (memory.budget, Some(objection.clone()))
        }
        (AgentEvent::BeforeTool | AgentEvent::AfterTool | AgentEvent::AfterToolFailure, _) => {
            record.budget.sent_back = false
        }
        _ if is_new_job => {
            (record.job, record.request) = (Some(job.0.id.clone()), locked(&job.0.request).clone());
            (record.budget, record.objection, record.spent) = (memory.budget, None, Default::default());
        }
        _ => {}
    }
    record.spent.extend(job.0.spent());
}

async fn decide(job: &Job, event: Event, can_ask: bool) -> Reply {
    let mut outcome = job.dispatch(event).await;
    if !can_ask || job.settings().via == Some(Via::Queue) {
        outcome = approvals::hold(&job.0, outcome);
    }
    let hold = match (outcome.take_hold(), outcome.verdict) {
        (Some(question), Verdict::Escalate) => Hold::Ask(question),
        (Some(why), _) => Hold::Block(why),
        (None, _) => Hold::None,
    };
    Reply { hold, value: outcome.value, advice: outcome.messages, notices: Vec::new() }
}

async fn stop(job: &Job, event: Event, is_counted: bool) -> Reply {
    let end = Event {
        deadline: event.deadline,
        ..Event::new(EventKind::JobEnd, json!({ "output": event.get("output") }))
    };
    let outcome = job.dispatch(event).await;
    if outcome.verdict == Verdict::Object && is_counted {
        return Reply { hold: Hold::Block(outcome.messages.join("\n")), ..Reply::default() };
    }
    job.watch_end(end).await;
    Reply::default()
}
