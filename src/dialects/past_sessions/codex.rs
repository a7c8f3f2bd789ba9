//! Reads Codex's transcripts, which it calls rollouts. A subagent has a file of its own, which names the main session.

use std::{path::Path, time::SystemTime};

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::{
    branch::Branch,
    codex_tools::{self, Ending, HookCall},
    steps::{Parser, Step, Steps},
};
use crate::{
    dialects::event::AgentEvent,
    types::{action, digest::Digest, json, text::among},
};

/// The kinds of record that hold no prompt, call or result.
const BOOKKEEPING: &str = "compacted dynamic_tools_updated inter_agent_communication \
    inter_agent_communication_metadata realtime_item security_risk_score token_usage_record world_state";

/// The kinds of item in the model's history for which Codex runs no hook.
const UNHOOKED_ITEMS: &str = "agent_message compaction context_compaction ghost_snapshot image_generation_call \
    message reasoning tool_search_call tool_search_output web_search_call";

/// How many commands that are still running are remembered.
const RUNNING_LIMIT: usize = 64;

pub fn session_of(record: &Value) -> Option<&str> {
    let about = &record["payload"];
    match json::text(&record["type"]) {
        "session_meta" => about["session_id"]
            .as_str()
            .or(spawn(about)["parent_thread_id"].as_str())
            .or(about["id"].as_str()),
        "turn_context" | "response_item" | "event_msg" => about.is_object().then_some(""),
        _ => None,
    }
}

fn spawn(about: &Value) -> &Value {
    &about["source"]["subagent"]["thread_spawn"]
}

pub fn parser(_path: &Path) -> Box<dyn Parser> {
    Box::new(Rollout::default())
}

#[derive(Default)]
struct Rollout {
    /// The id of the thread that this one was forked from at first, or else its own.
    origin: Value,
    /// The id and the type of the subagent whose transcript this is.
    subagent: Option<(Value, Value)>,
    /// The folder whose branch is known.
    began_in: String,
    branch: Branch,
    cwd: String,
    model: Value,
    asks_for_approval: bool,
    turn: Value,
    prompts: u64,
    /// The payload of each command that is still running, by the id with which the model polls it.
    running: IndexMap<String, Value>,
    /// The same id for each poll that has no result yet.
    polls: IndexMap<String, String>,
}

impl Parser for Rollout {
    fn read(&mut self, record: &Value, time: SystemTime, steps: &mut Steps) -> bool {
        let item = &record["payload"];
        match (json::text(&record["type"]), json::text(&item["type"])) {
            ("session_meta", _) => self.begin(item),
            ("turn_context", _) => {
                self.cwd = item["cwd"].as_str().unwrap_or(&self.cwd).to_owned();
                (self.model, self.asks_for_approval) =
                    (item["model"].clone(), item["approval_policy"] != "never");
            }
            ("event_msg", "task_started") => self.turn = item["turn_id"].clone(),
            ("event_msg", "user_message") => self.add_prompt(json::text(&item["message"]), time, steps),
            ("event_msg", "item_completed") => self.add_completed(&item["item"], time, steps),
            ("event_msg", _) => {}
            ("response_item", "function_call" | "custom_tool_call" | "local_shell_call") => {
                return self.add_call(item, time, steps);
            }
            ("response_item", "function_call_output" | "custom_tool_call_output") => {
                self.add_output(item, time, steps)
            }
            ("response_item", other) => return among(other, UNHOOKED_ITEMS),
            (other, _) => return among(other, BOOKKEEPING),
        }
        true
    }
}

impl Rollout {
    /// Reads a thread's description. A fork's own is followed by copies of those of its ancestors.
    fn begin(&mut self, about: &Value) {
        if self.origin.is_null() {
            self.began_in = json::text(&about["cwd"]).to_owned();
            self.cwd = self.began_in.clone();
            self.branch.record(about["git"]["branch"].as_str());
            if about["source"].get("subagent").is_some() {
                let role = spawn(about)["agent_role"].as_str().unwrap_or("default");
                self.subagent = Some((about["id"].clone(), role.into()));
            }
        }
        self.origin = about["id"].clone();
    }

