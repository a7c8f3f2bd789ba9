//! The build script.

mod embed;
mod link;

use std::path::PathBuf;

fn main() -> std::io::Result<()> {
    embed::all()?;
    link::for_a_quick_start()
}

fn variable(name: &str) -> PathBuf {
    std::env::var_os(name).unwrap_or_default().into()
}
