//! Finds the Python packages that are installed on this machine, which a hook may import as `componentize-py`
//! would let it.

use std::{
    env, fs,
    io::Read,
    path::{Path, PathBuf},
    process::Command,
};

use super::tool::Tools;
use crate::platform::{files, process};

const LIST: &str = "import site; print(site.getusersitepackages(), *site.getsitepackages(), sep='\\n')";

/// Returns the folders of the active virtualenv, or else of Pipenv's, or else of `python3`. Some may not exist.
pub async fn folders(tools: &Tools) -> Vec<PathBuf> {
    // Without an interpreter there are no installed packages.
    let ask = async |program: &str, arguments: &[&str]| {
        let finished = tools.finish(Command::new(program).args(arguments), "", false).await.ok()?;
        finished.failure.is_none().then(|| String::from_utf8_lossy(&finished.stdout).into_owned())
    };
    if let Some(root) = env::var_os("VIRTUAL_ENV") {
        return of_virtualenv(root.as_ref());
    }
    if process::is_installed("pipenv")
        && tools.dir.ancestors().any(|dir| dir.join("Pipfile").exists())
        && let Some(root) = ask("pipenv", &["--venv"]).await
    {
        return of_virtualenv(root.trim().as_ref());
    }
    ask("python3", &["-B", "-c", LIST]).await.unwrap_or_default().lines().map(PathBuf::from).collect()
}

fn of_virtualenv(root: &Path) -> Vec<PathBuf> {
    let versions = fs::read_dir(root.join("lib")).into_iter().flatten().flatten().map(|entry| entry.path());
    let candidates = std::iter::once(root.join("lib")).chain(versions).map(|dir| dir.join("site-packages"));
    candidates.filter(|folder| folder.is_dir()).min().into_iter().collect()
}

/// Returns the real paths of the folders that the hook's top-level code may read. The hook's own folder can have
/// a say in the list, so each must be a folder of packages that the jail does not hide.
pub fn mountable(tools: &Tools, folders: &[PathBuf]) -> Vec<PathBuf> {
    let mut real: Vec<PathBuf> = folders.iter().filter_map(|folder| folder.canonicalize().ok()).collect();
    real.retain(|folder| {
        let is_of_packages = folder.ends_with("site-packages") || folder.ends_with("dist-packages");
        folder.is_dir() && (!tools.is_jailed || is_of_packages && tools.jail.may_read(folder))
    });
    real
}

/// Returns the relative paths of the extension modules below a folder that were compiled for WASI.
pub fn extensions(folder: &Path) -> Vec<PathBuf> {
    let (mut found, mut pending) = (Vec::new(), vec![PathBuf::new()]);
    while let Some(parent) = pending.pop() {
        for entry in fs::read_dir(folder.join(&parent)).into_iter().flatten().flatten() {
            let (name, Ok(kind)) = (entry.file_name(), entry.file_type()) else { continue };
            let has_ending = |ending: &str| name.as_encoded_bytes().ends_with(ending.as_bytes());
            if kind.is_dir() && name != "__pycache__" {
                pending.push(parent.join(name));
            } else if kind.is_file() && ["-wasm32-wasi.so", ".abi3.so"].into_iter().any(has_ending) {
                found.extend(is_wasm(&entry.path()).then(|| parent.join(name)));
            }
        }
    }
    found.sort();
    found
}

fn is_wasm(path: &Path) -> bool {
    let mut start = [0; 4];
    files::open_without_waiting(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && start == *b"\0asm"
}
