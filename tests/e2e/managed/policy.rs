//! `[policy]`, when a hook is installed and when a config is edited by hand.

use super::*;
use crate::install::{plain, running};

/// Makes a minisign key, and returns its public half.
fn new_key(fixture: &Fixture, name: &str) -> String {
    let (public, secret) = (format!("{name}.pub"), format!("{name}.key"));
    Run::of(fixture.program("minisign").args(["-G", "-W", "-p", &public, "-s", &secret]), "").expect(0);
    fixture.read(public).lines().last().unwrap().to_owned()
}

fn sign(fixture: &Fixture, key: &str, file: &str) {
    Run::of(fixture.program("minisign").args(["-S", "-s", &format!("{key}.key"), "-m", file]), "").expect(0);
}

/// Runs a command that the policy must refuse with these words, and that changes nothing.
#[track_caller]
fn assert_refused(fixture: &Fixture, args: &[&str], words: &str) {
    let before = fixture.files();
    let error = fixture.run(args).expect(2).stderr;
    assert_has(&error, &format!("the policy in {CONFIG}"));
    assert_has(error, words);
    assert!(fixture.files() == before, "{args:?} changed a file");
}

/// Checks that the first hook is refused when it loads.
#[track_caller]
fn assert_not_loaded(fixture: &Fixture, flags: &[&str], words: &str) {
    let listed = fixture.run(&[&["list", "--json"], flags].concat()).json();
    assert_has(&listed["hooks"][0]["error"], &format!("the policy in {CONFIG}"));
    assert_has(&listed["hooks"][0]["error"], words);
}

#[test]
#[ignore = "needs bubblewrap"]
fn no_kind_of_hook_or_command_runs_without_a_jail() {
    let mut fixture = machine("version = 1");
    let mark = fixture.root.join("ran");
    let line = format!("touch {}", mark.display());
    let handlers =
        json!({ "hooks": { "PreToolUse": [{ "hooks": [{ "type": "command", "command": line }] }] } });
    let plugin = fixture.write(fixture.root.join("plugin/hooks/hooks.json"), handlers.to_string());
    let entries = [
        format!("run = '{line}'\njail = false"),
        format!("use = '{}'\njail = false", plugin.ancestors().nth(2).unwrap().display()),
        format!("mcp = ['sh', '-c', '{line}']\njail = false"),
        format!(
            "use = '/etc/hookcage/probe.wasm'\nconfig.steps = [['run', 'plain']]\ntimeout = '30s'\n\
             grant.commands.plain = {{ run = ['sh', '-c', '{line}'], jail = false }}"
        ),
    ];
    for entry in entries.map(|entry| format!("[[hook]]\nname = 'mine'\nevents = ['pre_tool_call']\n{entry}"))
    {
        fixture.managed("version = 1");
        fixture.config(&entry);
        adapt(&fixture, &[], "true");
        fs::remove_file(&mark).expect(&entry);
        fixture.managed("policy.allow_unjailed = false");
        let (decision, reason) = adapt(&fixture, &[], "true");
        assert!(["deny", "ask"].contains(&&*decision) && !mark.exists(), "{entry}: {decision}");
        assert_has(reason, "lets nothing run without a jail");
        fixture.config("version = 1");
        fixture.write("hookcage.toml", &entry);
        assert_has(fixture.run(&["trust", "--yes"]).expect(2).stderr, "`jail = false`");
        fs::remove_file(fixture.project.join("hookcage.toml")).unwrap();
    }
    let bare = "commands.plain={ run = ['true'], jail = false }";
    assert_refused(
        &fixture,
        &["add", "/etc/hookcage/probe.wasm", "--yes", "--grant", bare],
        "its command `plain`",
    );
    assert_not_loaded(
        &fixture,
        &["--hook", "/etc/hookcage/probe.wasm", "--grant", bare],
        "its command `plain`",
    );
    fixture.run(&["new", "mine"]).expect(0);
    assert_has(fixture.run(&["build", "mine", "--no-jail"]).expect(2).stderr, "leave `--no-jail` out");
}

