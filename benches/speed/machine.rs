//! A user's machine in a folder: a home, a project with a trusted config, and programs run in it.

use std::{
    fs,
    io::Write,
    path::PathBuf,
    process::{Command, Stdio},
    sync::LazyLock,
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};

use crate::bench::Bench;

/// `HOOKCAGE_TEST_BINARY` names another build, such as an installed one.
pub fn hookcage() -> &'static str {
    static GIVEN: LazyLock<Option<String>> = LazyLock::new(|| std::env::var("HOOKCAGE_TEST_BINARY").ok());
    GIVEN.as_deref().unwrap_or(env!("CARGO_BIN_EXE_hookcage"))
}

pub struct Machine {
    home: PathBuf,
    pub project: PathBuf,
}

impl Machine {
    pub fn new(bench: &Bench, name: &str) -> anyhow::Result<Self> {
        let home = bench.path(name);
        fs::create_dir_all(home.join("project/.git"))?;
        Ok(Self { project: home.join("project"), home })
    }

    pub fn command(&self, argv: &[&str]) -> Command {
        let mut command = Command::new(argv[0]);
        command.env_clear().env("HOME", &self.home).envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        command.args(&argv[1..]).current_dir(&self.project).stdin(Stdio::piped()).stdout(Stdio::piped());
        command
    }

    /// From the start of a process to its end, with what it printed.
    pub fn run(&self, argv: &[&str], input: &str) -> anyhow::Result<(Duration, String)> {
        let mut command = self.command(argv);
        let start = Instant::now();
        let mut child =
            command.stderr(Stdio::piped()).spawn().with_context(|| format!("cannot run {}", argv[0]))?;
        // `true` does not read it.
        let _ = child.stdin.take().context("no input")?.write_all(input.as_bytes());
        let output = child.wait_with_output()?;
        let took = start.elapsed();
        ensure!(output.status.success(), "{argv:?}: {output:?}");
        Ok((took, String::from_utf8(output.stdout)?))
    }

    pub fn add(&self, source: &str, name: &str) -> anyhow::Result<()> {
        self.run(&[hookcage(), "add", source, "--name", name, "--yes"], "").map(drop)
    }

    /// Adds a bundled hook as a file with a digest of its own, so that nothing is shared with the original.
    pub fn add_copy(&self, bundled: &str, name: &str) -> anyhow::Result<()> {
        use wasm_encoder::ComponentSection;
        let mut bytes = fs::read(crate::bench::source(&format!("assets/hooks/{bundled}.wasm")))?;
        wasm_encoder::CustomSection { name: name.into(), data: [].as_slice().into() }
            .append_to_component(&mut bytes);
        fs::write(self.project.join(format!("{name}.wasm")), bytes)?;
        let file = format!("{name}.wasm");
        // The formatter cannot be added without a command.
        let grant: &[&str] =
            if bundled == "format-on-edit" { &["--grant", "commands.format=cat"] } else { &[] };
        self.run(&[&[hookcage(), "add", &file, "--name", name, "--yes"], grant].concat(), "").map(drop)
    }

    /// The words that put a command under GNU time, for [`Self::peak_memory`].
    pub const MEASURED: [&str; 5] = ["time", "-f", "%M", "-o", "../peak"];

    /// In bytes, of the last command that was measured.
    pub fn peak_memory(&self) -> anyhow::Result<f64> {
        Ok(fs::read_to_string(self.home.join("peak"))?.trim().parse::<f64>()? * 1024.0)
    }
}
