//! Keeps the events that a script or an MCP hook is fuzzed with to those that a real agent could send.
//!
//! A Wasm hook must cope with any JSON. A script is written for one agent's payloads, and it is no bug that it
//! crashes on a `command` that is a number.

use std::path::Path;

use serde_json::{Map, Value, json};

use super::tools;
use crate::{
    author::{cases::case::Case, fuzz::seeds},
    pipeline::test_job::{HOME, WORKSPACE},
    services::fixtures::{File, Fixtures, OTHERS, Transcript},
    types::{
        action::{self, AGENTS, Base},
        event::{Event, EventKind},
        json::{self, fields},
    },
};

/// No model writes a larger call.
const EVENT_LIMIT: usize = 2 << 20;

pub struct RealEvents {
    /// The transcripts of the hook's own cases. An agent writes its transcript itself, so a mutated one is not real.
    transcripts: Vec<Transcript>,
    /// The transcript of a case that has none, if the hook reads one.
    usual_transcript: Option<Transcript>,
}

impl RealEvents {
    pub fn new(own_cases: &[Case], source: &str) -> Self {
        let steps = own_cases.iter().flat_map(|case| case.steps.iter().chain([case]));
        Self {
            transcripts: steps.filter_map(|step| step.given.transcript.clone()).collect(),
            usual_transcript: source.contains("transcript").then(seeds::sample_transcript),
        }
    }

    /// Returns the nearest case that could really happen, if there is one. Repairing that again changes nothing.
    pub fn repair(&self, case: &Case) -> Option<Case> {
        let mut repaired = if case.steps.is_empty() {
            self.step(case, &Fixtures::default())?
        } else {
            let (given, mut steps) = (self.given(&case.given), Vec::new());
            let mut so_far = given.clone();
            for step in case.steps.iter().filter_map(|step| step.event.map(|_| step)) {
                if let Some(step) = self.step(step, &so_far) {
                    so_far.add(&step.given);
                    steps.push(step);
                }
            }
            steps.first()?;
            Case { given, steps, config: case.config.clone(), ..Case::default() }
        };
        if repaired.given.transcript.is_none() {
            repaired.given.transcript.clone_from(&self.usual_transcript);
        }
        Some(repaired)
    }

    fn given(&self, given: &Fixtures) -> Fixtures {
        let Fixtures { mut files, links, secrets, transcript, .. } = given.clone();
        files.remove(OTHERS);
        let transcript = transcript.filter(|transcript| self.transcripts.contains(transcript));
        Fixtures { files, links, secrets, transcript, ..Fixtures::default() }
    }

    /// `earlier` holds the files that the case has made before this step.
    fn step(&self, step: &Case, earlier: &Fixtures) -> Option<Case> {
        let (kind, mut given) = (step.event?, self.given(&step.given));
        let sent = Value::Object(step.with.clone());
        let mut with = fields(tools::conform(&sent, &example(kind)));
        let cwd = json::text(&sent["cwd"]);
        let folder = Path::new(cwd).strip_prefix(WORKSPACE).ok().filter(|folder| {
            let mut files =
                given.files.iter().chain(&earlier.files).filter(|(_, file)| file.bytes().is_some());
            files.any(|(path, _)| Path::new(path).parent().is_some_and(|parent| parent.starts_with(folder)))
        });
        with.extend(folder.map(|_| ("cwd".to_owned(), cwd.into())));
        let base = Base { cwd: Path::new(folder.map_or(WORKSPACE, |_| cwd)), home: Path::new(HOME) };
        if kind.is_tool_call() {
            with.extend(call(kind, &sent, base)?);
        }
        if kind == EventKind::PostToolCall && with["failed"] == false {
            add_touched_files(&Event::new(kind, with.clone().into()), base, &mut given, earlier)?;
        }
        let config = step.config.clone();
        (json::size(&with) <= EVENT_LIMIT).then(|| Case {
            event: Some(kind),
            with,
            given,
            config,
            ..Case::default()
        })
    }
}

/// Returns an example of the fields that an agent sets, in the form of [`tools::arguments`].
fn example(kind: EventKind) -> Value {
    let subagent = json!({ "id": "a1", "type": "Explore" });
    let said = "I ran the tests.\n\nAll 12 pass.";
    let own = match kind {
        EventKind::Stop => json!({ "output": said, "rejections?": 0, "background?": false }),
        EventKind::SubagentStop => json!({ "output": said, "rejections?": 0, "subagent": subagent }),
        EventKind::SubagentStart => json!({ "subagent": subagent }),
        EventKind::JobStart => json!({ "input": "Fix the failing test, please." }),
        EventKind::JobEnd => json!({ "output": said }),
        EventKind::SessionStart => json!({ "source": "startup|resume|clear|fork" }),
        EventKind::PreCompact => json!({ "trigger": "manual|auto", "instructions?": "" }),
        EventKind::Notification => json!({
            "kind": "permission_prompt|idle_prompt|auth_success|elicitation_dialog",
            "title?": "", "message": "The agent needs you.",
        }),
        EventKind::PostToolCall => json!({ "failed": false, "subagent?": subagent }),
        EventKind::PreToolCall | EventKind::PermissionRequest => json!({ "subagent?": subagent }),
        EventKind::PostCompact | EventKind::SessionEnd => json!({}),
    };
    let modes = "default|plan|acceptEdits|dontAsk|bypassPermissions";
    let common = json!({ "agent?": "", "permission_mode?": modes, "branch?": "" });
    fields(own).into_iter().chain(fields(common)).collect()
}

