//! Runs one prompt in a terminal. The model's text goes to standard output, and all else to standard error.

use std::{io::Write, path::Path, sync::Arc};

use async_trait::async_trait;
use futures::future::BoxFuture;
use tokio_util::sync::CancellationToken;

use super::{
    chat::{Chat, Setup},
    settings::Settings,
    toolbox,
    turn::Ending,
    view::{Progress, View},
};
use crate::{
    pipeline::{
        host::Host,
        messages,
        outcome::Question,
        person::{Consent, Person},
        state::session::Escalations,
    },
    platform::terminal::confirm,
    provider::conversation::ToolCall,
    types::{id::fresh_id, text},
};

pub struct TerminalJob<'a> {
    pub prompt: String,
    pub cwd: &'a Path,
    /// Each server's name and argv.
    pub servers: Vec<(String, Vec<String>)>,
    /// Approves all of the agent's own permission prompts. It never answers a hook's question.
    pub permit_all: bool,
}

/// Runs the job, and returns whether it finished normally.
pub async fn run(host: &Host, settings: Settings, job: TerminalJob<'_>) -> bool {
    let view = Arc::new(Terminal { permit_all: job.permit_all });
    let servers =
        job.servers.into_iter().map(|(name, argv)| (name, toolbox::launch(argv, job.cwd, Vec::new())));
    let setup = Setup {
        id: fresh_id("ses"),
        cwd: job.cwd,
        servers: servers.collect(),
        escalations: Escalations::Ask,
        system_prompt: None,
    };
    let mut chat = Chat::open(host, Arc::new(settings), view.clone(), setup).await;
    let ended = chat.prompt(job.prompt, &CancellationToken::new()).await;
    chat.close().await;
    match ended {
        Ok(Ending::Done) => return true,
        Ok(Ending::OutOfTokens) => {
            view.tell("The reply ran out of tokens; HOOKCAGE_MAX_OUTPUT_TOKENS raises the limit.")
        }
        Ok(Ending::OutOfRounds) => {
            view.tell("The job ran out of rounds; HOOKCAGE_MAX_ROUNDS raises the limit.")
        }
        Ok(Ending::Refused | Ending::Cancelled) => view.tell("The model refused."),
        Err(error) => view.tell(&text::printable(&error.to_string())),
    }
    false
}

struct Terminal {
    permit_all: bool,
}

fn print(piece: &str) {
    let mut stdout = std::io::stdout();
    let _ = stdout.write_all(piece.as_bytes()).and_then(|()| stdout.flush());
}

fn note(line: &str) {
    let _ = writeln!(std::io::stderr(), "{line}");
}

impl Person for Terminal {
    fn tell(&self, notice: &str) {
        note(&format!("hookcage: {notice}"));
    }

    fn ask<'a>(&'a self, question: &'a Question) -> BoxFuture<'a, Consent> {
        Box::pin(async move {
            let asking = messages::approval_prompt(std::slice::from_ref(question));
            let value =
                text::one_line(&text::clip_middle(&question.value.to_string(), text::HOOK_TEXT_LIMIT));
            match confirm(&format!("{asking}\n  {value}\nLet it through?")).await {
                Some(true) => Consent::Yes,
                Some(false) => Consent::No,
                None => Consent::CannotAsk,
            }
        })
    }
}

#[async_trait]
impl View for Terminal {
    fn show(&self, progress: Progress<'_>) {
        let brief = |text: &str| text::one_line(&text::clip(text, 300));
        match progress {
            Progress::Thought(_) | Progress::Running(_) => {}
            Progress::Said(piece) => print(&text::printable(piece)),
            Progress::EndOfText => print("\n"),
            Progress::CallRequested(call) => note(&brief(&format!("> {} {}", call.name, call.arguments))),
            Progress::Ended { result, .. } => note(&format!("< {}", brief(result))),
            Progress::SentBack => self.tell("A hook objected, so the model goes back to work."),
            Progress::CutOff => {
                self.tell("The reply ran out of tokens, so the model goes on in smaller steps.")
            }
            Progress::Compacted => self.tell("The context was compacted."),
        }
    }

    fn permits_all(&self) -> bool {
        self.permit_all
    }

    async fn permits(&self, call: &ToolCall) -> bool {
        if self.permit_all {
            return true;
        }
        let answer = confirm(&text::one_line(&format!("Run {} {}?", call.name, call.arguments))).await;
        if answer.is_none() {
            self.tell(
                "There is no terminal at which to permit the call; --yes permits all of the model's calls.",
            );
        }
        answer.unwrap_or(false)
    }
}
