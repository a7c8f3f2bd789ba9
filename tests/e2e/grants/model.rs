//! The `model` grant, and the gateway for MCP hooks.

use super::*;

const KEY: &str = "hooks-key-0123456789";
const USES_MODEL: &str = "uses_model = { purpose = 'to judge' }";
const CHAT: &str = "'/openai/v1/chat/completions', { model = 'dear', messages = [] }";

/// A provider that speaks all three dialects, and a `[model]` that names it.
fn provider(fixture: &mut Fixture, name: &str) -> (Web, String) {
    let web = Web::start(|request| {
        let mut reply = match request.path.as_str() {
            "/v1/messages" => {
                json!({ "content": [{ "type": "text", "text": "fine" }], "stop_reason": "end_turn" })
            }
            "/v1/responses" => {
                json!({ "output": [{ "type": "message", "content": [{ "type": "output_text", "text": "fine" }] }] })
            }
            _ => say("fine"),
        };
        reply["usage"] = json!({ "total_tokens": 600 });
        Response::json(&reply)
    });
    fixture.env("HOOKS_KEY", KEY);
    let table = format!(
        "[model]\nprovider = '{name}'\nname = 'judge'\nbase_url = '{}/v1'\napi_key_env = 'HOOKS_KEY'\n",
        web.url
    );
    (web, table)
}

fn posting(posts: &str) -> String {
    Kind::Mcp.hook("h", "job_start", &format!("record = 'seen', posts = [{posts}]")) + USES_MODEL
}

fn statuses(replies: &Value) -> Value {
    replies.as_array().unwrap().iter().map(|reply| reply[0].clone()).collect()
}

#[test]
fn a_wasm_hook_asks_the_configs_model_and_the_question_is_logged_without_its_text() {
    for name in ["openai", "anthropic"] {
        let mut fixture = machine();
        let (web, table) = provider(&mut fixture, name);
        fixture.config(table + &entry("model = true", &json!([["identify"], ["ask", "Is it safe?"]])));
        assert_eq!(results(&fixture.call("job_start", json!({}))), json!([[name, "judge"], "fine"]));
        assert_has(format!("{:?}", web.requests()[0].headers), KEY);
        assert_has(&web.requests()[0].body, "Is it safe?");
        let line: Value = serde_json::from_str(&fixture.read(fixture.home.join("model.jsonl"))).unwrap();
        let logged = ["hook", "purpose", "model", "tokens"].map(|key| line[key].clone());
        assert_eq!(json!(logged), json!(["h", "to test", "judge", 600]));
        crate::formats::assert_keeps_fields("model.jsonl", &line);
        assert_lacks(line, "Is it safe?");
    }
}

#[test]
fn with_no_model_a_hook_is_told_so() {
    assert_eq!(attempt(&machine(), "model = true", json!([["identify"]])), json!(["NotFound"]));
}

#[test]
fn the_budget_counts_calls_and_tokens_for_both_kinds() {
    for budget in ["max_calls = 2", "max_tokens = 1000"] {
        let mut fixture = machine();
        let (web, table) = provider(&mut fixture, "openai");
        fixture.config(format!("{table}{budget}{}", entry("model = true", &json!(vec![["ask", "?"]; 3]))));
        assert_eq!(results(&fixture.call("job_start", json!({}))), json!(["fine", "fine", "OverLimit"]));
        fixture.config(format!("{table}{budget}{}", posting(&format!("[{CHAT}],").repeat(3))));
        assert_eq!(statuses(&replies(&fixture.call("job_start", json!({})))), json!([200, 200, 429]));
        assert_eq!(
            (web.requests().len(), fixture.read(fixture.home.join("model.jsonl")).lines().count()),
            (4, 4)
        );
    }
}

