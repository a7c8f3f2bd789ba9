//! Servers that refuse something which the API they imitate allows. Their words are from their users' reports.

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicUsize, Ordering::SeqCst},
};

use serde_json::{Value, json};

use super::{apis::*, server::*};
use crate::support::*;

type Rule = fn(&Value) -> bool;

/// Runs two prompts, with a tool call and an objection, on a server that refuses the requests which `is_refused`
/// picks. `decorate` adds the server's own fields to its replies. Returns how many requests it refused.
fn refusals(api: Api, refusal: Response, is_refused: Rule, decorate: fn(&mut Value)) -> usize {
    let mut fixture = patient();
    let steps =
        Mutex::new(vec![Step::calling(&["dev__work"]), Step::saying("Over."), Step::default()].into_iter());
    let count = Arc::new(AtomicUsize::new(0));
    let refused = count.clone();
    let model = api.serving(&mut fixture, move |body| {
        if is_refused(body) {
            refused.fetch_add(1, SeqCst);
            return refusal.clone();
        }
        let mut reply = api.reply(steps.lock().unwrap().next().unwrap_or(Step::saying("Done.")));
        decorate(&mut reply);
        api.respond(body, &reply)
    });
    let server = Server::stopping(&fixture, "dev", json!(["Not yet.", ""]));
    assert_eq!(Agent::with(&fixture, &[&server]).finish().finish().client.shown(), "Over.Done.");
    ["worked", "Not yet."].iter().for_each(|part| assert_has(model.bodies().pop().unwrap(), part));
    count.load(SeqCst)
}

fn with_calls(body: &Value) -> impl Iterator<Item = &Value> {
    list(&body["messages"]).iter().filter(|message| message["tool_calls"].is_array())
}

fn limit(body: &Value) -> u64 {
    body["max_completion_tokens"].as_u64().or(body["max_tokens"].as_u64()).unwrap()
}

#[test]
fn a_refused_field_is_left_out_after_one_refusal() {
    let extra_input =
        json!({ "detail": [{ "type": "extra_forbidden", "loc": ["body", "max_completion_tokens"] }] });
    let has_limit = |body: &Value| body.get("max_completion_tokens").is_some();
    let cases: [(Api, Response, Rule); 5] = [
        (Api::Chat, error(400, "Unrecognized request argument supplied: max_completion_tokens"), has_limit),
        (Api::Chat, Response::new(422, extra_input.to_string()), has_limit),
        (Api::Chat, error(400, "Unknown parameter: 'stream_options'."), |body| {
            body.get("stream_options").is_some()
        }),
        (Api::Responses, error(400, "Your organization must be verified to stream this model."), |body| {
            body["stream"] == true
        }),
        (Api::Responses, error(400, "Encrypted content is not supported with this model."), |body| {
            body.get("include").is_some()
        }),
    ];
    for (api, refusal, is_refused) in cases {
        assert_eq!(refusals(api, refusal, is_refused, |_| {}), 1);
    }
}

#[test]
fn a_model_with_a_lower_limit_for_replies_gets_that_limit() {
    for (api, words) in [
        (
            Api::Messages,
            "max_tokens: 32768 > 8192, which is the maximum allowed number of output tokens for m-20241022",
        ),
        (Api::Chat, "max_tokens is too large: 32768. This model supports at most 8192 completion tokens."),
        (
            Api::Chat,
            "`max_completion_tokens` must be less than or equal to `8192`, the maximum value for \
             `max_completion_tokens` is less than the `context_window` for this model",
        ),
    ] {
        assert_eq!(refusals(api, error(400, words), |body| limit(body) > 8192, |_| {}), 1);
    }
}

#[test]
fn a_window_that_must_hold_the_reply_too_lowers_the_limit_and_compacts_nothing() {
    let mut fixture = Fixture::new();
    let model = Api::Chat.serving(&mut fixture, |body| match limit(body) {
        ..=3996 => Response::json(&say("Done.")),
        asked => error(
            400,
            &format!("This model's maximum context length is 4096 tokens. However, you requested more (100 in the messages, {asked} in the completion)."),
        ),
    });
    Agent::with(&fixture, &[]).finish().finish();
    assert_eq!(model.bodies().len(), 3);
}

#[test]
fn gemini_gets_a_signature_on_the_calls_that_carry_hooks_text() {
    let refusal = Response::new(
        400,
        r#"[{"error":{"code":400,"message":"Function call is missing a thought_signature in functionCall parts."}}]"#,
    );
    let is_unsigned = |body: &Value| {
        with_calls(body).any(|message| {
            let signature = &message["tool_calls"][0]["extra_content"]["google"]["thought_signature"];
            signature != "sig" && signature != "skip_thought_signature_validator"
        })
    };
    let sign = |reply: &mut Value| {
        if let Some(call) = reply.pointer_mut("/choices/0/message/tool_calls/0") {
            call["extra_content"] = json!({ "google": { "thought_signature": "sig" } });
        }
    };
    assert_eq!(refusals(Api::Chat, refusal.clone(), is_unsigned, sign), 0);
    // A hook may speak before the model has signed anything.
    assert_eq!(refusals(Api::Chat, refusal, is_unsigned, |_| {}), 1);
}

fn reason_about_calls(reply: &mut Value) {
    let message = &mut reply["choices"][0]["message"];
    if !list(&message["tool_calls"]).is_empty() {
        message["reasoning_content"] = "Hm.".into();
    }
}

