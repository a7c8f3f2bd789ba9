//! Finds pytest, unittest or Django's runner, and Ruff or Black, in the environment that the project uses.

use std::{collections::BTreeSet, path::Path};

use serde_json::Value;

use super::{
    folder::{self, Folder},
    found::Found,
};
use crate::platform::process::is_installed;

pub const MANIFESTS: &str = "pyproject.toml setup.py setup.cfg requirements.txt Pipfile manage.py pytest.ini";

/// The files that name packages at the start of a line or of a quoted string.
const LISTS: &str = "setup.py setup.cfg tox.ini Pipfile environment.yml requirements.txt requirements-dev.txt \
    requirements_dev.txt dev-requirements.txt requirements-test.txt test-requirements.txt requirements/dev.txt \
    requirements/test.txt";

/// Each manager of environments, with its lock file and the words that run a program in its environment.
const MANAGERS: [(&str, &str, &str); 4] = [
    // A sync would need the network.
    ("uv", "uv.lock", "uv run --no-sync"),
    ("poetry", "poetry.lock", "poetry run"),
    ("pdm", "pdm.lock", "pdm run"),
    ("pipenv", "Pipfile", "pipenv run"),
];

/// How many test files are read to tell which runner they are written for.
const SAMPLE: usize = 50;

/// What a folder and those above it say about their tools.
struct Project<'a> {
    folder: Folder<'a>,
    /// The packages that the project depends on.
    dependencies: BTreeSet<String>,
    /// The tools that have settings.
    configured: BTreeSet<String>,
    /// The relative path of the virtual environment.
    venv: Option<String>,
    /// The name and the launcher of the manager, if it is installed.
    manager: Option<(&'static str, &'static str)>,
}

pub fn detect(folder: &Folder<'_>, found: &mut Found) {
    if folder.has("pyproject.toml") && folder.toml("pyproject.toml").is_null() {
        return found.note(folder::unreadable("pyproject.toml"));
    }
    let project = Project::of(*folder);
    project.tests(found);
    project.formatter(found);
}

impl<'a> Project<'a> {
    fn of(folder: Folder<'a>) -> Self {
        let (dependencies, configured) = Default::default();
        let mut project = Self { folder, dependencies, configured, venv: None, manager: None };
        for outer in folder.upward() {
            project.read_tools(&outer);
            // A package with an environment of its own does not use the one above it.
            if project.venv.is_some() || project.manager.is_some() {
                continue;
            }
            let mut names = [".venv", "venv", "env", ".env"].into_iter();
            let venv = names.find(|name| outer.has_program(&format!("{name}/bin/python")));
            project.venv = venv.map(|name| folder.path_to(&outer, name));
            let tools = outer.toml("pyproject.toml")["tool"].clone();
            let manager = MANAGERS.iter().find(|(_, lock, _)| outer.has(lock));
            let manager = manager.or_else(|| MANAGERS.iter().find(|(name, ..)| tools.get(name).is_some()));
            // Pipenv reads `.env`, which the jail hides, so its environment is used directly where that is possible.
            let is_usable = |name: &str| is_installed(name) && (name != "pipenv" || venv.is_none());
            project.manager =
                manager.filter(|(name, ..)| is_usable(name)).map(|(name, _, launcher)| (*name, *launcher));
        }
        project
    }

    fn read_tools(&mut self, folder: &Folder<'_>) {
        let pyproject = folder.toml("pyproject.toml");
        add_dependencies(&pyproject, false, &mut self.dependencies);
        self.configured
            .extend(pyproject["tool"].as_object().into_iter().flat_map(|tools| tools.keys().cloned()));
        let lists = Vec::from_iter(LISTS.split_whitespace().map(|name| folder.text(name))).join("\n");
        let items = lists.lines().filter_map(|line| line.split('#').next());
        self.dependencies.extend(items.flat_map(|line| line.split(['"', '\''])).map(package_name));
        let hooks = folder.text(".pre-commit-config.yaml");
        let has_hook =
            |id: &str| hooks.lines().any(|line| line.trim().trim_start_matches("- ") == format!("id: {id}"));
        let ruff = [pyproject["tool"]["ruff"].clone(), folder.toml("ruff.toml"), folder.toml(".ruff.toml")];
        let signs = [
            (
                "pytest",
                folder.has_any("pytest.ini pytest.toml conftest.py tests/conftest.py")
                    || lists.contains("pytest]"),
            ),
            ("ruff", ruff.iter().any(Value::is_object)),
            (
                "ruff-format",
                has_hook("ruff-format") || ruff.iter().any(|settings| settings.get("format").is_some()),
            ),
            ("black", has_hook("black")),
        ];
        self.configured
            .extend(signs.iter().filter(|(_, is_seen)| *is_seen).map(|(tool, _)| tool.to_string()));
    }

