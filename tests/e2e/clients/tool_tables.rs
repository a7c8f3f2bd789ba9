//! The tables of built-in tools, against the tools that each client declares and sends to its model.

#[expect(dead_code, reason = "no client has the tools of MCP servers")]
#[path = "../../../src/types/action/tables.rs"]
mod tables;

use std::fs;

use serde_json::Value;

use crate::support::*;
use tables::{AGENTS, BUILT_IN, Use};

struct Tool {
    name: String,
    /// The names of its arguments, with a dot for a nested one.
    arguments: Vec<String>,
}

fn tool(name: &str, arguments: &[&str]) -> Tool {
    Tool { name: name.to_owned(), arguments: arguments.iter().map(|name| (*name).to_owned()).collect() }
}

fn arguments_of(tool_use: Use) -> Vec<&'static str> {
    use Use::*;
    match tool_use {
        Patch | Other => vec![],
        Search(one, two) | Write(one, two) | Edit(one, two) | Move(one, two) | Copy(one, two) => {
            vec![one, two]
        }
        WorkIn(key) | Run(key) | Type(key) | Read(key) | Upload(key) | ReadGlobs(key) | List(key) => {
            vec![key]
        }
        Editor(key) | SaveIn(key) | Delete(key) | Fetch(key) | FetchEach(key) | Image(key) => vec![key],
        Resource(key) | Todo(key) => vec![key],
    }
}

/// Returns a sentence for each way in which a client's table differs from its tools.
fn differences(client: &str, tools: &[Tool]) -> Vec<String> {
    let table = BUILT_IN[AGENTS.iter().position(|agent| *agent == client).unwrap()];
    let mut found = Vec::new();
    for Tool { name, arguments } in tools {
        let has = |key: &&str| arguments.iter().any(|argument| argument == key);
        match table.uses(name) {
            None => found.push(format!("{name} is not in the table")),
            Some([]) => {
                let telling = ["command", "cmd", "file_path"].into_iter().filter(has);
                found.extend(telling.map(|key| format!("{name} has no action, but takes {key}")));
            }
            Some(uses) => {
                let missing = uses.iter().copied().flat_map(arguments_of).filter(|key| !has(key));
                found.extend(missing.map(|key| format!("{name} does not take {key}")));
            }
        }
    }
    found
}

/// `expected` names tools that show that each source of `tools` was read.
#[track_caller]
fn assert_table_fits(client: &str, tools: &[Tool], expected: &[&str]) {
    for name in expected {
        assert!(tools.iter().any(|tool| tool.name == *name), "{client} has no tool {name}");
    }
    assert_eq!(differences(client, tools), [""; 0], "mend {client}'s table in src/types/action/tables.rs");
}

/// Runs a client for one turn, and returns the tools that its model is offered.
fn offered(fixture: &Fixture, client: &str, flags: &[&str]) -> Vec<Tool> {
    let mut command = fixture.program("python3");
    command.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/clients/drive.py")).arg(client);
    command.arg("--project").arg(&fixture.project).arg("--script").arg(fixture.write("script.json", "[]"));
    command.arg("--home").arg(&fixture.root).arg("--bin").arg(client_packages().join(".bin")).args(flags);
    let mut tools = Vec::new();
    for line in Run::of(&mut command, "").expect(0).stdout.lines() {
        let body = &serde_json::from_str::<Value>(line).unwrap()["body"];
        collect(&body["tools"], "", &mut tools);
        // Codex sends its newer models their tools as the first item of the conversation.
        collect(&body["input"][0]["tools"], "", &mut tools);
    }
    tools
}

