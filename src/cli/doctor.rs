//! Implements `hookcage doctor`, which prints the findings of `inspect::doctor`.

use serde_json::json;

use super::{console, setup::Scope, status::Status};
use crate::{
    dialects::agent::Agent,
    inspect::doctor::{self, Finding, Level, Selection},
    pipeline::host::{Host, Options},
};

/// Check that hooks load, and that each agent here is wired in and firing
#[derive(clap::Args)]
#[command(after_help = "It exits with 1 if it finds a problem.\n\nExample:\n  hookcage doctor")]
pub struct Args {
    /// Check only this agent, even if it is not found on this machine
    agent: Option<Agent>,
    #[command(flatten)]
    scope: Scope,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

impl Args {
    pub async fn run(self) -> anyhow::Result<Status> {
        let host = Host::new(Options { one_shot: true, ..Options::default() })?;
        let selection = Selection { agent: self.agent, user: !self.scope.project, project: !self.scope.user };
        let findings = doctor::run(host.context(), selection).await?;
        if self.json {
            console::say_json(&json!({ "findings": findings }))?;
        } else {
            show(&findings);
        }
        Ok(Status::passing(findings.iter().all(|finding| finding.level != Level::Problem)))
    }
}

fn show(findings: &[Finding]) {
    for group in findings.chunk_by(|a, b| a.about == b.about) {
        console::say(group[0].about);
        for Finding { level, text, fix, .. } in group {
            console::say(format!("  {level:<9}{}", text.replace('\n', "\n           ")));
            if let Some(fix) = fix {
                console::say(format!("  {:9}fix: {fix}", ""));
            }
        }
    }
    if findings.iter().all(|finding| finding.about == "hooks") {
        console::say("No agent was found here. `hookcage setup AGENT` wires one in all the same.");
    }
}
