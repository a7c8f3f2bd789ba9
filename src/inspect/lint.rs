//! Checks the configs that apply in the current folder, trusted or not, without running their hooks. Only
//! the examples of rules are tried.

use std::{path::Path, sync::Arc};

use indexmap::IndexSet;

use super::{grants, rule_examples};
use crate::{
    config::{
        layer::Layer,
        layers::Layers,
        project::{project_paths, workspace_of},
        variables,
    },
    hooks::{
        context::{LoadContext, Site},
        hook::Hook,
        interface::GrantState,
        rule_files::{AdviceFiles, Obstacle},
        set::HookSet,
    },
    install::requirements,
    pipeline::host::Host,
    platform::process,
    services::secrets::KnownSecrets,
    store::file,
    types::{
        failure_rule::DECISION_TIMEOUT_LIMIT,
        grant::Grants,
        grant_kind::GrantKind,
        quantity::Period,
        text::{self, ShowPath},
    },
};

#[derive(Default)]
pub struct Findings {
    /// How many hooks were checked.
    pub hooks: usize,
    pub rules: usize,
    pub errors: Vec<String>,
    pub warnings: Vec<String>,
}

/// `draft` is a file to check as a managed config, in place of all others.
pub async fn run(host: &Host, draft: Option<&Path>) -> anyhow::Result<Findings> {
    let (context, mut findings) = (host.context(), Findings::default());
    let hook_set = match draft {
        Some(path) => {
            let layer = Layer::parse_draft(&std::path::absolute(path)?, file::require_text(path)?)?;
            let site = Site { workspace: &workspace_of(&context.home, &std::env::current_dir()?), dirs: &[] };
            HookSet::of(context, Layers { layers: vec![Arc::new(layer)], ..Layers::default() }, site)
        }
        None => hook_set_on_disk(context, &mut findings.errors)?,
    };
    findings.errors.extend(hook_set.load_errors());
    findings.warnings.extend(hook_set.notices.iter().cloned());
    for hook in &hook_set.hooks {
        findings.check_hook(context, hook, &hook_set).await;
    }
    for layer in hook_set.configs.layers.iter().filter(|layer| !layer.file.rules.is_empty()) {
        findings.check_rules(host, layer, &hook_set).await?;
    }
    let known = KnownSecrets::load(&hook_set.settings.secrets);
    findings.errors.extend(known.unreadable);
    let skipped = known
        .skipped
        .iter()
        .map(|name| format!("[secrets]: {name} is unset or under 4 bytes, so it is not looked for"));
    findings.warnings.extend(skipped);
    for path in &known.missing {
        let path = text::one_line(&path.to_string_lossy());
        findings.warnings.push(format!("[secrets]: {path} does not exist, so no secrets come from it"));
    }
    Ok(Findings { hooks: hook_set.hooks.len(), ..findings })
}

/// Returns the hooks that would run if each project's config were trusted as it is now.
fn hook_set_on_disk(context: &LoadContext, errors: &mut Vec<String>) -> anyhow::Result<HookSet> {
    let cwd = std::env::current_dir()?;
    let site = Site { workspace: &workspace_of(&context.home, &cwd), dirs: &[&cwd] };
    let mut found = context.layers(site.dirs);
    found.layers.retain(|layer| !layer.is_project());
    for path in project_paths(&context.home, site.dirs).iter().filter(|_| context.config.is_none()) {
        let text = file::read_text(path);
        match text.and_then(|text| text.map(|text| Layer::with_lock_on_disk(path, text)).transpose()) {
            Ok(layer) => found.layers.extend(layer.map(Layer::under_review).map(Arc::new)),
            Err(error) => errors.push(format!("{error:#}")),
        }
    }
    Ok(HookSet::of(context, found, site))
}

impl Findings {
    async fn check_rules(&mut self, host: &Host, layer: &Layer, hook_set: &HookSet) -> anyhow::Result<()> {
        let Some(hook) = hook_set.hooks.iter().rfind(|hook| hook.origin == layer.path.shown()) else {
            return Ok(());
        };
        let here = workspace_of(&host.context().home, &std::env::current_dir()?);
        let workspace = hook.workspace.as_ref().unwrap_or(&here);
        let files = AdviceFiles::of(
            layer,
            hook.base.as_ref().unwrap_or(workspace),
            workspace,
            &hook_set.settings.secrets,
        );
        let (missing, refused): (Vec<_>, Vec<_>) =
            files.obstacles.into_iter().partition(|(obstacle, _)| *obstacle == Obstacle::Missing);
        // A hook call only gives notice of these, so that the config's other rules stay on.
        let errors =
            Vec::from_iter(layer.misplaced_permits().chain(refused.into_iter().map(|(_, error)| error)));
        let missing = Vec::from_iter(missing.into_iter().map(|(_, warning)| warning));
        self.warnings.retain(|notice| !errors.contains(notice) && !missing.contains(notice));
        self.warnings.extend(missing);
        self.errors.extend(errors);
        self.errors.extend(rule_examples::check(host, layer).await?);
        for rule in &layer.file.rules {
            if rule.read.is_some() && rule.write.is_some() && rule.command.is_none() {
                self.warnings.push(format!(
                    "{}:{}: with both `read` and `write`, this rule matches only a program that does both, such as \
                     `cp`; for either one, write two rules",
                    layer.path.shown(),
                    rule.line
                ));
            }
        }
        self.rules += layer.file.rules.len();
        Ok(())
    }

