//! Finds in Codex's transcript what its payloads leave out: a turn's mode, and the tool output that the model read
//! without any hook being run.
//!
//! Codex gives the model the output of a command that is still running, and fires no event for it.

use std::{
    io::{self, BufRead, BufReader, Read, Seek, SeekFrom},
    path::Path,
};

use serde_json::{Value, json};

use crate::{platform::files, types::json};

/// How far back from its end a transcript is read.
const READ_LIMIT: u64 = 64 << 20;

/// How far before an output its command is looked for.
const LOOK_BACK: u64 = 4 << 20;

/// How far before a stop the start of its turn is looked for.
const TURN_LIMIT: u64 = 4 << 20;

/// The kind of record that holds a tool call or its output.
const ITEM: &str = "response_item";

/// The line in the header of an output that marks its command as still running.
const STILL_RUNNING: &str = "Process running with session ID ";

/// The output of a command that was still running.
pub struct UnseenOutput {
    /// Where the output's line begins in the transcript.
    pub offset: u64,
    /// The tool's fields in the payload that the agent would have sent.
    pub payload: Value,
}

/// Returns the unseen outputs from `start` on, and the offset from which to continue next time.
pub fn unseen_outputs(path: &Path, start: u64) -> io::Result<(Vec<UnseenOutput>, u64)> {
    let mut found = Vec::new();
    let end = for_each_record(path, start, ITEM, STILL_RUNNING, |offset, item| {
        found.extend(running(item).map(|(process, text)| (offset, process.to_owned(), text.to_owned())));
    })?;
    found.retain(|(_, _, text)| !text.trim().is_empty());
    let outputs = found.into_iter().map(|(offset, process, text)| {
        let command = command_of(path, offset, &process).unwrap_or_default();
        let payload =
            json!({ "tool_name": "Bash", "tool_input": { "command": command }, "tool_response": text });
        UnseenOutput { offset, payload }
    });
    Ok((outputs.collect(), end))
}

/// Returns the collaboration mode in which a turn began, such as `plan`.
pub fn mode_of_turn(path: &Path, turn: &Value) -> Option<Value> {
    let (start, mut mode) = (path.metadata().ok()?.len().saturating_sub(TURN_LIMIT), None);
    let read = for_each_record(path, start, "event_msg", "\"task_started\"", |_, event| {
        if event["turn_id"] == *turn {
            mode = Some(event["collaboration_mode_kind"].clone());
        }
    });
    read.ok().and(mode)
}

/// Returns the process id and the text of an item that is the output of a running command.
fn running(item: &Value) -> Option<(&str, &str)> {
    let (header, text) = item["output"].as_str()?.split_once("\nOutput:\n")?;
    Some((header.lines().find_map(|line| line.strip_prefix(STILL_RUNNING))?, text))
}

/// Returns the command line of a running process. Later outputs come from calls that only poll the process.
fn command_of(path: &Path, offset: u64, process: &str) -> Option<String> {
    let (mut commands, mut command) = (Vec::new(), None);
    let read =
        for_each_record(path, offset.saturating_sub(LOOK_BACK), ITEM, "\"function_call", |at, item| {
            if let Some(arguments) = item["arguments"].as_str().and_then(|text| json::parse(text).ok()) {
                commands
                    .extend(arguments["cmd"].as_str().map(|cmd| (item["call_id"].clone(), cmd.to_owned())));
            } else if at <= offset
                && running(item).is_some_and(|(own, _)| own == process)
                && let Some((_, cmd)) = commands.iter().rfind(|(id, _)| *id == item["call_id"])
            {
                command = Some(cmd.clone());
            }
        });
    read.ok().and(command)
}

/// Visits each whole record of this kind that holds `marker`, and returns the offset after the last whole line.
fn for_each_record(
    path: &Path,
    start: u64,
    kind: &str,
    marker: &str,
    mut visit: impl FnMut(u64, &Value),
) -> io::Result<u64> {
    let mut file = files::open_without_waiting(path)?;
    let length = file.metadata()?.len();
    let mut offset = start.min(length).max(length.saturating_sub(READ_LIMIT));
    file.seek(SeekFrom::Start(offset))?;
    let (mut reader, mut line) = (BufReader::new(file.take(length - offset)), Vec::new());
    while reader.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
        if memchr::memmem::find(&line, marker.as_bytes()).is_some()
            && let Ok(record) = serde_json::from_slice::<Value>(&line)
            && record["type"] == kind
        {
            visit(offset, &record["payload"]);
        }
        offset += line.len() as u64;
        line.clear();
    }
    Ok(offset)
}
