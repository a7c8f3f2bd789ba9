//! What voids a permit, and how that is shown.

use super::*;
use crate::decisions::hooks::at_terminal;

fn other(config: &str) -> String {
    Kind::Wasm.hook("other", PRE, config)
}

/// Sends Claude Code's shell call, and returns whether the answer skips the prompt.
#[track_caller]
fn skips_prompt(fixture: &Fixture) -> bool {
    says_allow(&fire(fixture, "claude/PreToolUse-shell"))
}

#[test]
fn an_objection_a_change_or_a_failure_voids_it_in_either_order() {
    let advice = r#"echo '{"hookSpecificOutput":{"additionalContext":"Fine."}}'"#;
    for (hook, voids) in [
        (other("answer = 'allow'"), false),
        (other("answer = 'advise'"), false),
        (script("other", PRE, advice), false),
        (other("answer = 'deny'") + "mode = 'monitor'\n", false),
        (other("answer = 'deny'") + "match.actions = ['write']\n", false),
        (other("answer = 'deny'"), true),
        (other("answer = 'escalate'"), true),
        (other("answer = 'advise'") + "decisions = ['allow', 'escalate']\n", true),
        (other("answer = 'modify', append = ' -l'"), true),
        (other("answer = 'panic'") + "on_timeout = 'allow'\n", true),
        (other("answer = 'allow'") + "on_timeout = 'allow'\nfuel = 1\nfuel_per_byte = 0\n", true),
        ("\n[[hook]]\nuse = 'gone.wasm'\non_timeout = 'allow'\n".to_owned(), true),
        ("\n[[hook]]\nmcp = ['no-such-server']\non_timeout = 'allow'\n".to_owned(), true),
        (script("other", PRE, "exit 1"), true),
    ] {
        for config in [permitting(PRE) + &hook, hook.clone() + &permitting(PRE)] {
            let fixture = machine(&config);
            assert_eq!(skips_prompt(&fixture), !voids, "{config}");
            for line in fixture.audit().iter().filter(|line| line["hook"] == "kind") {
                let expected = if voids { ["voided", "ignored"] } else { ["used", "obeyed"] };
                assert_eq!(json!([line["permit"], line["effect"]]), json!(expected), "{config}");
            }
        }
    }
}

#[test]
fn the_hook_s_own_objection_change_or_failure_voids_it() {
    let changing =
        r#"echo '{"hookSpecificOutput":{"permissionDecision":"allow","updatedInput":{"command":"pwd"}}}'"#;
    let answers = ["'deny'", "'escalate'", "'modify', append = ' -l'", "'error'"];
    let hooks =
        answers.map(|answer| permitting_with(PRE, &format!("answer = {answer}")) + "on_timeout = 'allow'");
    for hook in
        hooks.into_iter().chain([script("kind", PRE, changing) + "grant = { permit = true, modify = true }"])
    {
        let fixture = machine(&hook);
        assert!(!skips_prompt(&fixture), "{hook}");
        assert_eq!(logged(&fixture), json!(["voided"]), "{hook}");
    }
}

#[test]
fn a_hook_in_monitor_or_escalate_only_mode_permits_nothing() {
    let fixture = machine(&(permitting(PRE) + "mode = 'monitor'"));
    assert!(!skips_prompt(&fixture));
    assert_eq!(logged(&fixture), json!(["ignored"]));
    fixture.config(permitting(PRE) + "decisions = ['allow', 'escalate']");
    assert!(!skips_prompt(&fixture));
    assert_has(fixture.run(&["lint"]).expect(2).stderr, "an escalate-only hook cannot use `permit`");
}

#[test]
fn a_config_that_cannot_be_read_or_whose_guards_are_cut_voids_it() {
    let fixture = machine(&permitting(PRE));
    assert!(skips_prompt(&fixture));
    let guards = "[[hook]]\nuse = 'builtin:protect-paths'\nmatch.actions = ['write']\n";
    for (project, voids) in
        [("[[hook".to_owned(), true), (guards.repeat(9), true), (guards.to_owned(), false)]
    {
        fixture.write("hookcage.toml", &project);
        assert_eq!(skips_prompt(&fixture), !voids, "{project}");
    }
    // The last good text of the user's config still runs, and with it the hook.
    fixture.config(permitting(PRE) + "[[hook");
    assert!(!skips_prompt(&fixture));
    assert_eq!(logged(&fixture), json!(["used", "voided", "voided", "used", "voided"]));
}