    fn is_in_venv(&self, tool: &str) -> bool {
        self.venv.as_ref().is_some_and(|venv| self.folder.has_program(&format!("{venv}/bin/{tool}")))
            || self.is_module_in_venv(tool)
    }

    fn is_module_in_venv(&self, module: &str) -> bool {
        let Some(venv) = &self.venv else { return false };
        let versions = std::fs::read_dir(self.folder.dir.join(venv).join("lib")).into_iter().flatten();
        versions.flatten().any(|version| version.path().join("site-packages").join(module).is_dir())
    }

    fn uses(&self, tool: &str) -> bool {
        self.configured.contains(tool) || self.dependencies.contains(tool) || self.is_in_venv(tool)
    }

    fn interpreter(&self) -> String {
        match (self.manager, &self.venv) {
            (Some((_, launcher)), _) => format!("{launcher} python"),
            (None, Some(venv)) => format!("{venv}/bin/python"),
            (None, None) => "python3".to_owned(),
        }
    }

    /// Returns the words that run a tool of the project's own environment, if that has it or is meant to.
    fn launch(&self, tool: &str) -> Option<String> {
        match (self.manager, &self.venv) {
            (Some((_, launcher)), _) if self.is_in_venv(tool) || self.dependencies.contains(tool) => {
                Some(format!("{launcher} {tool}"))
            }
            // A path is pinned, and the interpreter changes less often than the tool does.
            (_, Some(venv)) if self.is_module_in_venv(tool) => Some(format!("{venv}/bin/python -m {tool}")),
            (_, Some(venv)) if self.is_in_venv(tool) => Some(format!("{venv}/bin/{tool}")),
            _ => None,
        }
    }

    fn tests(&self, found: &mut Found) {
        let folder = self.folder;
        let files = folder.own_files(MANIFESTS, |name| {
            name.ends_with("_test.py")
                || name == "tests.py"
                || name.starts_with("test_") && name.ends_with(".py")
        });
        // A project in another language may have a stray script with such a name.
        let is_python_project = folder.has_any(MANIFESTS) || found.tests.is_empty();
        // With no test to collect, a runner fails.
        if files.is_empty() || !is_python_project {
            return;
        }
        let is_for_unittest = |file: &&Path| {
            let text = folder.text(file);
            text.contains("unittest") && text.contains("TestCase") && !text.contains("pytest")
        };
        let uses_pytest =
            self.uses("pytest") || self.dependencies.iter().any(|name| name.starts_with("pytest-"));
        let fits_unittest = files.iter().take(SAMPLE).all(is_for_unittest);
        if folder.has("manage.py") && !uses_pytest {
            found.test("django", &format!("{} manage.py test --noinput", self.interpreter()));
        } else if let Some(line) = self.pytest().filter(|_| uses_pytest || !fits_unittest) {
            found.test("pytest", &(line + &self.pytest_scope(&files)));
            if self.manager.is_some_and(|(name, _)| name == "uv") && !self.is_in_venv("pytest") {
                found.note("Its packages are not installed. Run `uv sync`.");
            }
        } else if fits_unittest {
            found.test(
                "unittest",
                &format!("{} -m unittest{}", self.interpreter(), self.unittest_scope(&files)),
            );
        } else {
            found.missing("pytest", "its tests are not run", "Install it in the project's environment");
        }
    }

    fn pytest(&self) -> Option<String> {
        let program = match self.launch("pytest") {
            Some(line) if line.contains(" -m ") => return Some(line),
            Some(line) => line,
            // A pytest from elsewhere would not see the packages of the project's environment.
            None if self.venv.is_some() => return None,
            None => {
                let pytest = which::which("pytest").ok()?;
                if which::which("python3").is_ok_and(|python| python.parent() == pytest.parent()) {
                    return Some("python3 -m pytest".to_owned());
                }
                "pytest".to_owned()
            }
        };
        // Tests that import the modules beside them rely on the path that `python -m pytest` gives.
        let settings = ["pyproject.toml", "pytest.ini", "pytest.toml", "setup.cfg", "tox.ini"];
        let has_path = settings.iter().any(|name| self.folder.text(name).contains("pythonpath"));
        Some(if has_path { program } else { program + " -o pythonpath=." })
    }

