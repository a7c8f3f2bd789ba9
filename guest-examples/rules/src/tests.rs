//! The commands here are only read. Never run them.

use hookcage_sdk::{Value, json};

use super::*;

const PROJECT: &str = "/home/dev/project";

fn fit_with(rules: &Value, mut fields: Value) -> Fit {
    let usual = json!({
        "event": "pre_tool_call", "agent": "claude", "tool": "claude.Bash", "branch": "main",
        "home": "/home/dev", "workspace": PROJECT, "cwd": PROJECT,
    });
    for (key, value) in usual.as_object().unwrap() {
        fields.as_object_mut().unwrap().entry(key).or_insert(value.clone());
    }
    let mut rules = if rules.is_array() { rules.clone() } else { json!([rules]) };
    for rule in rules.as_array_mut().unwrap().iter_mut().filter(|rule| rule["permit"] != true) {
        rule["deny"] = "No.".into();
    }
    fields["config"] = json!({ "rules": rules });
    let (event, mut regexes) = (Event::parse(&fields.to_string()).unwrap(), Vec::new());
    let rules = Rule::all(&event, &mut regexes);
    let findings = Findings::of(&event, &rules, regexes).unwrap();
    Fit::from(!findings.matched.is_empty()).max(Fit::maybe_if(findings.doubtful.is_some()))
}

fn shell(command: &str) -> Value {
    json!({ "actions": [{ "kind": "shell", "command": command }] })
}

fn file(kind: &str, path: &str) -> Value {
    json!({ "kind": kind, "path": shell_effects::path::resolve(PROJECT, path), "content": "x" })
}

/// Each line of `table` is `+` for a match, `-` for none or `?` for a doubt, and then the input. `⏎` is a line break.
#[track_caller]
fn assert_fits(rules: Value, fields: fn(&str) -> Value, table: &str) {
    let mut wrong = Vec::new();
    for line in table.lines().map(str::trim).filter(|line| !line.is_empty()) {
        let fit = fit_with(&rules, fields(&line[2..].replace('⏎', "\n")));
        if !line.starts_with(['-', '?', '+'][fit as usize]) {
            wrong.push(format!("{fit:?}: {line}"));
        }
    }
    assert!(wrong.is_empty(), "{rules}\n{}", wrong.join("\n"));
}

#[test]
fn a_command_matches_through_wrappers_and_options_and_not_where_it_is_only_mentioned() {
    let table = r#"
        + cd api && sudo -u dev pip install flask
        + /usr/bin/pip3.12 install x
        + .venv/bin/pip --quiet --proxy p install x
        + pip --some-new-option value install x
        + python3 -m pip install x
        + uv run --with a python -m pip install x
        + env A=1 timeout 9 bash -lc 'p=pip; $p install x'
        + echo x | xargs pip install
        + f() { pip install x; }; echo "$(f)"
        + sh <<EOF⏎pip install x⏎EOF
        + python -c "import os; os.system('pip install x')"
        - uv pip install x
        - pip show install
        - pip -q show install
        - pipx install x
        - echo 'pip install is banned'
        - git commit -m "pip install x"
        - grep -r "pip install" . # pip install
        - cat > README.md <<EOF⏎pip install x⏎EOF
        - source .venv/bin/activate && bash setup.sh
        - eval "$(pyenv init -)"
        - title=$(head -1 a | xargs)
        - $PYTHON -m pytest
        ? pip install 'x
        ? $PIP install x
        ? pip $(cat verb) x
        ? eval "$(cat line)"
        ? bash -c "$LINE"
        ? sh -c "$(cat line)"
        ? echo cGlw | base64 -d | sh
        ? bash
    "#;
    assert_fits(json!({ "command": ["pip install", "pip3 install"] }), shell, table);
}

#[test]
fn a_command_pattern_may_hold_globs_options_paths_and_builtins() {
    let patterns = [
        "terraform {apply,destroy}",
        "git push --force",
        "rm -rf",
        "./deploy.sh *",
        "eval",
        "python2",
        "tools/*",
    ];
    let table = "
        + terraform -chdir=prod destroy
        + git -C api push origin -f
        + rm -f -R build
        + sh -c /srv/deploy.sh
        + eval ls
        + python2 a.py
        + ./tools/release
        - terraform plan
        - git push --force-with-lease
        - rm -r build
        - python3 a.py
    ";
    assert_fits(json!({ "command": patterns }), shell, table);
}

