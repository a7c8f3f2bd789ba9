//! The limits that the manual states for grants: each is reached, and a request past it is refused by name.

use super::*;

const MIB: usize = 1 << 20;

/// Takes the steps, of which only the last may fail. Its message, or else the hook's log, must hold `name`.
#[track_caller]
fn last_is_refused(grant: &str, steps: Vec<Value>, name: &str) {
    let fixture = machine();
    fixture.config(entry(grant, &steps.into()));
    let outcome = fixture.call("job_start", json!({}));
    let mut replies = replies(&outcome).as_array().unwrap().clone();
    let last = replies.pop().unwrap();
    assert!(
        last.get("error").is_some() && replies.iter().all(|reply| reply.get("ok").is_some()),
        "{outcome}"
    );
    assert_has(json!([last["message"], outcome["calls"][0]["log"]]), name);
}

/// Returns the start of the probe's text for one step.
fn first_reply(fixture: &Fixture, grant: &str, step: Value) -> String {
    fixture.config(entry(grant, &json!([step])) + "fuel = 50_000_000_000\nmemory = '1GiB'");
    fixture.call("job_start", json!({}))["calls"][0]["reason"].as_str().unwrap().chars().take(300).collect()
}

#[test]
fn a_file_may_have_16_mebibytes() {
    let fixture = machine();
    for (size, wanted) in [(16 * MIB, r#"[{"ok":"xxx"#), (16 * MIB + 1, "16 MiB")] {
        fixture.write("a.txt", "x".repeat(size));
        assert_has(first_reply(&fixture, "read = true", json!(["read", "a.txt"])), wanted);
    }
}

#[test]
fn a_response_may_have_8_mebibytes() {
    let web = Web::start(|request| Response::new(200, "x".repeat(request.path[1..].parse().unwrap())));
    for (size, wanted) in [(8 * MIB, r#"[{"ok":[200,"xxx"#), (8 * MIB + 1, "8 MiB")] {
        let step = json!(["http", "GET", format!("{}/{size}", web.url)]);
        assert_has(first_reply(&machine(), &format!("http = ['{}']", web.host), step), wanted);
    }
}

#[test]
fn a_call_may_make_200_requests() {
    let web = Web::start(|request| match request.path[1..].parse::<u32>().unwrap() {
        0 => Response::new(200, ""),
        left => Response::new(302, "").header("location", &format!("/{}", left - 1)),
    });
    let get = |redirects: u32| json!(["http", "GET", format!("{}/{redirects}", web.url)]);
    let grant = format!("http = ['{}']", web.host);
    last_is_refused(&grant, [vec![get(4); 40], vec![get(0)]].concat(), "200 requests");
    assert_eq!(web.requests().len(), 200);
    last_is_refused(&grant, vec![get(5), get(6)], "more than 5 redirects");
}

#[test]
fn a_hook_may_notify_six_times_a_minute() {
    last_is_refused("notify = true", vec![json!(["notify", "Hello."]); 7], "more than 6 notifications");
}

#[test]
fn a_call_may_start_eight_commands() {
    last_is_refused("commands.full = ['true']", vec![json!(["start", "full"]); 9], "more than 8 starts");
}

#[test]
fn a_command_may_get_1000_paths() {
    let fixture = machine();
    fixture.write("a", "");
    for (count, wanted) in [(1000, r#"[{"ok":[0,"#), (1001, "more than 1000 paths")] {
        let step = json!([vec!["run", "full"], vec!["a"; count]].concat());
        assert_has(first_reply(&fixture, "commands.full = ['true']", step), wanted);
    }
}

#[test]
fn a_call_may_transfer_32_mebibytes() {
    // The bodies of redirects count, and never reach the hook.
    let web = Web::start(|request| match request.path[1..].split_once('/') {
        Some((size, rest)) => {
            Response::new(302, "x".repeat(size.parse().unwrap())).header("location", &format!("/{rest}"))
        }
        None => Response::new(200, &request.path[1..]),
    });
    let get = |path: String| json!(["http", "GET", format!("{}/{path}", web.url)]);
    let steps = vec![get(format!("{}/", 8 * MIB).repeat(4)), get("x".to_owned())];
    last_is_refused(&format!("http = ['{}']", web.host), steps, "32 MiB");
}
