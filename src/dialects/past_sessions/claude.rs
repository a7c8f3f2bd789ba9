//! Reads Claude Code's transcripts. A subagent has a file of its own, whose records carry the main session's id.

use std::{path::Path, time::SystemTime};

use serde_json::{Value, json};

use super::{
    branch::Branch,
    steps::{Parser, Step, Steps},
};
use crate::{
    dialects::event::AgentEvent,
    store::file,
    types::{action, digest::Digest, json, text::among},
};

/// The kinds of record that hold no prompt, call or result.
const BOOKKEEPING: &str = "agent-color agent-name agent-setting ai-title api-request api-request-blob \
    api-request-route api-request-shape atis-latch attribution-snapshot call-started content-replacement cost-state \
    custom-title file-history-snapshot last-prompt mode permission-mode pr-link progress queue-operation summary tag \
    tools-used worktree-state";

/// The starts of the texts that are recorded as the user's, but that never went through the prompt's hooks.
const NOT_PROMPTS: [&str; 6] = [
    "[Request interrupted by user",
    "<command-name>",
    "<local-command-",
    "<bash-",
    "<ide_",
    "<system-reminder>",
];

pub fn session_of(record: &Value) -> Option<&str> {
    record["sessionId"].as_str().filter(|_| record["type"].is_string())
}

pub fn parser(path: &Path) -> Box<dyn Parser> {
    let about = file::load::<Value>(&path.with_extension("meta.json")).ok().flatten().unwrap_or_default();
    Box::new(Transcript { subagent_type: about["agentType"].clone(), ..Transcript::default() })
}

#[derive(Default)]
struct Transcript {
    subagent_type: Value,
    permission_mode: Value,
    branch: Branch,
}

impl Parser for Transcript {
    fn read(&mut self, record: &Value, time: SystemTime, steps: &mut Steps) -> bool {
        let content = &record["message"]["content"];
        if record["permissionMode"].is_string() {
            self.permission_mode = record["permissionMode"].clone();
        }
        if let Some(name) = record["gitBranch"].as_str() {
            self.branch.record(Some(name));
        }
        let blocks =
            |kind: &'static str| json::items(content).iter().filter(move |block| block["type"] == kind);
        let prompt = match json::text(&record["type"]) {
            "assistant" | "user" if !content.is_array() && !content.is_string() => return false,
            "assistant" => return blocks("tool_use").all(|call| self.add_call(record, call, time, steps)),
            "user" if blocks("tool_result").next().is_some() => {
                blocks("tool_result").for_each(|result| self.add_result(record, result, steps));
                None
            }
            "user" if record["isMeta"] == true || record["isCompactSummary"] == true => None,
            "user" => typed_text(content),
            "attachment" if record["attachment"]["type"] == "queued_command" => {
                typed_text(&record["attachment"]["prompt"])
            }
            // Of a prompt that a hook blocked, only the notice is left.
            "system" if record["preventContinuation"] == true => json::text(&record["content"])
                .split_once("\nOriginal prompt: ")
                .map(|(_, text)| text.to_owned()),
            "attachment" | "system" => None,
            other => return among(other, BOOKKEEPING),
        };
        if let Some(prompt) = prompt {
            steps.push(self.step(record, time, AgentEvent::Prompt, json!({ "prompt": prompt })));
        }
        true
    }
}

impl Transcript {
    fn step(&self, record: &Value, time: SystemTime, event: AgentEvent, mut payload: Value) -> Step {
        // A fork gives its copies another session, folder and branch, and keeps their times.
        let key = Digest::of_json(&json!([record["timestamp"], payload]));
        payload["cwd"] = record["cwd"].clone();
        payload["permission_mode"] = self.permission_mode.clone();
        payload["model"] = record["message"]["model"].clone();
        if record["isSidechain"] == true {
            payload["agent_id"] = record["agentId"].as_str().unwrap_or("sidechain").into();
            payload["agent_type"] = self.subagent_type.clone();
        }
        Step { time, key, branch: self.branch.current(), events: vec![(event, payload)] }
    }

