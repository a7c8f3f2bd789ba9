//! A hook for the host's tests. Its `config` says what it tries and how it answers:
//!
//! - `steps`: host calls, each a list like `["read", "a.txt"]`. Their replies, as a JSON list of
//!   `{"ok": …}` or `{"error": KIND, "message": …}`, are its text.
//! - `answer`: `allow`, `advise` (the default), `deny`, `modify`, `escalate`, `error` or `panic`.
//! - `text`, `value`: what the answer carries. `append` adds to the event's text or command.
//! - `when`: it allows unless the event's value holds this text.

use std::time::Duration;

use hookcage_sdk::{
    Decision, Error, Event, Hook, Result, Value, commands, http, json, log, model, notify, permit, state,
    status, time, transcript, workspace,
};

struct Probe;

impl Hook for Probe {
    fn stop(event: &Event) -> Result<Option<String>> {
        Ok(match decide(event, &event.output.as_str().into())? {
            Decision::Advise(text) => Some(text),
            _ => None,
        })
    }

    fn subagent_stop(event: &Event) -> Result<Option<String>> {
        Ok(Self::stop(event)?.map(|text| format!("Subagent: {text}")))
    }

    fn post_compact(event: &Event) -> Result<Option<String>> {
        Self::stop(event)
    }

    fn pre_tool_call(event: &Event) -> Result<Decision> {
        decide(event, &event.arguments)
    }

    fn post_tool_call(event: &Event) -> Result<Decision> {
        decide(event, &event.result)
    }

    fn job_start(event: &Event) -> Result<Decision> {
        decide(event, &event.input.as_str().into())
    }

    fn job_end(event: &Event) -> Result<Decision> {
        decide(event, &event.output.as_str().into())
    }

    fn session_start(event: &Event) -> Result<Decision> {
        decide(event, &Value::Null)
    }

    fn session_end(event: &Event) -> Result<Decision> {
        decide(event, &Value::Null)
    }

    fn subagent_start(event: &Event) -> Result<Decision> {
        decide(event, &Value::Null)
    }

    fn pre_compact(event: &Event) -> Result<Decision> {
        decide(event, &Value::Null)
    }

    fn notification(event: &Event) -> Result<Decision> {
        decide(event, &event.message.as_str().into())
    }

    fn permission_request(event: &Event) -> Result<Decision> {
        decide(event, &event.arguments)
    }
}

fn decide(event: &Event, current: &Value) -> Result<Decision> {
    let config = &event.config;
    if config["when"].as_str().is_some_and(|sign| !current.to_string().contains(sign)) {
        return Ok(Decision::Allow);
    }
    let replies = config["steps"].as_array().into_iter().flatten().map(|step| match attempt(event, step) {
        Ok(reply) => json!({ "ok": reply }),
        Err(error) => json!({ "error": format!("{:?}", error.kind()), "message": error.to_string() }),
    });
    let replies = replies.collect::<Value>().to_string();
    let text = config["text"].as_str().map_or(replies, str::to_owned);
    let value = config.get("value").cloned().or_else(|| Some(appended(current, config["append"].as_str()?)));
    Ok(match config["answer"].as_str().unwrap_or("advise") {
        "allow" => Decision::Allow,
        "deny" => Decision::Deny(text),
        "modify" => Decision::modify(value, text),
        "escalate" => Decision::Escalate { reason: text, value },
        "error" => return Err(Error::new(text)),
        "panic" => panic!("{text}"),
        _ => Decision::Advise(text),
    })
}

fn appended(current: &Value, more: &str) -> Value {
    match current.as_str() {
        Some(text) => format!("{text}{more}").into(),
        None => json!({ "command": format!("{}{more}", current["command"].as_str().unwrap_or_default()) }),
    }
}

fn attempt(event: &Event, step: &Value) -> Result<Value> {
    let words: Vec<&str> = step.as_array().into_iter().flatten().filter_map(Value::as_str).collect();
    let store = |scope| if scope == "session" { state::session() } else { state::workspace() };
    let output = |output: commands::Output| json!([output.status, output.stdout, output.stderr]);
    let page = |page: transcript::Page| json!([page.lines, page.start, page.end]);
    Ok(match words[..] {
        ["event"] => format!("{event:?}").into(),
        ["log", text] => json!(log::info(text)),
        ["sleep", millis] => json!(time::sleep(Duration::from_millis(millis.parse()?))),
        ["now"] => time::now().as_secs().into(),
        ["get", scope, key] => store(scope).get(key)?.unwrap_or_default(),
        ["set", scope, key, value] => json!(store(scope).set(key, value)?),
        ["fill", scope, key, bytes] => json!(store(scope).set(key, &"x".repeat(bytes.parse()?))?),
        ["delete", scope, key] => json!(store(scope).delete(key)?),
        ["count", scope, key] => {
            let count = store(scope).get::<u64>(key)?.unwrap_or(0) + 1;
            store(scope).set(key, &count).map(|()| count)?.into()
        }
        ["read", path] => String::from_utf8_lossy(&workspace::read(path)?).into(),
        ["preview", path] => workspace::preview(path)?.into(),
        ["find", glob] => workspace::find(glob)?.into(),
        ["revision"] => workspace::revision()?.into(),
        ["kind", path] => format!("{:?}", status::kind_of(path)?).into(),
        ["status", path] => report(status::of(path)?),
        ["matching", glob] => report(status::matching(glob)?),
        ["root", path] => status::of(path)?.root.into(),
        ["run", name, ref paths @ ..] => output(commands::run(name, paths)?),
        ["start", name, ref paths @ ..] => json!(commands::start(name, paths)?),
        ["poll", name] => match commands::poll(name)? {
            commands::Progress::Finished { output: ended, .. } => output(ended),
            other => format!("{other:?}").into(),
        },
        ["notify", text] => json!(notify::send(text)?),
        ["permit"] => json!(permit::request()?),
        ["http", method, url, ref body @ ..] => {
            let response = http::request(method, url).body(body.concat()).send()?;
            json!([response.status, response.text(), response.headers])
        }
        ["after", offset] => page(transcript::read_after(offset.parse()?)?),
        ["before", offset] => page(transcript::read_before(offset.parse()?)?),
        ["newest", count] => {
            transcript::newest_first().take(count.parse()?).collect::<Result<Vec<_>>>()?.into()
        }
        ["lines"] => transcript::newest_first().try_fold(0, |count, line| line.map(|_| count + 1))?.into(),
        ["lengths"] => transcript::read_after(0)?.lines.iter().map(String::len).collect(),
        ["identify"] => model::identify().map(|model| json!([model.provider, model.model]))?,
        ["ask", question] => model::ask("Answer briefly.", question)?.into(),
        _ => return Err(Error::new(format!("no such step: {step}"))),
    })
}

/// Describes a status on one line, such as `Folder committed=2 untracked=a,b`. A long list gives only its lengths.
fn report(status: status::Status) -> Value {
    let mut words = vec![format!("{:?}", status.kind)];
    words.extend(status.is_ignored.then(|| "is_ignored".to_owned()));
    words.extend((status.committed > 0).then(|| format!("committed={}", status.committed)));
    for (name, paths) in [
        ("unstaged", status.unstaged),
        ("staged", status.staged),
        ("untracked", status.untracked),
        ("ignored", status.ignored),
        ("repositories", status.repositories),
    ] {
        if !paths.is_complete() {
            words.push(format!("{name}={} of {}", paths.first.len(), paths.count));
        } else if !paths.is_empty() {
            words.push(format!("{name}={}", paths.first.join(",")));
        }
    }
    words.join(" ").into()
}

hookcage_sdk::export!(Probe);
