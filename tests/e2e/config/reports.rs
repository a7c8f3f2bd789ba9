//! What `inspect`, `list` and `lint` say.

use super::*;

fn granting(grant: &str) -> Fixture {
    let fixture = machine();
    fixture.config(format!("[[hook]]\nuse = 'probe.wasm'\ngrant = {{ {grant} }}"));
    fixture
}

#[test]
fn inspect_says_in_plain_words_what_a_hook_asks_for() {
    let shown = machine().run(&["inspect", "../store/probe.wasm"]).expect(0).stdout;
    for words in [
        "keep up to 1 MiB",
        "read workspace files that match **",
        "run a command that you choose",
        "show you up to 6 lines a minute",
        "send anything that it knows to the hosts that you list",
        "ask your model",
        "rewrite the arguments",
        "learn where your known secrets stand",
        "sees the events that it takes and can speak to the model",
        "`read` with `http`",
        "runs the project's code",
    ] {
        assert_has(&shown, words);
    }
}

#[test]
fn list_tells_what_was_granted_from_what_was_not() {
    let fixture = granting("state = true, commands.plain = ['make', 'a b']");
    let shown = fixture.run(&["list"]).expect(0).stdout;
    for words in ["may      keep up", "may      run `make 'a b'`", "may not  read", "can speak to the model"]
    {
        assert_has(&shown, words);
    }
}

#[test]
fn list_warns_only_of_the_dangers_that_were_granted() {
    for (grant, warning) in [
        ("read = true, state = true", None),
        ("http = ['example.com']", None),
        ("read = true, http = ['example.com']", Some("`read` with `http`")),
        ("secrets = true, http = ['example.com']", Some("`secrets` with `http`")),
        ("commands.plain = ['make']", Some("runs the project's code")),
        ("modify = true", Some("rewriting a shell command is running one")),
        ("http = ['localhost:8080']", Some("on this machine")),
    ] {
        let warnings = granting(grant).run(&["list", "--json"]).json()["hooks"][0]["warnings"].take();
        assert_eq!(warnings.as_array().unwrap().len(), usize::from(warning.is_some()), "{warnings}");
        assert_has(warnings, warning.unwrap_or("[]"));
    }
}

#[test]
fn a_hook_that_is_kept_from_tool_calls_is_not_said_to_rewrite_them() {
    let fixture = machine();
    fixture.config(Kind::Wasm.hook("h", "job_end", ""));
    assert_eq!(fixture.run(&["list", "--json"]).json()["hooks"][0]["warnings"], json!([]));
}

#[test]
fn list_says_that_an_mcp_hook_is_not_sandboxed() {
    let fixture = Fixture::new();
    fixture.config(Kind::Mcp.hook("h", PRE, "") + "uses_model.purpose = 'to judge'\nmode = 'monitor'");
    let shown = fixture.run(&["list"]).expect(0).stdout;
    for words in ["not sandboxed", "needs no grant to modify", "asks your model: to judge", "never obeyed"] {
        assert_has(&shown, words);
    }
}

#[test]
fn list_shows_the_tools_that_are_refused() {
    let fixture = Fixture::new();
    fixture.config("[tools]\ndeny = ['github.*']");
    assert_has(fixture.run(&["list"]).expect(0).stdout, "Refused before any hook sees them: github.*");
}

#[test]
fn with_no_hooks_list_says_where_the_config_goes() {
    let fixture = Fixture::new();
    assert_has(fixture.run(&["list"]).expect(0).stdout, fixture.home.join("hookcage.toml").to_str().unwrap());
}

#[test]
fn lint_passes_a_sound_config_without_a_warning() {
    let fixture = Fixture::new();
    fixture.config(Kind::Mcp.hook("h", PRE, ""));
    assert_eq!(fixture.run(&["lint"]).expect(0).stdout, "1 hook, 0 errors, 0 warnings\n");
}

#[test]
fn lint_warns_of_what_will_not_work_as_it_seems_to() {
    let fixture = machine();
    let wasm = "[[hook]]\nuse = 'probe.wasm'\n";
    for (config, warning) in [
        (wasm.to_owned(), "it asks for `state` (to test), which `grant` does not give"),
        (format!("{wasm}timeout = '1m'"), "its other events get 30s"),
        (
            format!("{wasm}grant.commands.plain = ['no-such-program']"),
            "cannot find the program `no-such-program`",
        ),
        (
            format!("{wasm}grant.http = {{ hosts = ['a.example'], tokens.'a.example' = 'UNSET' }}"),
            "$UNSET is not set",
        ),
        (
            format!("{wasm}grant.http = {{ hosts = ['a.example'], tokens.'b.example' = 'HOME' }}"),
            "token for b.example",
        ),
        (format!("{wasm}grant.secrets = true"), "[secrets] names none"),
        ("[[hook]]\nmcp = ['./no-such-server']".to_owned(), "cannot find the program"),
        ("[secrets]\nenv = ['UNSET']".to_owned(), "UNSET is unset"),
    ] {
        fixture.config(config);
        assert_has(&fixture.run(&["lint", "--json"]).expect(0).json()["warnings"], warning);
    }
}

#[test]
fn lint_reads_a_projects_file_as_it_is_now_and_reports_each_file() {
    let fixture = Fixture::new();
    in_project(&fixture, "", &guard("guard"));
    trust(&fixture);
    fixture.write("hookcage.toml", "versoin = 1");
    fixture.config("[secrets]\nfiles = ['cache']");
    let errors = fixture.run(&["lint", "--json"]).expect(2).json()["errors"].take();
    assert_has(&errors[0], "project/hookcage.toml:1:");
    assert_has(&errors[1], "cache: it is not a regular file");
}