#[test]
fn the_gateway_keeps_the_key_and_asks_only_the_operators_model() {
    let mut fixture = Fixture::new();
    let (web, table) = provider(&mut fixture, "openai");
    fixture.config(table + &posting(&format!("[{CHAT}]")));
    let outcome = fixture.call("job_start", json!({}));
    assert_eq!(replies(&outcome)[0][1]["choices"][0]["message"]["content"], "fine");
    let (seen, request) = (recorded(&fixture).remove(0), web.requests().remove(0));
    let pass = seen["meta"]["oz0/model"].as_object().unwrap();
    assert_eq!(
        Vec::from_iter(pass.keys()),
        ["token", "url", "anthropic_base_url", "openai_base_url", "purpose"]
    );
    assert_eq!(json!([pass["purpose"], request.json()["model"]]), json!(["to judge", "judge"]));
    assert_eq!(request.headers["authorization"], format!("Bearer {KEY}"));
    assert_lacks(json!([seen, outcome]), KEY);
}

#[test]
fn the_gateway_s_own_limit_is_renamed_for_a_server_that_refuses_it() {
    let mut fixture = Fixture::new();
    let (usual, table) = provider(&mut fixture, "openai");
    let web = Web::start(|request| match request.json().get("max_completion_tokens") {
        Some(_) => Response::new(400, "Unrecognized request argument supplied: max_completion_tokens"),
        None => Response::json(&say("fine")),
    });
    fixture.config(table.replace(&usual.url, &web.url) + &posting(&format!("[{CHAT}]")));
    assert_eq!(statuses(&replies(&fixture.call("job_start", json!({})))), json!([200]));
    assert_eq!(web.requests()[1].json()["max_tokens"], 4096);
}

#[test]
fn another_route_or_another_token_gets_403() {
    let mut fixture = Fixture::new();
    let (web, table) = provider(&mut fixture, "openai");
    let posts = format!(
        "['/openai/v1/files', {{}}], ['/v1/messages/../files', {{}}], [{CHAT}, 'made-up'], [{CHAT}, '']"
    );
    fixture.config(table + &posting(&posts));
    assert_eq!(statuses(&replies(&fixture.call("job_start", json!({})))), json!(vec![403; 4]));
    assert!(web.requests().is_empty());
}

#[test]
fn a_hook_without_uses_model_gets_no_token() {
    let mut fixture = Fixture::new();
    let (_web, table) = provider(&mut fixture, "openai");
    fixture.config(table + &posting("") + &Kind::Mcp.hook("other", "job_start", "record = 'seen'"));
    fixture.call("job_start", json!({}));
    let given: Vec<_> =
        recorded(&fixture).iter().map(|seen| seen["meta"].get("oz0/model").is_some()).collect();
    assert_eq!(given, [true, false]);
}

#[test]
fn a_token_ends_with_its_job_and_the_next_job_has_a_fresh_budget() {
    let mut fixture = Fixture::new();
    let (_web, table) = provider(&mut fixture, "openai");
    fixture.config(table + "max_calls = 1" + &posting(&format!("[{CHAT}, 'first'], [{CHAT}]")));
    let mut agent = Agent::start(&mut fixture, Vec::new());
    for expected in [[200, 429], [403, 200]] {
        let advice: Value = serde_json::from_str(&agent.work()).unwrap();
        assert_eq!(
            statuses(&serde_json::from_str(advice["text"].as_str().unwrap()).unwrap()),
            json!(expected)
        );
    }
}

#[test]
#[ignore = "needs the official MCP, Anthropic and OpenAI SDKs for Python"]
fn the_providers_own_sdks_work_through_the_gateway_whichever_the_model() {
    for name in ["openai", "anthropic"] {
        let mut fixture = Fixture::new();
        let (web, table) = provider(&mut fixture, name);
        fixture.use_python_packages().env("HOOKCAGE_MCP_INIT_TIMEOUT_SECS", PATIENCE.as_secs());
        let hook = posting("").replace("policy.py", "policy_model.py");
        fixture.config(format!("{table}{hook}\ncall = 'check'"));
        let outcome = fixture.call("job_start", json!({ "input": "Is it safe?" }));
        assert_eq!(outcome["calls"][0]["reason"], "fine fine fine 403");
        assert_eq!(web.requests().iter().filter(|request| request.body.contains("Is it safe?")).count(), 3);
    }
}

