//! Implements `hookcage lint`, which prints the findings of `inspect::lint`, or the config's JSON Schema.

use std::path::PathBuf;

use serde_json::json;

use super::{console, status::Status};
use crate::{
    config::file::json_schema,
    inspect::lint::{self, Findings},
    pipeline::host::{Host, Options},
    types::text,
};

/// Check the configs that apply here, trusted or not, and the examples of their rules
#[derive(clap::Args)]
#[command(after_help = "Example:\n  hookcage lint\n  hookcage lint --schema > hookcage.schema.json")]
pub struct Args {
    /// Check only this config
    #[arg(value_name = "FILE", conflicts_with = "config")]
    file: Option<PathBuf>,
    /// The same as FILE
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Check FILE as a managed config, before it is deployed
    #[arg(long, requires = "file")]
    managed: bool,
    /// Print the JSON Schema of hookcage.toml, for editors
    #[arg(long)]
    schema: bool,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

impl Args {
    pub async fn run(self) -> anyhow::Result<Status> {
        if self.schema {
            console::say(serde_json::to_string_pretty(&json_schema())?);
            return Ok(Status::Success);
        }
        let draft = self.file.clone().filter(|_| self.managed);
        let host =
            Host::new(Options { config: self.file.or(self.config), one_shot: true, ..Options::default() })?;
        report(lint::run(&host, draft.as_deref()).await?, self.json)
    }
}

fn report(Findings { hooks, rules, errors, warnings }: Findings, json: bool) -> anyhow::Result<Status> {
    let status = if errors.is_empty() { Status::Success } else { Status::Error };
    if json {
        return console::say_json(&json!({ "errors": errors, "warnings": warnings })).map(|()| status);
    }
    for error in &errors {
        console::note(format!("error: {error}"));
    }
    for warning in &warnings {
        console::note(format!("warning: {warning}"));
    }
    let counts = [(hooks, "hook"), (rules, "rule"), (errors.len(), "error"), (warnings.len(), "warning")];
    let counts = counts.into_iter().filter(|count| *count != (0, "rule"));
    console::say(Vec::from_iter(counts.map(|(number, noun)| text::count(number, noun))).join(", "));
    Ok(status)
}
