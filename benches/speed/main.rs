//! The benchmark. Each figure is a ratio to a peer that is measured in the same run.
//!
//!     source .ci/tools.sh && cargo bench

mod adapting;
mod bare;
mod bench;
mod editing;
mod fuzzing;
mod jailing;
mod logging;
mod machine;
mod pipeline;
mod redacting;
mod replaying;
mod repository;
mod rules;
mod serving;
mod sessions;

use std::process::ExitCode;

use bench::{Bench, Row};

type Part<'a> = &'a dyn Fn() -> anyhow::Result<Vec<Row>>;

fn main() -> anyhow::Result<ExitCode> {
    hookcage::run_helper();
    let bench = Bench::new()?;
    let runtime = tokio::runtime::Runtime::new()?;
    let parts: [(&str, Part<'_>); _] = [
        ("adapt", &|| adapting::rows(&bench)),
        ("baseline", &|| adapting::against_baseline(&bench).map(Vec::from_iter)),
        ("rules", &|| rules::rows(&bench)),
        ("jail", &|| Ok(vec![jailing::row(&bench)?])),
        ("redact", &|| redacting::rows(&bench)),
        ("replay", &|| replaying::rows(&bench)),
        ("repository", &|| repository::rows(&bench)),
        ("log", &|| logging::rows(&bench)),
        ("sessions", &|| sessions::rows(&bench).map(Vec::from)),
        // On a worker thread, as under the agent.
        ("pipeline", &|| runtime.block_on(runtime.spawn(pipeline::rows(bench.clone())))?),
        ("serve", &|| Ok(vec![serving::row(&bench)?])),
        ("edit", &|| editing::rows(&bench)),
        ("fuzz", &|| fuzzing::rows(&bench)),
    ];
    let chosen: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let mut rows = Vec::new();
    for (name, part) in
        parts.iter().filter(|(name, _)| chosen.is_empty() || chosen.iter().any(|one| one == name))
    {
        eprintln!("Measuring {name}…");
        rows.extend(part()?);
    }
    anyhow::ensure!(
        !rows.is_empty(),
        "nothing was measured; the parts are: {}",
        parts.map(|(name, _)| name).join(", ")
    );
    println!("| comparison | medians | ratio | target | result |\n|---|---|---|---|---|");
    rows.iter().for_each(|row| println!("{row}"));
    Ok(if rows.iter().all(Row::is_met) { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
