//! Which commands are found. Every program is a stand-in, and none may be run.

use super::*;

const TOOLS: &str = "cargo rustfmt python3 uv poetry ruff node npm npx pnpm yarn bun go gofmt java mvn gradle ruby \
    bundle rake make sh";

/// A machine with only these programs, and a project with these files. A path that ends in `*` is a program.
fn project(programs: &str, files: &[(&str, &str)]) -> Fixture {
    let mut fixture = Fixture::new();
    let bin = install(&fixture, programs);
    fixture.env("PATH", bin.display()).write(".git/HEAD", "");
    for (path, text) in files {
        match path.strip_suffix('*') {
            Some(path) => write_program(&fixture, path.as_ref()),
            None => drop(fixture.write(path, text)),
        }
    }
    fixture
}

/// Returns the plan's commands, each behind its package's folder, and the whole plan.
#[track_caller]
fn planned(programs: &str, files: &[(&str, &str)]) -> (Vec<String>, String) {
    let fixture = project(programs, files);
    let shown = without_change(&fixture, &["init"], 1).stdout;
    let (mut folder, mut commands) = ("", Vec::new());
    for line in shown.lines() {
        folder = line.strip_suffix(CONFIG).unwrap_or(folder);
        let command = line.trim().strip_prefix("may run `").and_then(|rest| rest.split('`').next());
        let words = command.map(|command| shell_words::split(command).unwrap().join(" "));
        commands.extend(words.map(|words| format!("{folder} {words}").trim().to_owned()));
    }
    (commands, shown)
}

#[track_caller]
fn check(files: &[(&str, &str)], expected: &[&str]) {
    assert_eq!(planned(TOOLS, files).0, expected);
}

