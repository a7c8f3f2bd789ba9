//! Runs the single event of an `adapt` process through the pipeline, and loads and saves the session's state.

use std::{
    path::{Path, PathBuf},
    pin::pin,
    sync::Arc,
    time::{Duration, Instant},
};

use super::{
    answer::Abilities,
    decide::{self, Client, Decision},
    duplicates::{Answer, Arrival, Finding},
    identity::{Envelope, EventKey},
    notices::Notices,
    payload::Payload,
    session_file::{self, SessionFile},
};
use crate::{
    dialects::{
        agent::Agent,
        event::AgentEvent,
        reply::{Hold, Reply},
        transcript::{self, UnseenOutput},
    },
    helper,
    hooks::set::HookSet,
    pipeline::{
        audit_trail::Effect,
        dispatch::approvals,
        host::{Host, Options},
        job::Job,
        person::Person,
        session::Session,
        state::session::{Escalations, SessionOptions},
    },
    services::secrets::KnownSecrets,
    setup::wiring,
    store::file::poll_interval,
    types::{answer::AnswerKind, digest::Digest, event::Event, id::fresh_id, permit::PermitSupport},
    wasm::precompile::{self, Compilation},
};

/// An event that takes longer than this may be waiting for a hook to compile.
const SLOW_EVENT: Duration = Duration::from_millis(500);

/// How long a session's start waits for its hooks to compile. The helpers go on after that.
const COMPILE_WAIT: Duration = Duration::from_secs(120);

/// How many transcripts a session file keeps track of. Each subagent has its own.
const TRANSCRIPTS_LIMIT: usize = 256;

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

/// One event, with all that is needed to answer it.
pub struct Run<'a> {
    pub invocation: &'a Invocation,
    pub host: Host,
    pub payload: &'a Payload,
    pub envelope: Envelope,
    pub notices: Arc<Notices>,
    pub deadline: Instant,
    pub is_paused: bool,
}

