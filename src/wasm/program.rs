//! Runs a compiled and linked hook. Each call gets a fresh instance.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use wasmtime::{
    AsContextMut, Store, Trap, WasmBacktrace,
    component::{
        ComponentExportIndex, Instance, InstancePre, Lift, ResourceTableError, types::ComponentItem,
    },
};

use super::{
    deadline::Deadline,
    guest::{Guest, HANDLES_LIMIT, RANDOM_LIMIT},
    imports::Decision,
    linkers::Linkers,
    metadata::ComponentMetadata,
    metering,
    parts::Loaded,
    profiler::{Profiler, function_name},
    scheduler::Scheduler,
    sink::{Channel, Line},
};
use crate::{
    services::access::Access,
    types::{
        answer::{Answer, Failure, Fault, parse_json},
        digest::Digest,
        event::{Event, EventKind, Export},
        fuel::{FuelLimit, FuelRule},
        json,
        profile::Profile,
        quantity::Size,
        text,
    },
};

pub const DEFAULT_MEMORY: u64 = 128 * 1024 * 1024;

/// How long past its deadline a call that has answered waits for its state to be written.
const COMMIT_GRACE: Duration = Duration::from_secs(2);

const DETERMINISTIC_TIME_FACTOR: u32 = 5;

/// A profiled call gets twice its time for the added checks of its fuel, and this much more for the samples.
const SAMPLING_TIME: Duration = Duration::from_secs(10);

/// The most frames of a backtrace that a failure shows.
const SHOWN_FRAMES: usize = 20;

/// The most bytes that the host copies out of a guest at once. It is twice the largest valid value.
const COPY_LIMIT: usize = 2 * json::SIZE_LIMIT;

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub fuel: FuelRule,
    pub memory: u64,
    pub time: Duration,
}

pub struct Invocation<'a> {
    pub event: &'a Event,
    /// The event's JSON, including the fields that are specific to this hook.
    pub json: &'a str,
    pub limits: Limits,
    pub access: Access,
    pub may_modify: bool,
    /// The start time of the guest's wall clock. Setting it makes the run deterministic.
    pub fixed_time: Option<Duration>,
    pub is_profiled: bool,
    pub is_traced: bool,
}

pub struct Run {
    pub answer: Result<Answer, Fault>,
    /// Whether the guest asked to skip the agent's permission prompt.
    pub permits: bool,
    /// The fuel used. It is too low after a timeout, because a guest updates the count only periodically.
    pub fuel: u64,
    /// The limit, with all that the call earned.
    pub fuel_limit: u64,
    pub profile: Option<Profile>,
    pub log: Vec<Line>,
    /// Hit counts for each branch. They are empty unless the call was traced and did not trap.
    pub edges: Vec<u8>,
}

pub struct Program {
    pub(super) scheduler: Arc<Scheduler>,
    pub(super) plain: Linked,
    pub(super) pooled: Option<Linked>,
    pub(super) digest: Digest,
    /// Whether fuel and host calls advance the epoch instead of the ticker thread. That thread would take a
    /// tenth of the run time of a process that handles one event.
    pub(super) runs_without_ticker: bool,
}

pub(super) struct Linked {
    pre: InstancePre<Guest>,
    stop: Option<ComponentExportIndex>,
    post_compact: Option<ComponentExportIndex>,
    decide: Option<ComponentExportIndex>,
    /// Starts the tracer that an interpreter's guest carries.
    trace: Option<ComponentExportIndex>,
    edges: Vec<ComponentExportIndex>,
}

impl Linked {
    pub fn new(linkers: &Linkers, loaded: &Loaded, metadata: &ComponentMetadata) -> Result<Self, String> {
        let pre = linkers.link(loaded).map_err(|error| format!("{error:#}"))?;
        let component = &loaded.component;
        Ok(Self {
            stop: export::<String>(&pre, metadata.lifecycle.as_deref(), "stop")?,
            post_compact: export::<String>(&pre, metadata.lifecycle.as_deref(), "post-compact")?,
            decide: export::<Decision>(&pre, metadata.policy.as_deref(), "decide")?,
            trace: component.get_export_index(None, "hookcage-trace"),
            edges: (0..).map_while(|index| component.get_export_index(None, edges_export(index))).collect(),
            pre,
        })
    }

    async fn run(
        &self,
        store: &mut Store<Guest>,
        kind: EventKind,
        json: &str,
        edges: Option<&mut Vec<u8>>,
    ) -> wasmtime::Result<Result<Answer, Fault>> {
        let instance = self.pre.instantiate_async(&mut *store).await?;
        if let Some(trace) = self.trace.filter(|_| edges.is_some()) {
            instance.get_typed_func::<(), ()>(&mut *store, trace)?.call_async(&mut *store, ()).await?;
        }
        let returned = match kind.export() {
            Export::Stop => {
                invoke(store, instance, self.stop, json).await?.map(|text| Ok(Answer::Text(text)))
            }
            Export::PostCompact => {
                invoke(store, instance, self.post_compact, json).await?.map(|text| Ok(Answer::Text(text)))
            }
            Export::Decide => invoke(store, instance, self.decide, json).await?.map(answer_of),
        };
        if let Some(edges) = edges {
            for export in &self.edges {
                let function = instance.get_typed_func::<(), (Vec<u8>,)>(&mut *store, export)?;
                edges.extend(function.call_async(&mut *store, ()).await?.0);
            }
        }
        Ok(returned.unwrap_or_else(|error| Err(Fault::new(Failure::Error, error))))
    }
}

