//! `approve --always` lifts exactly one call, for the hook that held it.

use serde_json::json;

use super::*;
use crate::{
    decisions::hooks::{Kind, machine},
    projects::{git, trusted, worktree},
};

#[test]
fn it_lasts_in_every_worktree_and_under_every_agent_until_it_is_revoked() {
    let fixture = trusted(NO_PIP);
    let (main, linked) = (&fixture.project, &worktree(&fixture, "../linked"));
    shell(&fixture, linked, PIP);
    let refused = fixture.run(&["approve", &last_id(&fixture), "--always"]).expect(2);
    assert_has(refused.stderr, "only at a terminal");
    assert_eq!(decision(&shell(&fixture, linked, PIP)), "deny");
    assert_has(approve_always(&fixture).expect(0).stdout, PIP);

    assert_eq!(shell(&fixture, linked, PIP), json!({}));
    assert_eq!(send_call(&fixture, "codex", main, "Bash", json!({ "command": PIP })), json!({}));
    let (id, line) = (exceptions(&fixture)[0]["id"].take(), fixture.audit().pop().unwrap());
    assert_eq!(json!([line["answer"], line["effect"], line["exception"]]), json!(["deny", "approved", id]));
    let id = id.as_str().unwrap();
    for args in [&["approve"][..], &["list"], &["list", "--json"], &["doctor"], &["why"]] {
        assert_has(fixture.run(args).stdout, id);
    }
    assert_has(fixture.run(&["call", "pre_tool_call", "--shell", PIP]).expect(0).stdout, id);

    fixture.run(&["approve", "--revoke", id]).expect(0);
    assert_eq!(decision(&shell(&fixture, main, PIP)), "deny");
    assert_has(fixture.run(&["approve", "--revoke", id]).expect(2).stderr, "no exception");
}

#[test]
fn it_covers_no_other_command_folder_argument_or_repository() {
    let fixture = Fixture::new();
    fixture.config(NO_PIP);
    let (main, other) = (&fixture.project, &fixture.root.join("other"));
    git(&fixture, main, &["init", "--quiet"]);
    git(&fixture, main, &["init", "--quiet", "../other"]);
    fixture.write("api/file", "");
    shell(&fixture, main, PIP);
    approve_always(&fixture).expect(0);
    for command in ["pip install flask evil", "pip install flask; pip install evil", "pip install flask\nls"]
    {
        assert_eq!(decision(&shell(&fixture, main, command)), "deny", "{command}");
    }
    for cwd in [other, &main.join("api")] {
        assert_eq!(decision(&shell(&fixture, cwd, PIP)), "deny", "{cwd:?}");
    }
    let with =
        |key: &str, value| send_call(&fixture, "claude", main, "Bash", json!({ "command": PIP, key: value }));
    assert_eq!(decision(&with("dangerouslyDisableSandbox", json!(true))), "deny");
    assert_eq!(decision(&with("description", json!("In other words"))), "none");
}

#[test]
fn it_is_matched_on_the_whole_call_and_stores_no_secret() {
    let mut fixture = Fixture::new();
    fixture.env("TOKEN", "hunter2-hunter2").config(format!("{NO_PIP}[secrets]\nenv = ['TOKEN']\n"));
    let padding = "x ".repeat(10_000);
    let command = |token: &str, middle| {
        format!("{PIP} hunter2-hunter2 ghp_{} {padding}{middle} {padding}", token.repeat(9))
    };
    shell(&fixture, &fixture.project, &command("Zq81", "one"));
    let shown = last_hold(&fixture)["hooks"][0]["call"].take();
    approve_always(&fixture).expect(0);
    assert_eq!(decision(&shell(&fixture, &fixture.project, &command("Zq81", "one"))), "none");
    for other in [command("Kw73", "one"), command("Zq81", "two")] {
        assert_eq!(decision(&shell(&fixture, &fixture.project, &other)), "deny");
        assert_eq!(last_hold(&fixture)["hooks"][0]["call"], shown);
    }
    for (path, bytes) in fixture.files() {
        let text = String::from_utf8_lossy(&bytes);
        assert!(!text.contains("hunter2") && !text.contains("Zq81Zq81"), "{path:?}");
    }
}

#[test]
fn one_for_a_path_covers_any_content_but_no_other_path_deletion_or_link() {
    let fixture = trusted("[[rule]]\nwrite = 'gen/**'\ndeny = 'Generated.'\n");
    let (main, linked) = (&fixture.project, &worktree(&fixture, "../linked"));
    let write = |cwd: &Path, content: &str| {
        send_call(
            &fixture,
            "claude",
            cwd,
            "Write",
            json!({ "file_path": cwd.join("gen/a"), "content": content }),
        )
    };
    let patch = |body: &str| {
        let patch = format!("*** Begin Patch\n{body}*** End Patch\n");
        send_call(&fixture, "codex", main, "apply_patch", json!({ "command": patch }))
    };
    assert_eq!(decision(&write(main, "one")), "deny");
    approve_always(&fixture).expect(0);
    assert_eq!(decision(&write(linked, "two")), "none");
    let add = |path| format!("*** Add File: {path}\n+x\n");
    assert_eq!(decision(&patch(&add("gen/a"))), "none");
    for body in [add("gen/a") + &add("gen/b"), add("gen/a/b"), "*** Delete File: gen/a\n".to_owned()] {
        assert_eq!(decision(&patch(&body)), "deny", "{body}");
    }
    std::os::unix::fs::symlink(fixture.write("gen/b", ""), main.join("gen/a")).unwrap();
    assert_eq!(decision(&write(main, "three")), "deny");
}

