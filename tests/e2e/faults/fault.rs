//! The things that can be broken, and the ways to break them.

use std::{
    collections::BTreeSet,
    fmt,
    fs::{self, File, Permissions},
    os::unix::fs::{MetadataExt, PermissionsExt, symlink},
    path::{Path, PathBuf},
};

use super::machine::{Launch, Machine, is_compiled, remove};
use crate::support::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Damage {
    Deleted,
    Empty,
    Truncated,
    Garbage,
    Folder,
    Fifo,
    DanglingLink,
    Unwritable,
    Unreadable,
    Locked,
}

#[derive(Clone, Copy, Debug)]
pub enum Setting {
    Unset,
    Empty,
    Garbage,
    FolderInProject,
    FileInProject,
}

pub enum Fault {
    /// The path is relative to the fixture's root.
    Path(PathBuf, Damage),
    Variable(&'static str, Setting),
    FullDisk,
}

const FILE_DAMAGE: [Damage; 10] = {
    use Damage::*;
    [Deleted, Empty, Truncated, Garbage, Folder, Fifo, DanglingLink, Unwritable, Unreadable, Locked]
};

/// For a folder, `Garbage` puts a file in its place.
const FOLDER_DAMAGE: [Damage; 6] = {
    use Damage::*;
    [Deleted, Garbage, Fifo, DanglingLink, Unwritable, Unreadable]
};

const SETTINGS: [Setting; 5] = {
    use Setting::*;
    [Unset, Empty, Garbage, FolderInProject, FileInProject]
};

const VARIABLES: [&str; 14] = [
    "HOME",
    "PATH",
    "TMPDIR",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "XDG_CACHE_HOME",
    "CLAUDE_PROJECT_DIR",
    "HOOKCAGE_HOME",
    "HOOKCAGE_CONFIG",
    "HOOKCAGE_LOG",
    "HOOKCAGE_HOOK_TIMEOUT_MS",
    "HOOKCAGE_STOP_MAX_REJECTIONS",
    "HOOKCAGE_COMPILE_TIMEOUT_SECS",
    "HOOKCAGE_MCP_INIT_TIMEOUT_SECS",
];

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Path(path, damage) => write!(f, "{} {damage:?}", path.display()),
            Self::Variable(name, setting) => write!(f, "${name} {setting:?}"),
            Self::FullDisk => write!(f, "FullDisk"),
        }
    }
}

impl Fault {
    pub fn all(machine: &Machine) -> Vec<Self> {
        let (fixture, mut faults) = (&machine.fixture, vec![Self::FullDisk]);
        let mut kinds_of_compiled = BTreeSet::new();
        let files = machine.healthy.iter().map(|(path, contents)| (path.clone(), contents.is_some()));
        // A healthy machine has no pause, so the walk cannot find its file.
        for (path, is_file) in files.chain([(fixture.home.join(".local/share/hookcage/pause.json"), true)]) {
            let is_git_s_own = path.parent().is_some_and(|dir| dir.starts_with(fixture.project.join(".git")));
            let is_another_compiled =
                is_compiled(&path) && !kinds_of_compiled.insert(path.extension().map(ToOwned::to_owned));
            if path == fixture.project || is_git_s_own || is_another_compiled {
                continue;
            }
            // Deleting a config is how a person removes its hooks.
            let holds_config =
                machine.healthy.keys().any(|file| file.ends_with("hookcage.toml") && file.starts_with(&path));
            let damages = if is_file { &FILE_DAMAGE[..] } else { &FOLDER_DAMAGE };
            for damage in damages.iter().filter(|damage| !(holds_config && **damage == Damage::Deleted)) {
                faults.push(Self::Path(path.strip_prefix(&fixture.root).unwrap().to_owned(), *damage));
            }
        }
        faults
            .extend(VARIABLES.iter().flat_map(|name| SETTINGS.map(|setting| Self::Variable(name, setting))));
        faults
    }

    pub fn costs_a_compile(&self) -> bool {
        match self {
            Self::Path(path, _) => {
                is_compiled(path) || Path::new("store/.cache/hookcage/compiled").starts_with(path)
            }
            Self::Variable(name, Setting::Garbage) => *name == "HOME",
            Self::Variable(..) | Self::FullDisk => false,
        }
    }

    /// Runs `check` while the fault holds.
    pub fn during<T>(&self, machine: &Machine, rng: &mut fastrand::Rng, check: impl Fn(&Launch) -> T) -> T {
        let fixture = &machine.fixture;
        match self {
            Self::Path(path, damage) => damage.during(&fixture.root.join(path), fixture, rng, check),
            Self::Variable(name, setting) => {
                let value = match setting {
                    Setting::Unset => None,
                    Setting::Empty => Some(String::new()),
                    Setting::Garbage => Some("30s \u{1b}[2J".to_owned()),
                    Setting::FolderInProject => Some(fixture.project.join("elsewhere").display().to_string()),
                    Setting::FileInProject => {
                        Some(fixture.write("other.toml", "version = 1").display().to_string())
                    }
                };
                check(&Launch { variable: Some((name, value)), ..Launch::default() })
            }
            Self::FullDisk => {
                let wrapper = vec!["sh", "-c", "trap '' XFSZ; ulimit -f 0; exec \"$@\"", "sh"];
                check(&Launch { wrapper, ..Launch::default() })
            }
        }
    }
}

impl Damage {
    fn during<T>(
        self,
        path: &Path,
        fixture: &Fixture,
        rng: &mut fastrand::Rng,
        check: impl Fn(&Launch) -> T,
    ) -> T {
        if !path.exists() {
            fs::write(path, "").unwrap();
        }
        let metadata = fs::metadata(path).unwrap();
        if matches!(self, Self::Deleted | Self::Garbage | Self::Folder | Self::Fifo | Self::DanglingLink) {
            remove(path);
        }
        let cut = |length| File::options().write(true).open(path).unwrap().set_len(length).unwrap();
        match self {
            Self::Deleted => {}
            Self::Empty => cut(0),
            Self::Truncated => cut(metadata.len() / 2),
            Self::Garbage => fs::write(path, (0..300).map(|_| rng.u8(..)).collect::<Vec<_>>()).unwrap(),
            Self::Folder => fs::create_dir(path).unwrap(),
            Self::Fifo => drop(Run::of(fixture.program("mkfifo").arg(path), "").expect(0)),
            Self::DanglingLink => symlink(fixture.root.join("gone/gone"), path).unwrap(),
            Self::Locked => {
                let holder = File::open(path).unwrap();
                holder.lock().unwrap();
                return check(&Launch::default());
            }
            Self::Unwritable | Self::Unreadable => {
                let mode = if self == Self::Unwritable { metadata.mode() & 0o555 } else { 0 };
                fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
                // Permissions bind root only once it has given up the right to pass them by.
                let unprivileged = vec!["setpriv", "--bounding-set=-dac_override,-dac_read_search"];
                let wrapper = if metadata.uid() == 0 { unprivileged } else { Vec::new() };
                let result = check(&Launch { wrapper, ..Launch::default() });
                // A store that was replaced or removed meanwhile needs no mending.
                let _ = fs::set_permissions(path, metadata.permissions());
                return result;
            }
        }
        check(&Launch::default())
    }
}
