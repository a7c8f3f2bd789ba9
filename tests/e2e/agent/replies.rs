//! What becomes of a reply: it goes back unchanged, unless it was cut off or refused.

use serde_json::{Value, json};

use super::{apis::*, server::*};
use crate::support::*;

/// A reply with all that a provider demands back, and the part of it that must be in each later request.
fn elaborate(api: Api) -> (Value, Vec<Value>) {
    let arguments = r#"{ "n":  1 }"#;
    match api {
        Api::Messages => {
            let content = json!([
                { "type": "thinking", "thinking": "Pondering.", "signature": "sig-1" },
                { "type": "text", "text": "First." },
                { "type": "tool_use", "id": "a", "name": "dev__work", "input": { "n": 1 }, "caller": { "type": "direct" } },
                { "type": "redacted_thinking", "data": "opaque" },
                { "type": "thinking", "thinking": "", "signature": "sig-2" },
                { "type": "text", "text": "Second." },
                { "type": "tool_use", "id": "b", "name": "dev__work", "input": {} },
            ]);
            (
                json!({ "content": content, "stop_reason": "tool_use" }),
                vec![json!({ "role": "assistant", "content": content })],
            )
        }
        Api::Chat => {
            let function = json!({ "name": "dev__work", "arguments": arguments });
            let signature = json!({ "google": { "thought_signature": "sig-1" } });
            let message = json!({
                "role": "assistant",
                "reasoning_content": "Pondering.",
                "reasoning_details": [{ "type": "reasoning.encrypted", "data": "opaque" }],
                "content": "First.Second.",
                "tool_calls": [
                    { "id": "a", "type": "function", "function": function, "extra_content": signature },
                    { "id": "b", "type": "function", "function": function },
                ],
            });
            (json!({ "choices": [{ "message": message, "finish_reason": "tool_calls" }] }), vec![message])
        }
        Api::Responses => {
            let said = |text| json!([{ "type": "output_text", "text": text, "annotations": [] }]);
            let summary = json!([{ "type": "summary_text", "text": "Pondering." }]);
            let output = json!([
                { "type": "reasoning", "id": "rs_1", "summary": summary, "encrypted_content": "opaque" },
                { "type": "message", "id": "msg_1", "role": "assistant", "phase": "commentary", "content": said("First.") },
                { "type": "function_call", "id": "fc_1", "call_id": "a", "name": "dev__work", "arguments": arguments },
                { "type": "reasoning", "id": "rs_2", "summary": [], "encrypted_content": "opaque" },
                { "type": "function_call", "id": "fc_2", "call_id": "b", "name": "dev__work", "arguments": arguments },
            ]);
            (json!({ "output": output, "status": "completed" }), list(&output).to_vec())
        }
    }
}

fn history(body: &Value) -> &[Value] {
    list(body.get("input").unwrap_or(&body["messages"]))
}

#[test]
fn the_provider_s_own_message_goes_back_unchanged_streamed_or_not_and_beside_hooks_text() {
    for (api, streams) in APIS.into_iter().flat_map(|api| [(api, true), (api, false)]) {
        let mut fixture = patient();
        fixture.probe();
        fixture.config(
            "[[hook]]\nuse = 'probe.wasm'\nevents = ['post_tool_call']\nconfig = { text = 'Mind it.' }",
        );
        let (first, wanted) = elaborate(api);
        let model = api.serving(&mut fixture, move |body| {
            let reply = if !body.to_string().contains("worked") {
                first.clone()
            } else if history(body).windows(wanted.len()).any(|sent| sent == wanted) {
                api.reply(Step::saying("Done."))
            } else {
                return error(400, "These blocks must remain as they were in the original response.");
            };
            if matches!(api, Api::Responses) && body["include"] != json!(["reasoning.encrypted_content"]) {
                return error(400, "The reasoning cannot be restored.");
            }
            if streams { api.respond(body, &reply) } else { Response::json(&reply) }
        });
        let server = Server::stopping(&fixture, "dev", json!(["Not yet.", ""]));
        let mut agent = Agent::with(&fixture, &[&server]);
        assert_lacks(agent.finish().finish().client.shown(), "Pondering");
        assert_eq!(model.bodies().len(), 4);
        ["Mind it.", "Not yet."].iter().for_each(|part| assert_has(&model.bodies()[3], part));
        assert!(thoughts(&agent.client).starts_with("Pondering."), "{api:?}");
    }
}

pub fn thoughts(client: &Client) -> String {
    let updates = client.seen.iter().map(|frame| &frame["params"]["update"]);
    let chunks = updates.filter(|update| update["sessionUpdate"] == "agent_thought_chunk");
    chunks.filter_map(|chunk| chunk["content"]["text"].as_str()).collect()
}

#[test]
fn an_answer_that_a_hook_objects_to_keeps_its_phase_and_its_reasoning() {
    let mut fixture = patient();
    let mut reply = Api::Responses.reply(Step::saying("Done."));
    reply["output"][1]["phase"] = "final_answer".into();
    let output = reply["output"].clone();
    let model = Api::Responses.serving(&mut fixture, move |body| Api::Responses.respond(body, &reply));
    Agent::with(&fixture, &[&Server::stopping(&fixture, "dev", json!(["Not yet.", ""]))]).finish();
    assert_eq!(&history(&model.bodies()[1])[1..3], list(&output));
}

