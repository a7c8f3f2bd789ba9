//! What `redact-secrets` and the host hide of known secrets, and what they leave alone.

use super::*;

fn redacted(fixture: &Fixture, result: &str) -> String {
    let outcome = fixture.call("post_tool_call", json!({ "result": result }));
    assert_eq!(outcome["outcome"], "allow", "{outcome}");
    outcome["value"].as_str().unwrap_or(result).to_owned()
}

fn output_of(fixture: &Fixture, command: &str) -> String {
    Run::of(fixture.program("sh").args(["-c", command]), "").expect(0).stdout
}

#[test]
fn a_dump_of_a_secret_cannot_be_turned_back() {
    let fixture = knowing(REDACTOR);
    let dumps = ["od -c", "od -An -c", "od -tx1z", "od -An -tx1", "od -x", "base64", "fold -w 5"];
    let optional = ["xxd", "xxd -p", "xxd -g1 -u", "hexdump", "hexdump -C", "hexdump -c"];
    let is_installed = |dump: &&str| which::which(dump.split(' ').next().unwrap()).is_ok();
    for dump in dumps.into_iter().chain(optional.into_iter().filter(is_installed)) {
        // Whatever depends on the token's characters differs between these two outputs.
        let shown = [TOKEN.to_owned(), TOKEN.chars().rev().collect()].map(|token| {
            fixture.write(".env", format!("DB_HOST=localhost\nTOKEN={token}\nDB_USER=postgres\n"));
            redacted(&fixture, &output_of(&fixture, &format!("{dump} < .env")))
        });
        assert_has(&shown[0], "[redacted:TOKEN]");
        let differing = shown[0].chars().zip(shown[1].chars()).filter(|(a, b)| a != b).count();
        assert!(differing <= if dump == "base64" { 2 } else { 0 }, "{dump}:\n{}\n{}", shown[0], shown[1]);
    }
}

#[test]
fn a_part_of_a_secret_is_hidden() {
    let fixture = knowing(REDACTOR);
    for cut in ["cut -c1-20", "cut -c20-", "cut -c12-19", "grep --color=always mXv"] {
        let shown = redacted(&fixture, &output_of(&fixture, &format!("{cut} < .env")));
        assert_has(&shown, "[redacted:");
        assert_no_part(cut, &shown, TOKEN);
    }
}

#[test]
fn plain_settings_are_shown_and_passwords_are_not_however_short_or_often() {
    let fixture = knowing(REDACTOR);
    let log = "postgres connected to localhost\n".repeat(101);
    assert_eq!(redacted(&fixture, &log), log);
    assert_eq!(redacted(&fixture, "It is hunter2."), "It is [redacted:DB_PASSWORD].");
    assert_eq!(redacted(&fixture, &"a swordfish\n".repeat(101)), "a [redacted:SMTP_PASS]\n".repeat(101));
}

#[test]
fn a_secret_across_a_guard_s_cut_leaves_no_part() {
    let fixture = knowing("[[hook]]\nuse = 'builtin:command-guard'");
    for padding in (140..200).step_by(6) {
        let command = format!("git push --force {} {TOKEN}", "a".repeat(padding));
        let outcome = fixture.call("pre_tool_call", shell_event(&command));
        assert_eq!(outcome["outcome"], "escalate");
        assert_no_part("the outcome", &outcome.to_string(), TOKEN);
    }
    assert_has(json!(fixture.audit()), "[secret:TOKEN]");
}

#[test]
fn what_a_failing_test_prints_is_redacted_like_a_result() {
    let gate =
        "[[hook]]\nuse = 'builtin:test-gate'\ngrant = { state = true, commands.test = ['sh', 'suite.sh'] }";
    let fixture = knowing(&format!("{REDACTOR}{gate}"));
    let shaped = ["ghp", "R7dK2mQ9xT4vB8nL1cW6zH3jF5sY0pA2eG7u"].join("_");
    fixture.write("suite.sh", format!("echo FAILED {TOKEN} {shaped}; echo API_PASSWORD=k3Vb9Qw2Lm; exit 1"));
    let outcome = fixture.call("stop", json!({}));
    assert_has(&outcome["messages"], "FAILED [secret:TOKEN] [secret:");
    let stored = files_below(&fixture.home.join("cache/runs")).into_iter().map(|file| fixture.read(file));
    let all = outcome.to_string() + &stored.collect::<String>();
    [TOKEN, &shaped[4..], "k3Vb9Qw2Lm"].iter().for_each(|secret| assert_no_part("the run", &all, secret));
}

#[test]
fn a_prompt_with_a_secret_is_held_until_the_person_confirms() {
    let shaped = ["ghp", "R7dK2mQ9xT4vB8nL1cW6zH3jF5sY0pA2eG7u"].join("_");
    let mut fixture = knowing(REDACTOR);
    let mut agent = Agent::start(&mut fixture, Vec::new());
    agent.client.permit = Box::new(|_| Some(false));
    for prompt in [&format!("Use {TOKEN}."), &format!("Use {shaped}."), "Read @.env and go on."] {
        assert_has(&agent.prompt(prompt)["error"], "HookDenied");
    }
    assert!(agent.model.bodies().is_empty());
    assert_eq!(agent.prompt("Read @README.md on localhost.")["result"]["stopReason"], "end_turn");
    agent.client.permit = Box::new(|_| Some(true));
    agent.prompt(&format!("Use {TOKEN}."));
    assert_has(agent.model.bodies().pop().unwrap(), TOKEN);
}