#[test]
fn another_hook_and_a_later_rule_still_hold_the_call() {
    let fixture = machine();
    let other = Kind::Wasm.hook("other", "pre_tool_call", "answer = 'deny'");
    fixture.config(NO_PIP);
    shell(&fixture, &fixture.project, PIP);
    approve_always(&fixture).expect(0);
    fixture.config(format!("# The rule moves.\n{NO_PIP}"));
    assert_eq!(decision(&shell(&fixture, &fixture.project, PIP)), "none");
    for more in [&*other, "[[rule]]\ncommand = 'pip install flask'\nask = 'Not that one.'\n"] {
        fixture.config(format!("{NO_PIP}{more}"));
        assert_eq!(decision(&shell(&fixture, &fixture.project, PIP)), "deny", "{more}");
    }
}

#[test]
fn one_for_a_failure_does_not_lift_what_the_mended_hook_says() {
    let fixture = machine();
    fixture.config(Kind::Wasm.hook("guard", "pre_tool_call", "answer = 'error'"));
    shell(&fixture, &fixture.project, "ls");
    approve_always(&fixture).expect(0);
    assert_eq!(decision(&shell(&fixture, &fixture.project, "ls")), "none");
    fixture.config(Kind::Wasm.hook("guard", "pre_tool_call", "answer = 'deny'"));
    assert_eq!(decision(&shell(&fixture, &fixture.project, "ls")), "deny");
}

#[test]
fn neither_an_exception_nor_a_pause_lets_a_permit_skip_the_prompt() {
    let fixture = machine();
    let guard = Kind::Wasm.hook("guard", "pre_tool_call", "answer = 'deny', when = 'secret'");
    fixture.config(format!("{guard}[[rule]]\ncommand = 'ls'\npermit = true\n"));
    assert_eq!(decision(&shell(&fixture, &fixture.project, "ls")), "allow");
    shell(&fixture, &fixture.project, "ls secret");
    approve_always(&fixture).expect(0);
    assert_eq!(decision(&shell(&fixture, &fixture.project, "ls secret")), "none");
    at_terminal(&fixture, "", &["pause", "--hook", "guard"]).expect(0);
    assert_eq!(decision(&shell(&fixture, &fixture.project, "ls secrets")), "none");
}

#[test]
fn it_answers_a_pending_approval_of_two_hooks_and_leaves_no_yes_behind() {
    let fixture = machine();
    let asking = |name| Kind::Wasm.hook(name, "pre_tool_call", "answer = 'escalate'");
    fixture.config(asking("one") + &asking("two"));
    let is_held = || crate::adapt::fire(&fixture, "gemini/BeforeTool-shell")["decision"] == "deny";
    assert!(is_held());
    let id = fixture.run(&["approve", "--json"]).json()["approvals"][0]["id"].take();
    let id = id.as_str().unwrap();
    at_terminal(&fixture, "", &["approve", id, "--always"]).expect(0);
    assert_eq!(fixture.run(&["approve", "--json"]).json()["approvals"], json!([]));
    assert!(!is_held() && !is_held());
    fixture.run(&["approve", id, "--revoke"]).expect(0);
    assert!(exceptions(&fixture).is_empty() && is_held());
}

#[test]
fn a_damaged_exception_lifts_nothing() {
    let fixture = Fixture::new();
    fixture.config(NO_PIP);
    shell(&fixture, &fixture.project, PIP);
    approve_always(&fixture).expect(0);
    let stored = files_below(&fixture.home.join("exceptions")).remove(0);
    for text in [fixture.read(&stored).replace(r#""version":1"#, r#""version":2"#), String::new()] {
        fixture.write(&stored, text);
        assert_eq!(decision(&shell(&fixture, &fixture.project, PIP)), "deny");
    }
}

#[test]
fn protect_paths_keeps_the_agent_from_the_commands_and_their_stores() {
    let fixture = Fixture::new();
    fixture.config("[[hook]]\nuse = 'builtin:protect-paths'\n");
    let stores = ["exceptions", "holds", "paused-hooks"]
        .map(|name| format!("cp x {}/{name}/", fixture.home.display()));
    let commands = ["hookcage approve 3fa9c21b --always", "hookcage pause --hook protect-paths"];
    for command in stores.iter().map(String::as_str).chain(commands) {
        assert_eq!(decision(&shell(&fixture, &fixture.project, command)), "deny", "{command}");
    }
    assert_eq!(decision(&shell(&fixture, &fixture.project, "hookcage why")), "none");
}
