//! The `status` grant, on real repositories.

use std::{collections::BTreeMap, fs, os::unix::fs::MetadataExt};

use super::*;

/// Runs shell lines in the project. `commit` commits everything.
#[track_caller]
fn shell(fixture: &Fixture, lines: &str) {
    let prelude =
        "git() { command git -c user.name=a -c user.email=a@b.c -c protocol.file.allow=always \"$@\"; }
        commit() { git add -A; git commit -qm work; }
        put() { for file; do mkdir -p \"$(dirname \"./$file\")\"; echo \"$file\" > \"./$file\"; done; }";
    Run::of(fixture.program("sh").args(["-ec", &format!("{prelude}\n{lines}")]), "").expect(0);
}

fn repository(lines: &str) -> Fixture {
    let fixture = machine();
    shell(&fixture, &format!("git init -q -b main\n{lines}"));
    fixture
}

/// Checks the probe's reply to each question, which is a step's name, a space and a path.
#[track_caller]
fn check(fixture: &Fixture, rows: &[(&str, &str)]) {
    let steps = rows.iter().map(|(question, _)| json!(question.split_once(' ').unwrap())).collect();
    let replies = attempt(fixture, "status = true", steps);
    let seen =
        rows.iter().zip(replies.as_array().unwrap()).map(|(row, reply)| (row.0, reply.as_str().unwrap()));
    let wrong: Vec<_> = seen.zip(rows).filter(|(seen, row)| seen != *row).collect();
    assert!(wrong.is_empty(), "seen and expected: {wrong:#?}");
}

const EVERYDAY: &str = "printf 'build/\\n*.log\\n' > .gitignore
    put src/same src/edited src/both src/gone src/removed docs/a.md; commit
    echo more >> src/edited; echo more >> src/both; put src/added; git add src/both src/added; echo again >> src/both
    rm src/gone; git rm -q src/removed; put new/deep/note new/run.log build/app build/obj/a.o";

const EVERYDAY_ROWS: [(&str, &str); 15] = [
    ("status docs", "Folder committed=1"),
    ("status src/same", "File committed=1"),
    ("status ./docs/../src/edited", "File committed=1 unstaged=src/edited"),
    ("status src", "Folder committed=5 unstaged=src/both,src/edited staged=src/added,src/both"),
    ("status src/gone", "Missing committed=1"),
    ("status src/removed", "Missing committed=1"),
    ("status nothing/here", "Missing"),
    ("status new", "Folder untracked=new/deep/note ignored=new/run.log"),
    ("status build", "Folder is_ignored ignored=build/app,build/obj/"),
    ("status build/obj/a.o", "File is_ignored ignored=build/obj/a.o"),
    ("status build/none", "Missing"),
    ("matching build/*", "Folder is_ignored ignored=build/app,build/obj/"),
    ("matching **/*.o", "File is_ignored ignored=build/obj/a.o"),
    ("matching [bn]*", "Folder untracked=new/deep/note ignored=build/,new/run.log"),
    (
        "status .",
        "Folder committed=7 unstaged=src/both,src/edited staged=src/added,src/both untracked=new/deep/note \
         ignored=build/,new/run.log repositories=.git",
    ),
];

#[test]
fn each_file_is_sorted_by_what_git_could_restore() {
    check(&repository(EVERYDAY), &EVERYDAY_ROWS);
}

#[test]
fn a_case_s_listing_gives_the_answers_of_a_real_repository() {
    let fixture = machine();
    let steps = Value::from_iter(EVERYDAY_ROWS.map(|(question, _)| json!(question.split_once(' ').unwrap())));
    let said = Value::from_iter(EVERYDAY_ROWS.map(|(_, reply)| json!({ "ok": reply })));
    let case = format!(
        "event = 'job_start'\nconfig.steps = {steps}\nexpect = 'advise'\nsays = '{said}'
        [given]\nfiles = {{ '.gitignore' = '', 'docs/a.md' = '' }}
        [given.status]
        '.git' = 'repository'\n'src/same' = 'committed'\n'src/edited' = 'unstaged'\n'src/added' = 'Staged'
        'src/both' = ['staged', 'unstaged']\n'src/gone' = ['committed', 'missing']
        'src/removed' = ['committed', 'missing']\n'new/deep/note' = 'untracked'\n'new/run.log' = 'ignored'
        'build/' = 'ignored'\n'build/app' = 'ignored'\n'build/obj/a.o' = 'ignored'"
    );
    let test = |case: &str| {
        fixture.write("cases/case.toml", case);
        fixture.run(&["test", "--hook", fixture.probe().to_str().unwrap()])
    };
    test(&case).expect(0);
    for (old, new, message) in [
        ("'untracked'", "'untraked'", "did you mean `untracked`?"),
        ("'src/same'", "'./src/same'", "give a path relative to the workspace"),
        ("'.git' =", "a.rs =", "put quotes around a path with a dot"),
    ] {
        let refused = test(&case.replace(old, new));
        assert_has(refused.stderr + &refused.stdout, message);
    }
}

#[test]
fn it_needs_its_grant_and_a_kind_needs_no_repository() {
    let fixture = machine();
    shell(&fixture, "put a/b; ln -s a link");
    assert_eq!(
        attempt(&fixture, "read = true", json!([["kind", "a"], ["status", "a"]])),
        json!([REFUSED, REFUSED])
    );
    check(
        &fixture,
        &[
            ("kind a", "Folder"),
            ("kind link", "Link"),
            ("kind link/", "Folder"),
            ("kind link/b", "File"),
            ("kind a/b/c", "Missing"),
            ("status a", "NotFound"),
            ("matching *", "NotFound"),
        ],
    );
}

#[test]
fn nothing_is_told_about_what_is_outside_the_workspace() {
    let fixture = repository(
        "put ../beside/file a/b/file a/other; commit; echo more >> a/other
        ln -s ../beside out; ln -s ../absent broken; ln -s a/b in",
    );
    let absolute = format!("kind {}/beside/file", fixture.root.display());
    let refused = [
        &absolute,
        "kind ..",
        "kind ../beside/file",
        "kind a/../../beside/file",
        "kind out/file",
        "kind out/absent",
        "kind out/",
        "kind broken/",
        "kind out/../project/a",
        "matching out/*",
        "matching o*/file",
        "matching ../*",
    ];
    check(&fixture, &refused.map(|question| (question, REFUSED)));
    check(
        &fixture,
        &[
            ("status out", "Link untracked=out"),
            ("status in/../other", "File committed=1 unstaged=a/other"),
            ("status ../project/in/", "Folder committed=1"),
            ("matching **/file", "File committed=1"),
        ],
    );
}

#[test]
fn a_git_file_cannot_borrow_another_repository() {
    let fixture = machine();
    shell(&fixture, "git init -q ../other; (cd ../other; put private; git add private)");
    for (lines, reply) in [
        ("echo 'gitdir: ../other/.git' > .git", "NotFound"),
        ("ln -s ../other/.git .git", "NotFound"),
        ("git init -q; echo ../../other/.git > .git/commondir", "NotFound"),
        ("git init -q; git config core.worktree ../../other", "NotFound"),
        ("git init -q; ln -s ../../other/.git/index .git/index", "Failed"),
        ("git init -q; echo damaged > .git/index", "Failed"),
        ("git init -q; put a; commit; rm -rf .git/objects/??", "Failed"),
    ] {
        shell(&fixture, &format!("rm -rf .git; {lines}"));
        check(&fixture, &[("status .", reply)]);
    }
}

#[test]
fn nothing_that_the_repository_configures_runs_and_nothing_in_it_is_written() {
    let mut fixture = repository(
        "git init -q ../lib; (cd ../lib; put code; commit); git submodule -q add ../lib lib
        put cleaned processed hidden; commit; git update-index --assume-unchanged hidden; git update-index --split-index
        printf '#!/bin/sh\\n: > %s/../marker\\n' \"$PWD\" > ../mark; chmod +x ../mark; mark=$PWD/../mark
        mkdir bin; cp ../mark bin/git; cp ../mark git; cp ../mark .git/hooks/post-index-change
        printf '* filter=user diff=one\\ncleaned filter=one\\nhidden filter=one\\nprocessed filter=two\\n' > .gitattributes
        printf 'bin\\ngit\\n' > .git/info/exclude
        git config --file ../included core.fsmonitor $mark
        git config --global filter.user.clean $mark
        for config in .git/config .git/modules/lib/config; do
            for key in filter.one.clean filter.two.process diff.one.textconv core.fsmonitor core.pager \\
                core.alternateRefsCommand remote.origin.uploadpack; do git config --file $config $key $mark; done
            git config --file $config include.path $PWD/../included
            git config --file $config remote.origin.promisor true
        done
        echo CLEANED > cleaned; touch -t 200101010000 processed hidden lib/code",
    );
    let (mark, marker) = (fixture.root.join("mark"), fixture.root.join("marker"));
    let mut plain_git = fixture.program("git");
    fixture.env("PATH", format!(".::bin:{}/bin:{}", fixture.project.display(), search_path()));
    fixture.env("GIT_CONFIG_COUNT", 1).env("GIT_CONFIG_KEY_0", "core.fsmonitor");
    fixture.env("GIT_CONFIG_VALUE_0", mark.display()).env("GIT_INDEX_FILE", "/nowhere");
    let before = stamps(&fixture);
    check(
        &fixture,
        &[
            (
                "status .",
                "Folder committed=5 unstaged=cleaned untracked=.gitattributes ignored=bin/,git repositories=.git,lib/.git",
            ),
            ("status lib", "Folder committed=1 repositories=lib/.git"),
        ],
    );
    assert!(!marker.exists());
    assert_eq!(stamps(&fixture), before);
    plain_git.arg("status").output().unwrap();
    assert!(marker.exists(), "the config does not run anything");
}

/// Returns when each file of the project was last changed or touched.
fn stamps(fixture: &Fixture) -> BTreeMap<std::path::PathBuf, (i64, i64)> {
    let stamp = |path| {
        let metadata = fs::symlink_metadata(&path).unwrap();
        (path, (metadata.ctime(), metadata.ctime_nsec()))
    };
    files_below(&fixture.project).into_iter().map(stamp).collect()
}

#[test]
fn a_partial_clone_fetches_nothing() {
    let fixture = machine();
    shell(
        &fixture,
        "git init -q ../origin; (cd ../origin; put a/b; commit; git config uploadpack.allowFilter true)
        git clone -q --no-checkout --filter=tree:0 \"file://$PWD/../origin\" .
        git config remote.origin.uploadpack \": > $PWD/../marker; false\"",
    );
    check(&fixture, &[("status .", "Failed")]);
    assert!(!fixture.root.join("marker").exists());
    shell(&fixture, "git status || test -e ../marker");
}

#[test]
fn a_change_that_git_status_hides_is_work() {
    let fixture = repository(
        "put assumed assumed-same skipped skipped-same skipped-gone quick readme replaced folder/file unlisted; commit
        git update-index --assume-unchanged assumed assumed-same
        git update-index --skip-worktree skipped skipped-same skipped-gone
        echo more | tee -a assumed >> skipped; rm skipped-gone
        git config core.ignorecase true; git config status.showUntrackedFiles no; git config core.trustctime false
        touch -t 203701010000 quick; git add quick; echo QUICK > quick; touch -t 203701010000 quick
        rm replaced; put replaced/inner; rm -r folder; put folder; git rm -q --cached unlisted",
    );
    check(
        &fixture,
        &[
            ("matching [as]*", "File committed=4 unstaged=assumed,skipped"),
            ("status skipped-gone", "Missing committed=1"),
            ("status quick", "File committed=1 unstaged=quick"),
            ("status replaced", "Folder committed=1 unstaged=replaced untracked=replaced/inner"),
            ("status folder", "File committed=1 unstaged=folder/file untracked=folder"),
            ("status unlisted", "File committed=1 staged=unlisted untracked=unlisted"),
        ],
    );
    if cfg!(target_os = "linux") {
        shell(&fixture, "put README");
        check(&fixture, &[("status README", "File untracked=README")]);
    }
}

#[test]
fn files_before_the_first_commit_announced_files_and_conflicts_are_work() {
    let fixture = repository("put a");
    check(&fixture, &[("status .", "Folder untracked=a repositories=.git")]);
    shell(&fixture, "put b; git add a; git add -N b");
    check(&fixture, &[("matching *", "File unstaged=b staged=a")]);
    shell(
        &fixture,
        "commit; git checkout -qb side; echo side > a; commit; git checkout -q main; echo main > a; commit
        git merge -q side || true",
    );
    check(&fixture, &[("matching *", "File committed=2 unstaged=a")]);
}

#[test]
fn every_layout_of_a_repository_is_read() {
    let has_reftable =
        Run::of(machine().program("git").args(["init", "--ref-format=reftable"]), "").status == Some(0);
    let layouts = [
        ("", "git gc -q; git checkout -q --detach"),
        ("--object-format=sha256", "git update-index --index-version 4"),
        ("", "git sparse-checkout set --sparse-index src"),
        (if has_reftable { "--ref-format=reftable" } else { "" }, ""),
    ];
    for (flag, lines) in layouts {
        let mut fixture = machine();
        let lines = format!("{lines}\necho more >> src/a; put src/c; git add src/c");
        shell(
            &fixture,
            &format!(
                "git init -q {flag}; put src/a src/b other/a; commit; git worktree add -q ../linked\n{lines}
                cd ../linked; put src/own; commit\n{lines}"
            ),
        );
        let before = stamps(&fixture);
        check(&fixture, &[("status .", "Folder committed=3 unstaged=src/a staged=src/c repositories=.git")]);
        assert_eq!(stamps(&fixture), before, "{flag} {lines}");
        fixture.project = fixture.root.join("linked");
        check(&fixture, &[("status src", "Folder committed=3 unstaged=src/a staged=src/c")]);
    }
}

#[test]
fn a_repository_inside_is_named_and_answers_for_its_own_files() {
    let fixture = repository(
        "git init -q ../lib; (cd ../lib; put code; commit); echo build > .gitignore; put tracked/a
        git submodule -q add ../lib sub; git submodule -q add ../lib unused; commit; git submodule -q deinit unused
        put unused/dropped; echo more >> sub/code; git init -q tracked; git clone -q ../lib vendor/clone
        git clone -q ../lib build/dep; put broken/file broken/.git/junk; ln -s sub link",
    );
    let root = fixture.project.to_str().unwrap();
    check(
        &fixture,
        &[
            (
                "status .",
                "Folder committed=5 untracked=broken/file,link,unused/ ignored=build/ \
                 repositories=.git,broken/.git,sub/.git,tracked/.git,vendor/clone/.git",
            ),
            ("status sub", "Folder committed=1 unstaged=sub/code repositories=sub/.git"),
            ("status vendor", "Folder repositories=vendor/clone/.git"),
            ("status vendor/clone/code", "File committed=1"),
            ("status vendor/clone/.git/HEAD", "File repositories=vendor/clone/.git"),
            ("status build", "Folder is_ignored ignored=build/dep/ repositories=build/dep/.git"),
            ("status unused/dropped", "File untracked=unused/dropped"),
            ("status broken/file", "NotFound"),
            ("root sub/code", &format!("{root}/sub")),
            ("root link", root),
        ],
    );
}

#[test]
fn the_user_s_and_the_repository_s_ignore_files_and_line_endings_count() {
    let fixture = repository(
        "echo excluded > .git/info/exclude; put ../.config/git/ignore; echo usual > ../.config/git/ignore
        git config core.autocrlf true; printf 'one\\r\\n' > text; commit; touch -t 200101010000 text
        put excluded usual named",
    );
    check(&fixture, &[("matching *", "File committed=1 untracked=named ignored=excluded,usual")]);
    shell(
        &fixture,
        "echo named > ../ignore; git config --file ../more core.excludesFile '~/ignore'; git config --global include.path more",
    );
    check(&fixture, &[("matching *", "File committed=1 untracked=usual ignored=excluded,named")]);
}

#[test]
fn a_file_may_have_any_name() {
    let fixture = repository("put a b; commit; echo more >> a");
    let names =
        ["-rf", ":(top)a", "*", "é ü", "two\nlines", "tab\t\"quote\"", "back\\slash", "app/[id]/page"];
    for name in names {
        fixture.write(name, "text");
    }
    let rows = names.map(|name| (format!("status {name}"), format!("File untracked={name}")));
    check(&fixture, &rows.each_ref().map(|(question, reply)| (&**question, &**reply)));
    check(&fixture, &[("matching app/[id]/*", "File untracked=app/[id]/page"), ("status a\0b", "Failed")]);
    if cfg!(target_os = "linux") {
        shell(&fixture, "put \"raw/$(printf 'caf\\351')\"");
        check(&fixture, &[("matching raw/caf?", "File untracked=raw/caf\u{fffd}")]);
    }
}

#[test]
fn a_long_list_is_cut_but_counted() {
    let fixture = repository("put many/other");
    for number in 0..2001 {
        fixture.write(format!("many/{number}.txt"), "");
    }
    check(&fixture, &[("matching many/*.txt", "File untracked=2000 of 2001")]);
}

#[test]
fn a_git_that_hangs_ends_with_the_call() {
    let mut fixture = repository(
        "mkdir ../bin; printf '#!/bin/sh\\necho $$ >> %s/../pids; exec sleep 600\\n' \"$PWD\" > ../bin/git; chmod +x ../bin/git",
    );
    fixture.env("PATH", format!("{}/bin:{}", fixture.root.display(), search_path()));
    let pids = with_shortest_timeout(300, |millis| {
        fixture.config(format!(
            "[[hook]]\nuse = 'probe.wasm'\ntimeout = '{millis}ms'\ngrant.status = true\nconfig.steps = [['status', '.']]"
        ));
        assert_eq!(fixture.call("job_start", json!({}))["calls"][0]["failure"], "deadline");
        fs::read_to_string(fixture.root.join("pids")).ok()
    });
    eventually("git to end", || (!pids.lines().any(is_running)).then_some(()));
}
