//! Formats calls and statistics as tables for a terminal.

use crate::{
    cli::console,
    history::{
        entry::{Entry, SHORT_ID},
        stats::Row,
    },
    types::{fuel, text},
};

pub fn heading() -> String {
    columns([
        "TIME (UTC)",
        "SESSION",
        "JOB",
        "EVENT",
        "HOOK",
        "OUTCOME",
        "EFFECT",
        "TOOK",
        "TOOL, SUBJECT AND REASON",
    ])
}

fn columns([time, session, job, event, hook, outcome, effect, took, rest]: [&str; 9]) -> String {
    let line = format!(
        "{time:<19}  {session:<12}  {job:<12}  {event:<14}  {hook:<16}  {outcome:<11}  {effect:<8}  {took:>9}  {rest}"
    );
    text::one_line(&line)
}

pub fn format_micros(micros: u64) -> String {
    format!("{:.2} ms", micros as f64 / 1000.0)
}

pub fn row(entry: &Entry) -> String {
    let first = |text: &str, count| text.chars().take(count).collect::<String>();
    let reason = entry.reason.as_deref().map(|reason| text::clip(reason, 160));
    let monitor = entry.monitor.then_some("(monitor)");
    let permit = entry.permit.as_ref().map(|effect| match &entry.permit_reason {
        Some(reason) => format!("(permit {effect}: {reason})"),
        None => format!("(permit {effect})"),
    });
    // With a space in its place, a command's second line would read as arguments of the first.
    let subject = entry.subject.as_ref().map(|subject| format!("`{}`", subject.trim().replace('\n', "\\n")));
    // The reason of an escalation may already name the refusal.
    let refusal = entry
        .refusal
        .as_deref()
        .filter(|refusal| !reason.as_ref().is_some_and(|reason| reason.contains(refusal)));
    let refusal = refusal.map(|refusal| format!("(jail: {})", text::clip(refusal, 160)));
    let hold = entry.hold.as_ref().map(|id| format!("(hold {id})"));
    let exception = entry.exception.as_ref().map(|id| format!("(exception {id})"));
    let rest = [
        monitor,
        permit.as_deref(),
        entry.tool.as_deref(),
        subject.as_deref(),
        reason.as_deref(),
        refusal.as_deref(),
        hold.as_deref(),
        exception.as_deref(),
    ];
    let rest: Vec<&str> = rest.into_iter().flatten().collect();
    columns([
        &first(&entry.time, 19).replace('T', " "),
        &first(&entry.session, SHORT_ID),
        &first(&entry.job, SHORT_ID),
        &entry.event,
        &entry.hook,
        entry.outcome(),
        entry.effect.as_deref().unwrap_or("-"),
        &format_micros(entry.micros),
        &rest.join("  "),
    ])
}

pub fn say_stats(rows: Vec<Row>) {
    let width = rows.iter().map(|row| row.hook.chars().count()).max().unwrap_or(0).clamp(4, 64);
    let say = |hook: &str, cells: [String; 8]| {
        let cells =
            cells.iter().zip([9, 9, 10, 13, 13, 15, 15, 16]).map(|(cell, width)| format!("{cell:>width$}"));
        console::say(format!("{:<width$}{}", text::one_line(hook), cells.collect::<String>()));
    };
    let titles = [
        "CALLS",
        "HOLDS",
        "FAILURES",
        "MEDIAN TIME",
        "WORST TIME",
        "MEDIAN FUEL",
        "WORST FUEL",
        "MOST OF LIMIT",
    ];
    say("HOOK", titles.map(str::to_owned));
    for row in rows {
        let share = row.worst_fuel_share.map_or("-".to_owned(), fuel::percent);
        let Row {
            hook, calls, holds, failures, median_micros, worst_micros, median_fuel, worst_fuel, ..
        } = row;
        let [calls, holds, failures] = [calls, holds, failures].map(text::grouped);
        let [median_time, worst_time] =
            [median_micros, worst_micros].map(|micros| micros.map_or("-".to_owned(), format_micros));
        let [median_fuel, worst_fuel] =
            [median_fuel, worst_fuel].map(|fuel| fuel.map_or("-".to_owned(), text::grouped));
        say(&hook, [calls, holds, failures, median_time, worst_time, median_fuel, worst_fuel, share]);
    }
}
