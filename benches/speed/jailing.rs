//! What the jail costs: a whole `adapt` call with a script hook, against that script alone.

use std::{fs, path::Path};

use anyhow::ensure;
use serde_json::json;

use crate::{
    adapting::{ADAPT, Contender, race},
    bench::{Bench, Row, Target, source},
    machine::{Machine, hookcage},
};

/// The system's interpreter. A version manager's shim would slow both sides, and so flatter the ratio.
const PYTHON: &str = "/usr/bin/python3";

/// Writes packages of 500 files in 25 folders. Each has a secret file for the jail to hide.
pub fn fill(workspace: &Path, packages: usize) -> anyhow::Result<()> {
    for package in 0..packages {
        for module in 0..25 {
            let folder = workspace.join(format!("packages/package-{package}/module-{module}"));
            fs::create_dir_all(&folder)?;
            for file in 0..20 {
                let name = if (module, file) == (0, 0) { ".env".into() } else { format!("file_{file}.py") };
                fs::write(folder.join(name), "")?;
            }
        }
    }
    Ok(())
}

/// Makes the project's one hook run this argv, and trusts it.
fn configure(machine: &Machine, argv: &[&str]) -> anyhow::Result<()> {
    let entry = "[[hook]]\nname = 'guard'\nevents = ['pre_tool_call']\nmatcher = 'Bash'";
    fs::write(machine.project.join("hookcage.toml"), format!("{entry}\nrun = {}\n", json!(argv)))?;
    machine.run(&[hookcage(), "trust", "--yes"], "").map(drop)
}

pub fn row(bench: &Bench) -> anyhow::Result<Row> {
    let machine = Machine::new(bench, "jail")?;
    fill(&machine.project, 100)?;
    fs::create_dir(machine.project.join("hooks"))?;
    fs::copy(source("benches/script_guard.py"), machine.project.join("hooks/guard.py"))?;

    // The figure means nothing unless this project's scripts really are jailed.
    configure(&machine, &[PYTHON, "-c", "open('packages/package-0/module-0/.env')"])?;
    let refusal = Contender::answer_to_harmful(&machine, &*ADAPT)?;
    ensure!(refusal.contains(r#""ask""#) && refusal.contains(".env"), "the script is not jailed: {refusal}");

    let script = [PYTHON, "hooks/guard.py"];
    configure(&machine, &script)?;
    let (jailed, bare) = (Contender::hook(&machine, &*ADAPT)?, Contender::hook(&machine, &script)?);
    let [jailed, bare] = race([&jailed, &bare], 500)?;
    let what = "`adapt` with a jailed Python script in 50,000 files, over the bare script";
    Ok(Row::of_times(what, jailed, bare, Target::AtMost(1.6)))
}