fn collect(list: &Value, namespace: &str, tools: &mut Vec<Tool>) {
    for item in list.as_array().into_iter().flatten() {
        let name = item["name"].as_str().or(item["type"].as_str()).unwrap_or_default();
        if item["type"] == "namespace" {
            collect(&item["tools"], if name == "functions" { "" } else { name }, tools);
        } else if item["functionDeclarations"].is_array() {
            collect(&item["functionDeclarations"], "", tools);
        } else {
            let schemas = ["input_schema", "parameters", "parametersJsonSchema"].map(|key| &item[key]);
            let arguments = schemas.into_iter().flat_map(properties).collect();
            tools.push(Tool { name: format!("{namespace}{name}"), arguments });
            // The description of Codex's `exec` declares the tools that its script may call.
            for declaration in
                item["description"].as_str().unwrap_or_default().split("declare const tools: { ").skip(1)
            {
                let (name, rest) = declaration.split_once('(').unwrap();
                let arguments = fields(rest.split("): Promise").next().unwrap());
                tools.push(Tool { name: name.replace("__", ""), arguments });
            }
        }
    }
}

fn properties(schema: &Value) -> Vec<String> {
    let mut names = Vec::new();
    for (name, inner) in schema["properties"].as_object().into_iter().flatten() {
        names.push(name.clone());
        names.extend(properties(inner).iter().map(|inner| format!("{name}.{inner}")));
    }
    names
}

/// Returns the fields in the body of a TypeScript type that is indented by two spaces.
fn fields(body: &str) -> Vec<String> {
    let (mut names, mut outer) = (Vec::new(), "");
    for line in body.lines().filter(|line| !line.trim_start().starts_with(['/', '*'])) {
        let Some((name, _)) = line.split_once(':') else { continue };
        let name = name.trim().trim_end_matches('?');
        if line.starts_with("    ") {
            names.push(format!("{outer}.{name}"));
        } else {
            names.push(name.to_owned());
            outer = name;
        }
    }
    names
}

#[test]
fn a_new_tool_and_a_renamed_argument_are_both_differences() {
    let tools = [
        tool("Novel", &[]),
        tool("Bash", &["cmd"]),
        tool("Agent", &["command"]),
        tool("Read", &["file_path"]),
    ];
    let expected =
        ["Novel is not in the table", "Bash does not take command", "Agent has no action, but takes command"];
    assert_eq!(differences("claude", &tools), expected);
}

#[test]
#[ignore = "needs the clients"]
fn claude_s_table_has_every_tool_of_its_type_definitions_and_its_requests() {
    let fixture = Fixture::new();
    let mut tools = offered(&fixture, "claude", &[]);
    let all = [
        "--env=ENABLE_TOOL_SEARCH=false",
        "--env=CLAUDE_CODE_USE_POWERSHELL_TOOL=1",
        "--arg=--allowedTools=Grep,Glob",
    ];
    tools.extend(offered(&fixture, "claude", &all));
    let types =
        fs::read_to_string(client_packages().join("@anthropic-ai/claude-code/sdk-tools.d.ts")).unwrap();
    for interface in types.split("\nexport interface ").skip(1) {
        let (name, body) = interface.split_once(' ').unwrap();
        let name = match name.strip_suffix("Input") {
            None | Some("Mcp") => continue,
            Some(name) if name.contains("McpResource") => format!("{name}Tool"),
            Some(name) => name.trim_start_matches("File").to_owned(),
        };
        tools.push(Tool { name, arguments: fields(body.split("\n}").next().unwrap()) });
    }
    assert_table_fits("claude", &tools, &["ToolSearch", "PowerShell", "Monitor", "Artifact", "TodoWrite"]);
}

#[test]
#[ignore = "needs the clients"]
fn codex_s_table_has_every_tool_that_it_offers_its_models() {
    let fixture = Fixture::new();
    let mut tools = offered(&fixture, "codex", &[]);
    tools.extend(offered(&fixture, "codex", &["--arg=--model=gpt-6.3-astra"]));
    let features = "multi_agent_v2 agent_message_board multi_env_copy_file deferred_executor token_budget context_management";
    let flags: Vec<String> = features.split(' ').map(|feature| format!("--arg=--enable={feature}")).collect();
    tools.extend(offered(&fixture, "codex", &Vec::from_iter(flags.iter().map(String::as_str))));
    assert_table_fits("codex", &tools, &["exec_command", "exec", "clockcurr_time", "multi_env_copy_file"]);
}