    async fn check_hook(&mut self, context: &LoadContext, hook: &Hook, hook_set: &HookSet) {
        let mut warnings = missing_programs(hook);
        warnings.extend(script_warnings(hook));
        // An MCP server in the user's own config has no jail by default.
        if (hook.is_script || hook.is_of_project) && hook.jail.as_ref().is_some_and(|jail| !jail.is_jailed) {
            warnings.push("it has no jail (`jail = false`), so it runs with all of your rights".to_owned());
        }
        // The bundled redactor also finds secrets by their shape.
        let needs_no_list = hook.backend.file().is_some_and(|file| file.label == "builtin:redact-secrets");
        if hook.sees_secrets && hook_set.settings.secrets.is_empty() && !needs_no_list {
            warnings.push("it is told where known secrets stand, but [secrets] names none".to_owned());
        }
        self.errors.extend(hook.backend.compile(context).await.err());
        self.errors
            .extend(hook.permit_problem().map(|why| format!("{}: hook {}: {why}", hook.origin, hook.name)));
        if let Some(state) = hook.backend.grants() {
            warnings.extend(unused_tokens(state.grants));
            let bare = state.grants.commands.iter().filter(|(_, command)| command.rights.is_unjailed);
            warnings.extend(bare.map(|(name, _)| {
                format!(
                    "its command `{name}` has no jail (`jail = false`), so it runs with all of your rights"
                )
            }));
            let missing = grants::summaries(state.asks, Some(state.grants))
                .into_iter()
                .filter(|summary| summary.granted == Some(false))
                .filter(|summary| !requirements::has_alternative(hook, &summary.grant))
                .filter(|summary| {
                    !(hook.is_of_project || hook.is_managed) || summary.grant != GrantKind::Permit.name()
                });
            warnings.extend(missing.map(|summary| {
                format!("it asks for `{}` ({}), which `grant` does not give", summary.grant, summary.why)
            }));
            warnings.extend(
                unrequested(state)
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
}

/// Returns a warning for each handler that is not run, or not for as long as it asks.
fn script_warnings(hook: &Hook) -> Vec<String> {
    let Some(script) = hook.backend.script() else { return Vec::new() };
    let cut = script.handlers.iter().filter_map(|handler| {
        Some(format!(
            "the timeout of a {} handler is cut to {}",
            handler.event,
            Period(handler.cut_timeout()?)
        ))
    });
    let warnings: IndexSet<String> = script.skipped.iter().map(ToString::to_string).chain(cut).collect();
    warnings.into_iter().collect()
}

/// Names each program or script that a hook would start and that is not there.
pub(super) fn missing_programs(hook: &Hook) -> Vec<String> {
    if hook.backend.script().is_some() {
        return hook.backend.missing();
    }
    let argvs = hook.backend.argvs();
    let missing =
        argvs.into_iter().filter_map(|argv| argv.first()).filter(|program| !process::is_installed(program));
    missing.map(|program| format!("cannot find the program `{program}`; check its name and PATH")).collect()
}

/// Returns a warning for each HTTP token that would never be sent.
fn unused_tokens(grants: &Grants) -> Vec<String> {
    let Some(http) = &grants.http else { return Vec::new() };
    let unused = http.tokens.iter().filter_map(|(host, variable)| {
        if !http.hosts.iter().any(|listed| listed.covers(host) || host.covers(listed)) {
            return Some(format!("it has a token for {host}, which is not among its hosts"));
        }
        variables::plain(variable)
            .is_none()
            .then(|| format!("${variable} is not set, so {host} gets no token"))
    });
    unused.collect()
}

/// Returns the grants and hosts that the config offers and the manifest does not ask for.
fn unrequested(GrantState { asks, offer, grants }: GrantState<'_>) -> Vec<String> {
    let unrequested = GrantKind::ALL.iter().filter(|kind| kind.offered(offer) && !kind.asked(asks));
    let plain = unrequested.map(|kind| format!("`{kind}`"));
    let is_given = |host: &&_| grants.http.as_ref().is_some_and(|http| http.hosts.contains(host));
    let hosts = offer.http.hosts().unwrap_or_default().iter().filter(|host| !is_given(host));
    plain.chain(hosts.map(|host| format!("the host {host}"))).collect()
}

pub(super) fn needs_jail(hook: &Hook) -> bool {
    let mut commands = hook.backend.grants().into_iter().flat_map(|state| state.grants.commands.values());
    hook.jail.as_ref().is_some_and(|jail| jail.is_jailed)
        || commands.any(|command| !command.rights.is_unjailed)
}
