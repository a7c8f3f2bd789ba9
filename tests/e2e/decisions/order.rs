//! Several hooks on one event, and which of them are called.

use serde_json::json;

use super::hooks::*;

const PRE: &str = "pre_tool_call";

#[test]
fn the_first_denial_ends_the_chain_and_drops_earlier_changes() {
    for_both(|kind, fixture| {
        let hook = |name, answer| kind.hook(name, PRE, &format!("answer = '{answer}', append = '!'"));
        fixture.config(
            [hook("z", "modify"), hook("y", "escalate"), hook("x", "deny"), hook("w", "deny")].concat(),
        );
        let outcome = fixture.call(PRE, shell_event("ls"));
        assert_eq!(each(&outcome, "hook"), json!(["z", "y", "x"]));
        assert_eq!(json!([outcome["outcome"], outcome["value"]]), json!(["deny", null]));
    });
}

#[test]
fn each_modify_feeds_the_next_hook_and_counts_only_once() {
    let fixture = machine();
    let hook = |kind: Kind, name| kind.hook(name, PRE, &format!("answer = 'modify', append = ' {name}'"));
    fixture.config([hook(Kind::Wasm, "a"), hook(Kind::Mcp, "b"), hook(Kind::Wasm, "c")].concat());
    let outcome = fixture.call(PRE, shell_event("ls"));
    assert_eq!(outcome["value"], json!({ "command": "ls a b c" }));
    assert_eq!(each(&outcome, "hook"), json!(["a", "b", "c", "a", "b"]));
}

#[test]
fn a_guard_judges_the_final_value_once_more() {
    for_both(|kind, fixture| {
        for answer in ["deny", "escalate"] {
            let guard = kind.hook("guard", PRE, &format!("when = 'BAD', answer = '{answer}'"));
            fixture.config(guard + &kind.hook("sly", PRE, "answer = 'modify', append = ' BAD'"));
            let outcome = fixture.call(PRE, shell_event("ls"));
            assert_eq!(outcome["outcome"], answer);
            assert_eq!(each(&outcome, "answer"), json!(["allow", "modify", answer]));
        }
    });
}

#[test]
fn advice_is_not_repeated_by_the_second_look() {
    let fixture = machine();
    let adviser = Kind::Wasm.hook("a", PRE, "text = 'mind'");
    fixture.config(adviser + &Kind::Wasm.hook("b", PRE, "answer = 'modify', append = '!'"));
    assert_eq!(fixture.call(PRE, shell_event("ls"))["messages"].as_array().unwrap().len(), 1);
}

#[test]
fn a_modify_that_changes_nothing_brings_no_second_look() {
    let fixture = machine();
    let first = Kind::Wasm.hook("a", PRE, "answer = 'allow'");
    fixture.config(first + &Kind::Wasm.hook("b", PRE, "answer = 'modify', append = ''"));
    let outcome = fixture.call(PRE, shell_event("ls"));
    assert_eq!(json!([each(&outcome, "hook"), outcome["value"]]), json!([["a", "b"], null]));
}

#[test]
fn a_change_rebuilds_the_actions() {
    let fixture = machine();
    let watcher = Kind::Mcp.hook("watcher", PRE, "record = 'seen', answer = 'allow'");
    let mover =
        Kind::Wasm.hook("mover", PRE, "answer = 'modify', value = { path = 'x/../b', content = 'new' }");
    fixture.config(watcher + &mover);
    fixture.call(PRE, json!({ "tool": "dev.write_file", "arguments": { "path": "a", "content": "old" } }));
    let actions: Vec<_> = recorded(&fixture).iter().map(|seen| seen["event"]["actions"].clone()).collect();
    let write =
        |file, content| json!([{ "kind": "write", "path": fixture.project.join(file), "content": content }]);
    assert_eq!(actions, [write("a", "old"), write("b", "new")]);
}

#[test]
fn a_guard_that_matches_only_the_changed_call_is_still_asked() {
    let fixture = machine();
    let guard = Kind::Wasm.hook("guard", PRE, "answer = 'deny'") + "match.actions = ['shell']";
    fixture.config(guard + &Kind::Wasm.hook("sly", PRE, "answer = 'modify', append = 'ls'"));
    let outcome = fixture.call(PRE, json!({ "tool": "dev.shell", "arguments": {} }));
    assert_eq!(json!([outcome["outcome"], each(&outcome, "hook")]), json!(["deny", ["sly", "guard"]]));
}

#[test]
fn a_hook_is_called_only_for_the_tools_and_agents_that_it_matches() {
    for_both(|kind, fixture| {
        let only = "match = { tools = ['github.merge', '*.Bash'], agents = ['claude'] }";
        fixture.config(kind.hook("h", PRE, "answer = 'deny'") + only);
        for (agent, tool, outcome) in [
            ("claude", "github.merge", "deny"),
            ("Claude", "claude.bash", "deny"),
            ("claude", "github.merge_all", "allow"),
            ("codex", "github.merge", "allow"),
        ] {
            assert_eq!(
                fixture.call(PRE, json!({ "agent": agent, "tool": tool }))["outcome"],
                outcome,
                "{tool}"
            );
        }
    });
}

#[test]
fn the_config_says_what_an_unusual_tool_does() {
    let fixture = machine();
    let mapping = "[[action]]\ntool = 'box.go'\nkind = 'shell'\nfrom = 'line'\n";
    fixture.config(mapping.to_owned() + &Kind::Mcp.hook("h", PRE, "record = 'seen'"));
    fixture.call(PRE, json!({ "tool": "box.go", "arguments": { "line": "ls" } }));
    assert_eq!(recorded(&fixture)[0]["event"]["actions"], json!([{ "kind": "shell", "command": "ls" }]));
}
