//! Checks the parameters of the client's requests, and converts them for the agent.

use std::path::Path;

use agent_client_protocol::{Error, v1::schema as acp};

use crate::{
    agent::toolbox,
    mcp::{child::Launch, wire::code},
    types::quantity::Size,
};

/// The most bytes of a client's system prompt, which no compaction can shrink.
const SYSTEM_PROMPT_LIMIT: usize = 512 * 1024;

pub fn invalid(message: impl Into<String>) -> Error {
    Error::new(code::INVALID_PARAMS, message)
}

pub fn servers(
    servers: Vec<acp::McpServer>,
    cwd: &Path,
    limit: usize,
) -> Result<Vec<(String, Launch)>, Error> {
    if servers.len() > limit {
        return Err(invalid(format!(
            "too many MCP servers: a session may have {limit}, unless HOOKCAGE_MAX_MCP_SERVERS raises the limit"
        )));
    }
    let mut launches = Vec::new();
    for server in servers {
        let acp::McpServer::Stdio(server) = server else {
            return Err(invalid("only stdio MCP servers are supported"));
        };
        if launches.iter().any(|(name, _)| *name == server.name) {
            return Err(invalid(format!("two MCP servers are named {}; rename one", server.name)));
        }
        let argv =
            std::iter::once(server.command.to_string_lossy().into_owned()).chain(server.args).collect();
        let set = server.env.into_iter().map(|variable| (variable.name, variable.value)).collect();
        launches.push((server.name, toolbox::launch(argv, cwd, set)));
    }
    Ok(launches)
}

/// Combines the client's system prompt with the agent's own. Returns `None` if the agent's own stays as it is.
pub fn system_prompt(prompt: Option<acp::SystemPrompt>, own: &str) -> Result<Option<String>, Error> {
    let Some(prompt) = prompt else { return Ok(None) };
    let text = |block| match block {
        acp::ContentBlock::Text(block) => Ok(block.text),
        _ => Err(invalid("unsupported content block: systemPrompt may hold only text")),
    };
    let text = prompt.content.into_iter().map(text).collect::<Result<Vec<_>, _>>()?.join("\n\n");
    if text.len() > SYSTEM_PROMPT_LIMIT {
        return Err(invalid(format!("systemPrompt is larger than {}", Size(SYSTEM_PROMPT_LIMIT as u64))));
    }
    let is_blank = text.trim().is_empty();
    let combined = match prompt.mode {
        acp::SystemPromptMode::Append => format!("{own}\n\n{text}"),
        acp::SystemPromptMode::Override => text,
        _ => return Err(invalid("the mode of systemPrompt must be `append` or `override`")),
    };
    Ok((!is_blank).then_some(combined))
}

pub fn prompt_text(blocks: Vec<acp::ContentBlock>) -> Result<String, Error> {
    let text = |block| match block {
        acp::ContentBlock::Text(block) => Ok(block.text),
        acp::ContentBlock::ResourceLink(link) => Ok(link.uri),
        acp::ContentBlock::Resource(acp::EmbeddedResource {
            resource: acp::EmbeddedResourceResource::TextResourceContents(file),
            ..
        }) => Ok(format!("{}:\n{}", file.uri, file.text)),
        _ => Err(invalid(
            "unsupported content block: a prompt may hold text and links, but no images or sound",
        )),
    };
    let joined = blocks.into_iter().map(text).collect::<Result<Vec<_>, _>>()?.join("\n");
    if joined.trim().is_empty() { Err(invalid("the prompt is empty")) } else { Ok(joined) }
}
