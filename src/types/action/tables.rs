//! Lists each agent's built-in tools, and the usual tools of MCP servers, with what their arguments mean.
//!
//! `tests/e2e/clients/tool_tables.rs` includes this file to compare it with the clients, so it imports nothing.

use Use::*;

/// What a tool does with an argument. Each string is an argument's name, with a dot for a nested one.
#[derive(Clone, Copy, Debug)]
pub enum Use {
    /// Works in this folder instead of the event's.
    WorkIn(&'static str),
    /// Runs a command.
    Run(&'static str),
    /// Types keys into a shell that is running.
    Type(&'static str),
    Read(&'static str),
    /// Reads this argument's files, in a tool whose other paths are not local.
    Upload(&'static str),
    /// Reads the files that match globs.
    ReadGlobs(&'static str),
    /// Searches the files that match the second argument, in the folders of the first.
    Search(&'static str, &'static str),
    /// Lists the names in folders.
    List(&'static str),
    /// Replaces a file with the second argument's text.
    Write(&'static str, &'static str),
    /// Puts the second argument's text into a file.
    Edit(&'static str, &'static str),
    /// Views, creates or edits a file, as the `command` argument says.
    Editor(&'static str),
    /// Saves a file under a name of the tool's choice in this folder.
    SaveIn(&'static str),
    Delete(&'static str),
    /// Moves a file. That also counts as a read, because the file can be read under its new name.
    Move(&'static str, &'static str),
    Copy(&'static str, &'static str),
    /// Applies the patch that is the call's text.
    Patch,
    Fetch(&'static str),
    /// Fetches each URL in a text.
    FetchEach(&'static str),
    /// Shows an image, from a file or a URL.
    Image(&'static str),
    /// Reads an MCP resource, which may be a local file.
    Resource(&'static str),
    Todo(&'static str),
    /// Also does something for which there is no kind of action.
    Other,
}

pub struct Table {
    pub mapped: &'static [(&'static str, &'static [Use])],
    /// The tools that neither read, write, search nor run, separated by spaces.
    pub without_action: &'static str,
}

impl Table {
    /// Returns a tool's uses, which are empty for a tool without an action.
    pub fn uses(&self, name: &str) -> Option<&'static [Use]> {
        if let Some((_, uses)) = self.mapped.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)) {
            return Some(uses);
        }
        self.without_action.split_whitespace().any(|known| known.eq_ignore_ascii_case(name)).then_some(&[])
    }
}

/// The sources that are agents. Their built-in tools have short names such as `read`, which could mean
/// something else on an MCP server.
pub const AGENTS: [&str; 7] = ["claude", "codex", "gemini", "copilot", "cursor", "opencode", "pi"];

/// The table of each of `AGENTS`.
pub const BUILT_IN: [&Table; AGENTS.len()] = [&CLAUDE, &CODEX, &GEMINI, &COPILOT, &CURSOR, &OPENCODE, &PI];

const CLAUDE: Table = Table {
    mapped: &[
        ("Bash", &[Run("command")]),
        ("PowerShell", &[Run("command")]),
        ("Monitor", &[Run("command"), Fetch("ws.url")]),
        ("Read", &[Read("file_path")]),
        ("Grep", &[Search("path", "glob")]),
        ("Glob", &[List("path")]),
        ("Write", &[Write("file_path", "content")]),
        ("Edit", &[Edit("file_path", "new_string")]),
        ("MultiEdit", &[Edit("file_path", "new_string")]),
        ("NotebookEdit", &[Edit("notebook_path", "new_source")]),
        ("WebFetch", &[Fetch("url")]),
        ("TodoWrite", &[Todo("todos")]),
        ("ReadMcpResourceTool", &[Resource("uri")]),
        ("ReadMcpResourceDirTool", &[Resource("uri")]),
        ("Artifact", &[Upload("file_path"), Upload("file_paths"), SaveIn("out_dir"), Other]),
        ("Projects", &[Upload("local_path"), Other]),
        ("Workflow", &[Upload("scriptPath"), Other]),
    ],
    without_action: "Agent AskUserQuestion CronCreate CronDelete CronList DeferredToolPlaceholder EnterPlanMode \
        EnterWorktree ExitPlanMode ExitWorktree ListAgents ListMcpResourcesTool OfferChromeSetup ProposeGoal \
        ProposeSkills PushNotification ReadNotifications RefreshMcpTools RemoteTrigger ReportFindings \
        ScheduleWakeup SendMessage ShowOnboardingRolePicker Skill Task TaskCreate TaskGet TaskList TaskStop \
        TaskUpdate ToolSearch WebSearch",
};

/// Hooks get a tool of a namespace under both names with nothing between them. The script of `exec` can only
/// call other tools, and each of those calls reaches the hooks.
const CODEX: Table = Table {
    mapped: &[
        // Hooks get `exec_command` under this name, with its folder as the event's.
        ("Bash", &[Run("command")]),
        ("exec_command", &[WorkIn("workdir"), Run("cmd")]),
        ("write_stdin", &[Type("chars")]),
        ("apply_patch", &[Patch]),
        ("view_image", &[Image("path")]),
        ("multi_env_copy_file", &[Copy("source_path", "target_path")]),
        ("read_mcp_resource", &[Resource("uri")]),
        ("update_plan", &[Todo("plan")]),
    ],
    without_action: "clockcurr_time clocksleep collaborationcreate_channel collaborationfollowup_task \
        collaborationget_channels collaborationinterrupt_agent collaborationlist_agent_models \
        collaborationlist_agents collaborationlist_threads collaborationpost collaborationread_post \
        collaborationread_thread collaborationsearch_posts collaborationsend_message collaborationspawn_agent \
        collaborationsubscribe collaborationunsubscribe collaborationwait_agent exec get_context_remaining \
        list_agent_models list_mcp_resource_templates list_mcp_resources new_context request_permissions \
        request_user_input request_user_input_async send_message_to_user_async send_user_message_async \
        spawn_agent tool_search wait wait_for_environment web_search",
};

const GEMINI: Table = Table {
    mapped: &[
        ("run_shell_command", &[WorkIn("dir_path"), Run("command")]),
        ("read_file", &[Read("file_path")]),
        ("read_many_files", &[ReadGlobs("include")]),
        ("grep_search", &[Search("dir_path", "include_pattern")]),
        ("search_file_content", &[Search("dir_path", "include_pattern")]),
        ("glob", &[List("dir_path")]),
        ("list_directory", &[List("dir_path")]),
        ("write_file", &[Write("file_path", "content")]),
        ("replace", &[Edit("file_path", "new_string")]),
        ("web_fetch", &[FetchEach("prompt")]),
        ("write_todos", &[Todo("todos")]),
        ("read_mcp_resource", &[Resource("uri")]),
    ],
    without_action: "activate_skill ask_user complete_task enter_plan_mode exit_plan_mode get_internal_docs \
        google_web_search invoke_agent list_background_processes list_mcp_resources read_background_output \
        tracker_add_dependency tracker_create_task tracker_get_task tracker_list_tasks tracker_update_task \
        tracker_visualize update_topic",
};

const COPILOT: Table = Table {
    mapped: &[
        ("bash", &[Run("command")]),
        ("powershell", &[Run("command")]),
        ("local_shell", &[Run("command")]),
        ("write_bash", &[Type("input")]),
        ("write_powershell", &[Type("input")]),
        ("view", &[Read("path")]),
        ("grep", &[Search("paths", "glob")]),
        ("rg", &[Search("paths", "glob")]),
        ("glob", &[List("paths")]),
        ("create", &[Write("path", "file_text")]),
        ("edit", &[Edit("path", "new_str")]),
        ("str_replace_editor", &[Editor("path")]),
        ("apply_patch", &[Patch]),
        ("web_fetch", &[Fetch("url")]),
    ],
    without_action: "ask_user exit_plan_mode fetch_copilot_cli_documentation list_agents list_bash \
        list_powershell read_agent read_bash read_powershell session_store_sql skill sql stop_bash \
        stop_powershell task task_complete update_todo web_search write_agent",
};

const CURSOR: Table = Table {
    mapped: &[
        ("Shell", &[WorkIn("working_directory"), WorkIn("cwd"), Run("command")]),
        ("StrReplace", &[Edit("path", "new_string")]),
        ("Delete", &[Delete("path")]),
    ],
    without_action: "",
};

/// The script of `execute` can only call MCP tools, and each of those calls reaches the hooks.
const OPENCODE: Table = Table {
    mapped: &[
        ("bash", &[WorkIn("workdir"), Run("command")]),
        ("read", &[Read("filePath")]),
        ("lsp", &[Read("filePath")]),
        ("grep", &[Search("path", "include")]),
        ("glob", &[List("path")]),
        ("write", &[Write("filePath", "content")]),
        ("edit", &[Edit("filePath", "newString")]),
        ("apply_patch", &[Patch]),
        ("webfetch", &[Fetch("url")]),
        ("todowrite", &[Todo("todos")]),
        ("read_mcp_resource", &[Resource("uri")]),
    ],
    without_action: "execute invalid list_mcp_resource_templates list_mcp_resources plan_exit question skill task \
        websearch",
};

/// The script of `codemode` can only call other tools, and each of those calls reaches the hooks.
const PI: Table = Table {
    mapped: &[
        ("bash", &[Run("command")]),
        ("powershell", &[Run("command")]),
        ("read", &[Read("path")]),
        ("grep", &[Search("path", "glob")]),
        ("find", &[List("path")]),
        ("ls", &[List("path")]),
        ("write", &[Write("path", "content")]),
        ("edit", &[Edit("path", "edits")]),
        ("read_mcp_resource", &[Resource("uri")]),
    ],
    without_action: "codemode list_mcp_resource_templates list_mcp_resources tool_search",
};

const SHELL: &[Use] = &[Run("command")];

/// The names that MCP servers usually give these tools.
pub const MCP: Table = Table {
    mapped: &[
        ("shell", SHELL),
        ("bash", SHELL),
        ("execute", SHELL),
        ("execute_command", SHELL),
        ("run_command", SHELL),
        ("read_file", &[Read("path")]),
        ("read_text_file", &[Read("path")]),
        ("read_media_file", &[Read("path")]),
        ("read_multiple_files", &[Read("paths")]),
        ("view_image", &[Image("source"), Image("path")]),
        ("write_file", &[Write("path", "content")]),
        ("create_file", &[Write("path", "content")]),
        ("str_replace", &[Edit("path", "new_str")]),
        ("edit_file", &[Edit("path", "new_str")]),
        ("delete_file", &[Delete("path")]),
        ("move_file", &[Move("source", "destination")]),
        ("apply_patch", &[Patch]),
        ("fetch", &[FetchEach("prompt")]),
        ("todo", &[Todo("todos"), Todo("plan")]),
        // `serve` gives hooks this request as a call.
        ("resources/read", &[Resource("uri")]),
    ],
    without_action: "",
};