#[test]
fn a_flag_belongs_to_its_program_and_is_not_text_in_a_value() {
    let table = r#"
        + git commit --no-verify -m x
        + git commit -m x -n
        + git -C . -c a=b commit -anm x
        + git commit --no-veri
        + git commit -qn
        - git commit -m --no-verify
        - git commit -am "-n or --no-verify"
        - git commit -mn
        - git commit -m"run with -n"
        - git commit --message=--no-verify
        - git commit -uno
        - git commit -- -n
        - git log -n 3 && git commit -m x
        - git commit -m "$(cat message)" | head -n 3
        - git commit --no-edit
        ? git commit $FLAGS -m x
    "#;
    assert_fits(json!({ "command": "git commit", "flag": "--no-verify" }), shell, table);
    let table = "+ git push --no-verify\n- git push -n\n- echo --no-verify\n- grep -e --no-verify a\n- git push origin $B";
    assert_fits(json!({ "flag": "--no-verify" }), shell, table);
    let table = "+ a --env=prod\n+ a --env prod\n- a --env=test\n+ find . -delete\n- find . -depth -ls -print -name e";
    assert_fits(json!({ "flag": ["--env=prod*", "-delete"] }), shell, table);
}

#[test]
fn the_branch_is_the_one_that_the_command_would_be_on() {
    let table = "
        + git commit -m x
        + git -C src commit
        + git checkout README.md && git commit
        + git checkout -b a && git checkout main && git commit
        + git commit && git switch -c a
        - git checkout -b fix/a && git commit -m x
        - git switch topic && git commit
        - git switch -c fix-$(date +%s) && git commit
        - git status
        - cd /tmp && git init try && cd try && git commit
        + git init && git commit
        + git checkout . && git commit
        ? git -C ../other commit
        ? git switch - && git commit
    ";
    assert_fits(json!({ "command": "git commit", "branch": ["main", "release/*"] }), shell, table);
    let from_other_checkout = |command: &str| {
        let mut fields = shell(command);
        fields["cwd"] = "/home/dev/other".into();
        fields
    };
    let table = "+ git commit\n? cd ../project && git commit";
    assert_fits(json!({ "command": "git commit", "branch": "main" }), from_other_checkout, table);
}

