//! Implements `hookcage replay --sessions`, which tries today's hooks on the agents' past transcripts.

use std::path::PathBuf;

use anyhow::{Context, bail};

use crate::{
    cli::{console, progress::Step, status::Status},
    history::{
        project::Project,
        sessions::{
            find::{self, PastSession},
            player::{Player, Selection},
            records::Tally,
            report::{Example, Holds, HookReport, Report},
        },
        since::Since,
    },
    hooks::set::HookSet,
    pipeline::host::Host,
    platform::process,
    types::{
        answer::AnswerKind,
        event::EventKind,
        text::{self, ShowPath},
    },
};

/// The most bytes of a subject or a reason on a terminal's line.
const LINE_LIMIT: usize = 200;

#[derive(clap::Args)]
#[command(next_help_heading = "Past sessions")]
#[group(skip)]
pub struct Args {
    /// Try today's hooks on the agents' own transcripts, or on those in these files and folders, and change nothing
    #[arg(long, value_name = "PATH", num_args = 0.., conflicts_with_all = ["job", "job_flag", "name", "hook", "save"])]
    pub sessions: Option<Vec<PathBuf>>,
    /// Try this config instead of the user's and the projects' [env: HOOKCAGE_CONFIG]
    #[arg(long, value_name = "FILE", requires = "sessions")]
    config: Option<PathBuf>,
    /// Only what happened since then: an age like 7d, or a date like 2026-03-14
    #[arg(long, value_name = "TIME", requires = "sessions")]
    since: Option<Since>,
    /// Only what happened in this project, with its worktrees
    #[arg(long, requires = "sessions")]
    here: bool,
    /// How many examples to give for each hook and each rule
    #[arg(long, value_name = "N", default_value_t = 3, requires = "sessions")]
    examples: usize,
}

impl Args {
    /// `is_wanted` selects sessions by their ids.
    pub async fn run(self, is_wanted: impl Fn(&str) -> bool, json: bool) -> anyhow::Result<Status> {
        let host = Host::for_dry_run(self.config).context("cannot make a temporary folder; check TMPDIR")?;
        let cwd = std::env::current_dir().context("cannot find the current folder")?;
        // A live session would fall back to a config's last good text, which is not the one to be tried.
        if let Some((error, _)) = HookSet::in_folder(host.context(), &cwd).errors.first() {
            bail!("{error}");
        }
        let named = self.sessions.unwrap_or_default();
        let mut report = Report { examples_limit: self.examples, ..Report::default() };
        let mut sessions = find::sessions(&named, &mut report.skipped)?;
        if sessions.is_empty() {
            let places = if named.is_empty() { find::usual_folders() } else { named };
            let places = Vec::from_iter(places.iter().map(|place| place.shown()));
            console::note(format!("There is no transcript of {} in {}.", find::titles(), places.join(", ")));
        }
        sessions.retain(|session| is_wanted(&session.id));
        let project = self.here.then(|| Project::around(&host.context().home, &cwd));
        let mut player =
            Player::new(&host, Selection { since: self.since.map(|since| since.0), project }, report)?;
        let played = tokio::select! {
            biased;
            () = process::interrupted() => Ok(Status::Interrupted),
            played = play_all(&mut player, &sessions) => played.map(|()| Status::Success),
        };
        let report = player.finish().await;
        match played? {
            Status::Success if json => console::say_json(&report)?,
            Status::Success => show(&report),
            interrupted => return Ok(interrupted),
        }
        Ok(Status::Success)
    }
}

async fn play_all(player: &mut Player<'_>, sessions: &[PastSession]) -> anyhow::Result<()> {
    let _step = (!sessions.is_empty())
        .then(|| Step::begin(&format!("Reading {}", count(sessions.len() as u64, "session"))));
    for session in sessions {
        player.play(session).await?;
    }
    Ok(())
}

fn count(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", text::grouped(number), if number == 1 { "" } else { "s" })
}

fn line(indent: usize, text: &str) {
    console::say(format!("{:indent$}{}", "", text::one_line(text)));
}

fn first_line(text: &str) -> String {
    text::clip(text.trim_start().lines().next().unwrap_or_default(), LINE_LIMIT).into_owned()
}

