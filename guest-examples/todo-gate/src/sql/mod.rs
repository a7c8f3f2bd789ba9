//! Follows the table `todos`, which Copilot CLI's model keeps with the `sql` tool.
//!
//! A statement that cannot be worked out leaves the tasks as they were. The next `SELECT` of them, or a change by id,
//! puts that right.

mod expression;
mod tokens;

use expression::{holds, value};
use hookcage_sdk::Event;
use tokens::{Token, cut, split};

use crate::tasks::{self, Task};

const COLUMNS: [&str; 4] = ["id", "title", "description", "status"];

pub fn follow(tasks: &mut Vec<Task>, event: &Event) {
    if event.arguments["database"].as_str().is_none_or(|database| database == "session") {
        let query = event.arguments["query"].as_str().unwrap_or_default();
        run(tasks, query, event.result.as_str().unwrap_or_default(), event.failed);
    }
}

fn run(tasks: &mut Vec<Task>, query: &str, result: &str, has_failed: bool) {
    let tokens = tokens::of(query);
    let mut statements = Vec::from_iter(split(&tokens, ";").filter(|statement| !statement.is_empty()));
    if has_failed {
        statements.truncate(counts(result, " statement(s) before failure").next().unwrap_or(0));
    }
    let (mut updated, mut deleted) = (counts(result, " row(s) updated"), counts(result, " row(s) deleted"));
    let mut committed = None;
    for statement in &statements {
        let statement = cut(statement, "returning").0;
        let verbs = ["insert", "replace", "update", "delete", "select", "drop", "begin", "rollback"];
        // A `WITH` clause may come first.
        let Some(at) = statement.iter().position(|token| verbs.iter().any(|verb| token.is(verb))) else {
            continue;
        };
        let (before, rest) = (cut(&statement[at..], "todos").0, after_table(&statement[at..]));
        match (statement[at].word(), rest) {
            ("begin", _) => committed = Some(tasks.clone()),
            ("rollback", _) if let Some(committed) = committed.take() => *tasks = committed,
            ("insert" | "replace", Some(rest)) => insert(tasks, rest, cut(before, "ignore").1.is_some()),
            ("update", rest) => {
                let count = updated.next();
                if let Some((changes, condition)) =
                    rest.and_then(|rest| cut(rest, "set").1).map(|set| cut(set, "where"))
                {
                    for at in chosen(tasks, condition, count) {
                        tasks[at] = changed(&tasks[at], changes, None);
                    }
                }
            }
            ("delete", rest) => {
                let count = deleted.next();
                for at in
                    rest.map(|rest| chosen(tasks, cut(rest, "where").1, count)).into_iter().flatten().rev()
                {
                    tasks.remove(at);
                }
            }
            ("drop", Some(_)) => tasks.clear(),
            ("select", Some(rest)) if statements.len() == 1 => read_rows(tasks, before, rest, result),
            _ => {}
        }
    }
}

/// The rest of a statement whose first table is `todos`.
fn after_table(statement: &[Token]) -> Option<&[Token]> {
    let keywords =
        "insert replace update delete drop or ignore abort fail rollback into from table if exists";
    let start = if statement[0].is("select") { cut(statement, "from").1? } else { statement };
    let at = start.iter().position(|token| !keywords.split(' ').any(|keyword| token.is(keyword)))?;
    start[at].word().eq_ignore_ascii_case("todos").then(|| &start[at + 1..])
}

/// Each number that stands before these words in a result.
fn counts<'a>(result: &'a str, words: &'a str) -> impl Iterator<Item = usize> {
    result.lines().filter_map(move |line| line.split_once(words)?.0.rsplit(' ').next()?.parse().ok())
}

/// The places of the rows that a condition picks. Those in doubt count if the result's number needs them all.
fn chosen(tasks: &[Task], condition: Option<&[Token]>, count: Option<usize>) -> Vec<usize> {
    let answers =
        Vec::from_iter(tasks.iter().map(|row| condition.map_or(Some(true), |test| holds(test, row))));
    let possible = answers.iter().filter(|answer| **answer != Some(false)).count();
    let takes_all = count.is_some_and(|count| count >= possible);
    Vec::from_iter((0..tasks.len()).filter(|at| count != Some(0) && answers[*at].unwrap_or(takes_all)))
}

/// A row after the assignments of a `SET`. In an upsert, a bare column is taken for that of the `excluded` row.
fn changed(row: &Task, changes: &[Token], excluded: Option<&Task>) -> Task {
    let mut new = row.clone();
    for change in split(changes, ",") {
        if let ([column], Some(expression)) = cut(change, "=") {
            assign(&mut new, column.word(), value(expression, excluded.unwrap_or(row)));
        }
    }
    new
}

fn assign(row: &mut Task, column: &str, value: Option<String>) {
    match (column, value) {
        ("id", Some(id)) => row.id = id,
        ("title", Some(title)) => row.text = title,
        ("status", Some(status)) => row.status = status,
        _ => {}
    }
}

