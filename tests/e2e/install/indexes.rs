//! OCI indexes, Docker's manifest lists, and the types of a Wasm layer.

use super::{judging::sign, scripted_registry::*, *};

const TAR: &str = "application/vnd.oci.image.layer.v1.tar+gzip";

fn with(descriptor: &Value, key: &str, value: Value) -> Value {
    let mut descriptor = descriptor.clone();
    descriptor[key] = value;
    descriptor
}

fn on(platform: &str, entry: &Value) -> Value {
    let (os, architecture) = platform.split_once('/').unwrap();
    with(entry, "platform", json!({ "os": os, "architecture": architecture }))
}

fn titled(title: &str, layer: &Value) -> Value {
    with(layer, "annotations", json!({ "org.opencontainers.image.title": title }))
}

/// Returns the version that runs after `add`.
#[track_caller]
fn installed(contents: &Contents, tagged: &Value) -> Value {
    let fixture = Fixture::new();
    fixture.run(&["add", &reference(&contents.serve(tagged)), "--yes"]).expect(0);
    running(&fixture)[0].take()
}

#[track_caller]
fn assert_not_installed(contents: &Contents, tagged: &Value, words: &str) {
    assert_refused(&Fixture::new(), &["add", &reference(&contents.serve(tagged)), "--yes"], words);
}

#[test]
fn each_common_type_of_wasm_layer_is_taken() {
    let mut contents = Contents::default();
    for kind in [
        "application/vnd.wasm.content.layer.v1+wasm",
        "application/vnd.module.wasm.content.layer.v1+wasm",
        "application/vnd.bytecodealliance.wasm.component.layer.v0+wasm",
        "application/vnd.wasm.component.v1",
    ] {
        let artifact = contents.artifact(kind, &plain("1.0"));
        assert_eq!(installed(&contents, &artifact), "1.0", "{kind}");
    }
}

#[test]
fn a_layer_s_type_counts_before_its_title_and_two_wasm_layers_are_refused() {
    let mut contents = Contents::default();
    let by_title = titled("a.wasm", &contents.blob("application/vnd.oci.image.layer.v1.tar", &plain("1.0")));
    let by_type = contents.blob(WASM, &plain("1.1"));
    for (layers, version) in [(json!([by_title]), "1.0"), (json!([by_title, by_type]), "1.1")] {
        let manifest = contents.manifest(MANIFEST, json!({ "layers": layers, "annotations": null }));
        assert_eq!(installed(&contents, &manifest), version);
    }
    let both = contents.manifest(MANIFEST, json!({ "layers": [by_type, by_type] }));
    assert_not_installed(&contents, &both, "it has 2 Wasm layers");
}

#[test]
fn an_index_leads_to_the_entry_that_fits_best() {
    let mut contents = Contents::default();
    let [right, wrong] = ["1.0", "6.6"].map(|version| contents.artifact(WASM, &plain(version)));
    let attestation =
        with(&wrong, "annotations", json!({ "vnd.docker.reference.type": "attestation-manifest" }));
    let unknown = json!({ "mediaType": "application/xml", "digest": "sha512:00", "size": 1 });
    let bill_of_materials = contents.artifact("application/spdx+json", b"{}");
    let nested = [on("wasip1/wasm", &wrong), right.clone()].map(|entry| contents.index(&[entry]));
    for entries in [
        vec![on("linux/amd64", &wrong), on("unknown/unknown", &attestation), unknown, right.clone()],
        vec![on("wasip1/wasm", &wrong), wrong.clone(), on("wasip2/wasm", &right), on("wasip2/wasm", &wrong)],
        vec![wrong.clone(), on("wasi/wasm32", &right)],
        vec![bill_of_materials, on("wasip1/wasm", &right)],
        nested.to_vec(),
    ] {
        let index = contents.index(&entries);
        assert_eq!(installed(&contents, &index), "1.0", "{entries:?}");
    }
}