impl Run<'_> {
    pub async fn reply(&self) -> Reply {
        let payload = self.payload;
        if payload.is_outside_job() {
            return Reply::default();
        }
        let mut event = Event { deadline: Some(self.deadline), ..payload.event() };
        let path = session_file::path(&self.host.context().home, payload.sender, payload.session());
        let (key, arrival) = self.identify(&event);
        let arrived = self.arrive(&path, &arrival).await.inspect_err(|error| self.tell_unrecorded(error));
        let is_persisted = arrived.is_ok();
        let (finding, stored) = arrived.unwrap_or_else(|_| (Finding::New, SessionFile::default()));
        if let Finding::Duplicate { hold, permit, tool } = &finding
            && *tool == arrival.tool
        {
            return self.repeat(hold, *permit);
        }
        let is_prompt = payload.agent_event == AgentEvent::Prompt;
        let is_echo = is_prompt && stored.is_echo(payload.prompt());
        // A person can type what an automatic prompt looks like, so such a prompt still meets the hooks.
        let is_new_job = is_prompt && !is_echo && !payload.is_automatic_prompt();
        if payload.agent_event == AgentEvent::Stop {
            stored.situation.describe(&mut event);
        }
        let searched = self.transcript().and_then(|transcript| stored.transcripts.get(transcript).copied());
        let (session, job) = self.open(stored, &event, is_new_job, is_persisted);
        if let Finding::Duplicate { hold, permit, tool } = &finding
            && job.treats_as_alias(&event, tool)
        {
            return self.repeat(hold, *permit);
        }
        super::unknown_tools::record(
            &self.host.context().home,
            payload.sender,
            &event,
            &job.settings().mappings,
        );
        let (compilations, subagent) = (self.start_session(&job), event.subagent().map(str::to_owned));
        let mut decision =
            if is_echo { Decision::default() } else { self.decide(&job, event, is_persisted).await };
        if is_persisted {
            let (mut unseen, searched) = self.search_transcript(searched);
            let Decision { reply, lost, was_approved, .. } = &decision;
            let changed_key = reply.value.as_ref().map(|value| key.with_value(value));
            let answer = Answer {
                hold: reply.hold.clone(),
                permit: reply.permit,
                changed_key,
                lost: *lost,
                was_approved: *was_approved,
            };
            let mut snapshot = job.snapshot();
            if is_new_job {
                snapshot.request = KnownSecrets::load(&job.settings().secrets).redact(&snapshot.request);
            }
            let saved = session_file::update(&path, self.deadline, |file| {
                file.recent.answer(&arrival, answer);
                file.situation.update(payload.signals(), is_new_job);
                if let Some(subagent) = &subagent {
                    file.save_subagent(&snapshot, subagent, payload.agent_event);
                }
                file.save(snapshot, payload.agent_event, &reply.hold, is_new_job);
                self.claim(file, &mut unseen, searched);
            });
            // If the objection cannot be counted against the stop budget, it could repeat for ever, so drop it.
            if let Err(error) = saved.await
                && payload.agent_event.kind().is_stop()
            {
                self.tell_unrecorded(&error);
                decision.reply.hold = Hold::None;
                decision.audit.settle(&[AnswerKind::Text], Effect::Ignored);
            }
            decision.audit.write();
            for output in unseen {
                Box::pin(self.judge_unseen(&session, &path, output)).await;
            }
        }
        let wait_until = self.deadline.min(Instant::now() + COMPILE_WAIT);
        for compilation in compilations {
            let _ = tokio::time::timeout_at(wait_until.into(), compilation.finished()).await;
        }
        // The process is about to exit, so running the job's destructors would only waste time.
        std::mem::forget(job);
        decision.reply
    }

    fn client(&self) -> Client<'_> {
        let (event, capabilities) =
            (self.payload.agent_event, self.invocation.agent.capabilities_under(self.payload.sender));
        Client {
            event,
            abilities: Abilities::on(event, capabilities),
            can_ask: match event {
                AgentEvent::BeforeTool => capabilities.asks && self.payload.can_ask(),
                AgentEvent::PermissionRequest => capabilities.asks_on_permission_request,
                _ => false,
            },
            person: &*self.notices,
        }
    }

    fn identify(&self, event: &Event) -> (EventKey, Arrival) {
        let (payload, context, cwd) = (self.payload, self.host.context(), self.payload.cwd());
        let deadline = self.invocation.deadline.map(|time| time.as_millis().to_string()).unwrap_or_default();
        let mut parts = vec![
            payload.call_id().unwrap_or_default().as_bytes(),
            cwd.as_os_str().as_encoded_bytes(),
            if self.is_paused { b"paused" } else { b"" },
            // An answer that had no time for the hooks must not serve an entry that has.
            deadline.as_bytes(),
            // Two settings files may name different hooks.
            context.config.as_ref().map_or(&[], |config| config.as_os_str().as_encoded_bytes()),
        ];
        parts.extend(event.other_tool_names.iter().map(String::as_bytes));
        parts.extend(context.extra.iter().filter_map(|entry| Some(entry.source.as_ref()?.as_bytes())));
        let (key, tool) = (EventKey::new(event, &self.envelope, &parts), event.text("tool"));
        let arrival = Arrival {
            pid: std::process::id(),
            key: key.original(),
            dialect: self.invocation.agent.name().to_owned(),
            scope: self.invocation.scope.clone(),
            tool: if tool.len() <= 256 { tool.to_owned() } else { Digest::of(tool).hex() },
            sent_at: if payload.call_id().is_some() {
                String::new()
            } else {
                self.envelope.timestamp.clone()
            },
        };
        (key, arrival)
    }

    /// Registers the event in the session file, and returns what is known about it and the file's contents.
    async fn arrive(&self, path: &Path, arrival: &Arrival) -> anyhow::Result<(Finding, SessionFile)> {
        // The process that got the original may be stuck. Wait for it only half of the remaining time, so that
        // this process can still run the hooks.
        let began = Instant::now();
        let wait_until = began + self.deadline.saturating_duration_since(began) / 2;
        let (abilities, mut first) = (self.client().abilities, None);
        loop {
            let arrived = session_file::update(path, self.deadline, |file| {
                file.began_in.get_or_insert_with(|| self.payload.cwd());
                file.job.get_or_insert_with(|| fresh_id("job"));
                file.model = self.payload.model().or(file.model.take());
                let finding = match first {
                    Some(pid) => file.recent.revisit(pid, arrival, abilities),
                    None => file.recent.arrive(arrival, abilities),
                };
                (finding, file.clone())
            });
            match arrived.await? {
                (Finding::InProgress(pid), _) if Instant::now() < wait_until => first = Some(pid),
                arrived => return Ok(arrived),
            }
            tokio::time::sleep(poll_interval(began)).await;
        }
    }

    /// Returns the reply to a duplicate. The original has delivered the advice and the notices.
    fn repeat(&self, hold: &Hold, permit: bool) -> Reply {
        Reply {
            hold: if self.client().abilities.holds { hold.clone() } else { Hold::None },
            permit,
            ..Reply::default()
        }
    }

    fn tell_unrecorded(&self, error: &anyhow::Error) {
        self.notices
            .tell(&format!("This session cannot be recorded, so stop hooks are not obeyed: {error:#}"));
    }

    fn open(
        &self,
        stored: SessionFile,
        event: &Event,
        is_new_job: bool,
        is_persisted: bool,
    ) -> (Session, Job) {
        let payload = self.payload;
        // Without the session's file, it is not known whether a hook objected to this call before.
        let permits = match payload.agent_event {
            AgentEvent::PermissionRequest if !is_persisted => PermitSupport::Never,
            _ => self.invocation.agent.capabilities_under(payload.sender).permits,
        };
        let options = SessionOptions {
            id: payload.session().to_owned(),
            began_in: stored.began_in.clone(),
            agent_model: stored.model.clone(),
            escalations: Escalations::Report,
            permits,
            ..SessionOptions::new(payload.sender.name(), &payload.cwd())
        };
        let (session, snapshot) = (self.host.open(options, self.notices.clone()), stored.into_snapshot());
        session.restore(&snapshot);
        let job = if is_new_job {
            session.job(payload.prompt())
        } else {
            // These events are frequent, or few hooks take them.
            let is_prefiltered = event.kind.is_tool_call() || event.kind.must_be_named();
            session.resume(snapshot, is_prefiltered.then_some(event))
        };
        if is_new_job
            && let Some(notice) = wiring::missing(job.hook_set(), session.workspace(), payload.sender)
        {
            session.tell_once(&notice);
        }
        (session, job)
    }

    /// Does the work of a session's start, if that is the event, so that no tool call has to wait for it.
    fn start_session(&self, job: &Job) -> Vec<Compilation> {
        if self.payload.agent_event != AgentEvent::SessionStart {
            return Vec::new();
        }
        approvals::remove_expired(&self.host.context().home);
        self.precompile(job.hook_set())
    }

    fn precompile(&self, hook_set: &HookSet) -> Vec<Compilation> {
        let files: Vec<_> = hook_set.hooks.iter().filter_map(|hook| hook.backend.file()).collect();
        let helper = || helper::precompiler(&self.payload.cwd(), self.invocation.home.as_deref());
        precompile::start(&self.host.context().home, &files, helper)
    }

    async fn decide(&self, job: &Job, event: Event, is_persisted: bool) -> Decision {
        let mut decision = pin!(async {
            if event.kind.is_stop() {
                Box::pin(decide::stop(job, event, is_persisted)).await
            } else {
                decide::decide(job, event, self.client()).await
            }
        });
        // This process's own compiler dies with it. A helper then takes over, so that the next call finds the
        // code in the cache instead of starting again.
        let slow = SLOW_EVENT.min(self.deadline.saturating_duration_since(Instant::now()) / 2);
        let began = Instant::now();
        let early = tokio::time::timeout(slow, &mut decision).await;
        // A hook that was just built runs from its parts, and starts sooner once it is compiled as a whole.
        if early.is_err() || began.elapsed() >= slow || self.host.context().has_loaded_parts() {
            self.precompile(&job.hook_set_for(self.payload.event()));
        }
        match early {
            Ok(decision) => decision,
            Err(_) => decision.await,
        }
    }

    /// Returns the path of the transcript, if it may hold output that no hook saw.
    fn transcript(&self) -> Option<&str> {
        self.envelope.transcript.as_deref().filter(|_| self.payload.sender.dialect().hides_running_output())
    }

    /// Returns the unseen outputs after the offset `searched`, and the new offset.
    fn search_transcript(&self, searched: Option<u64>) -> (Vec<UnseenOutput>, u64) {
        // A resumed session begins with a transcript that is old news.
        let first = if self.payload.agent_event == AgentEvent::SessionStart { u64::MAX } else { 0 };
        let found = self
            .transcript()
            .map(|path| transcript::unseen_outputs(path.as_ref(), searched.unwrap_or(first)));
        found.and_then(Result::ok).unwrap_or_default()
    }

    /// Records how far the transcript has been searched, and drops the outputs that another process has found.
    fn claim(&self, file: &mut SessionFile, unseen: &mut Vec<UnseenOutput>, searched: u64) {
        let Some(transcript) = self.transcript() else { return };
        if file.transcripts.len() >= TRANSCRIPTS_LIMIT {
            file.transcripts.retain(|other, _| other == transcript);
        }
        let offset = file.transcripts.entry(transcript.to_owned()).or_default();
        unseen.retain(|output| output.offset >= *offset);
        *offset = searched.max(*offset);
    }

    /// Runs the hooks on output that the model has already read. They can no longer change anything, but the
    /// person learns what they would have hidden.
    async fn judge_unseen(&self, session: &Session, path: &Path, output: UnseenOutput) {
        let Ok(payload) = Payload::new(self.payload.sender, AgentEvent::AfterTool, output.payload) else {
            return;
        };
        let Ok(stored) = session_file::update(path, self.deadline, |file| file.clone()).await else { return };
        let event = Event { deadline: Some(self.deadline), ..payload.event() };
        let job = session.resume(stored.into_snapshot(), Some(&event));
        let client = Client {
            event: AgentEvent::AfterTool,
            abilities: Abilities::default(),
            can_ask: false,
            ..self.client()
        };
        decide::decide(&job, event, client).await;
        // If this fails, a notice may be repeated.
        let _ = session_file::update(path, self.deadline, |file| file.merge(job.snapshot())).await;
    }
}