#[test]
fn deepseek_gets_reasoning_on_the_calls_that_carry_hooks_text() {
    let refusal = error(400, "The `reasoning_content` in the thinking mode must be passed back to the API.");
    let lacks = |body: &Value| with_calls(body).any(|message| !message["reasoning_content"].is_string());
    assert_eq!(refusals(Api::Chat, refusal.clone(), lacks, reason_about_calls), 0);
    assert_eq!(refusals(Api::Chat, refusal, lacks, |_| {}), 1);
    let refusal = error(400, "The `content[].thinking` in the thinking mode must be passed back to the API.");
    let lacks = |body: &Value| {
        let has =
            |message: &Value, kind: &str| list(&message["content"]).iter().any(|block| block["type"] == kind);
        list(&body["messages"]).iter().any(|message| has(message, "tool_use") && !has(message, "thinking"))
    };
    assert_eq!(refusals(Api::Messages, refusal, lacks, |_| {}), 1);
}

#[test]
fn a_server_that_refuses_its_own_fields_gets_plain_messages() {
    let refusal =
        error(400, "'messages.2' : for 'role:assistant' property 'reasoning_content' is unsupported");
    let has = |body: &Value| body.to_string().contains("reasoning_content");
    assert_eq!(refusals(Api::Chat, refusal, has, reason_about_calls), 1);
}

#[test]
fn reasoning_that_the_provider_cannot_verify_is_left_out() {
    let refusal = Response::new(
        400,
        r#"{"error":{"message":"It could not be verified.","code":"invalid_encrypted_content"}}"#,
    );
    assert_eq!(refusals(Api::Responses, refusal, |body| body.to_string().contains("gAAA"), |_| {}), 3);
}

#[test]
fn a_template_that_wants_text_from_each_side_in_turn_gets_it() {
    let refusal = error(400, "Assistant message must have either content or tool_calls, but not none.");
    let is_blank = |body: &Value| {
        list(&body["messages"])
            .iter()
            .any(|message| message["content"] == "" && message["tool_calls"].is_null())
    };
    assert_eq!(refusals(Api::Chat, refusal, is_blank, |_| {}), 1);

    let mut fixture = Fixture::new();
    fixture.env("HOOKCAGE_MAX_ROUNDS", 1);
    Api::Chat.serving(&mut fixture, |body| {
        if column(list(&body["messages"]), "role").to_string().contains(r#""tool","user""#) {
            return error(400, "Unexpected role 'user' after role 'tool'");
        }
        Response::json(&call("ghost", json!({})))
    });
    let mut agent = Agent::with(&fixture, &[]);
    assert_eq!([agent.prompt(), agent.prompt()], ["max_turn_requests"; 2]);
}

#[test]
fn a_schema_that_the_server_still_refuses_moves_into_that_tool_s_description() {
    let odd = json!({ "type": "object", "properties": { "$filter": { "type": "string" } } });
    let plain = json!({ "type": "object", "properties": { "path": { "type": "string" } } });
    for (api, words, is_named) in [
        (Api::Messages, "tools.1.custom.input_schema.properties: Property keys should match pattern", true),
        (Api::Responses, "Invalid schema for function 'dev__odd': it is not valid.", true),
        (
            Api::Chat,
            "Unknown name at 'tools[0].function_declarations[1].parameters': Cannot find field.",
            true,
        ),
        (Api::Chat, "JSON schema conversion failed", false),
    ] {
        let mut fixture = patient();
        // Inside a description, the quotes of a schema are escaped.
        let model = api.serving(&mut fixture, move |body| match body.to_string().contains(r#""$filter":"#) {
            true => error(400, words),
            false => api.respond(body, &api.reply(Step::saying("Done."))),
        });
        let plan =
            json!({ "tools": { "plain": [""], "odd": [""] }, "schemas": { "plain": plain, "odd": odd } });
        Agent::with(&fixture, &[&Server::new(&fixture, "dev", plan)]).finish().finish();
        let [_, _, last] = &model.bodies()[..] else { panic!("{:?}", model.bodies()) };
        assert_has(&last["tools"][1], "$filter");
        assert_eq!(last["tools"][0].to_string().contains(&plain.to_string()), is_named, "{words}");
    }
}

#[test]
fn a_model_that_needs_the_responses_api_gets_it_unless_the_user_chose_the_other() {
    for (api, paths) in [
        ("auto", &["/v1/chat/completions", "/v1/responses", "/v1/responses"][..]),
        ("chat", &["/v1/chat/completions"; 2]),
    ] {
        let mut fixture = Fixture::new();
        let web = Web::start(|request| match request.path.as_str() {
            "/v1/responses" => Response::json(&Api::Responses.reply(Step::saying("Done."))),
            _ => error(404, "This model is only supported in v1/responses and not in v1/chat/completions."),
        });
        let model = Model::behind(fixture.env("OPENAI_COMPAT_API", api), web);
        let mut agent = Agent::with(&fixture, &[]);
        for _ in 0..2 {
            assert_eq!(agent.client.prompt(&agent.session, "Go.").get("result").is_some(), api == "auto");
        }
        assert_eq!(model.web.requests().iter().map(|request| &request.path).collect::<Vec<_>>(), paths);
    }
}
