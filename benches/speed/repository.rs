//! Hooks that look at a real repository: `test-gate`'s stop, and `command-guard` with the `status` grant.

use std::{fs, sync::LazyLock};

use anyhow::ensure;
use serde_json::{Value, json};

use crate::{
    adapting::{ADAPT, Contender, HARMLESS, race},
    bench::{Bench, Row, Target, source},
    jailing::fill,
    machine::{Machine, hookcage},
};

const IGNORED: &str = "target/\nnode_modules/\n/dist\n*.log\n*.py[cod]\n*.egg-info/\n.coverage*\n";

/// It is committed, so that only a guard with `status` lets it be restored.
const FILE: &str = "packages/package-0/module-1/file_1.py";

/// A machine whose project has this config and 500 files in each package, all committed.
fn committed(bench: &Bench, name: &str, packages: usize, config: &str) -> anyhow::Result<Machine> {
    let machine = Machine::new(bench, name)?;
    fill(&machine.project, packages)?;
    fs::write(machine.project.join(".gitignore"), IGNORED)?;
    fs::write(machine.project.join("hookcage.toml"), config)?;
    machine.run(&["git", "init", "-q"], "")?;
    machine.run(&[hookcage(), "trust", "--yes"], "")?;
    machine.run(&["git", "add", "-A"], "")?;
    let settings = ["-c", "user.name=a", "-c", "user.email=a@example.com", "-c", "gc.auto=0"];
    machine.run(&[&["git"], &settings[..], &["commit", "-qm", "Add all"]].concat(), "")?;
    Ok(machine)
}

fn guard(has_status: bool) -> String {
    format!("[[hook]]\nuse = 'builtin:command-guard'\ngrant.status = {has_status}\n")
}

pub fn rows(bench: &Bench) -> anyhow::Result<Vec<Row>> {
    let gate = "[[hook]]\nuse = 'builtin:test-gate'\ntimeout = '1m'\n\
                grant = { state = true, commands.test = ['test', '!', '-e', 'red'] }\n";
    let large = committed(bench, "repository", 400, &(guard(true) + gate))?;
    let (with, without) =
        (committed(bench, "status", 1, &guard(true))?, committed(bench, "by-name", 1, &guard(false))?);

    let restore = format!("git restore {FILE}");
    let by_name = Contender::shell(&without, &restore)?.answer()?;
    ensure!(by_name.contains("permissionDecisionReason"), "the guard does not hold a restore: {by_name}");
    let (with_status, without_status) =
        (Contender::shell(&with, HARMLESS)?, Contender::shell(&without, HARMLESS)?);
    let [looking, blind] = race([&with_status, &without_status], 2000)?;
    let (in_small, in_large) = (Contender::shell(&with, &restore)?, Contender::shell(&large, &restore)?);
    let [in_small, in_large, plain] = race([&in_small, &in_large, &with_status], 100)?;

    let [stop, git] =
        race([&stop(&large)?, &Contender::new(&large, &["git", "status", "--short"], String::new())], 20)?;
    Ok(vec![
        Row::of_times(
            "a stop with `test-gate` in 200,000 unchanged files, over `git status`",
            stop,
            git,
            Target::AtMost(1.5),
        ),
        Row::of_times(
            "`command-guard` with `status` on a harmless command, over the same without",
            looking,
            blind,
            Target::AtMost(1.05),
        ),
        Row::of_times(
            "the same on `git restore` of a clean file, over the harmless command",
            in_small,
            plain,
            Target::None,
        ),
        Row::of_times("that `git restore` in 200,000 files, over `git status`", in_large, git, Target::None),
    ])
}

/// A stop, for which the gate is first shown to notice a new file.
fn stop(machine: &Machine) -> anyhow::Result<Contender<'_>> {
    static STOP: LazyLock<[&str; 6]> =
        LazyLock::new(|| ADAPT.map(|word| if word == "PreToolUse" { "Stop" } else { word }));
    let mut payload: Value =
        serde_json::from_slice(&fs::read(source("tests/clients/payloads/claude/Stop-first.json"))?)?;
    payload["cwd"] = json!(machine.project);
    let stop = Contender::new(machine, &*STOP, payload.to_string());
    stop.answer()?;
    fs::write(machine.project.join("red"), "")?;
    let answer = stop.answer()?;
    ensure!(answer.contains("The tests fail"), "the gate has missed a change: {answer}");
    fs::remove_file(machine.project.join("red"))?;
    Ok(stop)
}
