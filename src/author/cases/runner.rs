//! Runs a test case against a hook, with the same code that the pipeline uses to call hooks.

use std::{sync::Arc, time::Duration};

use anyhow::anyhow;
use serde_json::{Value, json};
use tokio::{
    runtime::{Handle, Runtime},
    time::Instant,
};

use super::{
    case::Case, process_answer::ProcessAnswer, scratch::JailedHook, script::ScriptUnderTest,
    server::ServerUnderTest, stand_in::StandIns,
};
use crate::{
    config::entry::HookEntry,
    hooks::{hook::Hook, interface::GuestWorld},
    pipeline::{
        host::Host,
        outcome::CallResult,
        test_job::{self, TestJob},
    },
    services::{secrets::KnownSecrets, world::Changed},
    types::{
        answer::{Failure, Fault},
        command_grant::CommandOffer,
        event::{Event, EventKind},
        failure_rule::DECISION_TIMEOUT_LIMIT,
        grant::{HttpOffer, Offer},
        host_pattern::HostPattern,
        schema::ConfigSchema,
    },
    wasm::file::HookFile,
};

/// 2026-01-01T00:00:00Z.
const CLOCK_START: Duration = Duration::from_secs(1_767_225_600);

/// A loaded hook under test, with the schema of its config.
#[derive(Clone)]
pub struct HookUnderTest {
    pub hook: Arc<Hook>,
    pub schema: Option<ConfigSchema>,
    pub script: Option<ScriptUnderTest>,
    pub server: Option<ServerUnderTest>,
    /// A time limit for each call, which applies if it is shorter than the hook's own.
    pub time_cap: Option<Duration>,
    /// Whether each step reports the branches that it took and the state that it left.
    pub is_traced: bool,
}

impl HookUnderTest {
    pub fn of(hook: Arc<Hook>) -> Self {
        Self { hook, schema: None, script: None, server: None, time_cap: None, is_traced: false }
    }

    /// Loads a Wasm hook with every grant that it asks for. If the hook leaves its HTTP hosts to the
    /// operator, it is granted the hosts that the cases have fixtures for. `rules` sets its limits and
    /// settings, and its grants if it has any.
    pub async fn wasm(
        host: &Host,
        mut file: HookFile,
        cases: &[&Case],
        rules: HookEntry,
    ) -> anyhow::Result<Self> {
        // Each case has its own config, so the schema is checked for each case instead of at load time.
        let schema = file.manifest.config.take();
        let asks = &file.manifest.grants;
        let fixtures = cases.iter().flat_map(|case| case.steps.iter().chain([*case])).map(|step| &step.given);
        let answered = fixtures.flat_map(|given| &given.http).filter_map(|exchange| host_of(&exchange.url));
        let hosts = asks.http.iter().flat_map(|ask| ask.hosts.clone()).chain(answered).collect();
        let commands =
            asks.commands.keys().map(|name| (name.clone(), CommandOffer::Argv(vec![name.to_string()])));
        let offer = Offer { commands: commands.collect(), http: HttpOffer::Only(hosts), ..Offer::default() };
        let entry = HookEntry { grant: rules.grant.clone().or(Some(offer.accepting(asks))), ..rules };
        let hook = Hook::of_file(&entry, file).map_err(|error| anyhow!(error.message))?;
        hook.ready(host.context()).await.map_err(|why| anyhow!(why))?;
        Ok(Self { schema, ..Self::of(Arc::new(hook)) })
    }

    /// Returns the hook's config, overridden by the case's and then the step's, with schema defaults applied.
    pub fn config(&self, case: &Case, step: &Case) -> Result<Value, String> {
        let mut config = self.hook.config.clone();
        for (key, value) in [&case.config, &step.config].into_iter().flatten().flatten() {
            config[key] = value.clone();
        }
        if let Some(schema) = &self.schema {
            schema.apply(&mut config).map_err(|error| {
                let place = std::iter::once("config").chain(error.keys.iter().map(String::as_str));
                format!("`{}`: {}", place.collect::<Vec<_>>().join("."), error.message)
            })?;
        }
        Ok(config)
    }
}

fn host_of(url: &str) -> Option<HostPattern> {
    url.split_once("://")?.1.split(['/', '?']).next()?.trim_end_matches('*').parse().ok()
}

