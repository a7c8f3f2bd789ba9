//! Describes a hook's grants in plain words, and warns about risky grants and combinations.

use serde::Serialize;

use crate::{
    confinement::{addresses, grants::JailGrants},
    services::workspace::names_sensitive,
    types::{
        grant::{CommandGrant, Grants},
        grant_kind::GrantKind,
        host_pattern::HostPattern,
        manifest::{Ask, Asks, CommandAsk, HttpAsk, ReadAsk},
        pattern::PathPattern,
        text::one_line,
    },
};

pub const ANY_HOOK_NOTE: &str = "Like any hook, it sees the events that it takes and can speak to the model.";

pub const EVERY_HOOK_NOTE: &str = "Every hook sees the events that it takes and can speak to the model.";

pub const LOADS_ARE_NOT_PINNED: &str =
    "Only project files that the argv names are pinned. What those load is not pinned.";

const REWRITES_CALLS: &str = "`modify` on tool calls: rewriting a shell command is running one.";

const PERMIT_LETS: &str = "run tool calls without the agent's permission prompt";

pub const SKIPS_PROMPTS: &str = "`permit` is dangerous: any call that it permits runs without asking you.";

const PRIVATE_HOST: &str = "`http` names an address on this machine or its private network.";

/// What the hook jail gives a hook that has no grants.
pub const JAIL_GIVES: &str = "reads system folders, its own files and the workspace without its secret files; \
                              writes only a private home folder; no network and none of your variables";

pub const NO_JAIL_FOR_SERVER: &str =
    "none (`jail = false`, the default in your own config); `jail = true` cages it";

