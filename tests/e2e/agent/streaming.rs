//! Replies that arrive in pieces, break off, or never end.

use std::{
    io::{Read, Write},
    process::Stdio,
    sync::{
        Arc, Barrier,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
};

use serde_json::json;

use super::{apis::*, replies::thoughts, server::*};
use crate::support::*;

const HEAD: &str = "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close\r\n";

/// Returns the events of "Early late", split after the piece "Early".
fn halves(api: Api) -> (String, String) {
    let events = api.events(&api.reply(Step::saying("Early late")));
    let (early, late) = events.split_at(events.iter().position(|event| event.contains("Early")).unwrap() + 1);
    (early.concat(), late.concat())
}

/// Becomes a model that sends "Early", and the rest only when the test has reached the barrier too.
fn pausing(api: Api, fixture: &mut Fixture) -> Arc<Barrier> {
    let barrier = Arc::new(Barrier::new(2));
    let shared = barrier.clone();
    let response = Response::raw(move |socket| {
        let (early, late) = halves(api);
        write!(socket, "{HEAD}\r\n{early}")?;
        shared.wait();
        socket.write_all(late.as_bytes())
    });
    api.serving(fixture, move |_| response.clone());
    barrier
}

fn wait_for_early(agent: &mut Agent) {
    agent.client.wait_for(|frame| frame["params"]["update"]["content"]["text"] == "Early");
}

#[test]
fn a_client_sees_text_before_the_reply_ends() {
    for api in APIS {
        let mut fixture = Fixture::new();
        let barrier = pausing(api, &mut fixture);
        let mut agent = Agent::with(&fixture, &[]);
        let prompt = agent.begin();
        wait_for_early(&mut agent);
        barrier.wait();
        assert_eq!(agent.client.response(&prompt)["result"]["stopReason"], "end_turn");
        assert_eq!(agent.client.shown(), "Early late");
    }
}

#[test]
fn the_terminal_shows_text_before_the_reply_ends_and_no_reasoning() {
    let mut fixture = Fixture::new();
    // The agent gives up, and so ends the read below, if the text is held back.
    fixture.env("HOOKCAGE_LLM_TIMEOUT_SECS", PATIENCE.as_secs());
    let barrier = pausing(Api::Responses, &mut fixture);
    let mut child = fixture.command(&["agent", "-p", "Go."]).stdout(Stdio::piped()).spawn().unwrap();
    let mut early = [0; 5];
    child.stdout.as_mut().unwrap().read_exact(&mut early).unwrap();
    barrier.wait();
    assert_eq!((&early, &child.wait_with_output().unwrap().stdout[..]), (b"Early", &b" late\n"[..]));
}

#[test]
fn a_terminal_escape_that_is_split_between_pieces_stays_text() {
    let mut fixture = Fixture::new();
    Api::Chat.playing(&mut fixture, vec![Step::saying("ab\x1b[2J")]);
    assert_eq!(fixture.run(&["agent", "-p", "Go."]).expect(0).stdout, "ab\\u{1b}[2J\n");
}

#[test]
fn a_cancel_ends_a_reply_that_is_still_arriving() {
    let mut fixture = Fixture::new();
    let barrier = pausing(Api::Messages, &mut fixture);
    let mut agent = Agent::with(&fixture, &[]);
    let prompt = agent.begin();
    wait_for_early(&mut agent);
    agent.cancel(&prompt);
    barrier.wait();
}

#[test]
fn with_a_job_end_hook_no_piece_of_the_answer_or_the_reasoning_is_shown_unchecked() {
    for api in APIS {
        let mut fixture = patient();
        fixture.env("TOKEN", "walrus-tusk-0123456789");
        fixture.config("[secrets]\nenv = ['TOKEN']\n[[hook]]\nuse = 'builtin:redact-secrets'\ngrant = { secrets = true, modify = true }");
        // The token limit cuts the answer in the middle of the secret.
        let cut = Step { cut_off: true, ..Step::saying("It is walrus-tusk") };
        api.playing(&mut fixture, vec![cut, Step::saying("-0123456789, I think.")]);
        let mut agent = Agent::with(&fixture, &[]);
        let shown = agent.finish().client.shown();
        assert!(shown.starts_with("It is ") && shown.ends_with(", I think."), "{shown}");
        ["walrus", "0123456789"].iter().for_each(|part| assert_lacks(json!(agent.client.seen), part));
        assert_eq!(thoughts(&agent.client), "");
    }
}

/// Becomes a model that gives `first`, and from then on says `text`.
fn failing_once(api: Api, fixture: &mut Fixture, first: Response, text: &'static str) -> Model {
    let count = AtomicUsize::new(0);
    api.serving(fixture, move |body| match count.fetch_add(1, SeqCst) {
        0 => first.clone(),
        _ => api.respond(body, &api.reply(Step::saying(text))),
    })
}

fn raw(bytes: String) -> Response {
    Response::raw(move |socket| socket.write_all(bytes.as_bytes()))
}

#[test]
fn a_reply_that_breaks_off_is_asked_for_again_and_shown_once() {
    for api in APIS {
        let (early, late) = halves(api);
        let overloaded =
            json!({ "type": "error", "error": { "type": "overloaded_error", "message": "Overloaded" } });
        for broken in [
            format!("{HEAD}\r\n{early}"),
            format!("{HEAD}\r\n{early}{}", &late[..late.find('{').unwrap() + 9]),
            format!("{HEAD}transfer-encoding: chunked\r\n\r\n{:x}\r\n{early}\r\n", early.len()),
            format!("{HEAD}\r\n{early}data: {overloaded}\n\n"),
            "HTTP/1.1 200 OK\r\ncontent-length: 500\r\n\r\n{\"content\":".to_owned(),
            "HTTP/1.1 200 OK\r\n\r\n{\"content\":".to_owned(),
        ] {
            let mut fixture = Fixture::new();
            let model = failing_once(api, &mut fixture, raw(broken), "Early late");
            let run = fixture.run(&["agent", "-p", "Go."]).expect(0);
            assert_eq!((run.stdout.as_str(), model.bodies().len()), ("Early late\n", 2));
        }
    }
}

#[test]
fn a_second_attempt_with_other_words_is_set_apart_by_a_notice() {
    for text in ["Earnest", "Ear"] {
        let mut fixture = Fixture::new();
        failing_once(Api::Chat, &mut fixture, raw(format!("{HEAD}\r\n{}", halves(Api::Chat).0)), text);
        let run = fixture.run(&["agent", "-p", "Go."]).expect(0);
        assert_eq!(run.stdout, format!("Early\n{text}\n"));
        assert_has(run.stderr, "started it again");
    }
}

#[test]
fn a_call_in_a_stream_that_broke_off_is_not_made() {
    for api in APIS {
        let mut fixture = patient();
        let events = api.events(&api.reply(Step::calling(&["dev__work"])));
        let is_end = |event: &String| {
            ["stop_reason", "finish_reason", "response.completed"].iter().any(|end| event.contains(end))
        };
        failing_once(
            api,
            &mut fixture,
            stream_of(&events[..events.iter().position(is_end).unwrap()]),
            "Done.",
        );
        let server = Server::stopping(&fixture, "dev", json!([""]));
        Agent::with(&fixture, &[&server]).finish();
        assert_eq!(column(&server.got("tools/call"), "name"), json!(["_Stop"]));
    }
}

#[test]
fn an_error_in_a_stream_is_shown_in_the_provider_s_words_without_the_key() {
    for api in APIS {
        let mut fixture = Fixture::new();
        let error = json!({ "type": "error", "error": { "message": "No luck with provider-key-0123" } });
        failing_once(api, &mut fixture, stream_of(&[halves(api).0, format!("data: {error}\n\n")]), "Done.");
        let mut agent = Agent::with(&fixture, &[]);
        assert_has(&agent.client.prompt(&agent.session, "Go.")["error"]["message"], "No luck with [key]");
        agent.finish();
    }
}

#[test]
fn a_wrong_content_type_does_no_harm_and_a_stream_ends_at_its_last_event() {
    let (early, late) = halves(Api::Messages);
    let events = early + &late;
    let untyped = Response::new(200, events.clone());
    let left_open = Response::raw(move |socket| {
        write!(socket, "{HEAD}\r\n{events}")?;
        socket.read(&mut [0]).map(drop)
    });
    let whole = stream_of(&[Api::Messages.reply(Step::saying("Early late")).to_string()]);
    for response in [untyped, whole, left_open] {
        let mut fixture = Fixture::new();
        failing_once(Api::Messages, &mut fixture, response, "Second attempt.");
        assert_eq!(fixture.run(&["agent", "-p", "Go."]).expect(0).stdout, "Early late\n");
    }
}

#[test]
fn an_endless_line_stream_or_body_is_an_error_at_its_limit() {
    let filler = "x".repeat(1 << 20);
    for (head, piece, message) in [
        (format!("{HEAD}\r\ndata: "), filler.clone(), "an event of the model's reply is larger than 16 MiB"),
        (format!("{HEAD}\r\n"), format!("event: ping\ndata:\n:{filler}\n\n"), "reply is larger than 64 MiB"),
        ("HTTP/1.1 200 OK\r\n\r\n".to_owned(), filler, "larger than 16 MiB"),
    ] {
        let mut fixture = Fixture::new();
        let endless = Response::raw(move |socket| {
            socket.write_all(head.as_bytes())?;
            (0..200).try_for_each(|_| socket.write_all(piece.as_bytes()))
        });
        failing_once(Api::Chat, &mut fixture, endless, "Done.");
        let mut agent = Agent::with(&fixture, &[]);
        assert_has(&agent.client.prompt(&agent.session, "Go.")["error"]["message"], message);
        agent.finish();
    }
}

#[test]
fn a_stream_that_stalls_fails_the_prompt_at_the_time_limit() {
    let mut fixture = Fixture::new();
    fixture.env("HOOKCAGE_LLM_TIMEOUT_SECS", 1);
    let _never_reached = pausing(Api::Chat, &mut fixture);
    assert_has(fixture.run(&["agent", "-p", "Go."]).expect(1).stderr, "did not answer in time");
}
