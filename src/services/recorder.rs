//! Wraps a [`World`] and records its replies as [`Fixtures`], so that the call can be replayed without it.

use std::{
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use async_trait::async_trait;

use super::{
    fixtures::{
        Background, CommandResult, Exchange, File, Fixtures, Model, RecordedPage, RecordedStatus, Runs,
        Transcript,
    },
    refusal::{Refusal, Reply},
    status::report::{Query, Report},
    world::{Changed, Direction, Entries, Identity, Output, Page, Progress, Request, Response, Scope, World},
};
use crate::types::{
    grant::{CommandGrant, HttpGrant},
    grant_kind::GrantKind,
    json,
    mutex::locked,
    pattern::PathPattern,
};

/// The most bytes recorded for one call, so that a hook that loops cannot fill the memory or the disk.
const SIZE_LIMIT: usize = json::SIZE_LIMIT;

/// The bytes charged for each reply on top of its text, so that empty replies count toward the limit.
const REPLY_COST: usize = 256;

#[derive(Default)]
pub struct Replies {
    pub given: Fixtures,
    size: usize,
}

impl Replies {
    /// Returns whether some replies were not recorded.
    pub fn are_partial(&self) -> bool {
        self.size > SIZE_LIMIT
    }
}

pub struct Recorder {
    pub world: Arc<dyn World>,
    pub replies: Arc<Mutex<Replies>>,
}

impl Recorder {
    fn record(&self, size: usize, keep: impl FnOnce(&mut Fixtures)) {
        let mut replies = locked(&self.replies);
        replies.size = replies.size.saturating_add(REPLY_COST + size);
        if !replies.are_partial() {
            keep(&mut replies.given);
        }
    }

    fn record_broken(&self, grant: GrantKind) {
        self.record(0, |fixtures| {
            if !fixtures.broken.contains(&grant) {
                fixtures.broken.push(grant);
            }
        });
    }

    fn record_file(&self, path: &Path, size: usize, file: impl FnOnce() -> File) {
        let path = path.to_string_lossy();
        self.record(path.len() + size, |fixtures| drop(fixtures.files.insert(path.into_owned(), file())));
    }

    /// Marks the recording as partial, after a reply that fixtures cannot reproduce.
    fn mark_partial(&self) {
        self.record(SIZE_LIMIT, |_| {});
    }

    fn record_read_error(&self, path: &Path, refusal: &Refusal) {
        match refusal {
            Refusal::NotFound(_) => self.record_file(path, 0, || File::There(false)),
            _ => self.mark_partial(),
        }
    }

    fn record_run(&self, name: &str, reply: Result<&Output, &Refusal>) {
        let result = match reply.cloned() {
            Ok(Output { status, stdout, stderr }) => {
                CommandResult { status: status.unwrap_or(-1), stdout, stderr, ..CommandResult::default() }
            }
            Err(refusal) => {
                CommandResult { error: Some(refusal.message().to_owned()), ..CommandResult::default() }
            }
        };
        self.record(result.stdout.len() + result.stderr.len(), |fixtures| {
            fixtures.commands.entry(name.to_owned()).or_insert(Runs(Vec::new())).0.push(result);
        });
    }

    /// Records a reply of the model. `NotFound` is left out, because fixtures without a model replay as that.
    fn record_model<T>(&self, reply: &Reply<T>, size: usize, keep: impl FnOnce(&mut Model, &T)) {
        match reply {
            Ok(reply) => self.record(size, |fixtures| keep(fixtures.model.get_or_insert_default(), reply)),
            Err(Refusal::NotFound(_)) => {}
            Err(refusal) => {
                self.record(0, |fixtures| {
                    fixtures.model.get_or_insert_default().error = Some(refusal.message().to_owned())
                });
            }
        }
    }
}

#[async_trait]
impl World for Recorder {
    async fn open_state(&self, scope: Scope) -> Reply<Entries> {
        let entries =
            self.world.open_state(scope).await.inspect_err(|_| self.record_broken(GrantKind::State))?;
        let size = entries.iter().map(|(key, value)| key.len() + value.len()).sum();
        self.record(size, |fixtures| drop(fixtures.state.insert(scope, entries.clone())));
        Ok(entries)
    }

    async fn save_state(&self, changed: Changed) -> Reply<()> {
        self.world.save_state(changed).await.inspect_err(|_| self.mark_partial())
    }

    async fn locate(&self, path: &Path) -> Reply<PathBuf> {
        let real = self.world.locate(path).await;
        match &real {
            Ok(real) if real != path => self.record(0, |fixtures| {
                fixtures.links.insert(path.to_string_lossy().into(), real.to_string_lossy().into());
            }),
            Ok(_) => {}
            Err(refusal) => self.record_read_error(path, refusal),
        }
        real
    }

    async fn read(&self, path: &Path) -> Reply<Vec<u8>> {
        let bytes =
            self.world.read(path).await.inspect_err(|refusal| self.record_read_error(path, refusal))?;
        self.record_file(path, bytes.len(), || match str::from_utf8(&bytes) {
            Ok(text) => File::Text(text.to_owned()),
            Err(_) => File::Bytes { hex: hex::encode(&bytes) },
        });
        Ok(bytes)
    }

    async fn find(&self, glob: &PathPattern) -> Reply<Vec<String>> {
        let paths = self.world.find(glob).await.inspect_err(|_| self.record_broken(GrantKind::Read))?;
        self.record(paths.iter().map(|path| path.len() + 8).sum(), |fixtures| {
            for path in &paths {
                fixtures.files.entry(path.clone()).or_insert(File::There(true));
            }
        });
        Ok(paths)
    }

    async fn revision(&self) -> Reply<String> {
        let revision = self.world.revision().await.inspect_err(|_| self.mark_partial())?;
        self.record(0, |fixtures| _ = fixtures.revision.get_or_insert_with(|| revision.clone()));
        Ok(revision)
    }

    async fn status(&self, query: &Query) -> Reply<Report> {
        let reply = self.world.status(query).await;
        let listed: usize = reply.iter().flat_map(Report::paths).map(|path| path.len() + 8).sum();
        self.record(query.path.as_os_str().len() + listed, |fixtures| {
            fixtures.status_replies.push(RecordedStatus { query: query.clone(), reply: reply.clone() });
        });
        reply
    }

    async fn run(&self, name: &str, command: CommandGrant) -> Reply<Output> {
        let output = self.world.run(name, command).await;
        self.record_run(name, output.as_ref());
        output
    }

    async fn start(&self, name: &str, command: CommandGrant) -> Reply<()> {
        let started = self.world.start(name, command).await;
        self.record_run(
            name,
            started.as_ref().map(|()| Output::default()).as_ref().map_err(|refusal| *refusal),
        );
        started
    }

    async fn poll(&self, name: &str, command: &CommandGrant) -> Reply<Progress> {
        let progress =
            self.world.poll(name, command).await.inspect_err(|_| self.record_broken(GrantKind::Commands))?;
        let size = match &progress {
            Progress::Finished { output, .. } => output.stdout.len() + output.stderr.len(),
            _ => 0,
        };
        self.record(size, |fixtures| {
            fixtures.polls.entry(name.to_owned()).or_default().push(Background::of(progress.clone()))
        });
        Ok(progress)
    }

    async fn notify(&self, text: &str) -> Reply<()> {
        self.world.notify(text).await.inspect_err(|_| self.record_broken(GrantKind::Notify))
    }

    fn permit(&self) -> Reply<()> {
        self.world.permit()
    }

    async fn send(&self, request: &Request, grant: &HttpGrant) -> Reply<Response> {
        let response = self.world.send(request, grant).await;
        let (url, method) = (request.url.to_string(), Some(request.method.to_string()));
        let mut exchange = Exchange { url, method, once: true, ..Exchange::default() };
        match &response {
            Ok(response) if str::from_utf8(&response.body).is_err() => self.mark_partial(),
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
        self.record(size, |fixtures| fixtures.http.push(exchange));
        response
    }

    async fn identify(&self) -> Reply<Identity> {
        let identity = self.world.identify().await;
        self.record_model(&identity, 0, |model, identity| {
            (model.provider, model.name) = (Some(identity.provider.clone()), Some(identity.model.clone()));
        });
        identity
    }

    async fn ask(&self, instructions: &str, question: &str) -> Reply<String> {
        let reply = self.world.ask(instructions, question).await;
        self.record_model(&reply, reply.as_ref().map_or(0, String::len), |model, text| {
            model.replies.push(text.clone())
        });
        reply
    }

    async fn transcript(&self, direction: Direction, offset: u64) -> Reply<Page> {
        let reply = self.world.transcript(direction, offset).await;
        match &reply {
            Ok(page) => self.record(page.lines.iter().map(|line| line.len() + 8).sum(), |fixtures| {
                let read = RecordedPage { direction, offset, page: page.clone() };
                match &mut fixtures.transcript {
                    Some(Transcript::Recorded { pages }) => pages.push(read),
                    other => *other = Some(Transcript::Recorded { pages: vec![read] }),
                }
            }),
            Err(Refusal::NotFound(_)) => {
                self.record(0, |fixtures| _ = fixtures.transcript.get_or_insert(Transcript::There(false)));
            }
            Err(_) => self.record_broken(GrantKind::Transcript),
        }
        reply
    }
}
