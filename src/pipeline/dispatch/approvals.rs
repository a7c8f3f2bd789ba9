//! Stores the escalations that wait for `hookcage approve`.
//!
//! The extension of an approval's file is its state. Renaming the file answers the approval, and deleting the
//! file consumes the answer. Only one process can succeed at either, so an approval lets exactly one call
//! through.

use std::{fs, path::PathBuf, time::Duration};

use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::approval_subject;
use crate::{
    pipeline::{
        audit_trail::Effect,
        holds::{
            exceptions,
            record::{Cause, id_of},
        },
        messages,
        outcome::{Outcome, Question, Verdict},
        person,
        state::job::JobState,
    },
    services::secrets::KnownSecrets,
    store::{file, home::Home},
    types::{
        answer::AnswerKind,
        digest::Digest,
        event::{Event, EventKind},
        id::fresh_id,
        quantity::Period,
        text,
        toml_source::Version,
    },
};

const POLL_INTERVAL: Duration = Duration::from_millis(50);
const SHOWN_LIMIT: usize = 16 * 1024;

/// How many unexpired approvals a sweep reads before it stops, so that a long queue does not slow each call.
const SWEEP_LIMIT: usize = 64;

const PENDING: &str = "json";
const APPROVED: &str = "yes";
const REFUSED: &str = "no";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Approval {
    pub version: Version,
    pub id: String,
    /// Hash of the workspace, the cwd, the scope, and each question's hook, event, tool and subject.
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

/// Returns the key of an approval. `subject` gives the part of a question's value that the approval covers.
fn key(job: &JobState, questions: &[Question], scope: &str, subject: impl Fn(&Question) -> Value) -> Digest {
    let about =
        questions.iter().map(|question| (&question.hook, question.event, &question.tool, subject(question)));
    let place = (job.session.workspace.to_string_lossy(), job.session.cwd.to_string_lossy(), scope);
    Digest::of(serde_json::to_vec(&(place, about.collect::<Vec<_>>())).unwrap_or_default())
}

fn exact_value(question: &Question) -> Value {
    question.value.clone()
}

/// Returns the key that a retry of the same action has, in this session only.
pub(super) fn retry_key(job: &JobState, questions: &[Question]) -> Digest {
    let session = &job.session;
    key(job, questions, &format!("{} {}", session.agent, session.id), |question| match &question.tool {
        Some(tool) if question.event != EventKind::PostToolCall => {
            let call = job.complete(Event::pre_tool_call(tool, question.value.clone()));
            let is_built_in = tool.split_once('.').is_some_and(|(source, _)| source == session.agent);
            approval_subject::of_call(&question.value, call.get("actions").clone(), is_built_in, &session.cwd)
        }
        _ => exact_value(question),
    })
}

/// Returns the key of an approval for which the event waits. No other event has it.
pub(super) fn wait_key(job: &JobState, question: &Question) -> Digest {
    key(job, std::slice::from_ref(question), &fresh_id("wait"), exact_value)
}

/// Consumes the answer in the given state, and returns whether there was one that has this key and has not
/// expired.
fn take(home: &Home, key: Digest, state: &str) -> bool {
    let path = path(home, &id_of(key), state);
    let answered = file::load::<Approval>(&path).ok().flatten();
    answered.is_some_and(|answered| {
        answered.key == key && fs::remove_file(&path).is_ok() && answered.expires >= file::now()
    })
}

impl Approval {
    fn new(job: &JobState, questions: &[Question], key: Digest) -> Self {
        let session = &job.session;
        let known = KnownSecrets::load(&job.hook_set.settings.secrets);
        let value = questions.first().map(|question| known.redact_json(&question.value)).unwrap_or_default();
        Self {
            version: Version,
            id: id_of(key),
            key,
            expires: file::now() + job.hook_set.settings.approval_wait.as_secs().max(1),
            workspace: session.workspace.clone(),
            hooks: questions.iter().map(|question| question.hook.clone()).collect(),
            question: messages::approval_prompt(questions),
            shown: text::one_line(&text::clip_middle(&value, SHOWN_LIMIT)),
        }
    }

    fn post(&self, job: &JobState) -> anyhow::Result<()> {
        let (home, person) = (&job.session.host.context.home, &*job.session.person);
        remove_expired(home);
        let path = path(home, &self.id, PENDING);
        let was_posted =
            file::load::<Self>(&path).ok().flatten().is_some_and(|old| old.expires >= file::now());
        file::save_quickly(&path, self)?;
        let notice =
            format!("{} To let it through, run `hookcage approve {}` at a terminal.", self.question, self.id);
        // A model may retry many times while the person is away, and the desktop shows this already.
        if was_posted {
            person.tell_notified(&text::printable(&notice));
        } else {
            person::notify(person, "hookcage: approval needed", &notice, &notice);
        }
        Ok(())
    }
}

/// A guard that deletes a pending approval when the task that waits for it ends or is cancelled.
struct PendingGuard(PathBuf);

impl Drop for PendingGuard {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}

/// Posts an approval and waits for a person to answer it, or to make an exception for its cause. The error says why
/// it was not approved.
pub async fn wait(job: &JobState, question: &Question, key: Digest, cause: &Cause) -> Result<(), String> {
    let (home, limit) = (&job.session.host.context.home, job.hook_set.settings.approval_wait);
    let approval = Approval::new(job, std::slice::from_ref(question), key);
    let _guard = PendingGuard(path(home, &approval.id, PENDING));
    approval.post(job).map_err(|error| format!("Nobody could be asked: {error:#}"))?;
    let answer = async {
        loop {
            if take(home, approval.key, APPROVED) || exceptions::lifting(home, cause).is_some() {
                return Ok(());
            }
            if take(home, approval.key, REFUSED) {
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
/// After a person approves, the same action goes through once.
pub fn hold(job: &JobState, mut outcome: Outcome) -> Outcome {
    let Some(first) = outcome.questions.first().cloned() else { return outcome };
    let (home, questions) = (&job.session.host.context.home, &outcome.questions);
    // The approval has the id of the hold. Release 0.1.0 stored its approvals under the second key.
    let own = outcome.hold.as_ref().map_or_else(|| retry_key(job, questions), |hold| hold.key);
    let keys = [own, key(job, questions, &job.session.agent, exact_value)];
    let is_answered = |state| keys.iter().any(|key| take(home, *key, state));
    let (effect, next) = if is_answered(APPROVED) {
        (Effect::Approved, None)
    } else if is_answered(REFUSED) {
        (Effect::Refused, Some("A person said no.".to_owned()))
    } else {
        let approval = Approval::new(job, questions, keys[0]);
        let retry = format!(
            "A person can run `hookcage approve {}` at a terminal; exactly this then goes through, once.",
            approval.id
        );
        match approval.post(job) {
            Ok(()) => (Effect::Asked, Some(retry)),
            Err(error) => (Effect::Refused, Some(format!("Nobody could be asked: {error:#}"))),
        }
    };
    outcome.take_hold_reason();
    outcome.audit.settle(&[AnswerKind::Escalate], effect);
    if effect != Effect::Asked {
        outcome.settle_hold(home, effect);
    }
    let Some(next) = next else {
        return Outcome { verdict: Verdict::Allow, questions: Vec::new(), ..outcome };
    };
    outcome.audit.settle(&[AnswerKind::Modify], Effect::Ignored);
    outcome.denied(messages::refusal(&first, &next))
}

/// Returns the approvals that have not expired, with their paths, and deletes the others as it meets them.
fn sweep(home: &Home) -> impl Iterator<Item = (PathBuf, Approval)> {
    let paths =
        fs::read_dir(home.data("approvals")).into_iter().flatten().flatten().map(|entry| entry.path());
    paths.filter_map(|path| {
        let approval = file::load::<Approval>(&path).ok()??;
        if approval.expires < file::now() {
            let _ = fs::remove_file(path);
            return None;
        }
        Some((path, approval))
    })
}

pub fn remove_expired(home: &Home) {
    sweep(home).take(SWEEP_LIMIT).for_each(drop);
}

/// Returns the approvals that wait for an answer, oldest first, and deletes those that have expired.
pub fn pending(home: &Home) -> Vec<Approval> {
    let waiting = sweep(home).filter(|(path, _)| path.extension().is_some_and(|state| state == PENDING));
    let mut waiting: Vec<Approval> = waiting.map(|(_, approval)| approval).collect();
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

/// Deletes the pending approval with this id, if there is one, because an exception has answered it.
pub fn withdraw(home: &Home, id: &str) {
    let _ = fs::remove_file(path(home, id, PENDING));
}
