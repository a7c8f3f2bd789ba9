//! Implements `hookcage log`, which prints the audit log as a table, as JSON or as statistics.

use std::{
    collections::VecDeque,
    io::{self, BufWriter, Write},
    time::Duration,
};

use serde_json::json;

use super::{console, status::Status};
use crate::{
    config::locations::Locations,
    history::{
        entry::{self, Entry, Filter, Outcome, SHORT_ID},
        stats::{Row, Stats},
    },
    pipeline::audit_trail::Effect,
    platform::stdio,
    store::journal_reader::Reader,
    types::{event::EventKind, fuel, json, text},
};

const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// Show what hooks were asked, what they answered and what became of it, oldest first
#[derive(clap::Args)]
#[command(after_help = "Example:\n  hookcage log --outcome held --last 20\n  hookcage log --stats")]
pub struct Args {
    /// Only this session: its id, or the prefix that the table shows
    #[arg(long, value_name = "ID")]
    session: Vec<String>,
    /// Only this job
    #[arg(long, value_name = "ID")]
    job: Vec<String>,
    /// Only this hook
    #[arg(long, value_name = "NAME")]
    hook: Vec<String>,
    /// Only this event
    #[arg(long)]
    event: Vec<EventKind>,
    /// Only this answer (allow, deny…) or failure (deadline, trap…), or: held, failed, object
    #[arg(long)]
    outcome: Vec<Outcome>,
    /// Only answers with this effect: obeyed, approved, refused, asked or ignored
    #[arg(long)]
    effect: Vec<Effect>,
    /// Only the last N matching calls
    #[arg(long, short = 'n', value_name = "N", conflicts_with = "stats")]
    last: Option<usize>,
    /// Keep running and show each new call
    #[arg(long, short, conflicts_with = "stats")]
    follow: bool,
    /// Summarize each hook: calls, holds, failures, time, fuel, and the worst share of the fuel limit
    #[arg(long)]
    stats: bool,
    /// Print each call as one line of JSON; with --stats, one object
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self) -> anyhow::Result<Status> {
        let Self { session, job, hook, event, outcome, effect, last, follow, stats, json } = self;
        let filter = Filter {
            sessions: session,
            jobs: job,
            hooks: hook,
            events: event,
            outcomes: outcome,
            effects: effect,
        };
        let mut calls = FilteredCalls { reader: entry::reader(&Locations::home())?, filter };
        let shown = if stats { show_stats(&mut calls, json) } else { list(&mut calls, last, follow, json) };
        match shown {
            Err(error)
                if error
                    .downcast_ref()
                    .is_some_and(|error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe) => {}
            shown => shown.map(|()| note_skipped(calls.reader.total_skipped()))?,
        }
        Ok(Status::Success)
    }
}

pub fn note_skipped(skipped: u64) {
    if skipped > 0 {
        let lines = text::count(skipped as usize, "line");
        console::note(format!("Left out {lines} of the log: torn, or written by a later hookcage."));
    }
}

struct FilteredCalls {
    reader: Reader,
    filter: Filter,
}

impl FilteredCalls {
    fn next(&mut self) -> anyhow::Result<Option<(Entry, Vec<u8>)>> {
        while let Some((entry, line)) = self.reader.next()? {
            if self.filter.accepts(&entry) {
                return Ok(Some((entry, line)));
            }
        }
        Ok(None)
    }
}

fn list(calls: &mut FilteredCalls, last: Option<usize>, follow: bool, json: bool) -> anyhow::Result<()> {
    let (mut out, mut count) = (BufWriter::new(io::stdout().lock()), 0);
    let mut write = |out: &mut dyn Write, (entry, line): (Entry, Vec<u8>)| {
        count += 1;
        if json {
            return out
                .write_all(&json::escape_controls(line.trim_ascii().to_vec()))
                .and_then(|()| writeln!(out));
        }
        if count == 1 {
            writeln!(
                out,
                "{}",
                columns([
                    "TIME (UTC)",
                    "SESSION",
                    "JOB",
                    "EVENT",
                    "HOOK",
                    "OUTCOME",
                    "EFFECT",
                    "TOOK",
                    "TOOL AND REASON"
                ])
            )?;
        }
        writeln!(out, "{}", row(&entry))
    };
    if let Some(last) = last {
        let mut kept = VecDeque::new();
        while let Some(call) = calls.next()? {
            kept.push_back(call);
            kept.drain(..kept.len().saturating_sub(last));
        }
        for call in kept {
            write(&mut out, call)?;
        }
    }
    loop {
        while let Some(call) = calls.next()? {
            write(&mut out, call)?;
        }
        out.flush()?;
        if !follow || stdio::output_closes_within(POLL_INTERVAL) {
            break;
        }
        calls.reader.catch_up()?;
    }
    if count == 0 && !json {
        console::say("No such hook call is in the log.");
    }
    Ok(())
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

fn row(entry: &Entry) -> String {
    let first = |text: &str, count| text.chars().take(count).collect::<String>();
    let reason = entry.reason.as_deref().map(|reason| text::clip(reason, 160));
    let monitor = entry.monitor.then_some("(monitor)");
    let permit = entry.permit.as_ref().map(|effect| match &entry.permit_reason {
        Some(reason) => format!("(permit {effect}: {reason})"),
        None => format!("(permit {effect})"),
    });
    let rest: Vec<&str> = [monitor, permit.as_deref(), entry.tool.as_deref(), reason.as_deref()]
        .into_iter()
        .flatten()
        .collect();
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

fn show_stats(calls: &mut FilteredCalls, json: bool) -> anyhow::Result<()> {
    let mut stats = Stats::default();
    while let Some((entry, _)) = calls.next()? {
        stats.add(entry);
    }
    let rows = stats.rows();
    if json {
        return console::say_json(&json!({ "hooks": rows }));
    }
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
    Ok(())
}