fn show(report: &Report) {
    console::say(format!(
        "Replayed {} and {} of {}. The hooks would have held {}.",
        count(report.calls, "tool call"),
        count(report.prompts, "prompt"),
        count(report.sessions, "session"),
        text::grouped(report.held)
    ));
    if report.hooks.is_empty() && report.sessions > 0 {
        console::say("No hook applies to these sessions. `--config FILE` tries the hooks of that file.");
    }
    let mut hooks = Vec::from_iter(report.hooks.values());
    hooks.sort_by_key(|hook| std::cmp::Reverse(hook.holds.count()));
    hooks.into_iter().for_each(show_hook);
    let skipped = &report.skipped;
    let passed_over = |tally: &Tally, noun: &str, rest: &str| {
        let more = if tally.count > tally.first.len() as u64 { ", …" } else { "" };
        let places = tally.first.join(", ");
        (tally.count > 0).then(|| format!("Passed over {}{rest}: {places}{more}", count(tally.count, noun)))
    };
    let notes = [
        (report.repeated > 0).then(|| {
            format!(
                "Resumed or forked sessions repeat {} of the prompts and calls. Each counts once.",
                text::grouped(report.repeated)
            )
        }),
        (report.sessions_without_folder > 0).then(|| {
            let sessions = count(report.sessions_without_folder, "session");
            format!("For {sessions}, the folder is not on this machine, so hooks found none of its files.")
        }),
        passed_over(&skipped.torn_lines, "torn line", ""),
        passed_over(&skipped.unknown_lines, "unknown line", ""),
        passed_over(&skipped.unreadable_files, "file", " that could not be read to the end"),
        passed_over(&skipped.other_files, "file", " in another format"),
    ];
    let notes = Vec::from_iter(notes.into_iter().flatten().chain(report.notices.iter().cloned()));
    if !notes.is_empty() {
        console::say("");
    }
    notes.iter().for_each(|note| line(0, note));
}

fn show_hook(hook: &HookReport) {
    let traits =
        [(hook.managed, "managed"), (hook.monitor, "monitor mode"), (!hook.config.is_empty(), &hook.config)];
    let traits = Vec::from_iter(traits.into_iter().filter_map(|(applies, word)| applies.then_some(word)));
    let title =
        if traits.is_empty() { hook.name.clone() } else { format!("{} ({})", hook.name, traits.join(", ")) };
    let result = match hook.judged {
        0 if hook.not_replayed.is_empty() && hook.other_events.is_empty() => {
            "took none of the events".to_owned()
        }
        0 => "not replayed".to_owned(),
        judged => format!("{} of {}", summary(&hook.holds), count(judged, "event")),
    };
    console::say("");
    line(0, &format!("{title}: {result}"));
    for rule in &hook.rules {
        let name = rule.name.as_ref().map(|name| format!(" {name}")).unwrap_or_default();
        line(2, &format!("Rule{name} (line {}): {}", rule.line, summary(&rule.holds)));
        rule.holds.examples.iter().for_each(|example| show_example(4, example));
    }
    if hook.rules.is_empty() {
        for example in &hook.holds.examples {
            show_example(2, example);
            example.reason.iter().for_each(|reason| line(4, &format!("| {}", first_line(reason))));
        }
    }
    if let Some(first) = &hook.first_failure {
        line(2, &format!("It failed {}, first with {}", count(hook.failed, "time"), first_line(first)));
    }
    if hook.used_files > 0 {
        let events = count(hook.used_files, "event");
        line(2, &format!("For {events} it looked at today's files, which may have changed since."));
    }
    for (why, events) in &hook.not_replayed {
        let events = if *events > 0 { format!(" on {}", count(*events, "event")) } else { String::new() };
        line(2, &format!("Not replayed{events}: {why}."));
    }
    if !hook.other_events.is_empty() {
        let names = Vec::from_iter(hook.other_events.iter().map(|event| event.name()));
        line(
            2,
            &format!("Not replayed on {}: only prompts, tool calls and their results are.", names.join(", ")),
        );
    }
}

fn summary(holds: &Holds) -> String {
    let (denied, asked) = (text::grouped(holds.denied), text::grouped(holds.asked));
    match (holds.denied, holds.asked) {
        (0, 0) => "held none".to_owned(),
        (_, 0) => format!("denied {denied}"),
        (0, _) => format!("asked about {asked}"),
        _ => format!("denied {denied} and asked about {asked}"),
    }
}

fn show_example(indent: usize, Example { time, agent, event, tool, subject, answer, .. }: &Example) {
    let what = match event {
        EventKind::JobStart => "prompt: ",
        EventKind::PostToolCall => "result of: ",
        _ => "",
    };
    let answer = if *answer == AnswerKind::Deny { "deny" } else { "ask" };
    let subject = text::clip(subject.as_deref().or(tool.as_deref()).unwrap_or_default(), LINE_LIMIT);
    line(indent, &format!("{time}  {agent:6}  {answer:4}  {what}{}", subject.replace('\n', " ⏎ ")));
}