#[test]
#[ignore = "needs the clients"]
fn gemini_s_table_has_every_tool_of_its_source_and_its_requests() {
    let mut tools = offered(&Fixture::new(), "gemini", &[]);
    let chunks = fs::read_dir(client_packages().join("@google/gemini-cli/bundle")).unwrap().flatten();
    let mut sources = chunks.filter_map(|chunk| fs::read_to_string(chunk.path()).ok());
    let start = "\nvar ALL_BUILTIN_TOOL_NAMES = [";
    let source = sources.find(|source| source.contains(start)).unwrap();
    let constants =
        source.lines().filter_map(|line| line.strip_prefix("var ")?.strip_suffix("\";")?.split_once(" = \""));
    let constants: Vec<(&str, &str)> = constants.collect();
    for constant in source.split_once(start).unwrap().1.split(']').next().unwrap().split(',') {
        let (_, name) = constants.iter().find(|(name, _)| *name == constant.trim()).unwrap();
        // The constants for a tool's arguments begin as its own does, but may leave out its last word.
        let stem = constant.trim().trim_end_matches("_TOOL_NAME");
        let own = constants
            .iter()
            .filter(|(key, _)| key.split_once("_PARAM_").is_some_and(|(of, _)| stem.starts_with(of)));
        let mut arguments: Vec<&str> = own.map(|(_, value)| *value).collect();
        // This one schema is written without constants.
        if let Some((_, schema)) =
            source.split_once("name: READ_MCP_RESOURCE_TOOL_NAME,").filter(|_| *name == "read_mcp_resource")
        {
            arguments.extend(
                schema.split_once("properties: {").and_then(|(_, rest)| rest.trim_start().split(':').next()),
            );
        }
        if !tools.iter().any(|tool| tool.name == *name) {
            tools.push(tool(name, &arguments));
        }
    }
    assert_table_fits("gemini", &tools, &["read_background_output", "read_many_files", "tracker_visualize"]);
}

#[test]
#[ignore = "needs the clients"]
fn copilot_s_table_has_every_tool_that_it_offers_its_models() {
    let fixture = Fixture::new();
    let autopilot = ["--arg=--experimental", "--arg=--autopilot", "--arg=--max-autopilot-continues=1"];
    let mut tools = offered(&fixture, "copilot", &autopilot);
    tools.extend(offered(&fixture, "copilot", &["--env=COPILOT_MODEL=gpt-5.5"]));
    assert_table_fits("copilot", &tools, &["grep", "create", "task_complete", "rg", "apply_patch"]);
}

#[test]
#[ignore = "needs the clients"]
fn opencode_s_table_has_every_tool_that_it_offers_its_models() {
    let fixture = Fixture::new();
    let mut tools = offered(&fixture, "opencode", &["--env=OPENCODE_EXPERIMENTAL=true"]);
    tools.extend(offered(&fixture, "opencode", &["--arg=--model=mock/gpt-5"]));
    // This `command` is the name of the slash command that started the task.
    for task in tools.iter_mut().filter(|tool| tool.name == "task") {
        task.arguments.retain(|argument| argument != "command");
    }
    assert_table_fits("opencode", &tools, &["edit", "lsp", "websearch", "apply_patch"]);
}

#[test]
#[ignore = "needs the clients"]
fn pi_s_table_has_every_tool_of_its_documentation() {
    let docs = client_packages().join("@earendil-works/pi-coding-agent/docs/settings.md");
    let docs = fs::read_to_string(docs).unwrap();
    let line = docs.lines().find(|line| line.starts_with("Available built-in tools are")).unwrap();
    let names = line.split('`').skip(1).step_by(2).filter(|name| *name != "defaultTools");
    let names = format!("--arg={}", Vec::from_iter(names).join(","));
    let tools = offered(&Fixture::new(), "pi", &["--arg=--tools", &names]);
    assert_table_fits("pi", &tools, &["bash", "grep", "find", "ls", "codemode"]);
}
