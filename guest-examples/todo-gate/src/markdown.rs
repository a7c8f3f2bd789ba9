//! The open checkboxes of a Markdown file.

/// The text of each unchecked task. Fenced code and HTML comments hold none.
pub fn open_tasks(markdown: &str) -> Vec<&str> {
    let mut tasks = Vec::new();
    let mut fence: Option<&str> = None;
    let mut in_comment = false;
    for line in markdown.split(['\n', '\r']) {
        let line = line.trim_start_matches(|c: char| c.is_whitespace() || c == '>').trim_end();
        let item = after_markers(line);
        if let Some(opening) = fence {
            fence = fence.filter(|_| !(line.starts_with(opening) && fence_of(line) == Some(line)));
        } else if in_comment || line.starts_with("<!--") {
            in_comment = !line.contains("-->");
        } else if let Some(opening) = fence_of(item.unwrap_or(line)) {
            fence = Some(opening);
        } else if let Some(task) = item.and_then(unchecked) {
            tasks.push(task);
        }
    }
    tasks
}

/// The run of backticks or tildes with which a line opens a fence.
fn fence_of(line: &str) -> Option<&str> {
    let mark = line.chars().next().filter(|c| matches!(c, '`' | '~'))?;
    let (run, rest) = line.split_at(line.len() - line.trim_start_matches(mark).len());
    // Backticks further on make it inline code.
    (run.len() >= 3 && !(mark == '`' && rest.contains('`'))).then_some(run)
}

/// What follows `-`, `*`, `+`, `1.` or `1)`, however many stand in a row.
fn after_markers(line: &str) -> Option<&str> {
    std::iter::successors(after_marker(line), |rest| after_marker(rest)).last()
}

fn after_marker(line: &str) -> Option<&str> {
    let digits_off = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let rest = match digits_off.len() == line.len() {
        true => line.strip_prefix(['-', '*', '+'])?,
        false => digits_off.strip_prefix(['.', ')'])?,
    };
    rest.starts_with(char::is_whitespace).then(|| rest.trim_start())
}

fn unchecked(item: &str) -> Option<&str> {
    let task = item.strip_prefix('[')?.trim_start().strip_prefix(']')?;
    // `[ ](url)` is a link, and a box with no text is no task.
    Some(task.trim()).filter(|text| !text.is_empty() && !task.starts_with(['(', '[']))
}
