//! Decides whether the jail is why a command failed, and finds the keys that would open it.
//!
//! Toolchains try many things that they can do without. Such a routine refusal must not excuse tests that are really
//! red, so it counts only if the command's output complains of it. Any other refusal always counts.

use std::path::{Path, PathBuf};

use indexmap::IndexSet;

use super::{policy, settings};
use crate::{
    confinement::protected,
    jail::report::Refused,
    store::home,
    types::text::{self, ShowPath, among},
};

/// The files and folders that programs try to read, to write or to connect to as a matter of routine.
const ROUTINE_READS: &str =
    ".npmrc .yarnrc.yml .netrc .pypirc .git-credentials credentials credentials.toml .pki go.env";
const ROUTINE_WRITES: &str = "__pycache__ index.lock telemetry .bash_history .python_history .java";
const ROUTINE_SOCKETS: &str = "nscd systemd dbus bus log .X11-unix fsmonitor--daemon.ipc sss";

const SHARED_FOLDERS: &str = "/tmp /var/tmp";

const DENIAL_SIGNS: [&str; 6] =
    ["permission denied", "eacces", "eperm", "not permitted", "accessdenied", "not readable"];
const LOOKUP_SIGNS: [&str; 11] = [
    "not resolve",
    "n't resolve",
    "to resolve host",
    "name resolution",
    "name or service",
    "getaddrinfo",
    "gaierror",
    "unknownhost",
    "dns error",
    "dial tcp: lookup",
    "failed to lookup",
];

/// How many refusals one notice names.
const SHOWN_LIMIT: usize = 4;