#[test]
fn dockers_manifest_list_is_followed() {
    let mut contents = Contents::default();
    let layer = contents.blob(WASM, &plain("1.0"));
    let manifest = contents.manifest(DOCKER_MANIFEST, json!({ "layers": [layer] }));
    let list = contents.manifest(DOCKER_LIST, json!({ "manifests": [on("wasi/wasm", &manifest)] }));
    assert_eq!(installed(&contents, &list), "1.0");
}

#[test]
fn an_index_with_no_hook_is_refused_with_what_it_holds() {
    let mut contents = Contents::default();
    let image = contents.artifact(TAR, b"files");
    let layer = contents.blob(WASM, &plain("1.0"));
    let deep = (0..16).fold(contents.artifact(WASM, &plain("1.0")), |entry, _| contents.index(&[entry]));
    for (tagged, words) in [
        (contents.index(&[on("linux/arm64", &image), on("linux/amd64", &image)]), "linux/amd64, linux/arm64"),
        (contents.index(&[on("wasi/wasm", &image)]), TAR),
        (contents.index(&[]), "not a Wasm artifact"),
        (contents.index(&[with(&image, "digest", "../../other".into())]), "no SHA-256"),
        (contents.manifest(INDEX, json!({ "manifests": [image], "layers": [layer] })), "also an index"),
        (deep, "within 16 manifests"),
    ] {
        assert_not_installed(&contents, &tagged, words);
    }
}

#[test]
fn the_digest_is_checked_at_each_step() {
    let mut contents = Contents::default();
    let [right, wrong] = ["1.0", "6.6"].map(|version| contents.artifact(WASM, &plain(version)));
    let inner = contents.index(std::slice::from_ref(&right));
    let outer = contents.index(std::slice::from_ref(&inner));
    let source = |web: &Web| format!("{}@{}", reference(web), outer["digest"].as_str().unwrap());
    for step in [&outer, &inner, &right] {
        let mut changed = contents.clone();
        changed.swap(step, &wrong);
        assert_refused(&Fixture::new(), &["add", &source(&changed.serve(&outer)), "--yes"], "another digest");
    }
    let fixture = Fixture::new();
    fixture.run(&["add", &source(&contents.serve(&wrong)), "--yes"]).expect(0);
    assert_eq!(running(&fixture), json!(["1.0"]));
}

#[test]
fn a_signature_may_stand_on_the_manifest_on_its_entry_or_on_the_index() {
    let (key, signature) = sign(1, &plain("1.0"));
    for (version, status) in [("1.0", 0), ("6.6", 2)] {
        for place in 0..3 {
            let mut annotations = [json!({}), json!({}), json!({})];
            annotations[place]["hookcage.minisig"] = signature.as_str().into();
            let [of_manifest, of_entry, of_index] = annotations;
            let mut contents = Contents::default();
            let fields =
                json!({ "layers": [contents.blob(WASM, &plain(version))], "annotations": of_manifest });
            let entry = with(&contents.manifest(MANIFEST, fields), "annotations", of_entry);
            let index = contents.manifest(INDEX, json!({ "manifests": [entry], "annotations": of_index }));
            let add = ["add", &reference(&contents.serve(&index)), "--key", &key, "--yes"];
            assert_eq!(Fixture::new().run(&add).expect(status).stderr.contains("do not use it"), status == 2);
        }
    }
}

#[test]
fn the_lock_pins_the_component_so_a_moved_index_changes_nothing_until_an_update() {
    let mut contents = Contents::default();
    let [old, new] = ["1.0", "1.1"].map(|version| {
        let artifact = contents.artifact(WASM, &plain(version));
        contents.index(&[artifact])
    });
    let tag = Arc::new(Mutex::new(old));
    let tagged = tag.clone();
    let registry = Web::start(move |request| contents.answer(&tagged.lock().unwrap(), request));
    let user = Fixture::new();
    user.run(&["add", &reference(&registry), "--yes"]).expect(0);
    assert_has(user.read("hookcage.lock"), &sha256(&plain("1.0")));
    *tag.lock().unwrap() = new;
    let mate = teammate(&user);
    mate.run(&["trust", "--yes"]).expect(0);
    user.run(&["update", "--yes"]).expect(0);
    assert_eq!([running(&mate), running(&user)], [json!(["1.0"]), json!(["1.1"])]);
}
