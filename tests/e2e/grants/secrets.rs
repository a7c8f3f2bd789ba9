//! Known secrets: where they stand, and where they never do.

use base64::{Engine, engine::general_purpose::STANDARD};

use super::*;

const SECRET: &str = "s3cr3t/välue+42";
const POST: &str = "post_tool_call";
const SOURCES: &str = "[secrets]\nenv = ['TOKEN']\n";

fn scanner(kind: Kind, event: &str, config: &str) -> String {
    kind.hook("h", event, config)
        + if kind == Kind::Wasm { "grant.secrets = true" } else { "scan = ['secrets']" }
}

fn knowing() -> Fixture {
    let mut fixture = machine();
    fixture.env("TOKEN", SECRET);
    fixture
}

/// What an MCP hook is told of a result.
fn finds(fixture: &Fixture, sources: &str, result: Value) -> Value {
    fixture.config(sources.to_owned() + &scanner(Kind::Mcp, POST, "record = 'seen'"));
    assert_eq!(fixture.call(POST, json!({ "result": result }))["outcome"], "allow");
    recorded(fixture).pop().unwrap()["meta"]["oz0/secrets"].take()
}

#[test]
fn each_form_is_found_by_pointer_and_character() {
    let forms = [
        ("plain", SECRET.to_owned()),
        ("base64", STANDARD.encode(SECRET)),
        ("hex", hex::encode(SECRET)),
        ("url", "s3cr3t%2Fv%C3%A4lue%2B42".to_owned()),
    ];
    let result = json!({ "a/b~": forms.each_ref().map(|(_, text)| format!("é😀 {text} end")) });
    let find = |(at, (form, text)): (usize, &(&str, String))| {
        let end = 3 + text.chars().count();
        json!({ "path": format!("/result/a~1b~0/{at}"), "start": 3, "end": end, "name": "TOKEN", "form": form })
    };
    assert_eq!(finds(&knowing(), SOURCES, result), forms.iter().enumerate().map(find).collect::<Value>());
}

#[test]
fn base64_is_found_inside_a_longer_text_and_across_lines() {
    let mut texts = ["a", "ab", "user:x"].map(|before| STANDARD.encode(format!("{before}{SECRET} more")));
    texts[0].insert_str(8, "\r\n");
    assert_eq!(finds(&knowing(), SOURCES, json!(texts)).as_array().unwrap().len(), 3);
}

#[test]
fn an_mcp_hook_s_pointers_start_at_the_event() {
    let fixture = knowing();
    assert_eq!(finds(&fixture, SOURCES, json!({ "stdout": SECRET }))[0]["path"], "/result/stdout");
    fixture.config(SOURCES.to_owned() + &scanner(Kind::Mcp, "job_end", "record = 'seen'"));
    fixture.call("job_end", json!({ "output": SECRET }));
    assert_eq!(recorded(&fixture).pop().unwrap()["meta"]["oz0/secrets"][0]["path"], "/output");
}

#[test]
fn a_wasm_hook_is_told_in_its_event_and_only_with_the_grant() {
    let fixture = knowing();
    for (event, key) in [(POST, "result"), ("job_end", "output"), ("job_start", "input")] {
        let told = |hook: String| {
            fixture.config(SOURCES.to_owned() + &hook);
            results(&fixture.call(event, json!({ key: format!("é {SECRET}") })))
        };
        assert_has(told(scanner(Kind::Wasm, event, "steps = [['event']]")), "start: 2, end: 17");
        let ungranted = told(Kind::Wasm.hook("h", event, "steps = [['event']]"));
        assert_has(&ungranted, "secrets: []");
        assert_lacks(ungranted, "start: 2");
    }
}

#[test]
fn an_mcp_hook_is_told_only_with_scan_and_only_of_results_and_answers() {
    let fixture = knowing();
    assert_eq!(finds(&fixture, SOURCES, json!("clean")), json!([]));
    let plain = Kind::Mcp.hook("plain", POST, "record = 'seen'");
    fixture.config(SOURCES.to_owned() + &plain + &scanner(Kind::Mcp, "job_start", "record = 'seen'"));
    fixture.call(POST, json!({ "result": SECRET }));
    fixture.call("job_start", json!({ "input": SECRET }));
    let told: Vec<_> =
        recorded(&fixture).iter().map(|seen| seen.to_string().contains("oz0/secrets")).collect();
    assert_eq!(told, [true, false, false]);
}

#[test]
fn the_positions_follow_a_change() {
    let fixture = knowing();
    let changer = Kind::Wasm.hook("changer", POST, &format!("answer = 'modify', value = 'now {SECRET}'"));
    assert_eq!(finds(&fixture, &format!("{SOURCES}{changer}"), json!(SECRET))[0]["start"], 4);
}

