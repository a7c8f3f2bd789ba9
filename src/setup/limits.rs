//! Lists the features of a hook that an agent cannot honour.

use crate::{
    dialects::{agent::Agent, event::AgentEvent},
    hooks::hook::Hook,
    types::{event::EventKind, failure_rule::OnFailure, permit::PermitSupport},
};

/// Returns a sentence for each thing that the hook may do but the agent cannot, saying what happens instead.
pub fn of(hook: &Hook, agent: Agent) -> Vec<&'static str> {
    use EventKind::*;
    let capabilities = agent.dialect().capabilities();
    let modifies = !hook.escalate_only && hook.backend.may_modify();
    let takes =
        |kind: EventKind| hook.events.as_ref().map_or(!kind.must_be_named(), |events| events.contains(&kind));
    // A helper that fails open, such as a formatter, is not there to hold anything back.
    let guards = modifies || hook.on_failure != OnFailure::Allow;
    let has = |event| agent.dialect().event_name(event).is_some();
    let rules = [
        (
            takes(PreToolCall) && !capabilities.asks,
            "`escalate` denies the call until you run `hookcage approve`",
        ),
        (
            hook.may_permit() && capabilities.permits == PermitSupport::Never,
            "`permit` has no effect: the agent asks as usual",
        ),
        (takes(PreToolCall) && modifies && !capabilities.modifies, "a changed call is denied"),
        (
            takes(PreToolCall) && !hook.escalate_only && !capabilities.advice_before_calls,
            "advice before a call goes to you, not to the model",
        ),
        (
            takes(PostToolCall) && !capabilities.replaces_results,
            "results cannot be changed or withheld: the model reads the original",
        ),
        (
            takes(PostToolCall)
                && guards
                && capabilities.replaces_results
                && has(AgentEvent::AfterToolFailure),
            "the output of a failed call cannot be changed or withheld: the model reads the original",
        ),
        (takes(JobStart) && modifies && !capabilities.modifies_prompts, "a changed prompt is refused"),
        (takes(JobEnd), "`job_end` is only watched: an answer cannot be held or changed"),
        (takes(PostCompact) && !capabilities.after_compaction, "`post_compact` never fires"),
        (takes(SubagentStart) && !has(AgentEvent::SubagentStart), "`subagent_start` never fires"),
        (takes(SubagentStop) && !has(AgentEvent::SubagentStop), "`subagent_stop` never fires"),
        (takes(Notification) && !has(AgentEvent::Notification), "`notification` never fires"),
        (takes(PermissionRequest) && !has(AgentEvent::PermissionRequest), "`permission_request` never fires"),
        (
            takes(PermissionRequest)
                && guards
                && has(AgentEvent::PermissionRequest)
                && !capabilities.asks_on_permission_request,
            "`escalate` denies a permission request until you run `hookcage approve`",
        ),
        (
            takes(PreCompact) && agent.dialect().announces_compaction_each_turn(),
            "`pre_compact` fires before every turn of the model, also when nothing is compacted",
        ),
    ];
    let applies = !hook.monitor && hook.matcher.accepts_agent(agent.name());
    let blind_spots = agent.dialect().blind_spots().iter().map(|&(kind, text)| (takes(kind) && guards, text));
    rules
        .into_iter()
        .chain(blind_spots)
        .filter(|(holds, _)| *holds && applies)
        .map(|(_, sentence)| sentence)
        .collect()
}
