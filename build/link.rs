//! Links the release binary so that it starts quickly. Most of a hook call is the kernel mapping
//! our pages, one fault at a time.

use std::{env, fs, io, process::Command};

use crate::variable;

/// `benches/hot_functions.py` writes it. A line that no longer fits any function does no harm.
const HOT_FUNCTIONS: &str = include_str!("hot-functions.txt");

pub fn for_a_quick_start() -> io::Result<()> {
    println!("cargo::rerun-if-env-changed=HOOKCAGE_PLAIN_LINK");
    let is = |name, value| env::var(name).is_ok_and(|found| found == value);
    let is_native = variable("HOST") == variable("TARGET") && is("CARGO_CFG_TARGET_OS", "linux");
    if !is_native || !is("PROFILE", "release") || is("HOOKCAGE_PLAIN_LINK", "1") {
        return Ok(());
    }
    let script = variable("OUT_DIR").join("hot.ld");
    fs::write(&script, ordering())?;
    let wanted = [
        // Otherwise the loader writes 60,000 addresses into 230 pages at each start.
        "-no-pie".to_owned(),
        // One shared library fewer to load.
        "-Wl,--push-state,-Bstatic,--whole-archive,-lgcc_eh,--pop-state".to_owned(),
        format!("-T{}", script.display()),
    ];
    let mut taken = Vec::new();
    for argument in wanted {
        taken.push(argument);
        if !works(&taken)? {
            taken.pop();
        }
    }
    taken.iter().for_each(|argument| println!("cargo::rustc-link-arg-bins={argument}"));
    Ok(())
}

/// A linker script that puts the functions which `adapt` runs side by side.
fn ordering() -> String {
    let lines = HOT_FUNCTIONS.lines().filter_map(|line| line.split_once(' '));
    let rules: String = lines.map(|(library, section)| format!("*/lib{library}-*:*({section}*)\n")).collect();
    format!("SECTIONS {{ .text.hot : {{\n{rules}}} }} INSERT BEFORE .text;\n")
}

/// Whether this toolchain makes a program with these arguments that runs, and can unwind.
fn works(arguments: &[String]) -> io::Result<bool> {
    let (source, program) = (variable("OUT_DIR").join("probe.rs"), variable("OUT_DIR").join("probe"));
    fs::write(&source, "fn main() { assert!(std::panic::catch_unwind(|| panic!()).is_err()) }")?;
    let mut rustc = Command::new(variable("RUSTC"));
    rustc.arg(&source).arg("-o").arg(&program);
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    rustc.args(env::var("CARGO_ENCODED_RUSTFLAGS").unwrap_or_default().split_terminator('\x1f'));
    rustc.args(arguments.iter().map(|argument| format!("-Clink-arg={argument}")));
    let passes = |command: &mut Command| command.output().is_ok_and(|output| output.status.success());
    Ok(passes(&mut rustc) && passes(&mut Command::new(program)))
}
