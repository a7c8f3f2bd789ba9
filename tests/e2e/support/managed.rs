//! Gives a fixture an `/etc` of its own, in a private mount namespace, since nothing else can move the managed config.

use std::{
    fs,
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
    process::Command,
};

use super::{Fixture, Run, binary};

/// What programs need of the real `/etc`.
const COPIED: &str =
    "passwd group hosts nsswitch.conf resolv.conf ld.so.cache localtime os-release alternatives";

/// The user `nobody`.
const USER: u32 = 65534;

impl Fixture {
    /// Where the binary is installed on a machine with its own `/etc`.
    pub const INSTALLED: &str = "/etc/opt/hookcage";

    /// Runs every later command as root, on a machine whose `/etc` is [`Self::etc`]. This needs bubblewrap.
    pub fn own_etc(&mut self) -> &mut Self {
        let etc = self.etc("");
        if etc.exists() {
            return self;
        }
        fs::create_dir_all(etc.join("opt")).unwrap();
        let real = COPIED.split(' ').map(|name| Path::new("/etc").join(name)).filter(|path| path.exists());
        Run::of(Command::new("cp").arg("-RP").args(real).arg(&etc), "").expect(0);
        let bwrap = Run::of(Command::new("sh").args(["-c", "command -v bwrap"]), "").expect(0).stdout;
        let mut words = vec![bwrap.trim(), "--dev-bind", "/", "/", "--bind", etc.to_str().unwrap(), "/etc"];
        words.extend(["--ro-bind", binary(), Self::INSTALLED, "--ro-bind-try", "/etc/ssl", "/etc/ssl"]);
        words.push("--die-with-parent");
        if etc.metadata().unwrap().uid() != 0 {
            words.extend(["--unshare-user", "--uid", "0", "--gid", "0"]);
        }
        self.wrapper = words.into_iter().map(str::to_owned).collect();
        self
    }

    /// Shows later commands a folder of the fixture in place of `path`.
    pub fn mount(&mut self, folder: &Path, path: &str) -> &mut Self {
        self.own_etc().wrapper.extend(["--bind", folder.to_str().unwrap(), path].map(str::to_owned));
        self
    }

    /// Returns the test's own path of a file that the commands see below `/etc`.
    pub fn etc(&self, path: &str) -> PathBuf {
        self.root.join("etc").join(path)
    }

    /// Writes the managed config, which every later command meets.
    pub fn managed(&mut self, text: impl AsRef<[u8]>) -> PathBuf {
        self.own_etc().write_etc("hookcage/hookcage.toml", text)
    }

    /// Writes a file below `/etc` that everyone can read and only root can write, whatever the umask is.
    pub fn write_etc(&self, path: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.write(self.etc(path), content);
        for part in path.ancestors().take_while(|part| *part != self.root) {
            let mode = if part == path { 0o644 } else { 0o755 };
            fs::set_permissions(part, fs::Permissions::from_mode(mode)).unwrap();
        }
        path
    }

    /// Runs every later command as another user, who owns the project and new stores, and cannot write `/etc`. The
    /// tester must be root.
    pub fn become_user(&mut self) -> &mut Self {
        self.home = self.root.join("user-store");
        fs::create_dir(&self.home).unwrap();
        fs::set_permissions(&self.root, fs::Permissions::from_mode(0o755)).unwrap();
        let owner = format!("{USER}:{USER}");
        Run::of(Command::new("chown").args(["-R", &owner]).args([&self.home, &self.project]), "").expect(0);
        let switch = format!("setpriv --reuid {USER} --regid {USER} --clear-groups");
        self.own_etc().wrapper.extend(switch.split(' ').map(str::to_owned));
        self.env("PATH", "/usr/bin:/bin")
    }
}
