//! Reads what a script said, from its exit status and its output.

use serde_json::{Map, Value};

use super::event::ScriptEvent;
use crate::types::{
    answer::{Failure, Fault},
    javascript_json, json, text,
};

/// An object with none of these fields, such as the echoed payload, says nothing.
const FIELDS: [&str; 6] =
    ["continue", "decision", "systemMessage", "hookSpecificOutput", "suppressOutput", "terminalSequence"];

/// The fields that Claude Code acts on and hookcage does not, as JSON pointers.
const IGNORED: [&str; 8] = [
    "/terminalSequence",
    "/hookSpecificOutput/initialUserMessage",
    "/hookSpecificOutput/sessionTitle",
    "/hookSpecificOutput/watchPaths",
    "/hookSpecificOutput/reloadSkills",
    "/hookSpecificOutput/classifierContext",
    "/hookSpecificOutput/decision/updatedPermissions",
    "/hookSpecificOutput/decision/interrupt",
];

#[derive(Debug, Default, PartialEq)]
pub struct Reply {
    pub decision: Decision,
    /// Whether the script said "allow", which in Claude Code skips the permission prompt.
    pub allows: bool,
    pub reason: String,
    /// The `stopReason` of `continue: false`.
    pub halt: Option<String>,
    pub input: Option<Map<String, Value>>,
    pub output: Option<Value>,
    pub context: Option<String>,
    pub message: Option<String>,
    /// The names of the fields that have no effect.
    pub ignored: Vec<&'static str>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Decision {
    #[default]
    Pass,
    Ask,
    Block,
}

pub fn read(event: ScriptEvent, status: i32, stdout: &str, stderr: &str) -> Result<Reply, Fault> {
    let stdout = stdout.trim_start_matches('\u{feff}').trim();
    if let Some(rest) = after_async_line(stdout) {
        let reply = read_output(event, if status == 2 { 0 } else { status }, rest, stderr)?;
        return Ok(Reply { context: reply.context, message: reply.message, ..Reply::default() });
    }
    read_output(event, status, stdout, stderr)
}

fn read_output(event: ScriptEvent, status: i32, stdout: &str, stderr: &str) -> Result<Reply, Fault> {
    let takes_text = matches!(event, ScriptEvent::SessionStart | ScriptEvent::UserPromptSubmit);
    let object = stdout.starts_with('{').then(|| javascript_json::parse(stdout).ok()).flatten();
    let answer = object.as_ref().filter(|object| FIELDS.iter().any(|field| object.get(field).is_some()));
    match (status, answer.map(of_json)) {
        (2, reply) => {
            let reply = reply.and_then(Result::ok).unwrap_or_default();
            let has_reason = reply.decision == Decision::Block && !reply.reason.is_empty();
            let reason = if has_reason { reply.reason } else { stderr.trim().to_owned() };
            Ok(Reply { decision: Decision::Block, reason, ..reply })
        }
        // As in Claude Code, an answer counts whatever the status. But a script that failed permits nothing.
        (_, Some(reply)) => reply.map(|reply| Reply { allows: reply.allows && status == 0, ..reply }),
        (0, None) if object.is_none() && (stdout.starts_with('{') || !takes_text) && objects(stdout) => {
            Err(Fault::invalid("it seems to object, but its output is not one valid JSON object"))
        }
        (0, None) if object.as_ref().is_some_and(is_misplaced_objection) => {
            Err(Fault::invalid("its `permissionDecision` belongs in `hookSpecificOutput`"))
        }
        (0, None) => {
            let is_context = takes_text && object.is_none() && !stdout.is_empty();
            Ok(Reply { context: is_context.then(|| stdout.to_owned()), ..Reply::default() })
        }
        // A shell says so that the program is missing or cannot be executed.
        (126 | 127, None) => Err(Fault::unavailable(exit_text(status, stderr))),
        (_, None) => Err(Fault::new(Failure::Error, exit_text(status, stderr))),
    }
}

/// Checks whether output that cannot be parsed was meant as an objection. Claude Code drops it without a word, as
/// when a shell script puts a command with quotes into its reason.
fn objects(stdout: &str) -> bool {
    ["\"decision\"", "\"permissionDecision\"", "\"behavior\""].iter().any(|key| {
        let mut values = stdout.split(key).skip(1).filter_map(|rest| rest.trim_start().strip_prefix(':'));
        values.any(|value| {
            ["\"block\"", "\"deny\"", "\"ask\""].iter().any(|word| value.trim_start().starts_with(word))
        })
    })
}

fn is_misplaced_objection(object: &Value) -> bool {
    text::among(json::text(&object["permissionDecision"]), "deny ask")
}

/// Returns what follows a first line of `{"async": true}`, with which a script gives up its say in the decision.
fn after_async_line(stdout: &str) -> Option<&str> {
    let (first, rest) = stdout.split_once('\n')?;
    let is_async = first.len() < 256 && json::parse(first).is_ok_and(|line| line["async"] == true);
    is_async.then_some(rest.trim())
}

