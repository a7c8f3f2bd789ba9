//! What is protected without any config, beside the secret files that the host lists too.

/// Names that usually hold credentials. Tests and builds may need such a file, so the jail does not hide it.
/// A glob such as `*.json` gives no reason to think that it matches one.
pub const MORE_NAMES: &str = "credentials.json client_secret*.json service-account*.json service_account*.json \
    serviceaccountkey.json *-firebase-adminsdk-*.json kubeconfig *.kubeconfig secrets.toml";

/// The settings in which build tools keep passwords, which the jail leaves to them, and the system's credentials.
pub const MORE_PLACES: &str = "~/.m2/settings.xml ~/.m2/settings-security.xml ~/.gradle/gradle.properties \
    ~/.ivy2/.credentials ~/.sbt/.credentials ~/.bundle/config ~/.hex/hex.config ~/.nuget/NuGet/NuGet.Config \
    ~/.config/NuGet/NuGet.Config ~/.terraformrc ~/.dbt/profiles.yml /etc/shadow /etc/shadow- /etc/gshadow \
    /etc/master.passwd /etc/ssh/ssh_host_*_key /etc/ssl/private /etc/pki/tls/private /etc/wireguard \
    /etc/ipsec.secrets /etc/apt/auth.conf /etc/apt/auth.conf.d /etc/mysql/debian.cnf /etc/kubernetes/admin.conf \
    /etc/rancher/k3s/k3s.yaml /run/secrets /var/run/secrets /Library/Keychains";

/// The files that name hooks, switch them off, or say which projects' hooks are trusted.
pub const HOOK_SETTINGS: &[&str] = &[
    "hookcage.toml",
    "hookcage.lock",
    ".hookcage/hookcage-buzz",
    "~/.config/hookcage",
    "~/.local/share/hookcage",
    "~/.cache/hookcage",
    "/etc/hookcage",
    "/Library/Application Support/hookcage",
    ".claude/settings.json",
    ".claude/settings.local.json",
    "~/.claude.json",
    "~/.claude/.claude.json",
    "~/.claude/remote-settings.json",
    "/etc/claude-code",
    "/Library/Application Support/ClaudeCode",
    ".codex/hooks.json",
    ".codex/config.toml",
    // A profile, which overrides `config.toml`.
    ".codex/*.config.toml",
    "/etc/codex",
    ".gemini/settings.json",
    // Gemini takes variables from here, and those can move its settings.
    ".gemini/.env",
    "~/.gemini/trustedFolders.json",
    "~/.gemini/trusted_hooks.json",
    "/etc/gemini-cli",
    "/Library/Application Support/GeminiCli",
    ".github/hooks",
    ".github/copilot/settings.json",
    ".github/copilot/settings.local.json",
    ".copilot/hooks",
    ".copilot/config.json",
    ".copilot/settings.json",
    "/etc/github-copilot",
    "/Library/Application Support/GitHubCopilot",
    ".cursor/hooks.json",
    "/etc/cursor/hooks.json",
    "/Library/Application Support/Cursor/hooks.json",
    "opencode.json",
    "opencode.jsonc",
    ".opencode/plugin",
    ".opencode/plugins",
    ".opencode/tool",
    ".opencode/tools",
    ".opencode/tui.json",
    ".opencode/tui.jsonc",
    ".opencode/package.json",
    "~/.config/opencode/config.json",
    "~/.config/opencode/tui.json",
    "~/.config/opencode/tui.jsonc",
    "~/.config/opencode/package.json",
    "~/.config/opencode/plugin",
    "~/.config/opencode/plugins",
    "~/.config/opencode/tool",
    "~/.config/opencode/tools",
    "/etc/opencode",
    "/Library/Application Support/opencode",
    ".pi/extensions",
    ".pi/settings.json",
    ".pi/npm",
    ".pi/git",
    "~/.pi/agent/extensions",
    "~/.pi/agent/settings.json",
    "~/.pi/agent/trust.json",
    "~/.pi/agent/npm",
    "~/.pi/agent/git",
    "/Library/Managed Preferences",
];

/// The variables that move those files, each with a usual place. Wherever one really points, a path that is
/// spelled through it names the same kind of file.
pub const VARIABLES: &[(&str, &str)] = &[
    ("HOOKCAGE_HOME", ".local/share/hookcage"),
    ("HOOKCAGE_CONFIG", ".config/hookcage/hookcage.toml"),
    ("XDG_CONFIG_HOME", ".config"),
    ("XDG_DATA_HOME", ".local/share"),
    ("XDG_CACHE_HOME", ".cache"),
    ("CLAUDE_CONFIG_DIR", ".claude"),
    ("CODEX_HOME", ".codex"),
    ("COPILOT_HOME", ".copilot"),
    ("GEMINI_CLI_HOME", "."),
    ("GEMINI_CLI_TRUSTED_FOLDERS_PATH", ".gemini/trustedFolders.json"),
    ("GEMINI_CLI_SYSTEM_SETTINGS_PATH", "/etc/gemini-cli/settings.json"),
    ("GEMINI_CLI_SYSTEM_DEFAULTS_PATH", "/etc/gemini-cli/system-defaults.json"),
    ("OPENCODE_CONFIG_DIR", ".config/opencode"),
    ("OPENCODE_CONFIG", ".config/opencode/opencode.json"),
    ("PI_CODING_AGENT_DIR", ".pi/agent"),
];

/// The commands of hookcage that change what runs.
pub const HOOK_COMMANDS: &str = "trust approve pause add remove update setup grant adopt init uninstall";
