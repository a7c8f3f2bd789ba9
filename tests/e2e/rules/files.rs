//! Rules on files: links, `advise_file`, and large writes.

use std::os::unix::fs::symlink;

use super::*;

#[test]
fn a_path_is_held_under_each_name_that_a_link_gives_it() {
    let fixture = own("[[rule]]\nwrite = ['src/gen/**', 'out/**']\ndeny = 'Generated.'\n");
    let (root, claude) = (&fixture.project, Claude::new(&fixture));
    fixture.write("src/gen/a", "");
    fixture.write("build/x/a", "");
    symlink("src/gen", root.join("short")).unwrap();
    symlink("build/x", root.join("out")).unwrap();
    for path in ["short/a", "build/x/a"] {
        let answers = [claude.write(root, path), claude.shell(root, &format!("echo x >> {path}"))];
        assert_eq!(answers.each_ref().map(decision), ["deny", "deny"], "{path}");
    }
    assert_eq!(claude.shell(root, "rm short; touch build/a"), json!({}));
}

#[test]
fn a_permit_covers_a_whole_call_and_no_path_that_a_link_leads_out_of() {
    let rules =
        "[[rule]]\ncommand = ['git log', 'cd']\npermit = true\n[[rule]]\nwrite = 'docs/**'\npermit = true\n";
    let fixture = own(rules);
    let (root, claude) = (&fixture.project, Claude::new(&fixture));
    fixture.write("docs/a.md", "");
    symlink(&fixture.home, root.join("docs/store")).unwrap();
    symlink(fixture.root.join("not-yet"), root.join("docs/dangling")).unwrap();
    let permitted = [
        claude.shell(root, "git log > docs/log.txt"),
        claude.shell(root, "cd docs && git log"),
        claude.write(root, "docs/b.md"),
    ];
    assert_eq!(permitted.each_ref().map(decision), ["allow"; 3]);
    for path in ["docs/store/a", "docs/dangling", "docs/store/../a.md", "src/a"] {
        let answers = [claude.write(root, path), claude.shell(root, &format!("git log > '{path}'"))];
        assert_eq!(answers, [json!({}), json!({})], "{path}");
    }
    for command in ["git log; ls", "cd docs/store && git log", "git log '", "git log > do\"cs/sto\"re/a"] {
        assert_eq!(claude.shell(root, command), json!({}), "{command}");
    }
}

#[test]
fn an_advise_file_is_never_a_secret_or_outside_and_never_holds_a_call() {
    let rule = |file| format!("[[rule]]\ncommand = 'ls'\nadvise_file = '{file}'\n");
    let files =
        ["linked.md", "secret.md", "outside.md", ".env", "listed.txt", "gone.md", "wide.md", "../private.md"];
    let fixture = trusted(&format!("secrets.files = ['listed.txt']\n{NO_PIP}{}", files.map(rule).concat()));
    let (root, claude) = (&fixture.project, Claude::new(&fixture));
    fixture.write("docs/[real].md", "Use tabs.");
    fixture.write("wide.md", b"\xff\xfeH\0i\0");
    for file in [".env", "listed.txt", "../private.md"] {
        fixture.write(file, "canary text\nA=b");
    }
    for (link, target) in
        [("linked.md", "docs/[real].md"), ("secret.md", ".env"), ("outside.md", "../private.md")]
    {
        symlink(target, root.join(link)).unwrap();
    }
    let answer = claude.shell(root, "ls");
    assert_eq!(decision(&answer), "none");
    assert_has(&answer["hookSpecificOutput"], "Use tabs.");
    assert_lacks(&answer, "A=b");
    assert_eq!(
        answer["systemMessage"].to_string().matches("this rule gives no advice").count(),
        files.len() - 1
    );
}

#[test]
fn one_s_own_advise_file_may_be_missing_from_a_project() {
    let fixture = own("[[rule]]\nevent = 'session_start'\nadvise_file = 'NOTES.md'\n");
    assert_eq!(Claude::new(&fixture).send(&fixture.project, "SessionStart", json!({})), json!({}));
    assert_has(fixture.run(&["lint"]).expect(0).stderr, "NOTES.md is no file here");
}

#[test]
fn hundreds_of_rules_judge_a_large_file_a_large_patch_and_a_long_command_within_their_fuel() {
    let rule = |n| {
        format!(
            "[[rule]]\ncontent = '(?i)\\bkey{n}\\s*=\\s*[0-9a-f]{{8}}|\\d{{3}}-{n}-.*end'\ndeny = 'Text {n}.'\n\
             [[rule]]\nwrite = ['gen{n}/**', '*.x{n}']\ndeny = 'Path {n}.'\n\
             [[rule]]\ncommand = 'git task{n}'\nflag = '--a{n}'\ndeny = 'Command {n}.'\n"
        )
    };
    let fixture = own(&String::from_iter((1..=200).map(rule)));
    let reason = |tool: &str, arguments: Value, text: &str| {
        let event = filled(json!({ "tool": tool, "arguments": arguments }), text);
        let call = &fixture.call("pre_tool_call", event)["calls"][0];
        assert!(call["fuel"].as_u64().unwrap() * 4 < call["fuel_limit"].as_u64().unwrap() * 3, "{call}");
        call["reason"].to_string()
    };
    let text =
        "const key12 = total(123-45, items); // Sum the prices.\\n".repeat(40_000) + "KEY200 = 0123abcd";
    assert_has(reason("claude.Write", json!({ "file_path": "a.ts", "content": FILLER }), &text), "Text 200.");
    assert_has(
        reason("claude.Bash", json!({ "command": format!("cat > a.ts <<'EOF'\n{FILLER}\nEOF") }), &text),
        "Text 200.",
    );
    let files =
        String::from_iter((0..1000).map(|n| format!("*** Add File: src/a/b{n}.ts\\n+let a = {n};\\n")));
    let patch =
        json!({ "command": format!("*** Begin Patch\n{FILLER}*** Add File: a.x200\n+\n*** End Patch") });
    assert_has(reason("codex.apply_patch", patch, &files), "Path 200.");
    let long = "git add src/a.ts; ".repeat(500) + "git task200 --a200";
    assert_has(reason("claude.Bash", json!({ "command": FILLER }), &long), "Command 200.");
}
