//! Follows the task tools that change one task at a time. A tool that sends its whole list is a `todo` action.

use hookcage_sdk::{Event, Value};
use serde::{Deserialize, Serialize};

use crate::{short, sql};

/// The most tasks that are kept. Closed ones go first.
pub const LIMIT: usize = 500;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Task {
    pub id: String,
    pub text: String,
    pub status: String,
}

impl Task {
    pub fn is_open(&self) -> bool {
        // Cursor may spell a status as `TODO_STATUS_COMPLETED`.
        let status = self.status.rsplit('_').next().unwrap_or_default().to_ascii_lowercase();
        !matches!(&*status, "completed" | "done" | "closed" | "cancelled" | "canceled" | "deleted")
    }
}

/// Brings the tasks up to date with a call.
type Follower = fn(&mut Vec<Task>, &Event);

pub fn follower(event: &Event) -> Option<Follower> {
    Some(match &*event.tool {
        // The statements before one that fails have taken effect.
        "copilot.sql" => sql::follow,
        _ if event.failed => return None,
        "claude.TaskCreate" => claude_create,
        "claude.TaskUpdate" => claude_update,
        "claude.TaskGet" => |tasks, event| merge(tasks, &event.result["task"]["id"], &event.result["task"]),
        "claude.TaskList" => |tasks, event| merge_all(tasks, &event.result["tasks"], true),
        "gemini.tracker_create_task" => gemini_create,
        "gemini.tracker_update_task" => |tasks, event| merge(tasks, &event.arguments["id"], &event.arguments),
        "gemini.tracker_list_tasks" => gemini_list,
        "cursor.TodoWrite" | "cursor.todo_write" if event.arguments["todos"][0].get("id").is_some() => {
            |tasks, event| merge_all(tasks, &event.arguments["todos"], event.arguments["merge"] != true)
        }
        _ => return None,
    })
}

/// Changes what is given of a task, and adds the task if it is new.
pub fn set(tasks: &mut Vec<Task>, id: &str, text: Option<&str>, status: Option<&str>) {
    let id = short(id);
    let change = |task: &mut Task| {
        task.text = text.map_or(std::mem::take(&mut task.text), short);
        task.status = status.map_or(std::mem::take(&mut task.status), short);
    };
    if let Some(known) = tasks.iter_mut().find(|task| task.id == id) {
        return change(known);
    }
    let mut new = Task { id, ..Task::default() };
    change(&mut new);
    add(tasks, new);
}

pub fn add(tasks: &mut Vec<Task>, task: Task) {
    tasks.push(task);
    if tasks.len() > LIMIT {
        tasks.remove(tasks.iter().position(|task| !task.is_open()).unwrap_or(LIMIT));
    }
}

fn id_of(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned).or_else(|| value.as_number().map(ToString::to_string))
}

fn merge(tasks: &mut Vec<Task>, id: &Value, fields: &Value) {
    let Some(id) = id_of(id) else { return };
    let text = ["subject", "title", "content"].iter().find_map(|key| fields[key].as_str());
    let status = fields["status"].as_str();
    // A change to something else says nothing about whether a task that is not known is open.
    if text.is_some() || status.is_some() {
        set(tasks, &id, text.filter(|text| !text.is_empty()), status);
    }
}

fn merge_all(tasks: &mut Vec<Task>, list: &Value, is_whole: bool) {
    let Some(list) = list.as_array() else { return };
    if is_whole {
        tasks.clear();
    }
    list.iter().take(2 * LIMIT).for_each(|fields| merge(tasks, &fields["id"], fields));
}

fn claude_create(tasks: &mut Vec<Task>, event: &Event) {
    // Claude Code numbers its tasks from 1, which serves if a hook has replaced the result.
    let last = tasks.iter().filter_map(|task| task.id.parse::<u32>().ok()).max().unwrap_or(0);
    let id = id_of(&event.result["task"]["id"]).unwrap_or_else(|| last.saturating_add(1).to_string());
    set(tasks, &id, event.arguments["subject"].as_str(), Some("pending"));
}

fn claude_update(tasks: &mut Vec<Task>, event: &Event) {
    let id = Some(&event.result["taskId"]).filter(|id| !id.is_null()).unwrap_or(&event.arguments["taskId"]);
    if event.result["error"] == "Task not found" {
        tasks.retain(|task| Some(&task.id) != id_of(id).as_ref());
    } else if event.result["success"] != false {
        merge(tasks, id, &event.arguments);
    }
}

/// The result is `Created task ID: TITLE`.
fn gemini_create(tasks: &mut Vec<Task>, event: &Event) {
    let created = event.result.as_str().and_then(|text| text.strip_prefix("Created task ")?.split_once(": "));
    if let Some((id, title)) = created {
        set(tasks, id, Some(title), Some("open"));
    }
}

/// Each line of the result is `- [ID] TITLE (STATUS)`. The call may have asked for only some tasks.
fn gemini_list(tasks: &mut Vec<Task>, event: &Event) {
    for line in event.result.as_str().unwrap_or_default().lines().take(2 * LIMIT) {
        if let Some((id, rest)) = line.strip_prefix("- [").and_then(|rest| rest.split_once("] "))
            && let Some((title, status)) = rest.strip_suffix(')').and_then(|rest| rest.rsplit_once(" ("))
        {
            set(tasks, id, Some(title), Some(status));
        }
    }
}
