//! The rate of `hookcage fuzz` on one core.

use std::{
    process::Command,
    time::{Duration, Instant},
};

use anyhow::ensure;

use crate::{
    bare,
    bench::{Bench, Row, Target, source},
};

/// The first runs try megabytes, once. What is measured is the rate after them.
const OPENING: u32 = 30_000;
const MEASURED: u32 = 100_000;

pub fn rows(bench: &Bench) -> anyhow::Result<Vec<Row>> {
    let hook = source("tests/guests/probe.wasm");
    let fuzz = |runs: u32| {
        let mut command = Command::new(crate::machine::hookcage());
        command.arg("fuzz").arg(&hook).args(["--jobs", "1", "--seed", "1", "--runs", &runs.to_string()]);
        command.env("HOOKCAGE_HOME", bench.path("home")).current_dir(bench.path(""));
        let (start, output) = (Instant::now(), command.output()?);
        ensure!(output.status.success(), "{output:?}");
        Ok(start.elapsed())
    };
    // This one compiles.
    fuzz(1)?;
    let run: Duration = fuzz(OPENING + MEASURED)?.saturating_sub(fuzz(OPENING)?) / MEASURED;
    let (plain, pooled) = (bare::call_time(&hook, false)?, bare::call_time(&hook, true)?);
    Ok(vec![
        Row::of_times(
            "a bare warm call, over one run of `fuzz` on one core",
            plain,
            run,
            Target::AtLeast(1.0 / 3.0),
        ),
        Row::of_times(
            "the same, with the bare call on wasmtime's pooling allocator",
            pooled,
            run,
            Target::None,
        ),
    ])
}
