//! Holds a session's tools, and gives them the names and schemas that the model sees.

use std::{
    collections::HashSet,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use async_trait::async_trait;
use futures::future::join_all;
use serde_json::{Map, Value};

use super::tool_limits;
use crate::{
    mcp::{
        child::Launch, connection::CallError, reader::Flaw, server::Server, tool_list,
        tool_result::ToolResult,
    },
    pipeline::person::Person,
    provider::conversation::ToolSpec,
    types::{digest, text},
};

/// The longest tool name that the providers accept.
const NAME_LIMIT: usize = 64;

/// How long to wait after a call for the server to announce new tools. Some do so just after their answer.
const ANNOUNCEMENT_WAIT: Duration = Duration::from_millis(25);

/// The environment variables that a tool server inherits, to reach git remotes, a proxy and Buzz's relay.
/// Hooks get none of them, and no child process gets the model's API key.
const TOOL_VARIABLES: [&str; 18] = [
    "SSH_AUTH_SOCK",
    "SSH_AGENT_PID",
    "GIT_ASKPASS",
    "GIT_SSH_COMMAND",
    "GIT_CONFIG_GLOBAL",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "ALL_PROXY",
    "NO_PROXY",
    "http_proxy",
    "https_proxy",
    "all_proxy",
    "no_proxy",
    "NOSTR_PRIVATE_KEY",
    "BUZZ_PRIVATE_KEY",
    "BUZZ_RELAY_URL",
    "BUZZ_AUTH_TAG",
    "BUZZ_SHELL",
];

/// Runs tools. An `Err` is not fatal: the model reads it as the tool's result.
#[async_trait]
pub trait Runner: Send + Sync {
    async fn run(&self, tool: &str, arguments: Value) -> Result<String, String>;
}

pub struct Tool {
    /// `<server>.<tool>`, as events name it.
    pub qualified: String,
    pub bare: String,
    pub runner: Arc<dyn Runner>,
}

/// The agent's own tools come first in both lists, and then those of its servers.
#[derive(Default)]
pub struct Toolbox {
    pub specs: Vec<ToolSpec>,
    tools: Vec<Tool>,
    own_count: usize,
    servers: Vec<ToolServer>,
    notices: Vec<String>,
    told: HashSet<String>,
}

struct ToolServer {
    name: String,
    runner: Arc<ServerRunner>,
    /// The tools that it listed last. They stay on offer while it is down, since a call starts it again.
    listed: Arc<[tool_list::Tool]>,
}

struct ServerRunner {
    server: Arc<Server>,
    was_called: AtomicBool,
}

/// Returns the launch settings for an MCP server that the client named.
pub fn launch(argv: Vec<String>, dir: &std::path::Path, set: Vec<(String, String)>) -> Launch {
    Launch { argv, dir: dir.to_owned(), inherited: TOOL_VARIABLES.map(str::to_owned).to_vec(), set }
}

impl Toolbox {
    /// Adds a tool of the agent itself, which the model sees as `source__name`.
    pub fn add(&mut self, source: &str, mut spec: ToolSpec, runner: Arc<dyn Runner>) {
        let tool = Tool { qualified: format!("{source}.{}", spec.name), bare: spec.name.clone(), runner };
        spec.name = self.free_name(source, &tool.bare);
        self.add_own(spec, tool);
    }

    fn add_own(&mut self, spec: ToolSpec, tool: Tool) {
        self.specs.insert(self.own_count, spec);
        self.tools.insert(self.own_count, tool);
        self.own_count += 1;
        self.rebuild();
    }

    /// Adds a tool of the agent itself. The model sees its name without a prefix.
    pub fn add_builtin(&mut self, spec: ToolSpec, runner: Arc<dyn Runner>) {
        let tool = Tool { qualified: format!("hookcage.{}", spec.name), bare: spec.name.clone(), runner };
        self.add_own(spec, tool);
    }

    pub fn add_server(&mut self, name: &str, server: &Arc<Server>) {
        let listed = server.running().map(|connection| connection.list.tools()).unwrap_or_default();
        let runner = Arc::new(ServerRunner { server: server.clone(), was_called: AtomicBool::new(false) });
        self.servers.push(ToolServer { name: name.to_owned(), runner, listed });
        self.rebuild();
    }

    /// Takes over the lists of the servers that have changed their tools or started again, and tells the person
    /// what is past a limit. Call this before each request to the model.
    pub async fn refresh(&mut self, person: &dyn Person) {
        let relist = async |server: &ToolServer| {
            let connection = server.runner.server.running()?;
            if server.runner.was_called.swap(false, Ordering::Relaxed) {
                connection.list.await_announcement(ANNOUNCEMENT_WAIT).await;
            }
            Some((connection.list.refresh().await, connection.list.tools()))
        };
        let mut listings = Vec::new();
        for server in &self.servers {
            listings.push(relist(server));
        }
        let listings = join_all(listings).await;
        let (mut has_changed, mut failures) = (false, Vec::new());
        for (server, listing) in self.servers.iter_mut().zip(listings) {
            let Some((outcome, tools)) = listing else { continue };
            if let Err(why) = outcome {
                let name = &server.name;
                failures.push(format!(
                    "The MCP server {name} keeps its earlier tools, since it cannot list them again: {why}"
                ));
            }
            has_changed |= !Arc::ptr_eq(&server.listed, &tools);
            server.listed = tools;
        }
        if has_changed {
            self.rebuild();
        }
        for notice in std::mem::take(&mut self.notices).into_iter().chain(failures) {
            if self.told.insert(notice.clone()) {
                person.tell(&text::one_line(&text::clip(&notice, 1000)));
            }
        }
    }

    fn rebuild(&mut self) {
        self.specs.truncate(self.own_count);
        self.tools.truncate(self.own_count);
        let servers = std::mem::take(&mut self.servers);
        let listings: Vec<_> = servers.iter().map(|server| (&*server.name, &*server.listed)).collect();
        let (offered, notices) = tool_limits::apply(&listings, self.own_count);
        for (server, specs) in servers.iter().zip(offered) {
            for mut spec in specs {
                let (qualified, bare) = (format!("{}.{}", server.name, spec.name), spec.name);
                spec.name = self.free_name(&server.name, &bare);
                self.specs.push(spec);
                self.tools.push(Tool { qualified, bare, runner: server.runner.clone() });
            }
        }
        (self.servers, self.notices) = (servers, notices);
    }

    /// Returns a name that providers accept and that no other tool has. It does not depend on the tool's place in
    /// its list, so the model's earlier calls keep their meaning when the list changes.
    fn free_name(&self, source: &str, bare: &str) -> String {
        let safe = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
        let plain: String = format!("{source}__{bare}").chars().map(safe).collect();
        let (mut name, mut attempt) = (plain.clone(), 0_u32);
        while name.len() > NAME_LIMIT || self.find(&name).is_some() {
            let mark = digest::key(&[source.as_bytes(), bare.as_bytes(), &attempt.to_le_bytes()]);
            (name, attempt) = (format!("{plain:.55}_{mark:.8}"), attempt + 1);
        }
        name
    }

    pub fn find(&self, name: &str) -> Option<&Tool> {
        self.specs.iter().zip(&self.tools).find(|(spec, _)| spec.name == name).map(|(_, tool)| tool)
    }
}

#[async_trait]
impl Runner for ServerRunner {
    async fn run(&self, tool: &str, arguments: Value) -> Result<String, String> {
        let connection = self
            .server
            .ensure_running(Duration::from_secs(5))
            .await
            .map_err(|why| format!("The tool's server is down: {why}"))?;
        self.was_called.store(true, Ordering::Relaxed);
        let result = connection.call(tool, arguments, Map::new()).await.map_err(|error| match error {
            CallError::TooLarge => format!("The tool's result is too large: its message {}.", Flaw::TooLarge),
            CallError::Gone(why) | CallError::Malformed(why) | CallError::Refused(why) => {
                format!("The tool failed: {why}")
            }
        })?;
        let ToolResult { text, structured, is_error } = result;
        let text = structured.filter(|_| text.is_empty()).map_or(text, |content| content.to_string());
        if is_error { Err(text) } else { Ok(text) }
    }
}
