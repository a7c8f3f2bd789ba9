//! Keeps what a jailed script or MCP hook itself answered, and decides whose fault a failure is.

use super::scratch::Scratch;
use crate::{
    hooks::{hook::Hook, interface::Overridden},
    pipeline::outcome::CallResult,
    types::{
        answer::{Answer, Failure, Fault},
        text,
    },
};

/// What interpreters and tools say when the jail has kept a file or the network from them, in lower case.
const JAIL_SYMPTOMS: &str = "permission|not permitted|read-only|no such file|filenotfound|enoent|eacces|eperm|erofs|\
    cannot open|can't open|cannot find module|no module named|network|connect|resolv|resolution|eai_again|\
    enotfound|urlerror|fetch failed";

/// What an SDK puts into a tool's error when it has caught an exception that the tool did not handle.
const EXCEPTION_SIGNS: &str = "Error executing tool|Error calling tool|Traceback (most recent|Internal error|\
    Cannot read properties of|Cannot destructure|Cannot convert undefined|is not a function|is not iterable|\
    is not defined|is not valid JSON|Invalid URL|Maximum call stack|panicked at|object has no attribute|out of range";

pub struct ProcessAnswer {
    /// The answer before a refusal by the jail turned it into a question. Every crash is an `error` here.
    pub answer: Result<Answer, Fault>,
    /// Says what the jail refused that matters.
    pub refusal: Option<String>,
    /// Whose fault it is, if the answer is a failure.
    pub blame: Option<Blame>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Blame {
    /// The hook crashed, hung or broke its protocol.
    Bug,
    /// The hook failed on what the jail had refused it.
    Jail,
    /// The hook could not be started, or its answer does not suit this agent.
    Setup,
    /// An MCP tool chose to answer with an error.
    Deliberate,
}

impl ProcessAnswer {
    pub fn of(hook: &Hook, result: &CallResult, overridden: Overridden, scratch: &Scratch) -> Self {
        let (answer, refusal) = match overridden.refused.map(|refused| *refused) {
            Some((answer, refusal)) => (answer, Some(scratch.moved_out(&refusal))),
            None => (result.answer.clone(), None),
        };
        let fault = match (answer, overridden.fault) {
            (Err(fault), _) => fault,
            // The call goes ahead without the judgement of the handler that failed.
            (Ok(Answer::Advise(_) | Answer::Text(_) | Answer::Modify { .. }), Some(fault)) => fault,
            (Ok(answer), _) => return Self { answer: Ok(answer), refusal, blame: None },
        };
        let mut detail = fault.detail;
        // Only the detail of an exit status has what the script said.
        if !detail.starts_with("it exited") {
            let last = result.call.log.iter().rev().take(10).rev();
            detail.extend(last.map(|line| format!("\n{}", text::clip(&line.text, 500))));
        }
        let fault = Fault::new(fault.kind, scratch.moved_out(&detail));
        let (kind, blame) = judge(&fault, refusal.as_deref(), hook.is_script);
        let detail = match &refusal {
            Some(refusal) => format!("{}\n{refusal}", fault.detail.trim_end()),
            None => fault.detail,
        };
        Self { answer: Err(Fault { kind, detail }), refusal, blame: Some(blame) }
    }

    pub fn bug(&self) -> Option<&Fault> {
        self.answer.as_ref().err().filter(|_| self.blame == Some(Blame::Bug))
    }
}

fn judge(fault: &Fault, refusal: Option<&str>, is_script: bool) -> (Failure, Blame) {
    let said = fault.summary();
    let has_ended = ["it exited with status", "the server ended"].iter().any(|start| said.starts_with(start));
    let (kind, blame) = match fault.kind {
        Failure::Trap => (Failure::Error, Blame::Bug),
        Failure::Unavailable if has_ended => (Failure::Error, Blame::Bug),
        Failure::Unavailable if said.starts_with("it judged only") => (Failure::Deadline, Blame::Bug),
        Failure::Unavailable => (fault.kind, Blame::Setup),
        Failure::InvalidAnswer if said.ends_with("this agent's tool cannot take") => {
            (fault.kind, Blame::Setup)
        }
        Failure::Error if !is_script && !is_exception(&fault.detail) => (fault.kind, Blame::Deliberate),
        kind => (kind, Blame::Bug),
    };
    (kind, if refusal.is_some_and(|refusal| follows_from(fault, refusal)) { Blame::Jail } else { blame })
}

/// A hook that copes with a refusal, such as of its log file, may still have bugs. So the failure must show it.
fn follows_from(fault: &Fault, refusal: &str) -> bool {
    if fault.kind == Failure::Deadline {
        return refusal.contains("http") || refusal.contains("network");
    }
    let lower = fault.detail.to_lowercase();
    let is_variable = |word: &&str| word.len() > 2 && !word.contains(|c: char| c.is_ascii_lowercase());
    let mut variables = words(refusal).filter(is_variable);
    JAIL_SYMPTOMS.split('|').any(|symptom| lower.contains(symptom))
        || variables.any(|name| words(&fault.detail).any(|word| word == name))
}

fn is_exception(message: &str) -> bool {
    EXCEPTION_SIGNS.split('|').any(|sign| message.contains(sign)) || exception_name(message).is_some()
}

/// Returns the first word like `KeyError` or `IOException`.
pub fn exception_name(text: &str) -> Option<&str> {
    let is_name = |word: &str, end| word.strip_suffix(end).is_some_and(|start| !start.is_empty());
    words(text).find(|word| is_name(word, "Error") || is_name(word, "Exception"))
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tools_error_is_a_bug_only_if_it_is_an_exception() {
        for (message, blame) in [
            ("Error executing tool _PreToolUse: 'command'", Blame::Bug),
            ("KeyError: 'command'", Blame::Bug),
            ("Cannot read properties of undefined (reading 'trim')", Blame::Bug),
            ("Error: this policy judges only shell commands", Blame::Deliberate),
        ] {
            assert_eq!(judge(&Fault::new(Failure::Error, message), None, false).1, blame, "{message}");
        }
    }

    #[test]
    fn the_jail_is_blamed_only_for_a_failure_that_shows_what_it_refused() {
        let blame = |said: &str, refusal| judge(&Fault::new(Failure::Error, said), refusal, true).1;
        let refusal = Some("The jail kept it from writing log.txt and from reading API_KEY.");
        assert_eq!(blame("PermissionError: [Errno 13] Permission denied", refusal), Blame::Jail);
        assert_eq!(blame("KeyError: 'API_KEY'", refusal), Blame::Jail);
        assert_eq!(blame("IndexError: list index out of range", refusal), Blame::Bug);
        assert_eq!(blame("FileNotFoundError: [Errno 2] No such file or directory", None), Blame::Bug);
    }
}
