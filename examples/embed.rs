//! The pipeline inside another agent: `cargo run --example embed`.

use std::sync::Arc;

use hookcage::{Event, EventKind, Host, Options, Person, Verdict};
use serde_json::json;

struct Terminal;

// Without `ask`, an escalation waits for `hookcage approve`.
impl Person for Terminal {
    fn tell(&self, notice: &str) {
        eprintln!("{notice}");
    }
}

fn main() -> anyhow::Result<()> {
    // Hooks are compiled in a child process, which is this program started again.
    hookcage::run_helper();
    tokio::runtime::Runtime::new()?.block_on(one_prompt())
}

async fn one_prompt() -> anyhow::Result<()> {
    // The user's own hooks and those of trusted projects run too.
    let mut options = Options::default();
    options.hooks.push("builtin:protect-paths".to_owned());
    let session = Host::new(options)?.session("my-agent", &std::env::current_dir()?, Arc::new(Terminal));
    let job = session.job("Tidy up.");

    for path in ["README.md", ".env"] {
        let arguments = json!({ "path": path });
        let outcome = job.dispatch(Event::pre_tool_call("files.read_file", arguments.clone())).await;
        outcome.messages.iter().for_each(|message| println!("To the model: {message}"));
        if outcome.verdict == Verdict::Allow {
            println!("Calling the tool with {}", outcome.value.unwrap_or(arguments));
        }
    }

    let outcome = job.dispatch(Event::new(EventKind::Stop, json!({ "output": "Done." }))).await;
    match outcome.verdict {
        Verdict::Object => println!("Back to work: {}", outcome.messages.join("\n")),
        _ => println!("The turn ends."),
    }
    Ok(())
}
