//! What is protected, and the reasons that the model reads.

use hookcage_sdk::Event;
use shell_effects::{
    Access, Args, Place, Step, path,
    text::{among, shown},
};

use crate::pattern::Pattern;

const SECRETS: &str = ".env .env.* .envrc *.env *.pem *.key *.p12 *.pfx *.p8 *.ppk *.jks *.keystore id_rsa* id_dsa* \
    id_ecdsa* id_ed25519* .netrc .pgpass .pypirc .git-credentials ~/.ssh ~/.gnupg ~/.aws ~/.npmrc ~/.kube/config \
    ~/.docker/config.json ~/.config/gh/hosts.yml ~/.config/gcloud ~/.cargo/credentials.toml \
    ~/.claude/.credentials.json ~/.codex/auth.json";

/// Templates, public halves, and other look-alikes.
const NOT_SECRETS: &str = "*.example *.sample *.template .env*.dist .env.defaults example.env sample.env *.pub \
    ~/.ssh/config ~/.ssh/known_hosts ~/.aws/config process.env /etc/ssl/certs";

const HOOK_SETTINGS: &str = "hookcage.toml hookcage.lock ~/.config/hookcage ~/.local/share/hookcage \
    ~/.cache/hookcage .claude/settings.json .claude/settings.local.json .codex/hooks.json .codex/config.toml \
    .gemini/settings.json .github/hooks .copilot/hooks .cursor/hooks.json";

/// The commands of hookcage that change what runs.
const HOOK_COMMANDS: &str = "trust approve pause add remove update setup";

pub struct Rules {
    place: Place,
    secrets: Vec<Pattern>,
    not_secrets: Vec<Pattern>,
    no_read: Vec<Pattern>,
    no_write: Vec<Pattern>,
    except: Vec<Pattern>,
    /// Empty when `protect_hooks` is off.
    hook_settings: Vec<Pattern>,
}

impl Rules {
    pub fn new(event: &Event) -> Self {
        let place = Place::new(&event.home, &event.workspace, &event.cwd);
        let built_in =
            |list: &str| list.split(' ').map(|text| Pattern::new(text, &place)).collect::<Vec<_>>();
        let configured = |key: &str| {
            let texts = event.config[key].as_array().into_iter().flatten().filter_map(|text| text.as_str());
            texts.filter(|text| !text.is_empty()).map(|text| Pattern::new(text, &place)).collect()
        };
        let mut hook_settings = Vec::new();
        if event.config["protect_hooks"] != false {
            hook_settings = built_in(HOOK_SETTINGS);
            // A store that holds the workspace would put every file out of reach.
            if event.store.starts_with('/') && path::below(&event.store, &place.workspace).is_none() {
                hook_settings.push(Pattern::new(&event.store, &place));
            }
        }
        Self {
            secrets: built_in(SECRETS),
            not_secrets: built_in(NOT_SECRETS),
            no_read: configured("no_read"),
            no_write: configured("no_write"),
            except: configured("except"),
            hook_settings,
            place,
        }
    }

    pub fn may_concern(step: &Step) -> bool {
        !step.files.is_empty() || changes_hooks(step)
    }

    /// Why this step of a shell command is refused.
    pub fn step(&self, step: &Step) -> Option<String> {
        if !self.hook_settings.is_empty() && changes_hooks(step) {
            return Some(format!(
                "`{}` changes which hooks run, so only a person may run it",
                shown(&step.line())
            ));
        }
        step.files.iter().find_map(|touch| self.file(touch.access, &touch.path, touch.recursive))
    }

    /// Why this use of a file is refused.
    pub fn file(&self, access: Access, file: &str, recursive: bool) -> Option<String> {
        if file.len() > 2 * path::LIMIT {
            return Some("the path is too long to be judged".to_owned());
        }
        let lower = path::resolve(&self.place.cwd, file).to_ascii_lowercase();
        let parts: Vec<&str> = path::parts(&lower).collect();
        let within =
            |list: &[Pattern], recursive| list.iter().any(|pattern| pattern.covers(&parts, recursive));
        let named_in = |list: &[Pattern]| list.iter().any(|pattern| pattern.covers_file(&parts));
        // `.env*` could match a template, but not only that.
        let is_secret = || named_in(&self.secrets) && (lower.ends_with('*') || !named_in(&self.not_secrets));
        let reason = match access {
            Access::Read if within(&self.no_read, false) => "is on the `no_read` list",
            Access::Read if is_secret() => {
                "may hold secrets, so it is not to be read; ask the person for what you need from it"
            }
            Access::Read => return None,
            _ if within(&self.no_write, recursive) => "is protected by the `no_write` list",
            _ if within(&self.hook_settings, recursive) => {
                "holds settings that say which hooks run, so only a person may change it"
            }
            _ => return None,
        };
        (!self.except.iter().any(|pattern| pattern.contains(&parts)))
            .then(|| format!("{} {reason}", shown(file)))
    }
}

fn changes_hooks(step: &Step) -> bool {
    step.program == "hookcage" && {
        let args = Args::parse(step.args, "config hook");
        !args.has("h help") && args.operands.first().is_some_and(|command| among(command, HOOK_COMMANDS))
    }
}
