//! Tells the calls that may have changed what the tests see from those that only look.

use hookcage_sdk::{Action, Event};

/// The agents' own tools that have no action and change no file. A tool that starts a subagent is among them only if
/// the subagent's calls reach hooks as the session's own.
const HARMLESS_TOOLS: [(&str, &str); 6] = [
    (
        "claude",
        "Agent Task AskUserQuestion CronList EnterPlanMode ExitPlanMode ListAgents ListMcpResourcesTool \
         ReadMcpResourceTool LSP Skill TaskCreate TaskGet TaskList TaskOutput TaskUpdate ToolSearch WebSearch",
    ),
    (
        "codex",
        "clockcurr_time clocksleep collaborationspawn_agent collaborationwait_agent get_context_remaining \
         list_mcp_resource_templates list_mcp_resources read_mcp_resource request_user_input spawn_agent tool_search \
         wait web_search",
    ),
    (
        "gemini",
        "activate_skill ask_user enter_plan_mode exit_plan_mode get_internal_docs google_web_search \
         list_background_processes list_mcp_resources read_mcp_resource tracker_add_dependency tracker_create_task \
         tracker_get_task tracker_list_tasks tracker_update_task tracker_visualize update_topic",
    ),
    (
        "copilot",
        "ask_user exit_plan_mode fetch_copilot_cli_documentation list_agents list_bash report_intent \
         session_store_sql skill sql task_complete update_todo web_search",
    ),
    (
        "opencode",
        "invalid list_mcp_resource_templates list_mcp_resources plan_exit question read_mcp_resource skill task \
         websearch",
    ),
    ("pi", "list_mcp_resource_templates list_mcp_resources read_mcp_resource tool_search"),
];

/// The programs that write nothing, whatever their arguments.
const LOOKING: &str = "sleep wait true false : test [ cd pwd ls cat head tail wc grep egrep fgrep rg echo printf \
    date stat du df diff cmp which type ps nl cut tr tac column jq file basename dirname realpath readlink uname whoami";
const LOOKING_IN_GIT: &str = "status diff log show blame grep shortlog describe ls-files ls-tree rev-parse rev-list cat-file merge-base";

/// The redirections that write to no file.
const DISCARDING: [&str; 5] = ["2>&1", "2>/dev/null", "2> /dev/null", ">/dev/null", "> /dev/null"];

pub fn may_write(event: &Event) -> bool {
    event.actions.iter().any(|action| match action {
        Action::Read { .. } | Action::Fetch { .. } | Action::Todo { .. } => false,
        Action::Write { .. } | Action::Edit { .. } | Action::Delete { .. } => !event.failed,
        Action::Shell { command, .. } => !only_looks(command),
        _ => !is_harmless(&event.tool),
    })
}

fn is_among(word: &str, list: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

fn is_harmless(tool: &str) -> bool {
    let (source, name) = tool.split_once('.').unwrap_or_default();
    HARMLESS_TOOLS.iter().any(|(agent, names)| *agent == source && is_among(name, names))
}

/// Any syntax beyond quotes, lists and pipes counts as writing.
fn only_looks(command: &str) -> bool {
    let command = DISCARDING.iter().fold(command.to_owned(), |command, part| command.replace(part, " "));
    let (mut words, mut word, mut quote) = (Vec::new(), String::new(), None);
    let mut chars = command.chars().chain(['\n']).peekable();
    while let Some(c) = chars.next() {
        match (quote, c) {
            (Some(open), _) if c == open => quote = None,
            (Some('\''), _) => word.push(c),
            (_, '\\') => word.extend(chars.next()),
            (_, '`') | (None, '>' | '(' | '#') => return false,
            (_, '$') if matches!(chars.peek(), Some('(' | '\'')) => return false,
            (None, '\'' | '"') => quote = Some(c),
            (None, ' ' | '\t' | ';' | '&' | '|' | '\n') => {
                words.extend(Some(std::mem::take(&mut word)).filter(|word| !word.is_empty()));
                if !matches!(c, ' ' | '\t') && !looks(&std::mem::take(&mut words)) {
                    return false;
                }
            }
            _ => word.push(c),
        }
    }
    words.is_empty() && word.is_empty()
}

fn looks(words: &[String]) -> bool {
    let words = Vec::from_iter(words.iter().map(String::as_str).filter(|word| *word != "--no-pager"));
    let has_option =
        |starts: &[&str]| words.iter().any(|word| starts.iter().any(|start| word.starts_with(start)));
    let has_letter = |letter| words.iter().any(|word| word.starts_with('-') && word.contains(letter));
    match words[..] {
        [] | ["uniq"] | ["uniq", "-c"] => true,
        _ if has_option(&["--output", "--pre="]) || words.contains(&"--pre") => false,
        ["git", "branch" | "remote", ref options @ ..] => {
            options.iter().all(|option| is_among(option, "-a -r -v -vv --all --list --show-current"))
        }
        ["git", "-C", _, subcommand, ..] | ["git", subcommand, ..] => is_among(subcommand, LOOKING_IN_GIT),
        ["find", ..] => !has_option(&["-delete", "-exec", "-ok", "-fprint", "-fls"]),
        ["sort" | "tree", ..] => !has_letter('o'),
        ["sed", "-n", lines, ref files @ ..] => {
            lines.chars().all(|c| c.is_ascii_digit() || ",;$p ".contains(c))
                && !files.iter().any(|file| file.starts_with('-'))
        }
        [program, ..] => is_among(program, LOOKING),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_usual_ways_to_read_code_only_look() {
        for command in [
            "git status 2>&1 | head; ls",
            "nl -ba src/a.rs | sed -n '1,200p'",
            r#"grep -rnE "fn (a|b)\(.*-> " src 2>/dev/null"#,
            "find . -name '*.py' | sort | uniq -c",
            "git --no-pager log --pretty=oneline && git -C api diff && git branch -a",
        ] {
            assert!(only_looks(command), "{command}");
        }
    }

    #[test]
    fn what_may_write_or_cannot_be_read_does_not() {
        for command in [
            "ls; npm ci",
            "echo a > b",
            "echo \"$(touch a)\"",
            "echo 'a' `touch a`",
            "echo 'never closed; touch a",
            "ls # it's\ntouch a # it's",
            "sed -n 1p -i a",
            "sed -n 'w b' a",
            "find . -delete",
            "sort -uo a a",
            "git diff --pretty --output=a",
            "git branch -D a",
        ] {
            assert!(!only_looks(command), "{command}");
        }
    }
}
