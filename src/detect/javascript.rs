//! Finds a package's `test` script, and Prettier or Biome.

use serde_json::Value;

use super::{
    folder::{self, Folder},
    found::Found,
};
use crate::{
    platform::process::is_installed,
    types::{json, text::among},
};

pub const MANIFESTS: &str = "package.json";

/// Each package manager, with its lock files.
const MANAGERS: [(&str, &str); 4] = [
    ("pnpm", "pnpm-lock.yaml pnpm-workspace.yaml"),
    ("yarn", "yarn.lock"),
    ("bun", "bun.lock bun.lockb"),
    ("npm", "package-lock.json npm-shrinkwrap.json"),
];

const PRETTIER_SETTINGS: &str = ".prettierrc .prettierrc.json .prettierrc.json5 .prettierrc.yaml .prettierrc.yml \
    .prettierrc.toml .prettierrc.js .prettierrc.cjs .prettierrc.mjs .prettierrc.ts prettier.config.js \
    prettier.config.cjs prettier.config.mjs prettier.config.ts";

const BIOME_SETTINGS: [&str; 2] = ["biome.json", "biome.jsonc"];

pub fn detect(folder: &Folder<'_>, found: &mut Found) {
    let manifest = folder.json(MANIFESTS);
    if folder.has(MANIFESTS) && !manifest.is_object() {
        return found.note(folder::unreadable(MANIFESTS));
    }
    let manager = manager(folder);
    let tests_members = |outer: Folder<'_>| {
        let manifest = outer.json(MANIFESTS);
        (manifest.get("workspaces").is_some() || outer.has("pnpm-workspace.yaml"))
            && manifest["scripts"]["test"].as_str().is_some_and(is_recursive)
    };
    if manifest.is_object() && !folder.upward().skip(1).any(tests_members) {
        tests(folder, &manifest, manager, found);
    }
    formatter(folder, manager, found);
}

/// Returns the package manager that the nearest manifest or lock file names.
fn manager(folder: &Folder<'_>) -> Option<&'static str> {
    folder.upward().find_map(|outer| {
        let manifest = outer.json(MANIFESTS);
        let named = json::text(&manifest["packageManager"]).split('@').next();
        let by_name = MANAGERS.iter().find(|(name, _)| named == Some(*name));
        by_name.or_else(|| MANAGERS.iter().find(|(_, locks)| outer.has_any(locks))).map(|(name, _)| *name)
    })
}

/// Checks whether Yarn keeps the packages in its own archives, where only `yarn` finds them.
fn uses_plug_and_play(folder: &Folder<'_>) -> bool {
    folder.upward().any(|outer| outer.has_any(".pnp.cjs .pnp.js"))
}

fn tests(folder: &Folder<'_>, manifest: &Value, manager: Option<&str>, found: &mut Found) {
    // npm runs the scripts of any manager that fills `node_modules`.
    let runner = manager.filter(|name| is_installed(name) || uses_plug_and_play(folder)).unwrap_or("npm");
    let script = |name: &str| manifest["scripts"][name].as_str().filter(|script| is_real(script));
    let ends = |name: &&str| script(name).is_some_and(|script| !watches(script));
    let line = match (["test", "test:ci", "test:run", "test:unit"].into_iter().find(ends), script("test")) {
        // `bun test` is Bun's own runner, and not the script.
        (Some("test"), _) if runner != "bun" => format!("{runner} test"),
        (Some(name), _) => format!("{runner} run {name}"),
        (None, Some(script)) => match flag_to_run_once(script) {
            Some(flag) => format!("{runner} run test {} {flag}", if runner == "npm" { "--" } else { "" }),
            None => return found.note("Its `test` script never ends. Add a `test:ci` script that does."),
        },
        (None, None) => return without_script(folder, found),
    };
    found.test("js", &line);
    let has_dependencies = ["dependencies", "devDependencies"]
        .iter()
        .any(|key| manifest[key].as_object().is_some_and(|listed| !listed.is_empty()));
    if has_dependencies
        && !folder.upward().any(|outer| outer.has("node_modules"))
        && !uses_plug_and_play(folder)
    {
        found.note(format!("Its packages are not installed. Run `{} install`.", manager.unwrap_or("npm")));
    }
}

/// Finds tests that a runtime's own runner takes.
fn without_script(folder: &Folder<'_>, found: &mut Found) {
    let files = folder.own_files(MANIFESTS, |name| name.contains(".test."));
    let Some(text) = files.first().map(|file| folder.text(file)) else { return };
    if text.contains("bun:test") {
        found.test("js", "bun test");
    } else if text.contains("node:test") {
        found.test("js", "node --test");
    }
}

/// Checks whether a script does more than print and exit, as the one that `npm init` writes does.
fn is_real(script: &str) -> bool {
    // What is quoted may hold any of the separators.
    let unquoted = String::from_iter(script.split(['"', '\'']).step_by(2));
    let mut programs = unquoted.split(['&', '|', ';']).filter_map(|step| step.split_whitespace().next());
    programs.any(|program| !["echo", "exit", "true", "false", ":"].contains(&program))
}

/// Checks whether a workspace's script runs the scripts of its members.
fn is_recursive(script: &str) -> bool {
    let marks = "--workspaces -ws --ws workspaces --recursive --filter turbo nx lerna wsrun";
    let is_pnpm = script.contains("pnpm");
    script.split_whitespace().any(|word| among(word, marks) || is_pnpm && word == "-r")
}

/// Checks whether a script waits for changes, even with no terminal.
fn watches(script: &str) -> bool {
    let words = Vec::from_iter(script.split_whitespace());
    let has_any = |wanted: &[&str]| words.iter().any(|word| wanted.contains(word));
    let watches_by_default = words.windows(2).any(|pair| {
        matches!(
            pair,
            ["ng" | "react-scripts" | "craco" | "react-app-rewired", "test"] | ["vitest", "watch" | "dev"]
        )
    });
    (watches_by_default || has_any(&["--watch", "--watchAll", "--watch=true", "--watchAll=true", "nodemon"]))
        && !has_any(&["--watch=false", "--watchAll=false", "--no-watch", "CI=true", "CI=1"])
}

fn flag_to_run_once(script: &str) -> Option<&'static str> {
    let has = |word| script.split_whitespace().any(|other| other == word);
    if has("react-scripts") || has("craco") || has("react-app-rewired") {
        Some("--watchAll=false")
    } else if has("jest") {
        Some("--watch=false --watchAll=false")
    } else {
        has("ng").then_some("--watch=false")
    }
}

