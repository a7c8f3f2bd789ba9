//! Calls one hook in a dry run, in which nothing is logged and the hook can change nothing.

use std::{
    sync::{Arc, Mutex, OnceLock},
    time::Instant,
};

use super::{
    call::{self, Environment},
    holding,
};
use crate::{
    hooks::{hook::Hook, interface::GuestWorld},
    pipeline::{
        outcome::CallResult,
        state::{
            dry_run::{DryCall, DryRun},
            event::PreparedEvent,
            job::JobState,
        },
    },
    services::{command_runner::CommandRunner, dry_world::DryWorld, live::LiveWorld},
    types::answer::{Answer, Fault},
};

/// Returns `None` if the hook does not take the event, or cannot judge it without touching something real.
pub async fn call_hook(
    dry_run: &DryRun,
    job: &JobState,
    hook: &Hook,
    prepared: &PreparedEvent,
) -> Option<CallResult> {
    let shared = job.hook_set.hooks.iter().find(|own| std::ptr::eq(&***own, hook))?.clone();
    match attempt(dry_run, job, hook, prepared).await {
        Ok(None) => None,
        Ok(Some((result, has_read_files))) => {
            let holds = matches!(result.answer, Ok(Answer::Deny(_) | Answer::Escalate { .. }));
            let matched = holds.then(|| holding::cause_of_call(job, prepared, hook, &result.call).rules);
            let rules = matched.iter().flatten().map(|rule| rule.line).collect();
            let call = DryCall { hook: shared, on_failure: result.on_failure, rules, has_read_files };
            dry_run.note(|trace| trace.calls.push(call));
            Some(result)
        }
        Err(why) => {
            dry_run.note(|trace| trace.skipped.push((shared, why)));
            None
        }
    }
}

/// Returns the call's result and whether it read files, or else why its answer would mean nothing.
async fn attempt(
    dry_run: &DryRun,
    job: &JobState,
    hook: &Hook,
    prepared: &PreparedEvent,
) -> Result<Option<(CallResult, bool)>, &'static str> {
    let (kind, context, workspace) = (prepared.event.kind, &job.session.host.context, job.workspace_of(hook));
    if let Some(obstacle) = hook.dry_run_obstacle() {
        return Err(obstacle);
    }
    if hook.jail.is_some() && !workspace.is_dir() {
        return Err("the session's folder no longer exists");
    }
    let copy = dry_run.scratch.copy_of(hook, &context.home).await;
    let called = copy.as_ref().unwrap_or(hook);
    let ready = called.ready(context).await;
    if !called.takes(kind) {
        return Ok(None);
    }
    let world = Arc::new(DryWorld::new(live_world(job, hook, prepared), dry_run.state.clone()));
    let guest = GuestWorld {
        world: world.clone(),
        workspace: workspace.to_owned(),
        fixed_time: Some(dry_run.clock()),
        is_traced: false,
    };
    let (time, began) = (hook.time_limit(kind, None), Instant::now());
    let response = match ready {
        Ok(()) => call::call_backend(job, called, prepared, time, Environment::StandIn(guest)).await,
        Err(why) => Err(Fault::unavailable(why)).into(),
    };
    if let Some(lacked) = world.lacked() {
        return Err(lacked);
    }
    if response.overridden.refused.is_some() && hook.loses_writes_in_dry_run() {
        return Err("its jail refused it something, and in a replay it may write only its scratch folders");
    }
    Ok(Some((call::finish(job, hook, prepared, response, began.elapsed()), world.has_read_files())))
}

fn live_world(job: &JobState, hook: &Hook, prepared: &PreparedEvent) -> LiveWorld {
    let home = &job.session.host.context.home;
    LiveWorld {
        home: home.clone(),
        identity: format!("{} {}", hook.name, hook.origin).into(),
        session: job.session.id.clone(),
        workspace: job.workspace_of(hook).to_owned(),
        allowance: None,
        tell: Box::new(|_| {}),
        commands: CommandRunner {
            home: home.clone(),
            secrets: Default::default(),
            config: None,
            tell: Box::new(|_| {}),
            awaited: Mutex::default(),
        },
        transcript: prepared.event.transcript.clone(),
        state: OnceLock::new(),
    }
}
