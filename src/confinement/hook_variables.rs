//! Chooses the environment variables of a script or a jailed MCP server.

use std::{ffi::OsString, path::Path};

use super::{grants::JailGrants, private_folder::PrivateFolder};
use crate::{
    config::managed,
    platform::{process, user_proxy},
    types::text::among,
};

type Variables = Vec<(OsString, OsString)>;

/// The variables that a hook inherits besides `PATH` and the locale.
const BASIC_VARIABLES: &str = "USER LOGNAME TZ CLAUDECODE CLAUDE_CODE_ENTRYPOINT CLAUDE_CODE_REMOTE";

/// These keep programs from trying what the jail would refuse.
const SETTINGS: [(&str, &str); 6] = [
    ("GIT_OPTIONAL_LOCKS", "0"),
    ("GIT_CONFIG_COUNT", "1"),
    ("GIT_CONFIG_KEY_0", "safe.directory"),
    ("UV_NO_SYNC", "1"),
    ("npm_config_prefer_offline", "true"),
    ("npm_config_update_notifier", "false"),
];

/// `locations` are the variables by which interpreters find their installations.
pub fn jailed(
    grants: &JailGrants,
    is_managed: bool,
    locations: Variables,
    workspace: &Path,
    folder: &PrivateFolder,
) -> Variables {
    let mut env = process::inherited(|name| among(name, BASIC_VARIABLES));
    if grants.network {
        let proxies = process::inherited(user_proxy::is_variable).into_iter();
        env.extend(proxies.filter(|(_, value)| !user_proxy::has_login(&value.to_string_lossy())));
    }
    env.extend(locations);
    env.extend(SETTINGS.map(|(name, value)| (name.into(), value.into())));
    env.push(("GIT_CONFIG_VALUE_0".into(), workspace.into()));
    env.push(("SHELL".into(), std::env::var_os("SHELL").unwrap_or_else(|| "/bin/sh".into())));
    env.extend(grants.env.iter().filter_map(|name| Some((name.into(), std::env::var_os(name)?))));
    env.retain(|(name, _)| name != "HOME" && name != "TMPDIR");
    env.extend([("HOME".into(), folder.home.clone().into()), ("TMPDIR".into(), folder.tmp.clone().into())]);
    if is_managed { with_system_programs(env) } else { env }
}

/// A hook without a jail gets all of the user's variables, unless it is managed.
pub fn unjailed(grants: &JailGrants, is_managed: bool) -> Variables {
    if !is_managed {
        return std::env::vars_os().collect();
    }
    let is_granted = |name: &str| grants.env.iter().any(|granted| granted == name);
    with_system_programs(process::inherited(|name| among(name, BASIC_VARIABLES) || is_granted(name)))
}

fn with_system_programs(mut env: Variables) -> Variables {
    env.retain(|(name, _)| managed::VARIABLES.iter().all(|(fixed, _)| name != fixed));
    env.extend(managed::VARIABLES.map(|(name, value)| (name.into(), value.into())));
    env
}