fn formatter(folder: &Folder<'_>, manager: Option<&str>, found: &mut Found) {
    // The nearest folder that chooses a formatter decides.
    let Some(tool) = folder.upward().find_map(|outer| chosen_formatter(&outer, manager.is_some())) else {
        return;
    };
    let program = format!("node_modules/.bin/{tool}");
    let launch = match folder.upward().find(|outer| outer.has_program(&program)) {
        // A path would be pinned, and each upgrade of the package would turn the formatter off until `trust`.
        Some(_) if is_installed("npx") => format!("npx --no-install {tool}"),
        Some(outer) => folder.path_to(&outer, &program),
        None if uses_plug_and_play(folder) => format!("yarn {tool}"),
        None if is_installed(tool) => tool.to_owned(),
        None => {
            let fix = format!("Run `{} install`", manager.unwrap_or("npm"));
            return found.missing(tool, "edits are not formatted", &fix);
        }
    };
    let flags =
        if tool == "biome" { "format --write --no-errors-on-unmatched" } else { "--write --ignore-unknown" };
    found.formatter(tool, &format!("{launch} {flags}"));
}

fn chosen_formatter(folder: &Folder<'_>, has_manager: bool) -> Option<&'static str> {
    let manifest = folder.json(MANIFESTS);
    let uses = |package: &str, tool: &str| {
        ["dependencies", "devDependencies"].iter().any(|key| manifest[key].get(package).is_some())
            // Where a manager fills `node_modules`, the program may be there only for another package.
            || !has_manager && folder.has_program(&format!("node_modules/.bin/{tool}"))
    };
    let biome = BIOME_SETTINGS.iter().find(|name| folder.has(name)).map(|name| folder.json(name));
    if folder.has_any(PRETTIER_SETTINGS) || manifest.get("prettier").is_some() {
        Some("prettier")
    } else if biome.as_ref().is_some_and(|settings| settings["formatter"]["enabled"] != false) {
        Some("biome")
    } else if uses("prettier", "prettier") {
        Some("prettier")
    } else {
        (biome.is_none() && uses("@biomejs/biome", "biome")).then_some("biome")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_that_only_prints_and_exits_is_no_test() {
        for script in [r#"echo "Error: no test specified" && exit 1"#, "", "exit 0", "echo 'a; b' || true"] {
            assert!(!is_real(script), "{script}");
        }
        for script in ["jest", "echo 'Testing' && node --test", "node -e 'process.exit(1)'", "CI=1 vitest"] {
            assert!(is_real(script), "{script}");
        }
    }

    #[test]
    fn a_script_that_never_ends_is_told_from_one_that_does() {
        for script in ["jest --watch", "react-scripts test", "ng test", "vitest watch", "node --test --watch"]
        {
            assert!(watches(script), "{script}");
        }
        for script in ["vitest", "jest --watchman", "ng test --watch=false", "CI=true react-scripts test"] {
            assert!(!watches(script), "{script}");
        }
    }
}
