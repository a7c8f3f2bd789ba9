//! Escalations that wait for `hookcage approve`.
//!
//! An approval's state is its file's extension. Renaming answers it and deleting uses it up, and
//! only one process can do either, so a yes lets one call through, once.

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

const POLL: Duration = Duration::from_millis(50);
const ID_DIGITS: usize = 8;
const SHOWN_LIMIT: usize = 16 * 1024;

const PENDING: &str = "json";
const APPROVED: &str = "yes";
const REFUSED: &str = "no";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Approval {
    pub version: Version,
    pub id: String,
    /// Of all that makes this the call that it is.
    key: Digest,
    /// Seconds since 1970.
    pub expires: u64,
    pub workspace: PathBuf,
    pub hooks: Vec<String>,
    pub question: String,
    /// The value, with known secrets taken out.
    pub shown: String,
}

fn path(home: &Home, id: &str, state: &str) -> PathBuf {
    home.data("approvals").join(format!("{id}.{state}"))
}

impl Approval {
    /// Two approvals are the same one only if their questions, place and `occasion` are.
    fn new(job: &JobState, questions: &[Question], occasion: &str) -> Self {
        let session = &job.session;
        let about = questions
            .iter()
            .map(|question| (&question.hook, question.event, &question.tool, &question.value));
        let place = (session.workspace.to_string_lossy(), session.cwd.to_string_lossy(), occasion);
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
            question: messages::asking(questions),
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

    /// Uses up an answer to this very approval, if there is one.
    fn take(&self, home: &Home, state: &str) -> bool {
        let path = path(home, &self.id, state);
        let answered = file::load::<Self>(&path).ok().flatten();
        answered.is_some_and(|answered| {
            answered.key == self.key && fs::remove_file(&path).is_ok() && answered.expires >= file::now()
        })
    }
}

/// Withdraws a pending approval when its waiter is gone.
struct Withdraw(PathBuf);

impl Drop for Withdraw {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}

/// Waits for a person's answer. The error says why it is not a yes.
pub async fn wait(job: &JobState, question: &Question) -> Result<(), String> {
    let (home, limit) = (&job.session.host.context.home, job.hook_set.settings.approval_wait);
    let approval = Approval::new(job, std::slice::from_ref(question), &fresh_id("wait"));
    let _withdraw = Withdraw(path(home, &approval.id, PENDING));
    approval.post(job).map_err(|error| format!("Nobody could be asked: {error:#}"))?;
    let answer = async {
        loop {
            if approval.take(home, APPROVED) {
                return Ok(());
            }
            if approval.take(home, REFUSED) {
                return Err("A person said no".to_owned());
            }
            tokio::time::sleep(POLL).await;
        }
    };
    tokio::time::timeout(limit, answer)
        .await
        .unwrap_or_else(|_| Err(format!("Nobody approved it within {}", Period(limit))))
}

/// For a front end that can neither ask nor wait. An escalation is denied, and becomes a pending
/// approval; once that has a yes, the same call goes through.
pub fn hold(job: &JobState, mut outcome: Outcome) -> Outcome {
    let Some(first) = outcome.questions.first().cloned() else { return outcome };
    let (home, approval) =
        (&job.session.host.context.home, Approval::new(job, &outcome.questions, &job.session.agent));
    outcome.take_hold_reason();
    if approval.take(home, APPROVED) {
        return Outcome { verdict: Verdict::Allow, questions: Vec::new(), ..outcome };
    }
    let next = match approval.take(home, REFUSED) {
        true => "A person said no.".to_owned(),
        false => match approval.post(job) {
            Ok(()) => format!(
                "A person can run `hookcage approve {}` at a terminal; exactly this then goes through, once.",
                approval.id
            ),
            Err(error) => format!("Nobody could be asked: {error:#}"),
        },
    };
    outcome.denied(messages::refusal(&first, &next))
}

/// The approvals that wait for an answer, oldest first. Those that have expired are deleted.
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