    /// Makes a step without events. `identity` must be the same in a fork's copy, which has other times.
    fn step(&self, time: SystemTime, identity: &Value, cwd: &Value) -> Step {
        let within = if self.turn.is_null() { &self.origin } else { &self.turn };
        let (cwd, began_in) = (Path::new(json::text(cwd)), Path::new(&self.began_in));
        // A command elsewhere may run in another repository.
        let branch = self.branch.current().filter(|_| cwd.starts_with(began_in) || began_in.starts_with(cwd));
        Step { time, key: Digest::of_json(&json!([within, identity])), branch, events: Vec::new() }
    }

    fn payload(&self, mut payload: Value, folder: &str) -> Value {
        payload["cwd"] = action::normalize(&Path::new(&self.cwd).join(folder)).to_string_lossy().into();
        payload["model"] = self.model.clone();
        payload["permission_mode"] =
            if self.asks_for_approval { "default" } else { "bypassPermissions" }.into();
        if let Some((id, role)) = &self.subagent {
            (payload["agent_id"], payload["agent_type"]) = (id.clone(), role.clone());
        }
        payload
    }

    fn call_payload(&self, id: &str, HookCall { name, input, folder }: HookCall) -> Value {
        self.payload(json!({ "tool_name": name, "tool_input": input, "tool_use_id": id }), &folder)
    }

    fn call_step(&self, id: &str, call: HookCall, time: SystemTime) -> Step {
        let identity = json!([id, call.input]);
        let payload = self.call_payload(id, call);
        let step = self.step(time, &identity, &payload["cwd"]);
        Step { events: vec![(AgentEvent::BeforeTool, payload)], ..step }
    }

    fn add_prompt(&mut self, prompt: &str, time: SystemTime, steps: &mut Steps) {
        self.prompts += 1;
        let payload = self.payload(json!({ "prompt": prompt }), "");
        let step =
            self.step(time, &json!([self.turn.is_null().then_some(self.prompts), prompt]), &payload["cwd"]);
        steps.push(Step { events: vec![(AgentEvent::Prompt, payload)], ..step });
    }

    fn add_call(&mut self, item: &Value, time: SystemTime, steps: &mut Steps) -> bool {
        let (Some(id), Some(call)) = (item["call_id"].as_str(), codex_tools::of_item(item)) else {
            return false;
        };
        match call.name.as_str() {
            "write_stdin" => remember(&mut self.polls, id, call.input["session_id"].to_string()),
            // These run a script, of which only the calls meet the hooks.
            "exec" | "wait" => {}
            _ => steps.push_call(id, self.call_step(id, call, time)),
        }
        true
    }

    /// Reads what Codex shows the person. Only that has the prompt as typed, an MCP tool's own result, and the calls
    /// of a script.
    fn add_completed(&mut self, item: &Value, time: SystemTime, steps: &mut Steps) {
        let id = json::text(&item["id"]);
        if item["type"] == "UserMessage" {
            let texts = json::items(&item["content"]).iter().filter_map(|part| part["text"].as_str());
            return self.add_prompt(&texts.collect::<String>(), time, steps);
        }
        if id.starts_with("exec-")
            && let Some((call, result)) = codex_tools::of_script_item(item)
        {
            let mut step = self.call_step(id, call, time);
            if let Some(result) = result {
                self.follow(step.payload(), json::text(&result), item["exit_code"] == 0);
                step.add_result(AgentEvent::AfterTool, "tool_response", result);
            }
            steps.push(step);
        } else if item["type"] == "McpToolCall"
            && let Some(step) = steps.finish(id)
            && item["status"] == "completed"
        {
            step.add_result(AgentEvent::AfterTool, "tool_response", item["result"].clone());
        }
    }

