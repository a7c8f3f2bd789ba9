//! Lists the system's folders, which every jail reads, and the credentials and stores, which none does.

use std::{
    cell::RefCell,
    fs,
    path::{Path, PathBuf},
};

use crate::{
    config::variables,
    jail::policy::{Access, Rule},
    platform::links::{Resolved, Resolver},
    store::home::{self, Home},
    types::secret_files::{IN_CONFIG, IN_HOME},
};

#[cfg(not(target_os = "macos"))]
const SYSTEM: &str = "/usr /bin /sbin /lib /lib32 /lib64 /libx32 /etc/ssl/certs /nix/store /gnu/store /snap \
    /run/systemd/resolve /run/resolvconf /sys/devices/system/cpu /sys/fs/cgroup /sys/kernel/mm";
#[cfg(target_os = "macos")]
const SYSTEM: &str = "/usr /bin /sbin /System/Library /System/Cryptexes /System/Volumes/Preboot/Cryptexes \
    /Library/Apple /Library/Developer /Library/Frameworks /Library/Java /Library/Perl /Library/Ruby \
    /Applications/Xcode.app /etc/ssl/certs /var/db/dyld /var/db/timezone /var/select /nix/store";

/// The system folders in which people also keep applications and their settings.
const FILTERED_SYSTEM: &str = "/etc /opt /usr/local/etc";

/// These hold projects and the data of servers rather than programs.
const NOT_SYSTEM: &str = "/usr/src /usr/local/src /usr/local/var /opt/homebrew/var";

/// File modes keep these from most users, but in a container hooks often run as root.
const SYSTEM_CREDENTIALS: &str = "/etc/shadow /etc/shadow- /etc/gshadow /etc/gshadow- /etc/master.passwd \
    /etc/security/opasswd /etc/sudoers /etc/sudoers.d /etc/ssh /etc/ssl/private /etc/pki/tls/private \
    /etc/letsencrypt /etc/krb5.keytab /etc/NetworkManager/system-connections /etc/wpa_supplicant /etc/wireguard \
    /etc/openvpn /etc/ipsec.secrets /etc/apt/auth.conf /etc/apt/auth.conf.d /etc/docker/key.json /etc/kubernetes \
    /etc/rancher /etc/mysql/debian.cnf /etc/credstore /run/secrets /Library/Keychains";

/// Paths below the home folder beside [`IN_HOME`], separated by commas.
const CREDENTIALS: &str = ".ssh,.gnupg,.aws,.azure,.kube,.docker/config.json,.netrc,.git-credentials,.npmrc,\
    .pypirc,.pgpass,.my.cnf,.s3cfg,.vault-token,.env,.pki,.cargo/credentials,.cargo/credentials.toml,\
    .gem/credentials,.terraform.d/credentials.tfrc.json,.bash_history,.zsh_history,.claude/.credentials.json,\
    .claude/.claude.json,.claude/backups,.claude/ide,.claude/shell-snapshots,.claude/session-env,.claude.json,\
    .claude.json.backup,.codex/auth.json,.codex/shell_snapshots,.gemini/oauth_creds.json,.gemini/.env,\
    .copilot/config.json,.pi/agent/models.json,.var/app,snap/firefox,snap/chromium,Library/Safari";

/// The variables that move a credential, each with the credential's path below its value.
const MOVED_CREDENTIALS: [(&str, &str); 18] = [
    ("CLAUDE_CONFIG_DIR", ".credentials.json"),
    ("CLAUDE_CONFIG_DIR", ".claude.json"),
    ("CODEX_HOME", "auth.json"),
    ("COPILOT_HOME", "config.json"),
    ("GEMINI_CLI_HOME", ".gemini/oauth_creds.json"),
    ("XDG_DATA_HOME", "opencode/auth.json"),
    ("XDG_DATA_HOME", "opencode/mcp-auth.json"),
    ("PI_CODING_AGENT_DIR", "auth.json"),
    ("PI_CODING_AGENT_DIR", "mcp-auth.json"),
    ("CARGO_HOME", "credentials.toml"),
    ("DOCKER_CONFIG", "config.json"),
    ("GH_CONFIG_DIR", "hosts.yml"),
    ("GNUPGHOME", ""),
    ("KUBECONFIG", ""),
    ("NETRC", ""),
    ("PASSWORD_STORE_DIR", ""),
    ("AWS_SHARED_CREDENTIALS_FILE", ""),
    ("GOOGLE_APPLICATION_CREDENTIALS", ""),
];

/// Dotfile managers fill these folders with links to files elsewhere.
const LINKED_FOLDERS: [&str; 4] = [".ssh", ".aws", ".kube", ".gnupg"];

/// Knows where credentials and stores really are. It looks at each file once, so make one for each policy.
pub struct Places {
    /// The user's home folder, with its links resolved.
    pub user: PathBuf,
    credentials: Vec<PathBuf>,
    stores: Vec<PathBuf>,
    resolver: RefCell<Resolver>,
}

