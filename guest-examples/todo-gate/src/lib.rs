//! Objects to a stop while tasks are open, in `TODO.md` or in the agent's own todo tool.

mod markdown;
mod sql;
mod tasks;

use hookcage_sdk::{Action, Decision, ErrorKind, Event, Hook, Result, log, state, workspace};
use serde::{Serialize, de::DeserializeOwned};
use tasks::Task;

/// Longer tasks are cut, so that one of them cannot crowd out the rest.
const TASK_CHARS: usize = 200;

/// The keys of the open tasks of a tool that sends its whole list, and of the tasks that have ids.
const LIST: &str = "open";
const TASKS: &str = "tasks";

/// The key of the last job that has changed either.
const CHANGED_IN: &str = "changed_in";

struct TodoGate;

impl Hook for TodoGate {
    fn job_start(event: &Event) -> Result<Decision> {
        // A job that was to work through the tasks and has done nothing must still be sent back.
        job_record::begin(event, || {
            job_record::is_question(&event.input).then(workspace::revision).transpose()
        });
        Ok(Decision::Allow)
    }

    fn post_tool_call(event: &Event) -> Result<Decision> {
        let saved = match (tasks::follower(event), whole_list(event)) {
            (Some(follow), _) => change(event, TASKS, |tasks| follow(tasks, event)),
            (None, Some(open)) => change(event, LIST, |list| *list = open),
            (None, None) => Ok(()),
        };
        match saved {
            // An operator may grant only the file.
            Err(error) if error.kind() == ErrorKind::NotGranted => {
                Ok(Decision::advise(format!("todo-gate cannot keep this list: {error}")))
            }
            saved => saved.map(|()| Decision::Allow),
        }
    }

    fn stop(event: &Event) -> Result<Option<String>> {
        job_record::judge(event, workspace::revision, |is_question| {
            // A question answers only for a list that it has changed.
            if is_question && state::session().get::<String>(CHANGED_IN)?.as_ref() != Some(&event.job) {
                return Ok(None);
            }
            let list = open_tasks(event, if is_question { Ok(Vec::new()) } else { file_tasks() })?;
            Ok(list.map(|list| format!("Tasks are still open. Finish them, or say why not:\n{list}")))
        })
    }

    fn post_compact(event: &Event) -> Result<Option<String>> {
        Ok(open_tasks(event, file_tasks())?.map(|list| format!("Tasks that are still open:\n{list}")))
    }
}

/// The open tasks of a call that replaces the main agent's list. A subagent has a list of its own.
fn whole_list(event: &Event) -> Option<Vec<String>> {
    if event.failed || event.subagent.is_some() {
        return None;
    }
    let mut open = event.actions.iter().rev().find_map(|action| match action {
        Action::Todo { items, .. } => {
            Some(items.iter().filter(|item| !item.done).map(|item| &*item.text).collect())
        }
        _ => None,
    });
    if matches!(&*event.tool, "copilot.update_todo" | "copilot.TodoWrite") {
        open = open.or_else(|| event.arguments["todos"].as_str().map(markdown::open_tasks));
    }
    Some(open?.into_iter().take(tasks::LIMIT).map(short).collect())
}

fn change<T>(event: &Event, key: &str, change: impl FnOnce(&mut Vec<T>)) -> Result<()>
where
    T: Clone + PartialEq + Serialize + DeserializeOwned,
{
    let old: Vec<T> = state::session().get(key)?.unwrap_or_default();
    let mut new = old.clone();
    change(&mut new);
    if new != old {
        state::session().set(key, &new)?;
        state::session().set(CHANGED_IN, &event.job)?;
    }
    Ok(())
}

fn open_tasks(event: &Event, filed: Result<Vec<String>>) -> Result<Option<String>> {
    let mut lines = match (own_tasks(), filed) {
        (Ok(own), Ok(filed)) => [own, filed].concat(),
        // One list is enough to object with, and an operator may grant only one.
        (Ok(lines), Err(error)) | (Err(error), Ok(lines))
            if !lines.is_empty() || error.kind() == ErrorKind::NotGranted =>
        {
            log::warn(format!("one of the two lists was not read: {error}"));
            lines
        }
        (Err(error), _) | (_, Err(error)) => return Err(error),
    };
    let shown = event.config["max_items"].as_u64().map_or(20, |most| most.min(1000) as usize);
    if lines.len() > shown {
        let more = lines.len() - shown;
        lines.truncate(shown);
        lines.push(format!("and {more} more"));
    }
    Ok((!lines.is_empty()).then(|| lines.join("\n")))
}

fn own_tasks() -> Result<Vec<String>> {
    let list: Vec<String> = state::session().get(LIST)?.unwrap_or_default();
    let tasks: Vec<Task> = state::session().get(TASKS)?.unwrap_or_default();
    let open = tasks.iter().filter(|task| task.is_open()).map(|task| match &*task.id {
        "" => format!("- {}", task.text),
        id => format!("- {} (id {id})", task.text),
    });
    Ok(list.iter().map(|task| format!("- {task}")).chain(open).collect())
}

fn file_tasks() -> Result<Vec<String>> {
    // `find` knows `todo.md` too, but leaves out a file that git ignores.
    let mut files = workspace::find("TODO.md")?;
    if files.is_empty() {
        files.push("TODO.md".to_owned());
    }
    let mut lines = Vec::new();
    for file in &files {
        let text = workspace::read_text(file)?.unwrap_or_default();
        lines.extend(markdown::open_tasks(&text).iter().map(|task| format!("- {} ({file})", short(task))));
    }
    Ok(lines)
}

fn short(task: &str) -> String {
    task.chars().take(TASK_CHARS).collect()
}

hookcage_sdk::export!(TodoGate);
