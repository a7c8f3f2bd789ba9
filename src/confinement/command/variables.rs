//! Chooses the environment variables of a command.

use std::{ffi::OsString, path::Path};

use super::{caches, site::CommandSite};
use crate::{
    platform::{process, user_proxy},
    types::{secret_shapes, text::among},
};

/// The variables by which toolchains find themselves and learn how to build.
const NAMES: &str = "USER LOGNAME SHELL TZ CI XDG_CACHE_HOME XDG_CONFIG_HOME XDG_DATA_HOME XDG_STATE_HOME \
    SSL_CERT_FILE SSL_CERT_DIR NIX_SSL_CERT_FILE CURL_CA_BUNDLE REQUESTS_CA_BUNDLE GIT_SSL_CAINFO \
    CC CXX AR CFLAGS CXXFLAGS CPPFLAGS LDFLAGS CPATH LIBRARY_PATH LD_LIBRARY_PATH PKG_CONFIG_PATH CMAKE_PREFIX_PATH \
    LIBCLANG_PATH OPENSSL_DIR PROTOC SDKROOT DEVELOPER_DIR MACOSX_DEPLOYMENT_TARGET \
    CARGO_HOME CARGO_INCREMENTAL RUSTC RUSTC_WRAPPER RUSTFLAGS RUSTDOCFLAGS CARGO_ENCODED_RUSTFLAGS \
    VIRTUAL_ENV CONDA_PREFIX CONDA_DEFAULT_ENV PYTEST_ADDOPTS \
    NODE_PATH NODE_OPTIONS NODE_ENV NODE_EXTRA_CA_CERTS NVM_DIR VOLTA_HOME FNM_DIR PNPM_HOME COREPACK_HOME \
    BUN_INSTALL YARN_GLOBAL_FOLDER NPM_CONFIG_CACHE npm_config_cache NPM_CONFIG_PREFIX NPM_CONFIG_REGISTRY \
    PLAYWRIGHT_BROWSERS_PATH GOROOT GOPATH GOFLAGS GOPROXY GOPRIVATE GONOSUMDB GOTOOLCHAIN GOWORK \
    JAVA_HOME JAVA_OPTS JAVA_TOOL_OPTIONS CLASSPATH M2_HOME MAVEN_HOME MAVEN_OPTS MAVEN_USER_HOME GRADLE_HOME \
    GRADLE_OPTS GRADLE_USER_HOME ANDROID_HOME SDKMAN_DIR DOTNET_ROOT \
    GEM_HOME GEM_PATH RUBYLIB RUBYOPT BUNDLE_PATH BUNDLE_GEMFILE BUNDLE_USER_HOME \
    ASDF_DIR ASDF_DATA_DIR MISE_DATA_DIR";

const PREFIXES: &str = "CARGO_BUILD_ CARGO_TARGET_ CARGO_PROFILE_ CARGO_NET_ CARGO_HTTP_ RUSTUP_ RUST_ PYTHON PYENV_ \
    PIP_ UV_ CGO_ CCACHE_ RBENV_ NIX_CFLAGS NIX_LDFLAGS NIX_CC NIX_BINTOOLS";

const SECRET_WORDS: &str = "TOKEN SECRET PASSWORD PASS AUTH KEY CREDENTIALS";

/// Returns the basic variables, those that the table lists, and the toolchains' variables that hold no secret.
pub fn inherited(site: &CommandSite) -> Vec<(OsString, OsString)> {
    let has_network = site.rights.network || site.rights.is_unjailed;
    process::inherited(|name| {
        // Without the network the proxies stay out, since one on loopback would lead to every host.
        let is_usual = is_of_toolchain(name) || has_network && user_proxy::is_variable(name);
        site.env.iter().any(|listed| listed == name)
            || is_usual
                && !site.secrets.env.iter().any(|secret| secret == name)
                && std::env::var(name).is_ok_and(|value| !holds_secret(name, &value))
    })
}

fn is_of_toolchain(name: &str) -> bool {
    among(name, NAMES)
        || among(name, caches::VARIABLES)
        || PREFIXES.split(' ').any(|start| name.starts_with(start))
}

pub fn holds_secret(name: &str, value: &str) -> bool {
    // A token may take the place of a URL's user name.
    let has_login =
        value.split("://").skip(1).any(|rest| rest.split('/').next().unwrap_or(rest).contains('@'));
    has_login
        || user_proxy::is_variable(name) && user_proxy::has_login(value)
        || name.split('_').any(|word| among(word, SECRET_WORDS))
        || !secret_shapes::find(&format!("{name}={value}")).is_empty()
}

/// Sends programs to the private temporary folder, and turns off what they would only try in vain.
pub fn add_for_jail(env: &mut Vec<(OsString, OsString)>, temp: &Path) {
    env.retain(|(name, _)| name != "TMPDIR");
    env.push(("TMPDIR".into(), temp.into()));
    let temp = temp.to_string_lossy();
    // Java ignores `TMPDIR`. A Gradle daemon that is already running would run the tests outside the jail.
    let options = [
        ("JAVA_TOOL_OPTIONS", format!("-Djava.io.tmpdir=\"{temp}\" -XX:-UsePerfData")),
        ("GRADLE_OPTS", format!("-Dorg.gradle.daemon=false -Dorg.gradle.daemon.registry.base=\"{temp}\"")),
    ];
    for (name, added) in options {
        match env.iter_mut().find(|(known, _)| known == name) {
            Some((_, value)) => value.push(format!(" {added}")),
            None => env.push((name.into(), added.into())),
        }
    }
    for (name, value) in [("GIT_OPTIONAL_LOCKS", "0"), ("NPM_CONFIG_UPDATE_NOTIFIER", "false")] {
        env.push((name.into(), value.into()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_toolchain_s_variable_passes_only_without_a_secret() {
        let passes = |(name, value): (&str, &str)| is_of_toolchain(name) && !holds_secret(name, value);
        for variable in [
            ("RUSTUP_HOME", "/opt/rustup"),
            ("PIP_INDEX_URL", "https://pypi.corp.test/simple/@scope"),
            ("PYTHONHASHSEED", "4294967295"),
            ("JAVA_OPTS", "-Xmx2g"),
        ] {
            assert!(passes(variable), "{variable:?}");
        }
        for variable in [
            ("CARGO_REGISTRY_TOKEN", "abc"),
            ("UV_PUBLISH_TOKEN", "abc"),
            ("UV_INDEX_CORP_PASSWORD", "abc"),
            ("PIP_INDEX_URL", "https://abc@pypi.corp.test/simple"),
            ("MAVEN_OPTS", "-Ddb.password=Zq8vLm2pXw41"),
            ("GOOGLE_API_KEY", "abc"),
        ] {
            assert!(!passes(variable), "{variable:?}");
        }
        assert!(
            holds_secret("https_proxy", "me:pw@proxy:3128") && !holds_secret("https_proxy", "proxy:3128")
        );
    }
}