#[test]
#[ignore = "needs bubblewrap"]
fn the_policy_jails_the_user_s_mcp_hook_and_leaves_the_managed_hooks_alone() {
    let fixture =
        machine(&format!("policy = {{ allow_unjailed = false, sources = ['mcp'] }}\n{GUARD}jail = false"));
    fixture.config(format!("[[hook]]\nmcp = ['python3', '{}']", peer("policy.py")));
    let listed = fixture.run(&["list", "--json"]).json();
    assert_eq!(column(listed["hooks"].as_array().unwrap(), "jail"), json!([false, true]));
    assert_adapt_denies(&fixture, &[], REASON);
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_hook_from_another_source_is_neither_fetched_nor_loaded() {
    let web = Web::start(|_| Response::new(200, plain("1.0.0")));
    let (ours, theirs) = (format!("{}/ours/a.wasm", web.url), format!("{}/theirs/a.wasm", web.url));
    let mut fixture = machine("version = 1");
    fixture.run(&["add", &theirs, "--user", "--yes"]).expect(0);
    fixture.managed(format!("policy.sources = ['{}/ours/*']", web.url));
    assert_not_loaded(&fixture, &[], &format!("does not allow {theirs}"));
    let fetched = web.requests().len();
    assert_refused(&fixture, &["update", "my-hook"], "does not allow");
    assert_refused(&fixture, &["trust", "--yes"], "does not allow");
    fixture.run(&["remove", "my-hook", "--yes"]).expect(0);
    let upward = format!("{}/ours/../theirs/a.wasm", web.url);
    let local = fixture.write("a.wasm", plain("1.0.0"));
    for source in [&*theirs, &upward, "a.wasm", "npm:plugin", "github:team/plugin", "oci://localhost:1/a:1"] {
        assert_refused(&fixture, &["add", source, "--yes"], "its `sources` are builtin:*");
    }
    assert_eq!(web.requests().len(), fetched);
    assert_not_loaded(&fixture, &["--hook", "a.wasm"], "does not allow");
    for entry in
        [&*format!("use = '{}'", local.display()), "run = 'true'\nevents = ['stop']", "mcp = ['true']"]
    {
        fixture.config(format!("[[hook]]\n{entry}"));
        assert_not_loaded(&fixture, &[], "does not allow");
    }
    fixture.config("[[hook]]\nuse = 'builtin:command-guard'\n[[rule]]\ncommand = 'pip'\ndeny = 'No.'");
    fixture.run(&["add", &ours, "--yes"]).expect(0);
    assert_eq!(running(&fixture), json!(["1.0.0"]));
    assert_refused(&fixture, &["update", "my-hook", "--to", &theirs, "--yes"], "does not allow");
}

#[test]
#[ignore = "needs bubblewrap and minisign"]
fn only_what_a_listed_key_has_signed_is_installed_or_loaded() {
    let mut fixture = machine("version = 1");
    let [spare, ours, theirs] = ["spare", "ours", "theirs"].map(|name| new_key(&fixture, name));
    for name in ["ours", "theirs", "nobodys"] {
        fixture.write(format!("{name}.wasm"), plain(name));
    }
    sign(&fixture, "ours", "ours.wasm");
    sign(&fixture, "theirs", "theirs.wasm");
    fixture.run(&["add", "theirs.wasm", "--key", &theirs, "--user", "--yes"]).expect(0);
    fixture.managed(format!("policy.keys = ['{spare}', '{ours}']"));
    assert_not_loaded(&fixture, &[], &format!("pinned to {theirs}"));
    let lock = fixture.home.join("hookcage.lock");
    fixture.write(&lock, fixture.read(&lock).replace(&theirs, &ours));
    assert_not_loaded(&fixture, &[], "by another key");
    fixture.run(&["remove", "my-hook", "--yes"]).expect(0);

    assert_refused(&fixture, &["add", "nobodys.wasm", "--yes"], "no signature was found");
    assert_refused(&fixture, &["add", "theirs.wasm", "--yes"], "none of them has signed");
    assert_refused(&fixture, &["add", "theirs.wasm", "--key", &theirs, "--yes"], "among its `keys`");
    assert_refused(&fixture, &["add", "npm:plugin", "--yes"], "only a Wasm hook can be signed");
    assert_not_loaded(&fixture, &["--hook", "ours.wasm"], "pinned to none");
    fixture.write("hookcage.toml", "[[hook]]\nuse = 'nobodys.wasm'");
    assert_refused(&fixture, &["trust", "--yes"], "no signature was found");
    fixture.write("hookcage.toml", "[[hook]]\nuse = 'ours.wasm'");
    fixture.run(&["trust", "--yes"]).expect(0);
    fixture.run(&["add", "ours.wasm", "--user", "--yes"]).expect(0);
    assert_eq!(running(&fixture), json!(["ours", "ours"]));
    assert_has(fixture.read(lock), &ours);
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_copy_from_elsewhere_does_not_run_under_an_allowed_address_written_into_the_lock() {
    let web = Web::start(|request| Response::new(200, plain(request.path.split('/').nth(1).unwrap())));
    let mut fixture = machine("version = 1");
    fixture.run(&["add", &format!("{}/theirs/a.wasm", web.url), "--user", "--yes"]).expect(0);
    fixture.managed(format!("policy.sources = ['{}/ours']", web.url));
    for file in ["hookcage.toml", "hookcage.lock"].map(|name| fixture.home.join(name)) {
        fixture.write(&file, fixture.read(&file).replace("/theirs/", "/ours/"));
    }
    assert_not_loaded(&fixture, &[], "is not known to come from");
    assert_has(fixture.run(&["trust", "--yes"]).expect(2).stderr, "and the lock pins");
    fixture.run(&["update", "my-hook", "--yes", "--accept-grants"]).expect(0);
    assert_eq!(running(&fixture), json!(["ours"]));
    // An earlier release kept no such record.
    fs::remove_dir_all(fixture.home.join("manifests/sources")).unwrap();
    assert_not_loaded(&fixture, &[], "`hookcage trust` fetches it again");
    fixture.run(&["trust", "--yes"]).expect(0);
    assert_eq!(running(&fixture), json!(["ours"]));
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_stored_record_of_a_copy_s_source_still_counts() {
    let samples = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formats");
    let fixture = machine("policy.sources = ['https://hooks.example.com']");
    for folder in [samples.join("v1/home/hooks"), samples.join("v1-sources/manifests")] {
        for path in files_below(&folder) {
            let inside = path.strip_prefix(folder.parent().unwrap()).unwrap();
            fixture.write(fixture.home.join(inside), fs::read(&path).unwrap());
        }
    }
    let digest = "sha256:7643b62d11c03a9eb80928d8fd9c766663e00c8478d3d898cdf8dfcff07ac286";
    let entry = "[[hook]]\nname = 'a'\nuse = 'https://hooks.example.com/a.wasm'\n";
    fixture.config(entry);
    fixture.write(fixture.home.join("hookcage.lock"), format!("{entry}digest = '{digest}'"));
    let listed = fixture.run(&["list", "--json"]).json();
    assert_eq!((&listed["hooks"][0]["digest"], &listed["hooks"][0]["error"]), (&json!(digest), &Value::Null));
}