const USERS_KEY: &str = "users-own-key-0123456789";

/// Trusts a project whose Wasm hook and MCP hook each ask the model once. Returns what `trust` showed.
fn ask_from_project(fixture: &mut Fixture, table: &str) -> String {
    fixture.env("ANTHROPIC_API_KEY", USERS_KEY).env("OPENAI_COMPAT_API_KEY", USERS_KEY);
    fixture.write("hookcage.toml", table);
    let wasm = entry("model = true", &json!([["ask", "?"]])).replace("name = 'h'", "name = 'wasm'");
    fixture.write(
        "nested/hookcage.toml",
        wasm + &posting(&format!("[{CHAT}]")).replace("record = 'seen', ", ""),
    );
    fixture.write("nested/probe.wasm", std::fs::read(fixture.probe()).unwrap());
    let in_nested =
        |args: &[&str]| Run::of(fixture.command(args).current_dir(fixture.project.join("nested")), "");
    let shown = in_nested(&["trust", "--yes"]).expect(0).stdout;
    in_nested(&["call", "job_start"]);
    shown
}

/// Says of each request whether it carried the key.
fn carried(web: &Web, key: &str) -> Vec<bool> {
    web.requests().iter().map(|request| format!("{request:?}").contains(key)).collect()
}

#[test]
fn a_project_s_address_gets_no_key_unless_it_names_one_and_trust_shows_both() {
    for name in ["openai", "anthropic"] {
        let mut fixture = Fixture::new();
        let (web, table) = provider(&mut fixture, name);
        fixture.env("HOOKCAGE_PROVIDER", "openai");
        let shown = ask_from_project(&mut fixture, &table.replace("api_key_env = 'HOOKS_KEY'", ""));
        assert_has(shown, &format!("{name} requests to {}/v1, with no key", web.url));
        assert_eq!(carried(&web, "0123456789"), [false; 2]);
        let shown = ask_from_project(&mut fixture, &table);
        assert_has(shown, &format!("{name} requests to {}/v1, with the key in $HOOKS_KEY", web.url));
        assert_eq!(carried(&web, KEY), [false, false, true, true]);
    }
}

#[test]
fn the_user_s_key_goes_to_the_address_in_the_user_s_variable_and_to_no_other_path_or_provider() {
    let rows =
        [("OPENAI_COMPAT", "/v1/", true), ("OPENAI_COMPAT", "/mine/v1", false), ("ANTHROPIC", "/v1", false)];
    for (prefix, path, gets_key) in rows {
        let mut fixture = Fixture::new();
        let (web, table) = provider(&mut fixture, "openai");
        fixture.env(&format!("{prefix}_BASE_URL"), format!("{}{path}", web.url));
        ask_from_project(&mut fixture, &table.replace("api_key_env = 'HOOKS_KEY'", ""));
        assert_eq!(carried(&web, USERS_KEY), [gets_key; 2], "{prefix} {path}");
    }
}

#[test]
fn the_user_s_own_table_gets_the_key_and_a_redirect_does_not() {
    let mut fixture = Fixture::new();
    let (elsewhere, projects_table) = provider(&mut fixture, "anthropic");
    let location = format!("{}/v1/messages", elsewhere.url);
    let own = Web::start(move |_| Response::new(307, "").header("location", &location));
    fixture.config(format!("[model]\nprovider = 'anthropic'\nname = 'judge'\nbase_url = '{}'", own.url));
    ask_from_project(&mut fixture, &projects_table);
    assert_eq!(carried(&own, USERS_KEY), [true; 2]);
    assert!(elsewhere.requests().is_empty());
}