    fn add_output(&mut self, item: &Value, time: SystemTime, steps: &mut Steps) {
        let (id, output) = (json::text(&item["call_id"]), json::texts(&item["output"]).join("\n"));
        if let Some(process) = self.polls.shift_remove(id) {
            if let Ending::Exited { text, has_succeeded } = Ending::of(&output)
                && let Some(mut payload) = self.running.shift_remove(&process)
            {
                self.follow(&payload, &text, has_succeeded);
                let step = self.step(time, &json!([id, process]), &payload["cwd"]);
                payload["tool_response"] = text.into();
                steps.push(Step { events: vec![(AgentEvent::AfterTool, payload)], ..step });
            }
            return;
        }
        let Some(step) = steps.finish(id) else { return };
        let call = step.payload();
        let result = match (json::text(&call["tool_name"]), Ending::of(&output)) {
            (_, Ending::Unsupported) => return step.events.clear(),
            (_, Ending::Blocked) => return,
            ("Bash", Ending::Running(process)) => return remember(&mut self.running, &process, call.clone()),
            ("Bash", Ending::Exited { text, has_succeeded }) => {
                self.follow(call, &text, has_succeeded);
                text
            }
            ("Bash", Ending::Other) => {
                // Codex applies such a patch itself, after it has shown it to the hooks again.
                let Some(patch) = codex_tools::patch_in_command(call) else { return };
                let patch = self.call_payload(id, patch);
                step.events.push((AgentEvent::BeforeTool, patch));
                let Some(at) = output.find("Exit code: 0\n") else { return };
                output[at..].to_owned()
            }
            ("apply_patch", Ending::Exited { has_succeeded: false, .. } | Ending::Other) => return,
            _ => output,
        };
        step.add_result(AgentEvent::AfterTool, "tool_response", result.into());
    }

    fn follow(&mut self, call: &Value, output: &str, has_succeeded: bool) {
        if call["tool_name"] == "Bash" && Path::new(json::text(&call["cwd"])).starts_with(&self.began_in) {
            self.branch.follow(json::text(&call["tool_input"]["command"]), output, has_succeeded);
        }
    }
}

fn remember<T>(known: &mut IndexMap<String, T>, id: &str, value: T) {
    if known.len() >= RUNNING_LIMIT {
        known.shift_remove_index(0);
    }
    known.insert(id.to_owned(), value);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn events(items: &[Value]) -> Vec<(AgentEvent, Value)> {
        let (mut rollout, mut steps) =
            (Rollout { cwd: "/p".to_owned(), ..Rollout::default() }, Steps::default());
        for item in items {
            let kind = if item["type"] == "item_completed" { "event_msg" } else { "response_item" };
            assert!(rollout.read(
                &json!({ "type": kind, "payload": item }),
                SystemTime::UNIX_EPOCH,
                &mut steps
            ));
        }
        std::iter::from_fn(|| steps.pop(true)).flat_map(|step| step.events).collect()
    }

    #[test]
    fn a_long_command_has_its_result_when_a_poll_sees_its_end() {
        let call = |id: &str, name: &str, arguments: Value| json!({ "type": "function_call", "call_id": id, "name": name, "arguments": arguments.to_string() });
        let output =
            |id: &str, text: &str| json!({ "type": "function_call_output", "call_id": id, "output": text });
        let [(first, _), (second, result)] = &events(&[
            call("a", "exec_command", json!({ "cmd": "make" })),
            output("a", "Process running with session ID 7\nOutput:\nbuilding"),
            call("b", "write_stdin", json!({ "session_id": 7 })),
            output("b", "Process exited with code 0\nOutput:\nbuilt"),
        ])[..] else {
            panic!("a call and its result were expected")
        };
        assert_eq!([*first, *second], [AgentEvent::BeforeTool, AgentEvent::AfterTool]);
        assert_eq!([&result["tool_input"]["command"], &result["tool_response"]], ["make", "built"]);
    }

    #[test]
    fn a_script_s_changes_to_files_become_a_patch() {
        let changes = json!({
            "/p/a": { "type": "add", "content": "new\n" },
            "/p/b": { "type": "update", "unified_diff": "@@ -1 +1 @@\n-one\n+two\n", "move_path": "/p/c" },
            "/p/d": { "type": "delete" },
        });
        let item = json!({ "type": "FileChange", "id": "exec-1", "changes": changes });
        assert_eq!(
            events(&[json!({ "type": "item_completed", "item": item })])[0].1["tool_input"]["command"],
            "*** Begin Patch\n*** Add File: /p/a\n+new\n*** Update File: /p/b\n*** Move to: /p/c\n@@\n-one\n+two\n\
             *** Delete File: /p/d\n*** End Patch"
        );
    }
}
