//! Wraps a [`World`] so that known secrets reach neither a hook's stores nor a hook that can send them out.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use async_trait::async_trait;

use super::{Hide, KnownSecrets};
use crate::{
    services::{
        refusal::Reply,
        status::report::{Paths, Query, Report},
        world::{
            Changed, Direction, Entries, Identity, Output, Page, Progress, Request, Response, Scope, World,
        },
    },
    types::{
        grant::{CommandGrant, HttpGrant},
        json,
        mutex::locked,
        pattern::PathPattern,
    },
};

pub struct MaskedWorld {
    pub world: Arc<dyn World>,
    pub known: Arc<KnownSecrets>,
    /// Whether the hook gets placeholders in the replies.
    pub masks_replies: bool,
    /// The secrets that the hook has been shown. Only their fragments are taken out of its state.
    pub shown: Mutex<BTreeSet<usize>>,
}

impl MaskedWorld {
    fn reply(&self, bytes: Vec<u8>, hide: Hide) -> Vec<u8> {
        if self.masks_replies {
            return self.known.hide_bytes(&bytes, hide);
        }
        locked(&self.shown).extend(self.known.whole_in(&bytes));
        bytes
    }

    fn text(&self, text: String, hide: Hide) -> String {
        String::from_utf8_lossy(&self.reply(text.into_bytes(), hide)).into_owned()
    }

    fn output(&self, Output { status, stdout, stderr }: Output) -> Output {
        Output { status, stdout: self.text(stdout, Hide::Known), stderr: self.text(stderr, Hide::Known) }
    }

    /// Hides the secrets of a text that may be JSON, which must then stay valid.
    fn json_or_text(&self, text: String, hide: Hide) -> String {
        match json::parse(&text) {
            Ok(mut value) => {
                if self.known.hide_in_value(&mut value, hide) {
                    value.to_string()
                } else {
                    text
                }
            }
            Err(_) => self.known.hide(&text, hide),
        }
    }

    fn entries(&self, entries: Entries, hide: Hide) -> Entries {
        let key = |key: String| {
            if self.known.in_key(&key, hide).is_some() { self.known.hide(&key, hide) } else { key }
        };
        entries.into_iter().map(|entry| (key(entry.0), self.json_or_text(entry.1, hide))).collect()
    }
}

#[async_trait]
impl World for MaskedWorld {
    async fn open_state(&self, scope: Scope) -> Reply<Entries> {
        // A value may have become a secret since it was stored.
        let entries = self.world.open_state(scope).await?;
        Ok(if self.masks_replies { self.entries(entries, Hide::WHOLE) } else { entries })
    }

    async fn save_state(&self, changed: Changed) -> Reply<()> {
        let shown = locked(&self.shown).clone();
        let hide = Hide::Whole { and_fragments_of: &shown };
        let clean =
            changed.into_iter().map(|(scope, entries)| (scope, self.entries(entries, hide))).collect();
        self.world.save_state(clean).await
    }

    async fn locate(&self, path: &Path) -> Reply<PathBuf> {
        self.world.locate(path).await
    }

    async fn read(&self, path: &Path) -> Reply<Vec<u8>> {
        Ok(self.reply(self.world.read(path).await?, Hide::Known))
    }

    async fn find(&self, glob: &PathPattern) -> Reply<Vec<String>> {
        let mut paths = self.world.find(glob).await?;
        paths.retain(|path| !self.masks_replies || self.known.in_key(path, Hide::WHOLE).is_none());
        Ok(paths)
    }

    async fn revision(&self) -> Reply<String> {
        self.world.revision().await
    }

    async fn status(&self, query: &Query) -> Reply<Report> {
        // The counts stay, so that a hook still learns that something would be lost.
        Ok(self.world.status(query).await?.map(|mut paths: Paths| {
            paths.first.retain(|path| !self.masks_replies || self.known.in_key(path, Hide::WHOLE).is_none());
            paths
        }))
    }

    async fn run(&self, name: &str, command: CommandGrant) -> Reply<Output> {
        Ok(self.output(self.world.run(name, command).await?))
    }

    async fn start(&self, name: &str, command: CommandGrant) -> Reply<()> {
        self.world.start(name, command).await
    }

    async fn poll(&self, name: &str, command: &CommandGrant) -> Reply<Progress> {
        Ok(match self.world.poll(name, command).await? {
            Progress::Finished { output, revision } => {
                Progress::Finished { output: self.output(output), revision }
            }
            other => other,
        })
    }

    async fn notify(&self, text: &str) -> Reply<()> {
        self.world.notify(text).await
    }

    fn permit(&self) -> Reply<()> {
        self.world.permit()
    }

    async fn send(&self, request: &Request, grant: &HttpGrant) -> Reply<Response> {
        let mut response = self.world.send(request, grant).await?;
        for value in response.headers.values_mut() {
            let clean = self.reply(value.as_bytes().to_vec(), Hide::WHOLE);
            *value = http::HeaderValue::from_bytes(&clean).unwrap_or(http::HeaderValue::from_static(""));
        }
        let (length, body) = (response.body.len(), self.reply(response.body.to_vec(), Hide::WHOLE));
        if body.len() != length {
            response.headers.remove(http::header::CONTENT_LENGTH);
        }
        Ok(Response { body: body.into(), ..response })
    }

    async fn identify(&self) -> Reply<Identity> {
        self.world.identify().await
    }

    async fn ask(&self, instructions: &str, question: &str) -> Reply<String> {
        Ok(self.text(self.world.ask(instructions, question).await?, Hide::WHOLE))
    }

    async fn transcript(&self, direction: Direction, offset: u64) -> Reply<Page> {
        let mut page = self.world.transcript(direction, offset).await?;
        for line in &mut page.lines {
            let whole = std::mem::take(line);
            *line = if self.masks_replies {
                self.json_or_text(whole, Hide::Fragments)
            } else {
                self.text(whole, Hide::Fragments)
            };
        }
        Ok(page)
    }
}
