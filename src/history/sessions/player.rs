//! Sends the steps of past sessions through the pipeline of a host that changes nothing.

use std::{
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
    time::SystemTime,
};

use anyhow::Context;
use indexmap::{IndexMap, IndexSet};
use serde_json::{Value, json};

use super::{
    find::PastSession,
    records::is_compressed,
    report::{Judged, Place, Report},
    seen::Seen,
    timeline::Timeline,
};
use crate::{
    adapt::payload::Payload,
    config::project::{real_path, root_of},
    dialects::{agent::Agent, event::AgentEvent, past_sessions::steps::Step},
    history::project::Project,
    pipeline::{
        host::Host,
        job::Job,
        outcome::Verdict,
        person::Person,
        state::{
            dry_run::DryRun,
            job::REQUEST_LIMIT,
            session::{Escalations, SessionOptions},
        },
    },
    types::{
        event::Event,
        id::fresh_id,
        json,
        mutex::locked,
        text::{self, ShowPath},
    },
};

/// For how many folders the hooks stay loaded.
const JOBS_LIMIT: usize = 16;

const NOTICES_LIMIT: usize = 32;

/// Selects the steps that count.
pub struct Selection {
    pub since: Option<SystemTime>,
    pub project: Option<Project>,
}

pub struct Player<'a> {
    host: &'a Host,
    dry_run: &'a DryRun,
    selection: Selection,
    seen: Seen,
    /// A job for each agent, folder in which a session began and folder of a call. The last one used is at the end.
    jobs: IndexMap<(Agent, PathBuf, PathBuf), Job>,
    notices: Arc<Notices>,
    report: Report,
}

/// What `adapt` would keep in the session's file.
#[derive(Default)]
struct Progress {
    began_in: Option<PathBuf>,
    job: String,
    request: String,
    /// The session's latest mode, for a step whose transcript does not say.
    permission_mode: Value,
    is_counted: bool,
    has_lost_folder: bool,
}

impl<'a> Player<'a> {
    pub fn new(host: &'a Host, selection: Selection, report: Report) -> anyhow::Result<Self> {
        let dry_run = host.dry_run().context("past sessions need a host that changes nothing")?;
        let seen = Seen::new().context("cannot make a temporary file; check TMPDIR")?;
        Ok(Self { host, dry_run, selection, seen, jobs: IndexMap::new(), notices: Arc::default(), report })
    }

    pub async fn play(&mut self, session: &PastSession) -> anyhow::Result<()> {
        let since = self.selection.since;
        let is_early = |time: SystemTime| since.is_some_and(|since| time < since);
        if session.transcripts.iter().all(|transcript| transcript.modified.is_some_and(is_early)) {
            return Ok(());
        }
        let mut timeline = Timeline::new(session);
        let mut progress =
            Progress { job: fresh_id("job"), permission_mode: "default".into(), ..Progress::default() };
        while let Some((step, transcript)) = timeline.next(&mut self.report.skipped) {
            // A signal is noticed only at an await that yields.
            tokio::task::coop::consume_budget().await;
            let is_new =
                self.seen.insert(&step.key).context("cannot write a temporary file; check TMPDIR")?;
            let cwd = Path::new(json::text(&step.payload()["cwd"]));
            if !cwd.is_absolute() {
                self.report
                    .skipped
                    .unknown_lines
                    .add(|| format!("{}: a step names no folder", transcript.shown()));
                continue;
            }
            let is_here = self.is_here(progress.began_in.get_or_insert_with(|| cwd.to_owned()), cwd);
            let counts = is_here && !is_early(step.time);
            if !is_new {
                self.report.repeated += u64::from(counts);
            } else if is_here {
                // A step from before `--since` is played too, because a later one may come `after` it.
                self.play_step(session, &mut progress, step, transcript, counts).await;
            }
        }
        self.report.sessions += u64::from(progress.is_counted);
        self.report.sessions_without_folder += u64::from(progress.has_lost_folder);
        self.dry_run.end_session();
        Ok(())
    }

    /// Checks a step against `--here`. In a folder of no project, it belongs to the project in which its session began.
    fn is_here(&self, began_in: &Path, cwd: &Path) -> bool {
        self.selection.project.as_ref().is_none_or(|project| {
            project.contains(&real_path(cwd))
                || project.contains(&real_path(began_in)) && root_of(&self.host.context().home, cwd).is_none()
        })
    }