/// Puts the line of `stderr` that most likely names the error first, since a notice shows only one.
fn exit_text(status: i32, stderr: &str) -> String {
    let mut lines = stderr.lines().filter(|line| !line.trim().is_empty());
    let names_error = |line: &&str| line.split_once(':').is_some_and(|(start, _)| start.contains("Error"));
    match lines.clone().rfind(names_error).or_else(|| lines.next_back()) {
        Some(line) if line == stderr.trim() => {
            format!("it exited with status {status}: {}", text::clip(line, 500))
        }
        Some(line) => {
            // Node prints a whole line of minified code before the stack, and an error may quote its whole input.
            let all = Vec::from_iter(stderr.lines().map(|line| text::clip(line, 500))).join("\n");
            let all = text::clip_middle(&all, text::HOOK_TEXT_LIMIT - 1024);
            format!("it exited with status {status}: {}\n{all}", text::clip(line.trim(), 500))
        }
        None => format!("it exited with status {status}"),
    }
}

fn of_json(answer: &Value) -> Result<Reply, Fault> {
    let specific = &answer["hookSpecificOutput"];
    let request = &specific["decision"];
    let is_given =
        |pointer: &&str| answer.pointer(pointer).is_some_and(|value| !value.is_null() && value != false);
    let ignored = IGNORED.into_iter().filter(is_given).filter_map(|pointer| pointer.rsplit('/').next());
    let mut reply = Reply { ignored: ignored.collect(), ..Reply::default() };
    let decisions = [
        (answer, "decision", "reason"),
        (specific, "permissionDecision", "permissionDecisionReason"),
        (request, "behavior", "message"),
    ];
    // A block counts even beside a field that is wrong.
    let mut wrong = Vec::new();
    let mut text = |object: &Value, key: &str| match &object[key] {
        Value::Null => None,
        Value::String(text) => Some(text.trim().to_owned()).filter(|text| !text.is_empty()),
        _ => {
            wrong.push(format!("its `{key}` is not a string"));
            None
        }
    };
    let mut unknown = None;
    for (object, key, reason_key) in decisions {
        let decision = match text(object, key).as_deref() {
            None => continue,
            Some("allow" | "approve") => {
                reply.allows = true;
                Decision::Pass
            }
            Some("ask" | "defer") => Decision::Ask,
            Some("deny" | "block") => Decision::Block,
            Some(word) => {
                unknown = Some(format!("its `{key}` is `{}`, which is no decision", text::clip(word, 40)));
                continue;
            }
        };
        if decision >= reply.decision {
            (reply.decision, reply.reason) = (decision, text(object, reason_key).unwrap_or(reply.reason));
        }
    }
    reply.halt = (answer["continue"] == false).then(|| text(answer, "stopReason").unwrap_or_default());
    (reply.context, reply.message) = (text(specific, "additionalContext"), text(answer, "systemMessage"));
    wrong.extend(unknown);
    match [&specific["updatedInput"], &request["updatedInput"]].into_iter().find(|input| !input.is_null()) {
        Some(Value::Object(input)) => reply.input = Some(input.clone()),
        Some(_) => wrong.push("its `updatedInput` is not an object".to_owned()),
        None => {}
    }
    let outputs = [&specific["updatedToolOutput"], &specific["updatedMCPToolOutput"]];
    reply.output = outputs.into_iter().find(|output| !output.is_null()).cloned();
    if !specific.is_null() && !specific.is_object() {
        wrong.push("its `hookSpecificOutput` is not an object".to_owned());
    }
    match wrong.first() {
        Some(why) if reply.decision == Decision::Pass && reply.halt.is_none() => Err(Fault::invalid(why)),
        _ => Ok(reply),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn status_2_blocks_with_the_reason_of_a_blocking_answer_or_else_with_stderr() {
        for (stdout, reason) in [
            ("", "stderr"),
            (r#"{"decision": "block", "reason": "json"}"#, "json"),
            (
                r#"{"hookSpecificOutput": {"permissionDecision": "allow", "permissionDecisionReason": "x"}}"#,
                "stderr",
            ),
            (r#"{"decision": 5}"#, "stderr"),
        ] {
            let reply = read(ScriptEvent::PreToolUse, 2, stdout, "stderr\n").unwrap();
            assert_eq!((reply.decision, reply.reason.as_str()), (Decision::Block, reason));
        }
    }

    #[test]
    fn plain_text_is_context_only_at_a_start_and_an_echoed_payload_never_is() {
        let context = |event, stdout| read(event, 0, stdout, "").unwrap().context;
        assert_eq!(context(ScriptEvent::SessionStart, "\u{feff}{ text\r\n").as_deref(), Some("{ text"));
        assert_eq!(context(ScriptEvent::PreToolUse, "text"), None);
        assert_eq!(context(ScriptEvent::UserPromptSubmit, r#"{"prompt": "a"}"#), None);
    }

    #[test]
    fn another_status_is_a_failure_unless_there_is_an_answer() {
        let read =
            |status, stdout| read(ScriptEvent::PreToolUse, status, stdout, "Traceback:\nKeyError: 1\n  at x");
        assert_eq!(
            read(1, r#"{"decision": "block", "systemMessage": 1}"#).unwrap().decision,
            Decision::Block
        );
        assert_eq!(read(1, r#"{"cwd": "/"}"#).unwrap_err().summary(), "it exited with status 1: KeyError: 1");
        assert_eq!(read(127, "").unwrap_err().kind, Failure::Unavailable);
        assert_eq!(read(0, r#"{"decision": "maybe"}"#).unwrap_err().kind, Failure::InvalidAnswer);
    }
}