impl Places {
    pub fn new(home: &Home) -> Self {
        let user = home::real_user_dir().to_owned();
        let resolver = RefCell::new(Resolver::knowing(&[&user]));
        let mut places = Self { user, credentials: Vec::new(), stores: Vec::new(), resolver };
        places.credentials = SYSTEM_CREDENTIALS.split(' ').map(|path| places.real(path.as_ref())).collect();
        places.add_credentials_of(home::real_user_dir());
        for (variable, file) in MOVED_CREDENTIALS {
            if let Some(dir) = absolute_variable(variable) {
                places.credentials.push(places.real(&dir.join(file)));
            }
        }
        if let Some(config) = absolute_variable("XDG_CONFIG_HOME") {
            places.add_credentials(&config, IN_CONFIG.split(','));
        }
        // The usual stores may hold the user's trust and log even while a variable names others.
        for home in [home, &Home::conventional(|_| None)] {
            let config = home.config_file();
            let lock = config.with_extension("lock");
            for path in [&config.with_file_name(""), home.data_dir(), &home.cache(""), &config, &lock] {
                places.stores.push(places.real(path));
            }
        }
        places.stores.sort();
        places.stores.dedup();
        places
    }

    /// Also hides the credentials of this home folder.
    pub fn add_credentials_of(&mut self, user: &Path) {
        if !user.is_absolute() {
            return;
        }
        self.add_credentials(user, CREDENTIALS.split(',').chain(IN_HOME.split(',')));
        self.add_credentials(&user.join(".config"), IN_CONFIG.split(','));
        for entry in LINKED_FOLDERS.iter().flat_map(|name| fs::read_dir(user.join(name))).flatten().flatten()
        {
            if entry.file_type().is_ok_and(|kind| kind.is_symlink()) {
                let target = self.real(&entry.path());
                // `~/.ssh/known_hosts` is often a link to `/dev/null`.
                self.credentials.extend((!target.starts_with("/dev")).then_some(target));
            }
        }
    }

    fn add_credentials<'a>(&mut self, dir: &Path, paths: impl Iterator<Item = &'a str>) {
        let real = paths.map(|path| self.resolver.get_mut().resolve(&dir.join(path)).real);
        self.credentials.extend(real.filter(|path| !path.starts_with("/dev")));
    }

    pub fn resolve(&self, path: &Path) -> Resolved {
        self.resolver.borrow_mut().resolve(path)
    }

    /// Resolves the links in an absolute path, which need not exist.
    pub fn real(&self, path: &Path) -> PathBuf {
        self.resolve(path).real
    }

    /// Checks whether a real folder is the home folder or above it.
    pub fn holds_home(&self, folder: &Path) -> bool {
        folder.parent().is_none() || self.user.starts_with(folder)
    }

    pub fn is_credential(&self, real: &Path) -> bool {
        self.credentials.iter().any(|path| is_within(real, path))
    }

    pub fn is_store(&self, real: &Path) -> bool {
        self.stores.iter().any(|path| is_within(real, path))
    }

    /// Returns the rules that open the system's programs, libraries and settings.
    pub fn system(&self) -> Vec<Rule> {
        let real = |list: &'static str| list.split(' ').map(|path| self.real(path.as_ref()));
        let mut rules = Vec::from_iter(real(SYSTEM).map(|path| Rule::new(path, Access::Read)));
        rules.extend(real(FILTERED_SYSTEM).map(|path| Rule::filtered(path, Access::Read)));
        rules.extend(real(NOT_SYSTEM).map(|path| Rule::new(path, Access::Hidden)));
        // A service's account may have its home in a system folder.
        if rules.iter().any(|rule| is_within(&self.user, &rule.path) && self.user != rule.path) {
            rules.push(Rule::new(&self.user, Access::Hidden));
        }
        rules
    }

    /// Returns the rules that hide credentials and hookcage's stores. They belong after the rules that open.
    pub fn hidden(&self) -> Vec<Rule> {
        self.credentials.iter().chain(&self.stores).map(|path| Rule::new(path, Access::Hidden)).collect()
    }

    /// Returns the rules that hide the files of `[secrets]`.
    pub fn secret_files(&self, files: &[PathBuf]) -> Vec<Rule> {
        let absolute = files.iter().filter(|file| file.is_absolute());
        absolute.map(|file| Rule::new(self.real(file), Access::Hidden)).collect()
    }
}

/// Returns the path in a variable, unless it is relative.
pub fn absolute_variable(name: &str) -> Option<PathBuf> {
    variables::plain(name).map(PathBuf::from).filter(|path| path.is_absolute())
}

/// Does what `Path::starts_with` does for two real paths, at a tenth of the cost.
pub fn is_within(path: &Path, folder: &Path) -> bool {
    let folder = folder.as_os_str().as_encoded_bytes();
    let rest = path.as_os_str().as_encoded_bytes().strip_prefix(folder);
    rest.is_some_and(|rest| rest.is_empty() || rest[0] == b'/' || folder == b"/")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::types::secret_files::SECRETS;

    #[test]
    fn every_secret_file_of_the_home_folder_is_a_credential() {
        let places = Places::new(&Home::at("/nowhere".as_ref()));
        for path in SECRETS.split(' ').filter_map(|pattern| pattern.strip_prefix("~/")) {
            assert!(places.is_credential(&places.real(&places.user.join(path.replace('*', "")))), "{path}");
        }
    }

    #[test]
    fn a_path_is_within_a_folder_only_by_whole_names() {
        for (path, folder) in [("/a/b", "/a"), ("/a", "/a"), ("/ab", "/a"), ("/a", "/"), ("/a", "/a/b")] {
            let (path, folder) = (Path::new(path), Path::new(folder));
            assert_eq!(is_within(path, folder), path.starts_with(folder), "{path:?} {folder:?}");
        }
    }
}
