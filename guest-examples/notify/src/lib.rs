//! Tells the person that a job has ended: on the desktop, or by a webhook.

use hookcage_sdk::{Decision, Error, Event, Hook, Result, http, json, log, notify};

struct Notify;

impl Hook for Notify {
    fn job_end(event: &Event) -> Result<Decision> {
        if job_record::is_unfinished(event) {
            return Ok(Decision::Allow);
        }
        let (url, line) = (event.config["webhook_url"].as_str().unwrap_or_default(), line(event));
        let sent = match url.split_once("://") {
            None if url.is_empty() => notify::send(&line),
            Some(("https" | "http", _)) => post(event, url, &line).or_else(|error| {
                log::warn(format!("the webhook failed: {error}"));
                notify::send(&format!("The webhook failed ({error}). {line}")).map_err(|_| error)
            }),
            _ => return Err(Error::new("`webhook_url` must begin with https:// or http://")),
        };
        sent.map(|()| Decision::Allow)
    }
}

fn line(event: &Event) -> String {
    let project = event.workspace.rsplit('/').find(|part| !part.is_empty()).unwrap_or("/");
    let most = event.config["answer_chars"].as_u64().map_or(200, |chars| chars.min(1500) as usize);
    // The host has hidden the known secrets. The margin lets a token that lies across the cut be recognised.
    let start = event.output.trim_start();
    let start = secret_shapes::without_secrets(&start[..start.floor_char_boundary(16 * 1024)]);
    let mut answer = start.split_whitespace().flat_map(|word| " ".chars().chain(word.chars())).skip(1);
    let quoted: String = answer.by_ref().take(most).collect();
    match (quoted.is_empty(), answer.next()) {
        (true, _) => format!("{} finished in {project}.", event.agent),
        (false, more) => {
            format!("{} finished in {project}: {quoted}{}", event.agent, more.map_or("", |_| "…"))
        }
    }
}

fn post(event: &Event, url: &str, line: &str) -> Result<()> {
    // The model wrote part of the line, and must not page a whole channel with it.
    let quiet = line.replace('@', "@\u{200b}").replace("<!", "<\u{200b}!");
    let field = event.config["webhook_field"].as_str().unwrap_or("text");
    match http::post(url).json(&json!({ field: quiet })).send()? {
        response if response.success() => Ok(()),
        response => Err(Error::new(format!("it answered {}", response.status))),
    }
}

hookcage_sdk::export!(Notify);
