//! One event's way through the pipeline, in a process that has no other.

use std::{
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use anyhow::anyhow;
use serde_json::json;

use super::{
    payload::Payload,
    session_file::{self, Arrival, SessionFile},
};
use crate::{
    config::{
        file::Via,
        layers::{real_path, workspace_of},
        variables,
    },
    dialects::{
        agent::Agent,
        dialect::Capabilities,
        event::AgentEvent,
        reply::{Hold, Reply},
    },
    pipeline::{
        host::{Host, Options},
        job::{Job, Snapshot},
        outcome::Verdict,
        person::Person,
        session::Session,
        state::session::{Escalations, SessionOptions},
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
    let path = session_file::path(&host.context().home, payload.sender, payload.session());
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
    let session = open_session(&host, &payload, &before, notices.clone());
    let snapshot = before.into_snapshot();
    session.restore(&snapshot);
    let job = if is_new_job {
        session.job(payload.prompt())
    } else {
        session.resume(snapshot, Some(&event).filter(|event| event.kind.is_tool_call()))
    };
    for notice in &ignored {
        session.tell_once(notice);
    }
    if is_new_job && let Some(notice) = wiring::missing(job.hook_set(), session.workspace(), payload.sender) {
        session.tell_once(&notice);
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
            save(record, job.snapshot(), &payload, &reply, is_new_job);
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

fn open_session(host: &Host, payload: &Payload, saved: &SessionFile, person: Arc<Notices>) -> Session {
    let options = SessionOptions {
        id: payload.session().to_owned(),
        began_in: saved.began_in.clone(),
        agent_model: saved.model.clone(),
        escalations: Escalations::Report,
        ..SessionOptions::new(payload.sender.name(), &payload.cwd())
    };
    host.open(options, person)
}

/// Writes back only what this event changed, since other events of the session may have run meanwhile.
fn save(file: &mut SessionFile, snapshot: Snapshot, payload: &Payload, reply: &Reply, is_new_job: bool) {
    file.told.extend(snapshot.told.iter().cloned());
    if file.told.len() > 256 {
        file.told = snapshot.told;
    }
    match (payload.agent_event, &reply.hold) {
        (AgentEvent::Stop, Hold::Block(objection)) => {
            (file.budget, file.objection) = (snapshot.budget, Some(objection.clone()))
        }
        (event, _) if event.kind().is_tool_call() => file.budget.note_tool_call(),
        _ if is_new_job => {
            (file.job, file.request) = (Some(snapshot.job), snapshot.request);
            (file.budget, file.objection, file.spent) = (snapshot.budget, None, Default::default());
        }
        _ => {}
    }
    file.spent.extend(snapshot.spent);
}

async fn decide(job: &Job, event: Event, can_ask: bool) -> Reply {
    let mut outcome = job.dispatch(event).await;
    if !can_ask || job.settings().via == Some(Via::Queue) {
        outcome = job.hold_for_approval(outcome);
    }
    let hold = match (outcome.take_hold_reason(), outcome.verdict) {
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
