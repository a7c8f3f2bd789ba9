//! Resources and prompts reach the model as tool results do, so they meet the same hooks.

use super::*;

#[test]
fn a_resource_is_judged_as_a_read_and_redacted() {
    let mut fixture = Fixture::new();
    fixture.env("TOKEN", "Zq81mXv0KaT5").config(
        "[secrets]\nenv = ['TOKEN']\n[[hook]]\nuse = 'builtin:protect-paths'\n\
         [[hook]]\nuse = 'builtin:redact-secrets'\ngrant = { secrets = true, modify = true }",
    );
    let mut caller = scripted(&fixture, &[], json!({ "resource": "It is Zq81mXv0KaT5." }));
    let uri = |name: &str| json!({ "uri": format!("file://{}/{name}", fixture.project.display()) });
    assert_has(
        &caller.request("resources/read", uri("%2Eenv"))["error"]["message"],
        "hook protect-paths denied it",
    );
    assert_lacks(fixture.read("../upstream.log"), "resources/read");
    for (method, params) in [
        ("resources/read", uri("notes.md")),
        ("resources/read", json!({ "uri": "db://settings" })),
        ("prompts/get", json!({ "name": "review" })),
    ] {
        assert_eq!(
            caller.request(method, params)["result"]["contents"][0]["text"],
            "It is [redacted:TOKEN]."
        );
    }
}
