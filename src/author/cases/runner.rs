//! Plays a case against a hook, through the pipeline's own call.

use std::{sync::Arc, time::Duration};

use anyhow::anyhow;
use serde_json::{Value, json};
use tokio::{
    runtime::{Handle, Runtime},
    time::Instant,
};

use super::{case::Case, stand_in::StandIns};
use crate::{
    config::entry::{DECISION_TIMEOUT_LIMIT, HookEntry},
    hooks::{hook::Hook, interface::GuestWorld},
    pipeline::{
        host::Host,
        outcome::CallResult,
        test_job::{self, TestJob},
    },
    services::secrets::KnownSecrets,
    types::{
        answer::{Failure, Fault},
        event::{Event, EventKind},
        grant::{CommandOffer, HttpOffer, Offer},
        host_pattern::HostPattern,
        schema::ConfigSchema,
    },
    wasm::file::HookFile,
};

/// 2026-01-01T00:00:00Z.
const CLOCK_START: Duration = Duration::from_secs(1_767_225_600);

/// A hook, made ready for cases.
pub struct Subject {
    pub hook: Arc<Hook>,
    pub schema: Option<ConfigSchema>,
}

impl Subject {
    /// A Wasm hook with every grant that it asks for. Where the operator is to name the hosts,
    /// it gets those that the cases answer for. `rules` has its limits.
    pub async fn wasm(
        host: &Host,
        mut file: HookFile,
        cases: &[&Case],
        rules: HookEntry,
    ) -> anyhow::Result<Self> {
        // Each case has a config of its own, and is held to the schema by itself.
        let schema = file.manifest.config.take();
        let asks = &file.manifest.grants;
        let givens = cases.iter().flat_map(|case| case.steps.iter().chain([*case])).map(|step| &step.given);
        let answered = givens.flat_map(|given| &given.http).filter_map(|exchange| host_of(&exchange.url));
        let hosts = asks.http.iter().flat_map(|ask| ask.hosts.clone()).chain(answered).collect();
        let commands =
            asks.commands.keys().map(|name| (name.clone(), CommandOffer::Argv(vec![name.to_string()])));
        let offer = Offer { commands: commands.collect(), http: HttpOffer::Only(hosts), ..Offer::default() };
        let entry = HookEntry { grant: Some(offer.accepting(asks)), ..rules };
        let hook = Hook::of_file(&entry, file).map_err(|error| anyhow!(error.message))?;
        hook.ready(host.context()).await.map_err(|why| anyhow!(why))?;
        Ok(Self { hook: Arc::new(hook), schema })
    }

    /// The hook's own config with the case's over it, and the schema's defaults.
    pub fn config(&self, case: &Case, step: &Case) -> Result<Value, String> {
        let mut config = self.hook.config.clone();
        for (key, value) in [&case.config, &step.config].into_iter().flatten().flatten() {
            config[key] = value.clone();
        }
        let applied = self.schema.iter().try_for_each(|schema| schema.apply(&mut config));
        applied.map(|()| config).map_err(|error| {
            let place = std::iter::once("config").chain(error.keys.iter().map(String::as_str));
            format!("`{}`: {}", place.collect::<Vec<_>>().join("."), error.message)
        })
    }
}

fn host_of(url: &str) -> Option<HostPattern> {
    url.split_once("://")?.1.split(['/', '?']).next()?.trim_end_matches('*').parse().ok()
}

/// What one step came to.
pub struct Played {
    pub kind: EventKind,
    /// `None` if the hook does not take the event, or its `match` leaves it out.
    pub result: Option<CallResult>,
    pub effects: Vec<String>,
    /// What it asked for that the case does not give.
    pub missed: Vec<String>,
    pub edges: Vec<u8>,
}

impl Played {
    pub fn fault(&self) -> Option<&Fault> {
        self.result.as_ref()?.answer.as_ref().err()
    }

    pub fn fuel(&self) -> u64 {
        self.result.as_ref().and_then(|result| result.call.fuel).unwrap_or(0)
    }
}

