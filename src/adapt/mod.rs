//! Implements `hookcage adapt`, the command hook of other agents. It reads one payload and answers with one
//! JSON object in the agent's dialect.

mod answer;
mod circumstances;
mod decide;
mod duplicates;
mod exposure;
mod files;
mod identity;
pub mod input;
mod notices;
pub mod payload;
pub mod run;
pub mod session_file;
mod situation;
mod skeleton;
mod tool_name;
pub mod unknown_tools;

use std::{
    io,
    panic::{AssertUnwindSafe, catch_unwind},
    path::Path,
    sync::Arc,
    time::{Duration, Instant},
};

use serde_json::Value;
use tokio::runtime::Runtime;
use tracing::subscriber::NoSubscriber;

use crate::{
    config::{
        locations::{Caller, Locations},
        managed, pause,
    },
    dialects::{
        agent::{Agent, event_named},
        event::AgentEvent,
        reply::{Hold, Reply},
    },
    pipeline::host::{Host, Options},
    platform::{fallback, stdio},
};
use answer::Abilities;
use identity::Envelope;
use notices::Notices;
use payload::Payload;
use run::{Invocation, Run};

/// How long after the deadline the process is taken to be stuck. The hooks may use all the time before it.
const GRACE: Duration = Duration::from_secs(2);

const CRASHED: &str = "it crashed, ran out of memory, or was still stuck at its deadline";

/// Reads the payload from standard input and writes the answer. Every error becomes an answer too, even a
/// crash, because an agent takes any other output as permission to go on.
pub fn respond(invocation: Invocation, runtime: fn() -> io::Result<Runtime>) {
    let named = invocation.event.as_deref().and_then(event_named);
    let agent = invocation.agent;
    let addressee =
        Addressee { agent, sender: agent, event: named.unwrap_or(AgentEvent::BeforeTool), is_paused: false };
    fallback::install(addressee.crash_answer(Value::Null));
    // A diagnostic would block if standard error is a full pipe.
    let _silence = (!stdio::error_has_room()).then(|| tracing::subscriber::set_default(NoSubscriber::new()));
    if catch_unwind(AssertUnwindSafe(|| read_and_answer(&invocation, addressee, runtime))).is_err() {
        fallback::answer_and_exit();
    }
}

