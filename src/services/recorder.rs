//! A world that notes each reply of another, so that a call can be played again without it.

use std::{
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use async_trait::async_trait;

use super::{
    fixtures::{Background, CommandResult, Exchange, File, Fixtures, Model, Runs},
    refusal::{Refusal, Reply},
    world::{Changed, Entries, Identity, Output, Progress, Request, Response, Scope, World},
};
use crate::types::{
    grant::{CommandGrant, HttpGrant},
    grant_kind::GrantKind,
    json,
    mutex::locked,
    pattern::PathPattern,
};

/// Of the replies to one call. A hook that loops must not fill the memory or the disk.
const SIZE_LIMIT: usize = json::SIZE_LIMIT;

/// What a reply costs beside its text, so that empty ones are not free.
const REPLY_COST: usize = 256;

#[derive(Default)]
pub struct Replies {
    pub given: Fixtures,
    size: usize,
}

impl Replies {
    /// Whether some could not be kept.
    pub fn are_partial(&self) -> bool {
        self.size > SIZE_LIMIT
    }
}

pub struct Recorder {
    pub world: Arc<dyn World>,
    pub replies: Arc<Mutex<Replies>>,
}

impl Recorder {
    fn note(&self, size: usize, keep: impl FnOnce(&mut Fixtures)) {
        let mut replies = locked(&self.replies);
        replies.size = replies.size.saturating_add(REPLY_COST + size);
        if !replies.are_partial() {
            keep(&mut replies.given);
        }
    }

    fn note_broken(&self, grant: GrantKind) {
        self.note(0, |given| given.broken.extend((!given.broken.contains(&grant)).then_some(grant)));
    }

    fn note_file(&self, path: &Path, size: usize, file: impl FnOnce() -> File) {
        let path = path.to_string_lossy();
        self.note(path.len() + size, |given| drop(given.files.insert(path.into_owned(), file())));
    }

    /// For a reply that no stand-in can give again.
    fn note_gap(&self) {
        self.note(SIZE_LIMIT, |_| {});
    }

    fn note_unread(&self, path: &Path, refusal: &Refusal) {
        match refusal {
            Refusal::NotFound(_) => self.note_file(path, 0, || File::There(false)),
            _ => self.note_gap(),
        }
    }

    fn note_run(&self, name: &str, reply: Result<&Output, &Refusal>) {
        let result = match reply.cloned() {
            Ok(Output { status, stdout, stderr }) => {
                CommandResult { status: status.unwrap_or(-1), stdout, stderr, ..CommandResult::default() }
            }
            Err(refusal) => {
                CommandResult { error: Some(refusal.message().to_owned()), ..CommandResult::default() }
            }
        };
        self.note(result.stdout.len() + result.stderr.len(), |given| {
            given.commands.entry(name.to_owned()).or_insert(Runs(Vec::new())).0.push(result);
        });
    }

    /// A model that is not there is one that the record does not give.
    fn note_model<T>(&self, reply: &Reply<T>, size: usize, keep: impl FnOnce(&mut Model, &T)) {
        match reply {
            Ok(reply) => self.note(size, |given| keep(given.model.get_or_insert_default(), reply)),
            Err(Refusal::NotFound(_)) => {}
            Err(refusal) => {
                self.note(0, |given| {
                    given.model.get_or_insert_default().error = Some(refusal.message().to_owned())
                });
            }
        }
    }
}

#[async_trait]
impl World for Recorder {
    async fn open_state(&self, scope: Scope) -> Reply<Entries> {
        let entries =
            self.world.open_state(scope).await.inspect_err(|_| self.note_broken(GrantKind::State))?;
        let size = entries.iter().map(|(key, value)| key.len() + value.len()).sum();
        self.note(size, |given| drop(given.state.insert(scope, entries.clone())));
        Ok(entries)
    }

    async fn save_state(&self, changed: Changed) -> Reply<()> {
        self.world.save_state(changed).await
    }

    async fn locate(&self, path: &Path) -> Reply<PathBuf> {
        let real = self.world.locate(path).await;
        match &real {
            Ok(real) if real != path => self.note(0, |given| {
                given.links.insert(path.to_string_lossy().into(), real.to_string_lossy().into());
            }),
            Ok(_) => {}
            Err(refusal) => self.note_unread(path, refusal),
        }
        real
    }

    async fn read(&self, path: &Path) -> Reply<Vec<u8>> {
        let bytes = self.world.read(path).await.inspect_err(|refusal| self.note_unread(path, refusal))?;
        self.note_file(path, bytes.len(), || match str::from_utf8(&bytes) {
            Ok(text) => File::Text(text.to_owned()),
            Err(_) => File::Bytes { hex: hex::encode(&bytes) },
        });
        Ok(bytes)
    }

    async fn find(&self, glob: &PathPattern) -> Reply<Vec<String>> {
        let paths = self.world.find(glob).await.inspect_err(|_| self.note_broken(GrantKind::Read))?;
        self.note(paths.iter().map(|path| path.len() + 8).sum(), |given| {
            paths.iter().for_each(|path| _ = given.files.entry(path.clone()).or_insert(File::There(true)));
        });
        Ok(paths)
    }

    async fn revision(&self) -> Reply<String> {
        let revision = self.world.revision().await?;
        self.note(0, |given| _ = given.revision.get_or_insert_with(|| revision.clone()));
        Ok(revision)
    }

    async fn run(&self, name: &str, command: CommandGrant) -> Reply<Output> {
        let output = self.world.run(name, command).await;
        self.note_run(name, output.as_ref());
        output
    }

    async fn start(&self, name: &str, command: CommandGrant) -> Reply<()> {
        let started = self.world.start(name, command).await;
        self.note_run(
            name,
            started.as_ref().map(|()| Output::default()).as_ref().map_err(|refusal| *refusal),
        );
        started
    }

    async fn poll(&self, name: &str) -> Reply<Progress> {
        let progress = self.world.poll(name).await.inspect_err(|_| self.note_broken(GrantKind::Commands))?;
        let size = match &progress {
            Progress::Finished { output, .. } => output.stdout.len() + output.stderr.len(),
            _ => 0,
        };
        self.note(size, |given| {
            given.polls.entry(name.to_owned()).or_default().push(Background::of(progress.clone()))
        });
        Ok(progress)
    }

    async fn notify(&self, text: &str) -> Reply<()> {
        self.world.notify(text).await.inspect_err(|_| self.note_broken(GrantKind::Notify))
    }

    async fn send(&self, request: &Request, grant: &HttpGrant) -> Reply<Response> {
        let response = self.world.send(request, grant).await;
        let (url, method) = (request.url.to_string(), Some(request.method.to_string()));
        let mut exchange = Exchange { url, method, once: true, ..Exchange::default() };
        match &response {
            Ok(response) if str::from_utf8(&response.body).is_err() => self.note_gap(),
            Ok(Response { status, headers, body }) => {
                let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
                exchange.headers =
                    headers.iter().map(|(name, value)| (name.to_string(), text(value.as_bytes()))).collect();
                (exchange.status, exchange.body) = (Some(status.as_u16()), Some(text(body)));
            }
            Err(refusal) => exchange.error = Some(refusal.message().to_owned()),
        }
        let size =
            exchange.headers.values().chain(&exchange.body).chain([&exchange.url]).map(String::len).sum();
        self.note(size, |given| given.http.push(exchange));
        response
    }

    async fn identify(&self) -> Reply<Identity> {
        let identity = self.world.identify().await;
        self.note_model(&identity, 0, |model, identity| {
            (model.provider, model.name) = (Some(identity.provider.clone()), Some(identity.model.clone()));
        });
        identity
    }

    async fn ask(&self, instructions: &str, question: &str) -> Reply<String> {
        let reply = self.world.ask(instructions, question).await;
        self.note_model(&reply, reply.as_ref().map_or(0, String::len), |model, text| {
            model.replies.push(text.clone())
        });
        reply
    }
}
