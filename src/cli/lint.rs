//! `hookcage lint`.

use std::{path::PathBuf, sync::Arc};

use serde_json::json;

use super::{console, status::Status, summary::Summary};
use crate::{
    config::{
        entry::DECISION_TIMEOUT_LIMIT,
        file::json_schema,
        layers::{Layer, project_paths, workspace_of},
        variables,
    },
    hooks::{
        context::{LoadContext, Site},
        hook::Hook,
        interface::GrantState,
        set::HookSet,
    },
    pipeline::host::{Host, Options},
    platform::process,
    services::secrets::KnownSecrets,
    store::file,
    types::{grant::Grants, grant_kind::GrantKind, text},
};

/// Find what is wrong in the configs that apply here, trusted or not. Nothing of theirs is run
#[derive(clap::Args)]
#[command(after_help = "Example:\n  hookcage lint\n  hookcage lint --schema > hookcage.schema.json")]
pub struct Args {
    /// Check only this config
    #[arg(value_name = "FILE", conflicts_with = "config")]
    file: Option<PathBuf>,
    /// The same as FILE
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Print the JSON Schema of hookcage.toml, for editors
    #[arg(long)]
    schema: bool,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

#[derive(Default)]
struct Findings {
    errors: Vec<String>,
    warnings: Vec<String>,
}

impl Args {
    pub async fn run(self) -> anyhow::Result<Status> {
        if self.schema {
            console::say(serde_json::to_string_pretty(&json_schema())?);
            return Ok(Status::Success);
        }
        let host =
            Host::new(Options { config: self.file.or(self.config), one_shot: true, ..Options::default() })?;
        let mut findings = Findings::default();
        let hook_set = as_on_disk(host.context(), &mut findings.errors)?;
        findings.errors.extend(hook_set.load_errors());
        findings.warnings.extend(hook_set.notices.iter().cloned());
        for hook in &hook_set.hooks {
            findings.check_hook(&host, hook, &hook_set).await;
        }
        let known = KnownSecrets::load(&hook_set.settings.secrets);
        findings.errors.extend(known.unreadable);
        let skipped = known
            .skipped
            .iter()
            .map(|name| format!("[secrets]: {name} is unset or under 4 bytes, so it is not looked for"));
        findings.warnings.extend(skipped);
        findings.report(&hook_set, self.json)
    }
}

/// Returns the hooks that would run if each project's config were trusted as it is now.
fn as_on_disk(context: &LoadContext, errors: &mut Vec<String>) -> anyhow::Result<HookSet> {
    let cwd = std::env::current_dir()?;
    let site = Site { workspace: &workspace_of(&context.home, &cwd), dirs: &[&cwd] };
    let mut found = context.layers(site.dirs);
    found.layers.retain(|layer| !layer.is_project());
    for path in project_paths(&context.home, site.dirs).iter().filter(|_| context.config.is_none()) {
        let text = file::read_typed(path);
        match text.and_then(|text| text.map(|text| Layer::with_lock_on_disk(path, text)).transpose()) {
            Ok(layer) => found.layers.extend(layer.map(Layer::under_review).map(Arc::new)),
            Err(error) => errors.push(format!("{error:#}")),
        }
    }
    Ok(HookSet::of(context, found, site))
}

impl Findings {
    async fn check_hook(&mut self, host: &Host, hook: &Hook, hook_set: &HookSet) {
        let mut warnings = missing_programs(hook);
        let sources = &hook_set.settings.secrets;
        if hook.scans && sources.env.is_empty() && sources.files.is_empty() {
            warnings.push("it is told where known secrets stand, but [secrets] names none".to_owned());
        }
        self.errors.extend(hook.backend.compile(host.context()).await.err());
        if let Some(state) = hook.backend.grants() {
            warnings.extend(idle_tokens(state.grants));
            let missing =
                Summary::of_hook(hook).grants.into_iter().filter(|summary| summary.granted == Some(false));
            warnings.extend(missing.map(|summary| {
                format!("it asks for `{}` ({}), which `grant` does not give", summary.grant, summary.why)
            }));
            warnings.extend(
                unasked(state)
                    .into_iter()
                    .map(|grant| format!("it does not ask for {grant}, so granting that does nothing")),
            );
        }
        let decides =
            hook.events.as_ref().is_none_or(|events| events.iter().any(|event| !event.is_lifecycle()));
        if decides && hook.timeout.is_some_and(|timeout| timeout > DECISION_TIMEOUT_LIMIT) {
            warnings
                .push("its timeout holds for `stop` and `post_compact`; its other events get 30s".to_owned());
        }
        self.warnings.extend(
            warnings.into_iter().map(|warning| format!("{}: hook {}: {warning}", hook.origin, hook.name)),
        );
    }

    fn report(self, hook_set: &HookSet, json: bool) -> anyhow::Result<Status> {
        let Self { errors, warnings } = self;
        let status = if errors.is_empty() { Status::Success } else { Status::Error };
        if json {
            return console::say_json(&json!({ "errors": errors, "warnings": warnings })).map(|()| status);
        }
        errors.iter().for_each(|error| console::note(format!("error: {error}")));
        warnings.iter().for_each(|warning| console::note(format!("warning: {warning}")));
        let counts = [(hook_set.hooks.len(), "hook"), (errors.len(), "error"), (warnings.len(), "warning")];
        console::say(counts.map(|(number, noun)| text::count(number, noun)).join(", "));
        Ok(status)
    }
}

fn missing_programs(hook: &Hook) -> Vec<String> {
    let argvs = hook.backend.argvs();
    let missing =
        argvs.into_iter().filter_map(|argv| argv.first()).filter(|program| !process::is_installed(program));
    missing.map(|program| format!("cannot find the program `{program}`; check its name and PATH")).collect()
}

/// Tokens that would never be sent.
fn idle_tokens(grants: &Grants) -> Vec<String> {
    let Some(http) = &grants.http else { return Vec::new() };
    let idle = http.tokens.iter().filter_map(|(host, variable)| {
        if !http.hosts.iter().any(|listed| listed.covers(host) || host.covers(listed)) {
            return Some(format!("it has a token for {host}, which is not among its hosts"));
        }
        variables::plain(variable)
            .is_none()
            .then(|| format!("${variable} is not set, so {host} gets no token"))
    });
    idle.collect()
}

/// What the operator offered and the manifest does not ask for.
fn unasked(GrantState { asks, offer, grants }: GrantState<'_>) -> Vec<String> {
    let unasked = GrantKind::ALL.iter().filter(|kind| kind.offered(offer) && !kind.asked(asks));
    let plain = unasked.map(|kind| format!("`{kind}`"));
    let is_given = |host: &&_| grants.http.as_ref().is_some_and(|http| http.hosts.contains(host));
    let hosts = offer.http.hosts().unwrap_or_default().iter().filter(|host| !is_given(host));
    plain.chain(hosts.map(|host| format!("the host {host}"))).collect()
}