#[test]
fn a_hook_that_cannot_be_told_the_truth_is_not_called_and_counts_as_failed() {
    for kind in [Kind::Wasm, Kind::Mcp] {
        let fixture = knowing();
        for (more, result, why) in [
            ("", json!(vec![SECRET; 101]), "more than 100"),
            ("", json!(SECRET.repeat(5000)), "more than 100"),
            ("", json!([{ format!("key {}", hex::encode(SECRET)): 1 }]), "TOKEN stands in a key"),
            ("files = ['cache']", json!("clean"), "not a regular file"),
            ("", json!(FILLER), "16 MiB"),
        ] {
            fixture.config(format!(
                "{SOURCES}{more}{}",
                scanner(kind, POST, "record = 'seen', answer = 'allow'")
            ));
            let event = json!({ "result": result }).to_string().replace(FILLER, &"x".repeat(16 << 20));
            let outcome = fixture.call(POST, event);
            let seen = json!([outcome["outcome"], each(&outcome, "failure"), each(&outcome, "fuel")]);
            assert_eq!(seen, json!(["deny", ["error"], [null]]));
            assert_has(&outcome["messages"], why);
        }
        assert!(recorded(&fixture).is_empty());
    }
    assert_eq!(finds(&knowing(), SOURCES, json!(vec![SECRET; 100])).as_array().unwrap().len(), 100);
}

#[test]
fn a_file_gives_its_secret_however_it_is_written() {
    let fixture = Fixture::new();
    for (file, value) in [
        ("\u{feff}A=first-value\r\nB=1\r\n", "first-value"),
        ("B=1\rA=first-value\r", "first-value"),
        ("B=1\nexport\tA = 'first value' # note\n", "first value"),
        ("A=first-value\t# note\n", "first-value"),
        ("A=first-value#note\n", "first-value"),
        ("A=first#value\n", "first#value"),
        ("B=1\nA: first-value\n", "first-value"),
        ("A=\"line one\nline two\"\n", "line one\nline two"),
        ("B=\"unclosed\nA=\"first-value\"\n", "first-value"),
        ("Db:Password=hunter2", "hunter2"),
        ("export B=1 A=first-value\n", "first-value"),
        ("set A=first-value\r\n", "first-value"),
        ("$env:A=first-value\n", "first-value"),
        ("A=first-value ; note\n", "first-value"),
        ("{\"a\": {\"b\": \"first-value\"}}", "first-value"),
        ("machine example.com login me password first-value\n", "first-value"),
        ("localhost:5432:*:me:first-value\n", "first-value"),
        ("//registry.example.com/:_authToken=first-value\n", "first-value"),
        ("-starts-with-a-dash\n", "-starts-with-a-dash"),
        ("JBSWY3DPEHPK====\n", "JBSWY3DPEHPK===="),
        ("c2VjcmV0LXZhbHU=\n", "c2VjcmV0LXZhbHU="),
    ] {
        fixture.write(fixture.home.join("keys"), file);
        let found = finds(&fixture, "[secrets]\nfiles = ['keys']", json!(format!("<{value}>")));
        assert_eq!(json!([found[0]["start"], found[0]["end"]]), json!([1, 1 + value.len()]), "{file:?}");
    }
}

#[test]
fn a_secret_that_a_hook_quotes_reaches_no_log_and_no_model() {
    for kind in [Kind::Wasm, Kind::Mcp] {
        let mut fixture = knowing();
        fixture.write("notes", SECRET);
        // The config lies outside the stores, since it holds the secret.
        let config = fixture.write("quoting.toml", "");
        std::fs::rename(fixture.home.join("probe.wasm"), fixture.project.join("probe.wasm")).unwrap();
        fixture.env("HOOKCAGE_CONFIG", config.display());
        let hook = |answer| kind.hook(answer, POST, &format!("answer = '{answer}', text = 'saw {SECRET}'"));
        fixture.write(
            &config,
            SOURCES.to_owned() + &hook("advise") + &hook("error") + "on_timeout = 'allow'" + &hook("deny"),
        );
        let mut agent = Agent::start(&mut fixture, vec![call("dev__read_file", json!({ "path": "notes" }))]);
        agent.work();
        assert_has(&agent.model.tool_results()[0], "denied it: saw [secret:TOKEN].");
        assert_lacks(json!([agent.model.bodies(), agent.client.seen, agent.client.stderr()]), SECRET);
        assert_has(json!(fixture.audit()), "saw [secret:TOKEN]");
        let search = |left_out: &[&str]| {
            let mut grep = fixture.program("grep");
            Run::of(grep.args(left_out).args(["-rF", SECRET]).arg(&fixture.home), "").expect(1);
        };
        // Only the copies of the config repeat it, and only while the config does.
        search(&["--exclude-dir=last-good", "--exclude-dir=parsed"]);
        fixture.write(&config, SOURCES);
        fixture.run(&["list"]).expect(0);
        search(&[]);
    }
}

#[test]
fn a_hooks_log_and_notifications_show_a_secret_by_its_name() {
    let fixture = knowing();
    let steps = json!([["log", SECRET], ["notify", SECRET]]);
    fixture.config(SOURCES.to_owned() + &entry("notify = true", &steps));
    let run = fixture.run(&["call", "job_start"]).expect(0);
    for shown in [run.stdout, run.stderr] {
        assert_has(&shown, "[secret:TOKEN]");
        assert_lacks(shown, "s3cr3t");
    }
}