fn insert(tasks: &mut Vec<Task>, rest: &[Token], ignores_known: bool) {
    let (head, Some(rest)) = cut(rest, "values") else { return };
    let columns = match head {
        [.., Token::Group(names)] => names.iter().filter(|name| !name.is(",")).map(Token::word).collect(),
        _ => Vec::from(COLUMNS),
    };
    let (rows, conflict) = cut(rest, "on");
    for row in rows.iter().take(4 * tasks::LIMIT) {
        let Token::Group(cells) = row else { continue };
        let mut new = Task { status: "pending".to_owned(), ..Task::default() };
        for (column, cell) in columns.iter().zip(split(cells, ",")) {
            assign(&mut new, column, value(cell, &Task::default()));
        }
        // SQLite lets a row go without its id, and the model then finds it by its title.
        let is_same = |task: &&mut Task| task.id == new.id && (!new.id.is_empty() || task.text == new.text);
        match (tasks.iter_mut().find(is_same), conflict) {
            (Some(known), Some(conflict)) => {
                *known =
                    changed(known, cut(cut(conflict, "set").1.unwrap_or_default(), "where").0, Some(&new));
            }
            (Some(_), None) if ignores_known => {}
            (Some(known), None) => *known = new,
            (None, _) => tasks::add(tasks, new),
        }
    }
}

/// Takes the statuses from the table that a `SELECT` printed, if its columns are plainly those of `todos`.
fn read_rows(tasks: &mut Vec<Task>, columns: &[Token], rest: &[Token], result: &str) {
    let is_made_up = |token: &Token| token.is("as") || matches!(token, Token::Group(_));
    if columns.iter().any(is_made_up) || rest.iter().any(|token| token.is("join") || token.is("union")) {
        return;
    }
    let mut rows = result.lines().filter_map(|line| line.strip_prefix("| ")?.strip_suffix(" |"));
    let names = Vec::from_iter(rows.next().unwrap_or_default().split(" | "));
    for row in rows.skip(1).take(2 * tasks::LIMIT) {
        let cells = Vec::from_iter(row.split(" | "));
        let cell = |column| cells.get(names.iter().position(|name| *name == column)?).copied();
        if let (Some(id), Some(status)) = (cell("id").filter(|id| *id != "NULL"), cell("status"))
            && cells.len() == names.len()
        {
            tasks::set(tasks, id, cell("title"), Some(status));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The ids that are open after a query on the open tasks `a`, `b` and `c`.
    fn open_after(query: &str, result: &str) -> String {
        let mut tasks = Vec::new();
        let insert =
            "INSERT INTO todos (id, title) VALUES ('a', 'It''s; (one'), ('b', 'Two'), ('c', 'Three')";
        run(&mut tasks, insert, "3 row(s) inserted.", false);
        run(&mut tasks, query, result, result.contains("Error"));
        tasks.iter().filter(|task| task.is_open()).map(|task| &*task.id).collect()
    }

    #[test]
    fn a_statement_changes_the_rows_that_it_names() {
        for (query, open) in [
            ("UPDATE todos SET status = 'done' WHERE id = 'a'", "bc"),
            ("update \"todos\" set updated_at=datetime('now'), status=\"done\" where todos.id=\"b\";", "ac"),
            ("-- it's done\nUPDATE main.todos /* ; **/ SET status='done' WHERE id IN ('a','c')", "b"),
            ("UPDATE todos SET status='done' WHERE id NOT IN ('a') AND status != 'blocked'", "a"),
            ("UPDATE todos SET status='done' WHERE (title LIKE 't%' OR id IS 'z')", "a"),
            ("UPDATE todos SET status='done' WHERE title = 'It''s; (one' RETURNING id", "bc"),
            ("UPDATE todos SET status='done'; UPDATE todos SET status='blocked' WHERE id='b'", "b"),
            ("UPDATE todos SET status = CASE id WHEN 'a' THEN 'done' ELSE status END", "bc"),
            ("UPDATE todos SET status = CASE WHEN id <> 'a' THEN 'done' ELSE 'pending' END", "a"),
            ("DELETE FROM todos WHERE id = 'b'", "ac"),
            ("DELETE FROM todos", ""),
            ("DROP TABLE IF EXISTS todos", ""),
            ("BEGIN; DELETE FROM todos; ROLLBACK", "abc"),
            (
                "INSERT INTO todos VALUES ('d', 'D', NULL, 'done', 0, 0), ('e', 'E', '', 'pending', 0, 0)",
                "abce",
            ),
            ("INSERT OR REPLACE INTO todos (status, id, title) VALUES ('done', 'a', 'A')", "bc"),
            ("INSERT OR IGNORE INTO todos (id, title, status) VALUES ('a', 'A', 'done')", "abc"),
            (
                "INSERT INTO todos (id,status) VALUES ('a','done') ON CONFLICT(id) DO UPDATE SET status=excluded.status",
                "bc",
            ),
            (
                "INSERT INTO todo_deps VALUES ('x', 'a'); DELETE FROM notes WHERE id IN (SELECT id FROM todos)",
                "abc",
            ),
        ] {
            assert_eq!(open_after(query, ""), open, "{query}");
        }
    }

    #[test]
    fn the_result_settles_what_the_statement_leaves_in_doubt() {
        let doubtful = "UPDATE todos SET status='done' WHERE id != 'a' AND description IS NULL";
        assert_eq!(open_after(doubtful, "2 row(s) updated."), "a");
        assert_eq!(open_after(doubtful, "1 row(s) updated."), "abc");
        let table = "2 row(s) returned:\n\n| id | status |\n| --- | --- |\n| a | done |\n| d | pending |";
        assert_eq!(open_after("SELECT id, status FROM todos LIMIT 2", table), "bcd");
        assert_eq!(open_after("SELECT id, status FROM orders", table), "abc");
    }

    #[test]
    fn only_the_statements_before_a_failure_count() {
        let query = "DELETE FROM todos WHERE id='a'; UPDATE todos SET status='cancelled'";
        assert_eq!(open_after(query, "Error: locked"), "abc");
        assert_eq!(
            open_after(query, "SQL Error after statement 2\n\nCompleted 1 statement(s) before failure:"),
            "bc"
        );
    }
}
