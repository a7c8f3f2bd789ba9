//! Gives the tool calls in Codex's transcripts the names, arguments and results that its hooks get.

use serde_json::{Value, json};
use url::Url;

use crate::types::json;

const PATCH_START: &str = "*** Begin Patch";
const PATCH_END: &str = "*** End Patch";

pub struct HookCall {
    pub name: String,
    pub input: Value,
    /// The folder in which the call runs, which may be relative to the turn's.
    pub folder: String,
}

impl HookCall {
    fn of_text(name: &str, command: &str, folder: &str) -> Self {
        Self { name: name.to_owned(), input: json!({ "command": command }), folder: folder.to_owned() }
    }

    /// `command` is a line, or the argv of the shell tools that earlier releases had.
    fn of_command(command: &Value, folder: &str) -> Option<Self> {
        let words = Vec::from_iter(json::items(command).iter().map(json::text));
        Some(match words[..] {
            [] => Self::of_text("Bash", command.as_str()?, folder),
            ["apply_patch", patch] => Self::of_text("apply_patch", patch, folder),
            [_, "-c" | "-lc", line] => Self::of_text("Bash", line, folder),
            _ => Self::of_text("Bash", &shell_words::join(words), folder),
        })
    }
}

/// Reads a call that the model made. Returns `None` if it is malformed.
pub fn of_item(item: &Value) -> Option<HookCall> {
    if let Some(action) = item.get("action") {
        return HookCall::of_command(&action["command"], json::text(&action["working_directory"]));
    }
    let input = match item["arguments"].as_str() {
        Some("") => json!({}),
        Some(text) => json::parse(text).ok().filter(Value::is_object)?,
        None => item["input"].as_str()?.into(),
    };
    let (name, folder) = (item["name"].as_str()?, json::text(&input["workdir"]));
    let name = match (json::text(&item["namespace"]), name) {
        ("" | "functions", "exec_command") => return HookCall::of_command(&input["cmd"], folder),
        ("" | "functions", "shell" | "shell_command" | "container.exec") => {
            return HookCall::of_command(&input["command"], folder);
        }
        ("" | "functions", "apply_patch") => {
            return Some(HookCall::of_text(name, input.as_str().or(input["input"].as_str())?, ""));
        }
        ("functions", _) | ("multi_agent_v1", "spawn_agent") => name.to_owned(),
        (server, _) if server.starts_with("mcp__") => format!("{}__{name}", server.trim_end_matches("__")),
        (namespace, _) => format!("{namespace}{name}"),
    };
    Some(HookCall { name, input, folder: String::new() })
}

/// Reads a call that the model's script made, with its result if hooks got one.
pub fn of_script_item(item: &Value) -> Option<(HookCall, Option<Value>)> {
    let is_done = item["status"] == "completed";
    match json::text(&item["type"]) {
        "CommandExecution" => {
            let folder = json::text(&item["cwd"]);
            let path = Url::parse(folder).ok().and_then(|url| url.to_file_path().ok());
            let folder = path.as_ref().and_then(|path| path.to_str()).unwrap_or(folder);
            let output = item["exit_code"].is_number().then(|| json::text(&item["aggregated_output"]).into());
            Some((HookCall::of_command(&item["command"], folder)?, output))
        }
        "FileChange" => {
            let call = HookCall::of_text("apply_patch", &patch_of(&item["changes"])?, "");
            Some((call, is_done.then(|| item["stdout"].clone())))
        }
        "McpToolCall" => {
            let part = |key: &str| json::text(&item[key]).replace(|c: char| !c.is_ascii_alphanumeric(), "_");
            let input =
                Some(&item["arguments"]).filter(|input| input.is_object()).cloned().unwrap_or(json!({}));
            let name = format!("mcp__{}__{}", part("server"), part("tool"));
            Some((HookCall { name, input, folder: String::new() }, is_done.then(|| item["result"].clone())))
        }
        _ => None,
    }
}

/// Writes a patch that makes these changes, since a script's own patch is not recorded.
fn patch_of(changes: &Value) -> Option<String> {
    let mut lines = vec![PATCH_START.to_owned()];
    for (path, change) in changes.as_object()? {
        match json::text(&change["type"]) {
            "add" => {
                lines.push(format!("*** Add File: {path}"));
                lines.extend(json::text(&change["content"]).lines().map(|line| format!("+{line}")));
            }
            "delete" => lines.push(format!("*** Delete File: {path}")),
            _ => {
                lines.push(format!("*** Update File: {path}"));
                lines.extend(change["move_path"].as_str().map(|path| format!("*** Move to: {path}")));
                let diff = json::text(&change["unified_diff"]).lines();
                let diff = diff.filter(|line| line.starts_with([' ', '+', '-', '@']));
                lines.extend(diff.map(|line| if line.starts_with('@') { "@@" } else { line }.to_owned()));
            }
        }
    }
    Some(format!("{}\n{PATCH_END}", lines.join("\n")))
}

