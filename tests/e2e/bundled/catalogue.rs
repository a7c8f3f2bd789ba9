//! What holds for every bundled hook.

use std::{fs, path::Path};

use serde_json::Value;

use crate::support::*;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

const HELPERS: [&str; 5] = ["ci-gate", "format-on-edit", "notify", "test-gate", "todo-gate"];

#[test]
fn every_bundled_hook_is_small_and_its_cases_pass_and_reach_every_counted_branch() {
    let folders =
        fs::read_dir(Path::new(ROOT).join("guest-examples")).unwrap().map(|entry| entry.unwrap().path());
    let folders: Vec<_> = folders.filter(|folder| folder.join("cases").is_dir()).collect();
    assert!(folders.len() >= 10, "{folders:?}");
    for folder in folders {
        let name = folder.file_name().unwrap().to_str().unwrap();
        let size = fs::metadata(format!("{ROOT}/assets/hooks/{name}.wasm")).unwrap().len();
        assert!(size < 500_000, "{name} has {size} bytes");
        let hook = format!("builtin:{name}");
        let args = ["test", folder.to_str().unwrap(), "--hook", &hook, "--coverage", "--json"];
        let report = Fixture::new().run(&args).expect(0).json();
        let points = report["coverage"].as_object().unwrap();
        assert!(!points.is_empty(), "{name} has no decision point");
        for (point, branches) in points {
            let list = |key: &str| -> &Vec<Value> { branches[key].as_array().unwrap() };
            assert!(!list("counted").is_empty(), "{point} has no counted branch");
            // A helper can refuse only a stop. Its cases include failures, and those must not refuse either.
            if HELPERS.contains(&name) && !point.starts_with("stop:") {
                assert_eq!(list("reached"), &["allowed"], "{point}");
            }
            assert!(
                list("counted").iter().all(|branch| list("reached").contains(branch)),
                "{point}: {branches}"
            );
        }
    }
}

#[test]
fn every_entry_of_the_manual_lints_clean() {
    let page = fs::read_to_string(format!("{ROOT}/docs/bundled-hooks.md")).unwrap();
    let blocks: Vec<_> =
        page.split("```toml\n").skip(1).map(|rest| rest.split("```").next().unwrap()).collect();
    assert!(blocks.len() >= 8);
    for block in blocks {
        let mut fixture = Fixture::new();
        fixture.env("GITHUB_TOKEN", "fake-token-0123").env("OPENAI_COMPAT_API_KEY", "fake-key-0123");
        fixture.write(".env", "PASSWORD=fake-password\n");
        let file = fixture.write("entry.toml", block);
        let report = fixture.run(&["lint", "--json", file.to_str().unwrap()]).expect(0).json();
        assert_eq!(report["errors"], serde_json::json!([]), "{block}");
    }
}
