//! All that depends on the operating system. Only Unix has an implementation.

#[cfg(not(unix))]
compile_error!("hookcage runs on Linux and macOS; on Windows, use WSL");

pub mod desktop;
pub mod files;
pub mod helper;
pub mod process;
pub mod stdio;

/// A path below which nothing can be found or made.
pub const NOWHERE: &str = "/dev/null/no-home";
