//! The publishing page's commands, against a real registry and with the real `minisign`.

use std::{
    fs,
    net::{TcpListener, TcpStream},
    process::{Child, Stdio},
};

use super::*;

struct Registry {
    process: Child,
    host: String,
}

impl Registry {
    fn start(fixture: &Fixture) -> Self {
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let storage = json!({ "filesystem": { "rootdirectory": fixture.root.join("registry") } });
        let config = json!({ "version": 0.1, "storage": storage, "http": { "addr": address } });
        let mut command = fixture.program("docker-registry");
        command.arg("serve").arg(fixture.write("registry.yml", config.to_string()));
        let process = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let registry = Self { process, host: format!("localhost:{}", address.port()) };
        eventually("the registry listens", || TcpStream::connect(address).ok());
        registry
    }

    /// The commands of the page, in which this registry stands for the public one.
    fn commands(&self) -> [String; 4] {
        let blocks = include_str!("../../../docs/publishing.md").split("```sh\n").skip(1);
        let blocks = blocks.map(|block| block.split("```").next().unwrap().replace("ghcr.io", &self.host));
        blocks.collect::<Vec<_>>().try_into().unwrap()
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        let _ = (self.process.kill(), self.process.wait());
    }
}

fn shell(fixture: &Fixture, script: &str) {
    Run::of(fixture.program("sh").args(["-ec", script]), "password\npassword\n").expect(0);
}

#[test]
#[ignore = "needs docker-registry, oras and minisign"]
fn a_signed_hook_is_pushed_added_run_updated_and_removed() {
    let (publisher, thief, user) = (Fixture::new(), Fixture::new(), Fixture::new());
    let registry = Registry::start(&publisher);
    let [make_key, sign, push, add] = registry.commands();
    let publish = |who: &Fixture, version: &str| {
        who.write("my-hook.wasm", plain(version));
        [&sign, &push].iter().for_each(|script| shell(who, script));
    };
    [&publisher, &thief].iter().for_each(|who| shell(who, &make_key));
    publish(&publisher, "1.0");
    let add: Vec<&str> = add.split_whitespace().skip(1).chain(["--yes"]).collect();
    user.write("minisign.pub", thief.read("minisign.pub"));
    assert_refused(&user, &add, "do not use it");
    user.write("minisign.pub", publisher.read("minisign.pub"));
    assert_has(user.run(&add).expect(0).stdout, "signed   by");
    assert_eq!(running(&user), json!(["1.0"]));

    // The key is required from now on, with no flag.
    publish(&thief, "6.6");
    assert_refused(&user, &["update", "--yes"], "do not use it");
    fs::copy(publisher.project.join("my-hook.wasm.minisig"), thief.project.join("my-hook.wasm.minisig"))
        .unwrap();
    shell(&thief, &push);
    assert_refused(&user, &["update", "--yes"], "do not use it");
    shell(&thief, &format!("oras push {}/team/my-hook:1.0 my-hook.wasm:application/wasm", registry.host));
    assert_refused(&user, &["update", "--yes"], "has no signature");

    // The tag has moved, and a teammate still gets what was pinned.
    let mate = teammate(&user);
    mate.run(&["trust", "--yes"]).expect(0);
    assert_eq!(running(&mate), json!(["1.0"]));
    mate.write("hookcage.lock", mate.read("hookcage.lock").split("key =").next().unwrap());
    assert_refused(&mate, &["trust", "--yes"], "was pinned to the key");

    publish(&publisher, "1.1");
    user.run(&["update", "--yes"]).expect(0);
    drop(registry);
    assert_eq!(running(&user), json!(["1.1"]));
    assert_refused(&user, &["update", "--yes"], "cannot reach");
    user.run(&["remove", "my-hook", "--yes"]).expect(0);
    assert_eq!(running(&user), json!([]));
}

#[test]
#[ignore = "needs docker-registry, oras and minisign"]
fn a_pushed_hook_is_judged_with_no_source_and_nothing_is_stored() {
    let (publisher, auditor) = (Fixture::new(), Fixture::cold());
    let registry = Registry::start(&publisher);
    let [make_key, sign, push, _] = registry.commands();
    publisher.write("my-hook.wasm", judging::published(&["event = 'pre_tool_call'\nexpect = 'advise'"]));
    [make_key, sign, push].iter().for_each(|script| shell(&publisher, script));
    let (reference, public) =
        (format!("oci://{}/team/my-hook:1.0", registry.host), publisher.read("minisign.pub"));
    let signer = auditor.run(&["inspect", &reference, "--json"]).expect(0).json()["signer"].take();
    assert_eq!(signer["status"], "claimed");
    assert_has(&public, signer["key_id"].as_str().unwrap().trim_start_matches('0'));
    let key = public.lines().last().unwrap();
    assert_has(auditor.run(&["test", &reference, "--key", key]).expect(0).stdout, "1 passed");
    assert_eq!(auditor.run(&["fuzz", &reference, "--runs", "20", "--json"]).expect(0).json()["cases"], 1);
    assert!(files_below(&auditor.root).is_empty());
}

#[test]
#[ignore = "needs docker-registry, oras and minisign"]
fn a_signed_hook_is_found_below_nested_indexes_and_stays_pinned() {
    let (publisher, user) = (Fixture::new(), Fixture::new());
    let registry = Registry::start(&publisher);
    let [make_key, sign, push, _] = registry.commands();
    publisher.write("my-hook.wasm", plain("1.0"));
    let push = push.replace(":application/wasm", ":application/vnd.wasm.content.layer.v1+wasm");
    [make_key, sign, push].iter().for_each(|script| shell(&publisher, script));
    let repository = format!("{}/team/my-hook", registry.host);
    shell(&publisher, &format!("oras push {repository}:image minisign.pub"));
    let entry = |tag: &str| {
        let fetch = ["manifest", "fetch", "--descriptor", &format!("{repository}:{tag}")];
        Run::of(publisher.program("oras").args(fetch), "").expect(0).json()
    };
    let push_index = |tag: &str, kind: &str, entries: Value| {
        let index = json!({ "schemaVersion": 2, "mediaType": kind, "manifests": entries });
        publisher.write("index.json", index.to_string());
        shell(&publisher, &format!("oras manifest push {repository}:{tag} index.json"));
    };
    let (mut image, mut hook) = (entry("image"), entry("1.0"));
    image["platform"] = json!({ "os": "linux", "architecture": "amd64" });
    hook["platform"] = json!({ "os": "wasip2", "architecture": "wasm" });
    push_index("list", scripted_registry::DOCKER_LIST, json!([image, hook]));
    push_index("1", scripted_registry::INDEX, json!([entry("image"), entry("list")]));

    user.write("minisign.pub", publisher.read("minisign.pub"));
    let add = ["add", &format!("oci://{repository}:1"), "--key", "minisign.pub", "--yes"];
    assert_has(user.run(&add).expect(0).stdout, "signed   by");
    push_index("1", scripted_registry::INDEX, json!([image]));
    assert_refused(&user, &["update", "--yes"], "it has only linux/amd64");
    let mate = teammate(&user);
    mate.run(&["trust", "--yes"]).expect(0);
    assert_eq!(running(&mate), json!(["1.0"]));
}