/// Returns the patch of a shell call whose command is `apply_patch`, alone or after a `cd`.
pub fn patch_in_command(payload: &Value) -> Option<HookCall> {
    let command = payload["tool_input"]["command"].as_str()?;
    let (start, end) = (command.find(PATCH_START)?, command.rfind(PATCH_END)? + PATCH_END.len());
    let mut folder = json::text(&payload["cwd"]).to_owned();
    let words = shell_words::split(command[..start].split_once("apply_patch")?.0).ok()?;
    match &words[..] {
        [] => {}
        [cd, inner, and] if cd == "cd" && and == "&&" => {
            folder = std::path::Path::new(&folder).join(inner).to_string_lossy().into_owned();
        }
        _ => return None,
    }
    Some(HookCall::of_text("apply_patch", command.get(start..end)?, &folder))
}

/// What a call's output says about how the call went.
#[derive(Debug, PartialEq)]
pub enum Ending {
    /// Codex has no such tool, and ran no hook.
    Unsupported,
    Blocked,
    /// The command still runs, under this id.
    Running(String),
    Exited {
        text: String,
        has_succeeded: bool,
    },
    Other,
}

impl Ending {
    pub fn of(output: &str) -> Self {
        if output.starts_with("unsupported call: ") || output.starts_with("unsupported custom tool call: ") {
            return Self::Unsupported;
        }
        if output.split_once(':').is_some_and(|(start, _)| start.ends_with(" blocked by PreToolUse hook")) {
            return Self::Blocked;
        }
        // Earlier releases wrote a command's output as JSON.
        if output.starts_with("{\"output\":")
            && let Ok(whole) = json::parse(output)
            && let Some(status) = whole["metadata"]["exit_code"].as_i64()
        {
            return Self::Exited {
                text: json::text(&whole["output"]).to_owned(),
                has_succeeded: status == 0,
            };
        }
        let Some((header, text)) = output.split_once("\nOutput:\n") else { return Self::Other };
        let after = |start: &str| header.lines().find_map(|line| line.strip_prefix(start));
        match (
            after("Process exited with code ").or(after("Exit code: ")),
            after("Process running with session ID "),
        ) {
            (Some(status), _) => Self::Exited { text: text.to_owned(), has_succeeded: status == "0" },
            (None, Some(process)) => Self::Running(process.to_owned()),
            (None, None) => Self::Other,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_shell_tool_of_earlier_releases_is_the_one_that_hooks_know() {
        let function =
            |name: &str, arguments: Value| json!({ "name": name, "arguments": arguments.to_string() });
        for item in [
            function("exec_command", json!({ "cmd": "echo 'a b'", "workdir": "sub" })),
            function("shell_command", json!({ "command": "echo 'a b'", "workdir": "sub" })),
            function("shell", json!({ "command": ["bash", "-lc", "echo 'a b'"], "workdir": "sub" })),
            json!({ "action": { "command": ["echo", "a b"], "working_directory": "sub" } }),
        ] {
            let HookCall { name, input, folder } = of_item(&item).unwrap();
            assert_eq!(
                (&*name, input, &*folder),
                ("Bash", json!({ "command": "echo 'a b'" }), "sub"),
                "{item}"
            );
        }
        assert!(of_item(&function("exec_command", json!({ "command": "ls" }))).is_none());
    }

    #[test]
    fn a_command_cannot_print_its_own_ending() {
        let output = "Process exited with code 1\nOutput:\nProcess running with session ID 4\nOutput:\n";
        assert!(matches!(Ending::of(output), Ending::Exited { has_succeeded: false, .. }));
        let earlier = r#"{"output":"hi\n","metadata":{"exit_code":0}}"#;
        assert_eq!(Ending::of(earlier), Ending::Exited { text: "hi\n".to_owned(), has_succeeded: true });
    }

    #[test]
    fn a_patch_in_a_command_applies_where_the_command_goes() {
        let patch = format!("{PATCH_START}\n*** Delete File: a\n{PATCH_END}");
        let of = |start: &str| {
            let command = format!("{start} <<'EOF'\n{patch}\nEOF");
            patch_in_command(&json!({ "cwd": "/p", "tool_input": { "command": command } }))
        };
        let call = of("cd sub && apply_patch").unwrap();
        assert_eq!((call.input, &*call.folder), (json!({ "command": patch }), "/p/sub"));
        assert!(of("echo apply_patch").is_none() && of("cat").is_none());
    }
}
