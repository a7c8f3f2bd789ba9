//! Judges by their content the settings files that only sometimes hold a credential.

use std::path::{Path, PathBuf};

use crate::{
    confinement::places::{Places, absolute_variable},
    jail::policy::{Access, Policy, Rule},
    store::file,
    types::secret_shapes,
};

/// These are hidden, unless they hold no credential. They also say how packages are installed and scripts are run.
const USUALLY_HIDDEN: [&str; 2] = [".npmrc", ".yarnrc.yml"];

/// These files of the home folder can be read, unless they hold a credential.
pub const USUALLY_READABLE: &str = ".m2/settings.xml .m2/settings-security.xml .gradle/gradle.properties .bundle/config \
    .cargo/config.toml .config/pip/pip.conf .pip/pip.conf .config/uv/uv.toml .condarc .yarnrc .bunfig.toml \
    .nuget/NuGet/NuGet.Config .profile .bashrc .bash_profile .zshrc .zshenv .zprofile .config/fish/config.fish \
    .claude/settings.json .codex/config.toml .gemini/settings.json .cursor/mcp.json";

/// The words that mark the name of a credential. Bundler names one after its host.
const MARKS: &str =
    "_auth authident passw passphrase token secret apikey api_key privatekey __com __io __org __net";

const SIZE_LIMIT: usize = 256 * 1024;

pub fn rules(projects: &[&Path], places: &Places) -> Vec<Rule> {
    let mut rules = Vec::new();
    for path in USUALLY_READABLE.split(' ').map(|name| places.user.join(name)) {
        if read(&path).is_some_and(|text| text.lines().any(holds_credential)) {
            rules.push(Rule::new(places.real(&path), Access::Hidden));
        }
    }
    let of_projects = projects.iter().map(|dir| dir.join(".npmrc")).filter(|path| !path.is_symlink());
    let of_user = USUALLY_HIDDEN.map(|name| places.real(&places.user.join(name)));
    // A test could make a folder of its project look like Go's, in order to read an env file there.
    let of_go = go_defaults(places).filter(|path| !projects.iter().any(|dir| path.starts_with(dir)));
    for path in of_projects.chain(of_user).chain(of_go) {
        if read(&path).is_some_and(|text| text.lines().all(is_plain_setting)) {
            rules.push(Rule::new(path, Access::Read));
        }
    }
    rules
}

/// Returns the file in which Go's installation keeps its defaults, which has the name of an env file.
fn go_defaults(places: &Places) -> Option<PathBuf> {
    let beside_program = || Some(places.real(&which::which("go").ok()?).parent()?.parent()?.to_owned());
    Some(places.real(&absolute_variable("GOROOT").or_else(beside_program)?).join("go.env"))
}

/// Returns the harmless lines of the user's `.npmrc`, if the policy hides that file.
pub fn for_npm(policy: &Policy, places: &Places) -> Option<String> {
    let moved = absolute_variable("NPM_CONFIG_USERCONFIG");
    let path = places.real(moved.as_ref().unwrap_or(&places.user.join(".npmrc")));
    if moved.is_none() && policy.rule_for(&path)?.access != Access::Hidden {
        return None;
    }
    let text = read(&path)?;
    let kept = text.lines().filter(|line| is_plain_setting(line) && !is_comment(line));
    Some(kept.flat_map(|line| [line, "\n"]).collect())
}

fn read(path: &Path) -> Option<String> {
    Some(String::from_utf8_lossy(&file::read(path, SIZE_LIMIT).ok()?).into_owned())
}

fn is_comment(line: &str) -> bool {
    line.trim_start_matches(['\u{feff}', ' ', '\t']).chars().next().is_none_or(|first| "#;".contains(first))
}

fn is_plain_setting(line: &str) -> bool {
    (is_comment(line) || line.contains(['=', ':'])) && !holds_credential(line)
}

fn holds_credential(line: &str) -> bool {
    let setting = line.split_once('=').or_else(|| line.split_once(": ")).or_else(|| line.split_once('>'));
    let is_named = setting.is_some_and(|(name, value)| {
        let (name, value) = (name.to_ascii_lowercase(), value.trim().trim_matches(['"', '\'', ',']));
        let is_literal = !value.is_empty() && !value.starts_with('$') && !matches!(value, "true" | "false");
        is_literal && MARKS.split(' ').any(|mark| name.contains(mark))
    });
    is_named || !secret_shapes::find(line).is_empty()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_setting_holds_a_credential_only_if_it_gives_its_value() {
        for line in [
            "//npm.example/:_authToken=abc",
            "; _password = abc",
            "  npmAuthIdent: me:abc",
            "<password>abc</password>",
            "BUNDLE_GEMS__EXAMPLE__COM: \"me:abc\"",
            "index-url = https://me:Zq8vLm2pXw@pypi.corp.test/simple",
            "export SERVICE_TOKEN=abc",
        ] {
            assert!(holds_credential(line), "{line}");
        }
        for line in [
            "//npm.example/:_authToken=${NPM_TOKEN}",
            "always-auth=true",
            "registry=https://npm.example/",
            "credential-provider = \"cargo:token\"",
            "<password>${env.PASSWORD}</password>",
        ] {
            assert!(!holds_credential(line), "{line}");
        }
    }
}