/// Blocks as it plays, so it belongs on a thread outside the async runtime.
pub struct Runner {
    job: TestJob,
    /// For MCP hooks, which are real processes in real time.
    real: Handle,
    /// For Wasm hooks. Its clock moves only while a guest waits, and then at once.
    paused: Option<Runtime>,
}

impl Runner {
    pub fn new(host: &Host, real: Handle) -> anyhow::Result<Self> {
        let paused =
            tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build()?;
        Ok(Self { job: host.test_job(), real, paused: Some(paused) })
    }

    pub fn wait_for<T>(&self, work: impl Future<Output = T>) -> T {
        self.real.block_on(work)
    }

    /// The error says how the case's config breaks the hook's schema.
    pub fn play(&self, subject: &Subject, case: &Case) -> Result<Vec<Played>, String> {
        let steps = self.steps(subject, case);
        match &self.paused {
            Some(paused) if subject.hook.backend.has_virtual_clock() => paused.block_on(steps),
            _ => self.real.block_on(steps),
        }
    }

    async fn steps(&self, subject: &Subject, case: &Case) -> Result<Vec<Played>, String> {
        let hook = &subject.hook;
        let (world, began) = (Arc::new(StandIns::default()), Instant::now());
        if !case.steps.is_empty() {
            world.scene().enter(&case.given);
        }
        let mut played = Vec::new();
        for step in case.steps() {
            let kind = step.event.unwrap_or(EventKind::Stop);
            world.scene().enter(&step.given);
            if let Some(after) = step.after {
                tokio::time::sleep(after.0).await;
            }
            let mut event = self.event(kind, step, subject.config(case, step)?);
            if !hook.may_take(&event) || !hook.takes(kind) {
                played.push(Played {
                    kind,
                    result: None,
                    effects: Vec::new(),
                    missed: Vec::new(),
                    edges: Vec::new(),
                });
                continue;
            }
            // A guest may count on `event` alone.
            event.fields.retain(|key, _| key == "event" || !step.without.contains(key));
            let scanned = if hook.scans && kind.is_scanned() { scan(&mut event, &world) } else { Ok(()) };
            let time = match step.timeout.or(case.timeout) {
                Some(time) if kind.is_lifecycle() => time.0,
                Some(time) => time.0.min(DECISION_TIMEOUT_LIMIT),
                None => self.job.time_limit(hook, kind),
            };

            let clock = step.clock.or(case.clock).map_or(CLOCK_START, Duration::from_millis);
            let workspace =
                step.with.get("workspace").and_then(Value::as_str).filter(|dir| dir.starts_with('/'));
            let guest_world = GuestWorld {
                world: world.clone(),
                workspace: workspace.unwrap_or(test_job::WORKSPACE).into(),
                fixed_time: Some(clock + began.elapsed()),
            };
            let mut result = match scanned {
                Ok(()) => self.job.call(hook, event, time, guest_world).await,
                Err(why) => self.job.fail(hook, event, Fault::new(Failure::Error, why)),
            };
            let edges = std::mem::take(&mut result.edges);
            let scene = &mut *world.scene();
            let [effects, missed] = [&mut scene.effects, &mut scene.missed].map(std::mem::take);
            played.push(Played { kind, result: Some(result), edges, effects, missed });
        }
        Ok(played)
    }

    fn event(&self, kind: EventKind, step: &Case, config: Value) -> Event {
        let mut event = Event::new(kind, Value::Object(step.with.clone()));
        event.given.insert("config".to_owned(), config);
        event.fill("home", || test_job::HOME.into());
        event.fill("store", || test_job::STORE.into());
        if kind == EventKind::Stop {
            event.fill("rejections", || 0.into());
        }
        self.job.complete(event)
    }
}

impl Drop for Runner {
    fn drop(&mut self) {
        // A plain drop would panic if it came on an async thread.
        self.paused.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

/// Tells the hook where the case's secrets stand, unless the case says so itself.
fn scan(event: &mut Event, world: &StandIns) -> Result<(), String> {
    if !event.given.contains_key("secrets") {
        let known = KnownSecrets::of(world.scene().given.secrets.clone().into_iter().collect());
        let finds = known.scan(event.value())?;
        event.given.insert("secrets".to_owned(), json!(finds));
    }
    Ok(())
}
