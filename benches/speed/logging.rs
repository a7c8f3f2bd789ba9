//! `hookcage log` on a long audit log, over one of a tenth of its length.

use std::{
    fs::{self, File},
    io::{BufWriter, Write},
    time::{Duration, SystemTime},
};

use anyhow::ensure;
use serde_json::json;

use crate::{
    bench::{Bench, Row, Target, median},
    machine::{Machine, hookcage},
};

const LENGTHS: [usize; 2] = [200_000, 20_000];

/// A machine whose log has one call a second, each with a command of its own.
fn machine(bench: &Bench, length: usize) -> anyhow::Result<Machine> {
    let machine = Machine::new(bench, &format!("log-{length}"))?;
    let (workspace, store) =
        (machine.project.canonicalize()?, machine.project.join("../.local/share/hookcage"));
    fs::create_dir_all(&store)?;
    let mut log = BufWriter::new(File::create(store.join("audit.jsonl"))?);
    for number in 0..length {
        let time = SystemTime::now() - Duration::from_secs((length - number) as u64);
        let line = json!({
            "version": 1, "time": humantime::format_rfc3339_millis(time).to_string(),
            "session": format!("session-{}", number / 200), "job": format!("job-{}", number / 20),
            "agent": "claude", "workspace": workspace, "event": "pre_tool_call", "tool": "claude.Bash",
            "subject": format!("cargo test case_{number}"), "hook": format!("guard-{}", number % 5),
            "answer": if number % 50 == 0 { "deny" } else { "allow" }, "effect": "obeyed",
            "fuel": 40_000 + number % 977, "micros": 300 + number % 613,
        });
        writeln!(log, "{line}")?;
    }
    log.flush()?;
    Ok(machine)
}

/// Returns the number of calls that an output covers.
type Count = fn(&str) -> usize;

pub fn rows(bench: &Bench) -> anyhow::Result<Vec<Row>> {
    let machines = [machine(bench, LENGTHS[0])?, machine(bench, LENGTHS[1])?];
    let commands: Count = |output| output.matches("cargo test case_").count();
    let summed: Count = |output| {
        output
            .lines()
            .filter_map(|row| row.split_whitespace().nth(1)?.replace(',', "").parse::<usize>().ok())
            .sum()
    };
    let cases: [(_, &[&str], _); _] = [
        ("`log --here --since` on 200,000 lines, over 20,000", &["--here", "--since", "30d"], commands),
        ("the same for `log --stats`", &["--stats"], summed),
        ("the same for `log --html`", &["--html", "-"], commands),
    ];
    let mut rows = Vec::new();
    for (what, flags, count) in cases {
        let mut times = [Vec::new(), Vec::new()];
        for side in [0, 1].repeat(7) {
            let (took, output) = machines[side].run(&[&[hookcage(), "log"], flags].concat(), "")?;
            ensure!(count(&output) == LENGTHS[side], "`log` with {flags:?} left out calls");
            times[side].push(took);
        }
        let [long, short] = times.map(median);
        rows.push(Row::of_times(what, long, short, Target::AtMost(12.0)));
    }
    Ok(rows)
}