/// Returns the tool, arguments and result of a call. Its actions are left for the host to derive, so that they agree.
fn call(kind: EventKind, sent: &Value, base: Base<'_>) -> Option<Map<String, Value>> {
    let tool = json::text(&sent["tool"]);
    let (source, name) = tool.split_once('.')?;
    let is_name = |name: &str| {
        (1..=64).contains(&name.len())
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
    };
    let is_built_in = AGENTS.contains(&source) && !name.starts_with("mcp__");
    let example = tools::arguments(name).filter(|_| is_built_in);
    let mut arguments = match &example {
        Some(example) => tools::conform(&sent["arguments"], example),
        // The arguments of Claude Code's other tools are not known here, so no mutation of them is known to be real.
        None if is_built_in && (source == "claude" || !action::is_listed(tool)) => return None,
        None if is_name(source) && is_name(name) => tools::conform_loosely(&sent["arguments"]),
        None => return None,
    };
    for key in ["file_path", "notebook_path", "path"] {
        let Some(Value::String(path)) = arguments.get_mut(key) else { continue };
        path.retain(|c| c != '\0');
        // Claude Code makes such a path absolute before a hook sees it.
        if example.is_some() && key != "path" {
            *path = base.resolve(path).to_string_lossy().into_owned();
        }
    }
    if example.is_some() && arguments["url"].as_str().is_some_and(|url| url::Url::parse(url).is_err()) {
        return None;
    }
    let mut call = fields(json!({ "tool": tool }));
    if kind == EventKind::PostToolCall {
        let result = &sent["result"];
        let texts = [result, &result["stdout"], &result["file"]["content"], &result["result"]];
        let text = texts.into_iter().find_map(Value::as_str).unwrap_or_default();
        let result = match example {
            _ if sent["failed"] == true => text.into(),
            Some(_) if name == "Bash" => tools::conform(result, &tools::result(name, &arguments, "")?)
                .as_object()
                .map(|own| own.clone().into_iter().chain([("stdout".to_owned(), text.into())]).collect())?,
            Some(_) => tools::result(name, &arguments, text)?,
            None if result.is_object() || result.is_array() => result.clone(),
            None => text.into(),
        };
        call.insert("result".to_owned(), result);
    }
    call.insert("arguments".to_owned(), arguments);
    Some(call)
}

/// Makes each file exist that a finished call has read or changed. Fails if one is outside the workspace.
fn add_touched_files(event: &Event, base: Base<'_>, given: &mut Fixtures, earlier: &Fixtures) -> Option<()> {
    for action in action::of_event(event, base, &[]) {
        if ["read", "write", "edit"].contains(&json::text(&action["kind"])) {
            let path = json::text(&action["path"]).strip_prefix(WORKSPACE)?.strip_prefix('/')?;
            let exists =
                given.files.get(path).or(earlier.files.get(path)).is_some_and(|file| file.bytes().is_some());
            if !exists || action["kind"] == "write" {
                given.files.insert(path.to_owned(), File::Text(json::text(&action["content"]).to_owned()));
            }
        }
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn repaired(kind: EventKind, with: Value) -> Option<Case> {
        let real = RealEvents::new(&[], "");
        let case =
            Case { event: Some(kind), with: fields(with), without: vec!["cwd".into()], ..Case::default() };
        let case = real.repair(&case)?;
        assert_eq!(real.repair(&case).as_ref(), Some(&case));
        assert!(case.without.is_empty());
        Some(case)
    }

    #[test]
    fn a_call_to_one_of_claude_codes_tools_keeps_to_the_tools_schema() {
        let arguments = json!({ "file_path": "a/../b\0", "offset": "1", "limit": 3, "extra": 1 });
        let with =
            json!({ "tool": "claude.Read", "arguments": arguments, "actions": 7, "cwd": "/x", "home": 1 });
        let arguments = json!({ "file_path": "/home/dev/project/b", "limit": 3 });
        assert_eq!(
            repaired(EventKind::PreToolCall, with).unwrap().with,
            fields(json!({ "tool": "claude.Read", "arguments": arguments }))
        );
        for tool in ["", "Bash", "claude.", "claude.Basq", "a b.c"] {
            assert_eq!(repaired(EventKind::PreToolCall, json!({ "tool": tool })), None, "{tool}");
        }
    }

    #[test]
    fn an_mcp_tool_may_have_any_arguments_but_usual_names_have_their_usual_types() {
        let with = json!({ "tool": "db.query", "arguments": { "command": 7, "rows": [null], "path": "a" } });
        let case = repaired(EventKind::PreToolCall, with).unwrap();
        assert_eq!(case.with["arguments"], json!({ "rows": [null], "path": "a" }));
    }

    #[test]
    fn a_finished_call_has_its_tools_result_and_has_left_its_file() {
        let case =
            repaired(EventKind::PostToolCall, json!({ "tool": "claude.Bash", "result": "hi" })).unwrap();
        assert_eq!(case.with["result"]["stdout"], "hi");
        let write =
            |path| json!({ "tool": "claude.Write", "arguments": { "file_path": path, "content": "x" } });
        let case = repaired(EventKind::PostToolCall, write("a.py")).unwrap();
        assert_eq!(case.given.files["a.py"], File::Text("x".to_owned()));
        assert_eq!(repaired(EventKind::PostToolCall, write("/etc/a.py")), None);
    }
}
