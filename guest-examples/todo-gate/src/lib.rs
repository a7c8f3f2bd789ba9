//! Objects to a stop while tasks are open, in `TODO.md` or in the agent's own todo tool.

mod markdown;

use hookcage_sdk::{Action, Decision, ErrorKind, Event, Hook, Result, log, state, workspace};

/// Longer tasks are cut, so that one of them cannot crowd out the rest.
const TASK_CHARS: usize = 200;

struct TodoGate;

impl Hook for TodoGate {
    fn post_tool_call(event: &Event) -> Result<Decision> {
        for action in event.actions.iter().filter(|_| !event.failed) {
            if let Action::Todo { items, .. } = action {
                let open = items.iter().filter(|item| !item.done).take(500);
                let open: Vec<String> = open.map(|item| short(&item.text)).collect();
                match state::session().set("open", &open) {
                    // An operator may grant only the file.
                    Err(error) if error.kind() == ErrorKind::NotGranted => {
                        return Ok(Decision::advise(format!("todo-gate cannot keep this list: {error}")));
                    }
                    saved => saved?,
                }
            }
        }
        Ok(Decision::Allow)
    }

    fn stop(event: &Event) -> Result<Option<String>> {
        let list = open_tasks(event)?;
        Ok(list.map(|list| format!("Tasks are still open. Finish them, or say why not:\n{list}")))
    }

    fn post_compact(event: &Event) -> Result<Option<String>> {
        Ok(open_tasks(event)?.map(|list| format!("Tasks that are still open:\n{list}")))
    }
}

fn open_tasks(event: &Event) -> Result<Option<String>> {
    let mut lines = match (own_tasks(), file_tasks()) {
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
    let tasks: Vec<String> = state::session().get("open")?.unwrap_or_default();
    Ok(tasks.iter().map(|task| format!("- {task}")).collect())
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