fn read_and_answer(invocation: &Invocation, mut to: Addressee, runtime: fn() -> io::Result<Runtime>) {
    let (began, assumed) = (Instant::now(), to);
    let time_for = |event: AgentEvent| invocation.deadline.unwrap_or(event.deadline());
    let read_by = began + time_for(to.event).min(AgentEvent::BeforeTool.deadline());
    set_alarm(read_by, to.event);
    let received = input::receive(read_by, || {
        to.is_paused = locate(invocation, &std::env::current_dir().unwrap_or_default()).1;
        fallback::prepare(to.crash_answer(Value::Null));
    });
    // Parsing a large payload may exhaust memory, and the answer must fit it even then.
    if let Some(skeleton) = &received.skeleton {
        let event = input::event_name(skeleton).and_then(event_named).unwrap_or(to.event);
        let likely = Addressee { sender: to.agent.sender_of(skeleton), event, ..to };
        fallback::prepare(likely.crash_answer(payload::result_shape(skeleton)));
    }
    let (was_rearmed, input) = (received.skeleton.is_some() || to != assumed, received.parse());
    let event = match input.event_name().or(invocation.event.as_deref()) {
        Some(name) => event_named(name),
        // Without an event name, a tool call can still be recognized by its fields.
        None => input.looks_like_tool_call().then_some(AgentEvent::BeforeTool),
    };
    let Some(event) = event else { return fallback::answer(b"{}\n") };
    let deadline = began + time_for(event);
    if deadline != read_by {
        set_alarm(deadline, event);
    }
    let (sender, envelope) = (to.agent.sender_of(input.fields()), Envelope::of(input.fields()));
    let payload = input.parsed.and_then(|json| Payload::new(to.agent, event, json));
    let cwd = payload.as_ref().map_or_else(|_| std::env::current_dir().unwrap_or_default(), Payload::cwd);
    let (locations, is_paused) = locate(invocation, &cwd);
    let to = Addressee { sender, event, is_paused, ..to };
    let small_shape = || match &payload {
        Ok(payload) if input.skeleton.is_null() => payload.result_shape(),
        _ => payload::result_shape(&input.skeleton),
    };
    if was_rearmed || to != assumed || event == AgentEvent::AfterTool {
        fallback::prepare(to.crash_answer(small_shape()));
    }
    let notices = Arc::new(Notices::default());
    let ran = match (&payload, &invocation.options, runtime()) {
        (Err(why), _, _) => Err(format!("the agent's payload cannot be read: {why}")),
        (_, Err(why), _) => Err(why.clone()),
        (_, _, Err(error)) => Err(format!("hookcage cannot start: {error}")),
        (Ok(payload), Ok(options), Ok(runtime)) => {
            let host = Host::at(locations, Options { one_shot: true, ..options.clone() });
            let run =
                Run { invocation, host, payload, envelope, notices: notices.clone(), deadline, is_paused };
            let ended = catch_unwind(AssertUnwindSafe(|| runtime.block_on(Box::pin(run.reply()))));
            // Dropping the runtime would wait for any blocking work that a hook left behind.
            std::mem::forget((runtime, run));
            ended.map_err(|_| "hookcage crashed".to_owned())
        }
    };
    let (mut reply, original) = match (ran, &payload) {
        (Err(why), _) => (to.without_hooks(&why), small_shape()),
        (Ok(reply), Ok(payload)) if reply.hold != Hold::None || reply.value.is_some() => {
            (reply, payload.result_shape())
        }
        (Ok(reply), _) => (reply, Value::Null),
    };
    reply.notices.splice(..0, notices.take());
    fallback::answer(&to.render(&reply, original));
    notices.show(&reply.notices, to.shows_notices());
    // The process is about to exit, so freeing a large payload would only waste time.
    std::mem::forget(payload);
}

/// Finds the config and the stores, and whether hooks are paused.
fn locate(invocation: &Invocation, cwd: &Path) -> (Locations, bool) {
    let config = invocation.options.as_ref().ok().and_then(|options| options.config.clone());
    let locations = Locations::find(Caller::Agent, cwd, invocation.home.as_deref(), config);
    let is_paused = pause::remaining(&locations.home).is_some();
    (locations, is_paused)
}

fn set_alarm(deadline: Instant, event: AgentEvent) {
    let before_timeout = Duration::from_secs(event.agent_timeout()).saturating_sub(event.deadline());
    fallback::set_alarm(deadline.saturating_duration_since(Instant::now()) + GRACE.min(before_timeout / 2));
}

/// What is known so far about the agent that waits for the answer.
#[derive(Clone, Copy, PartialEq)]
struct Addressee {
    /// The agent whose settings ran this command, and whose dialect the answer is in.
    agent: Agent,
    sender: Agent,
    event: AgentEvent,
    is_paused: bool,
}

impl Addressee {
    fn shows_notices(self) -> bool {
        self.agent.capabilities_under(self.sender).shows_notices
            && !self.agent.dialect().drops_notices_on(self.event)
    }

    fn without_hooks(self, why: &str) -> Reply {
        let abilities = Abilities::on(self.event, self.agent.capabilities_under(self.sender));
        // No pause covers a managed hook, which may be among those that did not run.
        let mut reply = answer::without_hooks(self.event, why, self.is_paused && !managed::exists());
        if abilities.lacking_for(&reply).holds {
            reply.notices.push(exposure::CANNOT_WITHHOLD.to_owned());
        }
        answer::degrade(reply, self.event, abilities)
    }

    fn crash_answer(self, original: Value) -> Vec<u8> {
        self.render(&self.without_hooks(CRASHED), original)
    }

    fn render(self, reply: &Reply, original: Value) -> Vec<u8> {
        let dialect = self.agent.dialect_under(self.sender, self.event);
        answer::render(dialect, self.event, reply, original, self.shows_notices())
    }
}