/// Returns the name of the export that gives the branch counters of one module of an instrumented component.
pub fn edges_export(index: usize) -> String {
    format!("hookcage-edges-m{index}")
}

/// Finds an exported function and checks its type, so that a mismatch fails at load time and not in a call.
fn export<T: Lift + 'static>(
    pre: &InstancePre<Guest>,
    interface: Option<&str>,
    name: &str,
) -> Result<Option<ComponentExportIndex>, String> {
    let Some(interface) = interface else { return Ok(None) };
    let component = pre.component();
    match component
        .get_export_index(None, interface)
        .and_then(|parent| component.get_export(Some(&parent), name))
    {
        Some((ComponentItem::ComponentFunc(function), index))
            if function.typecheck::<(&str,), (Result<T, String>,)>(&pre.instance_type()).is_ok() =>
        {
            Ok(Some(index))
        }
        _ => {
            Err(format!("`{name}` of {interface} is missing or has another type; build it against hook.wit"))
        }
    }
}

async fn invoke<T: Lift + 'static>(
    store: &mut Store<Guest>,
    instance: Instance,
    function: Option<ComponentExportIndex>,
    json: &str,
) -> wasmtime::Result<Result<T, String>> {
    let Some(function) = function else { return Ok(Err("it does not take this event".to_owned())) };
    let function = instance.get_typed_func::<(&str,), (Result<T, String>,)>(&mut *store, function)?;
    Ok(function.call_async(store, (json,)).await?.0)
}

fn answer_of(decision: Decision) -> Result<Answer, Fault> {
    Ok(match decision {
        Decision::Allow => Answer::Allow,
        Decision::Advise(text) => Answer::Advise(text),
        Decision::Deny(reason) => Answer::Deny(reason),
        Decision::Modify(change) => {
            Answer::Modify { value: parse_json(&change.value)?, reason: change.reason }
        }
        Decision::Escalate(question) => Answer::Escalate {
            value: question.value.as_deref().map(parse_json).transpose()?,
            reason: question.reason,
        },
    })
}

impl Program {
    pub async fn call(&self, invocation: Invocation<'_>) -> Run {
        let Invocation { event, json, mut limits, access, may_modify, fixed_time, is_profiled, is_traced } =
            invocation;
        if is_profiled {
            limits.time = limits.time * 2 + SAMPLING_TIME;
        }
        let first_limit = FuelLimit { rule: limits.fuel, event_bytes: json.len() as u64, reply_bytes: 0 };
        // A deterministic run is limited by its fuel and tokio's paused clock. It gets extra real time, so
        // that a busy machine does not change the result. It skips the run queue, because any wait would
        // advance the paused clock to the deadline.
        let is_live = fixed_time.is_none();
        let deadline = Deadline {
            at: Instant::now() + limits.time * if is_live { 1 } else { DETERMINISTIC_TIME_FACTOR },
            run_queue: is_live.then(|| (self.scheduler.run_queue.clone(), self.digest)),
            manual_epoch: (is_live && self.runs_without_ticker).then(|| self.plain.pre.engine().clone()),
        };
        let _running = match deadline
            .manual_epoch
            .is_none()
            .then(|| self.scheduler.ticker.enter())
            .transpose()
        {
            Ok(running) => running,
            Err(error) => {
                let answer = Err(Fault::unavailable(format!("cannot start a thread: {error}")));
                let (permits, fuel, profile, log, edges) = Default::default();
                return Run { answer, permits, fuel, fuel_limit: first_limit.total(), profile, log, edges };
            }
        };
        let slot = self.pooled.as_ref().zip(self.scheduler.pool_permits.try_acquire().ok());
        let linked = slot.as_ref().map_or(&self.plain, |(pooled, _)| pooled);
        let mut store = limited_store(linked, Guest::new(access, first_limit, limits.memory, fixed_time));
        store.data_mut().profiler = is_profiled.then(|| Box::new(Profiler::new()));
        let mut edges = Vec::new();
        let work = async {
            store.set_fuel(first_limit.total())?;
            deadline.install(&mut store, metering::on_transition)?;
            metering::await_next_sample(&mut store.as_context_mut(), 0)?;
            deadline.drive(linked.run(&mut store, event.kind, json, is_traced.then_some(&mut edges))).await
        };
        let ended = tokio::time::timeout(limits.time, work).await;
        let fuel_left = store.get_fuel().unwrap_or(u64::MAX);
        let Guest { limiter, imports, fuel_limit, profiler, .. } = store.into_data();
        let fuel = fuel_limit.total().saturating_sub(fuel_left);
        drop(slot);
        let (log, permits) = (imports.sink.take(), imports.permits);
        let mut answer = match (ended, limiter.refused) {
            (Ok(Err(_)), Some(refused)) => Err(Fault::new(Failure::Memory, refused)),
            (Err(_), _) => Err(Fault::deadline(limits.time)),
            (Ok(Err(error)), _) => Err(fault_of(&error, fuel_limit, limits.time, &log)),
            // A guest checks its fuel only at loops and calls of its own, so it can answer from past its limit.
            (Ok(Ok(_)), _) if fuel_left == 0 => {
                Err(Fault::new(Failure::OutOfFuel, fuel_limit.spent_message()))
            }
            (Ok(Ok(returned)), _) => returned.and_then(|answer| answer.validate(event, may_modify)),
        };
        if answer.is_ok() {
            let left = deadline.at.saturating_duration_since(Instant::now());
            match tokio::time::timeout(left + COMMIT_GRACE, imports.commit()).await {
                Ok(Ok(())) => {}
                Ok(Err(refusal)) => answer = Err(Fault::new(Failure::Error, refusal.message())),
                Err(_) => {
                    answer = Err(Fault::new(Failure::Deadline, "the disk did not take its state in time"))
                }
            }
        }
        let profile = profiler.map(|profiler| profiler.finish(fuel));
        Run { answer, permits, fuel, fuel_limit: fuel_limit.total(), profile, log, edges }
    }
}

