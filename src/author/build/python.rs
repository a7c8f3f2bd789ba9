//! Builds a Python hook, by importing its modules into a base that `componentize-py` made of CPython. The build is
//! not reproducible.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, ensure};
use serde_json::json;

use super::{
    base::{self, Base, KEPT, Recipe},
    inputs::Dependencies,
    python_packages, python_site, source,
    tool::{Tools, require_sdk},
};
use crate::{
    author::sections,
    store::file,
    types::text::ShowPath,
    wasm::{
        file::SIZE_LIMIT,
        snapshot::{Mount, Snapshot},
    },
};

const INSTALL: &str = "pip install componentize-py==0.25.1";

/// The files of the package `_hookcage`, which is the base's program.
const GLUE: [(&str, &str); 7] = [
    ("__init__.py", include_str!("../../../assets/guest/python/__init__.py")),
    ("bytecode.py", include_str!("../../../assets/guest/python/bytecode.py")),
    ("import_errors.py", include_str!("../../../assets/guest/python/import_errors.py")),
    ("libraries.py", include_str!("../../../assets/guest/python/libraries.py")),
    ("loader.py", include_str!("../../../assets/guest/python/loader.py")),
    ("package_data.py", include_str!("../../../assets/guest/python/package_data.py")),
    ("trace.py", include_str!("../../../assets/guest/python/trace.py")),
];

/// The toolchain's own folders, which the loader saves: the standard library, the bindings and their helpers.
const LIBRARIES: [&str; 3] = ["python", "world", "bundled"];

/// A virtualenv in the work folder. It keeps the toolchain from looking for installed packages by itself.
const NO_PACKAGES: &str = "no-packages";

pub async fn build(tools: &Tools) -> anyhow::Result<(Vec<u8>, Dependencies)> {
    require_sdk(&tools.dir, "hookcage/_exports.py", "python")?;
    let listed = python_packages::fetch(tools).await?;
    let installed = python_site::folders(tools).await;
    let copy = source::private_folder()?;
    source::copy(tools, copy.path())?;
    // The interpreter sees each of these under its index, so the hook's folder is `/0`.
    let mut folders = vec![copy.path().to_owned()];
    folders.extend(listed.folder);
    folders.extend(python_site::mountable(tools, &installed));

    // A toolchain in the hook's folder may put a link in place of a folder that has passed the checks.
    let real_paths = || folders.iter().map(|folder| folder.canonicalize().ok()).collect::<Vec<_>>();
    let checked = real_paths();
    let base = base_for(tools, &folders).await?;
    ensure!(real_paths() == checked, "a folder of packages was replaced during the build");
    let Snapshot { mut component, reply } = load(tools, &base, &folders).await?;
    sections::append(&mut component, sections::PROBES, reply.as_bytes());
    Ok((
        component,
        Dependencies { package_folders: installed, paths: listed.paths, ..Dependencies::default() },
    ))
}

/// Returns a base into which the native extensions of these folders are linked.
async fn base_for(tools: &Tools, folders: &[PathBuf]) -> anyhow::Result<Base> {
    let mut files = vec![(Path::new(NO_PACKAGES).join("lib/site-packages/empty"), Vec::new())];
    files.extend(GLUE.map(|(name, source)| (Path::new(KEPT).join("_hookcage").join(name), source.into())));
    // An extension is linked under its path, so the toolchain gets each folder up to the last one that has any.
    let mut linked = 1;
    for (index, folder) in folders.iter().enumerate() {
        for path in python_site::extensions(folder) {
            let bytes = file::read(&folder.join(&path), SIZE_LIMIT).with_context(|| path.shown())?;
            files.push((Path::new(&index.to_string()).join(path), bytes));
            linked = index + 1;
        }
    }
    files.extend((0..linked).map(|index| (format!("{index}/.empty").into(), Vec::new())));
    let configure = |command: &mut Command, work: &Path| {
        command.env("VIRTUAL_ENV", work.join(NO_PACKAGES));
        command.args(["--quiet", "--world", base::WORLD, "--wit-path"]).arg(work.join(base::WIT));
        command.args(["componentize", "_hookcage.loader"]);
        for folder in (0..linked).map(|index| index.to_string()).chain([KEPT.to_owned()]) {
            command.arg("--python-path").arg(work.join(folder));
        }
    };
    let (programs, program) = (&tools.dir.join(".venv/bin"), "componentize-py");
    let recipe =
        Recipe { language: "Python", install: INSTALL, programs, program, files, configure: &configure };
    Base::get(tools, &recipe).await
}

async fn load(tools: &Tools, base: &Base, folders: &[PathBuf]) -> anyhow::Result<Snapshot> {
    let (libraries, bytecode) =
        (LIBRARIES.map(|name| base.kept(name)), base::cache_of_hook(tools, "bytecode", &base.digest().0));
    let read_only = |(name, folder)| Mount { name, folder, is_writable: false };
    let names: Vec<String> = (0..folders.len()).map(|index| format!("/{index}")).collect();
    let mounts = names.iter().cloned().chain(LIBRARIES.map(|name| format!("/{name}")));
    let mounts = mounts.zip(folders.iter().chain(&libraries).map(PathBuf::as_path));
    let mut mounts: Vec<Mount> = mounts.filter(|(_, folder)| folder.exists()).map(read_only).collect();
    if let Some(folder) = &bytecode {
        mounts.push(Mount { name: "/bytecode".to_owned(), folder, is_writable: true });
    }
    base.snapshot(&json!({ "root": names[0], "packages": names[1..] }).to_string(), &mounts).await
}
