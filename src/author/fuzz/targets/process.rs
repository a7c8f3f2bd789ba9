//! Prepares a script, a plugin or an MCP hook for fuzzing. It first gets ordinary events, which show whether it works
//! in the jail at all and how long it usually takes.

use std::{
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{anyhow, bail};
use indexmap::IndexSet;
use serde_json::{Value, json};

use super::{
    events::RealEvents,
    hook::{Code, Process, Target},
    tools,
};
use crate::{
    author::{
        cases::{
            case::Case,
            process_answer::Blame,
            runner::{HookUnderTest, Runner},
        },
        fuzz::finding::{Finding, Signature, first_fault},
    },
    config::{project::real_path, script::Condition},
    jail,
    pipeline::test_job::WORKSPACE,
    store::file,
    types::{
        answer::{Failure, Fault},
        event::EventKind,
        json::fields,
        manifest::Manifest,
        secret_files,
    },
};

/// The time for the first answer, before it is known how long the hook takes.
const FIRST_LIMIT: Duration = Duration::from_secs(15);

/// The least time for a call while exploring, and before a silent hook counts as hung.
const EXPLORING_LIMIT: Duration = Duration::from_secs(1);
const HANG_LIMIT: Duration = Duration::from_secs(5);

/// Each of those limits is at least this many times the one before, starting from the slowest ordinary call.
const HEADROOM: u32 = 4;

/// Once the hook has answered, ordinary events are sent for no longer than this.
const TRIAL_TIME: Duration = Duration::from_secs(2);

/// After this many failures with no answer, the hook counts as failing on every event. A hang counts as a third.
const FAILURES_LIMIT: usize = 30;

const SOURCE_LIMIT: usize = 2 << 20;

pub enum Prepared {
    Ready {
        target: Box<Target>,
        /// What the person should know about how the hook fares in the jail.
        notes: Vec<String>,
    },
    /// The hook crashes or hangs on every ordinary event, so a search could find nothing else.
    AlwaysFails { finding: Box<Finding>, runs: u64, subject: Arc<HookUnderTest> },
}

/// Tries the hook, and blocks the thread. It fails if the hook cannot run in the jail.
pub fn prepare(runner: &Runner, mut subject: HookUnderTest, own_cases: &[Case]) -> anyhow::Result<Prepared> {
    let name = subject.hook.name.clone();
    jail::check()
        .map_err(|why| anyhow!("hook {name} is only fuzzed in a jail, and none can be made here: {why}"))?;
    subject.server.iter_mut().for_each(|server| server.jails_all = true);
    // Such a handler would leave a marker in the cache for each run.
    subject
        .script
        .iter_mut()
        .flat_map(|script| &mut script.source.handlers)
        .for_each(|handler| handler.once = false);
    let events =
        runner.events(&subject).map_err(|why| anyhow!("hook {name} does not start in the jail: {why}"))?;
    let source = source_text(&subject);
    let real = RealEvents::new(own_cases, &source);
    let mut cases: Vec<Case> = Vec::new();
    for case in own_cases.iter().chain(&samples(&subject, &events)).filter_map(|case| real.repair(case)) {
        if case.steps().iter().any(|step| runner.may_take(&subject, step)) && !cases.contains(&case) {
            cases.push(case);
        }
    }
    let mut exploring = subject.clone();
    exploring.server.iter_mut().for_each(|server| server.idle = Some(Arc::default()));
    let trial = Trial::run(runner, &mut exploring, &cases);
    let Some(slowest) = trial.slowest else { return trial.verdict(subject) };
    let (short, long) = limits(slowest);
    (exploring.time_cap, subject.time_cap) = (Some(short), Some(long));
    let mut notes = subject.script.as_ref().map(|script| script.untested()).unwrap_or_default();
    notes.extend(trial.refusal.map(|refusal| {
        format!("Hook {name} may not behave as it really does, and what fails because of this is no finding. {refusal}")
    }));
    let mut manifest = Manifest::implied(name, events);
    manifest.matcher = subject.hook.matcher.clone();
    let process =
        Process { exploring: Arc::new(exploring), confirming: Arc::new(subject), real: Arc::new(real) };
    let target = Box::new(Target { manifest, code: Code::Process(process), source, cases });
    Ok(Prepared::Ready { target, notes })
}

/// Returns the time limits for exploring and for a hang, in whole seconds.
fn limits(slowest: Duration) -> (Duration, Duration) {
    let short = Duration::from_secs((slowest * HEADROOM).as_secs_f64().ceil() as u64).max(EXPLORING_LIMIT);
    (short, (short * HEADROOM).max(HANG_LIMIT))
}

/// How the hook fared with ordinary events.
#[derive(Default)]
struct Trial {
    runs: u64,
    /// The longest that an answer took, if there was any.
    slowest: Option<Duration>,
    refusal: Option<String>,
    bug: Option<Finding>,
    /// The first failure that is no bug in the hook.
    obstacle: Option<(Blame, Fault)>,
    /// Why a case could not be set up.
    error: Option<String>,
}

impl Trial {
    fn run(runner: &Runner, subject: &mut HookUnderTest, cases: &[Case]) -> Self {
        let (mut trial, began, mut failures) = (Self::default(), Instant::now(), 0);
        for case in cases {
            subject.time_cap = Some(match trial.slowest {
                Some(_) if began.elapsed() > TRIAL_TIME => break,
                None if failures >= FAILURES_LIMIT => break,
                Some(slowest) => limits(slowest).0,
                None if failures == 0 => FIRST_LIMIT,
                None => HANG_LIMIT,
            });
            let played =
                runner.play(subject, case).map_err(|why| trial.error = Some(why)).unwrap_or_default();
            trial.runs += 1;
            for (result, own) in
                played.iter().filter_map(|step| step.result.as_ref().zip(step.process.as_ref()))
            {
                trial.refusal = trial.refusal.or(own.refusal.clone());
                match own.answer.as_ref().err().zip(own.blame) {
                    None => {
                        trial.slowest = trial.slowest.max(Some(Duration::from_micros(result.call.micros)))
                    }
                    Some((fault, blame)) => {
                        failures += if fault.kind == Failure::Deadline { FAILURES_LIMIT / 3 } else { 1 };
                        if blame != Blame::Bug {
                            trial.obstacle.get_or_insert((blame, fault.clone()));
                        }
                    }
                }
            }
            if let Some((event, fault)) = first_fault(&played) {
                let (failure, detail, signature) =
                    (fault.kind.name(), fault.detail.clone(), Signature::of(fault));
                trial.bug.get_or_insert(Finding { failure, event, detail, case: case.clone(), signature });
            }
        }
        trial
    }

    /// Explains a trial in which the hook never answered.
    fn verdict(self, subject: HookUnderTest) -> anyhow::Result<Prepared> {
        let subject = Arc::new(HookUnderTest { time_cap: Some(FIRST_LIMIT), ..subject });
        let name = &subject.hook.name;
        match (self.obstacle, self.bug, self.error) {
            (Some((Blame::Jail, fault)), ..) => bail!(
                "hook {name} cannot be fuzzed, since the jail makes it fail on every ordinary event. `fuzz` gives it \
                 no network, and no `home` or `env` grant.\n{}",
                fault.detail
            ),
            (_, Some(finding), _) => {
                Ok(Prepared::AlwaysFails { finding: Box::new(finding), runs: self.runs, subject })
            }
            (Some((_, fault)), ..) => {
                bail!(
                    "hook {name} cannot be fuzzed, since it fails on every ordinary event: {}",
                    fault.detail
                )
            }
            (.., Some(why)) => bail!("hook {name} cannot be fuzzed: {why}"),
            _ => bail!(
                "no event that `fuzz` knows reaches hook {name}, or all of its handlers are `async`; \
                 give it a case that does, with --cases"
            ),
        }
    }
}

/// Returns an ordinary event of each kind, and a call to each tool that the hook may be meant for.
fn samples(subject: &HookUnderTest, events: &[EventKind]) -> Vec<Case> {
    let (matcher, script) = (&subject.hook.matcher, subject.hook.backend.script());
    let handlers = || script.iter().flat_map(|script| &script.handlers).filter(|handler| !handler.is_async);
    let example = |glob: &str| glob.replace(".*", "a").replace(['*', '?'], "a");
    let mut names: IndexSet<String> = tools::NAMES.iter().map(|name| format!("claude.{name}")).collect();
    names.insert("github.merge".to_owned());
    let listed =
        handlers().flat_map(|handler| handler.matcher.as_str().split(['|', ',', '(', ')', '^', '$']));
    names.extend(listed.filter_map(|name| name.trim().strip_prefix("mcp__")).map(example).map(mcp_tool));
    names.extend(matcher.tools.iter().flatten().map(|glob| mcp_tool(glob.0.replace(['*', '?'], "a"))));
    let arguments = json!({ "command": "git status --short", "path": tools::FILE, "content": "1\n" });
    let call = |tool: String| {
        let arguments = if tool.starts_with("claude.") { json!({}) } else { arguments.clone() };
        json!({ "tool": tool, "arguments": arguments, "result": "Done.\n" })
    };
    let mut calls = Vec::from_iter(handlers().filter_map(|handler| call_for(handler.condition.as_ref()?)));
    calls.extend(names.into_iter().map(call));
    calls.push(json!({ "tool": "claude.Bash", "failed": true, "result": "Exit code 1" }));
    let others = [json!({}), json!({ "source": "resume", "trigger": "auto", "kind": "idle_prompt" })];
    let mut cases = Vec::new();
    for kind in events {
        for with in if kind.is_tool_call() { &calls[..] } else { &others } {
            let mut with = fields(with.clone());
            with.extend(
                matcher.agents.iter().flatten().take(1).map(|glob| ("agent".into(), example(&glob.0).into())),
            );
            cases.push(Case { event: Some(*kind), with, ..Case::default() });
        }
    }
    let is_run = |case: &Case| {
        script.is_none()
            || handlers().any(|handler| case.event.is_some_and(|kind| handler.kinds().contains(&kind)))
    };
    cases.retain(is_run);
    cases
}

/// Turns `server__tool`, or a server's name alone, into `server.tool`.
fn mcp_tool(name: String) -> String {
    match name.split_once("__") {
        _ if name.contains('.') => name,
        Some((server, tool)) => format!("{server}.{tool}"),
        None => format!("{name}.a"),
    }
}

/// Returns a call that meets a handler's `if`, such as `Bash(git push *)` or `Edit(*.ts)`.
fn call_for(condition: &Condition) -> Option<Value> {
    let (tool, glob) = condition.parts();
    let text = glob?.replace(":*", " *").replace("**/", "").replace("**", "*").replace('*', "a");
    let url = format!("https://{}/", text.trim_start_matches("domain:"));
    let arguments = json!({ "command": text, "file_path": format!("{WORKSPACE}/{text}"), "url": url });
    Some(json!({ "tool": format!("claude.{tool}"), "arguments": arguments }))
}

/// Returns the hook's commands and settings, and the text of the scripts that the commands name.
fn source_text(subject: &HookUnderTest) -> String {
    let (hook, script) = (&subject.hook, subject.hook.backend.script());
    let mut text = format!("{:#}\n", hook.config);
    text.extend(
        script.iter().flat_map(|script| &script.handlers).map(|handler| format!("{}\n", handler.run)),
    );
    let mut paths = hook.backend.script_files();
    if let Some(server) = &subject.server {
        paths.extend(server.entry.mcp.iter().flatten().map(|word| server.dir.join(word)));
    }
    let plugin = script.and_then(|script| Some(real_path(&script.plugin.as_ref()?.root)));
    // The words go to the hook, so a link must not lead to a file that its jail would hide.
    let is_open = |real: &PathBuf| {
        plugin.as_ref().is_none_or(|root| real.starts_with(root))
            && !secret_files::is_listed(&real.to_string_lossy())
    };
    let paths: IndexSet<PathBuf> = paths.iter().map(|path| real_path(path)).filter(is_open).collect();
    for path in paths {
        let bytes = file::read(&path, SOURCE_LIMIT.saturating_sub(text.len())).unwrap_or_default();
        text += str::from_utf8(&bytes).unwrap_or_default();
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hook_that_starts_slowly_gets_more_time_before_it_counts_as_hung() {
        let seconds = Duration::from_secs;
        assert_eq!(limits(Duration::from_millis(30)), (seconds(1), seconds(5)));
        assert_eq!(limits(Duration::from_millis(1400)), (seconds(6), seconds(24)));
    }
}
