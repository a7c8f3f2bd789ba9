//! Lists the files that the binary embeds, and picks the linker options that make it load sooner.

use std::{
    env, fs, io,
    path::{Path, PathBuf},
    process::Command,
};

use sha2::{Digest, Sha256};

fn main() -> io::Result<()> {
    add_link_options()?;
    embed("assets/hooks", "builtins.rs", |path, _| {
        let (name, digest) = (path.file_stem().unwrap_or_default(), Sha256::digest(fs::read(path)?).to_vec());
        let bytes = format!("include_bytes!({})", in_package(path));
        Ok(format!("Builtin {{ name: {name:?}, digest: Digest({digest:?}), bytes: {bytes} }},"))
    })?;
    let text =
        |path: &Path, relative: &Path| Ok(format!("({relative:?}, include_str!({})),", in_package(path)));
    embed("assets/guest/js", "js_glue.rs", text)?;
    embed("assets/scaffold", "scaffold.rs", text)
}

/// Writes a Rust slice with an element for each file below `dir`, which is relative to the package.
fn embed(dir: &str, table: &str, element: impl Fn(&Path, &Path) -> io::Result<String>) -> io::Result<()> {
    println!("cargo::rerun-if-changed={dir}");
    let files = files(Path::new(dir))?;
    let elements = files.iter().map(|path| element(path, path.strip_prefix(dir).unwrap_or(path)));
    fs::write(variable("OUT_DIR").join(table), format!("&[{}]", elements.collect::<io::Result<String>>()?))
}

/// Returns an expression for a file's full path. A literal would go stale, because cargo keeps the
/// generated tables when the package moves.
fn in_package(path: &Path) -> String {
    format!(r#"concat!(env!("CARGO_MANIFEST_DIR"), "/", {path:?})"#)
}

/// Lists the files below `dir` in sorted order. It follows symlinks and skips what linters leave behind.
fn files(dir: &Path) -> io::Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for entry in fs::read_dir(dir)? {
        let (name, path) =
            entry.map(|entry| (entry.file_name().to_string_lossy().into_owned(), entry.path()))?;
        let is_ignored = name.starts_with('.') && !name.ends_with(".in")
            || ["__pycache__", "node_modules"].contains(&&*name);
        if is_ignored {
            continue;
        }
        if path.is_dir() {
            found.extend(files(&path)?);
        } else {
            found.push(path);
        }
    }
    found.sort();
    Ok(found)
}

/// Adds each option that works with this toolchain. Both save work in the dynamic loader, which runs for
/// every hook call.
fn add_link_options() -> io::Result<()> {
    const OPTIONS: [&str; 2] = [
        // Packed relocations are far smaller. They need glibc 2.36.
        "-Wl,-z,pack-relative-relocs",
        // A static unwinder is one shared library fewer to load.
        "-Wl,--push-state,-Bstatic,--whole-archive,-lgcc_eh,--pop-state",
    ];
    let is_native_linux =
        variable("HOST") == variable("TARGET") && variable("CARGO_CFG_TARGET_OS") == *"linux";
    if is_native_linux && variable("PROFILE") == *"release" {
        for option in OPTIONS {
            if links_and_runs(option)? {
                println!("cargo::rustc-link-arg-bins={option}");
            }
        }
    }
    Ok(())
}

/// Checks that a program which is linked with this option runs and can unwind.
fn links_and_runs(option: &str) -> io::Result<bool> {
    let (source, program) = (variable("OUT_DIR").join("probe.rs"), variable("OUT_DIR").join("probe"));
    fs::write(&source, "fn main() { assert!(std::panic::catch_unwind(|| panic!()).is_err()) }")?;
    let mut rustc = Command::new(variable("RUSTC"));
    rustc.arg(&source).arg("-o").arg(&program).arg(format!("-Clink-arg={option}"));
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    rustc.args(env::var("CARGO_ENCODED_RUSTFLAGS").unwrap_or_default().split_terminator('\x1f'));
    let succeeds = |command: &mut Command| command.output().is_ok_and(|output| output.status.success());
    Ok(succeeds(&mut rustc) && succeeds(&mut Command::new(program)))
}

fn variable(name: &str) -> PathBuf {
    env::var_os(name).unwrap_or_default().into()
}
