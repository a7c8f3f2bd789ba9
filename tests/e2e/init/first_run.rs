//! The plan, the question, and what `init` keeps.

use super::*;

const GUARDS: &str = "command-guard protect-paths redact-secrets";

fn go_project(agents: &str) -> Fixture {
    let fixture = checkout(&format!("go gofmt {agents}"));
    fixture.write("go.mod", "module a");
    fixture.write("a.go", "package a");
    fixture
}

#[test]
fn one_question_sets_all_up_and_a_second_run_asks_and_changes_nothing() {
    let fixture = go_project("claude codex");
    let before = fixture.files();
    assert_has(without_change(&fixture, &["init"], 1).stderr, "--yes");
    at_terminal(&fixture, "n", &["init"]).expect(1);
    assert!(fixture.files() == before);

    let shown = at_terminal(&fixture, "y", &["init"]).expect(0).stdout;
    assert_eq!(shown.matches("[y/N]").count(), 1, "{shown}");
    let (plan, end) = shown.split_once("[y/N]").unwrap();
    ["`go test ./...`", "`gofmt -w`", CLAUDE, ".codex/hooks.json"]
        .iter()
        .for_each(|part| assert_has(plan, part));
    [HELD, "$ git push --force", "command-guard: ", "in /hooks"]
        .iter()
        .for_each(|part| assert_has(end, part));
    assert_eq!(names(&fixture, CONFIG), format!("{GUARDS} test-gate format-on-edit"));
    assert_has(fixture.read(CONFIG).split("[[hook]]").nth(1).unwrap(), "status = true");
    for file in [CONFIG, "hookcage.lock", CLAUDE, ".codex/hooks.json"] {
        assert_lacks(fixture.read(file), fixture.root.to_str().unwrap());
        assert_lacks(fixture.read(file), binary());
    }
    assert!(fixture.audit().is_empty() && !fixture.root.join("ran").exists());
    assert!(!fixture.root.join(".claude").exists() && !fixture.project.join(".gemini").exists());

    assert_has(without_change(&fixture, &["init"], 0).stdout, HELD);
    assert_lacks(at_terminal(&fixture, "", &["init"]).expect(0).stdout, "[y/N]");
}

#[test]
fn the_closing_call_is_judged_by_the_entry_as_it_stands() {
    let fixture = checkout("claude");
    fixture.write(CONFIG, "[[hook]]\nuse = 'builtin:command-guard'\nconfig.allow = ['git push *']\n");
    let shown = init(&fixture);
    assert_lacks(&shown, HELD);
    assert_has(shown, "No guard holds `git push --force");
}

#[test]
fn an_existing_config_keeps_its_bytes_its_commands_and_its_names() {
    let fixture = go_project("claude");
    let theirs = "\u{feff}# Ours.\r\n[[hook]]\r\nname = 'suite' # Slow.\r\nuse = 'builtin:test-gate'\r\n\
                  grant.commands.test = ['go', 'test', '-short']\r\n\r\n[[hook]]\r\nname = 'command-guard'\r\n\
                  use = 'builtin:todo-gate'\r\ngrant.state = true\r\n# The end.\r\n";
    fixture.write(CONFIG, theirs);
    fixture.run(&["trust", "--yes"]).expect(0);
    assert_has(init(&fixture), HELD);
    let added = fixture.read(CONFIG).strip_prefix(theirs).unwrap().to_owned();
    assert_has(&added, "name = \"command-guard-2\"\r\n");
    assert_lacks(added, "test-gate");
    fixture.run(&["doctor"]).expect(0);
}

#[test]
fn a_file_that_cannot_be_parsed_changes_nothing() {
    for (path, text) in [
        (CONFIG, "[[hook]\n"),
        (CONFIG, "[[hook]]\nuse = 'builtin:command-guard'\nconfig.alow = []"),
        ("hookcage.lock", "<<<<<<< HEAD"),
        ("api/hookcage.toml", "hooks = 1"),
        ("../store/hookcage.toml", "version ="),
        (CLAUDE, "{\"hooks\": "),
        (".cursor/hooks.json", "{\"hooks\": []}"),
        ("../.gemini/settings.json", "{,}"),
    ] {
        let fixture = go_project("claude codex");
        fixture.write("api/go.mod", "module api");
        fixture.write(path, text);
        assert_has(without_change(&fixture, &["init", "--yes"], 2).stderr, path.trim_start_matches("../"));
    }
}

#[test]
fn a_link_in_the_project_makes_it_write_nothing_outside() {
    let fixture = checkout("claude");
    let own = fixture.config("version = 1\n");
    symlink(own, fixture.project.join(CONFIG)).unwrap();
    assert_has(without_change(&fixture, &["init", "--yes"], 2).stderr, "leaves the project");

    fs::remove_file(fixture.project.join(CONFIG)).unwrap();
    let outside = fixture.write("../elsewhere/notes", "").with_file_name("");
    symlink(&outside, fixture.project.join(".claude")).unwrap();
    fixture.write(".codex", "");
    let shown = init(&fixture);
    assert_has(&shown, "leaves the project, so Claude Code is not wired");
    assert_has(&shown, ".codex is not a folder");
    assert_eq!(files_below(&outside).len(), 1);
}

