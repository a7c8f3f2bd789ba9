//! `replay --sessions` on ten times the transcripts, in time and in memory.

use std::{fmt::Write, fs, time::Duration};

use anyhow::ensure;
use serde_json::{Value, json};

use crate::{
    bench::{Bench, Row, Target, median},
    machine::{Machine, hookcage},
};

const SESSIONS: usize = 10;
const FEW_CALLS: usize = 200;

/// Writes sessions of both agents into a folder. Every tenth call is one that the rule denies.
fn write_sessions(machine: &Machine, folder: &str, calls: usize) -> anyhow::Result<()> {
    let (cwd, output) = (&machine.project, "a line of output\n".repeat(100));
    fs::create_dir(cwd.join(folder))?;
    for session in 0..SESSIONS {
        let (time, mut text) = ("2024-05-01T10:00:00Z", String::new());
        let is_codex = session % 2 == 0;
        if is_codex {
            writeln!(
                text,
                "{}",
                json!({ "type": "session_meta", "payload": { "id": session.to_string(), "cwd": cwd } })
            )?;
        }
        for call in 0..calls {
            let id = format!("call_{session}_{call}");
            let command =
                if call % 10 == 0 { format!("pip install p{call}") } else { format!("cargo test t{call}") };
            let records = if is_codex {
                let arguments = json!({ "cmd": command }).to_string();
                let output = format!("Process exited with code 0\nOutput:\n{output}");
                [
                    json!({ "type": "function_call", "name": "exec_command", "call_id": id, "arguments": arguments }),
                    json!({ "type": "function_call_output", "call_id": id, "output": output }),
                ]
                .map(|item| json!({ "type": "response_item", "timestamp": time, "payload": item }))
            } else {
                [
                    ("assistant", json!({ "type": "tool_use", "id": id, "name": "Bash", "input": { "command": command } })),
                    ("user", json!({ "type": "tool_result", "tool_use_id": id, "content": output })),
                ]
                .map(|(kind, block)| {
                    let (session, message) = (session.to_string(), json!({ "content": [block] }));
                    json!({ "type": kind, "timestamp": time, "sessionId": session, "cwd": cwd, "message": message })
                })
            };
            records.iter().try_for_each(|record| writeln!(text, "{record}"))?;
        }
        fs::write(cwd.join(format!("{folder}/{session}.jsonl")), text)?;
    }
    Ok(())
}

fn run(machine: &Machine, folder: &str, calls: usize) -> anyhow::Result<(Duration, f64)> {
    let argv = [
        &Machine::MEASURED[..],
        &[hookcage(), "replay", "--json", "--config", "try.toml", "--sessions", folder],
    ];
    let (time, printed) = machine.run(&argv.concat(), "")?;
    let report: Value = printed.parse()?;
    ensure!(report["calls"] == SESSIONS * calls && report["held"] == SESSIONS * calls / 10, "{report}");
    Ok((time, machine.peak_memory()?))
}

pub fn rows(bench: &Bench) -> anyhow::Result<Vec<Row>> {
    let machine = Machine::new(bench, "replaying")?;
    let config =
        "[[hook]]\nuse = 'builtin:command-guard'\n[[rule]]\ncommand = 'pip install'\ndeny = 'Use uv.'\n";
    fs::write(machine.project.join("try.toml"), config)?;
    write_sessions(&machine, "few", FEW_CALLS)?;
    write_sessions(&machine, "many", 10 * FEW_CALLS)?;
    // The first run compiles the hooks.
    run(&machine, "few", FEW_CALLS)?;
    let runs = (0..3).map(|_| Ok([run(&machine, "many", 10 * FEW_CALLS)?, run(&machine, "few", FEW_CALLS)?]));
    let runs = runs.collect::<anyhow::Result<Vec<_>>>()?;
    let [slow, fast] = [0, 1].map(|side| median(runs.iter().map(|run| run[side].0).collect()));
    let [large, small] = [0, 1].map(|side| runs.iter().map(|run| run[side].1).fold(0.0, f64::max));
    Ok(vec![
        Row::of_times("`replay --sessions` on 20,000 calls, over 2,000", slow, fast, Target::AtMost(12.0)),
        Row::of_sizes("the same in peak memory", large, small, 1.25),
    ])
}