    async fn play_step(
        &mut self,
        session: &PastSession,
        progress: &mut Progress,
        Step { time, branch, events, .. }: Step,
        transcript: &Path,
        counts: bool,
    ) {
        let (agent, mut is_held) = (session.format.agent, false);
        self.dry_run.set_clock(time);
        for (index, (agent_event, mut fields)) in events.into_iter().enumerate() {
            fields["session_id"] = session.id.as_str().into();
            fields["hook_event_name"] = agent.dialect().event_name(agent_event).into();
            if !is_compressed(transcript) {
                fields["transcript_path"] = transcript.to_string_lossy().into();
            }
            match &mut fields["permission_mode"] {
                missing @ Value::Null => missing.clone_from(&progress.permission_mode),
                mode => progress.permission_mode.clone_from(mode),
            }
            let Some(payload) =
                Payload::new(agent, agent_event, fields).ok().filter(|own| !own.is_outside_job())
            else {
                return;
            };
            let (cwd, event) = (payload.cwd(), progress.event(&payload, branch.as_deref()));
            let job = self.job(agent, progress.began_in.as_deref().unwrap_or(&cwd), &cwd);
            let outcome = job.judge(event.clone(), None, false).await;
            let trace = self.dry_run.take_trace();
            self.report.add_hooks(&trace.loaded);
            if counts {
                progress.is_counted = true;
                if index == 0 {
                    progress.has_lost_folder |= !progress.began_in.as_deref().unwrap_or(&cwd).exists();
                    self.report.prompts += u64::from(agent_event == AgentEvent::Prompt);
                    self.report.calls += u64::from(agent_event == AgentEvent::BeforeTool);
                }
                let place = Place { agent, time, cwd: &cwd, transcript };
                is_held |=
                    self.report.add(&Judged { job: &job, event: &event, outcome: &outcome, place }, trace);
            }
            if outcome.verdict == Verdict::Deny {
                break;
            }
        }
        self.report.held += u64::from(is_held);
    }

    fn job(&mut self, agent: Agent, began_in: &Path, cwd: &Path) -> Job {
        let key = (agent, began_in.to_owned(), cwd.to_owned());
        let job = self.jobs.shift_remove(&key).unwrap_or_else(|| {
            let options = SessionOptions {
                began_in: Some(began_in.to_owned()),
                escalations: Escalations::Report,
                ..SessionOptions::new(agent.name(), cwd)
            };
            self.host.open(options, self.notices.clone()).job("")
        });
        if self.jobs.len() >= JOBS_LIMIT {
            self.jobs.shift_remove_index(0);
        }
        self.jobs.insert(key, job.clone());
        job
    }

    pub async fn finish(self) -> Report {
        self.dry_run.scratch.stop().await;
        Report { notices: std::mem::take(&mut *locked(&self.notices.0)), ..self.report }
    }
}

impl Progress {
    /// Makes a payload's event. One job serves many sessions, so the event itself says which it belongs to.
    fn event(&mut self, payload: &Payload, branch: Option<&str>) -> Event {
        if payload.agent_event == AgentEvent::Prompt && !payload.is_automatic_prompt() {
            self.job = fresh_id("job");
            self.request = text::clip(payload.prompt(), REQUEST_LIMIT).into_owned();
        }
        let mut event =
            payload.event().with("session", payload.session().into()).with("job", self.job.as_str().into());
        event.fields.extend(branch.map(|branch| ("branch".to_owned(), branch.into())));
        event.given.insert("request".to_owned(), self.request.as_str().into());
        event.given.extend(payload.model().map(|model| ("agent_model".to_owned(), json!(model))));
        event
    }
}

/// Collects what the pipeline says about the configs, such as that one is not trusted.
#[derive(Default)]
struct Notices(Mutex<IndexSet<String>>);

impl Person for Notices {
    fn tell(&self, notice: &str) {
        let mut notices = locked(&self.0);
        if notices.len() < NOTICES_LIMIT {
            notices.insert(notice.to_owned());
        }
    }
}
