//! Grants in plain words, and the combinations that deserve a second thought.

use serde::Serialize;

use crate::{
    services::{http, workspace::names_sensitive},
    types::{
        grant::{CommandGrant, Grants},
        host_pattern::HostPattern,
        manifest::{Asks, CommandAsk},
        pattern::PathPattern,
        text::one_line,
    },
};

pub const ALWAYS: &str = "Like any hook, it sees the events that it takes and can speak to the model.";

pub const EVERY: &str = "Every hook sees the events that it takes and can speak to the model.";

pub const LOADS_ARE_NOT_PINNED: &str =
    "Only project files that the argv names are pinned. What those load is not pinned.";

/// One thing that a hook asks for.
#[derive(Serialize)]
pub struct GrantSummary {
    pub grant: String,
    /// What it lets the hook do.
    pub lets: String,
    /// The hook's own reason.
    pub why: String,
    /// `None` where no operator has answered yet.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub granted: Option<bool>,
}

fn globs(globs: &[PathPattern]) -> String {
    globs.iter().map(PathPattern::as_str).collect::<Vec<_>>().join(", ")
}

fn hosts(hosts: &[HostPattern]) -> String {
    let named = |host: &HostPattern| {
        if host.is_placeholder() { "the hosts that you list".to_owned() } else { host.to_string() }
    };
    hosts.iter().map(named).collect::<Vec<_>>().join(", ")
}

fn command(ask: &CommandAsk, grant: Option<&CommandGrant>) -> String {
    let mut lets = match grant {
        Some(grant) => format!("run `{}`", shell_words::join(&grant.argv)),
        None => "run a command that you choose".to_owned(),
    };
    if let Some(grant) = grant.filter(|grant| !grant.env.is_empty()) {
        lets += &format!(", with {}", grant.env.join(", "));
    }
    lets.extend(ask.paths.then_some(", on workspace files that it picks"));
    lets.extend(ask.background.then_some(", also in the background"));
    lets
}

/// What a manifest asks for; with `grants`, as the operator narrowed it.
pub fn summaries(asks: &Asks, grants: Option<&Grants>) -> Vec<GrantSummary> {
    let mut summaries = Vec::new();
    let mut add = |grant: &str, lets: &str, why: &str, is_granted: &dyn Fn(&Grants) -> bool| {
        summaries.push(GrantSummary {
            grant: grant.to_owned(),
            lets: one_line(lets),
            why: one_line(why),
            granted: grants.map(is_granted),
        });
    };
    if let Some(ask) = &asks.state {
        add("state", "keep up to 1 MiB of its own between calls", &ask.why, &|grants| grants.state);
    }
    if let Some(ask) = &asks.read {
        let narrowed =
            grants.and_then(|grants| grants.read.as_ref()).filter(|read| read.offered != read.asked);
        let within = narrowed.map(|read| format!(", and also {}", globs(&read.offered))).unwrap_or_default();
        let lets = format!("read workspace files that match {}{within}", globs(&ask.globs));
        add("read", &lets, &ask.why, &|grants| grants.read.is_some());
    }
    for (name, ask) in &asks.commands {
        let lets = command(ask, grants.and_then(|grants| grants.commands.get(name)));
        add(&format!("commands.{name}"), &lets, &ask.why, &|grants| grants.commands.contains_key(name));
    }
    if let Some(ask) = &asks.notify {
        add("notify", "show you up to 6 lines a minute", &ask.why, &|grants| grants.notify);
    }
    if let Some(ask) = &asks.http {
        let granted = grants.and_then(|grants| grants.http.as_ref());
        let mut lets = format!(
            "send anything that it knows to {}",
            hosts(granted.map_or(&ask.hosts, |http| &http.hosts))
        );
        match granted {
            Some(http) => lets
                .extend(http.tokens.iter().map(|(host, variable)| format!("; act at {host} as ${variable}"))),
            None => lets.extend(ask.token.iter().map(|token| format!("; use, without seeing it, {token}"))),
        }
        add("http", &lets, &ask.why, &|grants| grants.http.is_some());
    }
    if let Some(ask) = &asks.model {
        add("model", "ask your model, at your cost and within a budget", &ask.why, &|grants| {
            grants.model.is_some()
        });
    }
    if let Some(ask) = &asks.modify {
        add(
            "modify",
            "rewrite the arguments, results, prompts or answers of its events",
            &ask.why,
            &|grants| grants.modify,
        );
    }
    if let Some(ask) = &asks.secrets {
        add("secrets", "learn where your known secrets stand in results and answers", &ask.why, &|grants| {
            grants.secrets
        });
    }
    summaries
}

/// `rewrites_calls` is whether the hook takes `pre_tool_call`.
pub fn warnings(asks: &Asks, grants: Option<&Grants>, rewrites_calls: bool) -> Vec<String> {
    let all = summaries(asks, grants);
    let has = |grant: &str| {
        all.iter().any(|summary| summary.grant.starts_with(grant) && summary.granted != Some(false))
    };
    let reads_secrets = |globs: &[PathPattern]| globs.iter().any(names_sensitive);
    let offered =
        grants.and_then(|grants| grants.read.as_ref()).is_none_or(|read| reads_secrets(&read.offered));
    let listed = grants.and_then(|grants| grants.http.as_ref()).map(|http| &http.hosts);
    let mut listed = listed.or(asks.http.as_ref().map(|ask| &ask.hosts)).into_iter().flatten();
    let is_private = |host: &HostPattern| {
        let address = host.host().trim_matches(['[', ']']).parse();
        host.host() == "localhost" || address.is_ok_and(|address| !http::is_public(address))
    };
    let rules = [
        (
            has("read") && has("http"),
            "`read` with `http`: it can send the files that it reads to those hosts.",
        ),
        (
            has("secrets") && has("http"),
            "`secrets` with `http`: it can pick out your secrets and send them to those hosts.",
        ),
        (has("commands") && has("http"), "`commands` with `http`: it can send their output to those hosts."),
        (
            has("commands"),
            "`commands`: one that runs the project's code (tests, builds, many linters) runs whatever the agent \
             wrote, with your rights and outside the sandbox.",
        ),
        (
            has("modify") && rewrites_calls,
            "`modify` on tool calls: rewriting a shell command is running one.",
        ),
        (
            has("read") && offered && asks.read.as_ref().is_some_and(|ask| reads_secrets(&ask.globs)),
            "`read` names files that may hold credentials (.git, .env or keys).",
        ),
        (
            has("http") && listed.any(is_private),
            "`http` names an address on this machine or its private network.",
        ),
    ];
    rules.into_iter().filter(|(applies, _)| *applies).map(|(_, warning)| warning.to_owned()).collect()
}