#[derive(Debug, PartialEq)]
pub struct Blame {
    /// Whether the failure counts as the jail's. If not, the refusals are only worth a mention.
    pub is_cause: bool,
    /// What was refused, as in "the jail refused to let it read .env".
    pub refused: String,
    /// The keys of the command's table that open it.
    pub keys: String,
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Weight {
    Routine,
    /// Programs often go on without it, but not always.
    Doubtful,
    Cause,
}

/// Judges the refusals of a command that failed with this output.
pub fn of(refused: &[Refused], output: &[&str], workspace: &Path, stores: &[PathBuf]) -> Option<Blame> {
    if refused.is_empty() {
        return None;
    }
    let lines = output.iter().flat_map(|stream| stream.lines()).map(str::to_lowercase);
    // Java announces the options that the jail gives it.
    let lines = lines.filter(|line| !line.contains("warn") && !line.starts_with("picked up java_"));
    let complaints = lines.collect::<Vec<_>>().join("\n");
    let is_silent = complaints.trim().is_empty();
    let has_denial = DENIAL_SIGNS.iter().any(|sign| complaints.contains(sign));
    let weigh = |refused: &Refused| match usual_weight(refused, workspace) {
        Weight::Doubtful if is_silent => Weight::Cause,
        _ if is_named(refused, &complaints, has_denial) => Weight::Cause,
        usual => usual,
    };
    let weights = Vec::from_iter(refused.iter().map(weigh));
    let heaviest = [Weight::Cause, Weight::Doubtful].into_iter().find(|weight| weights.contains(weight))?;
    let counted = refused.iter().zip(weights).filter(|(_, weight)| *weight == heaviest);
    let explained: IndexSet<_> = counted.map(|(refused, _)| explain(refused, workspace, stores)).collect();
    let (mut deeds, keys): (Vec<_>, IndexSet<_>) = explained.iter().take(SHOWN_LIMIT).cloned().unzip();
    deeds.extend((explained.len() > SHOWN_LIMIT).then(|| "and more".to_owned()));
    let keys = Vec::from_iter(keys.iter().map(|key| format!("`{key}`"))).join(", ");
    Some(Blame { is_cause: heaviest == Weight::Cause, refused: deeds.join(", "), keys })
}

fn usual_weight(refused: &Refused, workspace: &Path) -> Weight {
    let has_name = |path: &Path, names| {
        path.strip_prefix(workspace).unwrap_or(path).iter().any(|name| among(&name.to_string_lossy(), names))
    };
    let in_home = |path: &Path, folders: &str| {
        !path.starts_with(workspace)
            && folders.split(' ').any(|name| path.starts_with(home::real_user_dir().join(name)))
    };
    match refused {
        Refused::Read(path) | Refused::Write(path)
            if path.starts_with("/proc") || path.starts_with("/dev") =>
        {
            Weight::Routine
        }
        Refused::Read(path) if has_name(path, ROUTINE_READS) && !in_home(path, ".aws") => Weight::Routine,
        Refused::Read(path) if in_home(path, settings::USUALLY_READABLE) => Weight::Doubtful,
        Refused::Write(path) if has_name(path, ROUTINE_WRITES) => Weight::Routine,
        Refused::Write(path) if in_home(path, ".cache .config .local/state Library/Caches") => {
            Weight::Doubtful
        }
        Refused::Socket(path) if has_name(path, ROUTINE_SOCKETS) => Weight::Routine,
        Refused::Network(address) if is_lookup(address) => Weight::Doubtful,
        Refused::Process => Weight::Doubtful,
        Refused::Missing(_) | Refused::Listed(_) | Refused::More => Weight::Routine,
        Refused::Read(_) | Refused::Write(_) | Refused::Socket(_) | Refused::Network(_) => Weight::Cause,
    }
}

fn is_lookup(address: &str) -> bool {
    address == "udp" || address.ends_with(":53")
}

fn is_named(refused: &Refused, complaints: &str, has_denial: bool) -> bool {
    match refused {
        Refused::Read(path) | Refused::Write(path) | Refused::Socket(path) => {
            let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
            // A name such as `log` is also an ordinary word.
            let name = if name.contains('.') { name } else { format!("/{name}") };
            has_denial && complaints.contains(&name)
        }
        Refused::Network(_) => LOOKUP_SIGNS.iter().any(|sign| complaints.contains(sign)),
        Refused::Process => has_denial,
        Refused::Missing(_) | Refused::Listed(_) | Refused::More => false,
    }
}

/// Returns what the command tried, and the narrowest key that allows it.
fn explain(refused: &Refused, workspace: &Path, stores: &[PathBuf]) -> (String, String) {
    const NO_JAIL: &str = "jail = false";
    let user = home::real_user_dir();
    let shown = |path: &Path| {
        let short = match (path.strip_prefix(workspace), path.strip_prefix(user)) {
            (Ok(inside), _) if workspace != user => inside.to_owned(),
            (_, Ok(inside)) => Path::new("~").join(inside),
            _ => path.to_owned(),
        };
        text::clip(&short.shown(), 200).into_owned()
    };
    let is_store = |path: &Path| stores.iter().any(|store| path.starts_with(store));
    let listing = |key: &str, path: &str| format!("{key} = [{}]", serde_json::Value::from(path));
    match refused {
        Refused::Read(path) => {
            let name = shown(path);
            let key = match name.strip_prefix("~/") {
                _ if is_store(path) || name.starts_with('/') => NO_JAIL.to_owned(),
                Some(inside) => listing("home", inside),
                None => listing("read", &name),
            };
            (format!("read {name} (which may hold credentials)"), key)
        }
        Refused::Write(path) => {
            // A folder such as `.claude` may be made, so it was refused because something was to take its place.
            let is_closed = policy::is_protected(path, workspace)
                || is_store(path)
                || path.starts_with(workspace) && protected::is_above_protected(path);
            // A name in a shared temporary folder is mostly another in the next run.
            let shared = path.parent().filter(|folder| among(&folder.to_string_lossy(), SHARED_FOLDERS));
            let key =
                if is_closed { NO_JAIL.to_owned() } else { listing("write", &shown(shared.unwrap_or(path))) };
            (format!("write {}", shown(path)), key)
        }
        Refused::Network(address) if is_lookup(address) => ("look up a host".into(), "network = true".into()),
        Refused::Network(address) => (format!("reach {}", text::one_line(address)), "network = true".into()),
        Refused::Socket(path) => (format!("use the socket {}", shown(path)), NO_JAIL.into()),
        Refused::Process | Refused::Missing(_) | Refused::Listed(_) | Refused::More => {
            ("reach another process".into(), NO_JAIL.into())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn judged(refused: Refused, output: &str) -> Option<(bool, String)> {
        of(&[refused], &[output], "/work".as_ref(), &["/store".into()])
            .map(|blame| (blame.is_cause, blame.keys))
    }

    #[test]
    fn each_refusal_names_the_narrowest_key() {
        let user = home::real_user_dir();
        for (refused, key) in [
            (Refused::Read("/work/api/.env".into()), r#"`read = ["api/.env"]`"#),
            (Refused::Read(user.join(".aws/credentials")), r#"`home = [".aws/credentials"]`"#),
            (Refused::Read("/store/audit.jsonl".into()), "`jail = false`"),
            (Refused::Write(user.join("out")), r#"`write = ["~/out"]`"#),
            (Refused::Write("/srv/a\"\n".into()), r#"`write = ["/srv/a\"\\n"]`"#),
            (Refused::Write("/work/.git/config".into()), "`jail = false`"),
            (Refused::Write("/work/.claude".into()), "`jail = false`"),
            (Refused::Write("/tmp/suite.x81Kq".into()), r#"`write = ["/tmp"]`"#),
            (Refused::Network("192.0.2.1:443".into()), "`network = true`"),
            (Refused::Socket("/run/db.sock".into()), "`jail = false`"),
        ] {
            assert_eq!(judged(refused, "1 failed"), Some((true, key.to_owned())));
        }
    }

    #[test]
    fn a_routine_refusal_counts_only_if_the_command_complains_of_it() {
        let lock = || Refused::Write("/work/.git/index.lock".into());
        assert_eq!(judged(lock(), "1 failed"), None);
        assert_eq!(judged(lock(), "warning: index.lock: Permission denied\n1 failed"), None);
        assert!(judged(lock(), "fatal: Unable to create '.git/index.lock': Permission denied").unwrap().0);
        assert_eq!(judged(Refused::Socket("/run/nscd/socket".into()), ""), None);
    }

    #[test]
    fn a_lookup_is_the_cause_unless_the_output_gives_another() {
        let is_cause = |output| judged(Refused::Network("127.0.0.53:53".into()), output).unwrap().0;
        assert_eq!(["", "getaddrinfo EAI_AGAIN", "assert 1 == 2"].map(is_cause), [true, true, false]);
    }
}