#[test]
fn a_call_that_the_provider_would_not_take_back_is_mended() {
    let calls = json!([
        { "function": { "name": "functions.dev work", "arguments": "{oops" } },
        { "id": "", "function": { "name": "dev__work", "arguments": { "n": 1 } } },
        { "id": "twice", "function": { "name": "dev__work", "arguments": "" } },
        { "id": "twice", "function": { "name": "dev__work" } },
    ]);
    let mut fixture = patient();
    let model = Api::Chat.serving(&mut fixture, move |body| match history(body).len() {
        2 => Response::json(&json!({ "choices": [{ "message": { "content": null, "tool_calls": calls } }] })),
        _ => Response::json(&say("Done.")),
    });
    Agent::with(&fixture, &[&Server::stopping(&fixture, "dev", json!([""]))]).finish();
    assert_eq!(model.tool_results(), ["unknown tool: functions.dev work", "worked", "worked", "worked"]);
}

const CUT_CALL: Step =
    Step { text: "Writing.", tools: &["dev__work"], tokens: 0, cut_off: true, refuses: false, hangs: false };

#[test]
fn a_call_that_was_cut_off_is_not_made_and_the_model_is_told_and_tries_again() {
    for api in APIS {
        let mut fixture = patient();
        let model = api.playing(&mut fixture, vec![CUT_CALL, Step::calling(&["dev__work"])]);
        let server = Server::stopping(&fixture, "dev", json!([""]));
        Agent::with(&fixture, &[&server]).finish();
        assert_eq!(column(&server.got("tools/call"), "name"), json!(["work", "_Stop"]));
        ["Writing.", "output token limit"].iter().for_each(|part| assert_has(&model.bodies()[1], part));
    }
}

#[test]
fn a_cut_that_llama_cpp_calls_completed_is_known_by_its_count() {
    let mut fixture = patient();
    fixture.env("HOOKCAGE_MAX_OUTPUT_TOKENS", 300);
    let model = Api::Responses.playing(&mut fixture, vec![Step { tokens: 600, ..Step::calling(&["ghost"]) }]);
    Agent::with(&fixture, &[]).finish();
    assert_has(&model.bodies()[1], "output token limit");
}

#[test]
fn a_model_that_is_always_cut_off_ends_the_turn_and_the_session_goes_on() {
    for (setting, requests) in [("", 4), ("0", 1)] {
        let mut fixture = patient();
        fixture.env("BUZZ_AGENT_MAX_TOKEN_RECOVERIES", setting);
        let model = Api::Messages.playing(&mut fixture, vec![CUT_CALL; requests]);
        let mut agent = Agent::with(&fixture, &[]);
        assert_eq!((agent.prompt().as_str(), model.bodies().len()), ("max_tokens", requests));
        agent.finish();
    }
}

#[test]
fn a_refused_prompt_leaves_the_history_with_all_that_followed_it() {
    for api in APIS {
        let mut fixture = patient();
        let refusal = Step { refuses: true, ..Step::saying("Never.") };
        let model =
            api.playing(&mut fixture, vec![Step::saying("Kept."), Step::calling(&["ghost"]), refusal]);
        let mut agent = Agent::with(&fixture, &[]);
        agent.finish();
        assert_eq!(agent.client.prompt(&agent.session, "Wicked.")["result"]["stopReason"], "refusal");
        agent.finish();
        assert_has(&model.bodies()[3], "Kept.");
        ["Wicked.", "ghost", "Never."].iter().for_each(|part| assert_lacks(&model.bodies()[3], part));
    }
}

#[test]
fn the_advice_from_the_start_of_a_session_outlasts_a_refused_first_prompt() {
    let mut fixture = patient();
    fixture.probe();
    fixture.config(
        "[[hook]]\nuse = 'probe.wasm'\nevents = ['session_start']\nconfig = { text = 'House rules.' }",
    );
    let model = Api::Chat.playing(&mut fixture, vec![Step { refuses: true, ..Step::default() }]);
    let mut agent = Agent::with(&fixture, &[]);
    assert_eq!(agent.prompt(), "refusal");
    agent.finish();
    assert_eq!(reported(&model, "text"), json!(["House rules."]));
}

#[test]
fn only_sixty_four_calls_of_a_reply_are_made_and_both_the_person_and_the_model_are_told() {
    for api in APIS {
        let mut fixture = patient();
        let model = api.playing(&mut fixture, vec![Step::calling(&["ghost"; 200])]);
        let shown = Agent::with(&fixture, &[]).finish().client.shown();
        assert_has(shown, "200 tool calls at once; only the first 64");
        let last = model.bodies()[1].to_string();
        assert_eq!(last.matches("unknown tool: ghost").count(), 64);
        assert_has(last, "at most 64 calls");
    }
}