#[test]
fn agents_are_found_by_their_program_their_folder_or_the_project_s_files() {
    let mut fixture = checkout("");
    assert_has(init(&fixture), "No agent was found");
    assert_eq!(names(&fixture, CONFIG), GUARDS);

    install(&fixture, "codex");
    fixture.write("../.copilot/config.json", "{}");
    fixture.write("GEMINI.md", "");
    assert_lacks(init(&fixture), "on PATH");
    let wired = [".codex/hooks.json", ".github/hooks/hookcage.json", ".gemini/settings.json", CLAUDE];
    assert_eq!(wired.map(|path| fixture.project.join(path).exists()), [true, true, true, false]);
    assert_has(init(fixture.env("PATH", search_path())), "Put hookcage on PATH");
}

#[test]
fn a_subfolder_sets_up_its_project_with_or_without_git() {
    for has_git in [true, false] {
        let mut fixture = go_project("claude");
        let root = fixture.project.clone();
        if !has_git {
            fs::remove_dir_all(root.join(".git")).unwrap();
        }
        fixture.project = fixture.write("cmd/tool/main.go", "").with_file_name("");
        assert_has(init(&fixture), HELD);
        assert_has(fixture.read(root.join(CONFIG)), "test-gate");
        assert!(root.join(CLAUDE).exists() && files_below(&fixture.project).len() == 1);
        without_change(&fixture, &["init"], 0);
    }
}

#[test]
fn with_user_or_in_the_home_folder_only_the_user_s_own_files_change() {
    for in_home in [false, true] {
        let mut fixture = go_project("claude");
        let project = fixture.project.clone();
        let args = if in_home { &["init", "--yes"][..] } else { &["init", "--yes", "--user"] };
        if in_home {
            fixture.project = fixture.root.clone();
        }
        assert_has(fixture.run(args).expect(0).stdout, HELD);
        assert_eq!(names(&fixture, fixture.home.join(CONFIG)), GUARDS);
        assert_has(fixture.read(fixture.root.join(CLAUDE)), "--scope user");
        assert!(
            ![project.join(CONFIG), project.join(CLAUDE), fixture.root.join(CONFIG)]
                .iter()
                .any(|path| path.exists())
        );
        without_change(&fixture, args, 0);
    }
}

#[test]
fn what_the_user_s_own_config_and_settings_enforce_is_not_added_twice() {
    let fixture = go_project("claude");
    fixture.run(&["init", "--yes", "--user"]).expect(0);
    let own = fixture.read(fixture.home.join(CONFIG));
    fixture.config(own.replace("name = \"protect-paths\"", "name = \"protect-paths\"\nmode = 'monitor'"));
    let shown = init(&fixture);
    assert_has(&shown, "command-guard already runs from");
    assert_has(&shown, HELD);
    assert_eq!(names(&fixture, CONFIG), "protect-paths test-gate format-on-edit");
    assert!(!fixture.project.join(CLAUDE).exists());
}

#[test]
fn lint_has_nothing_to_say_about_what_it_wrote() {
    let fixture = go_project("claude");
    init(&fixture);
    assert_has(fixture.run(&["lint"]).expect(0).stdout, "5 hooks, 0 errors, 0 warnings");
}

#[test]
fn doctor_on_all_that_it_installs_fits_in_25_lines_and_hides_no_problem() {
    let fixture = go_project("claude codex gemini copilot cursor");
    init(&fixture);
    let short = fixture.run(&["doctor"]).expect(0).stdout;
    assert!(short.lines().count() <= 25, "{short}");
    ["format-on-edit", ".cursor/hooks.json", "--verbose"].iter().for_each(|part| assert_has(&short, part));
    assert_lacks(short, "cannot be changed");
    assert_has(fixture.run(&["doctor", "--verbose"]).expect(0).stdout, "cannot be changed");

    let entries =
        |entry: &str| String::from_iter((0..20).map(|n| format!("[[hook]]\nname = 'mine{n}'\n{entry}\n")));
    fixture.config(entries("run = 'true'\nevents = ['stop']\njail = false"));
    let noted = fixture.run(&["doctor"]).expect(0).stdout;
    assert!(noted.lines().count() <= 25 && noted.contains("mine0 runs a process with no jail"), "{noted}");
    fixture.config(entries("use = 'builtin:test-gate'"));
    assert_eq!(fixture.run(&["doctor"]).expect(1).stdout.matches("cannot work without").count(), 20);
}
