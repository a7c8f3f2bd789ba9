//! Lists the features of a hook that an agent cannot honour.

use crate::{
    dialects::{agent::Agent, event::AgentEvent},
    hooks::hook::Hook,
    types::event::EventKind,
};

/// Returns a sentence for each thing that the hook may do but the agent cannot, saying what happens instead.
pub fn of(hook: &Hook, agent: Agent) -> Vec<&'static str> {
    use EventKind::*;
    let capabilities = agent.dialect().capabilities();
    let modifies = !hook.escalate_only && hook.backend.may_modify();
    let takes = |kind| hook.events.as_ref().is_none_or(|events| events.contains(&kind));
    let has = |event| agent.dialect().event_name(event).is_some();
    let rules = [
        (
            takes(PreToolCall) && !capabilities.asks,
            "`escalate` denies the call until you run `hookcage approve`",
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
                && modifies
                && capabilities.replaces_results
                && has(AgentEvent::AfterToolFailure),
            "the result of a failed call cannot be changed: the model reads the original",
        ),
        (takes(JobStart) && modifies, "a changed prompt is refused"),
        (takes(JobEnd), "`job_end` is only watched: an answer cannot be held or changed"),
        (takes(PostCompact) && !capabilities.after_compaction, "`post_compact` never fires"),
        (takes(SubagentStart) && !has(AgentEvent::SubagentStart), "`subagent_start` never fires"),
    ];
    let applies = !hook.monitor && hook.matcher.accepts_agent(agent.name());
    rules.into_iter().filter(|(holds, _)| *holds && applies).map(|(_, sentence)| sentence).collect()
}
