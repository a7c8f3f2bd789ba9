//! Lists the files that usually hold credentials. The bundled hooks link to this file, so it imports nothing.

/// A bare name counts at any depth, and a path covers all that is below it.
pub const SECRETS: &str = ".env .env.* .env-* .env_* .envrc *.env .dev.vars *.pem *.key *.p12 *.pfx *.p8 *.ppk *.jks \
    *.keystore id_rsa* id_dsa* id_ecdsa* id_ed25519* .netrc _netrc .pgpass .my.cnf .npmrc .pypirc .htpasswd \
    .git-credentials .vault-token .s3cfg *.tfstate *.tfstate.backup ~/.ssh ~/.gnupg ~/.aws ~/.azure ~/.kube/config \
    ~/.docker/config.json ~/.config/gh/hosts.yml ~/.config/gcloud ~/.cargo/credentials* ~/.gem/credentials \
    ~/.terraform.d/credentials.tfrc.json ~/.claude/.credentials.json ~/.codex/auth.json ~/.gemini/oauth_creds.json";

/// Templates, public halves, and other look-alikes.
pub const NOT_SECRETS: &str = "*.example *.sample *.template .env*example .env*sample .env*template .env*.dist \
    .env.defaults example.env sample.env *.pub ~/.ssh/config ~/.ssh/known_hosts ~/.aws/config process.env \
    /etc/ssl/certs";

/// Checks a path without knowing where it starts. So a path of the home folder counts at any depth, and so does a
/// folder with a listed name.
#[allow(dead_code, reason = "`protect-paths` has a matcher of its own, which also takes globs")]
pub fn is_listed(path: &str) -> bool {
    let lower = path.to_ascii_lowercase();
    let parts: Vec<&str> = lower.split('/').collect();
    (0..parts.len()).any(|start| {
        let starts_with = |pattern: &str| {
            let mut names = parts[start..].iter();
            pattern.split('/').all(|part| names.next().is_some_and(|name| matches(part, name)))
        };
        SECRETS.split(' ').any(|pattern| starts_with(pattern.trim_start_matches("~/")))
            && !NOT_SECRETS.split(' ').any(starts_with)
    })
}

/// Whether a file's name is that of an env file, and not of a template for one.
#[allow(dead_code, reason = "only the guards use it")]
pub fn is_env_file(name: &str) -> bool {
    let lower = name.to_ascii_lowercase();
    (lower.starts_with(".env") || lower.ends_with(".env") || lower == ".dev.vars") && is_listed(name)
}

/// Matches a pattern that has at most one `*`.
fn matches(pattern: &str, name: &str) -> bool {
    match pattern.split_once('*') {
        Some((start, end)) => name.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)),
        None => pattern == name,
    }
}
