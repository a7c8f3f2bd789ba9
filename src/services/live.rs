//! Implements [`World`] with real files, processes and network access, for one call of one hook.

use std::{
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use async_trait::async_trait;

use super::{
    command_runner::CommandRunner,
    http,
    model::ModelBudget,
    notify,
    refusal::{Refusal, Reply, blocking},
    state,
    status::{
        self,
        report::{Query, Report},
    },
    transcript,
    tree::Tree,
    workspace,
    world::{Changed, Direction, Entries, Identity, Output, Page, Progress, Request, Response, Scope, World},
};
use crate::{
    config::project::real_path,
    provider::conversation::Turn,
    store::home::Home,
    types::{
        digest,
        grant::{CommandGrant, HttpGrant},
        pattern::PathPattern,
        text::ShowPath,
    },
};

pub struct LiveWorld {
    pub home: Arc<Home>,
    /// The hook's key in file names. It differs between two hooks that have the same name.
    pub identity: Arc<str>,
    pub session: Arc<str>,
    pub workspace: PathBuf,
    pub allowance: Option<Arc<ModelBudget>>,
    pub tell: Box<dyn Fn(&str) + Send + Sync>,
    pub commands: CommandRunner,
    pub transcript: Option<PathBuf>,
    pub state: OnceLock<state::Files>,
}

impl LiveWorld {
    fn workspace_key(&self, within: &str) -> String {
        digest::key(&[self.workspace.as_os_str().as_encoded_bytes(), within.as_bytes()])
    }

    fn state(&self) -> &state::Files {
        self.state.get_or_init(|| {
            let dir = self.home.data("state").join(&*self.identity);
            state::Files::new(&dir, &self.workspace_key(&self.session), &self.workspace_key(""))
        })
    }

    fn tree(&self) -> Tree {
        Tree { root: self.workspace.clone(), skipped: real_path(self.home.data_dir()) }
    }

    fn run_record(&self, name: &str) -> PathBuf {
        self.home.cache("runs").join(&*self.identity).join(self.workspace_key(name) + ".json")
    }

    fn allowance(&self) -> Reply<&ModelBudget> {
        self.allowance.as_deref().ok_or_else(|| Refusal::not_granted("model"))
    }
}

#[async_trait]
impl World for LiveWorld {
    async fn open_state(&self, scope: Scope) -> Reply<Entries> {
        self.state().open(scope).await
    }

    async fn save_state(&self, changed: Changed) -> Reply<()> {
        self.state().save(changed).await
    }

    async fn locate(&self, path: &Path) -> Reply<PathBuf> {
        let (root, path) = (self.workspace.clone(), path.to_owned());
        // Hookcage's own stores are inside the workspace when the workspace is the home folder.
        let stores = [
            self.home.data_dir().to_owned(),
            self.home.data("state"),
            self.home.data("approvals"),
            self.home.cache(""),
        ];
        blocking(move || {
            let inside = workspace::locate(&root, &path)?;
            // A store that holds the workspace would put every file out of reach.
            let mut stores =
                stores.iter().map(|store| real_path(store)).filter(|store| !root.starts_with(store));
            if stores.any(|store| root.join(&inside).starts_with(store)) {
                Err(Refusal::not_granted(format!("`{}` is in hookcage's stores", path.shown())))
            } else {
                Ok(inside)
            }
        })
        .await
    }

    async fn read(&self, path: &Path) -> Reply<Vec<u8>> {
        let (root, path) = (self.workspace.clone(), path.to_owned());
        blocking(move || workspace::read(&root, &path)).await
    }

    async fn find(&self, glob: &PathPattern) -> Reply<Vec<String>> {
        let glob = glob.clone();
        self.tree().walk(move |tree, cancel| tree.find(&glob, cancel)).await
    }

    async fn revision(&self) -> Reply<String> {
        self.tree().walk(Tree::revision).await
    }

    async fn status(&self, query: &Query) -> Reply<Report> {
        status::of(&self.workspace, query).await
    }

    async fn run(&self, name: &str, command: CommandGrant) -> Reply<Output> {
        self.commands.run(name, &command, &self.workspace).await
    }

    async fn start(&self, name: &str, command: CommandGrant) -> Reply<()> {
        self.commands.start(name, command, &self.run_record(name), self.tree()).await
    }

    async fn poll(&self, name: &str, command: &CommandGrant) -> Reply<Progress> {
        self.commands.poll(name, command, &self.run_record(name), self.tree()).await
    }

    async fn notify(&self, text: &str) -> Reply<()> {
        notify::count_notification(&self.home.cache("notified").join(&*self.identity)).await?;
        (self.tell)(text);
        Ok(())
    }

    fn permit(&self) -> Reply<()> {
        Ok(())
    }

    async fn send(&self, request: &Request, grant: &HttpGrant) -> Reply<Response> {
        http::send(request, grant).await
    }

    async fn identify(&self) -> Reply<Identity> {
        Ok(Identity::of(&self.allowance()?.endpoint()?))
    }

    async fn ask(&self, instructions: &str, question: &str) -> Reply<String> {
        Ok(self.allowance()?.ask(instructions, &[Turn::User(question.to_owned())]).await?.text)
    }

    async fn transcript(&self, direction: Direction, offset: u64) -> Reply<Page> {
        let path = self.transcript.clone().ok_or_else(transcript::missing)?;
        blocking(move || transcript::read(&path, direction, offset)).await
    }
}
