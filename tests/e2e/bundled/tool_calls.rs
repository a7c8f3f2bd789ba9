//! `redact-secrets`, `notify` and `intent-check`.

use super::*;

#[test]
fn a_secret_reaches_neither_the_model_nor_the_person_and_is_not_overwritten() {
    let keys = "timeout = '30s'\ngrant = { secrets = true, modify = true }\n[secrets]\nenv = ['PASSWORD']";
    let mut fixture = machine("redact-secrets", keys);
    fixture.env("PASSWORD", "fake-password");
    let settings = format!("é=fake-password\ntoken=ghp_{}\n", "FAKE".repeat(9));
    fixture.write("settings", &settings);
    let replies = vec![
        shell("cat settings"),
        write("settings", "é=[redacted:PASSWORD]\n"),
        say("It is fake-password."),
    ];
    let (model, client) = play(&mut fixture, replies);
    assert_eq!(model.tool_results()[0], "é=[redacted:PASSWORD]\ntoken=[redacted:github-token]\n");
    assert_has(&model.tool_results()[1], "was not made");
    assert_eq!(fixture.read("settings"), settings);
    assert_has(client.shown(), "It is [redacted:PASSWORD].");
    assert_lacks(json!([model.bodies(), client.seen, fixture.audit()]), "fake-password");
}

#[test]
fn the_webhook_hears_of_a_jobs_end_and_its_failure_withholds_nothing() {
    for status in [200, 500] {
        let webhook = Web::start(move |_| Response::new(status, ""));
        let Web { host, url, .. } = &webhook;
        let grant = format!("grant = {{ notify = true, http = ['{host}'] }}");
        let mut fixture =
            machine("notify", &format!("timeout = '30s'\nconfig.webhook_url = '{url}/in'\n{grant}"));
        let (_, client) = play(&mut fixture, vec![say("All\ntidy.")]);
        let posted: Vec<_> = webhook.requests().iter().map(Request::json).collect();
        assert_eq!(posted, [json!({ "text": "hookcage finished in project: All tidy." })]);
        assert_has(client.shown(), "All\ntidy.");
        assert_eq!(client.shown().contains("The webhook failed"), status == 500);
    }
}

/// Plays two calls, of which the judge likes one, to a person who refuses what a hook asks.
fn judged_by(name: &str) -> (Fixture, Web, String) {
    let judge = Web::start(|request| {
        Response::json(&say(if request.body.contains("stray") { "NO: unrelated" } else { "YES" }))
    });
    let model = format!("[model]\nprovider = 'openai'\nname = '{name}'\nbase_url = '{}/v1'", judge.url);
    let mut fixture = machine("intent-check", &format!("timeout = '30s'\ngrant.model = true\n{model}"));
    let _model = Model::playing(&mut fixture, vec![shell("touch wanted"), shell("touch stray")]);
    let (mut client, session) = agent(&fixture);
    client.permit = Box::new(|asked| Some(asked["title"] == "dev__shell"));
    client.prompt(&session, "Make the wanted file.");
    let asked = column(&client.asked(), "title").to_string();
    (fixture, judge, asked)
}

#[test]
fn a_call_that_the_judge_doubts_goes_to_the_person() {
    let (fixture, judge, asked) = judged_by("judge-model");
    assert_eq!(["wanted", "stray"].map(|file| fixture.project.join(file).exists()), [true, false]);
    assert_has(&judge.requests()[0].body, "Make the wanted file.");
    assert_has(asked, "NO: unrelated");
}

#[test]
fn the_agents_own_model_is_no_judge() {
    let (fixture, judge, asked) = judged_by("agent-model");
    assert!(judge.requests().is_empty() && !fixture.project.join("wanted").exists());
    assert_has(asked, "the agent's own model");
}
