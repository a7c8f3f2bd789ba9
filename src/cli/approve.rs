//! Implements `hookcage approve`, which lists and answers pending approvals.

use super::{console, status::Status};
use crate::{
    config::locations::Locations,
    pipeline::dispatch::approvals::{self, Approval},
    types::text::one_line,
};

/// List the calls that wait for your approval, or let one through once
#[derive(clap::Args)]
#[command(
    after_help = "Answering works only at a terminal.\n\nExample:\n  hookcage approve\n  hookcage approve 3fa9c21b"
)]
pub struct Args {
    /// The approval to answer
    id: Option<String>,
    /// Deny the call
    #[arg(long, requires = "id")]
    deny: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self) -> anyhow::Result<Status> {
        let home = Locations::home();
        let (approvals, closing) = match &self.id {
            Some(id) => {
                console::require_terminal("approve")?;
                let closing =
                    if self.deny { "Refused." } else { "Approved: exactly this goes through, once." };
                (vec![approvals::answer(&home, id, !self.deny)?], closing)
            }
            None => match approvals::pending(&home) {
                none if none.is_empty() => (none, "No approval is pending."),
                some => (some, "`hookcage approve ID` lets one through; with --deny it says no."),
            },
        };
        if self.json {
            return console::say_json(&serde_json::json!({ "approvals": approvals }))
                .map(|()| Status::Success);
        }
        for Approval { id, question, shown, workspace, .. } in &approvals {
            console::say(format!(
                "{id}  {question}\n  in {}\n  {shown}\n",
                one_line(&workspace.to_string_lossy())
            ));
        }
        console::say(closing);
        Ok(Status::Success)
    }
}
