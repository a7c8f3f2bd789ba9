//! Implements the imports in `wit/`. Each one converts its types and calls the service behind it.

mod http;
mod replies;
mod status;

use std::sync::Arc;

use super::sink::{Channel, Sink};
use crate::services::{self, access::Access, refusal::Refusal, world::Direction};
pub use bindings::exports::hookcage::hook::policy::Decision;
use bindings::hookcage::hook::{commands, log, model, notify, permit, state, transcript, types, workspace};
use replies::ReplyCounter;

pub mod bindings {
    wasmtime::component::bindgen!({
        path: "wit",
        inline: "package hookcage:host; world linked { include hookcage:hook/imports@1.1.0; export hookcage:hook/policy@1.1.0; }",
        world: "hookcage:host/linked",
        imports: { default: async },
    });
}

pub struct HostImports {
    pub sink: Sink,
    /// Counts the data in replies. A refusal is not counted, so a hook without grants earns nothing.
    pub replies: Arc<ReplyCounter>,
    /// Whether the guest has asked to skip the agent's permission prompt, and may.
    pub permits: bool,
    access: Access,
    state: services::state::Transaction,
    reader: services::workspace::Reader,
    previewer: services::preview::Previewer,
    starter: services::commands::Starter,
    http_meter: Arc<services::http::Meter>,
}

impl HostImports {
    pub fn new(access: Access) -> Self {
        let (sink, replies, state, reader, previewer, starter, http_meter) = Default::default();
        Self { sink, replies, permits: false, access, state, reader, previewer, starter, http_meter }
    }

    /// Saves the state that the call wrote. A call that failed drops its writes instead.
    pub async fn commit(self) -> Result<(), Refusal> {
        self.state.commit(&self.access).await
    }

    async fn transcript(&mut self, direction: Direction, offset: u64) -> Reply<transcript::Page> {
        let page = self.access.transcript(direction, offset).await?;
        self.replies.count(("transcript", page.start), &page.lines);
        Ok(page.into())
    }
}

type Reply<T> = Result<T, types::Error>;

impl From<Refusal> for types::Error {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::NotGranted(text) => Self::NotGranted(text),
            Refusal::NotFound(text) => Self::NotFound(text),
            Refusal::OverLimit(text) => Self::OverLimit(text),
            Refusal::Failed(text) => Self::Failed(text),
        }
    }
}

impl types::Host for HostImports {}

impl log::Host for HostImports {
    async fn log(&mut self, level: log::Level, message: String) {
        let channel = match level {
            log::Level::Debug => Channel::Debug,
            log::Level::Info => Channel::Info,
            log::Level::Warn => Channel::Warn,
            log::Level::Error => Channel::Error,
        };
        self.sink.write(channel, message.as_bytes());
    }
}

impl From<state::Scope> for services::world::Scope {
    fn from(scope: state::Scope) -> Self {
        match scope {
            state::Scope::Session => Self::Session,
            state::Scope::Workspace => Self::Workspace,
        }
    }
}

impl state::Host for HostImports {
    async fn get(&mut self, scope: state::Scope, key: String) -> Reply<Option<String>> {
        let value = self.state.get(&self.access, scope.into(), &key).await?;
        self.replies.count(("get", scope as u8, key), &value);
        Ok(value)
    }

    async fn set(&mut self, scope: state::Scope, key: String, value: String) -> Reply<()> {
        Ok(self.state.set(&self.access, scope.into(), key, Some(value)).await?)
    }

    async fn delete(&mut self, scope: state::Scope, key: String) -> Reply<()> {
        Ok(self.state.set(&self.access, scope.into(), key, None).await?)
    }
}

impl workspace::Host for HostImports {
    async fn read(&mut self, path: String) -> Reply<Vec<u8>> {
        let content = self.reader.read(&self.access, &path).await?;
        self.replies.count(("read", self.access.full_path(&path)), [&content]);
        Ok(content)
    }

    async fn preview(&mut self, path: String) -> Reply<Option<String>> {
        let text = self.previewer.preview(&self.reader, &self.access, &path).await?;
        self.replies.count(("preview", self.access.full_path(&path)), &text);
        Ok(text)
    }

    async fn find(&mut self, glob: String) -> Reply<Vec<String>> {
        let paths = self.reader.find(&self.access, &glob).await?;
        self.replies.count("find", &paths);
        Ok(paths)
    }

    async fn revision(&mut self) -> Reply<String> {
        let revision = self.access.revision().await?;
        self.replies.count("revision", [&revision]);
        Ok(revision)
    }
}

impl From<services::world::Output> for commands::Output {
    fn from(output: services::world::Output) -> Self {
        Self { status: output.status, stdout: output.stdout, stderr: output.stderr }
    }
}

impl commands::Host for HostImports {
    async fn run(&mut self, name: String, paths: Vec<String>) -> Reply<commands::Output> {
        let output = self.access.run(&name, &paths).await?;
        self.replies.count(("run", name, paths), [&output.stdout, &output.stderr]);
        Ok(output.into())
    }

    async fn start(&mut self, name: String, paths: Vec<String>) -> Reply<()> {
        Ok(self.starter.start(&self.access, &name, &paths).await?)
    }

    async fn poll(&mut self, name: String) -> Reply<commands::Progress> {
        use services::world::Progress;
        Ok(match self.access.poll(&name).await? {
            Progress::NotStarted => commands::Progress::NotStarted,
            Progress::Running => commands::Progress::Running,
            Progress::Finished { output, revision } => {
                self.replies.count(("poll", name), [&output.stdout, &output.stderr, &revision]);
                commands::Progress::Finished(commands::FinishedRun { output: output.into(), revision })
            }
        })
    }
}

impl notify::Host for HostImports {
    async fn send(&mut self, text: String) -> Reply<()> {
        Ok(self.access.notify(&text).await?)
    }
}

impl permit::Host for HostImports {
    async fn request(&mut self) -> Reply<()> {
        self.access.permit()?;
        self.permits = true;
        Ok(())
    }
}

impl model::Host for HostImports {
    async fn identify(&mut self) -> Reply<model::Identity> {
        let services::world::Identity { provider, model } = self.access.identify().await?;
        self.replies.count("identify", [&provider, &model]);
        Ok(model::Identity { provider, model })
    }

    async fn ask(&mut self, instructions: String, question: String) -> Reply<String> {
        let answer = self.access.ask(&instructions, &question).await?;
        self.replies.count(("ask", instructions, question), [&answer]);
        Ok(answer)
    }
}

impl From<services::world::Page> for transcript::Page {
    fn from(page: services::world::Page) -> Self {
        Self { lines: page.lines, start: page.start, end: page.end }
    }
}

impl transcript::Host for HostImports {
    async fn read_after(&mut self, offset: u64) -> Reply<transcript::Page> {
        self.transcript(Direction::After, offset).await
    }

    async fn read_before(&mut self, offset: u64) -> Reply<transcript::Page> {
        self.transcript(Direction::Before, offset).await
    }
}