const PLAIN_TEST: (&str, &str) = ("tests/test_a.py", "def test_a(): pass");
const UNIT_TEST: &str = "import unittest\nclass A(unittest.TestCase): pass";
const SCRIPT: (&str, &str) = ("package.json", r#"{"scripts": {"test": "jest"}}"#);
const RUFF: &str = "ruff format --force-exclude";

#[test]
fn rust() {
    check(&[("Cargo.toml", "package.edition = '2024'")], &["cargo test", "rustfmt --edition 2024"]);
    check(
        &[("Cargo.toml", "\u{feff}[package]\r\nname = 'a'\r\n")],
        &["cargo test", "rustfmt --edition 2015"],
    );
    check(
        &[
            ("Cargo.toml", "workspace = { exclude = ['tool'], package.edition = '2021' }"),
            ("crates/a/Cargo.toml", "package.edition.workspace = true"),
            ("crates/b/Cargo.toml", "package.edition = '2018'"),
            ("tool/Cargo.toml", "package.edition = '2021'"),
        ],
        &[
            "cargo test --workspace",
            "rustfmt --edition 2021",
            "crates/b/ rustfmt --edition 2018",
            "tool/ cargo test",
        ],
    );
    let members = [("Cargo.toml", "[workspace]"), ("a/Cargo.toml", "package.edition = '2024'")];
    check(&members, &["cargo test --workspace", "rustfmt --edition 2024"]);
}

#[test]
fn python() {
    let declared = ("pyproject.toml", "dependency-groups.dev = ['pytest>=8', 'ruff']");
    let venv = [(".venv/bin/python*", ""), (".venv/lib/python3.12/site-packages/pytest/a.py", "")];
    let in_uv = format!("uv run --no-sync {RUFF}");
    check(&[declared, ("uv.lock", ""), PLAIN_TEST], &["uv run --no-sync pytest -o pythonpath=.", &in_uv]);
    check(&[declared, venv[0], venv[1], PLAIN_TEST], &[".venv/bin/python -m pytest", RUFF]);
    let poetry = "tool.poetry.group.dev.dependencies = { pytest = '*', black = '*', ruff = '*' }\n\
                  tool.pytest.ini_options.pythonpath = ['src']";
    check(&[("pyproject.toml", poetry), PLAIN_TEST], &["poetry run pytest", "poetry run black -q"]);
    check(&[("tests/test_a.py", UNIT_TEST)], &["python3 -m unittest discover -s tests"]);
    check(&[("tests/test_a.py", UNIT_TEST), ("tests/__init__.py", "")], &["python3 -m unittest"]);
    check(&[("manage.py", ""), ("shop/tests.py", "")], &["python3 manage.py test --noinput"]);
    check(&[("pyproject.toml", "project.description = 'black'\n[tool.pytest]")], &[]);
    assert_eq!(planned("python3 pytest", &[PLAIN_TEST]).0, ["python3 -m pytest"]);
    for programs in ["python3", "python3 pytest"] {
        let (commands, shown) = planned(programs, &[venv[0], PLAIN_TEST]);
        assert!(commands.is_empty() && shown.contains("`pytest` is not installed"), "{shown}");
    }
}

#[test]
fn javascript() {
    let prettier = "npx --no-install prettier --write --ignore-unknown";
    let installed = ("node_modules/.bin/prettier*", "");
    check(&[SCRIPT, installed], &["npm test", prettier]);
    check(&[SCRIPT, installed, ("pnpm-lock.yaml", "")], &["pnpm test"]);
    check(&[SCRIPT, installed, ("bun.lock", ""), (".prettierrc", "")], &["bun run test", prettier]);
    check(
        &[SCRIPT, ("yarn.lock", ""), (".pnp.cjs", ""), (".prettierrc", "")],
        &["yarn test", "yarn prettier --write --ignore-unknown"],
    );
    check(
        &[("package.json", "{}"), ("biome.jsonc", "{} // Ours."), ("node_modules/.bin/biome*", "")],
        &["npx --no-install biome format --write --no-errors-on-unmatched"],
    );
    let placeholder =
        ("package.json", r#"{"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}}"#);
    check(&[placeholder], &[]);
    check(&[placeholder, ("a.test.js", "require('node:test')")], &["node --test"]);
    check(
        &[("package.json", r#"{"scripts": {"test": "react-scripts test"}}"#)],
        &["npm run test -- --watchAll=false"],
    );
    check(
        &[("package.json", r#"{"scripts": {"test": "vitest watch", "test:ci": "vitest"}}"#)],
        &["npm run test:ci"],
    );
    assert_eq!(planned("npm", &[SCRIPT, ("yarn.lock", "")]).0, ["npm test"]);
    let (commands, shown) = planned(TOOLS, &[("package.json", r#"{"devDependencies": {"prettier": "3"}}"#)]);
    assert!(commands.is_empty() && shown.contains("Run `npm install`"), "{shown}");
}

#[test]
fn go_java_ruby_and_make() {
    let makefile = ("Makefile", "test: build\n\t./check");
    check(&[("go.mod", ""), ("a/a.go", ""), makefile], &["go test ./...", "gofmt -w"]);
    check(&[makefile], &["make test"]);
    check(
        &[("pom.xml", "<module>a</module>"), ("a/pom.xml", ""), ("b/pom.xml", "")],
        &["mvn -B test", "b/ mvn -B test"],
    );
    check(&[("pom.xml", ""), ("mvnw", "")], &["sh ./mvnw -B test"]);
    check(
        &[("settings.gradle.kts", ""), ("gradlew*", ""), ("app/build.gradle.kts", "")],
        &["./gradlew test --console=plain"],
    );
    let formatted = [("build.gradle", "spotless { java { googleJavaFormat() } }")];
    assert_eq!(planned("java google-java-format", &formatted).0, ["google-java-format --replace"]);
    check(
        &[("Gemfile", "gem 'rspec-rails'\ngem \"rubocop\""), ("spec/a_spec.rb", "")],
        &["bundle exec rspec", "bundle exec rubocop --fix-layout --fail-level=fatal --force-exclusion"],
    );
    check(&[("Rakefile", "Rake::TestTask.new")], &["rake test"]);
    check(&[("Gemfile", ""), ("bin/rails*", ""), ("test/a_test.rb", "")], &["bin/rails test"]);
}

#[test]
fn a_monorepo_s_packages_get_what_the_root_s_commands_do_not_cover() {
    let script = SCRIPT.1;
    check(
        &[
            ("package.json", r#"{"workspaces": ["web/*"], "prettier": {}}"#),
            ("node_modules/.bin/prettier*", ""),
            ("Makefile", "test:"),
            (".gitignore", "scratch"),
            (".venv/bin/python*", ""),
            ("api/pyproject.toml", "[tool.ruff]"),
            ("api/test_a.py", UNIT_TEST),
            ("web/shop/package.json", script),
            ("node_modules/a/package.json", script),
            ("web/shop/test/fixtures/package.json", script),
            ("scratch/package.json", script),
            ("submodule/package.json", script),
            ("submodule/.git", ""),
        ],
        &[
            "npx --no-install prettier --write --ignore-unknown",
            "api/ ../.venv/bin/python -m unittest",
            &format!("api/ {RUFF}"),
            "web/shop/ npm test",
        ],
    );
    let root = ("package.json", r#"{"workspaces": ["a"], "scripts": {"test": "turbo test"}}"#);
    check(&[root, ("a/package.json", script)], &["npm test"]);
    let own_tests = root.1.replace("turbo test", "mocha test");
    check(&[(root.0, &own_tests), ("a/package.json", script)], &["npm test", "a/ npm test"]);
}

#[test]
fn a_manifest_that_is_broken_or_hostile_costs_only_its_commands() {
    let deep = "[".repeat(200_000);
    for (path, text) in [
        ("package.json", "{"),
        ("package.json", &deep),
        ("pyproject.toml", &format!("a = {deep}")),
        ("Cargo.toml", "[package"),
    ] {
        let (commands, shown) = planned(TOOLS, &[(path, text)]);
        assert!(commands.is_empty() && shown.contains(&format!("{path} cannot be parsed")), "{shown}");
    }
    let (commands, shown) =
        planned(TOOLS, &[("a\nnote: forged/Cargo.toml", "package.edition = '2021 --config a'")]);
    assert!(commands[1].ends_with("--edition 2021") && !shown.contains("\nnote: forged"), "{shown}");
}

#[test]
fn add_detects_a_missing_command_in_a_project_and_nowhere_else() {
    let fixture = project(TOOLS, &[("Cargo.toml", "package.edition = '2021'"), ("ruff.toml", "")]);
    assert_has(
        without_change(&fixture, &["add", "builtin:test-gate", "--yes", "--user"], 2).stderr,
        "--grant",
    );
    assert_has(fixture.run(&["add", "builtin:test-gate", "--yes"]).expect(0).stdout, "run `cargo test`");
    fixture.run(&["add", "builtin:format-on-edit", "--yes"]).expect(0);
    assert_eq!(names(&fixture, CONFIG), "test-gate format-on-edit format-on-edit-ruff");
    assert_has(fixture.read(CONFIG), r#"format = ["ruff", "format""#);
    init(&fixture);
    assert_eq!(fixture.read(CONFIG).matches("builtin:format-on-edit").count(), 2);

    let only_python = ["add", "builtin:format-on-edit", "--name", "py", "--set", "extensions=['py']"];
    assert_lacks(fixture.run(&only_python).expect(1).stdout, "run `rustfmt");
}