fn limited_store(linked: &Linked, guest: Guest) -> Store<Guest> {
    let mut store = Store::new(linked.pre.engine(), guest);
    store.limiter(|guest| &mut guest.limiter);
    store.set_hostcall_fuel(COPY_LIMIT);
    store.set_max_component_handles(HANDLES_LIMIT);
    store
}

fn fault_of(error: &wasmtime::Error, fuel_limit: FuelLimit, time: Duration, log: &[Line]) -> Fault {
    let backtrace = error.downcast_ref::<WasmBacktrace>();
    let cause = error.root_cause().to_string();
    let (kind, summary) = match error.downcast_ref::<Trap>() {
        Some(Trap::OutOfFuel) => (Failure::OutOfFuel, fuel_limit.spent_message()),
        Some(Trap::Interrupt) => return Fault::deadline(time),
        Some(_) => (Failure::Trap, last_error_output(log).map_or(cause, str::to_owned)),
        // Wasmtime has no error types for these limits, so match on the message.
        None if cause.contains("hostcall") && backtrace.is_none() => return Fault::too_large(),
        None => match host_limit_in(error, &cause) {
            Some(limit) => (Failure::Memory, format!("it asked too much of the host: {limit}")),
            None => (Failure::Trap, last_error_output(log).map_or(cause, str::to_owned)),
        },
    };
    // If the message has a stack trace of its own, keep only that. The Wasm frames of an interpreter would
    // bury the frames of the author's code.
    let (message, script_frames) = summary.split_at(summary.find("\n  at ").unwrap_or(summary.len()));
    let frames = backtrace.into_iter().flat_map(WasmBacktrace::frames).take(SHOWN_FRAMES).map(|frame| {
        format!("\n  at {} +{:#x}", text::one_line(&function_name(frame)), frame.func_offset().unwrap_or(0))
    });
    let frames = if script_frames.is_empty() { frames.collect() } else { script_frames.to_owned() };
    Fault::new(kind, text::one_line(&text::clip(message, 2000)) + &frames)
}

/// Names the limit on the host's resources that an error is about.
fn host_limit_in(error: &wasmtime::Error, cause: &str) -> Option<String> {
    let is_table_full = error.is::<ResourceTableError>() && cause.contains("no free keys");
    if cause.contains("hostcall") {
        Some(format!("the limit is {} for one copy", Size(COPY_LIMIT as u64)))
    } else if cause.starts_with("requested len") {
        Some(format!("the limit is {} of random bytes for one request", Size(RANDOM_LIMIT)))
    } else if is_table_full || cause.contains("handle limit exceeded") {
        Some(format!("the limit is {} handles", text::grouped(HANDLES_LIMIT as u64)))
    } else {
        (cause.contains("limit exceeded") || cause.contains("exceeds limit")).then(|| cause.to_owned())
    }
}

/// Returns the guest's last error output before a trap, which is usually a panic or exception message.
fn last_error_output(log: &[Line]) -> Option<&str> {
    let last_on = |channel| log.iter().rfind(|line| line.channel == channel && !line.text.is_empty());
    last_on(Channel::Error).or_else(|| last_on(Channel::Stderr)).map(|line| line.text.as_str())
}