    fn add_call(&self, record: &Value, call: &Value, time: SystemTime, steps: &mut Steps) -> bool {
        let (Some(id), Some(name), true) =
            (call["id"].as_str(), call["name"].as_str(), call["input"].is_object())
        else {
            return false;
        };
        let payload = json!({ "tool_name": name, "tool_input": call["input"], "tool_use_id": id });
        steps.push_call(id, self.step(record, time, AgentEvent::BeforeTool, payload));
        true
    }

    fn add_result(&mut self, record: &Value, result: &Value, steps: &mut Steps) {
        let Some(step) = steps.finish(json::text(&result["tool_use_id"])) else { return };
        let (text, has_failed) = (json::texts(&result["content"]).join("\n"), result["is_error"] == true);
        let decision = &record["permissionDecision"]["decision"];
        if has_failed && decision.is_null() && text.starts_with("<tool_use_error>") {
            // Claude Code checks a call's tool and arguments before it runs any hook.
            return step.events.clear();
        }
        step.events.iter_mut().for_each(|(_, payload)| complete_path(payload));
        if decision == "reject" || has_failed && text.starts_with("The user doesn't want to ") {
            return;
        }
        let is_shell = step.payload()["tool_name"] == "Bash";
        if is_shell {
            self.branch.follow(json::text(&step.payload()["tool_input"]["command"]), &text, !has_failed);
        }
        if has_failed {
            step.add_result(AgentEvent::AfterToolFailure, "error", text.into());
        } else {
            let response = match &record["toolUseResult"] {
                // A subagent's transcript has only the text that the model read.
                Value::Null if is_shell => json!({ "stdout": text, "stderr": "" }),
                Value::Null => result["content"].clone(),
                whole => whole.clone(),
            };
            step.add_result(AgentEvent::AfterTool, "tool_response", response);
        }
        if let Some(cwd) = record.get("cwd").filter(|_| is_shell) {
            step.events.iter_mut().skip(1).for_each(|(_, payload)| payload["cwd"] = cwd.clone());
            // The other calls of the same reply run where this one has left the shell.
            for later in steps.waiting() {
                later.branch = self.branch.current();
                later.events.iter_mut().for_each(|(_, payload)| payload["cwd"] = cwd.clone());
            }
        }
    }
}

/// Makes the path of a file tool absolute, as Claude Code does before it runs hooks.
fn complete_path(payload: &mut Value) {
    if among(json::text(&payload["tool_name"]), "Read Write Edit")
        && let Some(path) =
            payload["tool_input"]["file_path"].as_str().filter(|path| !path.starts_with(['/', '~']))
    {
        let path = action::normalize(&Path::new(json::text(&payload["cwd"])).join(path));
        payload["tool_input"]["file_path"] = path.to_string_lossy().into();
    }
}

/// Returns a prompt as the person typed it.
fn typed_text(content: &Value) -> Option<String> {
    let mut texts = json::texts(content);
    texts.retain(|text| !NOT_PROMPTS.iter().any(|start| text.starts_with(start)));
    let text = (!texts.is_empty()).then(|| texts.join("\n"))?;
    let inside =
        |tag: &str| Some(text.split_once(&format!("<{tag}>"))?.1.rsplit_once(&format!("</{tag}>"))?.0);
    match inside("command-name").filter(|_| text.starts_with("<command-message>")) {
        Some(name) => {
            Some(format!("{name} {}", inside("command-args").unwrap_or_default()).trim_end().to_owned())
        }
        None => Some(text),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prompt_is_what_the_person_typed() {
        let command = "<command-message>fix</command-message>\n<command-name>/fix</command-name>\n\
                       <command-args>the tests</command-args>";
        assert_eq!(typed_text(&command.into()).as_deref(), Some("/fix the tests"));
        let blocks =
            json!([{ "text": "<ide_selection>a</ide_selection>" }, { "type": "image" }, { "text": "Why?" }]);
        assert_eq!(typed_text(&blocks).as_deref(), Some("Why?"));
        for other in
            ["<command-name>/clear</command-name>", "[Request interrupted by user]", "<bash-input>ls"]
        {
            assert_eq!(typed_text(&other.into()), None, "{other}");
        }
    }
}