/// The description of one grant that a hook asks for, or that its entry gives it.
#[derive(Serialize)]
pub struct GrantSummary {
    pub grant: String,
    /// What the grant lets the hook do.
    pub lets: String,
    /// The reason that the hook's manifest gives. A script has no manifest, so its reason is empty.
    pub why: String,
    /// Whether the hook has the grant. It is `None` when a file is described without a config entry.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub granted: Option<bool>,
    /// Whether the grant opens much of the cage.
    pub dangerous: bool,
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

fn describe_command(ask: &CommandAsk, grant: Option<&CommandGrant>) -> String {
    let mut lets = match grant {
        Some(grant) => format!("run `{}`", shell_words::join(&grant.argv)),
        None => "run a command that you choose".to_owned(),
    };
    lets.extend(grant.map(|grant| format!(" {}", grant.rights.describe())));
    if let Some(grant) = grant.filter(|grant| !grant.env.is_empty()) {
        lets += &format!(", with {}", grant.env.join(", "));
    }
    lets.extend(ask.paths.then_some(", on workspace files that it picks"));
    lets.extend(ask.background.then_some(", also in the background"));
    if let Some(argv) = ask.suggest.as_ref().filter(|_| grant.is_none()) {
        lets += &format!("; it suggests `{}`", shell_words::join(argv));
    }
    lets
}

/// Describes the grants of a script, a plugin or an MCP hook.
pub fn of_jail(grants: &JailGrants, is_jailed: bool) -> Vec<GrantSummary> {
    let summary = |(grant, lets, dangerous): (&str, String, bool)| GrantSummary {
        grant: grant.to_owned(),
        lets,
        why: String::new(),
        granted: Some(true),
        dangerous,
    };
    // With no jail, the other grants limit nothing.
    grants
        .summaries()
        .into_iter()
        .filter(|(grant, ..)| is_jailed || *grant == "modify")
        .map(summary)
        .collect()
}

/// Describes the `permit` grant of a script, a plugin or an MCP hook, which counts with or without a jail.
pub fn permit_of_process() -> GrantSummary {
    GrantSummary {
        grant: GrantKind::Permit.to_string(),
        lets: PERMIT_LETS.to_owned(),
        why: String::new(),
        granted: Some(true),
        dangerous: true,
    }
}

/// Returns warnings about the risky grants of a jailed hook.
pub fn jail_warnings(grants: &JailGrants, rewrites_calls: bool) -> Vec<String> {
    let rules = [
        (
            grants.network,
            "`network` is dangerous: it can send the workspace and the conversation to any host.",
        ),
        (
            !grants.network && !grants.http.is_empty(),
            "`http`: it can send the workspace and the conversation to those hosts.",
        ),
        (grants.http.iter().any(is_private), PRIVATE_HOST),
        (grants.modify && rewrites_calls, REWRITES_CALLS),
    ];
    applying(rules)
}

fn applying<const N: usize>(rules: [(bool, &str); N]) -> Vec<String> {
    rules.into_iter().filter(|(applies, _)| *applies).map(|(_, warning)| warning.to_owned()).collect()
}

fn is_private(host: &HostPattern) -> bool {
    let address = host.host().trim_matches(['[', ']']).parse();
    host.host() == "localhost" || address.is_ok_and(|address| !addresses::is_public(address))
}

/// Describes what a manifest asks for. With `grants`, it describes what the operator narrowed that to.
pub fn summaries(asks: &Asks, grants: Option<&Grants>) -> Vec<GrantSummary> {
    GrantKind::ALL.iter().flat_map(|kind| summaries_of(*kind, asks, grants)).collect()
}

fn summaries_of(kind: GrantKind, asks: &Asks, grants: Option<&Grants>) -> Vec<GrantSummary> {
    let summary = |lets: &str, why: &str| GrantSummary {
        grant: kind.to_string(),
        lets: one_line(lets),
        why: one_line(why),
        granted: grants.map(|grants| kind.granted(grants)),
        dangerous: kind == GrantKind::Permit,
    };
    let flag = |ask: &Option<Ask>, lets| ask.iter().map(|ask| summary(lets, &ask.why)).collect();
    match kind {
        GrantKind::State => flag(&asks.state, "keep up to 1 MiB of its own between calls"),
        GrantKind::Read => {
            asks.read.iter().map(|ask| summary(&describe_read(ask, grants), &ask.why)).collect()
        }
        GrantKind::Status => {
            flag(&asks.status, "see the names and git status of workspace files, but no content")
        }
        GrantKind::Commands => {
            let each = asks.commands.iter().map(|(name, ask)| GrantSummary {
                grant: format!("commands.{name}"),
                granted: grants.map(|grants| grants.commands.contains_key(name)),
                dangerous: grants
                    .and_then(|grants| grants.commands.get(name))
                    .is_some_and(|grant| grant.rights.network || grant.rights.is_unjailed),
                ..summary(
                    &describe_command(ask, grants.and_then(|grants| grants.commands.get(name))),
                    &ask.why,
                )
            });
            each.collect()
        }
        GrantKind::Notify => flag(&asks.notify, "show you up to 6 lines a minute"),
        GrantKind::Http => {
            asks.http.iter().map(|ask| summary(&describe_http(ask, grants), &ask.why)).collect()
        }
        GrantKind::Model => flag(&asks.model, "ask your model, at your cost and within a budget"),
        GrantKind::Modify => {
            flag(&asks.modify, "rewrite the arguments, results, prompts or answers of its events")
        }
        GrantKind::Permit => flag(&asks.permit, PERMIT_LETS),
        GrantKind::Secrets => flag(
            &asks.secrets,
            "learn where your known secrets stand in prompts, results and answers, and see them",
        ),
        GrantKind::Transcript => {
            flag(&asks.transcript, "read the session's whole transcript: prompts, answers, calls and results")
        }
    }
}

fn describe_read(ask: &ReadAsk, grants: Option<&Grants>) -> String {
    let narrowed = grants.and_then(|grants| grants.read.as_ref()).filter(|read| read.offered != read.asked);
    let within = narrowed.map(|read| format!(", and also {}", globs(&read.offered))).unwrap_or_default();
    format!("read workspace files that match {}{within}", globs(&ask.globs))
}

fn describe_http(ask: &HttpAsk, grants: Option<&Grants>) -> String {
    let granted = grants.and_then(|grants| grants.http.as_ref());
    let mut lets =
        format!("send anything that it knows to {}", hosts(granted.map_or(&ask.hosts, |http| &http.hosts)));
    match granted {
        Some(http) => {
            lets.extend(http.tokens.iter().map(|(host, variable)| format!("; act at {host} as ${variable}")))
        }
        None => lets.extend(ask.token.iter().map(|token| format!("; use, without seeing it, {token}"))),
    }
    lets
}

/// Returns warnings about risky grants: those in `grants` if it is given, or else those that the manifest
/// asks for. `rewrites_calls` is whether the hook handles `pre_tool_call`.
pub fn warnings(asks: &Asks, grants: Option<&Grants>, rewrites_calls: bool) -> Vec<String> {
    use GrantKind::{Commands, Http, Modify, Permit, Read, Secrets, Status, Transcript};
    let has = |kind: GrantKind| grants.map_or(kind.asked(asks), |grants| kind.granted(grants));
    let reads_secrets = |globs: &[PathPattern]| globs.iter().any(names_sensitive);
    let offered =
        grants.and_then(|grants| grants.read.as_ref()).is_none_or(|read| reads_secrets(&read.offered));
    let listed = grants.and_then(|grants| grants.http.as_ref()).map(|http| &http.hosts);
    let mut listed = listed.or(asks.http.as_ref().map(|ask| &ask.hosts)).into_iter().flatten();
    let commands = || grants.into_iter().flat_map(|grants| grants.commands.values());
    let has_unjailed = commands().any(|command| command.rights.is_unjailed);
    let rules = [
        (has(Read) && has(Http), "`read` with `http`: it can send the files that it reads to those hosts."),
        (
            has(Secrets) && has(Http),
            "`secrets` with `http`: it can pick out your secrets and send them to those hosts.",
        ),
        (
            has(Status) && has(Http),
            "`status` with `http`: it can send the names of your files to those hosts.",
        ),
        (has(Commands) && has(Http), "`commands` with `http`: it can send their output to those hosts."),
        (
            has(Transcript) && has(Http),
            "`transcript` with `http`: it can send the whole conversation to those hosts.",
        ),
        (
            has(Commands) && !has_unjailed,
            "`commands`: one that runs the project's code (tests, builds, many linters) runs whatever the agent \
             wrote. Its jail lets it change the workspace, and read all but your credentials.",
        ),
        (
            has_unjailed,
            "`jail = false`: a command that runs the project's code runs whatever the agent wrote, with all of \
             your rights.",
        ),
        (
            commands().any(|command| command.rights.network && !command.rights.is_unjailed),
            "`network` is dangerous: the command can send all that it reads to any host.",
        ),
        (has(Modify) && rewrites_calls, REWRITES_CALLS),
        (has(Permit), SKIPS_PROMPTS),
        (
            has(Read) && offered && asks.read.as_ref().is_some_and(|ask| reads_secrets(&ask.globs)),
            "`read` names files that may hold credentials (.git, .env or keys).",
        ),
        (has(Http) && listed.any(is_private), PRIVATE_HOST),
    ];
    applying(rules)
}
