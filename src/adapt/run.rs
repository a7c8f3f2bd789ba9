//! Runs the single event of an `adapt` process through the pipeline, and loads and saves the session's state.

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
    config::{file::Via, locations::Caller},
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
    types::{
        digest::{self, Digest},
        event::{Event, EventKind},
        id::fresh_id,
        mutex::locked,
    },
};

pub struct Invocation {
    pub agent: Agent,
    /// The agent's name for the event, used if the payload has none.
    pub event: Option<String>,
    /// The scope of the settings file that ran this command. An event that arrives through two files is
    /// handled once.
    pub scope: String,
    pub home: Option<PathBuf>,
    pub deadline: Option<Duration>,
    /// The host's options, or an error that says which flag is wrong.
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
    let options =
        Options { one_shot: true, home: invocation.home, ..invocation.options.map_err(|why| anyhow!(why))? };
    let host = Host::started_by(Caller::Agent, &cwd, options);
    if payload.is_outside_job() {
        return Ok(Reply::default());
    }
    let mut event = payload.event();
    event.deadline = Some(deadline);
    let path = session_file::path(&host.context().home, payload.sender, payload.session());
    let digests = field_digests(&event);
    let (key, source) = (key_of(&digests), format!("{} {}", invocation.agent, invocation.scope));
    let (stored, is_persisted) = match arrive(&path, &key, &source, &payload, deadline).await {
        Ok(Ok(file)) => (file, true),
        Ok(Err(hold)) => return Ok(Reply { hold, ..Reply::default() }),
        Err(error) => {
            notices
                .tell(&format!("This session cannot be recorded, so stop hooks are not obeyed: {error:#}"));
            (SessionFile::default(), false)
        }
    };
    let is_echo = payload.agent_event == AgentEvent::Prompt
        && stored.objection.as_ref().is_some_and(|objection| payload.prompt().contains(objection));
    let is_new_job = payload.agent_event == AgentEvent::Prompt && !is_echo;
    let session = open_session(&host, &payload, &stored, notices.clone());
    let snapshot = stored.into_snapshot();
    session.restore(&snapshot);
    let job = if is_new_job {
        session.job(payload.prompt())
    } else {
        session.resume(snapshot, Some(&event).filter(|event| event.kind.is_tool_call()))
    };
    if is_new_job && let Some(notice) = wiring::missing(job.hook_set(), session.workspace(), payload.sender) {
        session.tell_once(&notice);
    }
    let kind = event.kind;
    let mut reply = match kind {
        _ if is_echo => Reply::default(),
        EventKind::Stop => stop(&job, event, is_persisted).await,
        _ => decide(&job, event, capabilities.asks && payload.agent_event == AgentEvent::BeforeTool).await,
    };
    let changed = reply.value.as_ref().map(|value| {
        let is_new = |field| kind.value_key() == Some(field);
        key_of(&digests.map(|(field, old)| (field, if is_new(field) { Digest::of_json(value) } else { old })))
    });
    if is_persisted {
        let saved = session_file::update(&path, |file| {
            file.answer(&key, &reply.hold, changed);
            save(file, job.snapshot(), &payload, &reply, is_new_job);
        });
        // If the objection cannot be counted against the stop budget, it could repeat for ever, so drop it.
        if saved.await.is_err() && payload.agent_event == AgentEvent::Stop {
            reply.hold = Hold::None;
        }
    }
    reply.notices = std::mem::take(&mut locked(&notices.0));
    // The process is about to exit, so running the job's destructors would only waste time.
    std::mem::forget(job);
    Ok(reply)
}

/// The digests of the fields that identify an event.
type FieldDigests = [(&'static str, Digest); 4];

/// Hashes the fields that identify an event. The tool's name is left out because it differs between dialects,
/// and a duplicate may arrive in another dialect.
fn field_digests(event: &Event) -> FieldDigests {
    ["event", "arguments", "input", "result"].map(|field| (field, Digest::of_json(event.get(field))))
}

fn key_of(digests: &FieldDigests) -> String {
    digest::key(&digests.each_ref().map(|(_, digest)| &digest.0[..]))
}

/// Registers the event in the session file and returns the file's contents. If the event is a duplicate, the
/// inner error holds the answer that the original got.
async fn arrive(
    path: &Path,
    key: &str,
    source: &str,
    payload: &Payload,
    deadline: Instant,
) -> anyhow::Result<Result<SessionFile, Hold>> {
    // The process that got the original may have been killed. Wait for it only half of the remaining time, so
    // that this process can still run the hooks.
    let wait_until = Instant::now() + deadline.saturating_duration_since(Instant::now()) / 2;
    loop {
        let arrived = session_file::update(path, |file| {
            file.began_in.get_or_insert_with(|| payload.cwd());
            file.job.get_or_insert_with(|| fresh_id("job"));
            file.model = payload.model().or(file.model.take());
            (file.arrive(key, source), file.clone())
        });
        match arrived.await? {
            (Arrival::Duplicate(hold), _) => return Ok(Err(hold)),
            (Arrival::InProgress, _) if Instant::now() < wait_until => {
                tokio::time::sleep(Duration::from_millis(10)).await
            }
            (_, file) => return Ok(Ok(file)),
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
            file.changed.clear();
            (file.budget, file.objection, file.spent) = (snapshot.budget, None, Default::default());
        }
        _ => {}
    }
    file.spent.extend(snapshot.spent);
    file.changed.extend(snapshot.changed);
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
