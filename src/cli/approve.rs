//! Implements `hookcage approve`, which answers pending approvals and keeps the lasting exceptions.

use anyhow::{anyhow, ensure};
use serde_json::json;

use super::{console, status::Status, why};
use crate::{
    config::locations::Locations,
    pipeline::{
        dispatch::approvals::{self, Approval},
        holds::{
            exceptions::{self, Exception},
            explanation::exception_obstacle,
            record::Hold,
        },
    },
    store::home::Home,
    types::text::one_line,
};

/// Let a held call through, once or always; or list the pending approvals and your exceptions
#[derive(clap::Args)]
#[command(after_help = "Answering works only at a terminal.\n\nExample:\n  hookcage approve\n  \
    hookcage approve 3fa9c21b\n  hookcage approve 3fa9c21b --always\n  hookcage approve 7d10e4c2 --revoke")]
pub struct Args {
    /// The hold, as `why` or `approve` shows it; with --revoke, the exception
    id: Option<String>,
    /// Deny the call
    #[arg(long, requires = "id", group = "answer")]
    deny: bool,
    /// Make a lasting exception: the hook lets exactly this command or path pass in this repository
    #[arg(long, requires = "id", group = "answer")]
    always: bool,
    /// Delete a lasting exception
    #[arg(long, requires = "id", group = "answer")]
    revoke: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// What the command lists or has changed.
#[derive(Default)]
struct Report {
    approvals: Vec<Approval>,
    exceptions: Vec<Exception>,
    closing: Vec<String>,
}

impl Args {
    pub fn run(self) -> anyhow::Result<Status> {
        let home = Locations::home();
        // Revoking only makes a guard stricter, so a script may do it.
        if self.id.is_some() && !self.revoke {
            console::require_terminal("approve")?;
        }
        let Report { approvals, exceptions, closing } = match &self.id {
            None => list(&home),
            Some(id) if self.always => always(&home, id)?,
            Some(id) if self.revoke => Report {
                exceptions: exceptions::revoke(&home, id)?,
                closing: vec!["Revoked: the hook judges this call again.".to_owned()],
                ..Report::default()
            },
            Some(id) => answer(&home, id, !self.deny)?,
        };
        if self.json {
            console::say_json(&json!({ "approvals": approvals, "exceptions": exceptions }))?;
            return Ok(Status::Success);
        }
        for Approval { id, question, shown, workspace, .. } in &approvals {
            console::say(format!(
                "{id}  {question}\n  in {}\n  {shown}\n",
                one_line(&workspace.to_string_lossy())
            ));
        }
        for Exception { id, hook, created, repository, call, .. } in &exceptions {
            console::say(one_line(&format!("Exception {id}, for hook {hook}, since {created}")));
            why::show_field("in", repository);
            why::show_call(call);
            console::say("");
        }
        closing.iter().for_each(console::say);
        Ok(Status::Success)
    }
}

fn list(home: &Home) -> Report {
    let (approvals, exceptions) = (approvals::pending(home), exceptions::all(home));
    let mut closing = vec![match approvals.is_empty() {
        true => "No approval is pending.".to_owned(),
        false => {
            "`hookcage approve ID` lets one through, and with --always every time; with --deny it says no."
                .to_owned()
        }
    }];
    if !exceptions.is_empty() {
        closing.push("`hookcage approve ID --revoke` deletes an exception.".to_owned());
    }
    Report { approvals, exceptions, closing }
}

fn answer(home: &Home, id: &str, yes: bool) -> anyhow::Result<Report> {
    let approval = approvals::answer(home, id, yes).map_err(|error| match Hold::find(home, id) {
        Ok(Hold { id, .. }) => {
            anyhow!("no approval `{id}` is pending; `hookcage why {id}` shows the ways to lift that hold")
        }
        Err(_) => error,
    })?;
    let closing = if yes { "Approved: exactly this goes through, once." } else { "Refused." };
    Ok(Report { approvals: vec![approval], closing: vec![closing.to_owned()], ..Report::default() })
}

fn always(home: &Home, id: &str) -> anyhow::Result<Report> {
    let hold = Hold::find(home, id)?;
    let staying = hold.causes.iter().filter(|cause| cause.exception.is_none());
    let mut closing = Vec::from_iter(staying.map(|cause| exception_obstacle(&hold, cause)));
    let exceptions = exceptions::add(home, &hold)?;
    ensure!(
        !exceptions.is_empty(),
        "{} `hookcage why {}` shows what you can do.",
        closing.join(" "),
        hold.id
    );
    approvals::withdraw(home, &hold.id);
    closing.insert(
        0,
        "From now on exactly this passes that hook, in every worktree of this repository. Other hooks and the \
         agent's own prompt still apply.\n`hookcage approve ID --revoke` deletes an exception."
            .to_owned(),
    );
    Ok(Report { exceptions, closing, ..Report::default() })
}