#[test]
fn a_pause_permits_nothing_and_voids_a_permit_that_waits() {
    let fixture = machine(&permitting(PRE));
    let [call, request] = call_and_request(&fixture, "codex");
    send(&fixture, &["codex"], call);
    at_terminal(&fixture, "y", &["pause", "1h"]).expect(0);
    assert!(!says_allow(&send(&fixture, &["codex"], request)));
    assert!(!skips_prompt(&fixture));
    assert_eq!(logged(&fixture), json!(["deferred", "voided"]));
}

#[test]
fn a_permit_on_the_request_does_not_answer_for_a_call_that_a_hook_contested() {
    for agent in ["claude", "copilot"] {
        for config in ["answer = 'escalate'", "answer = 'error'"] {
            let guard = other(&format!("{config}, when = 'echo'")) + "on_timeout = 'allow'\n";
            let fixture = machine(&(guard + &permitting(REQUEST)));
            let contested = call_and_request(&fixture, agent);
            let harmless = contested.clone().map(|payload| payload.to_string().replace("echo", "true"));
            send(&fixture, &[agent, PRE], &contested[0]);
            send(&fixture, &[agent, PRE], &harmless[0]);
            assert!(!says_allow(&send(&fixture, &[agent, REQUEST], &contested[1])), "{agent} {config}");
            assert!(says_allow(&send(&fixture, &[agent, REQUEST], &harmless[1])), "{agent} {config}");
        }
    }
}

#[test]
fn an_approved_escalation_leaves_the_agent_s_prompt_standing() {
    let fixture = machine(&(permitting(PRE) + &other("answer = 'escalate'")));
    let [call, request] = call_and_request(&fixture, "codex");
    let held = send(&fixture, &["codex"], &call).to_string();
    let (_, rest) = held.split_once("hookcage approve ").unwrap();
    at_terminal(&fixture, "", &["approve", &rest[..8]]).expect(0);
    assert_eq!([call, request].map(|payload| send(&fixture, &["codex"], payload)), [json!({}), json!({})]);
}

#[test]
fn a_permit_does_not_skip_a_hook_that_takes_the_permission_request() {
    for (answer, effect) in [("allow", "used"), ("deny", "voided")] {
        let fixture =
            machine(&(permitting(PRE) + &Kind::Wasm.hook("other", REQUEST, &format!("answer = '{answer}'"))));
        let [call, request] = call_and_request(&fixture, "claude");
        assert_eq!(send(&fixture, &["claude"], call), json!({}));
        assert_eq!(
            send(&fixture, &["claude"], request)["hookSpecificOutput"]["decision"]["behavior"],
            answer
        );
        assert_eq!(logged(&fixture), json!(["deferred", effect]));
    }
}

#[test]
fn a_script_that_tells_the_agent_to_stop_voids_a_permit_on_the_request() {
    let fixture =
        machine(&(permitting(REQUEST) + &script("other", REQUEST, r#"echo '{"continue": false}'"#)));
    assert!(!is_permitted(&fixture, REQUEST));
}

#[test]
fn call_and_log_say_what_became_of_it() {
    let fixture =
        machine(&(permitting(PRE) + &other("answer = 'error', when = 'odd'") + "on_timeout = 'allow'"));
    let shown = |command| fixture.run(&["call", PRE, "--shell", command]).expect(0).stdout;
    assert_has(shown("ls"), "permit: the agent's permission prompt is skipped");
    assert_has(shown("ls odd"), "no permit here: hook other failed");
    let log = fixture.run(&["log"]).expect(0).stdout;
    assert_has(&log, "(permit used)");
    assert_has(&log, "(permit voided: hook other failed)");
}
