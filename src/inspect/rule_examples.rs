//! Holds each rule against its `matches` and `passes` examples, with the hook that applies it.

use std::{path::Path, sync::Arc};

use anyhow::anyhow;
use serde_json::{Map, Value, json};

use crate::{
    config::{
        entry::HookEntry,
        layer::Layer,
        rules::{
            hook::SOURCE,
            table::{Example, ExampleTable, Rule},
        },
        source::Source,
    },
    hooks::{hook::Hook, interface::GuestWorld},
    pipeline::{
        host::Host,
        test_job::{self, TestJob},
    },
    services::no_world::NoWorld,
    types::{
        action::Base,
        answer::Answer,
        event::{Event, EventKind},
        text,
        toml_source::ValidationError,
    },
    wasm::file::HookFile,
};

/// The name that the rule under test gets, and the start of the line that the hook logs if it matches.
const NAME: &str = "example";
const MATCH_LINE: &str = "Rule example ";

/// Returns an error for each example that its rule does not treat as it says.
pub async fn check(host: &Host, layer: &Layer) -> anyhow::Result<Vec<String>> {
    let (rules, mut errors) = (&layer.file.rules, Vec::new());
    if rules.iter().all(|rule| rule.matches.is_none() && rule.passes.is_none()) {
        return Ok(errors);
    }
    let file = HookFile::open(&host.context().home, &Source::from_argument(SOURCE))?;
    let hook = Hook::of_file(&HookEntry::default(), file).map_err(|error| anyhow!(error.message))?;
    hook.ready(host.context()).await.map_err(|why| anyhow!(why))?;
    let job = host.test_job();
    for (index, rule) in rules.iter().enumerate() {
        for (key, examples, is_wanted) in [("matches", &rule.matches, true), ("passes", &rule.passes, false)]
        {
            for (number, example) in examples.as_deref().unwrap_or_default().iter().enumerate() {
                let (example, shown) = match example {
                    Example::Table(table) => ((**table).clone(), "this example".to_owned()),
                    Example::Text(text) => interpret(text, rule),
                };
                let message = match is_match(&job, &hook, event_of(&example, rule, rules)).await {
                    Ok(is_match) if is_match == is_wanted => continue,
                    Ok(true) => format!(
                        "the rule matches {shown}, which is under `passes`; narrow the rule, or add an `except`"
                    ),
                    Ok(false) => format!(
                        "the rule does not match {shown}, which is under `matches`; mend the rule or the example"
                    ),
                    Err(why) => format!("{shown} cannot be judged; mend it. {why}"),
                };
                let error = ValidationError::at(&number.to_string(), message).under(key);
                errors
                    .push(layer.source().explain(&error.under(&index.to_string()).under("rule")).to_string());
            }
        }
    }
    Ok(errors)
}

/// Takes a text for what the rule's conditions are about, and says what that is.
fn interpret(example: &str, rule: &Rule) -> (ExampleTable, String) {
    let mut table = ExampleTable::default();
    let is_line = example.trim().contains(char::is_whitespace);
    let (field, what) = match rule.conditions().given().map(|(key, _)| key).next() {
        Some("command" | "flag") => (&mut table.command, "command"),
        _ if rule.content.is_some() => (&mut table.content, "written text"),
        Some("read" | "write" | "url") if is_line => (&mut table.command, "command"),
        Some("read") => (&mut table.read, "path"),
        Some("write") => (&mut table.write, "path"),
        Some("url") => (&mut table.url, "address"),
        Some("prompt") => (&mut table.prompt, "prompt"),
        Some("tool") => (&mut table.tool, "tool"),
        _ => (&mut table.branch, "branch"),
    };
    *field = Some(example.to_owned());
    (table, format!("the {what} `{}`", text::clip(example, 200)))
}