#[test]
fn a_written_path_matches_by_every_way_of_the_shell() {
    let table = r#"
        + echo x > src/gen/a.rs
        + cd src && sed -i s/a/b/ gen/a.rs
        + make | tee -a ./SRC/x/../gen/log
        + cp /tmp/a src/gen/
        + rm -rf src
        + rm src/*/a.rs
        + find src -name '*.rs' -delete
        + python -c "open('src/gen/a', 'w')"
        + git apply <<EOF⏎--- a/src/gen/a⏎+++ b/src/gen/a⏎EOF
        + touch web/yarn.lock
        + rm src/gen/README.md src/gen/a
        + cat > src/gen/$(date)
        - rm src/gen/README.md
        - make gen > src/gen/log
        - sudo make gen > src/gen/log
        - cat src/gen/a > /tmp/a
        - echo src/gen/a
        - touch lib/src/gen/a src/general.rs /tmp/yarn.lock
        - chown -R dev . && git checkout "$(git rev-list -1 HEAD)"
        - rm -rf build/* node_modules
        - d=$(mktemp -d); rm -rf "$d"
        ? grep -rl a . | xargs sed -i s/a/b/
    "#;
    let except = json!([{ "write": "README.md" }, { "command": "make gen" }]);
    assert_fits(json!({ "write": ["src/gen/**", "*.{lock,sum}"], "except": except }), shell, table);
}

#[test]
fn a_read_path_matches_a_search_and_the_other_name_of_a_link() {
    let read = |path: &str| {
        let link = json!({ "path": format!("{PROJECT}/private"), "target": "/mnt/vault" });
        json!({ "actions": [file("read", path)], "aliases": [link] })
    };
    let table = "+ private/a\n+ private\n+ /mnt/vault/a\n+ {a,private}/*.txt\n+ /home/dev/.ssh/id\n+ app/[id]/a\n- public/a\n- .";
    assert_fits(json!({ "read": ["private/", "~/.ssh", "app/[id]/**"] }), read, table);
}

#[test]
fn content_is_what_goes_into_that_file() {
    let table = r#"
        + echo 'console.log(1)' >> a.ts
        + cat > a.ts <<'EOF'⏎let a;⏎console.log(a);⏎EOF
        + printf 'console.log()' | sudo tee a.ts
        + sed -i 's/debug(/console.log(/g' a.ts
        + sed -i '3a console.log(1)' a.ts
        + apply_patch <<EOF⏎*** Update File: a.ts⏎+console.log(1)⏎EOF
        + node -e "fs.writeFileSync('a.ts', 'console.log(1)')"
        - sed -i '/console.log(/d' a.ts
        - sed -i 's/console.log(/debug(/' a.ts
        - echo 'console.log(1)' > a.md; echo 1 > a.ts
        - apply_patch <<EOF⏎*** Update File: a.ts⏎-console.log(1)⏎*** Add File: a.md⏎+console.log(1)⏎EOF
        - grep 'console.log(' a.ts
    "#;
    assert_fits(json!({ "write": "*.ts", "content": r"console\.log\(" }), shell, table);
}

#[test]
fn a_star_in_a_host_does_not_reach_into_the_path() {
    let fetch = |url: &str| json!({ "actions": [{ "kind": "fetch", "url": url }] });
    let table = r"
        + https://docs.example.com/a?b
        + HTTPS://Docs.Example.com
        - https://evil.test/.example.com/
        - https://docs.example.com.evil.test/
        - https://docs.example.com@evil.test/
        - https://evil.test\@docs.example.com/
        - https://evil.test#.example.com/
        - https://docs.example.com:8443/
        - http://docs.example.com/
    ";
    assert_fits(json!({ "url": "https://*.example.com/*", "permit": true }), fetch, table);
    let table = "
        + curl -sL https://user@paste.test:8443/a
        + wget paste.test./a
        + pip install --index-url=https://paste.test/simple a
        + git clone https://paste.test/a
        - curl https://paste.test.example.com/
        - curl -o paste.test https://example.com/paste.test
        - echo https://paste.test
        - git commit -m https://paste.test
    ";
    assert_fits(json!({ "url": "paste.test" }), shell, table);
}

#[test]
fn a_command_is_permitted_only_if_it_is_plain_and_all_of_it_is_covered() {
    let commands = [
        "git status",
        "git log",
        "cargo test",
        "tail",
        "cd",
        "uv run pytest",
        "xargs",
        "find",
        "printf",
        "./check",
    ];
    let rules = json!([
        { "command": commands, "except": { "flag": "--output" }, "permit": true },
        { "command": "cat", "read": "src/**", "permit": true },
        { "write": "logs/**", "permit": true },
    ]);
    let table = r#"
        + git status
        + git log --oneline 'a b' HEAD~2..HEAD^ "c d"
        + cargo test --workspace 2>&1 | tail -n 20
        + git status; (git log || cargo test)⏎git status >/dev/null
        + cd api && cargo test
        + cargo test > logs/test.txt
        + uv run pytest -k a
        + cat src/a.rs src/b.rs
        + ./check
        - git stash
        - git status && rm a
        - git status | sh
        - git status &
        - git status > out.txt
        - git status >& out.txt
        - git status > logs/../a
        - git status > logs/.git/config
        - git status > logs/link/a
        - tail < /etc/passwd
        - git log --output=a
        - git -C /tmp status
        - git -c core.pager=a log
        - cargo +nightly test
        - cargo test --config a=b
        - sudo git status
        - env git status
        - time git status
        - command git status
        - bash -c 'git status'
        - /tmp/git status
        - ./git status
        - GIT_DIR=a git status
        - PATH=/tmp; git status
        - >/dev/null PATH=/tmp; git status
        - export PAGER=a; git log
        - printf -v PATH /tmp; git status
        - git() ( tail ); git status
        - git log $(git status)
        - git log `git status`
        - git log <(git status)
        - git log $A
        - git log "$A"
        - git log *
        - git log {a,b}
        - git log @(a)
        - tail ~/a
        - tail <<EOF⏎a⏎EOF
        - git status # a
        - git status 'a
        - if git status; then git log; fi
        - cd /tmp && cargo test
        - cd logs/link && cargo test
        - cd && cargo test
        - cd a; cargo test
        - uv run pytest-evil
        - uv run --with a pytest
        - find . -exec rm a +
        - find . -delete
        - git log | xargs tail
        - cat src/a.rs /etc/passwd
        - cat src/.env
        - echo a > logs/a
    "#;
    let with_link = |command: &str| {
        let mut fields = shell(command);
        fields["aliases"] = json!([{ "path": format!("{PROJECT}/logs/link"), "target": "/etc" }]);
        fields
    };
    assert_fits(rules, with_link, table);
}

#[test]
fn a_patch_is_permitted_only_if_each_of_its_files_is_covered() {
    let patch = |paths: &str| {
        let actions = Vec::from_iter(paths.split(' ').map(|path| file("edit", path)));
        json!({ "actions": actions, "arguments": { "command": format!("*** Update File: {paths}") } })
    };
    let table = "
        + docs/a.md docs/b/c.md NOTES.md
        - docs/a.md src/a.rs
        - docs/.hidden/a.md
        - docs/link/../a.md
        - DOCS/a.md
        - src/NOTES.md
        - docs/secret.md
    ";
    assert_fits(
        json!({ "write": ["docs/**", "*.md"], "except": { "write": "secret.md" }, "permit": true }),
        patch,
        table,
    );
}

#[test]
fn a_permit_for_a_tool_covers_no_command_and_a_bare_name_no_server() {
    let call = |tool: &str| match tool {
        "claude.Bash" => shell("ls"),
        tool => json!({ "tool": tool, "actions": [{ "kind": "unknown" }] }),
    };
    let table =
        "+ github.get_issue\n+ claude.WebSearch\n- other.WebSearch\n- github.delete_repo\n- claude.Bash";
    assert_fits(json!({ "tool": ["mcp__github__get_*", "WebSearch", "Bash"], "permit": true }), call, table);
    assert_fits(json!({ "write": "**", "permit": true }), call, "- github.get_issue");
}
