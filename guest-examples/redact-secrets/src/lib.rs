//! Puts `[redacted:NAME]` in the place of secrets, keeps that placeholder out of tool calls, and holds a prompt that
//! has a secret in it.

mod blobs;
mod placeholder;
mod redactor;
mod secret_files;
mod spans;

use std::collections::BTreeSet;

use hookcage_sdk::{Action, Decision, Event, Hook, Result, serde_json};

use redactor::Redactor;

struct RedactSecrets;

impl Hook for RedactSecrets {
    fn job_start(event: &Event) -> Result<Decision> {
        let mut names: BTreeSet<_> = event.secrets.iter().map(|secret| secret.name.as_str()).collect();
        if finds_shapes(event) {
            let found = secret_shapes::find_tokens_and_random_values(&event.input);
            names.extend(found.into_iter().map(|(_, name)| name));
        }
        let reason = match event.mentions().find(|path| is_secret_file(event, path)) {
            _ if !names.is_empty() => {
                format!("the prompt holds a secret ({}), which the model would get", listed(names))
            }
            Some(path) => {
                format!("the prompt mentions @{path:.200}, so the model would get that secret file")
            }
            None => return Ok(Decision::Allow),
        };
        Ok(Decision::escalate(reason))
    }

    fn pre_tool_call(event: &Event) -> Result<Decision> {
        let found = event.actions.iter().find_map(|action| match action {
            Action::Write { content, .. } | Action::Edit { content, .. } => placeholder::find(content),
            Action::Shell { command, .. } => placeholder::find(command),
            Action::Fetch { .. } | Action::Unknown => placeholder::find(event.arguments.json()),
            _ => None,
        });
        Ok(found.map_or(Decision::Allow, |placeholder| {
            Decision::deny(format!(
                "{placeholder} stands for a secret that was hidden from you. It does not work in the secret's \
                 place, and writing it could destroy the real value. Edit only the lines around it, or refer to \
                 the secret by its variable"
            ))
        }))
    }

    fn post_tool_call(event: &Event) -> Result<Decision> {
        redact(event, event.result.json())
    }

    fn job_end(event: &Event) -> Result<Decision> {
        redact(event, &serde_json::to_string(&event.output)?)
    }
}

/// A mention starts at a folder that the agent chooses, so only its end is compared.
fn is_secret_file(event: &Event, path: &str) -> bool {
    let end = format!("/{}", path.trim_start_matches(['~', '/']).rsplit("./").next().unwrap_or_default());
    let in_home =
        path.strip_prefix('~').or(path.strip_prefix(&event.home)).and_then(|rest| rest.strip_prefix('/'));
    // A certificate is judged as its folder is.
    let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
    secret_files::is_listed(if secret_files::is_public_key_file(name) { folder } else { path })
        || in_home.is_some_and(|rest| secret_files::is_listed_in_home(rest) && !secret_files::is_listed(rest))
        || event.secret_files.iter().any(|file| file.ends_with(&end))
}

fn finds_shapes(event: &Event) -> bool {
    event.config["token_shapes"] != false
}

fn redact(event: &Event, json: &str) -> Result<Decision> {
    let mut redactor = Redactor::new(json, finds_shapes(event));
    let known = event.secrets.iter().map(|secret| (secret.path.as_str(), secret)).collect();
    redactor.value(known, "")?;
    if let Some(secret) = redactor.missed {
        return Ok(Decision::deny(format!("it holds the secret {}, which cannot be replaced", secret.name)));
    }
    if redactor.names.is_empty() {
        return Ok(Decision::Allow);
    }
    let reason = format!("redacted {}", listed(redactor.names.iter().map(String::as_str)));
    Ok(Decision::ModifyJson { json: redactor.finish(), reason })
}

/// A text can name any number of secrets, and a reason must stay short.
fn listed<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let mut names = names.into_iter();
    let first = Vec::from_iter(names.by_ref().take(20)).join(", ");
    match names.count() {
        0 => first,
        more => format!("{first} and {more} more"),
    }
}

hookcage_sdk::export!(RedactSecrets);