/// The result of running one step of a case.
pub struct StepResult {
    pub kind: EventKind,
    /// `None` if the hook was not called, because its `events` or `match` exclude the event.
    pub result: Option<CallResult>,
    pub effects: Vec<String>,
    /// What the hook requested that the case has no fixture for.
    pub missed: Vec<String>,
    pub edges: Vec<u8>,
    pub state: Changed,
    /// The own answer of a script or an MCP hook that was called in the jail.
    pub process: Option<ProcessAnswer>,
}

impl StepResult {
    pub fn fault(&self) -> Option<&Fault> {
        self.result.as_ref()?.answer.as_ref().err()
    }

    pub fn fuel(&self) -> u64 {
        self.result.as_ref().and_then(|result| result.call.fuel).unwrap_or(0)
    }
}

/// Runs cases. Its methods block, so use it on a thread outside the async runtime.
pub struct Runner {
    job: TestJob,
    host: Host,
    /// The runtime for scripts and MCP hooks, which are real processes and need real time.
    real: Handle,
    /// The runtime for Wasm hooks. Its clock is paused, and jumps forward whenever a guest waits.
    paused: Option<Runtime>,
}

impl Runner {
    pub fn new(host: &Host, real: Handle) -> anyhow::Result<Self> {
        let paused =
            tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build()?;
        Ok(Self { job: host.test_job(), host: host.clone(), real, paused: Some(paused) })
    }

    pub fn wait_for<T>(&self, work: impl Future<Output = T>) -> T {
        self.real.block_on(work)
    }

    /// Runs each step of the case. Fails if the case's config does not match the hook's schema.
    pub fn play(&self, subject: &HookUnderTest, case: &Case) -> Result<Vec<StepResult>, String> {
        let steps = self.steps(subject, case);
        match &self.paused {
            Some(paused) if subject.hook.backend.has_virtual_clock() => paused.block_on(steps),
            _ => self.real.block_on(steps),
        }
    }

    /// Checks whether the hook's filters let this step through. It starts nothing.
    pub fn may_take(&self, subject: &HookUnderTest, step: &Case) -> bool {
        step.event.is_some_and(|kind| subject.hook.may_take(&self.event(kind, step, Value::Null)))
    }

    /// Returns the events that the hook takes. An MCP hook is started in the jail, since its tools may decide.
    pub fn events(&self, subject: &HookUnderTest) -> anyhow::Result<Vec<EventKind>> {
        let taken = |hook: &Hook| EventKind::ALL.iter().copied().filter(|kind| hook.takes(*kind)).collect();
        let Some(server) = &subject.server else { return Ok(taken(&subject.hook)) };
        self.wait_for(async {
            let jailed = server.begin(&self.host.context().home, &Case::default())?;
            let events = jailed.hook.ready(self.host.context()).await.map(|()| taken(&jailed.hook));
            server.end(jailed, false).await;
            events.map_err(|why| anyhow!(why))
        })
    }

    async fn steps(&self, subject: &HookUnderTest, case: &Case) -> Result<Vec<StepResult>, String> {
        let server = subject.server.as_ref().filter(|server| server.jails(case));
        let jailed = match (&subject.script, server) {
            (Some(script), _) => script.begin(case),
            (None, Some(server)) => server.begin(&self.host.context().home, case),
            (None, None) if subject.hook.is_script || case.jail && subject.hook.jail.is_some() => {
                return Err(format!("hook {} cannot be put into a jail for its cases", subject.hook.name));
            }
            (None, None) => return self.steps_in(subject, case, None).await,
        };
        let jailed = jailed.map_err(explain)?;
        let played = self.steps_in(subject, case, Some(&jailed)).await;
        if let Some(server) = server {
            let is_sound = |step: &StepResult| step.process.as_ref().is_none_or(|own| own.answer.is_ok());
            let is_clean = ServerUnderTest::leaves_no_files(case)
                && played.as_ref().is_ok_and(|played| played.iter().all(is_sound));
            server.end(jailed, is_clean).await;
        }
        played
    }