    /// Returns the arguments that make pytest collect these files, and not those of nested packages.
    fn pytest_scope(&self, files: &[&Path]) -> String {
        let nested = self
            .folder
            .nested(MANIFESTS)
            .filter_map(|package| package.dir.strip_prefix(self.folder.dir).ok());
        let mut scope = String::from_iter(nested.filter_map(plain).map(|path| format!(" --ignore={path}")));
        if files.iter().all(|file| file.ends_with("tests.py")) {
            scope += " -o python_files=tests.py";
        }
        scope
    }

    /// Returns the arguments with which discovery finds these files. It enters no folder without `__init__.py`.
    fn unittest_scope(&self, files: &[&Path]) -> String {
        let mut common = files[0].parent().unwrap_or(Path::new(""));
        while !files.iter().all(|file| file.starts_with(common)) {
            common = common.parent().unwrap_or(Path::new(""));
        }
        let is_package = |dir: &&Path| self.folder.dir.join(dir).join("__init__.py").exists();
        let start =
            common.ancestors().find(|dir| !is_package(dir)).and_then(plain).filter(|dir| !dir.is_empty());
        let has_suffix = files.iter().any(|file| file.to_string_lossy().ends_with("_test.py"));
        let arguments = start.map(|dir| format!(" -s {dir}")).unwrap_or_default()
            + if has_suffix { " -p *test*.py" } else { "" };
        if arguments.is_empty() { arguments } else { format!(" discover{arguments}") }
    }

    fn formatter(&self, found: &mut Found) {
        // Many projects lint with Ruff and format with another tool.
        let ruff = ("ruff", "format --force-exclude");
        let used =
            [("black", "-q"), ("yapf", "--in-place"), ruff].into_iter().find(|(tool, _)| self.uses(tool));
        let Some((tool, flags)) = self.configured.contains("ruff-format").then_some(ruff).or(used) else {
            return;
        };
        let is_unsynced = self.manager.is_some_and(|(name, _)| name == "uv") && !self.is_in_venv(tool);
        if is_unsynced && !is_installed(tool) {
            return found.missing(tool, "edits are not formatted", "Run `uv sync`");
        }
        found.formatter(tool, &format!("{} {flags}", self.launch(tool).unwrap_or_else(|| tool.to_owned())));
    }
}

/// Returns a path as text, if it is one word that no program takes for an option.
fn plain(path: &Path) -> Option<&str> {
    path.to_str().filter(|path| {
        !path.starts_with('-') && !path.contains(|c: char| c.is_whitespace() || c.is_control())
    })
}

/// Adds the packages that any table of dependencies in `pyproject.toml` lists, whichever tool it is for.
fn add_dependencies(value: &Value, is_listed: bool, names: &mut BTreeSet<String>) {
    match value {
        Value::String(requirement) if is_listed => drop(names.insert(package_name(requirement))),
        Value::Array(items) => items.iter().for_each(|item| add_dependencies(item, is_listed, names)),
        Value::Object(table) => {
            for (key, inner) in table {
                names.extend(is_listed.then(|| package_name(key)));
                add_dependencies(inner, is_listed || key.contains("dependenc"), names);
            }
        }
        _ => {}
    }
}

/// Returns the name at the start of a requirement such as `Black[jupyter]>=24`. Prose has none.
fn package_name(requirement: &str) -> String {
    let requirement = requirement.trim_start_matches([' ', '\t', '-']);
    let end = requirement.find(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c));
    let (name, rest) = requirement.split_at(end.unwrap_or(requirement.len()));
    if rest.trim_start().starts_with(char::is_alphabetic) { String::new() } else { name.to_lowercase() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_requirement_gives_its_name_and_prose_gives_none() {
        for line in
            ["black", "Black[jupyter]>=24", "  - black=24", "black = \"*\"", "black ; os_name == 'nt'"]
        {
            assert_eq!(package_name(line), "black", "{line}");
        }
        for line in ["black box testing", "blacken-docs", "[black]", "-r black.txt"] {
            assert_ne!(package_name(line), "black", "{line}");
        }
    }
}