fn event_of(example: &ExampleTable, rule: &Rule, all: &[Rule]) -> Event {
    let base = Base { cwd: Path::new(test_job::WORKSPACE), home: Path::new(test_job::HOME) };
    let path = |path: &str| base.resolve(path).to_string_lossy().into_owned();
    let written = example.write.as_deref().or(example.content.as_ref().map(|_| NAME));
    let content = example.content.as_deref().unwrap_or_default();
    let actions = [
        example.command.as_ref().map(|command| json!({ "kind": "shell", "command": command })),
        example.read.as_ref().map(|file| json!({ "kind": "read", "path": path(file) })),
        written.map(|file| json!({ "kind": "write", "path": path(file), "content": content })),
        example.url.as_ref().map(|url| json!({ "kind": "fetch", "url": url })),
    ];
    let mut actions = Vec::from_iter(actions.into_iter().flatten());
    actions.extend(actions.is_empty().then(|| json!({ "kind": "unknown" })));
    let tool = example.tool.as_deref().unwrap_or(NAME);
    let tool = match tool.trim_start_matches("mcp__").replacen("__", ".", 1) {
        tool if tool.contains('.') => tool,
        bare => format!("{}.{bare}", test_job::NAME),
    };
    // A command may leave the branch, so the example starts on one that the rule names.
    let usual_branch = rule.conditions().list("branch").iter().find(|glob| !glob.contains(['[', '{', '\\']));
    let branch = example.branch.clone().or(usual_branch.map(|glob| glob.replace(['*', '?'], "x")));
    let kind = rule.events().first().copied().unwrap_or(EventKind::PreToolCall);
    let mut tested = as_tested(rule, example, branch.is_some());
    tested.insert("event".to_owned(), kind.name().into());
    // A permit may cover a command together with others.
    let others = all.iter().filter(|other| rule.is_permit() && other.is_permit() && other.line != rule.line);
    let others = others.map(|other| Rule { name: None, ..other.clone() }.to_json(true));
    let fields = json!({
        "tool": tool, "actions": actions, "branch": branch, "input": example.prompt, "home": test_job::HOME,
        "config": { "rules": Vec::from_iter([tested].into_iter().chain(others)) },
    });
    Event::new(kind, fields)
}

/// Returns the rule without the conditions that the example says nothing about, or that its `after` meets.
fn as_tested(rule: &Rule, example: &ExampleTable, has_branch: bool) -> Map<String, Value> {
    let has_command = example.command.is_some();
    let has_call =
        has_command || [&example.read, &example.write, &example.url].iter().any(|field| field.is_some());
    let earlier = example.after.as_deref();
    let follows = |names: &[String]| names.iter().any(|name| earlier.unwrap_or_default().contains(name));
    let mut table = rule.to_json(true);
    table.retain(|key, _| match key.as_str() {
        "command" | "flag" | "read" | "write" | "url" => has_call,
        "content" => has_command || example.content.is_some(),
        "prompt" => example.prompt.is_some(),
        "tool" => example.tool.is_some(),
        "branch" => has_branch,
        // With no state, an `after` that stays does not hold.
        "after" => earlier.is_some() && !follows(rule.conditions().list("after")),
        _ => true,
    });
    let exceptions = table.get_mut("except").and_then(Value::as_array_mut).into_iter().flatten();
    for (json, exception) in exceptions.zip(rule.exceptions()) {
        if let Some(fields) = json.as_object_mut().filter(|_| follows(exception.list("after"))) {
            fields.remove("after");
        }
    }
    table.insert("name".to_owned(), NAME.into());
    table
}

async fn is_match(job: &TestJob, hook: &Hook, event: Event) -> Result<bool, String> {
    let (world, workspace) = (Arc::new(NoWorld), test_job::WORKSPACE.into());
    let time = job.time_limit(hook, event.kind);
    let world = GuestWorld { world, workspace, fixed_time: None, is_traced: false };
    let (result, _) = job.call(hook, job.complete(event), time, world).await;
    let is_match = result
        .call
        .log
        .iter()
        .any(|line| line.text.starts_with(MATCH_LINE) && line.text.ends_with("matches."));
    match result.answer.map_err(|fault| fault.detail)? {
        // A rule that does not match asks only if it cannot read the command.
        Answer::Escalate { .. } if !is_match => Err("The rule cannot read it, and would ask.".to_owned()),
        _ => Ok(is_match),
    }
}
