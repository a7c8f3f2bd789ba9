//! A warm edit and test of a scaffold, against the build that `HOOKCAGE_BASELINE_BINARY` names.

use std::{fs, time::Duration};

use anyhow::ensure;

use crate::{
    bench::{Bench, Row, Target, median},
    machine::{Machine, hookcage},
};

const EDITS: usize = 5;

/// The scaffolds' objection, which each edit changes.
const OBJECTION: &str = "Finish that first";

pub fn rows(bench: &Bench) -> anyhow::Result<Vec<Row>> {
    let Ok(baseline) = std::env::var("HOOKCAGE_BASELINE_BINARY") else { return Ok(Vec::new()) };
    let scaffolds = [
        (
            "python",
            "hook.py",
            "the baseline's edit and test of a Python hook, over ours",
            Target::AtLeast(5.0),
        ),
        ("js", "hook.js", "the same for a JavaScript hook", Target::None),
    ];
    let mut rows = Vec::new();
    for (language, file, what, target) in scaffolds {
        let before = Author::new(bench, "before", &baseline, language, file)?;
        let now = Author::new(bench, "now", hookcage(), language, file)?;
        let times: anyhow::Result<(Vec<_>, Vec<_>)> =
            (0..EDITS).map(|edit| Ok((before.edit_and_test(edit)?, now.edit_and_test(edit)?))).collect();
        let (before, now) = times?;
        rows.push(Row::of_times(what, median(before), median(now), target));
    }
    Ok(rows)
}

/// A machine on which one binary has made and tested its own scaffold.
struct Author<'a> {
    machine: Machine,
    binary: &'a str,
    file: &'a str,
}

impl<'a> Author<'a> {
    fn new(
        bench: &Bench,
        name: &str,
        binary: &'a str,
        language: &str,
        file: &'a str,
    ) -> anyhow::Result<Self> {
        let machine = Machine::new(bench, &format!("edit-{language}-{name}"))?;
        machine.run(&[binary, "new", "guard", "--lang", language], "")?;
        machine.run(&[binary, "test", "guard"], "")?;
        Ok(Self { machine, binary, file })
    }

    /// Changes a line, and runs the cases with one more, which only the changed hook passes.
    fn edit_and_test(&self, edit: usize) -> anyhow::Result<Duration> {
        let (dir, objection) = (self.machine.project.join("guard"), format!("{OBJECTION} (edit {edit})"));
        let source = fs::read_to_string(dir.join(self.file))?;
        ensure!(source.contains(OBJECTION), "the scaffold no longer says `{OBJECTION}`");
        fs::write(dir.join(self.file), source.replace(OBJECTION, &objection))?;
        let case = format!("event = 'stop'\nwith.output = 'TODO'\nexpect = 'text'\nsays = '{objection}'\n");
        fs::write(dir.join("cases/edited.toml"), case)?;
        Ok(self.machine.run(&[self.binary, "test", "guard"], "")?.0)
    }
}