    async fn steps_in(
        &self,
        subject: &HookUnderTest,
        case: &Case,
        jailed: Option<&JailedHook>,
    ) -> Result<Vec<StepResult>, String> {
        let hook = jailed.map_or(&*subject.hook, |jailed| &jailed.hook);
        let scratch = jailed.map(|jailed| &jailed.scratch);
        let (world, began) = (Arc::new(StandIns::default()), Instant::now());
        let add_fixtures = |given| {
            world.state().add_fixtures(given);
            scratch.iter().try_for_each(|scratch| scratch.add(given)).map_err(explain)
        };
        if !case.steps.is_empty() {
            add_fixtures(&case.given)?;
        }
        let mut played = Vec::new();
        for step in case.steps() {
            let kind = step.event.unwrap_or(EventKind::Stop);
            add_fixtures(&step.given)?;
            if let Some(after) = step.after {
                tokio::time::sleep(after.0).await;
            }
            let mut event = self.event(kind, step, subject.config(case, step)?);
            scratch.iter().for_each(|scratch| scratch.move_in(&mut event));
            let may_take = hook.may_take(&event);
            // A server's start does not count towards the time limit of a call.
            let ready =
                if may_take && jailed.is_some() { hook.ready(self.host.context()).await } else { Ok(()) };
            if !may_take || !hook.takes(kind) {
                played.push(StepResult {
                    kind,
                    result: None,
                    effects: Vec::new(),
                    missed: Vec::new(),
                    edges: Vec::new(),
                    state: Changed::new(),
                    process: None,
                });
                continue;
            }
            // `without` cannot remove `event`, the one field that a guest may rely on.
            event.fields.retain(|key, _| key == "event" || !step.without.contains(key));
            let scanned = if hook.is_told_of_secrets(kind) { scan(&mut event, &world) } else { Ok(()) };
            let time = match step.timeout.or(case.timeout) {
                Some(time) if kind.is_lifecycle() => time.0,
                Some(time) => time.0.min(DECISION_TIMEOUT_LIMIT),
                None => self.job.time_limit(hook, kind),
            };
            let time = subject.time_cap.map_or(time, |cap| time.min(cap));
            let clock = step.clock.or(case.clock).map_or(CLOCK_START, Duration::from_millis);
            let workspace =
                step.with.get("workspace").and_then(Value::as_str).filter(|dir| dir.starts_with('/'));
            let guest_world = GuestWorld {
                world: world.clone(),
                workspace: match scratch {
                    Some(scratch) => scratch.workspace.clone(),
                    None => workspace.unwrap_or(test_job::WORKSPACE).into(),
                },
                fixed_time: Some(clock + began.elapsed()),
                is_traced: subject.is_traced,
            };
            let before = scratch.map(|scratch| (scratch, scratch.snapshot()));
            let scanned = scanned.map_err(|why| Fault::new(Failure::Error, why));
            let (mut result, overridden) = match ready.map_err(Fault::unavailable).and(scanned) {
                Ok(()) => self.job.call(hook, event, time, guest_world).await,
                Err(fault) => (self.job.fail(hook, event, fault), Default::default()),
            };
            let edges = std::mem::take(&mut result.edges);
            let process = scratch.map(|scratch| ProcessAnswer::of(hook, &result, overridden, scratch));
            let state = &mut *world.state();
            if let Some((scratch, before)) = before {
                scratch.move_out(&mut result);
                state.effects = scratch.effects_since(&before);
            }
            let [effects, missed] = [&mut state.effects, &mut state.missed].map(std::mem::take);
            let state = if subject.is_traced { state.given.state.clone() } else { Changed::new() };
            played.push(StepResult { kind, result: Some(result), edges, state, effects, missed, process });
        }
        Ok(played)
    }

    fn event(&self, kind: EventKind, step: &Case, config: Value) -> Event {
        let mut event = Event::new(kind, Value::Object(step.with.clone()));
        event.given.insert("config".to_owned(), config);
        event.fill("home", || test_job::HOME.into());
        event.fill("store", || test_job::STORE.into());
        if kind.is_stop() {
            event.fill("rejections", || 0.into());
        }
        self.job.complete(event)
    }
}

impl Drop for Runner {
    fn drop(&mut self) {
        // Dropping a runtime normally would panic in an async context.
        if let Some(paused) = self.paused.take() {
            paused.shutdown_background();
        }
    }
}

fn explain(error: anyhow::Error) -> String {
    format!("{error:#}")
}

/// Adds the locations of the case's secrets to the event, unless the case sets `secrets` itself.
fn scan(event: &mut Event, world: &StandIns) -> Result<(), String> {
    if !event.given.contains_key("secrets") {
        let known = KnownSecrets::of(world.state().given.secrets.clone().into_iter().collect());
        let finds = known.scan(event.value())?;
        event.given.insert("secrets".to_owned(), json!(finds));
    }
    Ok(())
}
