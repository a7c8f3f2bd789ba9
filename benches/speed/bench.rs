//! The folder in which the benchmark runs, and the rows of its table.

use std::{
    fmt,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

#[derive(Clone)]
pub struct Bench(Arc<tempfile::TempDir>);

impl Bench {
    pub fn new() -> anyhow::Result<Self> {
        Ok(Self(Arc::new(tempfile::tempdir()?)))
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) -> anyhow::Result<PathBuf> {
        std::fs::write(self.path(name), text)?;
        Ok(self.path(name))
    }
}

/// A file of the checkout.
pub fn source(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}

pub enum Target {
    AtLeast(f64),
    AtMost(f64),
    None,
}

pub struct Row {
    pub what: &'static str,
    pub measured: String,
    pub ratio: f64,
    pub target: Target,
}

impl Row {
    /// `first` over `second`.
    pub fn of_times(what: &'static str, first: Duration, second: Duration, target: Target) -> Self {
        Self {
            what,
            measured: format!("{first:.1?}, {second:.1?}"),
            ratio: first.div_duration_f64(second),
            target,
        }
    }

    /// Of two sizes in bytes.
    pub fn of_sizes(what: &'static str, first: f64, second: f64, most: f64) -> Self {
        let measured = format!("{:.1} MB, {:.1} MB", first / 1e6, second / 1e6);
        Self { what, measured, ratio: first / second, target: Target::AtMost(most) }
    }

    pub fn is_met(&self) -> bool {
        match self.target {
            Target::AtLeast(least) => self.ratio >= least,
            Target::AtMost(most) => self.ratio <= most,
            Target::None => true,
        }
    }
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verdict = if self.is_met() { "met" } else { "MISSED" };
        let target = match self.target {
            Target::AtLeast(least) => format!("at least {least:.2} | {verdict}"),
            Target::AtMost(most) => format!("at most {most:.2} | {verdict}"),
            Target::None => "|".to_owned(),
        };
        write!(f, "| {} | {} | {:.2} | {target} |", self.what, self.measured, self.ratio)
    }
}
