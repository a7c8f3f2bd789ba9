//! Damaged transcripts, and texts that must not reach the terminal as they are.

use super::*;

#[test]
fn a_torn_or_unknown_line_is_counted_and_passed_over() {
    let fixture = Fixture::new();
    fixture.config(NO_PIP);
    let mut session = Transcript::new(&fixture, "s1");
    session.shell("pip install first");
    let torn = session.lines[0][..60].to_owned();
    let deep = "[".repeat(100_000);
    session.lines.extend([&*torn, "", "[1]", &deep, r#"{"type":"hologram"}"#].map(str::to_owned));
    session
        .record("assistant", json!([{ "type": "tool_use", "id": "a", "name": 7 }]))
        .shell("pip install <lone>");
    let text = format!("\u{feff}{}", session.text().replace('\n', "\r\n").replace("<lone>", "\\ud83d"));
    let path = session.save(&fixture);
    fixture.write(&path, [text.as_bytes(), b"\xff\x00\n", torn.as_bytes()].concat());
    fixture.write(path.with_file_name("notes.jsonl"), "{\"note\":1}\n");
    fixture.write(path.with_file_name("cut.jsonl.zst"), b"\x28\xb5\x2f");
    Run::of(fixture.program("mkfifo").arg(path.with_file_name("pipe.jsonl")), "").expect(0);

    let report = report(&fixture, &[]);
    let counts =
        ["torn_lines", "unknown_lines", "other_files", "unreadable_files"].map(|key| &report[key]["count"]);
    assert_eq!((counts, &report["held"]), ([5, 2, 1, 2].map(Value::from).each_ref(), &json!(2)), "{report}");
    assert_has(
        replay(&fixture, &[]).stdout,
        format!("Passed over 5 torn lines: {}:3, ", path.display()).as_str(),
    );
}

#[test]
fn a_named_file_that_is_missing_or_no_transcript_is_an_error() {
    let fixture = Fixture::new();
    fixture.write("notes.txt", "hello\n");
    assert_has(replay(&fixture, &["gone.jsonl"]).expect(2).stderr, "cannot read gone.jsonl");
    assert_has(
        replay(&fixture, &["notes.txt"]).expect(2).stderr,
        "notes.txt is not a transcript of Claude Code or Codex",
    );
    assert_has(replay(&fixture, &["--since", "soon"]).expect(2).stderr, "give an age");
    assert_has(fixture.run(&["replay", "--here"]).expect(2).stderr, "--sessions");
}

#[test]
fn commands_and_reasons_stay_text_and_lose_their_secrets() {
    let fixture = Fixture::new();
    let (known, token) = ("Zq81mXv0KaT5rWb2", format!("ghp_{}", "Zq81".repeat(9)));
    fixture.probe();
    let secrets = fixture.write("../keys.env", format!("DEPLOY_KEY={known}\n"));
    fixture.config(format!(
        "[secrets]\nfiles = [{secrets:?}]\n[[hook]]\nuse = 'probe.wasm'\nevents = ['job_start', 'pre_tool_call']\n\
         timeout = '30s'\nconfig = {{ answer = 'deny', text = \"No \\u001b[2J {known}\\nforged: held none\" }}\n"
    ));
    let mut session = Transcript::new(&fixture, "s1");
    session
        .prompt(&format!("Use {token} and {known}"))
        .shell(&format!("deploy {known} {token} \u{1b}]0;x\u{7}\nforged\u{202e}"));
    session.call("mcp__a__\u{1b}[31m", json!({})).save(&fixture);
    for flags in [&[][..], &["--json"]] {
        let shown = replay(&fixture, flags).expect(0).stdout;
        assert_has(&shown, "deploy [secret:DEPLOY_KEY]");
        for unwanted in ["Zq81", "\u{1b}", "\u{7}", "\u{202e}", "\nforged"] {
            assert_lacks(&shown, unwanted);
        }
    }
}
