//! Stores the escalations that wait for `hookcage approve`.
//!
//! The extension of an approval's file is its state. Renaming the file answers the approval, and deleting the
//! file consumes the answer. Only one process can succeed at either, so an approval lets exactly one call
//! through.

use std::{fs, path::PathBuf, time::Duration};

use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize};

use crate::{
    pipeline::{
        messages,
        outcome::{Outcome, Question, Verdict},
        state::job::JobState,
    },
    platform::desktop,
    services::secrets::KnownSecrets,
    store::{file, home::Home},
    types::{digest::Digest, id::fresh_id, quantity::Period, text, toml_source::Version},
};

const POLL_INTERVAL: Duration = Duration::from_millis(50);
const ID_DIGITS: usize = 8;
const SHOWN_LIMIT: usize = 16 * 1024;

const PENDING: &str = "json";
const APPROVED: &str = "yes";
const REFUSED: &str = "no";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Approval {
    pub version: Version,
    pub id: String,
    /// Hash of the workspace, the cwd, the scope, and each question's hook, event, tool and value.
    key: Digest,
    /// The expiry time, in seconds since the Unix epoch.
    pub expires: u64,
    pub workspace: PathBuf,
    pub hooks: Vec<String>,
    pub question: String,
    /// The value that the person is shown, with known secrets redacted.
    pub shown: String,
}

fn path(home: &Home, id: &str, state: &str) -> PathBuf {
    home.data("approvals").join(format!("{id}.{state}"))
}

impl Approval {
    /// Creates an approval. Two approvals have the same key only if their questions, workspace, cwd and
    /// `scope` are equal. `scope` is a fresh id for a single wait, or the agent's name if a retry must match.
    fn new(job: &JobState, questions: &[Question], scope: &str) -> Self {
        let session = &job.session;
        let about = questions
            .iter()
            .map(|question| (&question.hook, question.event, &question.tool, &question.value));
        let place = (session.workspace.to_string_lossy(), session.cwd.to_string_lossy(), scope);
        let key = Digest::of(serde_json::to_vec(&(place, about.collect::<Vec<_>>())).unwrap_or_default());
        let known = KnownSecrets::load(&job.hook_set.settings.secrets);
        let value = questions.first().map(|question| known.redact_json(&question.value)).unwrap_or_default();
        Self {
            version: Version,
            id: key.hex()[..ID_DIGITS].to_owned(),
            key,
            expires: file::now() + job.hook_set.settings.approval_wait.as_secs().max(1),
            workspace: session.workspace.clone(),
            hooks: questions.iter().map(|question| question.hook.clone()).collect(),
            question: messages::approval_prompt(questions),
            shown: text::one_line(&text::clip_middle(&value, SHOWN_LIMIT)),
        }
    }

    fn post(&self, job: &JobState) -> anyhow::Result<()> {
        file::save_quickly(&path(&job.session.host.context.home, &self.id, PENDING), self)?;
        let notice =
            format!("{} To let it through, run `hookcage approve {}` at a terminal.", self.question, self.id);
        desktop::show("hookcage: approval needed", &notice);
        job.session.tell(&notice);
        Ok(())
    }

    /// Consumes the answer in the given state, and returns whether there was one that has this approval's key
    /// and has not expired.
    fn take(&self, home: &Home, state: &str) -> bool {
        let path = path(home, &self.id, state);
        let answered = file::load::<Self>(&path).ok().flatten();
        answered.is_some_and(|answered| {
            answered.key == self.key && fs::remove_file(&path).is_ok() && answered.expires >= file::now()
        })
    }
}

/// A guard that deletes a pending approval when the task that waits for it ends or is cancelled.
struct PendingGuard(PathBuf);

impl Drop for PendingGuard {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}

/// Posts an approval and waits for a person to answer it. The error says why it was not approved.
pub async fn wait(job: &JobState, question: &Question) -> Result<(), String> {
    let (home, limit) = (&job.session.host.context.home, job.hook_set.settings.approval_wait);
    let approval = Approval::new(job, std::slice::from_ref(question), &fresh_id("wait"));
    let _guard = PendingGuard(path(home, &approval.id, PENDING));
    approval.post(job).map_err(|error| format!("Nobody could be asked: {error:#}"))?;
    let answer = async {
        loop {
            if approval.take(home, APPROVED) {
                return Ok(());
            }
            if approval.take(home, REFUSED) {
                return Err("A person said no".to_owned());
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    };
    tokio::time::timeout(limit, answer)
        .await
        .unwrap_or_else(|_| Err(format!("Nobody approved it within {}", Period(limit))))
}

/// Denies an escalated outcome and posts a pending approval, for a front end that can neither ask nor wait.
/// After a person approves, the same call goes through once.
pub fn hold(job: &JobState, mut outcome: Outcome) -> Outcome {
    let Some(first) = outcome.questions.first().cloned() else { return outcome };
    let (home, approval) =
        (&job.session.host.context.home, Approval::new(job, &outcome.questions, &job.session.agent));
    outcome.take_hold_reason();
    if approval.take(home, APPROVED) {
        return Outcome { verdict: Verdict::Allow, questions: Vec::new(), ..outcome };
    }
    let next = if approval.take(home, REFUSED) {
        "A person said no.".to_owned()
    } else {
        match approval.post(job) {
            Ok(()) => format!(
                "A person can run `hookcage approve {}` at a terminal; exactly this then goes through, once.",
                approval.id
            ),
            Err(error) => format!("Nobody could be asked: {error:#}"),
        }
    };
    outcome.denied(messages::refusal(&first, &next))
}

/// Returns the approvals that wait for an answer, oldest first, and deletes those that have expired.
pub fn pending(home: &Home) -> Vec<Approval> {
    let mut waiting = Vec::new();
    for path in fs::read_dir(home.data("approvals")).into_iter().flatten().flatten().map(|entry| entry.path())
    {
        match file::load::<Approval>(&path).ok().flatten() {
            Some(approval) if approval.expires < file::now() => drop(fs::remove_file(path)),
            Some(approval) if path.extension().is_some_and(|state| state == PENDING) => {
                waiting.push(approval)
            }
            _ => {}
        }
    }
    waiting.sort_by_key(|approval| approval.expires);
    waiting
}

pub fn answer(home: &Home, id: &str, yes: bool) -> anyhow::Result<Approval> {
    let gone = || format!("no approval `{id}` is pending; `hookcage approve` lists those that are");
    let approval = pending(home).into_iter().find(|approval| approval.id.eq_ignore_ascii_case(id.trim()));
    let approval = approval.with_context(gone)?;
    let answered = path(home, &approval.id, if yes { APPROVED } else { REFUSED });
    ensure!(file::optional(fs::rename(path(home, &approval.id, PENDING), answered))?.is_some(), gone());
    Ok(approval)
}
