//! Implements `hookcage log`, which gives the audit log as a table, as JSON, as statistics or as a page.

mod tables;

use std::{
    collections::VecDeque,
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, ensure};
use serde_json::json;

use super::{console, status::Status};
use crate::{
    config::{locations::Locations, project::real_path},
    history::{
        entry::{self, Entry, Filter, Outcome},
        page::Page,
        project::Project,
        since::Since,
        stats::Stats,
    },
    pipeline::audit_trail::Effect,
    platform::stdio,
    store::{file, home::Home, journal_reader::Reader},
    types::{
        event::EventKind,
        json,
        text::{self, ShowPath},
    },
};
pub use tables::format_micros;

const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// Show what hooks were asked, what they answered and what became of it, oldest first
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  hookcage log --here --since 1h\n  hookcage log --outcome held --last 20\n  \
                        hookcage log --stats\n  hookcage log --since 7d --html week.html"
)]
pub struct Args {
    /// Only calls since this time: an age such as 1h or 7d, or a date such as 2026-03-14, in UTC
    #[arg(long, value_name = "TIME")]
    since: Option<Since>,
    /// Only calls in this project, with its subfolders and worktrees
    #[arg(long)]
    here: bool,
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
    /// Write the calls as one self-contained web page; `-` is standard output
    #[arg(long, value_name = "FILE", conflicts_with_all = ["follow", "stats", "json"])]
    html: Option<PathBuf>,
}

impl Args {
    pub fn run(self) -> anyhow::Result<Status> {
        let Self { since, here, session, job, hook, event, outcome, effect, last, follow, stats, json, html } =
            self;
        let filter = Filter {
            sessions: session,
            jobs: job,
            hooks: hook,
            events: event,
            outcomes: outcome,
            effects: effect,
            since,
        };
        let home = Locations::home();
        let cwd = here.then(std::env::current_dir).transpose().context("cannot find the current folder")?;
        let mut calls = FilteredCalls {
            reader: entry::reader(&home)?,
            filter,
            project: cwd.map(|cwd| Project::around(&home, &cwd)),
            without_workspace: 0,
            total: 0,
            ahead: VecDeque::new(),
        };
        if let Some(last) = last {
            calls.skip_to_last(last)?;
        }
        let shown = match html {
            Some(path) => write_page(&mut calls, &path, &home),
            None if stats => show_stats(&mut calls, json),
            None => list(&mut calls, follow, json),
        };
        match shown {
            Err(error)
                if error
                    .downcast_ref()
                    .is_some_and(|error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe) => {}
            shown => shown.map(|()| calls.notes().for_each(console::note))?,
        }
        Ok(Status::Success)
    }
}

pub fn note_skipped(skipped: u64) {
    if let Some(note) = skipped_note(skipped) {
        console::note(note);
    }
}

fn skipped_note(skipped: u64) -> Option<String> {
    let lines = text::count(skipped as usize, "line");
    (skipped > 0).then(|| format!("Left out {lines} of the log: torn, or written by a later hookcage."))
}

struct FilteredCalls {
    reader: Reader,
    filter: Filter,
    project: Option<Project>,
    /// How many calls `--here` left out only because their lines are too old to name a workspace.
    without_workspace: usize,
    /// How many calls have been read, whether they matched or not.
    total: usize,
    /// The matching calls that have been read but not yet returned.
    ahead: VecDeque<(Entry, Vec<u8>)>,
}

impl FilteredCalls {
    fn next(&mut self) -> anyhow::Result<Option<(Entry, Vec<u8>)>> {
        if let Some(call) = self.ahead.pop_front() {
            return Ok(Some(call));
        }
        while let Some((entry, line)) = self.reader.next::<Entry>()? {
            self.total += 1;
            if !self.filter.accepts(&entry) {
                continue;
            }
            if self.project.as_ref().is_none_or(|project| entry.is_in(project)) {
                return Ok(Some((entry, line)));
            }
            self.without_workspace += usize::from(entry.workspace.is_none());
        }
        Ok(None)
    }

    fn skip_to_last(&mut self, count: usize) -> anyhow::Result<()> {
        let mut kept = VecDeque::new();
        while let Some(call) = self.next()? {
            kept.push_back(call);
            kept.drain(..kept.len().saturating_sub(count));
        }
        self.ahead = kept;
        Ok(())
    }

    /// Says which lines were left out although they may match.
    fn notes(&self) -> impl Iterator<Item = String> {
        let unplaced = (self.without_workspace > 0).then(|| {
            let lines = text::count(self.without_workspace, "line");
            format!(
                "Left out {lines} from an earlier hookcage, which logged no workspace; drop --here for all."
            )
        });
        skipped_note(self.reader.total_skipped()).into_iter().chain(unplaced)
    }
}

fn list(calls: &mut FilteredCalls, follow: bool, json: bool) -> anyhow::Result<()> {
    let (mut out, mut is_empty) = (BufWriter::new(io::stdout().lock()), true);
    loop {
        while let Some((entry, line)) = calls.next()? {
            if json {
                out.write_all(&json::escape_controls(line.trim_ascii().to_vec()))?;
                writeln!(out)?;
                continue;
            }
            if std::mem::take(&mut is_empty) {
                writeln!(out, "{}", tables::heading())?;
            }
            writeln!(out, "{}", tables::row(&entry))?;
        }
        out.flush()?;
        if !follow || stdio::output_closes_within(POLL_INTERVAL) {
            break;
        }
        calls.reader.catch_up()?;
    }
    if is_empty && !json {
        console::say("No such hook call is in the log.");
    }
    Ok(())
}

fn show_stats(calls: &mut FilteredCalls, json: bool) -> anyhow::Result<()> {
    let mut stats = Stats::default();
    while let Some((entry, _)) = calls.next()? {
        stats.add(entry);
    }
    if json {
        return console::say_json(&json!({ "hooks": stats.rows() }));
    }
    tables::say_stats(stats.rows());
    Ok(())
}

fn write_page(calls: &mut FilteredCalls, path: &Path, home: &Home) -> anyhow::Result<()> {
    let target = (path != Path::new("-")).then(|| page_target(path, home)).transpose()?;
    let mut page = Page::default();
    while let Some((entry, _)) = calls.next()? {
        page.add(&entry)?;
    }
    let (count, mut notes) = (page.count(), Vec::new());
    if count < calls.total {
        let [chosen, total] = [count, calls.total].map(|number| text::grouped(number as u64));
        notes.push(format!("The options of the command chose {chosen} of the log’s {total} calls."));
    }
    notes.extend(calls.project.iter().map(|project| format!("Only the project {}.", project.root.shown())));
    notes.extend(calls.notes());
    let Some(target) = target else { return Ok(page.write(&mut io::stdout().lock(), &notes)?) };
    file::replace(&target, |file| page.write(file, &notes))?;
    console::say(format!("Wrote {} to {}; open it in a browser.", text::count(count, "call"), path.shown()));
    Ok(())
}

/// Returns the file that a page at `path` replaces or creates.
fn page_target(path: &Path, home: &Home) -> anyhow::Result<PathBuf> {
    let (target, shown) = (file::link_target(path), path.shown());
    ensure!(
        path.is_file() || !path.exists(),
        "{shown} is not a regular file; name one such as log.html, or `-` for standard output"
    );
    let is_store = target.starts_with(real_path(home.data_dir()))
        && target.exists()
        && target.extension().is_none_or(|ending| ending != "html");
    ensure!(!is_store, "{shown} is one of hookcage's own files; name another, such as log.html");
    Ok(target)
}
