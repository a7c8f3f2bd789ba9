//! The benchmark. Each figure is a ratio to a peer that is measured in the same run.
//!
//!     source .ci/tools.sh && cargo bench

mod bare;
mod bench;
mod fuzzing;
mod pipeline;
mod serving;

use std::process::ExitCode;

use bench::{Bench, Row};

fn main() -> anyhow::Result<ExitCode> {
    hookcage::run_helper();
    let bench = Bench::new()?;
    let runtime = tokio::runtime::Runtime::new()?;
    // On a worker thread, as under the agent.
    let mut rows: Vec<Row> = runtime.block_on(runtime.spawn(pipeline::rows(bench.clone())))??;
    rows.push(serving::row(&bench)?);
    rows.extend(fuzzing::rows(&bench)?);
    println!("| what | measured | ratio | target | |\n|---|---|---|---|---|");
    rows.iter().for_each(|row| println!("{row}"));
    Ok(if rows.iter().all(Row::is_met) { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
